package stackit

import (
	"context"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// TeardownLoadBalancer deletes the named balancer only if it carries the
// identity, and blocks until no such balancer exists. It returns
// [ErrOutcomeUnknown] while a create with that name and identity may still appear, and
// [ErrFailed] if the balancer outlasts three attempts to delete it.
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
	progress.Done, err = c.balancer.advanceTeardown(ctx, name, identity, time.Now())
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
	began := time.Now()
	return m.waiter.until(ctx, func(ctx context.Context) (bool, error) { return m.advanceTeardown(ctx, name, identity, began) })
}

func (m balancerManager) advanceTeardown(ctx context.Context, name string, identity Labels, began time.Time) (done bool, err error) {
	api, book := m.balancers.api, m.balancers.book
	// A create that ends during the read may have been too late for it.
	wasPending := book.HasPendingNamed(name, identity)
	key := book.Key(name + "?" + labels.String(identity))
	// The name can pass to another's balancer, so each attempt starts from the read.
	err = readModifyWrite(ctx, api, book, name, func(try *transport.Try) error {
		lb, err := m.balancers.get(ctx, name)
		if done = errors.Is(err, ErrNotFound) || err == nil && !labels.Contain(lb.Labels, identity); done {
			m.deletions.Close(key)
			return nil
		}
		if err != nil {
			return err
		}
		return m.deletions.Open(key, func() *deletion { return &deletion{speed: m.waiter.speed} }).advance(lb, began, func() error {
			if lb.summary().Deleting {
				return nil
			}
			return ignoreNotFound(api.Delete(ctx, try, name))
		})
	})
	if done && (wasPending || book.HasPendingNamed(name, identity)) {
		return false, errCreatePending
	}
	return done, err
}
