package stackit_test

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// callWithin calls f with a deadline, as a controller's reconcile does.
func callWithin(ctx context.Context, d time.Duration, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	return f(ctx)
}

func TestThePollsOfOldWaitsLeaveTurnsForNewWork(t *testing.T) {
	simulate(t, fake.Options{RequestsPerSecond: 2, RequestBurst: 5, Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		ctx, cancel := context.WithCancel(w.ctx)
		concurrently(21, func(i int) {
			if i > 0 {
				_ = w.client.WaitVolumeDeleted(ctx, w.SeedVolume(stackit.VolumeSpec{Name: fmt.Sprint("v", i)}).ID)
				return
			}
			defer cancel()
			time.Sleep(time.Minute)
			assert.Less(t, elapsed(func() { assert.NoError(t, errOf(w.client.EnsureServer(ctx, w.spec("a")))) }), time.Minute)
		})
	})
}

func TestAFailingBalancerAPIDoesNotStopIaaS(t *testing.T) {
	simulateEach(t, fake.Options{RequireAuth: true, Latency: 50 * time.Millisecond}, map[string]fake.Effect{
		"401": fake.GatewayHTML(401), "429": fake.RateLimit(0), "503": fake.GatewayHTML(503),
	}, func(t *testing.T, w *world, effect fake.Effect) {
		w.Inject(fake.Fault{Op: fake.OpGetLoadBalancer, Effect: effect})
		end := time.Now().Add(5 * time.Minute)
		concurrently(25, func(i int) {
			for ; time.Now().Before(end); time.Sleep(time.Second) {
				if i < 5 {
					assert.NoError(t, errOf(w.client.ListZones(w.ctx)))
				} else {
					_, _ = w.client.GetLoadBalancer(w.ctx, "lb")
				}
			}
		})
		assert.Greater(t, len(w.Calls(fake.OpListAvailabilityZones)), 1000, "of about 1,400 without the fault")
		assert.LessOrEqual(t, len(w.Calls(fake.OpGetLoadBalancer)), 150)
	})
}

func TestTheConfiguredRateHoldsAfterRefusals(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) { c.RequestsPerSecond = 10 })
		w.Inject(fake.Fault{Count: 3, Effect: fake.RateLimit(0)})
		concurrently(300, func(int) { assert.NoError(t, errOf(w.client.GetNetwork(w.ctx, w.network))) })
		calls := w.Calls()
		for i := range calls[1:] {
			require.GreaterOrEqual(t, calls[i+1].Time.Sub(calls[i].Time), 100*time.Millisecond)
		}
	})
}

func TestWorkResumesSoonAfterAnAwkwardOutage(t *testing.T) {
	// An outage answers with one status for a minute, and with another for four more.
	type outage struct {
		first, then, callers int
		patience             time.Duration
	}
	simulateEach(t, fake.Options{Latency: 50 * time.Millisecond}, map[string]outage{
		"429, one impatient caller": {429, 429, 1, 2 * time.Second},
		"429, impatient callers":    {429, 429, 20, 2 * time.Second},
		"503, then 401":             {503, 401, 20, time.Minute},
	}, func(t *testing.T, w *world, o outage) {
		start := time.Now()
		recovery := start.Add(5 * time.Minute)
		var refused atomic.Int64
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if !time.Now().Before(recovery) {
				return w.RoundTrip(req)
			}
			refused.Add(1)
			time.Sleep(50 * time.Millisecond)
			if time.Since(start) < time.Minute {
				return reply(o.first, ""), nil
			}
			return reply(o.then, ""), nil
		})
		concurrently(o.callers, func(i int) {
			ensure := func(ctx context.Context) error { return errOf(w.client.EnsureServer(ctx, w.spec(fmt.Sprint("m", i)))) }
			for callWithin(w.ctx, o.patience, ensure) != nil && time.Since(recovery) < 5*time.Minute {
				time.Sleep(time.Second)
			}
		})
		require.Len(t, w.Servers(), o.callers)
		assert.LessOrEqual(t, time.Since(recovery), 30*time.Second, "until the last caller has its server")
		assert.LessOrEqual(t, refused.Load(), int64(150))
	})
}

// The worst time for an outage to end is just after a probe.
func TestWorkResumesWithin30SecondsOfAFailedProbe(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		start := time.Now()
		var recovery time.Time
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if !recovery.IsZero() {
				return w.RoundTrip(req)
			}
			if time.Since(start) > 5*time.Minute {
				recovery = time.Now()
			}
			return reply(http.StatusServiceUnavailable, ""), nil
		})
		for errOf(w.client.ListZones(w.ctx)) != nil {
			time.Sleep(time.Second)
		}
		assert.LessOrEqual(t, time.Since(recovery), 30*time.Second)
	})
}

func TestShortWaitsEndAfterAnOutageOf429s(t *testing.T) {
	simulateEach(t, fake.Options{Latency: 50 * time.Millisecond}, map[string]int{"one": 1, "many": 200}, func(t *testing.T, w *world, callers int) {
		recovery := time.Now().Add(5 * time.Minute)
		time.AfterFunc(5*time.Minute, w.Inject(fake.Fault{Effect: fake.RateLimit(0)}))
		concurrently(callers, func(i int) {
			id := w.SeedServer(w.spec(fmt.Sprint("m", i))).ID
			wait := func(ctx context.Context) error { return errOf(w.client.WaitServerActive(ctx, id)) }
			time.Sleep(time.Duration(i) * 5 * time.Millisecond)
			for callWithin(w.ctx, 2*time.Second, wait) != nil {
				time.Sleep(time.Second)
			}
		})
		assert.LessOrEqual(t, time.Since(recovery), 30*time.Second)
	})
}

func TestOneAPIs401DoesNotCostTheOtherItsToken(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		require.NoError(t, errOf(w.client.ListZones(w.ctx)))
		w.Inject(fake.Fault{Op: fake.OpCreateToken, Effect: fake.GatewayText(503)})
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Count: 1, Effect: fake.GatewayText(401)})
		_, _ = w.client.ListLoadBalancers(w.ctx, stackit.Filter{All: true})
		assert.NoError(t, errOf(w.client.ListZones(w.ctx)))
	})
}

func TestATokenIsRenewedThoughNoCallerWaitsThatLong(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		require.NoError(t, errOf(w.client.ListZones(w.ctx)))
		w.Inject(fake.Fault{Op: fake.OpCreateToken, Effect: fake.Delay(3 * time.Second)})
		time.Sleep(58 * time.Minute)
		for range 200 {
			require.NoError(t, callWithin(w.ctx, 2*time.Second, func(ctx context.Context) error { return errOf(w.client.ListZones(ctx)) }))
			time.Sleep(time.Second)
		}
	})
}
