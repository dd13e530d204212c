package stackit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A lookup merges concurrent lists of one kind of resource into shared ones.
type lookup[R resource] struct {
	lookupSource[R]
	lane batch.Lane
	// rounds are by parent.
	rounds *batch.Group[string, query, []R]
	// wasShared is whether the last answer came from a list that was worth sharing.
	wasShared atomic.Bool
}

// A lookupSource is what a lookup asks.
type lookupSource[R resource] struct {
	direct listFunc[R]
	// preview, if set, is a much smaller form of direct, which tells only what matches.
	preview listFunc[R]
	// clone, if set, gives each caller its own copy of a resource.
	clone func(R) R
	stats *listStats
}

// errListAlone tells a caller that no shared list answers it.
var errListAlone = errors.New("list alone")

// gatherShare is the part of a poll interval for which callers gather before a long list.
const gatherShare = 20

func newLookup[R resource](source lookupSource[R]) *lookup[R] {
	l := &lookup[R]{lookupSource: source, lane: batch.NewLane(maxDirectReads, source.stats.isCongested)}
	l.rounds = batch.NewGroup(l.run)
	return l
}

// list is a listFunc. The first few callers ask alone and at once, unless their list is long.
func (l *lookup[R]) list(ctx context.Context, q query) ([]R, error) {
	turn := l.lane.Turn
	if l.stats.length(q) > 0 {
		turn = func(ctx context.Context) (func(), error) {
			if err := batch.Sleep(ctx, l.stats.interval/gatherShare); err != nil {
				return nil, err
			}
			return l.lane.Turn(ctx)
		}
	} else if done, ok := l.lane.TryAlone(); ok {
		defer done()
		return l.listAlone(ctx, q)
	}
	q.labels = maps.Clone(q.labels) // The round may outlive this call.
	found, err := l.rounds.Do(ctx, q.parent, q, turn)
	if errors.Is(err, errListAlone) {
		return l.listAlone(ctx, q)
	}
	return found, err
}

func (l *lookup[R]) listAlone(ctx context.Context, q query) ([]R, error) {
	l.wasShared.Store(false)
	if l.preview != nil {
		return l.direct(ctx, q) // The stats are those of the preview.
	}
	return measureList(ctx, l.stats, q, l.direct)
}

// run answers one round.
func (l *lookup[R]) run(ctx context.Context, parent string, calls []*batch.Call[query, []R]) {
	wanted := make([]labels.Set, len(calls))
	for i, call := range calls {
		wanted[i] = call.Question.labels
	}
	common := query{labels: labels.Selectable(labels.Common(wanted)), parent: parent}
	isWorthSharing := l.stats.isWorthSharing(common, len(calls))
	isNeededAnyway := l.preview == nil && slices.ContainsFunc(wanted, func(set labels.Set) bool { return len(set) == len(common.labels) })
	if !isNeededAnyway && (!isWorthSharing || l.stats.whyBroken(common) != nil) {
		l.answerEach(calls)
		return
	}
	l.wasShared.Store(isWorthSharing)

	first := l.direct
	if l.preview != nil {
		first = l.preview
	}
	listed, err := measureList(onBehalfOf(ctx, calls), l.stats, common, first)
	if err == nil && l.preview != nil {
		// Callers who are about to create what they have not found need no more.
		matching := indexResources(listed)
		calls = slices.DeleteFunc(calls, func(call *batch.Call[query, []R]) bool {
			if len(matching(call.Question)) > 0 {
				return false
			}
			call.Reply(nil, nil)
			return true
		})
		if !isWorthDetails(len(calls), len(listed)) {
			batch.Fail(calls, errListAlone)
			return
		}
		listed, err = l.direct(onBehalfOf(ctx, calls), common)
	}
	if transport.TooLarge(err) {
		err = errListAlone
	}
	if err != nil {
		batch.Fail(calls, err)
		return
	}
	matching := indexResources(listed)
	for _, call := range calls {
		found := matching(call.Question)
		for i := 0; i < len(found) && l.clone != nil; i++ {
			found[i] = l.clone(found[i])
		}
		call.Reply(found, nil)
	}
}

// answerEach makes a list for each call, within the round's turn.
func (l *lookup[R]) answerEach(calls []*batch.Call[query, []R]) {
	var wg batch.WaitGroup
	for _, call := range calls {
		wg.Go(func() { call.Reply(l.listAlone(call.Ctx, call.Question)) })
	}
	wg.Wait()
}

// indexResources returns a function that returns a new slice of those that match, in order.
func indexResources[R resource](resources []R) (matching func(query) []R) {
	index := labels.Index[int]{}
	for i, r := range resources {
		index.Add(i, r.summary().Labels)
	}
	return func(q query) (found []R) {
		if len(q.labels) == 0 {
			return keepNamed(slices.Clone(resources), q.name)
		}
		for _, i := range slices.Sorted(slices.Values(index.Matching(q.labels))) {
			found = append(found, resources[i])
		}
		return found
	}
}

// onBehalfOf returns a context whose requests count towards the operation of each call.
func onBehalfOf[Q, A any](ctx context.Context, calls []*batch.Call[Q, A]) context.Context {
	return transport.WithTally(ctx, batch.Contexts(calls)...)
}
