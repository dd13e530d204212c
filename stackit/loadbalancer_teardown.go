package stackit

import "context"

// TeardownLoadBalancer deletes the named balancer only if it carries the
// identity, and blocks until no such balancer exists. It gives
// [ErrOutcomeUnknown] while a create for the identity may still appear.
func (c *Client) TeardownLoadBalancer(ctx context.Context, name string, identity Labels) (err error) {
	ctx, end := c.begin(ctx, "TeardownLoadBalancer", KindLoadBalancer.named(name))
	defer end(&err)
	if identity, err = checkedBalancer(name, identity); err != nil {
		return err
	}
	return c.teardownBalancer(ctx, name, identity)
}

// AdvanceLoadBalancerTeardown is [Client.TeardownLoadBalancer] for callers that
// requeue: it does not wait. Call it until the progress is Done.
func (c *Client) AdvanceLoadBalancerTeardown(ctx context.Context, name string, identity Labels) (progress TeardownProgress, err error) {
	ctx, end := c.begin(ctx, "AdvanceLoadBalancerTeardown", KindLoadBalancer.named(name))
	defer end(&err)
	if identity, err = checkedBalancer(name, identity); err != nil {
		return progress, err
	}
	progress.Done, err = c.advanceBalancerTeardown(ctx, name, identity)
	return progress, err
}

// checkedBalancer returns the identity as a balancer spells it.
func checkedBalancer(name string, identity Labels) (Labels, error) {
	var input check
	input.name("name", name, balancerName)
	input.selection("identity", identity)
	identity = input.balancerLabels("identity", identity)
	return identity, input.err()
}

func (c *Client) teardownBalancer(ctx context.Context, name string, labels Labels) error {
	return c.poll(ctx, func(ctx context.Context) (bool, error) { return c.advanceBalancerTeardown(ctx, name, labels) })
}

func (c *Client) advanceBalancerTeardown(ctx context.Context, name string, labels Labels) (done bool, err error) {
	// A create that settles during the read may have been too late for it.
	wasUncertain := c.loadBalancers().uncertain(labels)
	found, err := c.deleteLoadBalancer(ctx, name, labels)
	if found || err != nil {
		return false, err
	}
	if wasUncertain || c.loadBalancers().uncertain(labels) {
		return false, errUncertain
	}
	return true, nil
}
