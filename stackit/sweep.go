package stackit

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/stackit-machinery/machinery/internal/transport"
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
	var k check
	k.selection("Labels", s.Labels)
	k.balancerLabels("Labels", s.Labels)
	notNegative(&k, "MinAge", s.MinAge)
	notNegative(&k, "MaxDeletes", s.MaxDeletes)
	return s, k.err()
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
	Delete, Spare []SweepItem
}

// A SweepItem is one resource in a plan.
type SweepItem struct {
	Kind ResourceKind
	// ID is the name of a load balancer. Name is the address of a public IP.
	ID, Name string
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
	ctx, end := c.begin(ctx, "PlanSweep", ResourceKind("labels").named(spec.Labels.text()))
	defer end(&err)
	plan, _, err := c.planSweep(ctx, spec)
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
	ctx, end := c.begin(ctx, "Sweep", ResourceKind("labels").named(spec.Labels.text()))
	defer end(&err)
	ctx, cancel := context.WithTimeout(ctx, c.waitTimeout)
	defer cancel()
	plan, uncertain, err := c.planSweep(ctx, spec)
	if err != nil {
		return plan, err
	}
	for _, stage := range c.sweepStages(spec.Labels) {
		var wg sync.WaitGroup
		failures := make([]error, len(plan.Delete))
		for i, item := range plan.Delete {
			if item.Kind == stage.kind {
				wg.Go(func() { failures[i] = about(item.Kind, item.ID, c.sweepOne(ctx, stage, item.ID)) })
			}
		}
		wg.Wait()
		if err := errors.Join(failures...); err != nil {
			return plan, err
		}
	}
	if uncertain {
		return plan, errUncertain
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

func stageOf[R resource](k collection[R], labels Labels, wait func(context.Context, string) error) sweepStage {
	find := func(ctx context.Context) (all []resource, uncertain bool, err error) {
		found, uncertain, err := k.find(ctx, labels)
		for _, r := range found {
			all = append(all, r)
		}
		return all, uncertain, err
	}
	return sweepStage{kind: k.kind, find: find, delete: k.delete, wait: wait}
}

// sweepStages puts each kind before those that it can use.
func (c *Client) sweepStages(labels Labels) []sweepStage {
	dotted := labels.onBalancer()
	balancers := stageOf(c.loadBalancers(), dotted, nil)
	// Unlike an ID, a name can pass to another's balancer after the plan is made.
	balancers.delete = func(ctx context.Context, name string) error { return c.teardownBalancer(ctx, name, dotted) }
	return []sweepStage{
		balancers,
		stageOf(c.servers(), labels, c.poller.waitGone),
		stageOf(c.nics(""), labels, nil),
		stageOf(c.publicIPs(), labels, nil),
		stageOf(c.volumes(), labels, c.volumes().waitGone),
		stageOf(c.securityGroups(), labels, nil),
		stageOf(c.networks(), labels, c.networks().waitGone),
	}
}

// releasePatience is how long a sweep waits for what it has just deleted to let
// go of a resource.
const releasePatience = time.Minute

func (c *Client) sweepOne(ctx context.Context, stage sweepStage, id string) error {
	giveUp := time.Now().Add(releasePatience)
	for {
		err := stage.delete(ctx, id)
		if err == nil && stage.wait != nil {
			return stage.wait(ctx, id)
		}
		if !errors.Is(err, ErrInUse) || time.Now().After(giveUp) {
			return err
		}
		if ended := transport.Sleep(ctx, c.pollInterval); ended != nil {
			return errors.Join(ended, err)
		}
	}
}
