package stackit

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/internal/nlb"
)

// loadBalancers takes labels as a balancer spells them. It has no label
// function, because Ensure never writes to a balancer.
func (c *Client) loadBalancers() collection[*LoadBalancer] {
	return collection[*LoadBalancer]{
		Client: c, kind: KindLoadBalancer,
		list: lister(c, KindLoadBalancer, func(ctx context.Context, _ string) ([]nlb.Balancer, error) {
			return c.nlb.List(ctx)
		}, newLoadBalancer),
		get: c.getLoadBalancer,
		remove: func(ctx context.Context, name string) error {
			_, err := c.deleteLoadBalancer(ctx, name, nil)
			return err
		},
	}
}

func (c *Client) getLoadBalancer(ctx context.Context, name string) (*LoadBalancer, error) {
	w, err := c.nlb.Get(ctx, name)
	return admitOne(c, KindLoadBalancer, w, err, newLoadBalancer)
}

// deleteLoadBalancer deletes the balancer if it carries the labels, and reports
// whether there was one that does.
func (c *Client) deleteLoadBalancer(ctx context.Context, name string, labels Labels) (found bool, err error) {
	err = c.rewrite(ctx, KindLoadBalancer, name, func(ctx context.Context) error {
		lb, err := c.getLoadBalancer(ctx, name)
		if found = err == nil && lb.Labels.has(labels); !found || lb.summary().deleting {
			return err
		}
		return c.nlb.Delete(ctx, name)
	})
	return found, ignoreAbsent(err)
}

// EnsureLoadBalancer returns the balancer with the spec's name and Identity,
// creating it if there is none. It does not wait, and never writes to a balancer
// that exists, even one with other source ranges or listeners than the spec's:
// [LoadBalancer.Satisfies] tells, and [Client.UpdateLoadBalancer] writes.
//
// A balancer with the name but not the Identity, or the Identity but not the
// name, or another network or address, is [ErrSpecMismatch]. It can also give
// [ErrAmbiguous], [ErrNotReady], [ErrMissingReference], [ErrQuotaExceeded] and
// [ErrOutcomeUnknown].
func (c *Client) EnsureLoadBalancer(ctx context.Context, spec LoadBalancerSpec) (_ *LoadBalancer, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsureLoadBalancer", KindLoadBalancer.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(true); err != nil {
		return nil, Unchanged, err
	}
	k := c.loadBalancers()
	byIdentity := k.list
	// The name finds it in one read that cannot lag.
	k.list = func(ctx context.Context, identity Labels) ([]*LoadBalancer, error) {
		lb, err := c.getLoadBalancer(ctx, spec.Name)
		if errors.Is(err, ErrNotFound) {
			return byIdentity(ctx, identity)
		}
		if err == nil && !lb.Labels.has(identity) && !lb.summary().deleting {
			err = mismatch(lb, spec.compare)
		}
		if err != nil {
			return nil, err
		}
		return []*LoadBalancer{lb}, nil
	}
	var id string
	if spec.MustExist {
		id = spec.Name
	}
	var pools []nlb.Pool
	return k.ensure(ctx, wish[*LoadBalancer]{
		id: id, name: spec.Name, identity: spec.Identity, labels: spec.Labels,
		prepare: func(ctx context.Context) (err error) {
			pools, err = c.newPools(ctx, spec.NetworkID, spec.Pools)
			return err
		},
		create: func(ctx context.Context, labels Labels) (*LoadBalancer, error) {
			w, err := c.nlb.Create(ctx, spec.payload(labels, pools))
			return converted(w, err, newLoadBalancer)
		},
		compare: spec.compare,
	})
}

// GetLoadBalancer reads a balancer, or gives [ErrLoadBalancerNotFound].
func (c *Client) GetLoadBalancer(ctx context.Context, name string) (*LoadBalancer, error) {
	return c.loadBalancers().byID(ctx, "GetLoadBalancer", name, c.getLoadBalancer)
}

// ListLoadBalancers returns the balancers that match, ordered by name. The
// filter's keys may have "/", as a spec's may.
func (c *Client) ListLoadBalancers(ctx context.Context, filter Filter) ([]*LoadBalancer, error) {
	return c.loadBalancers().byFilter(ctx, "ListLoadBalancers", filter)
}

// DeleteLoadBalancer starts the deletion of the named balancer, whatever its
// labels, and succeeds if it is absent or already going. Where another cluster
// could have the name, use [Client.TeardownLoadBalancer].
func (c *Client) DeleteLoadBalancer(ctx context.Context, name string) error {
	k := c.loadBalancers()
	return k.actByID(ctx, "DeleteLoadBalancer", name, k.delete)
}

// WaitLoadBalancerReady blocks until [LoadBalancer.Ready]. It ends at once with
// [ErrFailed] or [ErrLoadBalancerNotFound]. Changing targets need not wait for it.
func (c *Client) WaitLoadBalancerReady(ctx context.Context, name string) (*LoadBalancer, error) {
	k := c.loadBalancers()
	return k.byID(ctx, "WaitLoadBalancerReady", name, waitReady(k))
}

// WaitLoadBalancerDeleted blocks until the balancer is absent. It deletes nothing,
// and ends with [ErrFailed] if a deletion that was under way fails.
func (c *Client) WaitLoadBalancerDeleted(ctx context.Context, name string) error {
	k := c.loadBalancers()
	return k.actByID(ctx, "WaitLoadBalancerDeleted", name, k.waitGone)
}
