package stackit_test

import (
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var slowRelease = fake.Options{DeleteTime: 16 * time.Second, ReleaseLag: 20 * time.Second, VolumeTime: 7 * time.Second}

// ids returns the IDs of the servers, NICs and volumes that exist.
func (w *world) ids() (ids []string) {
	for _, s := range w.Servers() {
		ids = append(ids, s.ID)
	}
	for _, n := range w.NICs() {
		ids = append(ids, n.ID)
	}
	for _, v := range w.Volumes() {
		ids = append(ids, v.ID)
	}
	return ids
}

func (w *world) nic(name string, labels stackit.Labels) string {
	return w.SeedNIC(stackit.NICSpec{Name: name, Identity: labels, NetworkID: w.network}).ID
}

func (w *world) volume(name string, labels stackit.Labels) string {
	return w.SeedVolume(stackit.VolumeSpec{Name: name, Identity: labels}).ID
}

// server seeds one whose boot volume outlives it, so that only what a teardown
// deletes goes.
func (w *world) server(name string, labels stackit.Labels, nic string, volumes ...string) string {
	return w.SeedServer(stackit.ServerSpec{
		Name: name, Identity: labels, NICIDs: []string{nic}, VolumeIDs: volumes,
		BootVolume: stackit.BootVolume{DeleteWithServer: new(false)},
	}).ID
}

// teardownCases seed a world, and return the teardown and all that it must remove.
var teardownCases = map[string]func(w *world) (stackit.Teardown, []string){
	"an ID wins over name and labels": func(w *world) (stackit.Teardown, []string) {
		own := w.nic("", identity("a"))
		orphan := w.server("a", identity("a"), own)
		w.server("a", identity("a"), w.nic("", identity("a")))
		w.nic("prepared-for-the-twin", identity("a"))
		return stackit.Teardown{ServerID: orphan, Name: "a", Identity: identity("a"), NetworkID: w.network}, []string{orphan, own}
	},
	"an absent ID takes no other": func(w *world) (stackit.Teardown, []string) {
		w.server("a", identity("a"), w.nic("", nil))
		w.nic("", identity("a"))
		return stackit.Teardown{ServerID: absentID, Name: "a", Identity: identity("a"), NetworkID: w.network}, nil
	},
	"an empty Identity matches nothing": func(w *world) (stackit.Teardown, []string) {
		server := w.server("a", nil, w.nic("a", nil))
		w.nic("a", nil)
		return stackit.Teardown{ServerID: server, Name: "a", NetworkID: w.network}, []string{server}
	},
	"every server with the Identity, but not what the user supplied": func(w *world) (stackit.Teardown, []string) {
		stray := w.nic("", identity("a"))
		return stackit.Teardown{Name: "a", Identity: identity("a"), NetworkID: w.network}, []string{
			stray, w.server("a", identity("a"), w.nic("a", nil), w.volume("a", identity("a"))), w.server("b", identity("a"), w.nic("", nil)),
		}
	},
	"a NIC without a server, only in the network": func(w *world) (stackit.Teardown, []string) {
		w.SeedNIC(stackit.NICSpec{Identity: identity("a"), NetworkID: w.SeedNetwork(stackit.NetworkSpec{}).ID})
		w.server("b", identity("b"), w.nic("", identity("a")))
		return stackit.Teardown{Identity: identity("a"), NetworkID: w.network}, []string{w.nic("", identity("a"))}
	},
	"no NIC without a NetworkID": func(w *world) (stackit.Teardown, []string) {
		return stackit.Teardown{Identity: identity("a")}, []string{w.server("a", identity("a"), w.nic("", identity("a")))}
	},
	"an absent network": func(w *world) (stackit.Teardown, []string) {
		return stackit.Teardown{Identity: identity("a"), NetworkID: absentID}, []string{w.server("a", identity("a"), w.nic("", nil))}
	},
	"a name alone deletes nothing": func(w *world) (stackit.Teardown, []string) {
		w.SeedMigratedMachine("a", w.network)
		return stackit.Teardown{Name: "a", Identity: identity("a"), NetworkID: w.network}, nil
	},
	"a migrated machine, and not its neighbours": func(w *world) (stackit.Teardown, []string) {
		w.SeedMigratedMachine("a-1", w.network)
		w.SeedMigratedMachine("A", w.network)
		w.nic("a", identity("b"))
		w.volume("a", identity("b"))
		w.server("b", nil, w.nic("a", nil), w.volume("a", nil))
		m := w.SeedMigratedMachine("a", w.network)
		return w.migrated(), []string{m.Server.ID, m.NIC.ID, m.Volume.ID}
	},
	"a migrated machine whose server is gone": func(w *world) (stackit.Teardown, []string) {
		m := w.SeedMigratedMachine("a", w.network)
		require.NoError(w.t, w.Remove(m.Server.ID))
		return w.migrated(), []string{m.NIC.ID, m.Volume.ID}
	},
	"a migrated machine with namesakes": func(w *world) (stackit.Teardown, []string) {
		w.SeedMigratedMachine("a", w.SeedNetwork(stackit.NetworkSpec{}).ID)
		w.server("a", identity("b"), w.nic("", nil))
		w.volume("a", nil)
		w.nic("a", nil)
		m := w.SeedMigratedMachine("a", w.network)
		return w.migrated(), []string{m.Server.ID, m.NIC.ID, m.Volume.ID}
	},
}

func (w *world) migrated() stackit.Teardown {
	return stackit.Teardown{Name: "a", Identity: identity("a"), NetworkID: w.network, Migrated: true}
}

// teardownForms run a teardown until it is done or fails.
var teardownForms = map[string]func(*world, stackit.Teardown) error{
	"blocking": func(w *world, td stackit.Teardown) error { return w.client.TeardownServer(w.ctx, td) },
	"requeued": func(w *world, td stackit.Teardown) error {
		return w.requeue(func() (stackit.TeardownProgress, error) { return w.client.AdvanceServerTeardown(w.ctx, td) })
	},
}

func (w *world) requeue(advance func() (stackit.TeardownProgress, error)) error {
	for range 1000 {
		start := time.Now()
		progress, err := advance()
		require.Less(w.t, time.Since(start), 20*time.Millisecond, "it never waits")
		if progress.Done || err != nil {
			return err
		}
		time.Sleep(3 * time.Second)
	}
	return errors.New("never done")
}

func TestTeardownRemovesExactlyTheMachine(t *testing.T) {
	for form, teardown := range teardownForms {
		t.Run(form, func(t *testing.T) {
			simulateEach(t, slowRelease, teardownCases, func(t *testing.T, w *world, seed func(*world) (stackit.Teardown, []string)) {
				td, doomed := seed(w)
				before := w.ids()
				require.NoError(t, teardown(w, td))
				assert.ElementsMatch(t, before, append(w.ids(), doomed...))
				w.ClearCalls()
				require.NoError(t, teardown(w, td))
				assert.Empty(t, w.Writes())
			})
		})
	}
}

func TestTeardownFindsAServerThatOnlyItsNICReveals(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs = "", []string{w.nic("", identity("a"))}
		w.ensure(spec, stackit.Created)
		require.NoError(t, w.Client().TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a"), NetworkID: w.network}))
		assert.Empty(t, w.ids())
	})
}

func TestTeardownRemovesTargetsByAddressBeforeTheServer(t *testing.T) {
	simulate(t, slowRelease, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(stackit.Target{Name: "misnamed", IP: server.NICs[0].IPv4}, target("a", 1)))
		td := stackit.Teardown{Name: "a", Identity: identity("a"), Pools: []stackit.PoolRef{
			{LoadBalancer: "absent", Pool: "api"}, pool, {LoadBalancer: "lb", Pool: "absent"},
		}}
		remove := w.Inject(fake.Fault{Resource: pool.LoadBalancer, WritesOnly: true, Effect: fake.APIError(403, "no")})
		assert.ErrorIs(t, w.client.TeardownServer(w.ctx, td), stackit.ErrForbidden)
		assert.Empty(t, w.Calls(fake.OpDeleteServer))

		remove()
		require.NoError(t, w.client.TeardownServer(w.ctx, td))
		assert.Equal(t, []stackit.Target{target("a", 1)}, w.targets())
		assert.Empty(t, w.Servers())
	})
}

func TestTeardownKeepsAndReportsAPoolsLastTarget(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		one, two := w.SeedServer(w.spec("a")), w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(one), targetOf(two)))
		for _, done := range []bool{false, true} {
			progress, err := w.client.AdvanceServerTeardown(w.ctx, stackit.Teardown{Identity: identity("a"), Pools: []stackit.PoolRef{pool}})
			require.NoError(t, err)
			assert.Equal(t, stackit.TeardownProgress{Done: done, LastTargetKept: []stackit.PoolRef{pool}}, progress)
		}
		require.Len(t, w.targets(), 1)
		assert.Contains(t, []netip.Addr{targetOf(one).IP, targetOf(two).IP}, w.targets()[0].IP)
	})
}

func TestTeardownCarriesOnWithinAStep(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		stuck := []string{w.nic("a", nil), w.volume("a", nil)}
		w.nic("a", nil)
		w.volume("a", nil)
		w.Inject(fake.Fault{Resource: stuck[0], WritesOnly: true, Effect: fake.APIError(403, "no")})
		w.Inject(fake.Fault{Resource: stuck[1], WritesOnly: true, Effect: fake.APIError(500, "oops")})
		err := w.client.TeardownServer(w.ctx, w.migrated())
		assert.ErrorIs(t, err, stackit.ErrForbidden)
		assert.ErrorIs(t, err, stackit.ErrUnavailable)
		assert.NotContains(t, err.Error(), "\n")
		assert.Equal(t, stuck, w.ids())
	})
}

func TestTeardownDoesNotTakeTheTargetOfTheAddressesNextOwner(t *testing.T) {
	simulate(t, fake.Options{DeleteTime: 10 * time.Second}, func(t *testing.T, w *world) {
		old := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(old), target("other", 1)))
		td := stackit.Teardown{ServerID: old.ID, Pools: []stackit.PoolRef{pool}}
		require.NoError(t, errOf(w.client.AdvanceServerTeardown(w.ctx, td)))

		w.Inject(fake.Fault{Op: fake.OpGetServer, Count: 1, AfterCommit: true, Effect: fake.Delay(20 * time.Second)})
		time.AfterFunc(15*time.Second, func() {
			assert.NoError(t, errOf(w.Client().AddTargets(w.ctx, pool, []stackit.Target{targetOf(w.SeedServer(w.spec("b")))})))
		})
		require.NoError(t, errOf(w.client.AdvanceServerTeardown(w.ctx, td)))
		assert.Contains(t, w.targets(), stackit.Target{Name: "b", IP: old.NICs[0].IPv4})
	})
}

func TestTeardownLeavesTheSameAddressInAnotherNetwork(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		overlapping := w.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.0.0.0/16")}).ID
		at := func(network string, n int) string {
			return w.SeedNIC(stackit.NICSpec{NetworkID: network, IP: target("", n).IP}).ID
		}
		w.server("live", nil, at(w.network, 1))
		doomed := w.SeedServer(stackit.ServerSpec{NICIDs: []string{at(overlapping, 1), at(overlapping, 2)}})
		w.SeedLoadBalancer(w.balancerSpec(target("live", 1), target("routed", 2), target("other", 3)))
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: doomed.ID, Pools: []stackit.PoolRef{pool}}))
		assert.Equal(t, []stackit.Target{target("live", 1), target("other", 3)}, w.targets())
	})
}

func TestAMigratedTeardownJudgesABootingNamesakeByItsNICs(t *testing.T) {
	simulateEach(t, booting, map[string]int{"in the network": 0, "elsewhere": 1}, func(t *testing.T, w *world, left int) {
		spec := w.spec("a")
		if spec.Identity = (stackit.Labels{"another": "key"}); left > 0 {
			spec.NetworkID = w.SeedNetwork(stackit.NetworkSpec{}).ID
		}
		w.ensure(spec, stackit.Created)
		require.NoError(t, w.client.TeardownServer(w.ctx, w.migrated()))
		assert.Len(t, w.Servers(), left)
	})
}

func TestTeardownRemovesTheTargetOfABootingServersOwnNIC(t *testing.T) {
	simulate(t, booting, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs = "", []string{w.nic("", identity("a"))}
		w.SeedLoadBalancer(w.balancerSpec(stackit.Target{Name: "a", IP: w.NICs()[0].IPv4}, target("other", 1)))
		w.ensure(spec, stackit.Created)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a"), NetworkID: w.network, Pools: []stackit.PoolRef{pool}}))
		assert.Equal(t, []stackit.Target{target("other", 1)}, w.targets())
	})
}

func TestTeardownNamesALeftoverThatIsNeverReleased(t *testing.T) {
	simulate(t, fake.Options{ReleaseLag: time.Hour}, func(t *testing.T, w *world) {
		require.NoError(t, w.client.DeleteServer(w.ctx, w.server("a", nil, w.nic("", identity("a")))))
		assert.ErrorIs(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a"), NetworkID: w.network}), stackit.ErrInUse)
	})
}

func TestAMigratedTeardownDoesNotAwaitABootThatANICGivesAway(t *testing.T) {
	simulate(t, booting, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.Identity, spec.NetworkID, spec.NICIDs = stackit.Labels{"another": "key"}, "", []string{w.nic("a", nil)}
		w.ensure(spec, stackit.Created)
		assert.Less(t, elapsed(func() { require.NoError(t, w.client.TeardownServer(w.ctx, w.migrated())) }), time.Minute)
		assert.Empty(t, w.ids())
	})
}

func TestAMigratedTeardownSparesANamesakeWithoutEvidence(t *testing.T) {
	type namesake struct {
		opts fake.Options
		want error
	}
	for name, c := range map[string]namesake{
		"failed":            {fake.Options{ZoneCapacity: map[string]int{"eu01-1": 0}}, stackit.ErrAmbiguous},
		"booting for long":  {fake.Options{BootTime: time.Hour}, stackit.ErrNotReady},
		"booting, unlisted": {fake.Options{BootTime: time.Minute, ListLag: time.Hour}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			simulateEach(t, c.opts, teardownForms, func(t *testing.T, w *world, teardown func(*world, stackit.Teardown) error) {
				spec := w.spec("a")
				spec.Identity, spec.NetworkID = stackit.Labels{"another": "key"}, w.SeedNetwork(stackit.NetworkSpec{}).ID
				spec.Zone, spec.VolumeIDs = "eu01-1", []string{w.SeedVolume(stackit.VolumeSpec{Name: "a", Zone: "eu01-1"}).ID}
				w.volume("a", nil)
				require.NoError(t, errOf(w.Client().EnsureServer(w.ctx, spec)))
				w.ClearCalls()
				assert.ErrorIs(t, teardown(w, w.migrated()), c.want)
				assert.Empty(t, w.Writes())
			})
		})
	}
}

func TestATargetIsRemovedOnlyWhileItsServerHoldsTheAddress(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		old := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(old), target("other", 1)))
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.RateLimit(2 * time.Second)})
		time.AfterFunc(time.Second, func() {
			assert.NoError(t, w.Remove(old.ID))
			assert.Equal(t, targetOf(old).IP, targetOf(w.SeedServer(w.spec("b"))).IP)
		})
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: old.ID, Pools: []stackit.PoolRef{pool}}))
		assert.Len(t, w.targets(), 2)
	})
}

func TestAnUnlistedNamesakeSparesAMigratedMachinesVolume(t *testing.T) {
	simulate(t, fake.Options{ListLag: 30 * time.Second, BootTime: time.Minute}, func(t *testing.T, w *world) {
		volume := w.volume("a", nil)
		time.Sleep(time.Minute)
		spec := w.spec("a")
		spec.Identity = identity("other")
		w.ensure(spec, stackit.Created)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Name: "a", Identity: identity("a"), Migrated: true, NetworkID: w.network}))
		assert.Contains(t, w.ids(), volume)
	})
}
