package stackit

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/labels"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// maxDirectReads is the number of servers up to which a request for each is preferred to
// one list, which may hold the whole project.
const maxDirectReads = 4

// A serverLister lists the servers that carry some labels, as a serverReader does.
type serverLister interface {
	list(ctx context.Context, want Labels, nics bool) ([]*Server, error)
}

// A serverLookup merges concurrent searches for servers by label into shared lists.
type serverLookup struct {
	lister serverLister
	lane   batch.Lane
	rounds *batch.Group[struct{}, Labels, []*Server]
}

type lookupCall = batch.Call[Labels, []*Server]

// errListAlone tells a caller that the shared list does not give its servers with their NICs.
var errListAlone = errors.New("list alone")

func newServerLookup(lister serverLister, isCongested func() bool) *serverLookup {
	return &serverLookup{lister, batch.NewLane(maxDirectReads, isCongested), batch.NewGroup(func(ctx context.Context, _ struct{}, calls []*lookupCall) {
		lookUpTogether(ctx, lister, calls)
	})}
}

// servers returns the servers that carry the labels, with their NICs.
func (l *serverLookup) servers(ctx context.Context, want Labels) ([]*Server, error) {
	if done, ok := l.lane.TryAlone(); ok {
		defer done()
		return l.lister.list(ctx, want, withNICs)
	}
	// The labels are copied because the round may outlive this call.
	servers, err := l.rounds.Do(ctx, struct{}{}, maps.Clone(want), l.lane.Turn)
	if errors.Is(err, errListAlone) {
		return l.lister.list(ctx, want, withNICs)
	}
	return servers, err
}

// lookUpTogether answers one round of searches.
func lookUpTogether(ctx context.Context, lister serverLister, calls []*lookupCall) {
	if len(calls) <= maxDirectReads {
		var wg batch.WaitGroup
		for _, call := range calls {
			wg.Go(func() { call.Reply(lister.list(call.Ctx, call.Question, withNICs)) })
		}
		wg.Wait()
		return
	}

	// NICs come only with user data, so the first list goes without. Callers who are about
	// to create a server need no more.
	wanted := make([]labels.Set, len(calls))
	for i, call := range calls {
		wanted[i] = call.Question
	}
	common := labels.Common(wanted)
	listed, err := lister.list(onBehalfOf(ctx, calls), common, withoutNICs)
	if err != nil {
		batch.Fail(calls, errOfSharedList(err))
		return
	}
	index := indexByLabel(listed)
	var matched []*lookupCall
	for _, call := range calls {
		if len(index.Matching(call.Question)) == 0 {
			call.Reply(nil, nil)
		} else {
			matched = append(matched, call)
		}
	}

	// A list with NICs is worth its size if at least a quarter of it is wanted. Otherwise
	// each caller makes the one narrow request that it would have made alone.
	if len(matched) <= maxDirectReads || len(matched)*4 < len(listed) {
		batch.Fail(matched, errListAlone)
		return
	}
	if listed, err = lister.list(onBehalfOf(ctx, matched), common, withNICs); err != nil {
		batch.Fail(matched, errOfSharedList(err))
		return
	}
	index = indexByLabel(listed)
	for _, call := range matched {
		found := index.Matching(call.Question)
		slices.SortFunc(found, compareIDs)
		for i, server := range found {
			found[i] = server.clone()
		}
		call.Reply(found, nil)
	}
}

// errOfSharedList sends each caller to its own list if the shared one was too large.
func errOfSharedList(err error) error {
	if transport.TooLarge(err) {
		return errListAlone
	}
	return err
}

func indexByLabel(servers []*Server) labels.Index[*Server] {
	index := labels.Index[*Server]{}
	for _, s := range servers {
		index.Add(s, s.Labels)
	}
	return index
}

// onBehalfOf returns a context whose requests count towards the operation of each call.
func onBehalfOf[Q, A any](ctx context.Context, calls []*batch.Call[Q, A]) context.Context {
	return transport.WithTally(ctx, batch.Contexts(calls)...)
}
