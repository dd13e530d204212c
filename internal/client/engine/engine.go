package engine

import (
	"context"
	"maps"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Memory is what must outlive a credential. The zero value is ready.
type Memory struct {
	ledger    ledger.Ledger
	deletions ledger.Records[ledger.Ref, attempts]
	watches   watches
	histories ledger.Records[work, *history]
	// lostDeletes holds when a delete of each resource last ended without a response.
	lostDeletes ledger.Records[ledger.Ref, time.Time]
	newcomers   ledger.Records[ledger.Ref, newcomer]
	// twinSince holds when each resource was first seen beside another with its identity.
	twinSince ledger.Records[ledger.Ref, time.Time]
	// withdrawnAt holds when the latest delete was sent to withdraw each resource.
	withdrawnAt ledger.Records[ledger.Ref, time.Time]
	// lackIdentity holds the resources that a spec has named by ID, and that its identity does not find.
	lackIdentity ledger.Records[ledger.Ref, struct{}]
}

// A Pipeline is the part of [transport.Pipeline] that an Engine uses.
type Pipeline interface {
	Retry(ctx context.Context, f func(*transport.Try) error) error
	AwaitToken(ctx context.Context, k *kind.Kind) error
	IsCongested() bool
	Pause(*kind.Kind) time.Duration
	UptimeSince(*kind.Kind, time.Time) time.Duration
	Queue(ctx context.Context, k *kind.Kind, wait func(context.Context) error) error
	AwaitOthers(ctx context.Context, wait func(context.Context) error) error
}

// An Engine is what the Collections of one client have in common.
type Engine struct {
	// Timing must not be changed.
	Timing Timing

	memory   *Memory
	owner    ledger.Owner
	pipeline Pipeline
	// readers has a read by ID for each kind, so that a delete can look at a user of another kind.
	readers map[*kind.Kind]func(ctx context.Context, id string) (Summary, error)
}

// New returns an Engine without Collections.
func New(memory *Memory, owner ledger.Owner, pipeline Pipeline, timing Timing) *Engine {
	return &Engine{
		Timing:   timing,
		memory:   memory,
		owner:    owner,
		pipeline: pipeline,
		readers:  map[*kind.Kind]func(context.Context, string) (Summary, error){},
	}
}

func (e *Engine) scope(k *kind.Kind) ledger.Scope {
	return e.memory.ledger.Scope(e.owner, k, ledger.Lag{List: e.Timing.CreateMemory, Read: e.Timing.ReadLag})
}

// A Summary is what code for all kinds knows about a resource.
type Summary = ledger.Summary

// A Query selects resources by all of the fields that are set.
type Query struct {
	// Labels must all be on a resource.
	Labels labels.Set
	// Parent is the ID of the resource that contains them: a NIC's network.
	Parent string
	// Name must match exactly. The API cannot filter by it.
	Name string
	// OrLabels also selects what has another Name but carries these, so that one list serves both.
	OrLabels labels.Set
	// Holder is the ID of what they are attached to. The API cannot filter by it.
	Holder string
}

func (q Query) matches(s Summary) bool {
	agrees := func(want, have string) bool { return want == "" || want == have }
	isNamed := agrees(q.Name, s.Name) || len(q.OrLabels) > 0 && labels.Contain(s.Labels, q.OrLabels)
	return isNamed && labels.Contain(s.Labels, q.Labels) && agrees(q.Parent, s.Parent) && agrees(q.Holder, s.Holder)
}

// equals compares the queries of two specs.
func (q Query) equals(other Query) bool {
	return q.Name == other.Name && q.Parent == other.Parent && maps.Equal(q.Labels, other.Labels)
}

// A ListFunc returns at least the resources that match.
type ListFunc[R any] func(context.Context, Query) ([]R, error)

// A Store describes one kind of resource. R is a pointer.
type Store[R any] struct {
	// Kind is its row in the table of kinds.
	Kind *kind.Kind
	// Summarize describes a resource.
	Summarize func(R) Summary
	// Get returns the resource with the given ID, or the Kind's NotFound.
	Get func(ctx context.Context, id string) (R, error)
	// List may return more than matches.
	List ListFunc[R]
	// Delete sends one delete, unless the resource must stay. read returns the resource, and
	// makes at most one request in each attempt.
	Delete func(ctx context.Context, try *transport.Try, id string, read func() (R, error)) error

	// The rest is optional.

	// Failure returns nil unless the cloud has given up on the resource.
	Failure func(R) error
	// Recall is Get by other requests, for a kind whose Get a narrow role forbids. Its result may
	// have the name and the labels of known.
	Recall func(ctx context.Context, known Summary) (R, error)
	// Clone lets concurrent callers share lists, by giving each its own copy of a resource.
	Clone func(R) R
}

// A Collection adds to a Store what is the same for every kind.
type Collection[R any] struct {
	// Scope is the ledger's part for these resources.
	Scope ledger.Scope

	engine  *Engine
	store   Store[R]
	planner *planner[R]
	mayList *Permission
	// hasDetails is set if the store returns more than the planner's shared lists hold.
	hasDetails bool
}

// NewCollection returns the Collection of a kind. Call it for each kind before the Engine is used.
func NewCollection[R any](e *Engine, store Store[R]) *Collection[R] {
	if store.Failure == nil {
		store.Failure = func(R) error { return nil }
	}
	c := &Collection[R]{Scope: e.scope(store.Kind), engine: e, store: store, mayList: &Permission{}}
	c.planner = newPlanner(c)
	e.readers[store.Kind] = func(ctx context.Context, id string) (Summary, error) {
		r, err := c.get(ctx, id)
		if err != nil {
			return Summary{}, err
		}
		return store.Summarize(r), nil
	}
	return c
}

// WithDetails returns a view of c that reads from a store whose replies are larger. Its callers
// share lists without details, to learn that what they look for does not exist.
func (c *Collection[R]) WithDetails(store Store[R]) *Collection[R] {
	detailed := *c
	detailed.store = store
	detailed.hasDetails = true
	return &detailed
}

// Kind returns the kind of the Collection's resources.
func (c *Collection[R]) Kind() *kind.Kind { return c.store.Kind }
