package faketest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Scenario is one piece of a controller's work, such as creating a machine.
//
// State is what outlives a restart, such as the controller's Kubernetes objects. Each run has
// its own, so make it a pointer and keep nothing outside it.
type Scenario[State any] struct {
	// Seed prepares a new cloud, and returns the state at the start. It may use the API, which
	// does not fail yet. It must do the same each time. It is required.
	Seed func(t *testing.T, cloud *fake.Cloud) State
	// Start starts the controller, at first and after each crash. All its requests must go through
	// config.Transport, whether it uses package stackit, the official SDK or plain HTTP. Any
	// goroutine that it starts must end with ctx, which ends at a crash. It is required.
	Start func(ctx context.Context, config stackit.Config, state State) (Step, error)
	// Check, if set, is called at the end of each run, and fails it with an error.
	Check func(cloud *fake.Cloud, state State) error
	// Describe, if set, returns what of the state must end the same in every run, such as a stored ID
	// and a phase. Its lines are compared in any order. An ID or address of the cloud's counts as the
	// resource that has it. Leave out times, counters and the text of past errors.
	Describe func(state State) string
	// Events are changes of the world, by a name for each. Each is tried at every point, and while
	// the controller is down after a crash at each write. That run is compared with one in which the
	// event comes when the clean run is done, or with the clean run if it cannot happen then. If it has
	// changed the cloud, the run may also end as the clean one did. Check must accept all of these ends.
	Events map[string]Event[State]

	// Options are those of each run's cloud. The default is [fake.Realistic]. Most bugs need
	// operations that take time. Speed is ignored, as time is virtual.
	Options *fake.Options
	// Lag, if set, repeats the runs with a cloud whose lists show a new resource that much later.
	// No controller can find what it does not know of and the cloud does not show. So a restart
	// then takes as long, and no two controllers overlap. Nor are rate-limit, quota and no-capacity
	// tried again.
	Lag time.Duration
	// Faults are further ways for a request to fail before the cloud acts, by a name for each:
	// [fake.LandLate], say, or [fake.IgnoreDelete]. Each lasts as a quota does.
	Faults map[string]fake.Effect
	// RandomRuns is how many further runs have several faults at once. Each is seeded by its
	// number and [fake.Options.Seed].
	RandomRuns int
	// Skip names built-in faults that are not to be tried, such as "overlap".
	Skip []string
}

// A Step is one reconcile. It is repeated every 10 s, whether it returns an error or not, until
// it returns true and no error. It may block. If the world may have changed during that step, as by
// an [Event] or another controller, it is repeated until it does so again.
type Step func(ctx context.Context) (done bool, err error)

// maxFailures is how many failed runs end an exploration. One bug usually fails many.
const maxFailures = 3

// Explore records a clean run of the scenario, and then runs it again, in a subtest, for each
// request and each of these faults:
//
//   - reset: the connection breaks.
//   - outage: the reply is 503, and so is that to each repeat of the request, until the step
//     returns or two minutes have passed. So the error gets past a client's retries.
//   - crash: the controller stops dead, as each of its goroutines freezes at its request, and is
//     started again. Deferred calls and error paths run only after the run has been judged.
//   - failed-delete: the cloud accepts the delete of a server or volume, which ends in ERROR.
//   - quota, no-capacity: a create is refused, and so is each repeat, until the step returns or
//     an hour has passed.
//   - rate-limit: every request gets 429 with a Retry-After of five minutes, for as long.
//   - overlap: Start is called again with the same state, and the old controller goes on for two
//     minutes, or until it is done. The two take turns, which change only after a request and
//     between steps, so steps need no lock on the state. It is not tried if the Options make
//     lists lag.
//
// A write gets the first three both before and after the cloud acts. [Read] and [Write] add points
// and faults of the controller's own. Each run must be done within three hours, and meet these
// conditions once the cloud has settled:
//
//   - The default project has the same resources as after the clean run, with the same names,
//     labels, statuses, main settings and connections. IDs and addresses may differ, and user data
//     counts only as present or absent.
//   - It never had more resources of one name and labels than the clean run had. A duplicate that
//     is deleted within ten minutes does not count, if the other stays or two controllers made them.
//   - It never lost a seeded resource or target that the clean run kept throughout.
//   - The controller deleted no more healthy resources than in the clean run, even if it replaced
//     them. That counts what a read had shown it as ready, before there was a twin. It does not count
//     what was attached to a failed or vanished server, nor a rollback: the deletion of an unused
//     part, such as a NIC, by the step that made it.
//   - A [Referee] has found nothing, the scenario's Check returns nil, and its Describe returns the
//     same as after the clean run.
//
// A failure tells what happened, and how to repeat that run alone. Explore stops after three.
//
// Runs are in virtual time: see [testing/synctest]. So the controller must not use the network,
// nor wait for a [sync.Mutex] that is held across a request.
func Explore[State any](t *testing.T, scenario Scenario[State]) {
	t.Helper()
	scenario.explore(t, func(t *testing.T, story string) {
		t.Helper()
		t.Error(story)
	})
}

// explore passes the story of each failure to fail.
func (s Scenario[State]) explore(t *testing.T, fail func(t *testing.T, story string)) {
	t.Helper()
	if err := s.validate(); err != nil {
		fail(t, "faketest: "+err.Error())
		return
	}
	clean := s.run(t, plan{})
	clean.name = "the clean run"
	if clean.problems == nil && len(clean.visits) == 0 {
		clean.problems = []string{"the controller made no request, so there is nothing to explore"}
	}
	if len(clean.problems) > 0 {
		fail(t, clean.story("The clean run has failed.", t.Name()))
		return
	}
	again := s.run(t, plan{})
	if again.compare(clean, clean) {
		fail(t, again.story("Two clean runs differ. Keep random values and times out of names, labels, metadata and Describe, and all state in State.", t.Name()))
		return
	}
	// references holds what the runs with each event are compared with.
	references := map[string]outcome{"": clean}
	for _, event := range slices.Sorted(maps.Keys(s.Events)) {
		p := plan{event: event}
		reference := s.run(t, p)
		if len(reference.problems) > 0 {
			fail(t, reference.story(p.describe(), t.Name()))
			return
		}
		reference.name = clean.name
		if reference.eventHappened {
			reference.name = "the run with the event at its end"
		}
		references[event] = reference
	}

	plans := s.plans(t, clean)
	failures := 0
	// skipped counts the runs of each event in which it has not happened.
	skipped := map[string]int{}
	for i, p := range plans {
		if failures == maxFailures {
			t.Logf("Stopped after %d failures, with %d of %d runs left.", failures, len(plans)-i, len(plans))
			return
		}
		t.Run(p.name, func(t *testing.T) {
			t.Helper()
			got := s.run(t, p)
			switch {
			case p.event != "" && !got.eventHappened:
				skipped[p.event]++
				t.Skip("The event did not happen in this run.")
			case got.compare(references[p.event], clean):
				failures++
				fail(t, got.story(p.describe(), t.Name()))
			case len(p.faults) > 0 && !got.wasDisturbed:
				t.Skip("This run did not make that request.")
			}
		})
	}
	for _, event := range slices.Sorted(maps.Keys(s.Events)) {
		runs := slices.DeleteFunc(slices.Clone(plans), func(p plan) bool { return p.event != event })
		if skipped[event] == len(runs) && !references[event].eventHappened {
			fail(t, "faketest: the event "+event+" has happened in no run, so it tests nothing")
		}
	}
}

// plans returns every run that follows the clean one.
func (s Scenario[State]) plans(t *testing.T, clean outcome) []plan {
	t.Helper()
	plans := s.singleFaults(clean.visits, false)
	if s.Lag > 0 {
		lagging := plan{name: "lag", lags: true}
		plans = append(plans, lagging)
		plans = append(plans, s.singleFaults(s.run(t, lagging).visits, true)...)
	}
	return append(plans, randomFaults(plans, s.options().Seed, s.RandomRuns)...)
}

func (s Scenario[State]) validate() error {
	var errs []error
	if s.Seed == nil || s.Start == nil {
		errs = append(errs, errors.New("a Scenario needs Seed and Start"))
	}
	if s.Lag < 0 || s.RandomRuns < 0 {
		errs = append(errs, errors.New("a Scenario's Lag and RandomRuns must not be negative"))
	}
	for name, effect := range s.Faults {
		if err := (fake.Fault{Effect: effect}).Validate(); err != nil {
			errs = append(errs, fmt.Errorf("a Scenario's Faults[%q]: %w", name, err))
		}
	}
	for name, event := range s.Events {
		if name == "" || event == nil {
			errs = append(errs, fmt.Errorf("a Scenario's Events[%q] needs a name and a function", name))
		}
	}
	for _, name := range s.Skip {
		if !slices.ContainsFunc(builtInModes, func(m mode) bool { return m.name == name }) {
			errs = append(errs, fmt.Errorf("a Scenario's Skip has %q, which is no built-in fault", name))
		}
	}
	return errors.Join(errs...)
}

func (s Scenario[State]) options() fake.Options {
	if s.Options == nil {
		return fake.Realistic()
	}
	opts := *s.Options
	opts.Speed = 0 // It would shorten the lags, and not the pause between steps.
	return opts
}
