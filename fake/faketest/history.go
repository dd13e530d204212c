package faketest

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// A history is what a project went through during a run, which its final state does not show.
type history struct {
	project *sim.Project
	remove  func()

	// mu is taken after the cloud's mutex, never before it.
	mu sync.Mutex
	// lives holds the resources that have existed, by their title.
	lives map[string][]*life
	// records counts the states that have been recorded.
	records int
	// kept holds a description of each seeded resource and target that has not gone yet, by a key
	// that is the same in every run.
	kept map[string]string
	// latest describes what the last state had, by the same keys.
	latest map[string]string
	// steps counts the controller's steps that have ended.
	steps int
	// replies holds what the controller has read.
	replies []reply
	// wasUsed and isOrphan hold IDs. An orphan was attached to a server that has failed or vanished.
	wasUsed, isOrphan map[string]bool
}

// A life is the time from a resource's creation to the start of its deletion.
type life struct {
	id string
	// first and last are the numbers of the states that had the resource.
	first, last int
	// ended is zero while it lasts.
	began, ended time.Time
	// step is the number of the step in which it began.
	step int
	// wasDestroyed is whether a write deleted it while it was healthy, other than in a rollback.
	wasDestroyed bool
	// hasFailed is whether it was broken when a write deleted it.
	hasFailed bool
}

// withdrawalTime is how long after its create package stackit may withdraw a duplicate.
const withdrawalTime = 10 * time.Minute

func watchHistory(project *fake.Project) *history {
	h := &history{
		project:  sim.ProjectOf(project),
		lives:    map[string][]*life{},
		wasUsed:  map[string]bool{},
		isOrphan: map[string]bool{},
	}
	h.project.Direct(func() {
		truth := h.project.Truth()
		h.kept = present(truth)
		h.record(truth)
	})
	h.remove = h.project.OnWrite(func(w sim.Write) {
		h.recordDestruction(w)
		h.record(w.After)
	})
	return h
}

// stop returns the history, which no longer changes.
func (h *history) stop() *history {
	h.project.Direct(func() { h.record(h.project.Truth()) })
	h.remove()
	return h
}

// recordEvent runs something that happens beside the controller.
func (h *history) recordEvent(event func()) {
	var before sim.Truth
	h.project.Direct(func() { before = h.project.Truth() })
	event()
	h.project.Direct(func() {
		after := h.project.Truth()
		h.recordOrphans(before, after)
		h.record(after)
	})
}

func (h *history) stepEnded() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.steps++
}

func (h *history) record(truth sim.Truth) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.records++
	for _, f := range truth {
		// What has neither a name nor labels belongs to something that has.
		key := title(f.Kind, f.Name, f.Labels)
		if !f.Deleting && key != f.Kind {
			h.lifeOf(key, f.ID).last = h.records
		}
	}
	for _, lives := range h.lives {
		for _, l := range lives {
			if l.last == h.records-1 {
				l.ended = time.Now()
			}
		}
	}
	h.latest = present(truth)
	maps.DeleteFunc(h.kept, func(key, _ string) bool { return h.latest[key] == "" })
}

// countDeleted returns how many of the resources have gone, other than after a failure. A life also ends
// with a new name or label.
func (h *history) countDeleted(lives []*life) (deleted int) {
	for _, l := range lives {
		// A load balancer's successor has the same ID.
		hasGone := l.wasDestroyed || h.latest[l.id] == ""
		if hasGone && !l.hasFailed {
			deleted++
		}
	}
	return deleted
}

// lifeOf returns the life that a resource had in the previous state, or begins one.
func (h *history) lifeOf(key, id string) *life {
	for _, l := range h.lives[key] {
		if l.id == id && l.last == h.records-1 {
			return l
		}
	}
	l := &life{id: id, first: h.records, began: time.Now(), step: h.steps}
	h.lives[key] = append(h.lives[key], l)
	return l
}

// peak returns the most resources that existed at once.
func peak(lives []*life) (most int) {
	for _, l := range lives {
		count := 0
		for _, other := range lives {
			if other.first <= l.first && l.first <= other.last {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

// withoutWithdrawn leaves out each resource that was deleted in time, while another stayed. In an
// overlap none need stay, as the two makers of twins may both withdraw at once.
func withoutWithdrawn(lives []*life, overlapped bool) []*life {
	return slices.DeleteFunc(slices.Clone(lives), func(l *life) bool {
		// A teardown deletes duplicates too, but the last of them within a step.
		stays := func(other *life) bool {
			return other.first <= l.last && (other.ended.IsZero() || other.ended.Sub(l.ended) > stepPause)
		}
		wentInTime := !l.ended.IsZero() && l.ended.Sub(l.began) <= withdrawalTime
		return wentInTime && (overlapped || slices.ContainsFunc(lives, stays))
	})
}

// present describes the resources that are not being deleted, and their targets.
func present(truth sim.Truth) map[string]string {
	found := map[string]string{}
	for _, f := range truth {
		if f.Deleting {
			continue
		}
		found[f.ID] = title(f.Kind, f.Name, f.Labels)
		for pool, targets := range f.Pools {
			for _, addr := range targets {
				target := fmt.Sprintf("target %s in pool %s/%s", addr, f.Name, pool)
				found[target] = target
			}
		}
	}
	return found
}

// compare describes what this history has, and that of the reference has not.
func (h *history) compare(reference outcome, overlapped bool) (problems []string) {
	for _, key := range slices.Sorted(maps.Keys(h.lives)) {
		lives := h.lives[key]
		expected := reference.history.lives[key]
		if len(expected) == 0 {
			continue
		}
		if peak(withoutWithdrawn(lives, overlapped)) > peak(expected) {
			problems = append(problems, fmt.Sprintf("duplicated: %s: %d existed at once, and %d in %s", key, peak(lives), peak(expected), reference.name))
		}
		if h.destroysMore(lives, reference.history.countDeleted(expected)) {
			problems = append(problems, fmt.Sprintf("destroyed: %s was healthy, and %s did not need to delete it", key, reference.name))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(reference.history.kept)) {
		if h.kept[key] == "" {
			problems = append(problems, fmt.Sprintf("lost: %s was removed, and %s never did that", reference.history.kept[key], reference.name))
		}
	}
	return problems
}
