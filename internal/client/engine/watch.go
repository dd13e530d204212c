package engine

import (
	"context"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/multimap"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// watches is what the watches of a process have in common. The zero value is ready.
type watches struct {
	mu sync.Mutex
	// idleBudget spaces the lists of the watches that expect no change.
	idleBudget *IdleBudget
	// listeners are by the key of their scope.
	listeners multimap.Map[ledger.Key, *listener]
}

type listener struct{ onWrite func(Summary) }

// idleListsPerInterval is the budget of all idle watches together. It lets 40 of them list in every fourth interval.
const idleListsPerInterval = 10

// Watch returns the resources with the labels after at most the given delay, from a list that
// also serves the waits for them.
func (c *Collection[R]) Watch(ctx context.Context, want labels.Set, delay time.Duration) ([]R, error) {
	listed, err := c.planner.ask(transport.WithBlockingCall(ctx), question[R]{query: Query{Labels: want}}, delay)
	c.keepIfReady(listed...)
	return listed, err
}

// An IdleBudget gives evenly spaced turns to the watches that expect no change, in the order in which
// they began to wait. No turn is booked ahead, so a watch that stops waiting wastes none.
type IdleBudget struct {
	gap  time.Duration
	next *time.Timer
}

// Turn returns the channel on which a watch gets its turn. It must then call Spend.
func (b *IdleBudget) Turn() <-chan time.Time { return b.next.C }

// Spend begins the gap before the next turn.
func (b *IdleBudget) Spend() { b.next.Reset(b.gap) }

// IdleBudget returns the one that all watches of the process share.
func (c *Collection[R]) IdleBudget() *IdleBudget {
	w := &c.engine.memory.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.idleBudget == nil {
		w.idleBudget = &IdleBudget{gap: c.engine.Timing.PollInterval / idleListsPerInterval, next: time.NewTimer(0)}
	}
	return w.idleBudget
}

// OnWrite calls f with what is known of each resource that this process creates, updates or
// deletes, until stop is called. f must not block.
func (c *Collection[R]) OnWrite(f func(Summary)) (stop func()) {
	w := &c.engine.memory.watches
	key := c.Scope.Key("")
	l := &listener{f}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.listeners.Add(key, l)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.listeners.Remove(key, l)
	}
}

// RecordUpdate tells the ledger and the watches what a resource is like after a write.
func (c *Collection[R]) RecordUpdate(s Summary) {
	c.Scope.RecordUpdate(s)
	c.announce(s)
}

func (c *Collection[R]) announce(written Summary) {
	w := &c.engine.memory.watches
	w.mu.Lock()
	defer w.mu.Unlock()
	for l := range w.listeners[c.Scope.Key("")] {
		l.onWrite(written)
	}
}
