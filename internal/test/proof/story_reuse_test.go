package proof

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// In these stories a NIC, an identity or an address passes from one server to the next.

// replacementStory makes a server on the NIC that its predecessor's teardown is deleting.
func replacementStory(a *actor) func() {
	spec := a.machineSpec(a.name, a.network)
	nicSpec := stackit.NICSpec{Identity: spec.Identity, Labels: a.cluster, NetworkID: a.network}
	nic := a.cloud.SeedNIC(nicSpec)
	old := a.cloud.SeedServer(onNIC(spec, nic.ID))
	a.referee.Unique(stackit.KindServer, spec.Identity)
	a.referee.Unique(stackit.KindNIC, spec.Identity)

	return func() {
		a.inject(fake.Fault{Op: fake.OpDeleteNic, Resource: nic.ID, Count: 2, Effect: fake.Delay(a.upTo(pick(a.dice, 10*time.Second, 40*time.Second)))})
		a.together(func(a *actor) {
			a.retry(a.serverTeardown(stackit.Teardown{ServerID: old.ID, Identity: spec.Identity, NetworkID: a.network}))
			a.referee.Gone(old.ID)
		}, func(a *actor) {
			a.await(func() bool { return !a.exists(old.ID) })
			a.pause(10 * time.Second)
			a.retry(func(ctx context.Context, c *stackit.Client) error {
				// The NIC may go between the two calls, so a missing one is no false absence.
				nic, _, err := c.EnsureNIC(ctx, nicSpec)
				if err != nil {
					return err
				}
				server, _, err := c.EnsureServer(ctx, onNIC(spec, nic.ID))
				// After a restart inside the lag, a server that still boots may have a twin and lose to it.
				if err == nil && (server.Ready() || a.blindUntil().IsZero()) {
					a.referee.Keep(server.ID)
				}
				return err
			})
		})
	}
}

// recreateStory reuses an identity at once and loses the create's reply, while a
// list that shows the old server is still on its way.
func recreateStory(a *actor) func() {
	spec := a.machineSpec(a.name, a.network)
	old := a.cloud.SeedServer(spec)
	spare := a.cloud.SeedNIC(stackit.NICSpec{NetworkID: pick(a.dice, a.network, a.seedNetwork("10.9.0.0/24", nil))})
	a.referee.Unique(stackit.KindServer, spec.Identity)
	a.mayBeSlow = true // The delay can hit another story's list.

	return func() {
		if a.oneIn(2) {
			a.retryUntil(stackit.ErrSpecMismatch, retryLimit, func(ctx context.Context, c *stackit.Client) error {
				return errOf(c.EnsureServer(ctx, onNIC(spec, spare.ID)))
			})
		}
		a.inject(fake.Fault{Op: fake.OpListServers, Count: 1, AfterCommit: true, Effect: fake.Delay(a.upTo(28 * time.Second))})
		a.inject(fake.Fault{Op: fake.OpCreateServer, Resource: a.name, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		a.together(func(a *actor) {
			_ = a.once(func(ctx context.Context, c *stackit.Client) error {
				return errOf(c.ListServers(ctx, stackit.ServerFilter{Labels: a.cluster}))
			})
		}, func(a *actor) {
			a.pause(time.Second)
			a.retry(a.serverTeardown(stackit.Teardown{ServerID: old.ID}))
			a.referee.Gone(old.ID)
			ensured(a, (*stackit.Client).EnsureServer, spec)
		})
	}
}

// twinsStory ensures two specs at once whose labels match each other's identity. One has
// requests to make between its look-up and its create.
func twinsStory(a *actor) func() {
	narrow := onNIC(a.machineSpec(a.name, a.network), a.cloud.SeedNIC(stackit.NICSpec{NetworkID: a.network}).ID)
	narrow.SecurityGroups = []string{a.cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID}
	wide := a.machineSpec(a.name, a.network)
	maps.Copy(wide.Identity, wide.Labels)
	a.referee.Unique(stackit.KindServer, narrow.Identity)

	ensure := func(spec stackit.ServerSpec) func(*actor) {
		return func(a *actor) {
			a.pause(time.Second)
			// The loser's spec does not fit the server, so any outcome will do.
			_ = a.once(func(ctx context.Context, c *stackit.Client) error { return errOf(c.EnsureServer(ctx, spec)) })
		}
	}
	return func() { a.together(ensure(narrow), ensure(wide)) }
}

// successorStory gives a server's address to the next one while its teardown,
// which may have begun in an earlier process, is still at the pools.
func successorStory(a *actor) func() {
	old := a.cloud.SeedServer(a.machineSpec(a.name, a.network))
	t := stackit.Teardown{ServerID: old.ID, Pools: a.pools}

	return func() {
		a.serve(stackit.Target{Name: a.name, IP: old.NICs[0].IPv4}, a.pools...)()
		a.together(func(a *actor) {
			switch a.IntN(3) {
			case 0:
				_ = a.once(func(ctx context.Context, c *stackit.Client) error { return errOf(c.AdvanceServerTeardown(ctx, t)) })
				a.restart()
			case 1:
				_ = a.once(func(ctx context.Context, c *stackit.Client) error { return c.DeleteServer(ctx, old.ID) })
			}
			a.inject(fake.Fault{Op: fake.OpGetLoadBalancer, Count: 2, Effect: fake.Delay(a.upTo(25 * time.Second))})
			a.retry(a.serverTeardown(t))
			a.referee.Gone(old.ID)
		}, func(a *actor) {
			a.await(func() bool { return !a.exists(old.NICs[0].ID) })
			next := a.cloud.SeedServer(a.machineSpec(a.name+"-next", a.network))
			a.referee.Keep(next.ID)
			a.serve(stackit.Target{Name: next.Name, IP: next.NICs[0].IPv4}, a.pools[1], a.pools[0])
		})
	}
}

// overlapStory tears down a server whose address is a target too, but in another
// network with the same range. Another caller edits the pool meanwhile, and must
// not get the error of a request that only the teardown needs.
func overlapStory(a *actor) func() {
	here, there := a.seedNetwork("10.1.0.0/24", nil), a.seedNetwork("10.1.0.0/24", nil)
	near, far := a.cloud.SeedServer(a.machineSpec(a.name+"-near", here)), a.cloud.SeedServer(a.machineSpec(a.name, there))
	addr := near.NICs[0].IPv4
	spare := stackit.Target{Name: "spare", IP: addr.Next()}
	pools := poolsOf(a.cloud.SeedLoadBalancer(twoPools(a.name, here, stackit.Target{Name: near.Name, IP: addr}, spare)).Name)
	a.referee.Serving(pools[0], addr)

	return func() {
		const denial = "the role cannot list NICs"
		lift := a.inject(fake.Fault{Op: fake.OpListNics, Resource: here, Effect: fake.APIError(403, denial)})
		a.together(func(a *actor) {
			a.retry(a.serverTeardown(stackit.Teardown{ServerID: far.ID, Pools: pools}))
			a.referee.Gone(far.ID)
		}, func(a *actor) {
			defer lift()
			time.Sleep(a.zeroOrUpTo(time.Second))
			add := addTarget(pools[0], stackit.Target{Name: "new", IP: spare.IP.Next()})
			a.retry(func(ctx context.Context, c *stackit.Client) error {
				err := add(ctx, c)
				if errors.Is(err, stackit.ErrForbidden) && strings.Contains(err.Error(), denial) {
					a.problem("another's error: %v", err)
				}
				return err
			})
		})
	}
}
