package stackit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A SweepSpec selects everything of a cluster's, or of a test run's, to delete.
type SweepSpec struct {
	// Labels must not be empty. A resource is selected if it carries them all.
	Labels Labels
	// Kinds, if set, limits the sweep to those kinds, so that it fits a role that cannot
	// list the others. Servers that stay for this reason still spare what they use.
	Kinds []ResourceKind
	// Keep spares resources, by ID or by name. It also spares a server whose NIC or volume
	// it names, whatever that part's labels, or may name if the role cannot read the part.
	// A load balancer that it names spares what it uses, whatever its labels, if the role can list it.
	// So does a group, for the groups that its rules name. Any other rule that names a deleted group
	// matches nothing, and the cloud deletes it too.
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
	for i, k := range s.Kinds {
		if !slices.ContainsFunc(kind.All(), func(known *kind.Kind) bool { return known.IsSwept && known.Name == string(k) }) {
			in.Fail(check.Item("Kinds", i), "%s is not one of the Kind constants that a sweep deletes", check.Quote(string(k)))
		}
	}
	check.NotNegative(&in, "MinAge", s.MinAge)
	check.NotNegative(&in, "MaxDeletes", s.MaxDeletes)
	return s, in.Err()
}

func (s SweepSpec) subject() string {
	return strings.TrimSpace("labels " + check.QuoteIfNeeded(labels.String(s.Labels)))
}

func (s SweepSpec) covers(k ResourceKind) bool {
	return len(s.Kinds) == 0 || slices.Contains(s.Kinds, k)
}

// A SweepPlan is what a sweep deletes, in order, and what it spares.
//
// Whatever a spared resource uses is spared with it: a server's NICs and
// volumes; a NIC's network, groups and public IP; a balancer's network, address
// and target servers; the groups that a group's rules name. A server that is
// still being created does not show what it uses, so it spares all that it may.
// Also spared are a server whose NIC or volume is on the Keep list, anything that is
// attached to a resource that is not selected, a group or a network that such a resource
// uses, a volume whose status allows that a server has it, and what this Client is
// creating something else with.
//
// A boot volume that is to go with its server counts as part of it. If the cloud has left one
// after an earlier sweep with the same labels, a plan that covers servers shows it last.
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

func (i SweepItem) describe(name string) string {
	return string(i.Kind) + " " + check.QuoteIfNeeded(name)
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
	ctx, end := c.observers.begin(ctx, "PlanSweep", spec.subject())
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
// returns those errors joined; it can be called again. A group or a network that stays
// because something that is not selected uses it is [ErrInUse], and the message names that if it can.
// So is a volume that a server may have without being named, and what a server that is not selected
// is being created with. A boot volume that the API refuses to delete for five minutes is reported
// once, and then left.
// What outlasts three attempts to delete it is [ErrFailed]. What the spec no longer selects
// when its turn comes stays, and is [ErrConflict]. While a create with the labels, or one
// that would use what is selected, may still appear, it ends with [ErrOutcomeUnknown], and
// with [ErrNotReady] if it comes upon a server with the labels that is not listed yet.
func (c *Client) Sweep(ctx context.Context, spec SweepSpec) (_ *SweepPlan, err error) {
	ctx, end := c.observers.begin(ctx, "Sweep", spec.subject())
	defer end(&err)
	ctx, cancel := c.engine.Block(ctx)
	defer cancel()
	plan, _, err := c.sweep(ctx, c.engine.Finish, spec)
	return plan, err
}

// AdvanceSweep is [Client.Sweep] for callers that requeue: it does what can be done now and does
// not wait. Call it with the same spec until the progress is Done. Each call makes a new plan, to
// which MaxDeletes applies.
func (c *Client) AdvanceSweep(ctx context.Context, spec SweepSpec) (progress TeardownProgress, err error) {
	ctx, end := c.observers.begin(ctx, "AdvanceSweep", spec.subject())
	defer end(&err)
	_, progress.Done, err = c.sweep(ctx, c.engine.Step, spec)
	return progress, err
}
