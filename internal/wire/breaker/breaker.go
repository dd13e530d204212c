// Package breaker is a circuit breaker. It knows nothing of HTTP, and runs no goroutine.
package breaker

import (
	"context"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
)

const (
	// tripAfter is the number of failures in a row that trip a Breaker.
	tripAfter = 5
	// The time between two probes doubles from the first to the longest, less a fifth at most.
	// The longest is how long a recovery can go unnoticed.
	firstProbeDelay, longestProbeDelay = 400 * time.Millisecond, 25 * time.Second
	// maxTrials is the size of a budget of Trials.
	maxTrials = 20
	// maxFailedRoutes bounds the memory of failed requests.
	maxFailedRoutes = 10_000
)

// A Breaker lets all requests pass until several in a row have failed. It is then tripped: it
// lets single probes pass at growing intervals, and the first that succeeds resets it. It is
// safe for concurrent use, and the zero Breaker is ready.
type Breaker struct {
	// Trials, if set, lets a few requests pass at once whose route has not failed.
	Trials *Trials
	// Speed shortens the time between probes.
	Speed speed.Factor

	mu           sync.Mutex
	failures     int
	failedRoutes map[string]bool
	// recovered is non-nil while the breaker is tripped. It is closed to wake the waiters when
	// a probe succeeds, and closed and replaced when one is returned.
	recovered chan struct{}
	probes    int
	nextProbe time.Time
	// heldUntil is the end of a pause that the service has asked for.
	heldUntil time.Time
	// epoch grows with each trip and each pause. A request from an earlier one says nothing
	// about the service's present state.
	epoch int
	cause error
}

// Trials is a budget of requests that tell an outage from a few broken resources. Breakers can
// share one, which bounds what an outage costs in all. It is refilled when one of them resets.
type Trials struct{ used atomic.Int32 }

// A Pass is one request's permission to go.
type Pass struct {
	route string
	epoch int
	// tripped is whether the Breaker was, so that the Pass is a probe or a trial.
	tripped bool
	// probe is the number of a probe, from 1. It is zero for any other Pass.
	probe int
}

// A TrippedError is returned in place of a Pass that would come too late.
type TrippedError struct {
	// Cause is the last failure.
	Cause error
	// RetryAfter is the time until the next probe.
	RetryAfter time.Duration
}

func (e *TrippedError) Error() string { return "the circuit breaker is tripped: " + e.Cause.Error() }

// Wait returns a Pass for a request to a route, such as a URL, and whether it had to wait for
// it. It returns a [*TrippedError] as soon as it would have to wait beyond the deadline.
func (b *Breaker) Wait(ctx context.Context, route string, deadline time.Time) (_ Pass, waited bool, _ error) {
	for ; ; waited = true {
		b.mu.Lock()
		pass, ok := b.tryPass(route)
		recovered, nextProbe, cause := b.recovered, b.nextProbe, b.cause
		b.mu.Unlock()
		if ok {
			return pass, waited, nil
		}
		if nextProbe.After(deadline) {
			return Pass{}, waited, &TrippedError{cause, time.Until(nextProbe)}
		}
		select {
		case <-time.After(time.Until(nextProbe)):
		case <-recovered:
		case <-ctx.Done():
		}
		if err := ctx.Err(); err != nil {
			return Pass{}, waited, err
		}
	}
}

func (b *Breaker) tryPass(route string) (Pass, bool) {
	pass := Pass{route: route, epoch: b.epoch, tripped: b.recovered != nil}
	switch now := time.Now(); {
	case b.recovered == nil:
	case !now.Before(b.nextProbe):
		b.probes++
		pass.probe = b.probes
		b.scheduleProbe()
	case b.Trials != nil && !b.failedRoutes[route] && !now.Before(b.heldUntil) && b.Trials.used.Load() < maxTrials:
		b.Trials.used.Add(1)
	default:
		return Pass{}, false
	}
	return pass, true
}

func (b *Breaker) scheduleProbe() {
	delay := min(longestProbeDelay, firstProbeDelay<<min(b.probes, 16))
	b.nextProbe = time.Now().Add(b.Speed.Real(delay - rand.N(delay/5)))
}

// IsValid reports whether a request may still go on a Pass that it got a while ago.
func (b *Breaker) IsValid(p Pass) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.recovered == nil || p.tripped && p.epoch == b.epoch
}

// IsFailing reports whether enough requests in a row have failed to trip the Breaker. A Hold
// alone does not count.
func (b *Breaker) IsFailing() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.failures >= tripAfter
}

// Return takes back a Pass that has told nothing about the service. If it was the latest probe,
// another request can probe at once.
func (b *Breaker) Return(p Pass) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.recovered == nil || p.epoch != b.epoch || p.probe == 0 || p.probe != b.probes {
		return
	}
	b.probes, b.nextProbe = b.probes-1, time.Now()
	close(b.recovered)
	b.recovered = make(chan struct{})
}

// Succeeded records that the service has answered.
func (b *Breaker) Succeeded(p Pass) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.failedRoutes, p.route)
	if p.epoch != b.epoch {
		return
	}
	b.failures = 0
	if b.recovered != nil {
		close(b.recovered)
		if b.recovered = nil; b.Trials != nil {
			b.Trials.used.Store(0)
		}
	}
}

// Failed records that the service has failed a request.
func (b *Breaker) Failed(p Pass, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.failedRoutes == nil || len(b.failedRoutes) >= maxFailedRoutes {
		b.failedRoutes = map[string]bool{}
	}
	b.failedRoutes[p.route] = true
	if p.epoch != b.epoch {
		return
	}
	if b.cause, b.failures = cause, b.failures+1; b.failures >= tripAfter {
		b.trip()
	}
}

// Hold trips the Breaker, and lets nothing pass for d.
func (b *Breaker) Hold(d time.Duration, cause error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cause = cause
	b.trip()
	if until := time.Now().Add(d); until.After(b.heldUntil) {
		b.heldUntil = until
		b.epoch++
	}
	if b.heldUntil.After(b.nextProbe) {
		b.nextProbe = b.heldUntil
	}
}

func (b *Breaker) trip() {
	if b.recovered == nil {
		b.recovered, b.probes = make(chan struct{}), 0
		b.epoch++
		b.scheduleProbe()
	}
}
