package stackit

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// UpdateLoadBalancer brings an existing balancer to the spec: see [LoadBalancerSpec]. It needs only
// the Name and the Identity. What the spec leaves nil or empty is kept, and so is every setting that
// this library does not know.
//
// It does not wait, and writes nothing if the balancer is as the spec says, unless an earlier write
// whose response was lost could still change it. The write is versioned, and starts over if another
// writer came first. A balancer with a value that would not survive being written back is
// [errors.ErrUnsupported]. It can also return [ErrSpecMismatch], [ErrLoadBalancerNotFound],
// [ErrNotReady] and [ErrConflict].
func (c *Client) UpdateLoadBalancer(ctx context.Context, spec LoadBalancerSpec) (_ *LoadBalancer, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "UpdateLoadBalancer", describe(kind.LoadBalancer, spec.Name), ErrLoadBalancerNotFound)
	defer end(&err)
	spec, err = spec.checked(false)
	if err != nil {
		return nil, Unchanged, err
	}
	lb, wrote, err := c.updateBalancer(ctx, spec, removeOtherListeners)
	return changeOf(engine.Ensured[*LoadBalancer]{Resource: lb, Updated: wrote}, err)
}

// reconcileBalancer brings a balancer that has just been read to the spec, and updates lb.
func (b *backend) reconcileBalancer(ctx context.Context, lb *LoadBalancer, spec LoadBalancerSpec) (wrote bool, err error) {
	table := spec.fields(lb, &nlb.Balancer{}, spec.otherListenersOnEnsure())
	if err := table.mismatch(lb); err != nil {
		return false, err
	}
	if len(table.differences()) == 0 && !b.pools.MustUpdate(lb.Name) {
		return false, b.requireLastingPools(lb, spec)
	}
	updated, wrote, err := b.updateBalancer(ctx, spec, spec.otherListenersOnEnsure())
	if updated != nil {
		*lb = *updated
	}
	return wrote, err
}

func (b *backend) updateBalancer(ctx context.Context, spec LoadBalancerSpec, others otherListeners) (*LoadBalancer, bool, error) {
	updated, wrote, err := b.editBalancer(ctx, spec.Name, b.usedByBalancer(spec), func(ctx context.Context, w *nlb.Balancer) (edited bool, _ error) {
		lb := newLoadBalancer(w)
		edited, err := spec.fields(lb, w, others).apply(lb)
		if !edited {
			return false, err
		}
		if err := spec.checkAgainst(lb); err != nil {
			return false, err
		}
		return true, b.fillEmptyPools(ctx, lb.NetworkID, w.TargetPools)
	})
	if err != nil {
		return updated, false, err
	}
	return updated, wrote, b.requireLastingPools(updated, spec)
}

// requireLastingPools returns an error if a late write of a pool can undo what the spec says about it.
func (b *backend) requireLastingPools(lb *LoadBalancer, spec LoadBalancerSpec) error {
	for _, pool := range spec.Pools {
		edit := pools.Edit{Port: pool.Port}
		for _, target := range pool.Targets {
			if target.Name != PlaceholderTarget {
				edit.Add = append(edit.Add, pools.Target(target))
			}
		}
		edit.Exact = spec.ExactPools && len(edit.Add) > 0
		if pool.HealthCheck != (HealthCheck{}) {
			have, _ := poolNamed(lb.Pools, pool.Name)
			edit.Health = new(pools.HealthCheck(have.HealthCheck))
		}
		if err := b.pools.RequireLasting(pools.Ref{LoadBalancer: lb.Name, Pool: pool.Name}, edit); err != nil {
			return err
		}
	}
	return nil
}

// A balancerEdit changes a balancer as it was read, and reports whether it had to.
type balancerEdit func(context.Context, *nlb.Balancer) (edited bool, err error)

// editBalancer is the read-modify-write of a whole balancer. With an error of the edit it returns
// the balancer as it was read.
func (b *backend) editBalancer(ctx context.Context, name string, uses []ledger.Ref, edit balancerEdit) (lb *LoadBalancer, wrote bool, err error) {
	err = b.balancers.Modify(ctx, name, uses, func(ctx context.Context, try *transport.Try) error {
		w, err := b.nlb.Get(ctx, name)
		if err != nil {
			return err
		}
		lb = newLoadBalancer(w)
		b.pools.Observe(w)
		edited, err := edit(ctx, w)
		if err != nil {
			return err
		}
		if lb.summary().Deleting {
			return nlb.ErrTerminating
		}
		switch {
		case edited:
			w, err = b.pools.Update(ctx, try, w)
			wrote = wrote || err == nil || transport.MayHaveApplied(err)
		case b.pools.MustUpdate(name):
			w, err = b.pools.Supersede(ctx, try, w)
		default:
			return nil
		}
		if err == nil {
			lb = newLoadBalancer(w)
		}
		if errors.Is(err, ErrConflict) {
			try.Again()
		}
		return err
	})
	return lb, wrote, err
}

// checkAgainst returns an error if the spec, which is valid by itself, cannot be applied to the balancer.
func (s LoadBalancerSpec) checkAgainst(lb *LoadBalancer) error {
	var in check.Input
	for i, l := range s.Listeners {
		if !hasPool(lb.Pools, l.Pool) && !hasPool(s.Pools, l.Pool) {
			in.Fail(check.Item("Listeners", i)+".Pool", "%s is neither on the load balancer nor among Pools", check.Quote(l.Pool))
		}
	}
	for _, l := range lb.Listeners {
		if s.ExactPools && s.Listeners == nil && !hasPool(s.Pools, l.Pool) {
			in.Fail("Pools", "must have %s, which the listener on port %d uses", check.Quote(l.Pool), l.Port)
		}
	}
	_, isClear := matchListeners(lb.Listeners, s.Listeners)
	if !isClear {
		in.Fail("Listeners", "it is not clear which TLS listener is to keep which server names; keep the Name or the Pool of each")
	}
	if err := errors.Join(in.Err(), checkBalancerLabelCount(labels.Merge(lb.Labels, s.Labels))); err != nil {
		return err
	}
	if s.StaticIP.IsValid() && lb.EphemeralIP && !lb.ExternalIP.IsValid() {
		return fmt.Errorf("%w: it has no address yet that could be made static", ErrNotReady)
	}
	return nil
}

func checkBalancerLabelCount(all Labels) error {
	var in check.Input
	if len(all) > maxBalancerLabels {
		in.Fail("Labels", "would give the load balancer more than %d", maxBalancerLabels)
	}
	return in.Err()
}
