package stackit_test

import (
	"net/http"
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
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic := w.nic("m", cluster)
		// A gateway need not name a device, and may have inherited the network's labels.
		w.rewriteReplies(func(_ *http.Request, body string) string {
			return strings.ReplaceAll(body, `"type":"none"`, `"type":"gateway"`)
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
		assert.False(t, stackit.IsRetryable(err))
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
