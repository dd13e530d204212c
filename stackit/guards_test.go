package stackit_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// These guards protect against what the API would allow.

func TestANetworksOwnNICIsNeverDeleted(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]string{"gateway": "gateway", "metadata": "metadata"}, func(t *testing.T, w *world, nicType string) {
		nic := w.nic("m", cluster)
		// A gateway need not name a device, and may have inherited the network's labels.
		w.rewriteReplies(func(_ *http.Request, body string) string {
			return strings.ReplaceAll(body, `"type":"none"`, `"type":"`+nicType+`"`)
		})
		assert.ErrorIs(t, w.client.DeleteNIC(w.ctx, nic), stackit.ErrInUse)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: cluster, NetworkID: w.network}))
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		require.NoError(t, err)
		assert.Equal(t, []stackit.SweepItem{{Kind: stackit.KindNIC, ID: nic, Name: "m", Reason: "part of its network"}}, plan.Spare)
		assert.Empty(t, w.Writes())
	})
}

func TestSweepSparesAPublicIPOnAnUnselectedNIC(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic, ip := w.nic("stranger", nil), w.SeedPublicIP(stackit.PublicIPSpec{Identity: cluster})
		w.raw(http.MethodPatch, "/public-ips/"+ip.ID, map[string]string{"networkInterface": nic})
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		require.NoError(t, err)
		require.Len(t, plan.Spare, 1)
		assert.Contains(t, plan.Spare[0].Reason, nic)
	})
}

func TestDuplicatesFoundAfterALostCreateAreAmbiguous(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, AfterCommit: true, Effect: fake.ConnReset()})
		w.BeforeCall(func(call fake.Call) {
			if call.Op == fake.OpCreateServer {
				w.SeedServer(w.spec("a"))
			}
		})
		err := errOf(w.client.EnsureServer(w.ctx, w.spec("a")))
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.True(t, stackit.IsRetryable(err), "the other's maker may withdraw it")

		time.Sleep(2 * time.Minute)
		err = errOf(w.client.EnsureServer(w.ctx, w.spec("a")))
		assert.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.False(t, stackit.IsRetryable(err))
		assert.Empty(t, w.Calls(fake.OpDeleteServer), "without a reply, neither is known to be its own")
	})
}

func TestAnAmbiguousGroupNameIsRefused(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		for range 2 {
			w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		}
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs, spec.SecurityGroups = "", []string{w.nic("a", nil)}, []string{"nodes"}
		err := errOf(w.client.EnsureServer(w.ctx, spec))
		assert.ErrorIs(t, err, stackit.ErrInvalid)
		assert.ErrorContains(t, err, "names several groups")
		assert.Empty(t, w.Writes())
	})
}

func TestNoWriteGoesToATerminatingBalancer(t *testing.T) {
	simulate(t, fake.Options{LoadBalancerDeleteTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		w.SeedLoadBalancer(spec)
		require.NoError(t, w.client.DeleteLoadBalancer(w.ctx, spec.Name))
		w.ClearCalls()
		spec.Plan = "p50"
		assert.ErrorIs(t, errOf(w.client.UpdateLoadBalancer(w.ctx, spec)), stackit.ErrNotReady)
		assert.ErrorIs(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("a", 1)})), stackit.ErrNotReady)
		require.NoError(t, w.client.DeleteLoadBalancer(w.ctx, spec.Name))
		assert.Empty(t, w.Writes())
	})
}

func TestAPlaceholderWaitsForItsNetworksRange(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.rewriteReplies(func(_ *http.Request, body string) string { return strings.ReplaceAll(body, `"10.0.0.0/16"`, ``) })
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec())), stackit.ErrNotReady)
		assert.Empty(t, w.Writes())
	})
}

func TestAVanishedNICIsNotAMissingServer(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic := w.SeedServer(w.spec("a")).NICs[0].ID
		w.BeforeCall(func(call fake.Call) {
			if call.Op == fake.OpUpdateNic {
				assert.NoError(t, w.Remove(nic))
			}
		})
		err := errOf(w.client.EnsureServer(w.ctx, w.podSpec("a")))
		assert.ErrorIs(t, err, stackit.ErrNotReady)
		assert.NotErrorIs(t, err, stackit.ErrNotFound)
	})
}

func TestAGroupNameOnASuppliedNICFitsARoleThatCannotListGroups(t *testing.T) {
	simulate(t, fake.Options{Assume: fake.Assumptions{ApplyGroupsToGivenNICs: true}}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs, spec.SecurityGroups = "", []string{w.nic("a", nil)}, []string{"nodes"}
		w.AllowOnly(fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpListServerNICs)
		assert.Equal(t, []string{group.ID}, w.provision(spec, stackit.Created).NICs[0].SecurityGroupIDs)
	})
}

func TestARetryThatSeesItsOwnPoolWriteReportsWhatThatDid(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		a, b := target("a", 1), target("b", 2)
		w.SeedLoadBalancer(w.balancerSpec(a))
		w.Inject(fake.Fault{WritesOnly: true, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		// Planned again from the result, the removal would come before its replacement.
		concurrently(3, func(i int) {
			time.Sleep(time.Duration(i) * time.Millisecond)
			var err error
			switch i {
			case 0:
				_, err = w.client.RemoveTargets(w.ctx, pool, []netip.Addr{b.IP})
			case 1:
				_, err = w.client.AddTargets(w.ctx, pool, []stackit.Target{b})
			case 2:
				_, err = w.client.RemoveTargets(w.ctx, pool, []netip.Addr{a.IP})
			}
			assert.NoError(t, err, i)
		})
		assert.Equal(t, []stackit.Target{b}, w.targets())
		assert.Len(t, w.Writes(), 1)
	})
}

func TestADetachThatIsDeniedWhileStillAttachedIsAConflict(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic := w.nic("a", nil)
		server := w.server("a", nil, nic)
		w.Inject(fake.Fault{Op: fake.OpRemoveNicFromServer, Effect: fake.APIError(404, "resource not found: nic")})
		assert.ErrorIs(t, errOf(w.client.DetachNIC(w.ctx, server, nic)), stackit.ErrConflict)
	})
}
