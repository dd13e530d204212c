package faketest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

const (
	stepPause = 10 * time.Second
	// runLimit exceeds the longest wait of package stackit, even if that is made three times.
	runLimit = 3 * time.Hour
	// maxVisits ends a controller that loops without a pause, which would stop virtual time.
	maxVisits = 20_000
	// settleTime is for the cloud to finish what it has begun.
	settleTime = time.Hour
)

// An outcome is what one run did.
type outcome struct {
	// name is what a story calls the run, if it is a reference.
	name string
	// visits are in the order of their arrival.
	visits            []visit
	timeline          []entry
	wasDisturbed      bool
	eventHappened     bool
	eventChangedCloud bool
	overlapped        bool
	history           *history
	// final describes each resource and target at the end, and state the user's state.
	final, state []string
	problems     []string
}

// A runner carries out one plan.
type runner struct {
	cloud *fake.Cloud
	plan  plan
	seed  uint64
	start startFunc
	event func() (happened bool)
	began time.Time
	turns turns
	// ended receives each process that has ended.
	ended chan *process
	// changes counts what a step that is under way may have missed.
	changes atomic.Int32

	mu sync.Mutex
	outcome
	counts counter
	// processes holds each life of the controller so far.
	processes []*process
	// crashAt is the operation whose fault is to crash the controller.
	crashAt fake.Op
	// refusals holds the faults that still last.
	refusals []refusal
}

func (s Scenario[State]) run(t *testing.T, p plan) (result outcome) {
	t.Helper()
	opts := s.options()
	if p.lags {
		opts.ListLag = s.Lag
	}
	defer func() {
		// A goroutine of the controller's that never ends is no reason to lose the result.
		value := recover()
		if value != nil && (result.history == nil || !strings.HasPrefix(fmt.Sprint(value), "deadlock")) {
			panic(value)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(opts)
		sim.ProjectOf(cloud.Project).ReuseKeyPair()
		state := s.Seed(t, cloud)
		time.Sleep(settleTime)
		cloud.ClearCalls()

		r := &runner{
			cloud:  cloud,
			plan:   p,
			seed:   opts.Seed,
			start:  func(ctx context.Context, config stackit.Config) (Step, error) { return s.Start(ctx, config, state) },
			event:  func() bool { return s.Events[p.event](cloud, state) },
			began:  time.Now(),
			ended:  make(chan *process, len(p.faults)+1), // A fault adds one process at most.
			counts: counter{},
		}
		r.history = watchHistory(cloud.Project)
		referee := NewReferee(cloud.Project)
		stopBefore := cloud.BeforeCall(r.beforeCall)
		stopAfter := cloud.AfterCall(r.afterCall)
		// Deferred, so that a Check that calls t.Fatal leaves no goroutine behind.
		defer r.releaseProcesses()
		failure := r.converge(max(stepPause, opts.ListLag+opts.ReadLag))
		// Little time passes for the controller, or a frozen one would wake at its time-outs.
		time.Sleep(opts.Latency)
		synctest.Wait()
		cloud.Advance(settleTime)
		stopBefore()
		stopAfter()

		r.mu.Lock()
		result = r.outcome
		r.mu.Unlock()
		description := describeProject(cloud.Project)
		result.final = description.lines
		result.history = r.history.stop()
		result.report("", failure)
		result.report("", referee.Err())
		if s.Describe != nil {
			result.state = description.describeState(s.Describe(state))
		}
		if failure == nil && s.Check != nil {
			result.report("check: ", s.Check(cloud, state))
		}
	})
	return result
}

func (o *outcome) report(prefix string, err error) {
	if err != nil {
		o.problems = append(o.problems, prefix+err.Error())
	}
}

// converge runs the controller, and starts it again after each crash. It returns nil once it is done.
func (r *runner) converge(restartTime time.Duration) error {
	limit := runLimit
	for _, f := range r.plan.faults {
		limit += f.lasts
	}
	giveUp := time.After(limit)
	defer r.endProcesses()
	r.launch(r.addProcess())
	for {
		select {
		case <-giveUp:
			return fmt.Errorf("not done after %s", runLimit)
		case p := <-r.ended:
			switch {
			case errors.Is(p.cause(), errReplaced):
				r.note("the old controller stops")
				r.changes.Add(1)
				r.turns.end()
			case errors.Is(p.cause(), errCrashed):
				time.Sleep(restartTime)
				if r.plan.hasEventAfterCrash() {
					r.raiseEvent()
				}
				r.note("the controller starts again")
				r.launch(r.addProcess())
			default:
				return p.cause()
			}
		}
	}
}

func (r *runner) addProcess() *process {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := newProcess(r, len(r.processes))
	r.processes = append(r.processes, p)
	return p
}

func (r *runner) launch(p *process) {
	go p.run()
	go func() {
		<-p.ended
		r.ended <- p
	}()
}

func (r *runner) allProcesses() []*process {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.processes)
}

func (r *runner) newestProcess() *process {
	processes := r.allProcesses()
	return processes[len(processes)-1]
}

func (r *runner) endProcesses() {
	for _, p := range r.allProcesses() {
		p.end(context.Canceled)
	}
	r.turns.end()
}

// releaseProcesses lets the frozen goroutines end. One life goes at a time, as they share the state.
func (r *runner) releaseProcesses() {
	for _, p := range r.allProcesses() {
		p.release()
		synctest.Wait()
	}
	time.Sleep(settleTime) // Time stops when the run returns, and some may be asleep.
}

func (r *runner) stepEnded(p *process, done bool, err error) {
	if err != nil {
		r.note(r.label(p) + "the step fails: " + err.Error())
	} else if done {
		r.note(r.label(p) + "the step is done")
	}
	r.history.stepEnded()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusals = nil
}

// stepDone ends a process whose step is done, unless that step may have missed something.
// changes is the count from when the step began.
func (r *runner) stepDone(p *process, changes int32) {
	old, _ := r.turns.state()
	if p == old {
		p.end(errReplaced)
		return
	}
	if r.plan.endsWithEvent() && r.changes.Load() == 0 {
		r.raiseEvent()
	}
	if old == nil && changes == r.changes.Load() {
		p.end(nil)
	}
}

// label begins a line of the timeline that is about p.
func (r *runner) label(p *process) string {
	old, _ := r.turns.state()
	if old != nil && p == old {
		return "old: "
	}
	return ""
}

func (r *runner) note(text string) { r.log(entry{text: text}, time.Now()) }

func (r *runner) log(e entry, at time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.at = at.Sub(r.began)
	r.timeline = append(r.timeline, e)
}
