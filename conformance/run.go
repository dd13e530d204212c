package conformance

import (
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// Run runs the suite, with a subtest of t for each case. Only the cases that
// -run and -skip select are run. They run concurrently and have finished when
// Run returns. Because they are parallel subtests, their results are reported
// after the calling test function has returned. Do not call it in a synctest
// bubble: see [Harness.VirtualTime].
//
// Every resource that a run creates has a label unique to that run, except a load
// balancer credential, which can have none and has the run's ID in its name. Run
// fails t unless all of them have been deleted at the end.
//
// Run stops the cases, cleans up, writes the report and fails t if the project
// lacks quota or refuses the image, the machine type or a load balancer, or if
// a case's resources cannot be deleted. The cases that it cuts short are skipped.
// Without virtual time it does the same on SIGINT, SIGTERM or SIGHUP, when the
// parent process ends or the log cannot be written, and two minutes before t's
// deadline, and it also fails t if no case could run. A second SIGINT or SIGTERM
// ends the process.
func Run(t *testing.T, h Harness) {
	t.Helper()
	if h.Connect == nil {
		t.Fatal("conformance: the Harness has no Connect")
	}
	var out runResult
	selected := selectCases(t, &out)
	log := h.Log
	if log == nil {
		log = io.Discard
		if testing.Verbose() {
			log = t.Output()
		}
	}

	if h.VirtualTime {
		synctest.Test(t, func(t *testing.T) { out = execute(t.Context(), h.Connect(), selected, time.Time{}, log) })
	} else {
		ctx, log, release := watchInterrupts(t.Context(), log)
		defer release()
		deadline, _ := t.Deadline()
		out = execute(ctx, h.Connect(), selected, deadline, log)
		if out.err == nil && out.count(skipped) == len(out.Cases) {
			t.Error("no case ran: none was selected, or each was skipped")
		}
	}
	if h.Report != nil {
		if err := out.writeJSON(h.Report); err != nil {
			t.Errorf("writing the report: %v", err)
		}
	}
	if out.err != nil {
		t.Error(out.err)
	}
}

// selectCases starts a subtest for each case, and returns those that go test let
// start. T.Parallel holds them until out is filled, and keeps them outside any
// bubble.
func selectCases(t *testing.T, out *runResult) (selected []testCase) {
	for _, c := range allCases() {
		t.Run(c.name, func(t *testing.T) {
			i := len(selected)
			selected = append(selected, c)
			t.Parallel()
			if i >= len(out.Cases) {
				t.Skip("the run did not start")
			}
			r := out.Cases[i]
			switch r.Verdict {
			case failed:
				t.Error(strings.Join(r.Failures, "\n"))
			case skipped:
				t.Skip(r.Note)
			case notRun:
				t.Skip(notRun)
			case differs:
				t.Log(r.difference())
			}
		})
	}
	return selected
}

// A testCase is one case of either tier.
type testCase struct {
	name string
	run  func(*scope)
	// grade and fake are set for a probe: the evidence for its claim, and the
	// fake's answer under default options.
	grade grade
	fake  string
}

func allCases() []testCase {
	return slices.Concat(
		networks.cases(), nics.cases(), volumes.cases(), groups.cases(), publicIPs.cases(), servers.cases(),
		networkCases(), serverCases(), nicCases(), volumeCases(), groupCases(), publicIPCases(),
		balancerCases(), targetCases(), teardownCases(), sweepCases(), namedCases(), projectCases(), faultCases(),
		catalogueCases(), requestCases(), allProbes(),
	)
}
