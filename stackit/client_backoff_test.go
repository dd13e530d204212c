package stackit_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// pauseOf returns how long one of 200 callers waits before it calls again. Together they call about
// 40 times a second, at different times, which is 80 times what the client may send in an outage.
func pauseOf(caller int) time.Duration {
	return 3*time.Second + time.Duration(caller)*20*time.Millisecond
}

func TestAnOutageIsProbedNotHammered(t *testing.T) {
	t.Parallel()
	type outage struct {
		effect   fake.Effect
		patience time.Duration
	}
	simulateEach(t, fake.Options{Latency: 50 * time.Millisecond}, map[string]outage{
		"503":                         {fake.GatewayText(503), time.Hour},
		"403 page, impatient callers": {fake.GatewayHTML(403), time.Second},
		"rate limit":                  {fake.RateLimit(0), time.Hour},
		"resets":                      {fake.ConnReset(), time.Hour},
		"401 page":                    {fake.GatewayHTML(401), time.Hour},
		"a revoked role":              {fake.APIError(403, "Forbidden"), time.Hour},
		"silence":                     {fake.Delay(time.Hour), time.Hour},
		"silence, impatient callers":  {fake.Delay(time.Hour), time.Second},
	}, func(t *testing.T, w *world, o outage) {
		w.SeedLoadBalancer(w.balancerSpec())
		recovery := time.Now().Add(5 * time.Minute)
		time.AfterFunc(5*time.Minute, w.Inject(fake.Fault{Effect: o.effect}))
		concurrently(200, func(i int) {
			for {
				ctx, cancel := context.WithTimeout(w.ctx, o.patience)
				err := errOf(w.client.EnsureServer(ctx, w.spec(fmt.Sprint("m", i))))
				switch i % 4 {
				case 0:
					err = errors.Join(err, errOf(w.client.GetTargets(ctx, pool)))
				case 1:
					err = errors.Join(err, w.client.DeleteNetwork(ctx, fmt.Sprintf("%s%03d", absentID[:33], i)))
				}
				cancel()
				if err == nil {
					return
				}
				assert.True(t, stackit.IsRetryable(err) || errors.Is(err, stackit.ErrUnauthenticated) || errors.Is(err, stackit.ErrForbidden), err)
				time.Sleep(pauseOf(i))
			}
		})
		during, resumed := 0, time.Hour
		for _, call := range w.Calls() {
			if call.Faulted {
				during++
			} else {
				resumed = min(resumed, call.Time.Sub(recovery))
			}
		}
		t.Logf("%d requests in the outage; work resumed after %s", during, resumed)
		assert.LessOrEqual(t, during, 150)
		assert.LessOrEqual(t, resumed, 30*time.Second)
		assert.Len(t, w.Servers(), 200)
	})
}

func TestARefusedCredentialIsProbedToo(t *testing.T) {
	t.Parallel()
	opts := fake.Options{RequireAuth: true, Latency: 50 * time.Millisecond}
	simulateEach(t, opts, map[string]fake.Fault{
		"revoked key":       {Op: fake.OpCreateToken, Effect: fake.APIError(400, "invalid_grant")},
		"every token fails": {Op: fake.OpGetServer, Effect: fake.GatewayHTML(401)},
	}, func(t *testing.T, w *world, fault fake.Fault) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, errOf(w.client.GetServer(w.ctx, id)))
		w.RevokeTokens()
		w.ClearCalls()
		var during atomic.Int64
		lift := w.Inject(fault)
		time.AfterFunc(5*time.Minute, func() {
			during.Store(int64(len(w.Calls())))
			lift()
		})
		took := elapsed(func() {
			concurrently(200, func(int) {
				for err := errOf(w.client.GetServer(w.ctx, id)); err != nil; err = errOf(w.client.GetServer(w.ctx, id)) {
					assert.ErrorIs(t, err, stackit.ErrUnauthenticated)
					time.Sleep(time.Second)
				}
			})
		})
		t.Logf("%d requests in the outage", during.Load())
		assert.LessOrEqual(t, during.Load(), int64(150))
		assert.Less(t, took, 5*time.Minute+30*time.Second)
	})
}

func TestAForbiddenResourceHoldsUpNoOther(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		forbidden, allowed := w.SeedServer(w.spec("forbidden")).ID, w.SeedServer(w.spec("allowed")).ID
		w.Inject(fake.Fault{Resource: forbidden, Effect: fake.APIError(403, "not for you")})
		for range 20 {
			w.ClearCalls()
			for range 100 {
				err := errOf(w.client.GetServer(w.ctx, forbidden))
				require.ErrorIs(t, err, stackit.ErrForbidden)
				require.ErrorContains(t, err, "not for you")
			}
			require.Len(t, w.Calls(), 11)
			require.NoError(t, errOf(w.client.GetServer(w.ctx, allowed)))
		}
	})
}

func TestAResourceThatWasForbiddenOnceGetsAnotherTurn(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		forbidden, allowed := w.SeedServer(w.spec("forbidden")).ID, w.SeedServer(w.spec("allowed")).ID
		w.Inject(fake.Fault{Resource: forbidden, Effect: fake.APIError(403, "not for you")})
		w.Inject(fake.Fault{Resource: allowed, Count: 1, Effect: fake.APIError(403, "not now")})
		require.Error(t, errOf(w.client.GetServer(w.ctx, allowed)))
		for range 6 * 60 {
			time.Sleep(time.Second)
			_, _ = w.client.GetServer(w.ctx, forbidden)
		}
		assert.NoError(t, errOf(w.client.GetServer(w.ctx, allowed)))
	})
}

func TestADeleteGetsItsTurnBehindManyForbiddenOnes(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		const protected = 50
		var ids []string
		for i := range protected + 1 {
			ids = append(ids, w.SeedServer(w.spec(fmt.Sprint("m", i))).ID)
		}
		for _, id := range ids[:protected] {
			w.Inject(fake.Fault{Op: fake.OpDeleteServer, Resource: id, Effect: fake.APIError(403, "protected")})
		}
		for _, id := range ids {
			_ = w.client.DeleteServer(w.ctx, id)
		}
		assert.Len(t, w.Servers(), protected)
	})
}

func TestForbiddenCreatesHoldUpNoOther(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 150, Effect: fake.APIError(403, "not this image")})
		concurrently(200, func(i int) { _, _, _ = w.client.EnsureServer(w.ctx, w.spec(fmt.Sprint("m", i))) })
		assert.Len(t, w.Servers(), 50)
	})
}

func TestBrokenResourcesDoNotHoldUpHealthyOnes(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		for range 50 {
			broken := w.SeedServer(w.spec("broken")).ID
			w.Inject(fake.Fault{Resource: broken, Effect: fake.APIError(500, "")})
			go func() {
				for ctx.Err() == nil {
					_, _ = w.client.GetServer(ctx, broken)
					time.Sleep(time.Second)
				}
			}()
		}
		healthy := w.SeedServer(w.spec("healthy")).ID
		for range 20 {
			time.Sleep(30 * time.Second)
			assert.Less(t, elapsed(func() { assert.NoError(t, errOf(w.client.GetServer(w.ctx, healthy))) }), time.Second)
		}
		cancel()
		time.Sleep(time.Second)
	})
}

func TestTheBackOffKeepsTheAPIsMessage(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Effect: fake.APIError(503, "maintenance until noon")})
		concurrently(20, func(int) {
			assert.ErrorContains(t, errOf(w.client.GetServer(w.ctx, absentID)), "maintenance until noon")
		})
	})
}

func TestAnOutageOfWritesAloneIsProbedToo(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		time.AfterFunc(5*time.Minute, w.Inject(fake.Fault{WritesOnly: true, Effect: fake.GatewayText(503)}))
		concurrently(200, func(int) {
			for nic := w.nic("", nil); errOf(w.client.EnsureAllowedAddresses(w.ctx, nic, prefixes("10.1.0.0/16"))) != nil; {
				time.Sleep(time.Second)
			}
		})
		assert.Less(t, len(w.Writes()), 200+200, "each caller's one success, and the probes")
	})
}

func TestAWriteThatWasHeldBackReadsAgain(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		// Another caller's rate limit falls between this caller's read and its write.
		w.Inject(fake.Fault{Op: fake.OpGetLoadBalancer, Count: 1, AfterCommit: true, Effect: fake.Delay(2 * time.Second)})
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Count: 1, Effect: fake.RateLimit(30 * time.Second)})
		time.AfterFunc(time.Second, func() { assert.NoError(t, errOf(w.client.ListLoadBalancers(w.ctx, stackit.Filter{All: true}))) })
		time.AfterFunc(10*time.Second, func() {
			assert.NoError(t, errOf(w.Client().AddTargets(w.ctx, pool, []stackit.Target{target("rival", 9)})))
		})
		changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)}))
		assert.Len(t, w.targets(), 3)
		time.Sleep(time.Minute)
	})
}
