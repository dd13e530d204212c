package faketest

import (
	"context"
	"errors"
	"fmt"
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

	// Options are those of each run's cloud. The default is [fake.Realistic]. Most bugs need
	// operations that take time. Speed is ignored, as time is virtual.
	Options *fake.Options
	// Lag, if set, repeats every run with a cloud whose lists show a new resource that much later.
	// A restart then takes as long, since no controller can find what it has forgotten and the
	// cloud does not show.
	Lag time.Duration
	// Faults are further ways for a request to fail before the cloud acts, by a name for each:
	// [fake.LandLate], say, or [fake.IgnoreDelete].
	Faults map[string]fake.Effect
	// RandomRuns is how many further runs have several faults at once. Each is seeded by its
	// number and [fake.Options.Seed].
	RandomRuns int
}

// A Step is one reconcile. It is repeated every 10 s, whether it returns an error or not, until
// it returns true and no error. It may block.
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
//
// A write gets the first three both before and after the cloud acts. Each run must be done within
// three hours, and meet these conditions once the cloud has settled:
//
//   - The default project has the same resources as after the clean run, with the same names,
//     labels, statuses, main settings and connections. IDs and addresses may differ, and user data
//     counts only as present or absent.
//   - It never had more resources of one name and labels than the clean run had. A duplicate that
//     is deleted within ten minutes, while the other stays, does not count.
//   - It never lost a seeded resource or target that the clean run kept throughout.
//   - A [Referee] has found nothing, and the scenario's Check returns nil.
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
	if clean.problems == nil && len(clean.requests) == 0 {
		clean.problems = []string{"the controller made no request, so there is nothing to explore"}
	}
	if len(clean.problems) > 0 {
		fail(t, clean.story("The clean run has failed.", t.Name()))
		return
	}
	again := s.run(t, plan{})
	if again.compare(clean) {
		fail(t, again.story("Two clean runs differ. Keep random values and times out of names and labels, and all state in State.", t.Name()))
		return
	}

	plans := singleFaults(clean.requests, s.Faults, false)
	if s.Lag > 0 {
		plans = append(plans, plan{name: "lag", lags: true})
		plans = append(plans, singleFaults(s.run(t, plan{lags: true}).requests, s.Faults, true)...)
	}
	plans = append(plans, randomFaults(plans, s.options().Seed, s.RandomRuns)...)
	failures := 0
	for i, p := range plans {
		if failures == maxFailures {
			t.Logf("Stopped after %d failures, with %d of %d runs left.", failures, len(plans)-i, len(plans))
			return
		}
		t.Run(p.name, func(t *testing.T) {
			t.Helper()
			got := s.run(t, p)
			switch {
			case got.compare(clean):
				failures++
				fail(t, got.story(p.describe(), t.Name()))
			case len(p.faults) > 0 && !got.wasFaulted:
				t.Skip("This run did not make that request.")
			}
		})
	}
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
