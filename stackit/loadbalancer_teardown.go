package stackit

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// TeardownLoadBalancer deletes the named balancer only if it carries the
// identity, and blocks until no such balancer exists. It returns
// [ErrOutcomeUnknown] while a create with that name and identity may still appear, and
// [ErrFailed] if the balancer outlasts three attempts to delete it.
func (c *Client) TeardownLoadBalancer(ctx context.Context, name string, identity Labels) (err error) {
	ctx, end := c.observers.begin(ctx, "TeardownLoadBalancer", describe(kind.LoadBalancer, name))
	defer end(&err)
	_, err = c.teardownBalancer(ctx, c.engine.Finish, name, identity)
	return err
}

// AdvanceLoadBalancerTeardown is [Client.TeardownLoadBalancer] for callers that
// requeue: it does not wait. Call it until the progress is Done.
func (c *Client) AdvanceLoadBalancerTeardown(ctx context.Context, name string, identity Labels) (progress TeardownProgress, err error) {
	ctx, end := c.observers.begin(ctx, "AdvanceLoadBalancerTeardown", describe(kind.LoadBalancer, name))
	defer end(&err)
	progress.Done, err = c.teardownBalancer(ctx, c.engine.Step, name, identity)
	return progress, err
}

func (b *backend) teardownBalancer(ctx context.Context, drive engine.Driver, name string, identity Labels) (done bool, err error) {
	var in check.Input
	in.Name("name", name, balancerName)
	labels.CheckNotEmpty(&in, "identity", identity)
	identity = labels.CheckForBalancer(&in, "identity", identity)
	if err := in.Err(); err != nil {
		return false, err
	}

	options := engine.DeleteOptions[*LoadBalancer]{Began: time.Now(), Identity: identity}
	wasPending := false
	done, err = drive(ctx, func(ctx context.Context) (engine.Progress, error) {
		// Ask before the read, because the read may miss a create that ends while it is under way.
		wasPending = b.balancers.Scope.HasPendingNamed(name, identity)
		lb, err := b.balancers.Reread(ctx, ledger.Summary{ID: name})
		if err != nil || !labels.Contain(lb.Labels, identity) {
			return engine.Progress{}, b.balancers.IgnoreNotFound(err)
		}
		wasPending = false
		return b.balancers.NewDeletion(lb, options).Pass(ctx)
	})
	if done && (wasPending || b.balancers.Scope.HasPendingNamed(name, identity)) {
		return false, engine.ErrCreatePending
	}
	return done, err
}
