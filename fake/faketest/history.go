package faketest

import (
	"fmt"
	"maps"
	"slices"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// A history is what a project went through during a run, which its final state does not show.
type history struct {
	project *sim.Project
	remove  func()
	// peak holds the most resources that existed at once, by their title.
	peak map[string]int
	// kept holds a description of each seeded resource and target that has not gone yet, by a key
	// that is the same in every run.
	kept map[string]string
}

func watchHistory(project *fake.Project) *history {
	h := &history{project: sim.ProjectOf(project), peak: map[string]int{}}
	h.project.Direct(func() {
		truth := h.project.Truth()
		h.kept = present(truth)
		h.record(truth)
	})
	h.remove = h.project.OnWrite(func(w sim.Write) { h.record(w.After) })
	return h
}

// stop returns the history, which no longer changes.
func (h *history) stop() *history {
	h.project.Direct(func() { h.record(h.project.Truth()) })
	h.remove()
	return h
}

func (h *history) record(truth sim.Truth) {
	counts := map[string]int{}
	for _, f := range truth {
		// What has neither a name nor labels belongs to something that has.
		key := title(f.Kind, f.Name, f.Labels)
		if !f.Deleting && key != f.Kind {
			counts[key]++
			h.peak[key] = max(h.peak[key], counts[key])
		}
	}
	now := present(truth)
	maps.DeleteFunc(h.kept, func(key, _ string) bool { return now[key] == "" })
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

// compare describes what this history has, and the clean one has not.
func (h *history) compare(clean *history) (problems []string) {
	for _, key := range slices.Sorted(maps.Keys(h.peak)) {
		most := clean.peak[key]
		if most > 0 && h.peak[key] > most {
			problems = append(problems, fmt.Sprintf("duplicated: %s: %d existed at once, and %d in the clean run", key, h.peak[key], most))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(clean.kept)) {
		if h.kept[key] == "" {
			problems = append(problems, "lost: "+clean.kept[key]+" was removed, and the clean run never did that")
		}
	}
	return problems
}
