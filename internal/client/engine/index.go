package engine

import (
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// An index finds positions in a list, so that answering a round does not take a scan for each caller.
type index struct {
	listed   []Summary
	byID     map[string][]int
	byName   map[string][]int
	byHolder map[string][]int
	byLabel  labels.Index[int]
}

func newIndex(listed []Summary) index {
	x := index{
		listed:   listed,
		byID:     map[string][]int{},
		byName:   map[string][]int{},
		byHolder: map[string][]int{},
		byLabel:  labels.Index[int]{},
	}
	for i, s := range listed {
		x.byID[s.ID] = []int{i}
		x.byName[s.Name] = append(x.byName[s.Name], i)
		x.byHolder[s.Holder] = append(x.byHolder[s.Holder], i)
		x.byLabel.Add(i, s.Labels)
	}
	return x
}

// answering returns, in order, the positions of a poll's target and its twins, or else those that match the query.
func (x index) answering(q Query, target *pollTarget) []int {
	var candidates []int
	switch {
	case target != nil && target.identity != nil:
		candidates = slices.Concat(x.byID[target.last.ID], x.answering(*target.identity, nil))
		slices.Sort(candidates)
		return slices.Compact(candidates)
	case target != nil:
		return x.byID[target.last.ID]
	case q.Name != "":
		candidates = slices.Concat(x.byName[q.Name], x.byLabel.Matching(q.OrLabels))
	case q.Holder != "":
		candidates = slices.Clone(x.byHolder[q.Holder])
	case len(q.Labels) > 0:
		candidates = x.byLabel.Matching(q.Labels)
	default:
		for i := range x.listed {
			candidates = append(candidates, i)
		}
	}
	slices.Sort(candidates)
	return slices.DeleteFunc(slices.Compact(candidates), func(i int) bool { return !q.matches(x.listed[i]) })
}
