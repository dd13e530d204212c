package bench

import (
	"fmt"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A figure is one measurement, and the most that it may be.
type figure struct {
	work, unit   string
	value, limit float64
}

// counts returns the figures that do not depend on the machine.
func counts(t *testing.T) []figure {
	one := fleet{opts: evenBoots, machines: 1, others: 5000}.run(t)
	plain := fleet{opts: evenBoots, machines: 1, baseline: true}.run(t)
	ensure, set, add, present := poolAndConverged(t)
	const crowded = "one machine among 5,000 others"
	return []figure{
		{crowded, "requests, against the baseline's", float64(len(one.create) + len(one.delete)), float64(len(plain.create) + len(plain.delete))},
		{crowded, "lists of the project", float64(one.create.projectLists() + one.delete.projectLists()), 0},
		{"EnsureServer, converged and repeated", "requests", float64(len(ensure)), 1},
		{"SetTargets, converged", "requests", float64(len(set)), 1},
		{"both, converged", "writes", float64(ensure.writes() + set.writes()), 0},
		{"200 AddTargets on one pool", "writes", float64(add.writes()), 5},
		{"200 AddTargets on one pool", "targets missing", float64(200 - present), 0},
		{"ListServers of 1,000 with NICs", "allocations a server", listAllocations(t), 50},
	}
}

func poolAndConverged(t *testing.T) (ensure, set, add cost, present int) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(evenBoots)
		client, ctx := cloud.Client(), t.Context()
		spec := machine("machine", cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
		targets := []stackit.Target{{Name: "first", IP: cloud.SeedServer(spec).NICs[0].IPv4}}
		pool := stackit.PoolRef{LoadBalancer: "lb", Pool: "api"}
		cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
			Name: pool.LoadBalancer, NetworkID: spec.NetworkID,
			Listeners: []stackit.Listener{{Port: 443, Pool: pool.Pool}},
			Pools:     []stackit.TargetPool{{Name: pool.Pool, Port: 443, Targets: targets}},
		})
		ensureServer := func(int) {
			_, _, err := client.EnsureServer(ctx, spec)
			assert.NoError(t, err)
		}
		ensureServer(0) // A client's first call also reads the boot volume.
		ensure = measure(cloud, 1, ensureServer)
		set = measure(cloud, 1, func(int) {
			_, err := client.SetTargets(ctx, pool, stackit.TargetSet{Targets: targets})
			assert.NoError(t, err)
		})
		add = measure(cloud, 200, func(i int) {
			_, err := client.AddTargets(ctx, pool, []stackit.Target{{Name: fmt.Sprint("t", i), IP: netip.AddrFrom4([4]byte{10, 0, 9, byte(i)})}})
			assert.NoError(t, err)
		})
		present = len(cloud.LoadBalancers()[0].Pools[0].Targets) - len(targets)
	})
	return ensure, set, add, present
}

func TestCountsMeetTheirTargets(t *testing.T) {
	for _, f := range counts(t) {
		assert.LessOrEqual(t, f.value, f.limit, "%s: %s", f.work, f.unit)
	}
}
