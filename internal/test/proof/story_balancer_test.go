package proof

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// balancerStory makes a load balancer, has several callers edit it at once, and
// removes it. Or the name turns out to be a stranger's.
func balancerStory(a *actor) func() {
	network := a.seedNetwork("10.4.0.0/24", nil)
	server := a.cloud.SeedServer(a.machineSpec(a.name+"-target", network))
	first := stackit.Target{Name: server.Name, IP: server.NICs[0].IPv4}
	spec := twoPools(a.name, network, first)
	ensure := func(ctx context.Context, c *stackit.Client) error { return errOf(c.EnsureLoadBalancer(ctx, spec)) }
	if a.oneIn(6) {
		theirs := spec
		theirs.Identity = identity(a.name + "-stranger")
		a.referee.Foreign(a.cloud.SeedLoadBalancer(theirs).Name)
		return func() {
			a.retryUntil(stackit.ErrSpecMismatch, retryLimit, ensure)
			a.retry(a.balancerTeardown(a.name, spec.Identity))
		}
	}

	return func() {
		if a.oneIn(4) {
			_ = a.within(a.upTo(3*time.Second), ensure) // Any outcome will do.
		} else {
			ensured(a, (*stackit.Client).EnsureLoadBalancer, spec)
			a.editBalancer(spec, server.ID)
			if a.oneIn(4) {
				a.remove(a.name, (*stackit.Client).DeleteLoadBalancer)
				return
			}
		}
		a.retry(a.balancerTeardown(a.name, spec.Identity))
		a.referee.AllGone(stackit.KindLoadBalancer, spec.Identity)
	}
}

// editBalancer changes a load balancer whose pools each have one target, the server.
func (a *actor) editBalancer(spec stackit.LoadBalancerSpec, serverID string) {
	pools, first := poolsOf(spec.Name), spec.Pools[0].Targets[0]
	second := stackit.Target{Name: "second", IP: netip.MustParseAddr("10.4.0.102")}
	third := stackit.Target{Name: "third", IP: netip.MustParseAddr("10.4.0.103")}
	remove := func(pool stackit.PoolRef, addr netip.Addr) flow {
		return func(ctx context.Context, c *stackit.Client) error {
			return errOf(c.RemoveTargets(ctx, pool, []netip.Addr{addr}))
		}
	}
	if a.oneIn(3) {
		// The last target stays, whoever asks.
		defer a.referee.Serving(pools[0], first.IP)()
		a.retryUntil(stackit.ErrEmptyTargetSet, retryLimit, remove(pools[0], first.IP))
		a.retry(a.serverTeardown(stackit.Teardown{ServerID: serverID, Pools: pools}))
		return
	}

	var releases [2]func()
	spec.Plan = "p50"
	a.together(func(a *actor) {
		releases[0] = a.serve(second, pools[0])
		a.retry(remove(pools[0], first.IP))
	}, func(a *actor) {
		a.pause(time.Second)
		a.retry(func(ctx context.Context, c *stackit.Client) error {
			return errOf(c.SetTargets(ctx, pools[1], stackit.TargetSet{Targets: []stackit.Target{third}}))
		})
		releases[1] = a.referee.Serving(pools[1], third.IP)
	}, func(a *actor) {
		a.pause(time.Second)
		a.retry(pick[flow](a.dice,
			func(ctx context.Context, c *stackit.Client) error { return errOf(c.UpdateLoadBalancer(ctx, spec)) },
			func(ctx context.Context, c *stackit.Client) error {
				return errOf(c.SetHealthCheck(ctx, pools[0], stackit.HealthCheck{HealthyAfter: 3}))
			},
		))
	})
	all(releases[:]...)()
}

// newWriter returns the client of a process with default settings. That is never restarted, since it
// would forget its late writes.
func (a *actor) newWriter() *stackit.Client {
	config := a.cloud.Config()
	config.Observer.OperationEnd = a.observe
	client, err := stackit.New(config)
	if err != nil {
		panic(err)
	}
	return client
}

// seedWritersBalancer returns the pools of a new balancer, and a function that numbers targets for them.
func (a *actor) seedWritersBalancer() (_ []stackit.PoolRef, at func(n int) stackit.Target) {
	network := a.seedNetwork("10.5.0.0/24", nil)
	at = func(n int) stackit.Target {
		return stackit.Target{Name: fmt.Sprint("t", n), IP: netip.AddrFrom4([4]byte{10, 5, 0, byte(100 + n)})}
	}
	spec := twoPools(a.name, network, at(0))
	// The first pool gets a name that no other balancer has, so that a fault can aim at it.
	first := a.name + "-first"
	spec.Pools[0].Name = first
	spec.Listeners[0].Pool = first
	a.cloud.SeedLoadBalancer(spec)
	return []stackit.PoolRef{{LoadBalancer: a.name, Pool: first}, poolsOf(a.name)[1]}, at
}

// own has a new process make each target in turn the only one of a pool. Each must stay until the next.
func (a *actor) own(pool stackit.PoolRef, targets ...stackit.Target) {
	client := a.newWriter()
	release := func() {}
	for _, target := range targets {
		a.pause(2 * time.Second)
		release()
		a.retry(func(ctx context.Context, _ *stackit.Client) error {
			return errOf(client.SetTargets(ctx, pool, stackit.TargetSet{Targets: []stackit.Target{target}}))
		})
		release = a.referee.Serving(pool, target.IP)
	}
}

// adder returns a script that adds targets to a pool through a client. They must stay.
func adder(client *stackit.Client, pool stackit.PoolRef, targets ...stackit.Target) func(*actor) {
	return func(a *actor) {
		for _, target := range targets {
			a.pause(time.Second)
			a.retry(func(ctx context.Context, _ *stackit.Client) error { return addTarget(pool, target)(ctx, client) })
			a.referee.Serving(pool, target.IP)
		}
	}
}

// poolOwnerStory replaces a pool's target twice, through writes that may land late. Meanwhile another
// process adds to the second pool, through slow writes. The role may forbid updates of the whole balancer.
func poolOwnerStory(a *actor) func() {
	pools, at := a.seedWritersBalancer()
	neighbour := a.newWriter()
	if a.oneIn(2) {
		// This comes before the random faults, one of which could otherwise let an update through.
		a.inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Resource: a.name, Effect: fake.APIError(403, "")})
	}
	return func() {
		a.inject(fake.Fault{Op: fake.OpUpdateTargetPool, Resource: pools[0].Pool, Count: 2, Probability: 0.5, Effect: fake.LandLate(a.upTo(maxLate))})
		a.inject(fake.Fault{WritesOnly: true, Resource: a.name, Count: 2, Probability: 0.5, Effect: fake.Delay(a.upTo(maxLate))})
		owner := func(a *actor) { a.own(pools[0], at(1), at(2)) }
		a.together(owner, adder(neighbour, pools[1], at(3)), adder(neighbour, pools[1], at(4)))
		time.Sleep(maxLate)
	}
}

// writersStory has several processes add to one pool while another sets the second, through
// updates that may land late, or be refused for a moment.
func writersStory(a *actor) func() {
	pools, at := a.seedWritersBalancer()
	var clients []*stackit.Client
	for range 2 + a.IntN(3) {
		clients = append(clients, a.newWriter())
	}
	return func() {
		writers := []func(*actor){func(a *actor) { a.own(pools[1], at(21), at(22)) }}
		for i, client := range clients {
			if a.mayForbid {
				// Random 403s in a row look like a role that forbids updates. Such a pool must have one writer.
				client = clients[0]
			}
			writers = append(writers, adder(client, pools[0], at(1+i), at(11+i)))
		}
		a.inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Resource: a.name, Count: 3, Probability: 0.3, Effect: fake.LandLate(a.upTo(maxLate))})
		a.inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Resource: a.name, Count: 1, Probability: 0.3, Effect: fake.APIError(403, "")})
		a.together(writers...)
		time.Sleep(maxLate)
	}
}
