package faketest

import (
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/fake"
)

// A refusal is a fault that goes on hitting requests.
type refusal struct {
	mode
	// first is the request that it hit first.
	first fake.Call
	until time.Time
}

func (r refusal) hits(call fake.Call) bool {
	isRepeat := call.Method == r.first.Method && call.Path == r.first.Path
	return time.Now().Before(r.until) && (isRepeat || r.spreads)
}

// arrive counts a visit, and returns the plan's fault for it, if any. It carries out an event or an
// overlap, which is the same at every kind of point.
func (r *runner) arrive(v visit) fault {
	r.mu.Lock()
	r.visits = append(r.visits, v)
	isRunaway := len(r.visits) > maxVisits
	at := r.counts.next(v)
	var f fault
	i := slices.IndexFunc(r.plan.faults, func(f fault) bool { return f.at == at })
	if i >= 0 {
		f = r.plan.faults[i]
		r.wasDisturbed = true
		r.overlapped = r.overlapped || f.action == overlap
	}
	r.mu.Unlock()

	switch {
	case isRunaway:
		r.newestProcess().end(fmt.Errorf("not done after %d requests", maxVisits))
	case f.action == raiseEvent:
		r.raiseEvent()
	case f.action == overlap:
		r.beginOverlap()
	case f.action == lose || f.action == serveStale:
		r.changes.Add(1)
	}
	return f
}

func (r *runner) raiseEvent() {
	before := describeProject(r.cloud.Project).lines
	happened := false
	r.history.recordEvent(func() { happened = r.event() })
	if !happened {
		return
	}
	after := describeProject(r.cloud.Project).lines
	r.changes.Add(1)
	r.log(entry{text: "event: " + r.plan.event, isFault: true}, time.Now())
	r.mu.Lock()
	defer r.mu.Unlock()
	r.eventHappened = true
	r.eventChangedCloud = !slices.Equal(before, after)
}

func (r *runner) beginOverlap() {
	old := r.newestProcess()
	successor := r.addProcess()
	r.turns.begin(old, successor)
	time.AfterFunc(overlapLimit, func() { old.end(errReplaced) })
	r.log(entry{text: "a second controller starts", isFault: true}, time.Now())
	r.launch(successor)
}

// beforeCall injects the fault, if any, for a request that has just arrived.
func (r *runner) beforeCall(call fake.Call) {
	f := r.arrive(visit{kind: cloudRequest, name: string(call.Op), isWrite: call.Write})
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.action != fail && f.action != crash {
		i := slices.IndexFunc(r.refusals, func(lasting refusal) bool { return lasting.hits(call) })
		if i >= 0 {
			r.cloud.Inject(fake.Fault{Op: call.Op, Count: 1, Effect: r.refusals[i].effect})
		}
		return
	}
	r.cloud.Inject(fake.Fault{Op: call.Op, Count: 1, AfterCommit: f.afterCommit, Effect: f.effect})
	if f.lasts > 0 {
		r.refusals = append(r.refusals, refusal{mode: f.mode, first: call, until: time.Now().Add(f.lasts)})
	}
	if f.action == crash {
		r.crashAt = call.Op
	}
}

func (r *runner) afterCall(call fake.Call) {
	_, caller := r.turns.state()
	r.log(entry{text: r.label(caller) + call.String(), isWrite: call.Write, isFault: call.Faulted}, call.Time)
	r.mu.Lock()
	crashes := call.Faulted && r.crashAt != "" && call.Op == r.crashAt
	r.mu.Unlock()
	if crashes {
		r.crash(r.newestProcess())
	}
}

// leaveStore is called after a [Read] or a [Write].
func (r *runner) leaveStore(p *process, name string, f fault, err error) {
	e := entry{text: r.label(p) + name}
	if err != nil {
		e.text += ": " + err.Error()
	}
	if f.action != proceed && f.action != overlap && f.action != raiseEvent {
		e.text += " (" + f.name + ")"
		e.isFault = true
	}
	r.log(e, time.Now())
	if f.action == crash {
		r.crash(p)
	}
}

func (r *runner) crash(p *process) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.crashAt = ""
	r.refusals = nil
	p.end(errCrashed)
}
