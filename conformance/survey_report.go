package conformance

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
)

const (
	surveyFormat  = "read-only survey"
	surveyVersion = 1
)

// A surveyReport is what a read-only run found. Its JSON form is that run's report.
type surveyReport struct {
	// Format tells it from the report of a full run.
	Format   string           `json:"format"`
	Version  int              `json:"version"`
	Reads    []surveyRead     `json:"reads"`
	Findings []countedFinding `json:"findings"`
}

type countedFinding struct {
	finding
	Count int `json:"count"`
}

func (r surveyReport) summary() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "METHOD\tCALLS\tRESULT")
	for _, read := range r.Reads {
		fmt.Fprintf(table, "%s\t%d\t%s\n", read.Method, read.Calls, cmp.Or(read.Failure, "read"))
	}
	if len(r.Findings) > 0 {
		fmt.Fprintln(table, "\nFIELD\tTIMES\tFINDING")
	}
	for _, f := range r.Findings {
		fmt.Fprintf(table, "%s\t%d\t%s\n", f.Field, f.Count, f.Problem)
	}
	_ = table.Flush() // A Builder does not fail.
	return fmt.Sprintf("%s\n%d findings; nothing was written", &text, len(r.Findings))
}
