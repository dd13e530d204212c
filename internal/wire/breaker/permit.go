package breaker

import (
	"slices"
	"time"
)

// A Permit lets one request pass several Breakers, and tells them how it ended. A probe or a trial
// is used up unless the Permit is returned.
type Permit struct {
	panel  *Panel
	passes []pass
}

// A pass is the part of a Permit that is for one Breaker.
type pass struct {
	Check
	kind  passKind
	epoch int
	// probe is the number of a probe, from 1.
	probe int
}

type passKind int

const (
	noPass passKind = iota
	// ordinaryPass is from a Breaker that is not tripped. The others are from one that is.
	ordinaryPass
	probePass
	trialPass
	freePass
)

func (p pass) isCurrent() bool { return p.epoch == p.Breaker.epoch }

// each calls f, under the Panel's lock, with the pass for each of the Breakers.
func (p *Permit) each(breakers []*Breaker, f func(pass)) {
	p.panel.mu.Lock()
	defer p.panel.mu.Unlock()
	for _, pass := range p.passes {
		if slices.Contains(breakers, pass.Breaker) {
			f(pass)
		}
	}
}

// IsValid reports whether the request may still go. It may not if a Breaker has tripped since.
func (p *Permit) IsValid() bool {
	p.panel.mu.Lock()
	defer p.panel.mu.Unlock()
	return !slices.ContainsFunc(p.passes, func(pass pass) bool {
		return pass.Breaker.isTripped && !pass.isCurrent() && !pass.Exempt
	})
}

// Succeeded records a success with the given Breakers.
func (p *Permit) Succeeded(breakers ...*Breaker) {
	p.each(breakers, func(pass pass) {
		p.panel.suspects.Remove(pass.suspectKey())
		if pass.isCurrent() {
			pass.Breaker.succeeded()
		}
	})
}

// Failed records a failure with the given Breakers.
func (p *Permit) Failed(cause error, breakers ...*Breaker) {
	p.each(breakers, func(pass pass) {
		if pass.Breaker.trials != nil || pass.Breaker.policy.HasPrivateCauses {
			p.panel.suspectAfterFailure(pass.Check, cause)
		}
		if pass.isCurrent() {
			pass.Breaker.failed(pass.Subject, cause, p.panel)
		}
	})
}

// Return gives back the probes and trials of a request that has shown nothing, so that another can
// go at once. It keeps those of the given Breakers.
func (p *Permit) Return(except ...*Breaker) {
	p.panel.mu.Lock()
	defer p.panel.mu.Unlock()
	for _, pass := range p.passes {
		b := pass.Breaker
		if !b.isTripped || !pass.isCurrent() || slices.Contains(except, b) {
			continue
		}
		switch {
		case pass.kind == probePass && pass.probe == b.probes:
			b.probes--
			b.probeNow()
		case pass.kind == trialPass:
			b.trials.used = max(0, b.trials.used-1)
			p.panel.suspectUntil(pass.Check, time.Time{})
			b.wakeWaiters()
		}
	}
}
