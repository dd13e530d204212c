package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// EnsureLoadBalancer returns the balancer with the spec's name and Identity, creating it if
// there is none. It does not wait. One that exists is brought to the spec as by
// [Client.UpdateLoadBalancer], which costs one read if it already is as the spec says. But
// a listener that the spec does not name is [ErrSpecMismatch]: see [LoadBalancerSpec.Listeners].
//
// A balancer that has the name but not the Identity, or the Identity but not the name, is
// [ErrSpecMismatch] too. It can also return [ErrAmbiguous], [ErrNotReady],
// [ErrMissingReference], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureLoadBalancer(ctx context.Context, spec LoadBalancerSpec) (*LoadBalancer, Change, error) {
	checked := func() (LoadBalancerSpec, error) { return spec.checked(true) }
	return ensureOperation(ctx, c.observers, "EnsureLoadBalancer", spec.Name, c.balancers, checked, c.balancerSpec)
}

// GetLoadBalancer returns the balancer with the given name, or [ErrLoadBalancerNotFound] if
// it does not exist.
func (c *Client) GetLoadBalancer(ctx context.Context, name string) (*LoadBalancer, error) {
	return getOperation(ctx, c.observers, "GetLoadBalancer", balancerNamed(name), c.balancers.Get)
}

// ListLoadBalancers returns the balancers that match the filter, ordered by name. The
// filter's keys may have "/", as a spec's may.
func (c *Client) ListLoadBalancers(ctx context.Context, filter Filter) ([]*LoadBalancer, error) {
	return listOperation(ctx, c.observers, "ListLoadBalancers", filter, func(ctx context.Context, q engine.Query) ([]*LoadBalancer, error) {
		var in check.Input
		q.Labels = labels.CheckForBalancer(&in, "Labels", q.Labels)
		if err := in.Err(); err != nil {
			return nil, err
		}
		return c.balancers.List(ctx, q)
	})
}

// DeleteLoadBalancer starts the deletion of the named balancer, whatever its labels. It
// succeeds if the balancer does not exist or is already being deleted. If another cluster
// could have a balancer of that name, use [Client.TeardownLoadBalancer]. It returns
// [ErrOutcomeUnknown] while an earlier create of that name may still appear.
func (c *Client) DeleteLoadBalancer(ctx context.Context, name string) error {
	return deleteOperation(ctx, c.observers, "DeleteLoadBalancer", balancerNamed(name), c.balancers.Delete)
}

// WaitLoadBalancerReady blocks until [LoadBalancer.Ready]. It returns [ErrFailed] or
// [ErrLoadBalancerNotFound] as soon as the balancer has failed or is gone. Targets can be
// changed without waiting for this.
func (c *Client) WaitLoadBalancerReady(ctx context.Context, name string) (*LoadBalancer, error) {
	return readyOperation(ctx, c.observers, "WaitLoadBalancerReady", balancerNamed(name), c.balancers)
}

// WaitLoadBalancerDeleted blocks until the balancer does not exist. It deletes nothing, and
// returns [ErrFailed] if a deletion that was under way fails. It returns [ErrOutcomeUnknown]
// while an earlier create of that name may still appear.
func (c *Client) WaitLoadBalancerDeleted(ctx context.Context, name string) error {
	return deleteOperation(ctx, c.observers, "WaitLoadBalancerDeleted", balancerNamed(name), c.balancers.WaitDeleted)
}

func balancerNamed(name string) idArgument {
	return nameOf(kind.LoadBalancer, "name", name, func(in *check.Input, field, name string) { in.Name(field, name, balancerName) })
}
