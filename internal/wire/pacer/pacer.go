// Package pacer spaces requests evenly, at a rate that it learns from the refusals of a rate
// limit. It knows nothing of HTTP, and runs no goroutine.
package pacer

import (
	"context"
	"errors"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// A Pacer decides when each request starts. It is safe for concurrent use. The zero Pacer
// delays nothing until it is told of a refusal.
type Pacer struct {
	speed speed.Factor

	mu       sync.Mutex
	estimate estimate
	// cuts counts how often the rate has been cut.
	cuts  int
	cutAt time.Time
	// queue is in the order of service.
	queue     []*waiter
	lastStart time.Time
}

// New returns a Pacer that never exceeds maxRate requests a second, unless that is zero.
func New(maxRate float64, f speed.Factor) *Pacer {
	return &Pacer{speed: f, estimate: estimate{maxRate: maxRate}}
}

const (
	// Memory is how long after the last refusal the limit is forgotten.
	Memory = 5 * time.Minute
	// maxHeadStart bounds how far the age of its work moves a request ahead in the queue. Without
	// it, the polls of old waits could take every turn for as long as they last.
	maxHeadStart = 15 * time.Second
)

// A Priority orders the requests that wait: urgent ones first, and then the oldest work.
type Priority struct {
	Urgent bool
	// Began is when the work began that the request is a part of.
	Began time.Time
}

func (p Priority) precedes(other Priority) bool {
	if p.Urgent != other.Urgent {
		return p.Urgent
	}
	return p.Began.Before(other.Began)
}

type waiter struct {
	priority Priority
	// wake is signalled when the waiter may be first, or the rate has changed.
	wake chan struct{}
}

// A Turn is one request's permission to start.
type Turn struct {
	// cuts is how often the rate had been cut by then.
	cuts int
	// waited is whether the pacer, and not the caller, decided the time.
	waited bool
}

// Wait blocks until a request may start, and then calls start, which must not block. If that
// fails, Wait returns its error, and the next request takes the turn at once.
func (p *Pacer) Wait(ctx context.Context, priority Priority, start func() error) (Turn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	mustWait := p.isBusy()
	if mustWait {
		if err := p.waitInQueue(ctx, priority); err != nil {
			return Turn{}, err
		}
	}
	return p.takeTurn(start, mustWait)
}

// ErrBusy means that a request would have to wait.
var ErrBusy = errors.New("the pacer is busy")

// Try is like Wait, but returns [ErrBusy] instead of blocking.
func (p *Pacer) Try(start func() error) (Turn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isBusy() {
		return Turn{}, ErrBusy
	}
	return p.takeTurn(start, false)
}

func (p *Pacer) takeTurn(start func() error, waited bool) (Turn, error) {
	if err := start(); err != nil {
		return Turn{}, err
	}
	p.lastStart = time.Now()
	return Turn{cuts: p.cuts, waited: waited}, nil
}

// IsBusy reports whether a request would have to wait now.
func (p *Pacer) IsBusy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isBusy()
}

func (p *Pacer) isBusy() bool { return len(p.queue) > 0 || p.delay() > 0 }

// delay returns how long it is until the next turn.
func (p *Pacer) delay() time.Duration {
	if time.Since(p.cutAt) >= p.speed.Real(Memory) {
		p.estimate.forget()
	}
	return time.Until(p.lastStart.Add(p.speed.Real(p.estimate.gap())))
}

// waitInQueue is called with p.mu held, and releases it while it waits.
func (p *Pacer) waitInQueue(ctx context.Context, priority Priority) error {
	w := p.enqueue(priority)
	defer p.dequeue(w)
	for ctx.Err() == nil {
		var due <-chan time.Time
		if p.queue[0] == w {
			delay := p.delay()
			if delay <= 0 {
				return nil
			}
			due = time.After(delay)
		}
		p.mu.Unlock()
		select {
		case <-due:
		case <-w.wake:
		case <-ctx.Done():
		}
		p.mu.Lock()
	}
	return ctx.Err()
}

func (p *Pacer) enqueue(priority Priority) *waiter {
	earliest := time.Now().Add(-p.speed.Real(maxHeadStart))
	if priority.Began.Before(earliest) {
		priority.Began = earliest
	}
	w := &waiter{priority: priority, wake: make(chan struct{}, 1)}
	place := sort.Search(len(p.queue), func(i int) bool { return priority.precedes(p.queue[i].priority) })
	p.queue = slices.Insert(p.queue, place, w)
	return w
}

func (p *Pacer) dequeue(w *waiter) {
	place := slices.Index(p.queue, w)
	p.queue = slices.Delete(p.queue, place, place+1)
	p.wakeFirst()
}

func (p *Pacer) wakeFirst() {
	if len(p.queue) > 0 {
		select {
		case p.queue[0].wake <- struct{}{}:
		default:
		}
	}
}

// Served records that the rate limit let a request pass.
func (p *Pacer) Served(t Turn) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.cuts == p.cuts {
		p.estimate.served(t.waited)
		p.wakeFirst()
	}
}

// Gap returns the time between two requests, as in life.
func (p *Pacer) Gap() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.estimate.gap()
}

// IsRateProven reports whether several requests have been served at the learned rate since
// it was last cut.
func (p *Pacer) IsRateProven() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.estimate.pacedStreak >= provenStreak
}

// Refused records that the rate limit refused a request, and cuts the rate. It does neither if the
// rate has already been cut since that request started.
func (p *Pacer) Refused(t Turn) (hasCut bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if t.cuts != p.cuts {
		return false
	}
	p.estimate.refused()
	p.cuts++
	p.cutAt = time.Now()
	return true
}
