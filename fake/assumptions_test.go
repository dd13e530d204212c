package fake_test

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A balancerWorld is a cloud with one balancer, which has an ephemeral address.
type balancerWorld struct {
	*fake.Cloud
	plain, versioned *stackit.Client
	relabel          stackit.LoadBalancerSpec
	pool             stackit.PoolRef
}

func newBalancerWorld(t *testing.T, assume fake.Assumptions) balancerWorld {
	cloud := fake.New(fake.Options{Assume: assume})
	identity := stackit.Labels{"cluster": "a"}
	cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
		Name: "lb", Identity: identity, NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
		Listeners: []stackit.Listener{{Port: 443, Pool: "pool"}},
		Pools:     []stackit.TargetPool{{Name: "pool", Port: 443, Targets: targetAt("10.0.0.10")}},
	})
	config := cloud.Config()
	config.VersionedTargets = true
	versioned, err := stackit.New(config)
	require.NoError(t, err)
	return balancerWorld{
		Cloud: cloud, plain: cloud.Client(), versioned: versioned, pool: stackit.PoolRef{LoadBalancer: "lb", Pool: "pool"},
		relabel: stackit.LoadBalancerSpec{Name: "lb", Identity: identity, Labels: stackit.Labels{"new": "label"}},
	}
}

func targetAt(addr string) []stackit.Target {
	return []stackit.Target{{Name: stackit.TargetName(addr), IP: netip.MustParseAddr(addr)}}
}

func TestClientWhereEphemeralUpdatesAreRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newBalancerWorld(t, fake.Assumptions{RefuseEphemeralAddressUpdate: true})
		before := w.Dump()
		_, _, updateErr := w.plain.UpdateLoadBalancer(t.Context(), w.relabel)
		_, addErr := w.versioned.AddTargets(t.Context(), w.pool, targetAt("10.0.0.11"))
		for _, err := range []error{updateErr, addErr} {
			assert.ErrorIs(t, err, stackit.ErrInvalid)
			assert.False(t, stackit.IsRetryable(err))
		}
		assert.Equal(t, before, w.Dump())

		_, err := w.plain.AddTargets(t.Context(), w.pool, targetAt("10.0.0.11"))
		assert.NoError(t, err)
	})
}

func TestTargetsSetDuringAnotherClientsUpdate(t *testing.T) {
	for name, c := range map[string]struct{ keepsVersion, versioned, isForbidden, survives bool }{
		"a pool write changes the version":    {survives: true},
		"it does not":                         {keepsVersion: true, survives: true},
		"it does not, with VersionedTargets":  {keepsVersion: true, versioned: true, survives: true},
		"it does not, and updates are denied": {keepsVersion: true, isForbidden: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newBalancerWorld(t, fake.Assumptions{PoolWriteKeepsVersion: c.keepsVersion})
				adder, added := w.plain, false
				if c.versioned {
					adder = w.versioned
				}
				w.BeforeCall(func(call fake.Call) {
					if call.Op == fake.OpUpdateLoadBalancer && !added {
						added = true
						if c.isForbidden {
							defer w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)()
						}
						targets := slices.Concat(w.LoadBalancers()[0].Pools[0].Targets, targetAt("10.0.0.11"))
						_, err := adder.SetTargets(t.Context(), w.pool, stackit.TargetSet{Targets: targets})
						assert.NoError(t, err)
					}
				})
				_, _, err := w.Client().UpdateLoadBalancer(t.Context(), w.relabel)
				require.NoError(t, err)
				require.True(t, added)
				assert.Equal(t, c.survives, len(w.LoadBalancers()[0].Pools[0].Targets) == 2)
			})
		})
	}
}
