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

// poolOwnerStory replaces a pool's target twice, through writes that may land late.
func poolOwnerStory(a *actor) func() {
	network := a.seedNetwork("10.10.0.0/24", nil)
	at := func(n byte) stackit.Target {
		return stackit.Target{Name: fmt.Sprint("t", n), IP: netip.AddrFrom4([4]byte{10, 10, 0, 100 + n})}
	}
	pool := poolsOf(a.cloud.SeedLoadBalancer(twoPools(a.name, network, at(0))).Name)[0]
	// It has a client of its own, since a restart would forget its late writes.
	config := a.cloud.Config()
	config.Observer.OperationEnd = a.observe
	client, err := stackit.New(config)
	if err != nil {
		panic(err)
	}
	return func() {
		a.inject(fake.Fault{Op: fake.OpUpdateTargetPool, Resource: a.name, Count: 2, Probability: 0.5, Effect: fake.LandLate(a.upTo(maxLate))})
		for _, target := range []stackit.Target{at(1), at(2)} {
			a.retry(func(ctx context.Context, _ *stackit.Client) error {
				return errOf(client.SetTargets(ctx, pool, stackit.TargetSet{Targets: []stackit.Target{target}}))
			})
		}
		a.referee.Serving(pool, at(2).IP)
		time.Sleep(maxLate)
	}
}

// writersStory has several processes add to one pool, through writes that may land late.
func writersStory(a *actor) func() {
	network := a.seedNetwork("10.5.0.0/24", nil)
	at := func(n int) stackit.Target {
		return stackit.Target{Name: fmt.Sprint("t", n), IP: netip.AddrFrom4([4]byte{10, 5, 0, byte(100 + n)})}
	}
	pool := poolsOf(a.cloud.SeedLoadBalancer(twoPools(a.name, network, at(0))).Name)[0]
	newWriter := func(i int) func(*actor) {
		config := a.cloud.Config()
		// By default a client that is refused the versioned update does without, and may lose a target.
		config.VersionedTargets = a.mayForbid || a.oneIn(4)
		config.Observer.OperationEnd = a.observe
		client, err := stackit.New(config)
		if err != nil {
			panic(err)
		}
		return func(a *actor) {
			for _, target := range []stackit.Target{at(1 + i), at(11 + i)} {
				a.pause(time.Second)
				a.retry(func(ctx context.Context, _ *stackit.Client) error { return addTarget(pool, target)(ctx, client) })
				a.referee.Serving(pool, target.IP)
			}
		}
	}
	return func() {
		var writers []func(*actor)
		for i := range 2 + a.IntN(3) {
			writers = append(writers, newWriter(i))
		}
		a.inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Resource: a.name, Count: 3, Probability: 0.3, Effect: fake.LandLate(a.upTo(maxLate))})
		a.together(writers...)
		time.Sleep(maxLate)
	}
}
