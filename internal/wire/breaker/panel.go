package breaker

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stackit-machinery/machinery/internal/base/jitter"
	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// A Panel admits requests to Breakers. It is safe for concurrent use.
type Panel struct {
	// Jitter, if set before the first use, spreads the probes.
	Jitter *jitter.Source
	speed  speed.Factor

	mu       sync.Mutex
	suspects *simplelru.LRU[suspectKey, suspect]
}

type suspectKey struct {
	breaker *Breaker
	subject string
}

// A suspect is a subject that gets no trial for now, because it has failed or is on trial.
type suspect struct {
	failures int
	until    time.Time
	// cause is its last failure.
	cause error
}

const (
	maxSuspects = 10_000
	// firstSuspicion is how long a subject stays a suspect. It doubles with each further failure.
	firstSuspicion = 5 * time.Minute
	// trialTime is how long a trial is expected to take at most.
	trialTime = 2 * time.Second
)

// NewPanel returns a Panel whose times are shortened by the given factor.
func NewPanel(f speed.Factor) *Panel {
	suspects, _ := simplelru.NewLRU[suspectKey, suspect](maxSuspects, nil) // The size is positive.
	return &Panel{speed: f, suspects: suspects}
}

// A Check is what a request asks of one Breaker.
type Check struct {
	Breaker *Breaker
	Subject string
	// Preferred requests get a probe shortly before the others would.
	Preferred bool
	// FreeTrial makes a trial pass even if the budget is used up.
	FreeTrial bool
	// Exempt requests always pass. Their outcome still counts.
	Exempt bool
}

func (c Check) suspectKey() suspectKey { return suspectKey{breaker: c.Breaker, subject: c.Subject} }

// Admit returns a Permit if every Breaker lets the request pass now. Otherwise it uses up no probe
// and no trial, and returns the TrippedError that lasts longest.
func (p *Panel) Admit(checks ...Check) (*Permit, *TrippedError) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var longest *TrippedError
	passes := make([]pass, len(checks))
	for i, check := range checks {
		check.Breaker.tripIfFailing(p) // It may have reached MinRequests since its last failure.
		passes[i] = pass{Check: check, kind: p.passFor(check), epoch: check.Breaker.epoch}
		if passes[i].kind != noPass {
			continue
		}
		tripped := p.trippedError(check)
		if longest == nil || tripped.Until.After(longest.Until) {
			longest = tripped
		}
	}
	if longest != nil {
		return nil, longest
	}
	for i := range passes {
		p.take(&passes[i])
	}
	return &Permit{panel: p, passes: passes}, nil
}

func (p *Panel) passFor(c Check) passKind {
	b := c.Breaker
	now := time.Now()
	switch {
	case !b.isTripped:
		return ordinaryPass
	case c.Exempt:
		return freePass
	case !now.Before(b.probeTime(c.Preferred)):
		return probePass
	case b.trials == nil, now.Before(b.heldUntil), p.isSuspect(c):
		return noPass
	case c.FreeTrial:
		return freePass
	case b.trials.hasTrial(p.speed):
		return trialPass
	}
	return noPass
}

func (p *Panel) trippedError(c Check) *TrippedError {
	b := c.Breaker
	e := &TrippedError{Cause: b.cause, Quotable: b.cause, Until: b.probeTime(c.Preferred), changed: b.changed}
	if b.policy.HasPrivateCauses {
		own, _ := p.suspects.Get(c.suspectKey())
		e.Quotable = own.cause
	}
	now := time.Now()
	if now.Before(b.verdictAt) && b.verdictAt.Before(e.Until) && !now.Before(b.heldUntil) && !p.isSuspect(c) {
		e.Until = b.verdictAt
		e.AwaitsTrial = true
	}
	return e
}

func (p *Panel) take(granted *pass) {
	b := granted.Breaker
	b.requests++
	switch granted.kind {
	case probePass:
		b.probes++
		b.scheduleProbe(p)
		granted.probe = b.probes
	case trialPass:
		b.trials.used++
		b.verdictAt = time.Now().Add(p.speed.Real(trialTime))
		p.suspectUntil(granted.Check, time.Now().Add(p.speed.Real(firstSuspicion)))
	}
}

func (p *Panel) isSuspect(c Check) bool {
	s, _ := p.suspects.Get(c.suspectKey())
	return time.Now().Before(s.until)
}

func (p *Panel) suspectUntil(c Check, until time.Time) {
	s, _ := p.suspects.Get(c.suspectKey())
	s.until = until
	p.suspects.Add(c.suspectKey(), s)
}

func (p *Panel) suspectAfterFailure(c Check, cause error) {
	s, _ := p.suspects.Get(c.suspectKey())
	s.until = time.Now().Add(p.speed.Real(firstSuspicion << min(s.failures, 6)))
	s.failures++
	s.cause = cause
	p.suspects.Add(c.suspectKey(), s)
}

// Hold trips a Breaker, and lets nothing pass for d.
func (p *Panel) Hold(b *Breaker, d time.Duration, cause error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	b.cause = cause
	b.trip(p)
	until := time.Now().Add(p.speed.Real(d))
	if until.After(b.heldUntil) {
		b.heldUntil = until
		b.epoch++
	}
}

// IsFailing reports whether enough requests in a row have failed to trip a Breaker. A hold alone
// does not count.
func (p *Panel) IsFailing(b *Breaker) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return b.isFailing()
}

// A TrippedError says why a request may not pass now.
type TrippedError struct {
	// Cause is the Breaker's last failure.
	Cause error
	// Quotable is the failure that the request's caller may be shown. It is Cause, unless causes are
	// private. Then it is the subject's own last failure, or nil if it has none since its last success.
	Quotable error
	// Until is the time of the next probe, unless AwaitsTrial is set.
	Until time.Time
	// AwaitsTrial means that the subject has not failed, and that another one's trial may reset
	// the Breaker by Until.
	AwaitsTrial bool

	changed <-chan struct{}
}

func (e *TrippedError) Error() string { return "a circuit breaker is tripped" }

// Wait blocks until it is worth asking again, or ctx ends.
func (e *TrippedError) Wait(ctx context.Context) error {
	select {
	case <-time.After(time.Until(e.Until)):
	case <-e.changed:
	case <-ctx.Done():
	}
	return ctx.Err()
}
