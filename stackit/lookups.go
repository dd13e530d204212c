package stackit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/internal/batch"
)

// lookups merges concurrent searches for servers by label.
type lookups struct {
	client *Client
	lane   lane
	group  batch.Group[struct{}, Labels, []*Server]
}

type lookupCall = batch.Call[Labels, []*Server]

// errAskAlone says that a round found a caller's servers, but not their NICs.
var errAskAlone = errors.New("ask alone")

func newLookups(c *Client) *lookups {
	l := &lookups{client: c, lane: newLane()}
	l.group.Run = l.run
	return l
}

// servers returns the servers that carry the labels, with their NICs.
func (l *lookups) servers(ctx context.Context, labels Labels) ([]*Server, error) {
	if done, ok := l.lane.goAlone(); ok {
		defer done()
		return l.client.listServers(ctx, labels, true)
	}
	// A copy, because the round may outlive this call.
	servers, err := l.group.Do(ctx, struct{}{}, maps.Clone(labels), l.lane.turn)
	if errors.Is(err, errAskAlone) {
		return l.client.listServers(ctx, labels, true)
	}
	return servers, err
}

func (l *lookups) run(ctx context.Context, _ struct{}, calls []*lookupCall) {
	if len(calls) <= few {
		var wg sync.WaitGroup
		for _, call := range calls {
			wg.Go(func() {
				call.Reply(l.client.listServers(call.Ctx, call.Question, true))
			})
		}
		wg.Wait()
		return
	}

	// NICs come only with user data, so the first list goes without. Callers who
	// are about to create need no more.
	questions := make([]Labels, len(calls))
	for i, call := range calls {
		questions[i] = call.Question
	}
	listed, err := l.client.listServers(onBehalfOf(ctx, calls), sharedLabels(questions), false)
	if err != nil {
		batch.Fail(calls, err)
		return
	}
	index := indexByLabel(listed)
	var matched []*lookupCall
	for _, call := range calls {
		if len(index.matching(call.Question)) == 0 {
			call.Reply(nil, nil)
		} else {
			matched = append(matched, call)
		}
	}

	// A detailed list pays if a good part of it is wanted. Otherwise each caller
	// makes the one narrow request that it would have made alone.
	if len(matched) <= few || len(matched)*4 < len(listed) {
		batch.Fail(matched, errAskAlone)
		return
	}
	if listed, err = l.client.listServers(onBehalfOf(ctx, matched), sharedLabels(questions), true); err != nil {
		batch.Fail(matched, err)
		return
	}
	index = indexByLabel(listed)
	for _, call := range matched {
		found := index.matching(call.Question)
		slices.SortFunc(found, compareIDs)
		for i, server := range found {
			found[i] = server.clone()
		}
		call.Reply(found, nil)
	}
}

func indexByLabel(servers []*Server) labelIndex[*Server] {
	index := labelIndex[*Server]{}
	for _, s := range servers {
		index.add(s, s.Labels)
	}
	return index
}
