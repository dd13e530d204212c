package stackit

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/nlb"
)

// GetTargets reads a pool's port, and its targets ordered by name. It can give
// [ErrLoadBalancerNotFound] and [ErrTargetPoolNotFound].
func (c *Client) GetTargets(ctx context.Context, pool PoolRef) (_ TargetSet, err error) {
	ctx, end := c.begin(ctx, "GetTargets", pool.resource())
	defer end(&err)
	var input check
	input.poolRef("pool", pool)
	if err := input.err(); err != nil {
		return TargetSet{}, err
	}
	w, _, err := c.readPool(ctx, pool)
	if err != nil {
		return TargetSet{}, err
	}
	return TargetSet{Port: uint16(w.GetTargetPort()), Targets: newTargets(w.Targets)}, nil
}

// SetTargets makes a pool's targets exactly the given ones, in whatever order.
// If they already are, it costs one read. The pool's other settings survive, and
// it does not wait for the balancer to be ready.
//
// No targets is [ErrEmptyTargetSet], and nothing is written. It can also give
// [ErrLoadBalancerNotFound], [ErrTargetPoolNotFound], and [ErrNotReady] for a
// balancer that is being deleted.
func (c *Client) SetTargets(ctx context.Context, pool PoolRef, set TargetSet) (Change, error) {
	var input check
	targets := input.targets("Targets", set.Targets)
	return c.changeTargets(ctx, "SetTargets", pool, input, poolEdit{exact: true, add: targets, port: set.Port})
}

// AddTargets adds targets to a pool and keeps the others, a placeholder too.
// Concurrent changes on one Client are merged and lose nothing. The API cannot
// guard a write against another process's, so AddTargets reads the pool back and
// repairs it, and gives [ErrConflict] if it keeps being overwritten. Otherwise it
// is as [Client.SetTargets].
func (c *Client) AddTargets(ctx context.Context, pool PoolRef, targets []Target) (Change, error) {
	var input check
	targets = input.targets("targets", targets)
	return c.changeTargets(ctx, "AddTargets", pool, input, poolEdit{add: targets})
}

// RemoveTargets removes the targets with the given addresses, where the pool has
// them. If none would remain, it gives [ErrEmptyTargetSet] and removes none.
// Otherwise it is as [Client.AddTargets].
func (c *Client) RemoveTargets(ctx context.Context, pool PoolRef, addrs []netip.Addr) (Change, error) {
	var input check
	remove := make([]netip.Addr, len(addrs))
	for i, addr := range addrs {
		remove[i] = input.addr(item("addrs", i), addr)
	}
	return c.changeTargets(ctx, "RemoveTargets", pool, input, poolEdit{remove: remove})
}

func (c *Client) changeTargets(ctx context.Context, op string, pool PoolRef, input check, edit poolEdit) (_ Change, err error) {
	ctx, end := c.begin(ctx, op, pool.resource())
	defer end(&err)
	input.poolRef("pool", pool)
	if edit.exact && len(edit.add) == 0 {
		return Unchanged, errors.Join(ErrEmptyTargetSet, input.err())
	}
	if err := input.err(); err != nil {
		return Unchanged, err
	}
	outcome, err := c.pools.edit(ctx, pool, edit)
	return changed(outcome.changed, err)
}

// AuditTargets returns the pool's targets whose address belongs to none of the
// servers that carry the given labels. The cloud keeps a target when its server
// is deleted, and may give the address to a stranger within minutes. It writes
// nothing, and reports a placeholder like any other target. It can give
// [ErrLoadBalancerNotFound] and [ErrTargetPoolNotFound].
func (c *Client) AuditTargets(ctx context.Context, pool PoolRef, servers Labels) (stale []Target, err error) {
	ctx, end := c.begin(ctx, "AuditTargets", pool.resource())
	defer end(&err)
	var input check
	input.poolRef("pool", pool)
	input.selection("servers", servers)
	if err := input.err(); err != nil {
		return nil, err
	}
	// The pool is read first, so each target's server existed before the list.
	w, _, err := c.readPool(ctx, pool)
	if err != nil {
		return nil, err
	}
	found, _, err := c.servers().find(ctx, servers)
	if err != nil {
		return nil, err
	}
	owned := addressesOf(found)
	return slices.DeleteFunc(newTargets(w.Targets), func(t Target) bool { return slices.Contains(owned, t.IP) }), nil
}

func addressesOf(servers []*Server) (addrs []netip.Addr) {
	for _, server := range servers {
		for _, nic := range server.NICs {
			addrs = append(addrs, nic.addresses()...)
		}
	}
	return addrs
}

// readPool returns a pool as the API has it, and its balancer.
func (c *Client) readPool(ctx context.Context, ref PoolRef) (nlb.Pool, *LoadBalancer, error) {
	w, err := c.nlb.Get(ctx, ref.LoadBalancer)
	if err != nil {
		return nlb.Pool{}, nil, err
	}
	i := slices.IndexFunc(w.TargetPools, func(p nlb.Pool) bool { return p.GetName() == ref.Pool })
	if i < 0 {
		return nlb.Pool{}, nil, ErrTargetPoolNotFound
	}
	return w.TargetPools[i], newLoadBalancer(w), nil
}
