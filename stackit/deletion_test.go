package stackit_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// spoilDeletes answers the first n deletes with the status, and calls instead in place of
// the cloud. It returns the number of deletes so far.
func (w *world) spoilDeletes(n, status int, instead func()) *int {
	deletes := new(0)
	w.intercept(func(req *http.Request) (*http.Response, error) {
		if req.Method == http.MethodDelete {
			if *deletes++; *deletes <= n {
				instead()
				if strings.Contains(req.URL.Path, "/load-balancers/") {
					return reply(http.StatusOK, `{}`), nil
				}
				return reply(status, map[int]string{404: `{"code":404,"msg":"resource not found: server"}`}[status]), nil
			}
		}
		return w.RoundTrip(req)
	})
	return deletes
}

func TestADeleteThatDoesNotHappenIsSentAgainAndThenFails(t *testing.T) {
	type outcome struct {
		status int
		// becomes is the server's status after each delete.
		becomes stackit.ServerStatus
		want    string
	}
	for form, teardown := range teardownForms {
		simulateEach(t, slowRelease, map[string]outcome{
			form + "/ignored": {204, stackit.ServerStatusActive, "still ACTIVE"},
			form + "/denied":  {404, stackit.ServerStatusCreating, "still CREATING"},
			form + "/failed":  {204, stackit.ServerStatusError, "stuck volume"},
			form + "/stuck":   {204, stackit.ServerStatusDeleting, "still DELETING"},
		}, func(t *testing.T, w *world, c outcome) {
			td := stackit.Teardown{ServerID: w.SeedServer(w.spec("a")).ID}
			deletes := w.spoilDeletes(4, c.status, func() { require.NoError(t, w.SetServerStatus(td.ServerID, c.becomes, "stuck volume")) })
			var err error
			took := elapsed(func() { err = teardown(w, td) })
			if c.becomes == stackit.ServerStatusDeleting {
				assert.InDelta(t, 22, took.Minutes(), 2, "the SDK allows 20 minutes")
			} else {
				assert.Less(t, took, 5*time.Minute)
			}
			assert.ErrorIs(t, err, stackit.ErrFailed)
			assert.ErrorContains(t, err, c.want)
			assert.Equal(t, c.becomes == stackit.ServerStatusError, errors.Is(err, stackit.ErrServerFailed))
			assert.Equal(t, 3, *deletes)

			require.NoError(t, teardown(w, td), "a repeat starts over, and outlasts one more")
			assert.Empty(t, w.Servers())
		})
	}
}

func TestNoKindIsReportedGoneOnAnIgnoredDelete(t *testing.T) {
	sweep := func(w *world) error { return errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})) }
	leftover := func(w *world) error { return w.client.TeardownServer(w.ctx, w.migrated()) }
	balancer := func(w *world) { w.SeedLoadBalancer(w.balancerSpec()) }
	type kind struct {
		seed   func(*world)
		remove func(*world) error
	}
	simulateEach(t, fake.Options{}, map[string]kind{
		"server":          {func(w *world) { w.server("a", cluster, w.nic("", nil)) }, sweep},
		"NIC":             {func(w *world) { w.nic("a", cluster) }, sweep},
		"volume":          {func(w *world) { w.volume("a", cluster) }, sweep},
		"public IP":       {func(w *world) { w.SeedPublicIP(stackit.PublicIPSpec{Labels: cluster}) }, sweep},
		"group":           {func(w *world) { w.SeedSecurityGroup(stackit.SecurityGroupSpec{Labels: cluster}) }, sweep},
		"network":         {func(w *world) { w.SeedNetwork(stackit.NetworkSpec{Labels: cluster}) }, sweep},
		"leftover NIC":    {func(w *world) { w.nic("a", nil) }, leftover},
		"leftover volume": {func(w *world) { w.volume("a", nil) }, leftover},
		"balancer":        {balancer, sweep},
		"requeued balancer": {balancer, func(w *world) error {
			return w.requeue(func() (stackit.TeardownProgress, error) {
				return w.client.AdvanceLoadBalancerTeardown(w.ctx, pool.LoadBalancer, cluster)
			})
		}},
	}, func(t *testing.T, w *world, k kind) {
		k.seed(w)
		deletes := w.spoilDeletes(4, http.StatusNoContent, func() {})
		assert.ErrorIs(t, k.remove(w), stackit.ErrFailed)
		assert.Equal(t, 3, *deletes)
		require.NoError(t, k.remove(w))
		assert.Len(t, w.Writes(), 1)
	})
}

func TestAVolumeThatFailsToGoIsNamedWithItsStatus(t *testing.T) {
	simulate(t, slowRelease, func(t *testing.T, w *world) {
		volume := w.volume("a", nil)
		w.spoilDeletes(3, http.StatusNoContent, func() { require.NoError(t, w.SetVolumeStatus(volume, "ERROR_DELETING")) })
		err := w.client.TeardownServer(w.ctx, w.migrated())
		assert.ErrorIs(t, err, stackit.ErrFailed)
		assert.ErrorContains(t, err, "volume "+volume+": it is still ERROR_DELETING")
	})
}

func TestConcurrentTeardownsShareTheirAttemptsAndTheirFailure(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		s := w.SeedServer(w.spec("a"))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.IgnoreDelete()})
		concurrently(4, func(int) {
			var err error
			took := elapsed(func() { err = w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: s.ID}) })
			assert.ErrorIs(t, err, stackit.ErrFailed)
			assert.Less(t, took, 5*time.Minute)
		})
		assert.Len(t, w.Calls(fake.OpDeleteServer), 3)
	})
}

func TestAnIgnoredDeleteOfANewServerIsNotTakenForDone(t *testing.T) {
	for _, status := range []int{http.StatusConflict, http.StatusForbidden} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			simulate(t, fake.Options{BootTime: 20 * time.Second, ReadLag: 3 * time.Second}, func(t *testing.T, w *world) {
				w.ensure(w.spec("a"), stackit.Created)
				w.Inject(fake.Fault{Op: fake.OpGetServer, Count: 1, Effect: fake.APIError(status, "")})
				w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.IgnoreDelete()})
				require.NoError(t, untilDone(func() error { return w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a")}) }))
				assert.Empty(t, w.Servers())
			})
		})
	}
}
