package stackit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/check"
	"github.com/stackit-machinery/machinery/internal/labels"
)

// A SweepSpec selects everything of a cluster's, or of a test run's, to delete.
type SweepSpec struct {
	// Labels must not be empty. A resource is selected if it carries them all.
	Labels Labels
	// Keep spares resources, by ID or by name.
	Keep []string
	// MinAge, if set, spares what is younger, and what has no known age: NICs,
	// public IPs and load balancers.
	MinAge time.Duration
	// MaxDeletes, if set, refuses a plan that would delete more.
	MaxDeletes int
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.Sweep]
// would refuse the spec without asking the cloud.
func (s SweepSpec) Validate() error { return validate(s.checked()) }

func (s SweepSpec) checked() (SweepSpec, error) {
	var in check.Input
	labels.CheckNotEmpty(&in, "Labels", s.Labels)
	labels.CheckForBalancer(&in, "Labels", s.Labels)
	check.NotNegative(&in, "MinAge", s.MinAge)
	check.NotNegative(&in, "MaxDeletes", s.MaxDeletes)
	return s, in.Err()
}

// A SweepPlan is what a sweep deletes, in order, and what it spares.
//
// Whatever a spared resource uses is spared with it: a server's NICs and
// volumes; a NIC's network, groups and public IP; a balancer's network, address
// and target servers; the groups that a group's rules name. A server that is
// still being created does not show what it uses, so it spares all that it may.
// Also spared are a server whose NIC or volume is on the Keep list, and anything
// that is attached to a resource that is not selected.
type SweepPlan struct {
	// Delete holds the resources to delete, in order.
	Delete []SweepItem
	// Spare holds the selected resources that stay.
	Spare []SweepItem
}

// A SweepItem is one resource in a plan.
type SweepItem struct {
	// Kind is the type of the resource.
	Kind ResourceKind
	// ID is its ID. For a load balancer, that is its name.
	ID string
	// Name is its name. For a public IP, that is its address.
	Name string
	// Reason says why it is spared.
	Reason string
}

// String returns the plan as a table.
func (p *SweepPlan) String() string {
	if len(p.Delete)+len(p.Spare) == 0 {
		return "nothing matches\n"
	}
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, item := range p.Delete {
		fmt.Fprintf(w, "delete\t%s\t%s\t%s\n", item.Kind, item.Name, item.ID)
	}
	for _, item := range p.Spare {
		fmt.Fprintf(w, "spare\t%s\t%s\t%s\t%s\n", item.Kind, item.Name, item.ID, item.Reason)
	}
	_ = w.Flush() // A Builder does not fail.
	fmt.Fprintf(&table, "%d to delete, %d spared\n", len(p.Delete), len(p.Spare))
	return table.String()
}

// PlanSweep is the dry run of [Client.Sweep]: it writes nothing. A plan above
// MaxDeletes is returned together with [ErrInvalid].
func (c *Client) PlanSweep(ctx context.Context, spec SweepSpec) (_ *SweepPlan, err error) {
	ctx, end := c.observers.begin(ctx, "PlanSweep", ResourceKind("labels").describe(labels.String(spec.Labels)))
	defer end(&err)
	plan, _, err := c.sweeper.plan(ctx, spec)
	return plan, err
}

// Sweep deletes all that the spec selects, in dependency order, and blocks until
// it is gone. It returns the plan that it followed, on failure too if there was
// one. It deletes nothing if any listing fails, or if the plan is above
// MaxDeletes ([ErrInvalid]).
//
// It carries on past a failure among resources of one kind, then stops and
// returns those errors joined; it can be called again. What stays in use by
// something that is not selected is [ErrInUse]. While a create with the labels
// may still appear, it ends with [ErrOutcomeUnknown].
func (c *Client) Sweep(ctx context.Context, spec SweepSpec) (_ *SweepPlan, err error) {
	ctx, end := c.observers.begin(ctx, "Sweep", ResourceKind("labels").describe(labels.String(spec.Labels)))
	defer end(&err)
	return c.sweeper.sweep(ctx, spec)
}

// A sweeper plans and runs sweeps.
type sweeper struct {
	collections
	reader   serverReader
	poller   *serverPoller
	balancer balancerManager
	waiter   waiter
}

func (c sweeper) sweep(ctx context.Context, spec SweepSpec) (*SweepPlan, error) {
	ctx, cancel := context.WithTimeout(ctx, c.waiter.timeout)
	defer cancel()
	plan, uncertain, err := c.plan(ctx, spec)
	if err != nil {
		return plan, err
	}
	for _, stage := range c.sweepStages(spec.Labels) {
		var wg sync.WaitGroup
		failures := make([]error, len(plan.Delete))
		for i, item := range plan.Delete {
			if item.Kind == stage.kind {
				wg.Go(func() { failures[i] = withResource(item.Kind, item.ID, c.sweepOne(ctx, stage, item.ID)) })
			}
		}
		wg.Wait()
		if err := errors.Join(failures...); err != nil {
			return plan, err
		}
	}
	if uncertain {
		return plan, errCreatePending
	}
	return plan, nil
}

// A sweepStage is how a sweep treats one kind.
type sweepStage struct {
	kind   ResourceKind
	find   func(context.Context) (found []resource, uncertain bool, err error)
	delete func(ctx context.Context, id string) error
	// wait is nil where the resource is gone once delete returns.
	wait func(ctx context.Context, id string) error
}

func stageOf[R resource](k collection[R], want Labels, remove, wait func(context.Context, string) error) sweepStage {
	find := func(ctx context.Context) (all []resource, uncertain bool, err error) {
		found, uncertain, err := k.find(ctx, query{labels: want})
		for _, r := range found {
			all = append(all, r)
		}
		return all, uncertain, err
	}
	return sweepStage{kind: k.kind, find: find, delete: remove, wait: wait}
}

// sweepStages puts each kind before those that it can use.
func (c sweeper) sweepStages(want Labels) []sweepStage {
	dotted := labels.ForBalancer(want)
	// Unlike an ID, a name can pass to another's balancer after the plan is made.
	teardown := func(ctx context.Context, name string) error { return c.balancer.teardown(ctx, name, dotted) }
	return []sweepStage{
		stageOf(c.balancers, dotted, teardown, nil),
		stageOf(c.servers, want, c.servers.delete, c.poller.waitDeleted),
		stageOf(c.nics, want, c.nics.delete, nil),
		stageOf(c.publicIPs, want, c.publicIPs.delete, nil),
		stageOf(c.volumes, want, c.volumes.delete, c.volumes.waitDeleted),
		stageOf(c.groups, want, c.groups.delete, nil),
		stageOf(c.networks, want, c.networks.delete, c.networks.waitDeleted),
	}
}

// releasePatience is how long a sweep waits for what it has just deleted to let
// go of a resource.
const releasePatience = time.Minute

func (c sweeper) sweepOne(ctx context.Context, stage sweepStage, id string) error {
	giveUp := time.Now().Add(releasePatience)
	for {
		err := stage.delete(ctx, id)
		if err == nil && stage.wait != nil {
			return stage.wait(ctx, id)
		}
		if !errors.Is(err, ErrInUse) || time.Now().After(giveUp) {
			return err
		}
		if ended := batch.Sleep(ctx, c.waiter.interval); ended != nil {
			return errors.Join(ended, err)
		}
	}
}
