// Package pacer spaces requests evenly, at a rate that it is told or that it learns from
// the refusals of a rate limit. It knows nothing of HTTP, and runs no goroutine.
package pacer

import (
	"context"
	"slices"
	"sort"
	"sync"
	"time"
)

// A Pacer decides when each request starts. It is safe for concurrent use. The zero Pacer
// delays nothing until it is told of a refusal.
type Pacer struct {
	mu       sync.Mutex
	estimate estimate
	// queue is in the order of service.
	queue     []*waiter
	lastStart time.Time
}

// Fixed returns a Pacer with the given number of requests a second. It must not be told of outcomes.
func Fixed(rate float64) *Pacer { return &Pacer{estimate: estimate{rate: rate}} }

// A Priority orders the requests that wait: urgent ones first, and then the oldest work.
type Priority struct {
	// Urgent requests go before all others.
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

// IsBusy reports whether a request would have to wait now.
func (p *Pacer) IsBusy() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.isBusy()
}

func (p *Pacer) isBusy() bool { return len(p.queue) > 0 || p.delay() > 0 }

// delay returns how long it is until the next turn.
func (p *Pacer) delay() time.Duration {
	p.estimate.expire()
	return time.Until(p.lastStart.Add(p.estimate.gap()))
}

// waitInQueue is called with p.mu held, and releases it while it waits.
func (p *Pacer) waitInQueue(ctx context.Context, priority Priority) error {
	w := &waiter{priority, make(chan struct{}, 1)}
	p.queue = slices.Insert(p.queue, sort.Search(len(p.queue), func(i int) bool { return priority.precedes(p.queue[i].priority) }), w)
	defer func() {
		i := slices.Index(p.queue, w)
		p.queue = slices.Delete(p.queue, i, i+1)
		p.wakeFirst()
	}()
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
