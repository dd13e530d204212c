package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// A table shows the newest of Total items, newest first. Its cells are plain text.
type table struct {
	Title   string
	Columns []string
	Rows    [][]string
	Total   int
}

// newTable makes a table of items, which are oldest first.
func newTable[T any](title string, columns []string, items []T, row func(T) []string) table {
	rows := mapSlice(items[max(0, len(items)-maxPageRows):], row)
	slices.Reverse(rows)
	return table{Title: title, Columns: columns, Rows: rows, Total: len(items)}
}

func faultTable(faults []faultState) table {
	return newTable("Active faults", []string{"Effect", "Operation", "Resource", "When", "Applied", "Message"}, faults, func(f faultState) []string {
		effect := lines(f.Effect, ifSet(f.Status, strconv.Itoa(f.Status)), f.Duration)
		when := lines(ifSet(f.WritesOnly, "writes only"), ifSet(f.AfterCommit, "after commit"),
			ifSet(f.Skip, fmt.Sprint("skip ", f.Skip)), ifSet(f.Probability, fmt.Sprint("probability ", f.Probability)))
		applied := strconv.Itoa(f.Applied) + ifSet(f.Count, fmt.Sprint(" of ", f.Count))
		return []string{strings.ReplaceAll(effect, "\n", " "), cmp.Or(string(f.Op), "any"), cmp.Or(f.Resource, "any"), cmp.Or(when, "always"), applied, f.Message}
	})
}

func callTable(calls []fake.Call) table {
	return newTable("Recent calls", []string{"Time (UTC)", "Operation", "Status", "Request"}, calls, func(c fake.Call) []string {
		status := cmp.Or(ifSet(c.Status, strconv.Itoa(c.Status)), "no reply") + ifSet(c.Faulted, ", fault"+ifSet(c.Committed, ", committed"))
		return []string{c.Time.UTC().Format(time.TimeOnly + ".000"), cmp.Or(string(c.Op), "unknown"), status, c.Method + " " + c.Path}
	})
}

// resourceTables returns a table for each kind of which the project has a resource of the user's.
func resourceTables(project *fake.Project) (tables []table) {
	var entries []sim.Entry
	model := sim.ProjectOf(project)
	model.Direct(func() { entries = model.Entries() })
	var kinds []string
	byKind := map[string][]sim.Entry{}
	for _, e := range entries {
		if e.IsInternal {
			continue
		}
		if byKind[e.Kind] == nil {
			kinds = append(kinds, e.Kind)
		}
		byKind[e.Kind] = append(byKind[e.Kind], e)
	}
	for _, kind := range kinds {
		tables = append(tables, newTable(kind, []string{"Name and ID", "Details", "Labels"}, byKind[kind], entryRow))
	}
	return tables
}

func entryRow(e sim.Entry) []string {
	details := mapSlice(e.Shown(), func(d sim.Detail) string { return d.Name + ": " + strings.Join(d.Values, ", ") })
	counts := map[string]int{}
	countParts(e, counts)
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		details = append(details, fmt.Sprint(kind, "s: ", counts[kind]))
	}
	return []string{lines(slices.Compact([]string{e.Name, e.ID})...), lines(details...), lines(sim.Pairs(e.Labels)...)}
}

func countParts(e sim.Entry, byKind map[string]int) {
	for _, part := range e.Parts {
		byKind[part.Kind]++
		countParts(part, byKind)
	}
}

// ifSet returns text, or "" if v is zero.
func ifSet[T comparable](v T, text string) string {
	if v == *new(T) {
		return ""
	}
	return text
}

// lines puts each text that is not empty on a line of its own.
func lines(texts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return text == "" }), "\n")
}
