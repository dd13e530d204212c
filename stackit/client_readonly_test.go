package stackit_test

import (
	"encoding/base64"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAReadOnlyClientDescribesEachWriteAndSendsNone(t *testing.T) {
	simulate(t, fake.Options{RequireAuth: true}, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) { c.ReadOnly = true })
		c, ctx, servers := w.client, w.ctx, w.seedFleet(2)
		pool, nic := stackit.PoolRef{LoadBalancer: "lb", Pool: "api"}, servers[0].NICs[0]
		balancer := stackit.LoadBalancerSpec{
			Name: "lb", Identity: clusterA, NetworkID: w.network, Listeners: []stackit.Listener{{Port: 443, Pool: "api"}},
			Pools: []stackit.TargetPool{{Name: "api", Port: 443, Targets: []stackit.Target{{Name: "a", IP: nic.IPv4}, {Name: "b", IP: servers[1].NICs[0].IPv4}}}},
		}
		w.SeedLoadBalancer(balancer)
		spec, relabelled, replanned := w.spec("new"), w.spec("m0"), balancer
		spec.UserData, relabelled.Labels, replanned.Plan = []byte("pw"), stackit.Labels{"team": "b"}, "p50"
		errOf3 := func(_ any, _ stackit.Change, err error) error { return err }

		start := time.Now()
		for range 2 { // The second time shows that no create is pending, and no breaker has tripped.
			for want, err := range map[string]error{
				`CreateServer: POST /v2/projects/`:        errOf3(c.EnsureServer(ctx, spec)),
				`"name":"new"`:                            errOf3(c.ProvisionServer(ctx, spec)),
				`{"labels":{"team":"b"}}`:                 errOf3(c.EnsureServer(ctx, relabelled)),
				`{"allowedAddresses":["192.0.2.0/24"]}`:   errOf3(c.EnsureAllowedAddresses(ctx, nic.ID, []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")})),
				`"planId":"p50"`:                          errOf3(c.UpdateLoadBalancer(ctx, replanned)),
				"/servers/" + servers[0].ID:               c.DeleteServer(ctx, servers[0].ID),
				"DeleteServer: DELETE":                    c.TeardownServer(ctx, stackit.Teardown{ServerID: servers[0].ID}),
				"UpdateLoadBalancer: PUT":                 c.TeardownServer(ctx, stackit.Teardown{ServerID: servers[0].ID, Pools: []stackit.PoolRef{pool}}),
				`"targets":[{"displayName":"b","ip":"10.`: errOf(c.RemoveTargets(ctx, pool, []netip.Addr{nic.IPv4})),
				"DeleteLoadBalancer: DELETE":              errOf(c.Sweep(ctx, stackit.SweepSpec{Labels: clusterA})),
			} {
				require.ErrorIs(t, err, stackit.ErrReadOnly, want)
				assert.ErrorContains(t, err, want)
				assert.False(t, stackit.IsRetryable(err), want)
				assert.NotContains(t, err.Error(), base64.StdEncoding.EncodeToString(spec.UserData))
			}
		}
		assert.Less(t, time.Since(start), time.Second)
		assert.ErrorIs(t, errOf(c.FindServer(ctx, spec.Identity)), stackit.ErrServerNotFound)
		w.ensure(w.spec("m1"), stackit.Unchanged)
		assert.Empty(t, w.Writes())
	})
}

func TestReadOnlyFromTheEnvironment(t *testing.T) {
	t.Setenv("STACKIT_READ_ONLY", "true\n")
	config, err := stackit.ConfigFromEnv()
	require.NoError(t, err)
	assert.True(t, config.ReadOnly)
	t.Setenv("STACKIT_READ_ONLY", "yes")
	assert.ErrorContains(t, errOf(stackit.ConfigFromEnv()), "STACKIT_READ_ONLY")
}
