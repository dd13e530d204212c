package faketest

import (
	"fmt"
	"slices"
	"strings"
)

// compare adds to the problems how the run differs from the reference, and reports whether it has any.
// A run whose event has changed the cloud may instead end as the clean run did, by repairing that.
func (o *outcome) compare(reference, clean outcome) (hasProblems bool) {
	o.problems = append(o.problems, o.history.compare(reference, o.overlapped)...)
	isRepaired := o.eventChangedCloud && len(o.differences(clean)) == 0
	if !isRepaired {
		o.problems = append(o.problems, o.differences(reference)...)
	}
	return len(o.problems) > 0
}

// differences describes how the end of the run differs from that of the reference.
func (o *outcome) differences(reference outcome) (problems []string) {
	extra := without(o.final, reference.final)
	missing := without(reference.final, o.final)
	for _, line := range extra {
		// One subject with other details is one resource that differs.
		subject, _, _ := strings.Cut(line, ": ")
		i := slices.IndexFunc(missing, func(other string) bool { return other == subject || strings.HasPrefix(other, subject+": ") })
		if i < 0 {
			problems = append(problems, "leaked: "+line)
			continue
		}
		problems = append(problems, fmt.Sprintf("differs: %s\n  and after %s: %s", line, reference.name, missing[i]))
		missing = slices.Delete(missing, i, i+1)
	}
	for _, line := range missing {
		problems = append(problems, "missing: "+line)
	}

	have := strings.Join(without(o.state, reference.state), "; ")
	want := strings.Join(without(reference.state, o.state), "; ")
	if have != want {
		problems = append(problems, fmt.Sprintf("the state differs: %s\n  and after %s: %s", have, reference.name, want))
	}
	return problems
}

// without returns the lines of a that are left once each line of b has taken one away.
func without(a, b []string) []string {
	a = slices.Clone(a)
	for _, line := range b {
		i := slices.Index(a, line)
		if i >= 0 {
			a = slices.Delete(a, i, i+1)
		}
	}
	return a
}
