package apicalls

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
)

// Markdown returns each section with a table of its usual calls, and a list of those that have a condition.
func Markdown() string {
	var text strings.Builder
	for _, s := range sections {
		fmt.Fprintf(&text, "## %s\n\n", s.title)
		if s.intro != "" {
			fmt.Fprintf(&text, "%s\n\n", s.intro)
		}
		text.WriteString("| Method | Reads | Writes | At times |\n|---|---|---|---|\n")
		for _, r := range s.rows {
			fmt.Fprintf(&text, "| %s | %s | %s | %s |\n", asCode(r.methods), r.reads.usual(), r.writes.usual(), r.atTimes.usual())
		}
		text.WriteString("\n")
		text.WriteString(s.conditions())
	}
	return text.String()
}

// usual returns the calls that have no condition.
func (c cell) usual() string {
	var ops []fake.Op
	for _, g := range c {
		if g.condition == "" {
			ops = append(ops, g.ops...)
		}
	}
	return asCode(ops)
}

// conditions lists the other calls, each once, under the methods that make them.
func (s section) conditions() string {
	var lines []string
	methodsOf := map[string][]string{}
	for _, r := range s.rows {
		for _, g := range slices.Concat(r.reads, r.writes, r.atTimes) {
			if g.condition == "" {
				continue
			}
			line := g.condition + ": " + asCode(g.ops)
			if methodsOf[line] == nil {
				lines = append(lines, line)
			}
			methodsOf[line] = append(methodsOf[line], r.methods...)
		}
	}
	var text strings.Builder
	for len(lines) > 0 {
		methods := methodsOf[lines[0]]
		isOfMethods := func(line string) bool { return slices.Equal(methodsOf[line], methods) }
		fmt.Fprintf(&text, "- %s\n", asCode(methods))
		for _, line := range lines {
			if isOfMethods(line) {
				fmt.Fprintf(&text, "  - %s\n", line)
			}
		}
		lines = slices.DeleteFunc(lines, isOfMethods)
	}
	if text.Len() > 0 {
		text.WriteString("\n")
	}
	return text.String()
}

func asCode[S ~string](names []S) string {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, "`"+string(name)+"`")
	}
	return strings.Join(quoted, ", ")
}
