package stackit

import (
	"context"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/pools"
)

// AuditTargets returns the pool's targets whose address belongs to none of the servers that
// carry the given labels. The cloud keeps a target when its server is deleted, and may give
// the address to another server within minutes. It writes nothing, and reports a placeholder
// like any other target. It can return [ErrLoadBalancerNotFound] and [ErrTargetPoolNotFound].
//
// It reports no target that may be a server's. It returns [ErrNotReady] if a booting or failed
// server does not show its NICs and the role does not allow listing NICs, and
// [ErrOutcomeUnknown] while a create with the labels may still appear.
func (c *Client) AuditTargets(ctx context.Context, pool PoolRef, servers Labels) (stale []Target, err error) {
	ctx, end := c.observers.begin(ctx, "AuditTargets", pool.describe(), ErrLoadBalancerNotFound, ErrTargetPoolNotFound)
	defer end(&err)
	var in check.Input
	pool.check(&in, "pool")
	labels.CheckNotEmpty(&in, "servers", servers)
	if err := in.Err(); err != nil {
		return nil, err
	}
	return c.auditTargets(ctx, pool, servers)
}

func (b *backend) auditTargets(ctx context.Context, pool PoolRef, want Labels) ([]Target, error) {
	// The pool is read first, so each target's server existed before the list.
	w, err := b.pools.Get(ctx, pools.Ref(pool))
	if err != nil {
		return nil, err
	}
	servers, pending, err := b.serversWithNICs.Find(ctx, engine.Query{Labels: want})
	if err != nil {
		return nil, err
	}
	stale := newTargets(w.Targets)
	dropTargetsOf := func(nics []NIC) {
		owned := addressesOf(nics)
		stale = slices.DeleteFunc(stale, func(t Target) bool { return slices.Contains(owned, t.IP) })
	}
	inDoubt := func() bool {
		return slices.ContainsFunc(stale, func(t Target) bool { return t.Name != PlaceholderTarget })
	}
	for _, server := range servers {
		dropTargetsOf(server.NICs)
	}

	var doubt error
	if pending {
		doubt = engine.ErrCreatePending
	}
	search := b.searchAllNICs()
	for i := 0; i < len(servers) && inDoubt(); i++ {
		nics, complete, err := search.nicsOf(ctx, servers[i])
		if err != nil {
			return nil, err
		}
		dropTargetsOf(nics)
		if !complete {
			doubt = errNICsUnknown(servers[i])
		}
	}
	if doubt != nil && inDoubt() {
		return nil, doubt
	}
	return stale, nil
}
