package sim

import (
	"container/heap"
	"time"
)

// clock is the cloud's time, with the events that are scheduled for later.
type clock struct {
	// now is the time of the request or event being handled.
	now time.Time
	// offset is how far Advance has moved the cloud past the caller's clock.
	offset time.Duration
	// ageings are what Age has added to the age of earlier times, beyond offset.
	ageings []ageing
	events  eventQueue
	queued  uint64
}

type ageing struct {
	before time.Time
	by     time.Duration
}

// runDueEvents runs the events that are due, each at its own time, so that the
// outcome does not depend on how often the cloud is called.
func (k *clock) runDueEvents() {
	present := time.Now().Add(k.offset)
	for len(k.events) > 0 && !k.events[0].at.After(present) {
		e := heap.Pop(&k.events).(event)
		k.now = e.at
		e.run()
	}
	k.now = present
}

// timestamp converts t to the caller's clock, at the API's precision. Ages that
// a client computes are then correct after Advance, and never negative.
func (k *clock) timestamp(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	age := k.offset
	for _, a := range k.ageings {
		if t.Before(a.before) {
			age += a.by
		}
	}
	return t.Add(-age).UTC().Truncate(time.Second)
}

// Advance moves the cloud's clock forward by d, and runs the events that become
// due.
func (c *Cloud) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.offset += d
	c.runDueEvents()
}

// Age moves every reported time so far back by d, and changes nothing else.
func (c *Cloud) Age(d time.Duration) {
	c.lock()
	defer c.mu.Unlock()
	if d != 0 {
		c.ageings = append(c.ageings, ageing{c.now, d})
	}
}

// effectiveDuration returns d, or zero inside [Project.Direct], where nothing
// takes time.
func (c *Cloud) effectiveDuration(d time.Duration) time.Duration {
	if c.direct {
		return 0
	}
	return d
}

// schedule runs f after d, or immediately if the effective duration is zero.
func (c *Cloud) schedule(d time.Duration, f func()) {
	if c.effectiveDuration(d) <= 0 {
		f()
		return
	}
	c.queued++
	heap.Push(&c.events, event{at: c.now.Add(d), seq: c.queued, run: f})
}

// scheduleStep runs f after d as part of a resource's lifecycle, unless
// [resource.cancelSteps] is called first.
func (c *Cloud) scheduleStep(r *resource, d time.Duration, f func()) {
	epoch := r.epoch
	c.schedule(d, c.trackStep(func() bool {
		if r.epoch != epoch {
			return false
		}
		r.updated = c.now
		f()
		return true
	}))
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
