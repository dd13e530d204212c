package stackit

import (
	"context"
	"errors"
	"net/netip"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/pools"
)

// GetTargets returns a pool's port, and its targets ordered by name. It can return
// [ErrLoadBalancerNotFound] and [ErrTargetPoolNotFound].
func (c *Client) GetTargets(ctx context.Context, pool PoolRef) (_ TargetSet, err error) {
	ctx, end := c.observers.begin(ctx, "GetTargets", pool.describe(), ErrLoadBalancerNotFound, ErrTargetPoolNotFound)
	defer end(&err)
	var in check.Input
	pool.check(&in, "pool")
	if err := in.Err(); err != nil {
		return TargetSet{}, err
	}
	w, err := c.pools.Get(ctx, pools.Ref(pool))
	if err != nil {
		return TargetSet{}, err
	}
	return TargetSet{Port: uint16(w.GetTargetPort()), Targets: newTargets(w.Targets)}, nil
}

// SetTargets makes a pool's targets exactly the given ones, in whatever order. If they
// already are, it costs one read. The pool's other settings are kept, and it does not wait
// for the balancer to be ready. It is for a pool's only owner, and needs only the permission to
// replace a pool.
//
// Such a write has no version, so it is read back. If another process's update of the whole balancer
// could still undo it, and the role allows that, it is followed or replaced by such an update.
// If a write had no response, it may land until [Config.CreateMemory] has passed. A later change that
// it would undo is made, but is [ErrOutcomeUnknown] until then.
//
// An empty set is [ErrEmptyTargetSet], and nothing is written. It can also return
// [ErrLoadBalancerNotFound], [ErrTargetPoolNotFound], and [ErrNotReady] for a balancer
// that is being deleted.
func (c *Client) SetTargets(ctx context.Context, pool PoolRef, set TargetSet) (Change, error) {
	return editOperation(ctx, c.observers, c.pools, "SetTargets", pool, func(in *check.Input) pools.Edit {
		return pools.Edit{Exact: true, Add: checkTargets(in, "Targets", set.Targets), Port: set.Port}
	})
}

// AddTargets adds targets to a pool and keeps the others, a placeholder too. Concurrent changes on
// one Client are merged. It writes through the versioned update of the whole balancer, so that no
// change by another process is lost either. If the role or the API keeps refusing that, it replaces
// the pool alone, and reads it back 2 s later to repair it. It returns [ErrConflict] if other writers
// keep coming first. In all else it works like [Client.SetTargets].
func (c *Client) AddTargets(ctx context.Context, pool PoolRef, targets []Target) (Change, error) {
	return editOperation(ctx, c.observers, c.pools, "AddTargets", pool, func(in *check.Input) pools.Edit {
		return pools.Edit{Add: checkTargets(in, "targets", targets)}
	})
}

// RemoveTargets removes the targets with the given addresses, where the pool has them. If
// none would remain, it returns [ErrEmptyTargetSet] and removes none. In all else it works
// like [Client.AddTargets].
func (c *Client) RemoveTargets(ctx context.Context, pool PoolRef, addrs []netip.Addr) (Change, error) {
	return editOperation(ctx, c.observers, c.pools, "RemoveTargets", pool, func(in *check.Input) (edit pools.Edit) {
		for i, addr := range addrs {
			edit.Remove = append(edit.Remove, in.Addr(check.Item("addrs", i), addr))
		}
		return edit
	})
}

// editOperation runs a method that edits a pool. checkEdit checks its other arguments.
func editOperation(
	ctx context.Context, o observers, editor *pools.Editor, name string, pool PoolRef, checkEdit func(*check.Input) pools.Edit,
) (_ Change, err error) {
	ctx, end := o.begin(ctx, name, pool.describe(), ErrLoadBalancerNotFound, ErrTargetPoolNotFound)
	defer end(&err)
	var in check.Input
	edit := checkEdit(&in)
	pool.check(&in, "pool")
	if edit.Exact && len(edit.Add) == 0 {
		return Unchanged, errors.Join(ErrEmptyTargetSet, in.Err())
	}
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	result, err := editor.Edit(ctx, pools.Ref(pool), edit)
	return updatedIf(result.Changed, err)
}
