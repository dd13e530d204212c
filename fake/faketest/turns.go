package faketest

import (
	"sync"
	"time"
)

const (
	// overlapTime is how long the old controller goes on. It stops at its next point after that.
	overlapTime = 2 * time.Minute
	// overlapLimit stops an old controller that reaches no further point.
	overlapLimit = 30 * time.Minute
)

// turns lets two controllers share the user's state without a race: only one of them runs at a time.
//
// The turn changes only where its holder is in this package's hands, which is after a point and
// between steps. So a controller keeps the turn while it sleeps, as nothing could stop it from touching
// the state when it wakes. Without an overlap, every method returns at once.
type turns struct {
	mu sync.Mutex
	// old is the controller that is being replaced. It is nil unless two are running.
	old    *process
	stopAt time.Time
	holder *process
	waiter *process
	// granted is closed when the waiter may run.
	granted chan struct{}
}

// begin starts an overlap, in which it is the old controller's turn.
func (t *turns) begin(old, successor *process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.old = old
	t.stopAt = time.Now().Add(overlapTime)
	t.holder = old
	t.waiter = successor
	t.granted = make(chan struct{})
}

// end ends the overlap.
func (t *turns) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.old = nil
	t.pass()
}

// take waits for the turn.
func (t *turns) take(p *process) {
	t.align(p)
	t.mu.Lock()
	if t.old == nil || t.holder == nil || t.holder == p {
		t.holder = p
		t.mu.Unlock()
		return
	}
	if t.waiter != p {
		t.waiter = p
		t.granted = make(chan struct{})
	}
	granted := t.granted
	t.mu.Unlock()
	<-granted
}

// release gives up the turn.
func (t *turns) release(p *process) {
	t.align(p)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.holder == p {
		t.pass()
	}
}

func (t *turns) pass() {
	t.holder = t.waiter
	if t.waiter != nil {
		t.waiter = nil
		close(t.granted)
	}
}

// align gives the old controller the even nanoseconds, and the new one the odd. So they never ask
// at the same instant, when the scheduler would decide, and a run would not repeat.
func (t *turns) align(p *process) {
	old, _ := t.state()
	if old == nil {
		return
	}
	isEven := time.Now().UnixNano()%2 == 0
	if isEven == (p == old) {
		time.Sleep(2 * time.Nanosecond)
	} else {
		time.Sleep(time.Nanosecond)
	}
}

func (t *turns) state() (old, holder *process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.old, t.holder
}

// isOverdue reports whether p is an old controller whose time is up.
func (t *turns) isOverdue(p *process) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return p == t.old && time.Now().After(t.stopAt)
}
