package stackit_test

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

func TestWhatAGatewayRefusedAndTheAPIMadeIsRemovedToo(t *testing.T) {
	teardown := stackit.Teardown{Identity: identity("m")}
	sweep := stackit.SweepSpec{Labels: identity("m")}
	advance := func(step func() (stackit.TeardownProgress, error)) error {
		for ; ; time.Sleep(5 * time.Second) {
			progress, err := step()
			if progress.Done || err != nil {
				return err
			}
		}
	}
	simulateEach(t, withListLag(1, 10*time.Second), map[string]func(w *world) error{
		"TeardownServer": func(w *world) error { return w.client.TeardownServer(w.ctx, teardown) },
		"Sweep":          func(w *world) error { return errOf(w.client.Sweep(w.ctx, sweep)) },
		"AdvanceServerTeardown": func(w *world) error {
			return advance(func() (stackit.TeardownProgress, error) { return w.client.AdvanceServerTeardown(w.ctx, teardown) })
		},
		"AdvanceSweep": func(w *world) error {
			return advance(func() (stackit.TeardownProgress, error) { return w.client.AdvanceSweep(w.ctx, sweep) })
		},
	}, func(t *testing.T, w *world, remove func(*world) error) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.GatewayText(http.StatusRequestEntityTooLarge)})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("m"))), stackit.ErrInvalid)
		require.Len(t, w.Servers(), 1)

		require.NoError(t, remove(w))
		assert.Empty(t, w.Servers())
	})
}

func TestTheAPIsOwnRefusalHoldsUpNoTeardown(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(http.StatusForbidden, "quota exceeded")})
		require.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("m"))), stackit.ErrQuotaExceeded)
		assert.Zero(t, elapsed(func() { assert.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("m")})) }))
	})
}

func TestNothingIsAttachedWhileALostDeleteCanStillTakeIt(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("running"))
		nic := w.SeedNIC(stackit.NICSpec{NetworkID: w.network})
		ip := w.SeedPublicIP(stackit.PublicIPSpec{})
		for _, c := range []struct {
			op          fake.Op
			delete, use func() error
		}{
			{
				fake.OpDeleteNic,
				func() error { return w.client.DeleteNIC(w.ctx, nic.ID) },
				func() error { return errOf(w.client.EnsureServer(w.ctx, w.specOn(nic))) },
			},
			{
				fake.OpDeletePublicIP,
				func() error { return w.client.DeletePublicIP(w.ctx, ip.ID) },
				func() error { return errOf(w.client.AttachPublicIP(w.ctx, server.ID, ip.ID)) },
			},
		} {
			lift := w.Inject(fake.Fault{Op: c.op, Effect: fake.ConnReset()})
			require.ErrorIs(t, c.delete(), stackit.ErrUnavailable)
			lift()
			time.Sleep(time.Minute)
			assert.ErrorIs(t, c.use(), stackit.ErrNotReady)
			time.Sleep(time.Minute)
			assert.NoError(t, c.use())
		}
	})
}

func TestA404AboutANewReferenceIsCheckedAgain(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		network, _, err := w.client.EnsureNetwork(w.ctx, stackit.NetworkSpec{Name: "new", Identity: identity("new")})
		require.NoError(t, err)
		spec := w.spec("m")
		spec.NetworkID = network.ID

		lift := w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(http.StatusNotFound, "resource not found: keypair")})
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrMissingReference, "another kind")
		lift()

		lift = w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(http.StatusNotFound, "resource not found: network")})
		err = errOf(w.client.EnsureServer(w.ctx, spec))
		assert.ErrorIs(t, err, stackit.ErrNotReady)
		assert.NotErrorIs(t, err, stackit.ErrMissingReference)
		assert.ErrorIs(t, untilDone(func() error { return errOf(w.client.EnsureServer(w.ctx, spec)) }), stackit.ErrMissingReference)
		lift()
	})
}

func TestATeardownAfterARestartWaitsForListsToShowANewNIC(t *testing.T) {
	simulate(t, withListLag(1, 10*time.Second), func(t *testing.T, w *world) {
		before := w.process()
		nic := made(before.EnsureNIC(w.ctx, stackit.NICSpec{Identity: identity("m"), NetworkID: w.network}))
		spec := w.spec("m")
		spec.NetworkID = ""
		spec.NICIDs = []string{nic.ID}
		server := made(before.EnsureServer(w.ctx, spec))
		w.SeedLoadBalancer(w.balancerSpec(target("other", 1), stackit.Target{Name: "m", IP: nic.IPv4}))

		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID, Pools: []stackit.PoolRef{pool}}))
		assert.Equal(t, []stackit.Target{target("other", 1)}, w.targets())
	})
}

func TestATeardownByIDRemovesANICThatAGatewayRefused(t *testing.T) {
	simulate(t, withListLag(1, 10*time.Second), func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateNic, Count: 1, AfterCommit: true, Effect: fake.GatewayText(http.StatusRequestEntityTooLarge)})
		require.ErrorIs(t, errOf(w.client.EnsureNIC(w.ctx, stackit.NICSpec{NetworkID: w.network, Identity: identity("m")})), stackit.ErrInvalid)

		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: absentID, Identity: identity("m"), NetworkID: w.network}))
		for _, nic := range w.NICs() {
			assert.NotEqual(t, identity("m"), nic.Labels)
		}
	})
}

func (w *world) specOn(nic *stackit.NIC) stackit.ServerSpec {
	spec := w.spec("m")
	spec.NetworkID = ""
	spec.NICIDs = []string{nic.ID}
	return spec
}

func TestAWriteThatWaitedForADeleteLearnsThatItWasLost(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]func(*world, *stackit.SecurityGroup) error{
		"a create": func(w *world, group *stackit.SecurityGroup) error {
			spec := w.spec("m")
			spec.SecurityGroups = []string{group.ID}
			return errOf(w.client.EnsureServer(w.ctx, spec))
		},
		"an attach": func(w *world, group *stackit.SecurityGroup) error {
			return errOf(w.client.AttachSecurityGroup(w.ctx, w.SeedServer(w.spec("m")).ID, group.ID))
		},
	}, func(t *testing.T, w *world, use func(*world, *stackit.SecurityGroup) error) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		w.Inject(fake.Fault{Op: fake.OpDeleteSecurityGroup, Effect: fake.Delay(time.Hour)})
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		go func() { assert.Error(t, w.client.DeleteSecurityGroup(ctx, group.ID)) }()
		synctest.Wait()
		assert.ErrorIs(t, use(w, group), stackit.ErrNotReady)
	})
}

func TestALostDeleteCountsForANameAndAnAddress(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "other"})
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		ip := w.SeedPublicIP(stackit.PublicIPSpec{})
		lift := w.Inject(fake.Fault{WritesOnly: true, Effect: fake.ConnReset()})
		require.Error(t, w.client.DeleteSecurityGroup(w.ctx, group.ID))
		require.Error(t, w.client.DeletePublicIP(w.ctx, ip.ID))
		lift()

		ensureWith := func(name string) error {
			spec := w.spec(name)
			spec.SecurityGroups = []string{name}
			return errOf(w.client.EnsureServer(w.ctx, spec))
		}
		balancer := w.balancerSpec()
		balancer.StaticIP = ip.IP
		assert.ErrorIs(t, ensureWith("nodes"), stackit.ErrNotReady)
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, balancer)), stackit.ErrNotReady)
		assert.NoError(t, ensureWith("other"))
		time.Sleep(2 * time.Minute)
		assert.NoError(t, ensureWith("nodes"))
	})
}

func TestADeleteStaysLostIfItsRepeatIsRefused(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic := w.SeedNIC(stackit.NICSpec{NetworkID: w.network})
		w.Inject(fake.Fault{Op: fake.OpDeleteNic, Count: 1, Effect: fake.LandLate(time.Minute)})
		w.Inject(fake.Fault{Op: fake.OpDeleteNic, Effect: fake.APIError(http.StatusConflict, "")})
		require.Error(t, w.client.DeleteNIC(w.ctx, nic.ID))
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.specOn(nic))), stackit.ErrNotReady)

		w.Inject(fake.Fault{Op: fake.OpDeleteNetwork, Count: 1, Effect: fake.LandLate(time.Minute)})
		w.Inject(fake.Fault{Op: fake.OpDeleteNetwork, Effect: fake.APIError(http.StatusConflict, "")})
		require.Error(t, w.client.DeleteNetwork(w.ctx, w.network))
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("m"))), stackit.ErrNotReady)
	})
}

func TestADeleteThatWasNeverSentIsNotLost(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic := w.SeedNIC(stackit.NICSpec{NetworkID: w.network})
		lift := w.Inject(fake.Fault{Op: fake.OpGetProjectNIC, Effect: fake.ConnReset()})
		require.Error(t, w.client.DeleteNIC(w.ctx, nic.ID))
		require.Empty(t, w.Writes())
		lift()
		w.ensure(w.specOn(nic), stackit.Created)
	})
}

func TestAPassing403HidesNoDrift(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		w.SeedServer(spec)
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		spec.SecurityGroups = []string{group.Name}
		w.Inject(fake.Fault{Op: fake.OpListSecurityGroups, Count: 3, Effect: fake.APIError(http.StatusForbidden, "")})
		w.ensure(spec, stackit.Updated)
		assert.Contains(t, w.Servers()[0].NICs[0].SecurityGroupIDs, group.ID)
	})
}

func TestASweepDoubtsA404ForWhatAnotherProcessHasJustMade(t *testing.T) {
	simulate(t, fake.Options{ReadLag: 4 * time.Second}, func(t *testing.T, w *world) {
		require.NoError(t, errOf(w.process().EnsureServer(w.ctx, w.spec("a"))))
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("a")})))
		assert.Empty(t, w.Servers())
	})
}
