// Package breaker has circuit breakers. It knows nothing of HTTP, and runs no goroutine.
//
// A [Breaker] lets all requests pass until several in a row have failed. It is then tripped,
// and lets two kinds of request pass, whose success resets it:
//
//   - A probe is any request. Probes pass one at a time, at growing intervals.
//   - A trial is a request for a subject, such as a URL, that has not failed itself. Trials tell
//     an outage from a few broken subjects. They pass at once, while their budget lasts.
//
// A request usually depends on several breakers. Their [Panel] admits it to all or to none.
package breaker

import (
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// LongestDelay is the longest time between two probes, and so how long a recovery can go unnoticed.
const LongestDelay = 25 * time.Second

// A Policy says when a Breaker trips and resets.
type Policy struct {
	// TripAfter is the number of failures in a row that trip it.
	TripAfter int
	// MinRequests is how many requests must also have passed since the last success. Those that
	// are still under way count, so a burst does not have to fail as a whole.
	MinRequests int
	// NeedsTwoSubjects keeps the failures of a single subject from tripping it.
	NeedsTwoSubjects bool
	// HasPrivateCauses keeps one subject from learning why another has failed.
	HasPrivateCauses bool
	// FirstDelay is the time until the first probe. It doubles with each, up to [LongestDelay].
	FirstDelay time.Duration
	// ExtraProbes is how many more probes must succeed, one after the other, once one has.
	ExtraProbes int
}

// A Breaker is used through one Panel, whose lock guards it.
type Breaker struct {
	policy Policy
	trials *TrialBudget
	linked []*Breaker

	// These describe the time since the last success.
	requests       int
	failures       int
	firstSubject   string
	hasTwoSubjects bool
	cause          error

	isTripped bool
	// epoch grows with each trip and each hold. A request from an earlier one says nothing
	// about the service's present state.
	epoch int
	// changed is closed and replaced when a request may pass sooner than it was told.
	changed chan struct{}

	probes          int
	probesSucceeded int
	nextProbe       time.Time
	// headStart is how long before nextProbe a preferred request may probe.
	headStart time.Duration
	// verdictAt is when the latest trial should have ended.
	verdictAt time.Time
	// heldUntil is the end of a pause that the service has asked for.
	heldUntil time.Time
}

// New returns a Breaker. If trials is nil, it allows none.
func New(policy Policy, trials *TrialBudget) *Breaker {
	return &Breaker{policy: policy, trials: trials}
}

// Link is for Breakers that one outage is likely to hit together. When one trips, so do the others,
// with a probe due at once. Each then costs one request to check, and not a burst of its own.
func Link(breakers ...*Breaker) {
	for _, b := range breakers {
		b.linked = breakers
	}
}

func (b *Breaker) isFailing() bool {
	if b.policy.NeedsTwoSubjects && !b.hasTwoSubjects {
		return false
	}
	return b.failures >= b.policy.TripAfter && b.requests >= b.policy.MinRequests
}

func (b *Breaker) probeTime(isPreferred bool) time.Time {
	at := b.nextProbe
	if isPreferred {
		at = at.Add(-b.headStart)
	}
	if b.heldUntil.After(at) {
		return b.heldUntil
	}
	return at
}

func (b *Breaker) scheduleProbe(p *Panel) {
	delay := min(LongestDelay, b.policy.FirstDelay<<min(b.probes, 16))
	jitter := p.Jitter.Below(delay / 20)
	b.nextProbe = time.Now().Add(p.speed.Real(delay - jitter))
	b.headStart = p.speed.Real(delay / 20)
}

func (b *Breaker) probeNow() {
	b.nextProbe = time.Now()
	b.wakeWaiters()
}

func (b *Breaker) wakeWaiters() {
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *Breaker) trip(p *Panel) {
	if b.isTripped {
		return
	}
	b.isTripped = true
	b.epoch++
	b.changed = make(chan struct{})
	b.probes = 0
	b.probesSucceeded = 0
	b.scheduleProbe(p)
}

func (b *Breaker) failed(subject string, cause error, p *Panel) {
	if b.failures == 0 {
		b.firstSubject = subject
	}
	b.failures++
	b.hasTwoSubjects = b.hasTwoSubjects || subject != b.firstSubject
	b.cause = cause
	b.probesSucceeded = 0
	b.tripIfFailing(p)
}

func (b *Breaker) tripIfFailing(p *Panel) {
	if b.isTripped || !b.isFailing() {
		return
	}
	b.trip(p)
	for _, other := range b.linked {
		if !other.isTripped {
			other.cause = b.cause
			other.trip(p)
			other.probeNow()
		}
	}
}

func (b *Breaker) succeeded() {
	b.requests = 0
	b.failures = 0
	b.hasTwoSubjects = false
	if !b.isTripped {
		return
	}
	if b.probesSucceeded < b.policy.ExtraProbes {
		b.probesSucceeded++
		b.probes = 0
		b.probeNow()
		return
	}
	b.isTripped = false
	b.wakeWaiters()
	if b.trials != nil {
		b.trials.used = 0
	}
}

// A TrialBudget bounds the trials of the Breakers that share it, and so what an outage costs in
// all. It is refilled when one of them resets.
type TrialBudget struct {
	Size int
	// RegainEvery, if set, is the time after which it regains one trial.
	RegainEvery time.Duration

	used       int
	regainedAt time.Time
}

func (t *TrialBudget) hasTrial(f speed.Factor) bool {
	if t.RegainEvery > 0 {
		regained := int(time.Since(t.regainedAt) / f.Real(t.RegainEvery))
		if regained > 0 {
			t.used = max(0, t.used-regained)
			t.regainedAt = time.Now()
		}
	}
	return t.used < t.Size
}
