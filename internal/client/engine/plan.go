package engine

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

type call[R any] = batch.Call[question[R], []R]

// answer makes one list by the labels that the calls have in common, if one of them needs it anyway
// or it saves enough requests. Otherwise it splits them into groups that have more in common.
func (p *planner[R]) answer(ctx context.Context, calls []*call[R]) {
	common := commonQuery(calls)
	needing, others := partition(calls, func(c *call[R]) bool { return c.Question.needs(common) })
	if len(needing) == 0 && !p.stats.isWorthSharing(common, len(groupByRequest(others))) {
		p.split(ctx, calls, common)
		return
	}
	var wg batch.WaitGroup
	defer wg.Wait()
	if len(groupByRequest(others)) == 1 && !p.isCongested() {
		// One read by ID costs little, and must not depend on a list that is slow or fails.
		var byID []*call[R]
		others, byID = partition(others, func(c *call[R]) bool { return c.Question.wantsList() })
		wg.Go(func() { p.answerEach(ctx, byID) })
	}
	brokenBy := p.stats.whyBroken(common)
	if brokenBy != nil {
		wg.Go(func() { p.fallBack(ctx, others, brokenBy) })
		p.answerFromList(ctx, common, needing, nil)
		return
	}
	p.answerFromList(ctx, common, needing, others)
}

// needs reports whether asking alone would be the same request as the given list, which covers it.
func (q question[R]) needs(list Query) bool {
	return q.target == nil && q.listDetails == nil && len(labels.Selectable(q.query.Labels)) == len(list.Labels)
}

// commonQuery returns the narrowest list that covers the calls. A few polls whose labels are not
// known do not widen it: they read by ID if it misses them.
func commonQuery[R any](calls []*call[R]) Query {
	var known []labels.Set
	for _, c := range calls {
		if c.Question.target == nil || c.Question.query.Labels != nil {
			known = append(known, c.Question.query.Labels)
		}
	}
	common := Query{Parent: calls[0].Question.query.Parent}
	if len(calls)-len(known) <= maxDirectReads {
		common.Labels = labels.Selectable(labels.Common(known))
	}
	return common
}

// split groups the calls by the label that each shares with the most others, apart from the common ones.
func (p *planner[R]) split(ctx context.Context, calls []*call[R], common Query) {
	type label struct{ key, value string }
	own := make([][]label, len(calls))
	counts := map[label]int{}
	for i, c := range calls {
		further := labels.Selectable(labels.Missing(common.Labels, c.Question.query.Labels))
		for _, key := range slices.Sorted(maps.Keys(further)) {
			l := label{key, further[key]}
			own[i] = append(own[i], l)
			counts[l]++
		}
	}
	groups := map[label][]*call[R]{}
	var alone []*call[R]
	for i, c := range calls {
		if len(own[i]) == 0 {
			alone = append(alone, c)
			continue
		}
		mostShared := slices.MaxFunc(own[i], func(a, b label) int { return cmp.Compare(counts[a], counts[b]) })
		if counts[mostShared] == 1 {
			alone = append(alone, c)
			continue
		}
		groups[mostShared] = append(groups[mostShared], c)
	}
	var wg batch.WaitGroup
	for _, group := range groups {
		wg.Go(func() { p.answer(ctx, group) })
	}
	p.answerEach(ctx, alone)
	wg.Wait()
}

func (p *planner[R]) answerFromList(ctx context.Context, list Query, needing, others []*call[R]) {
	calls := slices.Concat(needing, others)
	if len(calls) == 0 {
		return
	}
	listed, err := p.list(onBehalfOf(ctx, calls), list)
	if err != nil {
		batch.Fail(needing, err)
		if p.stats.whyBroken(list) != nil {
			p.fallBack(ctx, others, err)
		} else {
			batch.Fail(others, err)
		}
		return
	}
	index := newIndex(p.collection.summaries(listed))
	for _, c := range calls {
		q := c.Question
		var found []R
		for _, i := range index.answering(q.query, q.target) {
			found = append(found, p.collection.store.Clone(listed[i]))
		}
		if q.listDetails != nil && len(found) > 0 {
			c.Reply(nil, errAskAlone)
		} else {
			c.Reply(found, nil)
		}
	}
}

// list returns all that the API sends for a query, and records how that went.
func (p *planner[R]) list(ctx context.Context, q Query) ([]R, error) {
	q = Query{Labels: labels.Selectable(q.Labels), Parent: q.Parent}
	done := p.stats.begin(ctx, q)
	listed, err := p.collection.list(ctx, q)
	done(len(listed), err)
	return listed, err
}

// fallBack answers calls without their list, which keeps failing. Polls come again and again, so
// only a few may read by ID: those that have waited longest.
func (p *planner[R]) fallBack(ctx context.Context, calls []*call[R], listErr error) {
	polls, lists := partition(calls, func(c *call[R]) bool { return c.Question.target != nil })
	slices.SortStableFunc(polls, func(a, b *call[R]) int { return a.Question.target.seenAt.Compare(b.Question.target.seenAt) })
	allowed := 0
	for allowed < len(polls) && p.fallbackPolls.Allow() {
		allowed++
	}
	batch.Fail(polls[allowed:], fmt.Errorf("%w: %v", errListBroken, listErr)) //nolint:errorlint // It must be transient.
	for _, c := range polls[:allowed] {
		c.Question.target.identity = nil
	}
	p.answerEach(ctx, append(lists, polls[:allowed]...))
}

// answerEach makes a request for each call, once the round has been admitted.
func (p *planner[R]) answerEach(ctx context.Context, calls []*call[R]) {
	var wg batch.WaitGroup
	for _, same := range groupByRequest(calls) {
		wg.Go(func() {
			first := same[0]
			if len(same) == 1 {
				first.Reply(p.askAlone(first.Ctx, first.Question))
				return
			}
			found, err := p.askAlone(onBehalfOf(ctx, same), first.Question)
			if err != nil {
				batch.Fail(same, err)
				return
			}
			for _, c := range same {
				copies := make([]R, len(found))
				for i, r := range found {
					copies[i] = p.collection.store.Clone(r)
				}
				c.Reply(copies, nil)
			}
		})
	}
	wg.Wait()
}

// groupByRequest puts the polls of one resource together, and each list by itself.
func groupByRequest[R any](calls []*call[R]) (groups [][]*call[R]) {
	type request struct {
		id     string
		isList bool
	}
	polls := map[request][]*call[R]{}
	for _, c := range calls {
		target := c.Question.target
		if target == nil {
			groups = append(groups, []*call[R]{c})
		} else {
			key := request{id: target.last.ID, isList: target.identity != nil}
			polls[key] = append(polls[key], c)
		}
	}
	return slices.AppendSeq(groups, maps.Values(polls))
}

// onBehalfOf returns a context whose requests count towards the operation of each call.
func onBehalfOf[R any](ctx context.Context, calls []*call[R]) context.Context {
	return transport.OnBehalfOf(ctx, batch.Contexts(calls))
}

func partition[T any](all []T, matches func(T) bool) (matching, rest []T) {
	for _, v := range all {
		if matches(v) {
			matching = append(matching, v)
		} else {
			rest = append(rest, v)
		}
	}
	return matching, rest
}
