package sim

import (
	"container/heap"
	"time"
)

// clock is the cloud's time, with the changes that lie in its future.
type clock struct {
	// now is the time of the request or event being handled.
	now time.Time
	// ahead is how far Advance has moved the cloud past the caller's clock.
	ahead  time.Duration
	events eventQueue
	queued uint64
}

// catchUp runs the events that are due, each at its own time, so that the
// outcome does not depend on how often anyone looked.
func (k *clock) catchUp() {
	present := time.Now().Add(k.ahead)
	for len(k.events) > 0 && !k.events[0].at.After(present) {
		e := heap.Pop(&k.events).(event)
		k.now = e.at
		e.run()
	}
	k.now = present
}

// stamp gives t on the caller's clock, at the API's precision. Ages that a
// client computes are then right after Advance, and never negative.
func (k *clock) stamp(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(-k.ahead).UTC().Truncate(time.Second)
}

// Advance lets d pass for every resource.
func (c *Cloud) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.ahead += d
	c.catchUp()
}

// span is how long something that is configured to take d takes now.
func (c *Cloud) span(d time.Duration) time.Duration {
	if c.direct {
		return 0
	}
	return d
}

// in runs f after d, which may mean at once.
func (c *Cloud) in(d time.Duration, f func()) {
	if c.span(d) <= 0 {
		f()
		return
	}
	c.queued++
	heap.Push(&c.events, event{at: c.now.Add(d), seq: c.queued, run: f})
}

// step runs f after d as part of a resource's lifecycle, unless
// [resource.interrupt] is called first.
func (c *Cloud) step(r *resource, d time.Duration, f func()) {
	epoch := r.epoch
	c.in(d, func() {
		if r.epoch == epoch {
			r.updated = c.now
			f()
		}
	})
}

type event struct {
	at  time.Time
	seq uint64
	run func()
}

// eventQueue is a heap ordered by time, then by arrival.
type eventQueue []event

func (q eventQueue) Len() int      { return len(q) }
func (q eventQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *eventQueue) Push(e any)   { *q = append(*q, e.(event)) }

func (q eventQueue) Less(i, j int) bool {
	if q[i].at.Equal(q[j].at) {
		return q[i].seq < q[j].seq
	}
	return q[i].at.Before(q[j].at)
}

func (q *eventQueue) Pop() any {
	last := len(*q) - 1
	e := (*q)[last]
	(*q)[last] = event{}
	*q = (*q)[:last]
	return e
}
