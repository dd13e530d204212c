package stackit_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var lagging = fake.Options{ListLag: time.Minute, Latency: 50 * time.Millisecond}

func TestALaggingListCausesNoSecondCreate(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		concurrently(20, func(int) { assert.NoError(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a")))) })
		require.Len(t, w.Servers(), 1)
		found, err := w.client.FindServer(w.ctx, identity("a"))
		require.NoError(t, err)

		require.NoError(t, w.client.DeleteServer(w.ctx, found.ID))
		assert.ErrorIs(t, errOf(w.client.FindServer(w.ctx, identity("a"))), stackit.ErrServerNotFound)
		w.ensure(w.spec("a"), stackit.Created)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a")}))
		assert.Empty(t, w.Servers())
	})
}

func TestACreateWhoseReplyIsLostIsFoundNotReplayed(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]fake.Effect{
		"reset": fake.ConnReset(), "cut off": fake.CutOff(), "500": fake.APIError(500, ""), "403 page": fake.GatewayHTML(403),
		"200 page": fake.GatewayHTML(200), "timeout": fake.Delay(time.Hour), "429": fake.RateLimit(0),
	}, func(t *testing.T, w *world, effect fake.Effect) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, AfterCommit: true, Effect: effect})
		server, _, err := w.client.EnsureServer(w.ctx, w.spec("a"))
		require.NoError(t, err)
		assert.Equal(t, w.Servers()[0].ID, server.ID)
		assert.Len(t, w.Calls(fake.OpCreateServer), 1)
	})
}

func TestAPendingCreateBlocksUntilItAppearsOrIsForgotten(t *testing.T) {
	simulateEach(t, lagging, map[string]bool{"arrived": true, "never arrived": false}, func(t *testing.T, w *world, arrived bool) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: arrived, Effect: fake.ConnReset()})
		err := errOf(w.client.EnsureServer(w.ctx, w.spec("a")))
		assert.ErrorIs(t, err, stackit.ErrUnavailable)
		time.Sleep(50 * time.Second)
		for _, err := range []error{
			err, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), errOf(w.client.FindServer(w.ctx, identity("a"))),
			w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a")}),
			w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: absentID, Identity: identity("a")}),
			errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: stackit.Labels{"cluster": "a"}})),
		} {
			assert.ErrorIs(t, err, stackit.ErrOutcomeUnknown)
		}
		w.ensure(w.spec("b"), stackit.Created)

		time.Sleep(71 * time.Second)
		w.ensure(w.spec("a"), map[bool]stackit.Change{true: stackit.Unchanged, false: stackit.Created}[arrived])
		assert.Len(t, w.Servers(), 2)
	})
}

func TestAReadResolvesAPendingCreate(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Second}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrOutcomeUnknown)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: w.Servers()[0].ID, Identity: identity("a")}))
		w.ensure(w.spec("a"), stackit.Created)
	})
}

func TestACancelledCreateIsPending(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.Delay(time.Hour)})
		ctx, cancel := context.WithCancel(w.ctx)
		time.AfterFunc(time.Second, func() {
			assert.ErrorIs(t, errOf(w.client.FindServer(w.ctx, identity("a"))), stackit.ErrOutcomeUnknown, "in flight")
			cancel()
		})
		err := errOf(w.client.EnsureServer(ctx, w.spec("a")))
		assert.ErrorIs(t, err, context.Canceled)
		assert.ErrorIs(t, err, stackit.ErrOutcomeUnknown)
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrOutcomeUnknown)
	})
}

func TestARefusedCreateIsRetriedOnlyForARateLimit(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, Effect: fake.APIError(429, "Quota exceeded")})
		err := errOf(w.client.EnsureServer(w.ctx, w.spec("a")))
		assert.ErrorIs(t, err, stackit.ErrQuotaExceeded)
		assert.False(t, stackit.IsRetryable(err))

		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 2, Effect: fake.RateLimit(3 * time.Second)})
		assert.InDelta(t, 7, elapsed(func() { w.ensure(w.spec("a"), stackit.Created) }).Seconds(), 1, "two holds, and the pace")
	})
}

func TestStuckLookUpsHoldNoOtherForLong(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]int{"one": 1, "more than go alone": 5}, func(t *testing.T, w *world, stuck int) {
		ctx, cancel := context.WithCancel(w.ctx)
		defer cancel()
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.RawQuery, "stuck") {
				<-req.Context().Done()
			}
			return w.RoundTrip(req)
		})
		for range stuck {
			go func() { _, _ = w.client.FindServer(ctx, identity("stuck")) }()
		}
		synctest.Wait()
		assert.LessOrEqual(t, elapsed(func() { w.ensure(w.spec("a"), stackit.Created) }), time.Duration(stuck-1)*time.Second)
	})
}

func TestALostCreateThatIsDeletedByIDIsForgotten(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrOutcomeUnknown)
		require.NoError(t, w.client.DeleteServer(w.ctx, w.Servers()[0].ID))
		w.ensure(w.spec("a"), stackit.Created)
	})
}

func TestMemoryOutlastsASlowList(t *testing.T) {
	simulateEach(t, fake.Options{ListLag: 110 * time.Second}, map[string]int{"confirmed": 1, "uncertain": 0}, func(t *testing.T, w *world, skip int) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Skip: skip, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		_, _, _ = w.client.EnsureServer(w.ctx, w.spec("a"))
		// The list is made within the lag, and arrives after the memory's time.
		time.Sleep(100 * time.Second)
		w.Inject(fake.Fault{Op: fake.OpListServers, Count: 1, AfterCommit: true, Effect: fake.Delay(25 * time.Second)})
		_, _, _ = w.client.EnsureServer(w.ctx, w.spec("a"))
		assert.Len(t, w.Servers(), 1)
	})
}

func TestAGroupTooNewToBeListedIsNotMissing(t *testing.T) {
	simulate(t, fake.Options{ListLag: 10 * time.Second}, func(t *testing.T, w *world) {
		require.NoError(t, errOf(w.client.EnsureSecurityGroup(w.ctx, stackit.SecurityGroupSpec{Name: "nodes", Identity: cluster})))
		spec := w.spec("m")
		spec.NetworkID, spec.NICIDs = "", []string{w.SeedNIC(stackit.NICSpec{NetworkID: w.network}).ID}
		spec.SecurityGroups = []string{"nodes"}
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrNotReady)
	})
}

func TestAReadFromBeforeACreateDoesNotResolveIt(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		predecessor := w.SeedServer(w.spec("a"))
		w.Inject(fake.Fault{Op: fake.OpGetServer, Count: 1, AfterCommit: true, Effect: fake.Delay(5 * time.Second)})
		time.AfterFunc(time.Second, func() {
			assert.NoError(t, w.Remove(predecessor.ID))
			w.loseCreate(w.spec("a"))
		})
		require.NoError(t, errOf(w.client.GetServer(w.ctx, predecessor.ID)))
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrOutcomeUnknown)
		assert.Len(t, w.Servers(), 1)
	})
}

// loseCreate creates a server whose response is lost. Lists must lag.
func (w *world) loseCreate(spec stackit.ServerSpec) {
	w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
	assert.ErrorIs(w.t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrOutcomeUnknown)
}

func TestSpecsThatMatchEachOtherMakeOneServer(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		specs := []stackit.ServerSpec{w.spec("a"), w.spec("a")}
		specs[1].Identity, specs[1].Labels = specs[0].Labels, specs[0].Identity
		w.Inject(fake.Fault{Op: fake.OpListServers, Count: 1, AfterCommit: true, Effect: fake.Delay(time.Second)})
		// The slower look-up misses the other's create, which begins while it prepares its own.
		specs[0].NetworkID, specs[0].NICIDs = "", []string{w.nic("", nil)}
		specs[0].SecurityGroups = []string{w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID}
		w.Inject(fake.Fault{Op: fake.OpGetProjectNIC, Count: 1, Effect: fake.Delay(5 * time.Second)})
		concurrently(2, func(i int) {
			time.Sleep(time.Duration(i) * 2 * time.Second)
			_, _, _ = w.client.EnsureServer(w.ctx, specs[i])
		})
		assert.Len(t, w.Calls(fake.OpCreateServer), 1)
	})
}

func TestANewServerIsNotFoundOnlyAfterAShortTime(t *testing.T) {
	simulateEach(t, fake.Options{ListLag: time.Minute, ReadLag: 14 * time.Second, DeleteTime: 5 * time.Second}, map[string]func(*world, string){
		"get":    func(w *world, id string) { assert.NoError(w.t, errOf(w.client.GetServer(w.ctx, id))) },
		"ensure": func(w *world, _ string) { w.ensure(w.spec("a"), stackit.Unchanged) },
		"teardown": func(w *world, id string) {
			require.NoError(w.t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: id}))
			assert.Empty(w.t, w.Servers())
		},
		"delete": func(w *world, id string) {
			require.NoError(w.t, w.client.DeleteServer(w.ctx, id))
			assert.NoError(w.t, errOf(w.client.GetServer(w.ctx, id)), "it is still being deleted")
		},
		"gone": func(w *world, id string) {
			require.NoError(w.t, w.Remove(id))
			assert.Equal(w.t, 15*time.Second, elapsed(func() {
				assert.ErrorIs(w.t, errOf(w.client.GetServer(w.ctx, id)), stackit.ErrServerNotFound)
			}))
			assert.Len(w.t, w.Calls(fake.OpGetServer), 5)
		},
	}, func(_ *testing.T, w *world, check func(*world, string)) {
		check(w, w.ensure(w.spec("a"), stackit.Created).ID)
	})
}

func TestWhatACreateUsesIsNotDeletedUnderIt(t *testing.T) {
	opts := fake.Options{ListLag: 10 * time.Second, BootTime: time.Minute}
	simulateEach(t, opts, map[string]bool{"lost": true, "booting": false}, func(t *testing.T, w *world, lost bool) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes", Labels: cluster}).ID
		spec := w.spec("a")
		if spec.SecurityGroups = []string{group}; lost {
			w.loseCreate(spec)
		} else {
			w.ensure(spec, stackit.Created)
		}
		assert.ErrorIs(t, w.client.DeleteSecurityGroup(w.ctx, group), stackit.ErrInUse)
		assert.Empty(t, w.Calls(fake.OpDeleteSecurityGroup))
	})
}

func TestACreateWaitsForTheDeleteOfWhatItUses(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs = "", []string{w.nic("", nil)}
		w.Inject(fake.Fault{Op: fake.OpDeleteNic, Effect: fake.Delay(2 * time.Second)})
		go func() { assert.NoError(t, w.client.DeleteNIC(w.ctx, spec.NICIDs[0])) }()
		synctest.Wait()
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrMissingReference)
	})
}

func TestACreatesWaitForADeleteCountsTowardsRetryTimeout(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		config := w.Config()
		config.RetryTimeout = 10 * time.Second
		client, err := stackit.New(config)
		require.NoError(t, err)
		spec := w.spec("a")
		spec.NetworkID = ""
		spec.NICIDs = []string{w.nic("", nil)}
		w.Inject(fake.Fault{Op: fake.OpDeleteNic, Effect: fake.Delay(20 * time.Second)})
		go func() { assert.NoError(t, client.DeleteNIC(w.ctx, spec.NICIDs[0])) }()
		synctest.Wait()
		time.AfterFunc(time.Second, func() {
			w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(500, "")})
			w.Inject(fake.Fault{Op: fake.OpListServers, Effect: fake.APIError(503, "")})
		})
		took := elapsed(func() { assert.ErrorIs(t, errOf(client.EnsureServer(w.ctx, spec)), stackit.ErrOutcomeUnknown) })
		assert.Less(t, took, 21*time.Second)
	})
}

func TestADeleteIsRetriedFromTheRead(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		volume := w.volume("data", nil)
		w.Inject(fake.Fault{Op: fake.OpDeleteVolume, Count: 1, Effect: fake.ConnReset()})
		time.AfterFunc(time.Millisecond, func() { w.server("a", nil, w.nic("", nil), volume) })
		assert.ErrorIs(t, w.client.DeleteVolume(w.ctx, volume), stackit.ErrInUse)
		assert.Len(t, w.Writes(), 1)
	})
}

func TestALabelThatWasJustAddedFindsItsServer(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		spec := w.spec("a")
		w.ensure(spec, stackit.Created)
		spec.Labels = stackit.Labels{"added": "later"}
		w.ensure(spec, stackit.Updated)
		assert.NoError(t, errOf(w.client.FindServer(w.ctx, spec.Labels)))
	})
}

func TestReadLagIsCountedFromWhenALateCreateIsFirstListed(t *testing.T) {
	simulateEach(t, fake.Options{BootTime: 90 * time.Second, ReadLag: 8 * time.Second, DeleteTime: 16 * time.Second}, map[string]func(*world) error{
		"teardown": func(w *world) error { return w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a")}) },
		"sweep":    func(w *world) error { return errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("a")})) },
	}, func(t *testing.T, w *world, remove func(*world) error) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, Effect: fake.LandLate(20 * time.Second)})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrOutcomeUnknown)
		time.Sleep(21 * time.Second)
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.APIError(404, "resource not found: server")})
		require.NoError(t, remove(w))
		time.Sleep(time.Hour)
		assert.Empty(t, w.Servers(), "success, and the server runs an hour later")
	})
}

func TestAPendingCreateKeepsItsGroups(t *testing.T) {
	simulateEach(t, fake.Options{BootTime: time.Minute}, map[string]bool{"by ID": true, "by name": false}, func(t *testing.T, w *world, byID bool) {
		g := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "g"})
		spec := w.spec("a")
		spec.SecurityGroups = []string{map[bool]string{true: g.ID, false: "g"}[byID]}
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, Effect: fake.LandLate(20 * time.Second)})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrOutcomeUnknown)
		assert.ErrorIs(t, w.client.DeleteSecurityGroup(w.ctx, g.ID), stackit.ErrInUse)
		assert.Len(t, w.SecurityGroups(), 1)
	})
}

func TestAPendingBalancerKeepsItsStaticIP(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		ip := w.SeedPublicIP(stackit.PublicIPSpec{})
		spec := w.balancerSpec(target("x", 1))
		spec.StaticIP = ip.IP
		w.Inject(fake.Fault{Op: fake.OpCreateLoadBalancer, Count: 1, Effect: fake.LandLate(20 * time.Second)})
		require.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), stackit.ErrOutcomeUnknown)
		assert.ErrorIs(t, w.client.DeletePublicIP(w.ctx, ip.ID), stackit.ErrInUse)
		assert.Len(t, w.PublicIPs(), 1)
	})
}

func TestAGroupTooNewToBeListedIsKeptForAPendingCreateThatNamesIt(t *testing.T) {
	simulate(t, fake.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *world) {
		group, _, err := w.client.EnsureSecurityGroup(w.ctx, stackit.SecurityGroupSpec{Name: "nodes", Identity: identity("nodes")})
		require.NoError(t, err)
		spec := w.spec("a")
		spec.SecurityGroups = []string{"nodes"}
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.ConnReset()})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrOutcomeUnknown)
		assert.ErrorIs(t, w.client.DeleteSecurityGroup(w.ctx, group.ID), stackit.ErrInUse)
	})
}

func TestAServerWhoseCreateWasRefusedAndYetCarriedOutIsNew(t *testing.T) {
	simulateEach(t, fake.Options{ReadLag: 8 * time.Second}, map[string]fake.Effect{
		"conflict": fake.APIError(409, ""), "rate limit": fake.RateLimit(0),
	}, func(t *testing.T, w *world, refusal fake.Effect) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: refusal})
		server, _, err := w.client.EnsureServer(w.ctx, w.spec("a"))
		require.NoError(t, err)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID}))
		assert.Empty(t, w.Servers())
	})
}

func TestARivalCreateCountsHoweverLongThePreparationTakes(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) { c.CreateMemory = 10 * time.Second })
		slow, quick := w.spec("a"), w.spec("a")
		slow.Identity, slow.Labels = stackit.Labels{"x": "1"}, stackit.Labels{"y": "1"}
		quick.Identity, quick.Labels = slow.Labels, slow.Identity
		slow.NetworkID, slow.NICIDs = "", []string{w.SeedNIC(stackit.NICSpec{NetworkID: w.network}).ID}
		slow.SecurityGroups = []string{w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"}).Name}
		w.Inject(fake.Fault{Op: fake.OpListSecurityGroups, Effect: fake.Delay(20 * time.Second)})
		concurrently(2, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			_, _, _ = w.client.EnsureServer(w.ctx, []stackit.ServerSpec{slow, quick}[i])
		})
		assert.Len(t, w.Servers(), 1)
	})
}

func TestAServerWhoseCreateWasRefusedAndYetCarriedOutKeepsItsGroup(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		group, spec := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"}), w.spec("a")
		spec.SecurityGroups = []string{group.Name}
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.RateLimit(0)})
		require.NoError(t, errOf(w.client.EnsureServer(w.ctx, spec)))
		assert.ErrorIs(t, w.client.DeleteSecurityGroup(w.ctx, group.ID), stackit.ErrInUse)
	})
}

func TestA404IsCheckedAgainThroughoutABoot(t *testing.T) {
	simulate(t, fake.Options{BootTime: 10 * time.Minute}, func(t *testing.T, w *world) {
		id := made(w.Client().EnsureServer(w.ctx, w.spec("a"))).ID
		time.AfterFunc(5*time.Minute, func() {
			w.Inject(fake.Fault{Op: fake.OpGetServer, Count: 3, Effect: fake.APIError(404, "")})
		})
		assert.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id)))

		require.NoError(t, w.Remove(id))
		assert.Zero(t, elapsed(func() { assert.ErrorIs(t, errOf(w.client.GetServer(w.ctx, id)), stackit.ErrServerNotFound) }))
	})
}
