package stackit_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// requeue repeats a call for as long as its error is retryable.
func requeue(call func() error) error {
	for {
		err := call()
		if !stackit.IsRetryable(err) {
			return err
		}
		time.Sleep(5 * time.Second)
	}
}

func TestSeveralProcessesLoseNoTargetByDefault(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		seeded := w.SeedLoadBalancer(w.balancerSpec(target("first", 0)))
		w.Inject(fake.Fault{WritesOnly: true, Probability: 0.3, Effect: fake.Delay(300 * time.Millisecond)})
		clients := []*stackit.Client{w.Client(), w.Client(), w.Client()}
		concurrently(60, func(i int) {
			time.Sleep(time.Duration(rand.New(rand.NewPCG(1, uint64(i))).Int64N(int64(3 * time.Second))))
			assert.NoError(t, requeue(func() error {
				return errOf(clients[i%3].AddTargets(w.ctx, pool, []stackit.Target{target("t", i+1)}))
			}))
		})
		assert.Len(t, w.targets(), 61)
		assert.True(t, w.LoadBalancers()[0].EphemeralIP)
		assert.Equal(t, seeded.ExternalIP, w.LoadBalancers()[0].ExternalIP)
	})
}

func TestARefusedUpdateIsRememberedAndLoggedOnce(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]int{"by the role": 403, "by the API": 400}, func(t *testing.T, w *world, status int) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Effect: fake.APIError(status, "no")})
		var log bytes.Buffer
		w.reconfigure(func(c *stackit.Config) { c.Logger = slog.New(slog.NewTextHandler(&log, nil)) })

		changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)}))
		changes(t, stackit.Updated)(w.client.RemoveTargets(w.ctx, pool, []netip.Addr{target("a", 1).IP}))
		assert.Equal(t, []stackit.Target{target("b", 2)}, w.targets())
		assert.Len(t, w.Calls(fake.OpUpdateLoadBalancer), 1)
		assert.Equal(t, 1, strings.Count(log.String(), "cannot update the whole load balancer"))

		w.reconfigure(func(c *stackit.Config) { c.VersionedTargets = true })
		assert.Error(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("c", 3)})))
		assert.Len(t, w.targets(), 1)
	})
}

func TestABadEditDoesNotEndVersionedWrites(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		var tooMany []stackit.Target
		for n := range 300 {
			tooMany = append(tooMany, target("t", n+1))
		}
		require.ErrorIs(t, errOf(w.client.AddTargets(w.ctx, pool, tooMany)), stackit.ErrInvalid)
		w.ClearCalls()
		changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, tooMany[:1]))
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool))
	})
}

func TestASetThatALateWriteCanUndoIsNoSuccess(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.Inject(fake.Fault{Op: fake.OpUpdateTargetPool, Count: 1, Effect: fake.LandLate(time.Minute)})
		changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, set(target("dead", 2))))

		setLive := func() error { return errOf(w.client.SetTargets(w.ctx, pool, set(target("live", 3)))) }
		assert.ErrorIs(t, setLive(), stackit.ErrOutcomeUnknown)
		assert.Equal(t, []stackit.Target{target("live", 3)}, w.targets(), "the change is made all the same")
		require.NoError(t, requeue(setLive))
		time.Sleep(time.Hour)
		assert.Equal(t, []stackit.Target{target("live", 3)}, w.targets())
	})
}

func TestALateWriteOfAPoolHoldsUpEveryCallThatItCanUndo(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(target("other", 1)))
		w.Inject(fake.Fault{Op: fake.OpUpdateTargetPool, Count: 1, Effect: fake.LandLate(time.Minute)})
		changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, set(target("other", 1), targetOf(server))))

		w.ensureBalancer(w.balancerSpec(), stackit.Unchanged)
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec(target("new", 2)))), stackit.ErrOutcomeUnknown)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID, Pools: []stackit.PoolRef{pool}}))
		time.Sleep(time.Hour)
		assert.NotContains(t, w.targets(), targetOf(server))
	})
}

func TestALateUpdateIsHeededAfterAFallback(t *testing.T) {
	simulate(t, fake.Options{Assume: fake.Assumptions{PoolWriteKeepsVersion: true}}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.LandLate(time.Minute)})
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.APIError(403, "")})
		for _, added := range []stackit.Target{target("b", 2), target("c", 3)} {
			require.NoError(t, requeue(func() error { return errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{added})) }))
		}
		time.Sleep(time.Hour)
		assert.Len(t, w.targets(), 3)
	})
}

func TestARevokedRoleDoesNotEndVersionedWrites(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		restore := w.AllowOnly(fake.OpGetLoadBalancer)
		require.ErrorIs(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)})), stackit.ErrForbidden)
		restore()
		w.ClearCalls()
		changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)}))
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool))
	})
}
