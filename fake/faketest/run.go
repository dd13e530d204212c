package faketest

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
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
	// maxRequests ends a controller that loops without a pause, which would stop virtual time.
	maxRequests = 20_000
	// outageLimit exceeds the time for which clients retry.
	outageLimit = 2 * time.Minute
	// settleTime is for the cloud to finish what it has begun.
	settleTime = time.Hour
)

// An outcome is what one run did.
type outcome struct {
	// requests are in the order of their arrival.
	requests   []fake.Call
	timeline   []entry
	wasFaulted bool
	history    *history
	// final describes each resource and target at the end.
	final    []string
	problems []string
}

// A runner carries out one plan.
type runner struct {
	cloud *fake.Cloud
	plan  plan
	began time.Time

	mu sync.Mutex
	outcome
	counts map[fake.Op]int
	// processes holds each life of the controller so far.
	processes []*process
	// crashAt is the operation whose fault is to crash the controller.
	crashAt fake.Op
	// outages holds when the outage of a request ends, by method and path.
	outages map[string]time.Time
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

		r := &runner{cloud: cloud, plan: p, began: time.Now(), counts: map[fake.Op]int{}, outages: map[string]time.Time{}}
		r.history = watchHistory(cloud.Project)
		referee := NewReferee(cloud.Project)
		stopBefore := cloud.BeforeCall(r.beforeCall)
		stopAfter := cloud.AfterCall(r.afterCall)
		// Deferred, so that a Check that calls t.Fatal leaves no goroutine behind.
		defer r.releaseProcesses()
		isDone := r.converge(max(stepPause, opts.ListLag+opts.ReadLag), func(ctx context.Context, config stackit.Config) (Step, error) {
			return s.Start(ctx, config, state)
		})
		// Little time passes for the controller, or a frozen one would wake at its time-outs.
		time.Sleep(opts.Latency)
		synctest.Wait()
		cloud.Advance(settleTime)
		stopBefore()
		stopAfter()

		r.mu.Lock()
		result = r.outcome
		r.mu.Unlock()
		result.final = describeProject(cloud.Project)
		result.history = r.history.stop()
		if err := referee.Err(); err != nil {
			result.problems = append(result.problems, err.Error())
		}
		if isDone && s.Check != nil {
			if err := s.Check(cloud, state); err != nil {
				result.problems = append(result.problems, "check: "+err.Error())
			}
		}
	})
	return result
}

// converge runs one process after another, until one is done or none will be.
func (r *runner) converge(restartTime time.Duration, start startFunc) (isDone bool) {
	giveUp := time.After(runLimit)
	for {
		p := newProcess(r.cloud)
		r.mu.Lock()
		r.processes = append(r.processes, p)
		r.mu.Unlock()
		go p.run(start, r.stepEnded)
		select {
		case <-p.ended:
		case <-giveUp:
			p.end(fmt.Errorf("not done after %s", runLimit))
		}
		cause := p.cause()
		if cause != errCrashed { //nolint:errorlint // A user's error may wrap anything.
			r.mu.Lock()
			defer r.mu.Unlock()
			if cause != nil {
				r.problems = append(r.problems, cause.Error())
			}
			return cause == nil
		}
		time.Sleep(restartTime)
		r.note("the controller starts again")
	}
}

// releaseProcesses lets the frozen goroutines end. One life goes at a time, as they share the state.
func (r *runner) releaseProcesses() {
	for _, p := range r.processes {
		p.release()
		synctest.Wait()
	}
	time.Sleep(settleTime) // Time stops when the run returns, and some may be asleep.
}

// beforeCall injects the fault, if any, that the plan has for a request that has just arrived.
func (r *runner) beforeCall(call fake.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.requests = append(r.requests, call)
	if len(r.requests) > maxRequests {
		r.processes[len(r.processes)-1].end(fmt.Errorf("not done after %d requests", maxRequests))
	}
	r.counts[call.Op]++
	key := call.Method + " " + call.Path
	i := slices.IndexFunc(r.plan.faults, func(f fault) bool { return f.request == request{call.Op, r.counts[call.Op]} })
	if i < 0 {
		if time.Now().Before(r.outages[key]) {
			r.cloud.Inject(fault{request: request{op: call.Op}, mode: outage}.rule())
		}
		return
	}
	f := r.plan.faults[i]
	r.cloud.Inject(f.rule())
	r.wasFaulted = true
	if f.lasts {
		r.outages[key] = time.Now().Add(outageLimit)
	}
	if f.crashes {
		r.crashAt = f.op
	}
}

func (r *runner) afterCall(call fake.Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e := entry{at: call.Time.Sub(r.began), text: call.String(), isFault: call.Faulted}
	if call.Write {
		e.write = call.Op
	}
	r.timeline = append(r.timeline, e)
	if call.Faulted && call.Op == r.crashAt {
		r.crashAt = ""
		clear(r.outages)
		r.processes[len(r.processes)-1].end(errCrashed)
	}
}

func (r *runner) stepEnded(done bool, err error) {
	if err != nil {
		r.note("the step fails: " + err.Error())
	} else if done {
		r.note("the step is done")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	clear(r.outages)
}

func (r *runner) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timeline = append(r.timeline, entry{at: time.Since(r.began), text: text})
}
