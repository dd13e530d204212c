package stackit_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestALoneWriteGetsThroughAnyBucket(t *testing.T) {
	for _, rate := range []float64{1, 1.5, 2, 3, 10, 20} {
		for _, burst := range []int{1, 2} {
			opts := fake.Options{RequestsPerSecond: rate, RequestBurst: burst, RequireAuth: true, Latency: 50 * time.Millisecond}
			simulateEach(t, opts, map[string]func(*world) error{
				"create": func(w *world) error { return errOf(w.client.EnsureServer(w.ctx, w.spec("a"))) },
				"pool":   func(w *world) error { return errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("a", 1)})) },
				"NIC":    func(w *world) error { return w.client.DeleteNIC(w.ctx, w.nic("", nil)) },
			}, func(t *testing.T, w *world, write func(*world) error) {
				w.SeedLoadBalancer(w.balancerSpec())
				assert.Less(t, elapsed(func() { assert.NoError(t, write(w)) }), 10*time.Second, "%v a second, burst %d", rate, burst)
			})
		}
	}
}

func TestWritesAndBegunWorkGoBeforeNewReads(t *testing.T) {
	simulate(t, fake.Options{RequestsPerSecond: 2, Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		id, nic := w.SeedServer(w.spec("a")).ID, w.nic("", nil)
		concurrently(102, func(i int) {
			switch i {
			case 0:
				assert.Less(t, elapsed(func() { assert.NoError(t, w.client.DeleteNIC(w.ctx, nic)) }), 10*time.Second)
			case 1:
				time.Sleep(20 * time.Second)
				assert.Less(t, elapsed(func() { assert.NoError(t, w.client.DeleteNetwork(w.ctx, absentID)) }), 3*time.Second)
			default:
				time.Sleep(time.Millisecond)
				assert.NoError(t, errOf(w.client.GetServer(w.ctx, id)))
			}
		})
	})
}

func TestClientsOfACacheShareWhatTheyLearnOfTheLimit(t *testing.T) {
	simulate(t, fake.Options{RequireAuth: true}, func(t *testing.T, w *world) {
		cache := &stackit.ClientCache{Base: w.Config()}
		first, second := w.cached(cache, w.IssueKey()), w.cached(cache, w.IssueKey())
		w.Inject(fake.Fault{Op: fake.OpListAvailabilityZones, Count: 1, Effect: fake.RateLimit(0)})
		require.NoError(t, errOf(first.ListZones(w.ctx)))
		assert.Positive(t, elapsed(func() { require.NoError(t, errOf(second.ListZones(w.ctx))) }))
	})
}

func TestACacheThatIsTooSmallSaysSoNowAndThen(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		var log bytes.Buffer
		cache := &stackit.ClientCache{Base: w.Config(), Size: 1}
		cache.Base.Logger = slog.New(slog.NewTextHandler(&log, nil))
		keys := [][]byte{w.IssueKey(), w.IssueKey()}
		for i, warnings := range []int{0, 0, 1, 1} {
			w.cached(cache, keys[i%2])
			assert.Equal(t, warnings, strings.Count(log.String(), "too small"), "a rotated key alone is no reason")
		}
	})
}

func TestASlowBalancerAPILeavesSlotsForIaaS(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Effect: fake.Delay(25 * time.Second)})
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		for range 100 {
			go func() { _, _ = w.client.ListLoadBalancers(ctx, stackit.Filter{All: true}) }()
		}
		synctest.Wait()
		assert.Zero(t, elapsed(func() { w.ensure(w.spec("a"), stackit.Created) }))
	})
}

func TestAValidTokenIsUsedWhileNoOtherCanBeHad(t *testing.T) {
	simulateEach(t, withAuth, map[string]fake.Effect{"down": fake.GatewayText(503), "silent": fake.Delay(time.Hour)}, func(t *testing.T, w *world, effect fake.Effect) {
		require.NoError(t, errOf(w.client.ListZones(w.ctx)))
		expiry := time.Now().Add(time.Hour)
		w.Inject(fake.Fault{Op: fake.OpCreateToken, Effect: effect})
		for time.Sleep(58 * time.Minute); time.Until(expiry) > 3*time.Second; time.Sleep(time.Second) {
			ctx, cancel := context.WithTimeout(w.ctx, time.Second)
			assert.NoError(t, errOf(w.client.ListZones(ctx)))
			cancel()
		}
		assert.LessOrEqual(t, len(w.Calls(fake.OpCreateToken)), 8)
		time.Sleep(time.Minute)
		assert.ErrorIs(t, errOf(w.client.ListZones(w.ctx)), stackit.ErrUnavailable)
	})
}

func TestAPanicInAHookReachesTheCallerAndLeavesTheClientUsable(t *testing.T) {
	type crash struct {
		at      fake.Op
		callers int
		call    func(w *world, id string) error
	}
	find := func(w *world, _ string) error { return errOf(w.client.FindServer(w.ctx, identity("a"))) }
	simulateEach(t, fake.Options{RequireAuth: true, Latency: time.Second}, map[string]crash{
		"token":    {fake.OpCreateToken, 3, find},
		"look-ups": {fake.OpListServers, 7, find},
		"polls":    {fake.OpGetServer, 7, func(w *world, id string) error { return errOf(w.client.WaitServerActive(w.ctx, id)) }},
		"pool": {fake.OpGetLoadBalancer, 3, func(w *world, _ string) error {
			return errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("a", 1)}))
		}},
		"sweep": {fake.OpDeleteServer, 1, func(w *world, _ string) error {
			return errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("a")}))
		}},
	}, func(t *testing.T, w *world, c crash) {
		id := w.SeedServer(w.spec("a")).ID
		w.SeedLoadBalancer(w.balancerSpec())
		var mended atomic.Bool
		w.reconfigure(func(config *stackit.Config) {
			config.MaxInFlight, config.Observer.AttemptEnd = 1, func(_ context.Context, a stackit.Attempt) {
				if a.Name == string(c.at) && !mended.Load() {
					panic("hook")
				}
			}
		})
		concurrently(c.callers, func(int) { assert.PanicsWithValue(t, "hook", func() { _ = c.call(w, id) }) })
		mended.Store(true)
		assert.NoError(t, c.call(w, id))
	})
}

func (w *world) versionedClient() *stackit.Client {
	w.reconfigure(func(c *stackit.Config) { c.VersionedTargets = true })
	return w.client
}

func TestVersionedWritersLoseNoTarget(t *testing.T) {
	simulate(t, fake.Options{Latency: 100 * time.Millisecond}, func(t *testing.T, w *world) {
		want := w.seedElaborateBalancer()
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Probability: 0.2, Effect: fake.LandLate(3 * time.Second)})
		clients := []*stackit.Client{w.versionedClient(), w.versionedClient(), w.versionedClient()}
		concurrently(60, func(i int) {
			time.Sleep(time.Duration(i/3) * time.Second)
			for errOf(clients[i%3].AddTargets(w.ctx, pool, []stackit.Target{target(fmt.Sprint("t", i), 10+i)})) != nil {
				time.Sleep(time.Second)
			}
		})
		time.Sleep(time.Minute)
		assert.Len(t, w.targets(), 61)
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool))

		got := w.raw(http.MethodGet, "/load-balancers/lb", nil)
		first(got, "targetPools")["targets"] = first(got, "targetPools")["targets"].([]any)[:1]
		for _, field := range []string{"labels", "future", "networks", "options", "listeners", "targetPools", "disableTargetSecurityGroupAssignment"} {
			assert.Equal(t, want[field], got[field], field)
		}
	})
}

func TestALateVersionedWriteCannotUndoAnEditThatNeededNone(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		a := target("a", 1)
		w.SeedLoadBalancer(w.balancerSpec(a, target("b", 2)))
		client := w.versionedClient()
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.LandLate(time.Minute)})
		ctx, cancel := context.WithTimeout(w.ctx, 50*time.Millisecond)
		defer cancel()
		require.Error(t, errOf(client.RemoveTargets(ctx, pool, []netip.Addr{a.IP})))
		for range 2 {
			changes(t, stackit.Unchanged)(client.AddTargets(w.ctx, pool, []stackit.Target{a}))
		}
		assert.Len(t, w.Writes(), 2)
		time.Sleep(time.Hour)
		assert.Contains(t, w.targets(), a)
	})
}
