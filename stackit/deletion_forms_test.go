package stackit_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var sweepForms = map[string]func(*world, stackit.SweepSpec) error{
	"Sweep": func(w *world, spec stackit.SweepSpec) error { return errOf(w.client.Sweep(w.ctx, spec)) },
	"AdvanceSweep": func(w *world, spec stackit.SweepSpec) error {
		return w.requeue(func() (stackit.TeardownProgress, error) { return w.client.AdvanceSweep(w.ctx, spec) })
	},
}

// removalForms holds each way to remove the server with the identity "a".
func removalForms() map[string]func(*world) error {
	forms := map[string]func(*world) error{}
	for name, teardown := range teardownForms {
		forms[name] = func(w *world) error { return teardown(w, stackit.Teardown{Identity: identity("a")}) }
	}
	for name, sweep := range sweepForms {
		forms[name] = func(w *world) error { return sweep(w, stackit.SweepSpec{Labels: identity("a")}) }
	}
	return forms
}

// seedServerThatLeavesItsVolume seeds one that reports that its boot volume will go with it.
func (w *world) seedServerThatLeavesItsVolume() *stackit.Server {
	spec := w.spec("a")
	spec.BootVolume.DeleteWithServer = new(false)
	w.rewriteReplies(func(_ *http.Request, body string) string {
		return strings.ReplaceAll(body, `"deleteOnTermination":false`, `"deleteOnTermination":true`)
	})
	return w.SeedServer(spec)
}

func TestABootVolumeThatTheCloudLeavesIsRemoved(t *testing.T) {
	simulateEach(t, slowRelease, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
		w.seedServerThatLeavesItsVolume()
		require.NoError(t, remove(w))
		assert.Empty(t, w.Volumes())
	})
}

func TestABootVolumeThatIsToOutliveItsServerStays(t *testing.T) {
	simulateEach(t, slowRelease, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
		spec := w.spec("a")
		spec.BootVolume.DeleteWithServer = new(false)
		w.SeedServer(spec)
		require.NoError(t, remove(w))
		assert.Len(t, w.Volumes(), 1)
		assert.Empty(t, w.Calls(fake.OpGetVolume))
	})
}

func TestABootVolumeThatAnotherServerHasTakenStays(t *testing.T) {
	simulateEach(t, fake.Options{}, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
		volume := w.seedServerThatLeavesItsVolume().BootVolumeID
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				w.server("other", nil, w.nic("", nil), volume)
			}
		})
		require.NoError(t, remove(w))
		assert.Empty(t, w.Calls(fake.OpDeleteVolume))
	})
}

func TestABootVolumeThatTheRoleCannotRemoveHoldsUpNothing(t *testing.T) {
	for _, op := range []fake.Op{fake.OpGetVolume, fake.OpDeleteVolume} {
		simulateEach(t, slowRelease, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
			w.seedServerThatLeavesItsVolume()
			w.Inject(fake.Fault{Op: op, Effect: fake.APIError(http.StatusForbidden, "")})
			require.NoError(t, remove(w))
			assert.Len(t, w.Calls(op), refusalsToBelieve)
		})
	}
}

func TestBothFormsOfASweepRemoveAWholeCluster(t *testing.T) {
	opts := slowRelease
	opts.NetworkTime = time.Minute
	opts.LoadBalancerDeleteTime = time.Minute
	simulateEach(t, opts, sweepForms, func(t *testing.T, w *world, sweep func(*world, stackit.SweepSpec) error) {
		before := w.ids()
		w.seedCluster()
		time.Sleep(time.Hour)
		require.NoError(t, sweep(w, stackit.SweepSpec{Labels: cluster}))
		assert.ElementsMatch(t, before, w.ids())
		assert.Empty(t, w.LoadBalancers())
		assert.Empty(t, w.PublicIPs())
		assert.Empty(t, w.SecurityGroups())
		assert.Len(t, w.Networks(), 1)
	})
}

func TestADeletionHasAsLongAsTheSDKAllowsItsKind(t *testing.T) {
	type slowKind struct {
		allowed time.Duration
		options func(time.Duration) fake.Options
		seed    func(*world)
	}
	for name, k := range map[string]slowKind{
		"server": {
			allowed: 20 * time.Minute,
			options: func(d time.Duration) fake.Options { return fake.Options{DeleteTime: d} },
			seed:    func(w *world) { w.SeedServer(stackit.ServerSpec{Identity: cluster, NetworkID: w.network}) },
		},
		"volume": {
			allowed: 30 * time.Minute,
			options: func(d time.Duration) fake.Options { return fake.Options{VolumeTime: d} },
			seed:    func(w *world) { w.volume("a", cluster) },
		},
		"network": {
			allowed: 30 * time.Minute,
			options: func(d time.Duration) fake.Options { return fake.Options{NetworkTime: d} },
			seed:    func(w *world) { w.SeedNetwork(stackit.NetworkSpec{Identity: cluster}) },
		},
		"balancer": {
			allowed: 15 * time.Minute,
			options: func(d time.Duration) fake.Options { return fake.Options{LoadBalancerDeleteTime: d} },
			seed:    func(w *world) { w.SeedLoadBalancer(w.balancerSpec()) },
		},
	} {
		for takes, want := range map[time.Duration]error{k.allowed - time.Second: nil, k.allowed + 5*time.Minute: stackit.ErrFailed} {
			simulateEach(t, k.options(takes), sweepForms, func(t *testing.T, w *world, sweep func(*world, stackit.SweepSpec) error) {
				k.seed(w)
				assert.ErrorIs(t, sweep(w, stackit.SweepSpec{Labels: cluster}), want, "a %s that takes %s", name, takes)
			})
		}
	}
}

func TestATeardownRemovesItsTargetsThoughAnotherHasDeletedItsServer(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		other := target("other", 1)
		w.SeedLoadBalancer(w.balancerSpec(targetOf(server), other))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.IgnoreDelete()})
		require.NoError(t, errOf(w.client.AdvanceServerTeardown(w.ctx, stackit.Teardown{ServerID: server.ID})))

		require.NoError(t, errOf(w.client.AdvanceServerTeardown(w.ctx, stackit.Teardown{ServerID: server.ID, Pools: []stackit.PoolRef{pool}})))
		assert.Equal(t, []stackit.Target{other}, w.targets())
		assert.Len(t, w.Calls(fake.OpDeleteServer), 1, "they share their attempts")
	})
}

func TestTeardownsOfFailedServersShareTheirListOfNICs(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond, ZoneCapacity: map[string]int{"eu01-1": 0}}, func(t *testing.T, w *world) {
		const machines = 200
		specs := make([]stackit.ServerSpec, machines)
		for i := range specs {
			specs[i] = w.spec(fmt.Sprint("m", i))
			specs[i].Zone = "eu01-1"
			specs[i].ID = w.ensure(specs[i], stackit.Created).ID
		}
		concurrently(machines, func(i int) {
			time.Sleep(time.Duration(i) * time.Millisecond)
			assert.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: specs[i].ID, Identity: specs[i].Identity, NetworkID: w.network}))
		})
		assert.Empty(t, w.Servers())
		assert.LessOrEqual(t, len(w.Calls(fake.OpListProjectNICs)), machines/8)
	})
}

func TestANewServerThatIsListedAsDeletingIsNotGone(t *testing.T) {
	opts := slowRelease
	opts.BootTime = time.Minute
	opts.ReadLag = 3 * time.Second
	simulateEach(t, opts, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
		server, _, err := w.process().EnsureServer(w.ctx, w.spec("a"))
		require.NoError(t, err)
		require.NoError(t, w.process().DeleteServer(w.ctx, server.ID))
		require.NoError(t, remove(w))
		assert.Empty(t, w.Servers())
	})
}
