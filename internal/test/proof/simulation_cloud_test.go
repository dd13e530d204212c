package proof

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// These helpers seed and read the cloud behind the client's back.

func (w *world) seedNetwork(prefix string, labels stackit.Labels) string {
	return w.cloud.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix(prefix), Labels: labels}).ID
}

// machineSpec returns the spec of a server in the story's cluster.
func (a *actor) machineSpec(name, networkID string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: name, Identity: identity(name), Labels: a.cluster, NetworkID: networkID,
		MachineType: fake.MachineType, ImageID: fake.ImageID, Zone: zone,
	}
}

func onNIC(spec stackit.ServerSpec, nicID string) stackit.ServerSpec {
	spec.NetworkID, spec.NICIDs = "", []string{nicID}
	return spec
}

func twoPools(name, networkID string, targets ...stackit.Target) stackit.LoadBalancerSpec {
	return stackit.LoadBalancerSpec{
		Name: name, Identity: identity(name), NetworkID: networkID,
		Listeners: []stackit.Listener{{Port: 80, Pool: "http"}, {Port: 443, Pool: "https"}},
		Pools:     []stackit.TargetPool{{Name: "http", Port: 80, Targets: targets}, {Name: "https", Port: 443, Targets: targets}},
	}
}

// poolsOf returns the pools of a load balancer that was made from twoPools.
func poolsOf(name string) []stackit.PoolRef {
	return []stackit.PoolRef{{LoadBalancer: name, Pool: "http"}, {LoadBalancer: name, Pool: "https"}}
}

// strangerBoots has another process create a server. It is for a story's
// preparation, when there are no faults yet.
func (w *world) strangerBoots(spec stackit.ServerSpec) string {
	server, _, err := w.cloud.Client().EnsureServer(w.ctx, spec)
	if err != nil {
		panic(err)
	}
	return server.ID
}

func (w *world) exists(id string) (found bool) {
	p := sim.ProjectOf(w.cloud.Project)
	p.Direct(func() { _, found = p.Truth().Find(id) })
	return found
}

// checkWithdrawn reports a target with this name that is left in the shared pools.
func (w *world) checkWithdrawn(name string) {
	for _, pool := range w.cloud.LoadBalancers()[0].Pools {
		if slices.ContainsFunc(pool.Targets, func(t stackit.Target) bool { return t.Name == name }) {
			w.problem("target left: %s is still in pool %s after its teardown", name, pool.Name)
		}
	}
}

// remove calls a plain Delete method until the resource is gone. Those methods
// only send the request, so repeating an ignored one is the caller's job.
func (a *actor) remove(id string, del func(*stackit.Client, context.Context, string) error) {
	a.retry(func(ctx context.Context, c *stackit.Client) error {
		if err := del(c, ctx, id); err != nil || !a.exists(id) {
			return err
		}
		return errNotDone
	})
}
