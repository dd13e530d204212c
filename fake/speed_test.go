package fake_test

import (
	"context"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestSpeedShortensTheCloudAndItsClientsAlike(t *testing.T) {
	type work func(context.Context, *fake.Cloud, stackit.ServerSpec) error
	provision := func(ctx context.Context, cloud *fake.Cloud, spec stackit.ServerSpec) error {
		_, _, err := cloud.Client().ProvisionServer(ctx, spec)
		return err
	}
	// persist repeats a call on one client until it succeeds.
	persist := func(fault fake.Fault) work {
		return func(ctx context.Context, cloud *fake.Cloud, spec stackit.ServerSpec) (err error) {
			cloud.Inject(fault)
			client := cloud.Client()
			for range 10_000 {
				if _, _, err = client.EnsureServer(ctx, spec); err == nil {
					break
				}
			}
			return err
		}
	}
	for name, c := range map[string]struct {
		opts fake.Options
		work work
		want error
	}{
		"a boot":                   {work: provision},
		"a rate limit":             {opts: fake.Options{RequestsPerSecond: 0.5}, work: provision},
		"an outage":                {work: persist(fake.Fault{Count: 30, Effect: fake.GatewayHTML(http.StatusBadGateway)})},
		"a Retry-After":            {work: persist(fake.Fault{Count: 1, Effect: fake.RateLimit(40 * time.Second)})},
		"a create that is lost":    {work: persist(fake.Fault{Op: fake.OpCreateServer, Count: 1, Effect: fake.ConnReset()})},
		"a create that lands late": {work: persist(fake.Fault{Op: fake.OpCreateServer, Count: 1, Effect: fake.LandLate(time.Minute)})},
		"a delete that is ignored": {want: stackit.ErrFailed, work: func(ctx context.Context, cloud *fake.Cloud, spec stackit.ServerSpec) error {
			cloud.Inject(fake.Fault{Effect: fake.IgnoreDelete()})
			return cloud.Client().TeardownServer(ctx, stackit.Teardown{ServerID: cloud.SeedServer(spec).ID})
		}},
	} {
		t.Run(name, func(t *testing.T) {
			timeAt := func(speed float64) (took time.Duration) {
				synctest.Test(t, func(t *testing.T) {
					opts := c.opts
					opts.BootTime, opts.Latency, opts.Speed = 100*time.Second, 50*time.Millisecond, speed
					cloud, start := fake.New(opts), time.Now()
					assert.ErrorIs(t, c.work(t.Context(), cloud, workerSpec(cloud)), c.want)
					took = time.Since(start)
				})
				return took
			}
			// Back-off has jitter.
			assert.InEpsilon(t, timeAt(0)/500, timeAt(500), 0.3)
		})
	}
}

func workerSpec(cloud *fake.Cloud) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: "a", Identity: stackit.Labels{"name": "a"}, MachineType: fake.MachineType, ImageID: fake.ImageID,
		NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
	}
}

func TestSpeedLeavesRequestsTheirTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, start := fake.New(fake.Options{Speed: 1000}), time.Now()
		cloud.Inject(fake.Fault{Effect: fake.Delay(20 * time.Second), Count: 1})
		cloud.Inject(fake.Fault{Effect: fake.ConnReset(), Count: 1})
		_, err := cloud.Client().ListZones(t.Context())
		require.NoError(t, err)
		assert.InDelta(t, 20, time.Since(start).Seconds(), 0.01, "and it is still retried")
	})
}

func TestAdvanceIsInLifeTimeAtAnySpeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{Speed: 100, BootTime: time.Hour})
		_, _, err := cloud.Client().EnsureServer(t.Context(), workerSpec(cloud))
		require.NoError(t, err)
		cloud.Advance(59 * time.Minute)
		assert.False(t, cloud.Servers()[0].Ready())
		cloud.Advance(time.Minute)
		assert.True(t, cloud.Servers()[0].Ready())
		assert.Equal(t, time.Hour, time.Since(cloud.Servers()[0].CreatedAt))
		assert.Zero(t, time.Since(cloud.SeedServer(workerSpec(cloud)).CreatedAt))
	})
}
