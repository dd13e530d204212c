package stackit

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/check"
	"github.com/stackit-machinery/machinery/internal/labels"
)

// TeardownLoadBalancer deletes the named balancer only if it carries the
// identity, and blocks until no such balancer exists. It returns
// [ErrOutcomeUnknown] while a create for the identity may still appear.
func (c *Client) TeardownLoadBalancer(ctx context.Context, name string, identity Labels) (err error) {
	ctx, end := c.observers.begin(ctx, "TeardownLoadBalancer", KindLoadBalancer.describe(name))
	defer end(&err)
	if identity, err = checkedBalancer(name, identity); err != nil {
		return err
	}
	return c.balancer.teardown(ctx, name, identity)
}

// AdvanceLoadBalancerTeardown is [Client.TeardownLoadBalancer] for callers that
// requeue: it does not wait. Call it until the progress is Done.
func (c *Client) AdvanceLoadBalancerTeardown(ctx context.Context, name string, identity Labels) (progress TeardownProgress, err error) {
	ctx, end := c.observers.begin(ctx, "AdvanceLoadBalancerTeardown", KindLoadBalancer.describe(name))
	defer end(&err)
	if identity, err = checkedBalancer(name, identity); err != nil {
		return progress, err
	}
	progress.Done, err = c.balancer.advanceTeardown(ctx, name, identity)
	return progress, err
}

// checkedBalancer returns the identity with its keys as a balancer has them.
func checkedBalancer(name string, identity Labels) (Labels, error) {
	var in check.Input
	in.Name("name", name, balancerName)
	labels.CheckNotEmpty(&in, "identity", identity)
	identity = labels.CheckForBalancer(&in, "identity", identity)
	return identity, in.Err()
}

func (m balancerManager) teardown(ctx context.Context, name string, identity Labels) error {
	return m.waiter.until(ctx, func(ctx context.Context) (bool, error) { return m.advanceTeardown(ctx, name, identity) })
}

func (m balancerManager) advanceTeardown(ctx context.Context, name string, identity Labels) (done bool, err error) {
	// A create that ends during the read may have been too late for it.
	wasPending := m.balancers.book.HasPending("", identity)
	found, err := m.balancers.removeIfLabelled(ctx, name, identity)
	if found || err != nil {
		return false, err
	}
	if wasPending || m.balancers.book.HasPending("", identity) {
		return false, errCreatePending
	}
	return true, nil
}
