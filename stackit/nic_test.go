package stackit_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAllowedAddressesAreComparedAsPrefixes(t *testing.T) {
	simulate(t, fake.Options{Latency: time.Second}, func(t *testing.T, w *world) {
		id := w.SeedNIC(stackit.NICSpec{NetworkID: w.network}).ID
		w.raw(http.MethodPatch, "/networks/"+w.network+"/nics/"+id, map[string][]string{"allowedAddresses": {"10.1.0.1", "2001:db8:0:0::/64"}})
		w.ClearCalls()
		same := prefixes("2001:db8::5/64", "10.1.0.1/32", "10.1.0.1/32")
		require.NoError(t, errOf(w.client.EnsureAllowedAddresses(w.ctx, id, same)))
		require.NoError(t, errOf(w.client.SetAllowedAddresses(w.ctx, id, same)))
		assert.Empty(t, w.Writes())

		concurrently(10, func(i int) {
			assert.NoError(t, errOf(w.client.EnsureAllowedAddresses(w.ctx, id, prefixes(fmt.Sprintf("10.2.%d.0/24", i)))))
		})
		assert.Len(t, w.NICs()[0].AllowedAddresses, 12, "no update is lost")
		require.NoError(t, errOf(w.client.SetAllowedAddresses(w.ctx, id, nil)))
		assert.Empty(t, w.NICs()[0].AllowedAddresses)
	})
}

func TestANICThatIsAttachedBetweenAttemptsIsNotDeleted(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedNIC(stackit.NICSpec{NetworkID: w.network}).ID
		w.Inject(fake.Fault{Op: fake.OpDeleteNic, Count: 1, Effect: fake.ConnReset()})
		w.AfterCall(func(call fake.Call) {
			if call.Faulted {
				w.SeedServer(stackit.ServerSpec{NICIDs: []string{id}})
			}
		})
		assert.ErrorIs(t, w.client.DeleteNIC(w.ctx, id), stackit.ErrInUse)
		assert.Len(t, w.NICs(), 1)
	})
}

func TestANICsIdentityIsPerNetwork(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		other := w.SeedNetwork(stackit.NetworkSpec{}).ID
		for _, network := range []string{w.network, other, w.network, other} {
			require.NoError(t, errOf(w.client.EnsureNIC(w.ctx, stackit.NICSpec{Identity: identity("a"), NetworkID: network})))
		}
		assert.Len(t, w.NICs(), 2)
		err := errOf(w.client.EnsureNIC(w.ctx, stackit.NICSpec{Identity: identity("a"), NetworkID: absentID}))
		assert.ErrorIs(t, err, stackit.ErrMissingReference)
		assert.NotErrorIs(t, err, stackit.ErrNotFound)
	})
}

func TestEnsureNICAndAttachSecurityGroupLoseNoGroup(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		a, b := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "a"}), w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "b"})
		nicSpec := stackit.NICSpec{NetworkID: w.network, Identity: identity("m")}
		s := w.SeedServer(stackit.ServerSpec{NICIDs: []string{w.SeedNIC(nicSpec).ID}})
		w.Inject(fake.Fault{Op: fake.OpUpdateNic, Effect: fake.Delay(2 * time.Second)})
		nicSpec.SecurityGroupIDs = []string{a.ID}
		go func() { assert.NoError(t, errOf(w.client.EnsureNIC(w.ctx, nicSpec))) }()
		time.Sleep(time.Second)
		require.NoError(t, errOf(w.client.AttachSecurityGroup(w.ctx, s.ID, b.ID)))
		time.Sleep(time.Minute)
		assert.ElementsMatch(t, []string{a.ID, b.ID}, w.NICs()[0].SecurityGroupIDs)
	})
}
