package faketest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// An entry is one line of a run's timeline.
type entry struct {
	at      time.Duration
	text    string
	isWrite bool
	isFault bool
}

const (
	maxProblems = 10
	// A story shows this many entries before and after a fault, and at the end of the run.
	entriesBefore = 3
	entriesAfter  = 6
	entriesAtEnd  = 3
	// maxLaterWrites is how many other writes it shows of those that follow a fault.
	maxLaterWrites = 4
)

// story tells what went wrong in the named test.
func (o *outcome) story(cause, testName string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "\n%s\n\nWhat is wrong:\n", cause)
	for i, problem := range o.problems {
		if i == maxProblems {
			fmt.Fprintf(&b, "  and %d more\n", len(o.problems)-i)
			break
		}
		fmt.Fprintf(&b, "  %s\n", strings.ReplaceAll(problem, "\n", "\n  "))
	}
	b.WriteString("\nWhat happened:\n")
	for _, line := range excerpt(collapse(o.timeline)) {
		fmt.Fprintln(&b, line)
	}
	fmt.Fprintf(&b, "\nTo repeat it:\n  go test -run '%s'", runPattern(testName))
	return b.String()
}

// collapse joins each run of equal entries.
func collapse(timeline []entry) (collapsed []entry) {
	for len(timeline) > 0 {
		e := timeline[0]
		n := 1
		for n < len(timeline) && timeline[n].text == e.text {
			n++
		}
		if n > 1 {
			e.text += fmt.Sprintf(" (%d times)", n)
		}
		collapsed = append(collapsed, e)
		timeline = timeline[n:]
	}
	return collapsed
}

// excerpt formats the entries around each fault, the next writes, and the end.
func excerpt(timeline []entry) (lines []string) {
	laterWrites := 0
	skipped := false
	for i, e := range timeline {
		near := timeline[max(0, i-entriesAfter):min(len(timeline), i+entriesBefore+1)]
		isShown := i >= len(timeline)-entriesAtEnd || slices.ContainsFunc(near, func(e entry) bool { return e.isFault })
		if !isShown && e.isWrite && slices.ContainsFunc(timeline[:i], func(e entry) bool { return e.isFault }) {
			laterWrites++
			isShown = laterWrites <= maxLaterWrites
		}
		if !isShown {
			if !skipped {
				lines = append(lines, "           ...")
			}
			skipped = true
			continue
		}
		mark := " "
		skipped = false
		if e.isFault {
			mark = ">"
		}
		lines = append(lines, fmt.Sprintf("%s %8s %s", mark, e.at.Round(100*time.Millisecond), e.text))
	}
	return lines
}

// runPattern returns the argument of -run that selects one test alone, ready for single quotes.
func runPattern(testName string) string {
	parts := strings.Split(testName, "/")
	for i, part := range parts {
		parts[i] = "^" + strings.ReplaceAll(regexp.QuoteMeta(part), "'", `\x27`) + "$"
	}
	return strings.Join(parts, "/")
}
