// Package pacer spaces requests evenly, at a rate that it is told or that it learns from
// the refusals of a rate limit. It knows nothing of HTTP, and runs no goroutine.
package pacer

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// A Pacer decides when each request starts. It is safe for concurrent use. The zero Pacer
// delays nothing until it is told of a refusal.
type Pacer struct {
	mu       sync.Mutex
	estimate estimate
	// queue is in the order of service.
	queue     []*waiter
	lastStart time.Time
	// reserved is whether a request has the next turn, and has not used it yet.
	reserved bool
}

// Fixed returns a Pacer with the given number of requests a second. It must not be told of outcomes.
func Fixed(rate float64) *Pacer { return &Pacer{estimate: estimate{rate: rate}} }

// SetSpeed makes the Pacer run faster than life.
func (p *Pacer) SetSpeed(f speed.Factor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.estimate.speed = f
}

// A Priority orders the requests that wait: urgent ones first, and then the oldest work.
type Priority struct {
	// Urgent requests go before all others.
	Urgent bool
	// Began is when the work began that the request is a part of.
	Began time.Time
}

// maxHeadStart bounds how far the age of its work moves a request ahead in the queue. Without
// it, the polls of old waits could take every turn for as long as they last.
const maxHeadStart = 15 * time.Second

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
// returns false the request is not sent, and the next one takes its turn at once.
func (p *Pacer) Wait(ctx context.Context, priority Priority, start func() bool) (_ Turn, started bool, _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	waited := p.isBusy()
	if waited {
		if err := p.waitInQueue(ctx, priority); err != nil {
			return Turn{}, false, err
		}
	}
	if started = start(); started {
		p.lastStart = time.Now()
	}
	return Turn{p.estimate.cuts, waited}, started, nil
}

// Reserve blocks until a request may start, and keeps that turn for it while it waits for
// something else. No other request gets a turn until done is called, so none pile up behind
// the Pacer. If the request has not started, the next one takes its turn at once.
func (p *Pacer) Reserve(ctx context.Context, priority Priority) (done func(started bool), _ error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.estimate.gap() == 0 {
		return func(bool) {}, nil
	}
	if err := p.waitInQueue(ctx, priority); err != nil {
		return nil, err
	}
	p.reserved = true
	return func(started bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.reserved = false; started {
			p.lastStart = time.Now()
		}
		p.wakeFirst()
	}, nil
}

// IsBusy reports whether a request would have to wait now.
func (p *Pacer) IsBusy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isBusy()
}

func (p *Pacer) isBusy() bool { return p.reserved || len(p.queue) > 0 || p.delay() > 0 }

// delay returns how long it is until the next turn.
func (p *Pacer) delay() time.Duration {
	p.estimate.expire()
	return time.Until(p.lastStart.Add(p.estimate.speed.Real(p.estimate.gap())))
}

// waitInQueue is called with p.mu held, and releases it while it waits.
func (p *Pacer) waitInQueue(ctx context.Context, priority Priority) error {
	if earliest := time.Now().Add(-p.estimate.speed.Real(maxHeadStart)); priority.Began.Before(earliest) {
		priority.Began = earliest
	}
	w := &waiter{priority, make(chan struct{}, 1)}
	p.queue = slices.Insert(p.queue, sort.Search(len(p.queue), func(i int) bool { return priority.precedes(p.queue[i].priority) }), w)
	defer func() {
		i := slices.Index(p.queue, w)
		p.queue = slices.Delete(p.queue, i, i+1)
		p.wakeFirst()
	}()
	for ctx.Err() == nil {
		var due <-chan time.Time
		if p.queue[0] == w && !p.reserved {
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
	if t.cuts == p.estimate.cuts {
		p.estimate.served(t.waited)
		p.wakeFirst()
	}
}

// IsRateProven reports whether several requests have been served at the learned rate since
// it was last cut.
func (p *Pacer) IsRateProven() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.estimate.pacedStreak >= provenStreak
}

// Refused records that the rate limit refused a request. It returns false if the rate has
// been cut since that request started, so that the refusal is no news.
func (p *Pacer) Refused(t Turn) (isNews bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if isNews = t.cuts == p.estimate.cuts; isNews {
		p.estimate.refused()
	}
	return isNews
}
