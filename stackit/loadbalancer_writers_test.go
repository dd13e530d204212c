package stackit_test

import (
	"bytes"
	"context"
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

const refusalsToBelieve = 4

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
		assert.Len(t, w.Calls(fake.OpUpdateLoadBalancer), refusalsToBelieve)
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
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: refusalsToBelieve, Effect: fake.APIError(403, "")})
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

func (w *world) addTarget(client *stackit.Client, n int) {
	w.t.Helper()
	changes(w.t, stackit.Updated)(client.AddTargets(w.ctx, pool, []stackit.Target{target("t", n)}))
}

func TestAPassingRefusalDoesNotEndVersionedWrites(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]int{"by the role": 403, "by the API": 400}, func(t *testing.T, w *world, status int) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		for n := range 3 {
			w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: refusalsToBelieve - 1, Effect: fake.APIError(status, "no")})
			w.addTarget(w.client, n+1)
		}
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool))
	})
}

func TestOnlyRefusalsInARowAreBelieved(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]int{"a conflict": 409, "another refusal": 400}, func(t *testing.T, w *world, between int) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		for _, status := range []int{403, 403, between, 403, 403} {
			w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.APIError(status, "no")})
		}
		w.addTarget(w.client, 1)
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool))
	})
}

func TestARefusalAfterARevokedRoleIsDoubtedAgain(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		restore := w.AllowOnly(fake.OpGetLoadBalancer)
		require.ErrorIs(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("t", 1)})), stackit.ErrForbidden)
		restore()
		w.ClearCalls()
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.APIError(403, "")})
		w.addTarget(w.client, 1)
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool))
	})
}

func TestARefusedUpdateIsTriedAgainAfterAPauseThatDoubles(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		restore := w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		for n := range 120 {
			w.addTarget(w.client, n+1)
			time.Sleep(30 * time.Second)
		}
		assert.Len(t, w.Calls(fake.OpUpdateLoadBalancer), refusalsToBelieve+6, "in an hour")

		restore()
		time.Sleep(32 * time.Minute)
		w.addTarget(w.client, 200)
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: refusalsToBelieve, Effect: fake.APIError(403, "")})
		w.addTarget(w.client, 201)
		time.Sleep(30 * time.Second)
		w.ClearCalls()
		w.addTarget(w.client, 202)
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool), "a success makes the pause short again")
	})
}

func TestARefusalIsConfirmedAcrossCallsThatHaveNoTimeToRetry(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		w.reconfigure(func(c *stackit.Config) { c.RetryTimeout = time.Millisecond })
		for range refusalsToBelieve - 1 {
			assert.True(t, stackit.IsRetryable(errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("t", 1)}))))
		}
		w.addTarget(w.client, 1)
	})
}

func TestARefusalBelongsToTheKeyAndOutlivesItsClient(t *testing.T) {
	simulate(t, fake.Options{RequireAuth: true}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		var log bytes.Buffer
		config := w.Config()
		config.Logger = slog.New(slog.NewTextHandler(&log, nil))
		cache := &stackit.ClientCache{Base: config, Size: 1}
		clientOf := func(key []byte) *stackit.Client {
			client, err := cache.Get(config.ProjectID, config.Region, key)
			require.NoError(t, err)
			return client
		}
		otherKey := w.IssueKey()

		restore := w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		for n := range 3 {
			w.addTarget(clientOf(config.ServiceAccountKey), n+1)
			clientOf(otherKey) // This evicts the first.
		}
		assert.Len(t, w.Calls(fake.OpUpdateLoadBalancer), refusalsToBelieve)
		assert.Equal(t, 1, strings.Count(log.String(), "cannot update the whole load balancer"))

		restore()
		w.ClearCalls()
		w.addTarget(clientOf(otherKey), 9)
		assert.Empty(t, w.Calls(fake.OpUpdateTargetPool))
	})
}

func TestAPassingRefusalDoesNotLetALostUpdateLand(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		spec.SourceRanges = pods
		w.SeedLoadBalancer(spec)
		open := spec
		open.SourceRanges = []netip.Prefix{}
		mend := w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Effect: fake.LandLate(10 * time.Minute)})
		require.Error(t, errOf(w.client.EnsureLoadBalancer(w.ctx, open)))
		mend()

		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.APIError(403, "")})
		w.ensureBalancer(spec, stackit.Unchanged)
		time.Sleep(time.Hour)
		assert.Equal(t, pods, w.LoadBalancers()[0].SourceRanges)
	})
}

func TestWritersWithoutAVersionRepairASlowOverwrite(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		clients := []*stackit.Client{w.Client(), w.Client()}
		w.addTarget(clients[0], 1)
		w.addTarget(clients[1], 2)
		w.Inject(fake.Fault{Op: fake.OpUpdateTargetPool, Count: 1, Effect: fake.Delay(time.Second)})
		concurrently(2, func(i int) {
			time.Sleep(time.Duration(i) * 100 * time.Millisecond)
			w.addTarget(clients[i], 3+i)
		})
		assert.Len(t, w.targets(), 5)
	})
}

var keepsVersion = fake.Options{Assume: fake.Assumptions{PoolWriteKeepsVersion: true}}

// seedTwoPools returns a function with which another process adds a target to the second pool.
func (w *world) seedTwoPools() (addToOther func(n int)) {
	spec := w.balancerSpec(target("a", 0))
	spec.Pools = append(spec.Pools, stackit.TargetPool{Name: "other", Port: 80, Targets: spec.Pools[0].Targets})
	w.SeedLoadBalancer(spec)
	other := stackit.PoolRef{LoadBalancer: pool.LoadBalancer, Pool: "other"}
	return func(n int) {
		assert.NoError(w.t, errOf(w.Client().AddTargets(w.ctx, other, []stackit.Target{target("t", n)})))
	}
}

func TestAnUpdateOfAnotherPoolDoesNotUndoASet(t *testing.T) {
	simulateEach(t, keepsVersion, map[string]fake.Fault{
		"the update lands after the call":  {Op: fake.OpGetLoadBalancer, Count: 1, Effect: fake.Delay(time.Millisecond)},
		"it lands before the read back":    {Op: fake.OpUpdateTargetPool, Count: 1, AfterCommit: true, Effect: fake.Delay(20 * time.Second)},
		"the set's response is lost":       {Op: fake.OpUpdateTargetPool, Count: 1, AfterCommit: true, Effect: fake.ConnReset()},
		"the first call cannot read again": {Op: fake.OpGetLoadBalancer, Skip: 1, Count: 1, Effect: fake.APIError(403, "")},
	}, func(t *testing.T, w *world, fault fake.Fault) {
		addToOther := w.seedTwoPools()
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.Delay(10 * time.Second)})
		go addToOther(1)
		time.Sleep(time.Second)

		w.Inject(fault)
		if errOf(w.client.SetTargets(w.ctx, pool, set(target("b", 2)))) != nil {
			require.NoError(t, errOf(w.client.SetTargets(w.ctx, pool, set(target("b", 2)))))
		}
		time.Sleep(time.Minute)
		assert.Equal(t, []stackit.Target{target("b", 2)}, w.targets())
		assert.Len(t, w.LoadBalancers()[0].Pools[1].Targets, 2)
	})
}

func TestASetDoesNotTakeAnothersVersionForItsOwn(t *testing.T) {
	simulate(t, keepsVersion, func(t *testing.T, w *world) {
		addToOther := w.seedTwoPools()
		w.Inject(fake.Fault{Op: fake.OpUpdateTargetPool, Count: 1, Effect: fake.Delay(2 * time.Second)})
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Skip: 1, Count: 1, Effect: fake.Delay(10 * time.Second)})
		go func() {
			time.Sleep(time.Second)
			addToOther(1)
			addToOther(2)
		}()
		changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, set(target("b", 2))))
		time.Sleep(time.Minute)
		assert.Equal(t, []stackit.Target{target("b", 2)}, w.targets())
	})
}

func TestWhatASetCostsIfAPoolWriteKeepsTheVersion(t *testing.T) {
	simulateEach(t, keepsVersion, map[string]bool{"a full role": false, "a narrow role": true}, func(t *testing.T, w *world, isNarrow bool) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		if isNarrow {
			w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		}
		for n := range 3 {
			w.ClearCalls()
			changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, set(target("t", n+1))))
		}
		assert.Len(t, w.Writes(), 1)

		time.Sleep(10 * time.Minute)
		w.ClearCalls()
		changes(t, stackit.Unchanged)(w.client.SetTargets(w.ctx, pool, set(target("t", 3))))
		assert.Len(t, w.Calls(), 1)
	})
}

func TestALostUpdateOfOnePoolHoldsUpASetOfAnother(t *testing.T) {
	simulate(t, keepsVersion, func(t *testing.T, w *world) {
		w.seedTwoPools()
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.LandLate(time.Minute)})
		ctx, cancel := context.WithTimeout(w.ctx, 50*time.Millisecond)
		defer cancel()
		require.Error(t, errOf(w.client.AddTargets(ctx, stackit.PoolRef{LoadBalancer: "lb", Pool: "other"}, []stackit.Target{target("t", 1)})))
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Effect: fake.APIError(403, "")})

		require.NoError(t, requeue(func() error { return errOf(w.client.SetTargets(w.ctx, pool, set(target("b", 2)))) }))
		time.Sleep(time.Hour)
		assert.Equal(t, []stackit.Target{target("b", 2)}, w.targets())
	})
}

func TestRefusedUpdatesLeaveThePoolWriteItsAttempts(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 4, Effect: fake.APIError(409, "it is PENDING")})
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Effect: fake.APIError(400, "no")})
		changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)}))
		assert.Len(t, w.targets(), 2)
	})
}
