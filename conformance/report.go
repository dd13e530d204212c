package conformance

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

// A verdict is how a case ended.
type verdict string

const (
	passed  verdict = "passed"
	failed  verdict = "failed"
	skipped verdict = "skipped"
	// differs is a probe whose answer is not the fake's, and whose grade allows
	// that.
	differs verdict = "differs"
	// notRun is a case that had neither ended nor failed when the run was stopped.
	notRun verdict = "not run"
)

// A runResult is what a run found. Its JSON form is the report.
type runResult struct {
	Run     string  `json:"run"`
	Seconds float64 `json:"seconds"`
	// Timings are the durations that were measured, as text such as "1m15s".
	Timings map[profile.Timing]string `json:"timings,omitempty"`
	Cases   []result                  `json:"cases"`
	// err is a failure of the run as a whole.
	err error
	// confirmed are the sentinels that some case expected and received.
	confirmed []error
}

type result struct {
	Name    string  `json:"name"`
	Verdict verdict `json:"verdict"`
	// Grade, Fake and Backend are set for a probe; the last two are the answers.
	Grade    grade    `json:"grade,omitempty"`
	Fake     string   `json:"fake,omitempty"`
	Backend  string   `json:"backend,omitempty"`
	Note     string   `json:"note,omitempty"`
	Failures []string `json:"failures,omitempty"`
}

func resultOf(c testCase, t *scope) result {
	r := result{Name: c.name, Grade: c.grade, Fake: c.fake, Backend: t.answer, Note: t.note, Failures: t.failures}
	switch {
	case len(r.Failures) > 0:
		r.Verdict = failed
	case t.skipped:
		r.Verdict = skipped
	case r.Backend == r.Fake:
		r.Verdict = passed
	case r.Grade.allowsDifference():
		r.Verdict = differs
	default:
		r.Failures = []string{r.difference()}
		r.Verdict = failed
	}
	return r
}

func (r result) difference() string {
	return strings.TrimSpace(fmt.Sprintf("the backend answers %q, and the fake %q (%s) %s", r.Backend, r.Fake, r.Grade, r.Note))
}

func (o runResult) count(v verdict) (n int) {
	for _, r := range o.Cases {
		if r.Verdict == v {
			n++
		}
	}
	return n
}

// summary is a table of the probes, then the cases of the first tier that did
// not pass, then the totals.
func (o runResult) summary() string {
	var probes, others strings.Builder
	table := tabwriter.NewWriter(&probes, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nPROBE\tGRADE\tRESULT\tFAKE\tBACKEND")
	for _, r := range o.Cases {
		switch {
		case r.Verdict == notRun: // These are only counted.
		case r.Grade != "":
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", strings.TrimPrefix(r.Name, probePrefix), r.Grade, r.agreement(), cmp.Or(r.Fake, "-"), r.remark())
		case r.Verdict != passed:
			fmt.Fprintln(&others, strings.TrimSpace(fmt.Sprintf("%-8s %s  %s", r.Verdict, r.Name, r.Note)))
		}
	}
	_ = table.Flush() // A Builder does not fail.
	return fmt.Sprintf("%s\n%s%d passed, %d failed, %d skipped, %d differ from an assumption",
		&probes, &others, o.count(passed), o.count(failed), o.count(skipped), o.count(differs))
}

func (r result) agreement() string {
	if r.Verdict == passed {
		return "agrees"
	}
	return string(r.Verdict)
}

func (r result) remark() string {
	if r.Backend == "" || r.Note == "" {
		return cmp.Or(r.Backend, r.Note, "-")
	}
	return r.Backend + " (" + r.Note + ")"
}

// answers returns the backend's answer to each probe that got one.
func (o runResult) answers() map[string]string {
	answers := map[string]string{}
	for _, r := range o.Cases {
		if r.Backend != "" {
			answers[r.Name] = r.Backend
		}
	}
	return answers
}

func (o runResult) writeJSON(w io.Writer) error {
	report := struct {
		Version  int            `json:"version"`
		Readings map[string]any `json:"readings,omitempty"`
		runResult
		Error string `json:"error,omitempty"`
	}{Version: profile.Version, Readings: profile.Readings(o.answers()), runResult: o}
	if o.err != nil {
		report.Error = o.err.Error()
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(report)
}
