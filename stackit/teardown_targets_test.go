package stackit_test

import (
	"context"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestATeardownsSlowReadDoesNotHoldUpOtherEditsOfThePool(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		s := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(s), target("x", 1)))
		w.Inject(fake.Fault{Op: fake.OpGetServer, Skip: 1, Count: 1, Effect: fake.Delay(time.Hour)})
		concurrently(2, func(i int) {
			if i == 0 {
				assert.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: s.ID, Pools: []stackit.PoolRef{pool}}))
				return
			}
			ctx, cancel := context.WithTimeout(w.ctx, 20*time.Second)
			defer cancel()
			assert.NoError(t, errOf(w.client.AddTargets(ctx, pool, []stackit.Target{target("y", 2)})))
		})
		assert.ElementsMatch(t, []stackit.Target{target("x", 1), target("y", 2)}, w.targets())
	})
}

func TestATeardownKeepsTheTargetOfAnUnlistedNeighbourWithTheSameAddress(t *testing.T) {
	simulate(t, fake.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *world) {
		other := w.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.0.0.0/16")})
		addr := netip.MustParseAddr("10.0.5.5")
		old := w.server("old", identity("old"), w.SeedNIC(stackit.NICSpec{NetworkID: other.ID, IP: addr}).ID)
		w.SeedLoadBalancer(w.balancerSpec(target("x", 1)))
		nic, _, err := w.client.EnsureNIC(w.ctx, stackit.NICSpec{Identity: identity("b"), NetworkID: w.network, IP: addr})
		require.NoError(t, err)
		spec := w.spec("b")
		spec.NetworkID, spec.NICIDs = "", []string{nic.ID}
		b, _, err := w.client.ProvisionServer(w.ctx, spec)
		require.NoError(t, err)
		require.NoError(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{targetOf(b)})))
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: old, Pools: []stackit.PoolRef{pool}}))
		assert.Contains(t, w.targets(), targetOf(b))
	})
}

func TestANarrowRoleRemovesATargetOutsideTheBalancersNetwork(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.NetworkID = w.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.1.0.0/16")}).ID
		s := w.SeedServer(spec)
		w.SeedLoadBalancer(w.balancerSpec(targetOf(s), target("x", 1)))
		w.AllowOnly(withoutNICLists...)
		assert.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: s.ID, Pools: []stackit.PoolRef{pool}}))
		assert.Equal(t, []stackit.Target{target("x", 1)}, w.targets())
	})
}

func TestOneNetworksNICsAreNotAllOfABootingServers(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		second := w.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.9.0.0/16")})
		front := w.SeedNIC(stackit.NICSpec{NetworkID: w.network})
		back := w.SeedNIC(stackit.NICSpec{NetworkID: second.ID, Identity: identity("a")})
		w.SeedLoadBalancer(w.balancerSpec(stackit.Target{Name: "a", IP: front.IPv4}, target("x", 1)))
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs = "", []string{front.ID, back.ID}
		require.NoError(t, errOf(w.Client().EnsureServer(w.ctx, spec)))
		w.AllowOnly(append([]fake.Op{fake.OpListNics, fake.OpGetProjectNIC, fake.OpDeleteNic}, withoutNICLists...)...)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a"), NetworkID: second.ID, Pools: []stackit.PoolRef{pool}}))
		assert.Equal(t, []stackit.Target{target("x", 1)}, w.targets())
	})
}

func TestATeardownLooksAtItsPoolsOnlyBeforeEachDelete(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(target("b", 1)))
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.IgnoreDelete()})
		err := w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID, Pools: []stackit.PoolRef{pool}})
		require.ErrorIs(t, err, stackit.ErrFailed)
		assert.Len(t, w.Calls(fake.OpDeleteServer), 3)
		assert.Len(t, w.Calls(fake.OpGetLoadBalancer), 3, "giving up needs no look")
	})
}

func TestOneRefusalOfEachReadLeavesNoTargetOfANewServer(t *testing.T) {
	statuses := map[string]stackit.ServerStatus{"active": stackit.ServerStatusActive, "failed after its boot": stackit.ServerStatusError}
	simulateEach(t, fake.Options{}, statuses, func(t *testing.T, w *world, status stackit.ServerStatus) {
		w.ensure(w.spec("a"), stackit.Created)
		server := w.Servers()[0]
		w.SeedLoadBalancer(w.balancerSpec(target("other", 100), targetOf(server)))
		require.NoError(t, w.SetServerStatus(server.ID, status, ""))
		refusal := fake.APIError(http.StatusForbidden, "")
		w.Inject(fake.Fault{Op: fake.OpListServerNICs, Count: 1, Effect: refusal})
		w.Inject(fake.Fault{Op: fake.OpGetServer, Skip: 1, Count: 1, Effect: refusal})
		w.Inject(fake.Fault{Op: fake.OpListProjectNICs, Count: 1, Effect: refusal})
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID, Pools: []stackit.PoolRef{pool}}))
		assert.Equal(t, []stackit.Target{target("other", 100)}, w.targets())
	})
}

func TestATeardownKeepsItsProgressIfTheCheckOfItsTargetsMustPause(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(server), target("x", 1)))
		w.Inject(fake.Fault{Op: fake.OpListServerNICs, Skip: 1, Count: 1, Effect: fake.RateLimit(8 * time.Second)})
		_, err := w.client.AdvanceServerTeardown(w.ctx, stackit.Teardown{ServerID: server.ID, Pools: []stackit.PoolRef{pool}})
		require.NoError(t, err)
		assert.Equal(t, []stackit.Target{target("x", 1)}, w.targets())
		assert.Len(t, w.Calls(fake.OpDeleteServer), 1)
	})
}
