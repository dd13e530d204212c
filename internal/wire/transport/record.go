package transport

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/breaker"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// record tells the breakers and the pacer what became of a request. r is its reply, if it has one.
func (p *Pipeline) record(ctx context.Context, req Request, t *ticket, r reply, err error) {
	b := t.breakers
	failure := asError(err)
	switch {
	case req.isOnlyForToken, errors.Is(err, errNoToken), errors.Is(err, errPermitExpired), failure.tokenHadWorked:
		// The API was not asked, or the token had merely ended.
		t.permit.Return()
	case errors.Is(err, errNoReplyMemory):
		// The API has answered, and the client could not read on.
		t.permit.Return()
	case ctx.Err() != nil && r.status == 0:
		// A service that swallows requests shows only as expired deadlines.
		if hasTimedOut(ctx) {
			t.permit.Failed(err, b.outage, b.failures)
		}
	case errors.Is(err, sentinel.ErrUnauthenticated):
		t.permit.Failed(err, b.rejections)
		t.permit.Return(b.rejections)
	case failure.isOperationLimit:
		t.permit.Succeeded(b.outage, b.failures, b.rejections, b.forbidden)
		t.permit.Failed(err, b.rateLimited)
		hold(p.gate.panel, failure, b.rateLimited)
	case Transient(err) && !TooLarge(err):
		if !errors.Is(err, sentinel.ErrRateLimited) || p.recordRateLimit(t, failure) {
			t.permit.Failed(err, b.outage, b.failures)
		}
		reads := p.tenant.failures[lane{service: req.Service}]
		writes := p.tenant.failures[lane{service: req.Service, isWrite: true}]
		hold(p.gate.panel, failure, reads, writes)
	default:
		p.gate.pacer.Served(t.turn)
		p.gate.yields[req.Service].Served()
		p.gate.served.Add(1)
		TallyOf(ctx).addServed()
		p.tenant.refusals[req.Service].end()
		b.retryAfters.served()
		t.permit.Succeeded(b.outage, b.failures, b.rejections, b.rateLimited)
		if !errors.Is(err, sentinel.ErrForbidden) {
			t.permit.Succeeded(b.forbidden)
		} else if len(req.Body) == 0 {
			// A 403 for a request with a body may be about the body, and so says nothing about the next.
			t.permit.Failed(err, b.forbidden)
		}
	}
}

// recordRateLimit cuts the rate and pauses after a gateway's 429, if that can help. It reports whether the 429
// counts towards an outage, which it does unless the request was sent before the last cut.
func (p *Pipeline) recordRateLimit(t *ticket, failure *Error) (isFailure bool) {
	gate := p.gate
	service := t.slot.service
	// A Retry-After holds only its own tenant. If it keeps coming between successes, though, it
	// is about the rate, which all tenants share.
	if failure.RetryAfter > 0 && !t.breakers.retryAfters.refused() {
		return true
	}
	// If other tenants, or the other API, are served while these keep failing, the limit is not the address's.
	run := p.tenant.refusals[service]
	if run.isItsOwn(gate.served.Load()) {
		return true
	}
	// If other requests are served at this rate while these keep failing, a cut would only slow those.
	keepsFailing := gate.panel.IsFailing(t.breakers.failures) || gate.panel.IsFailing(t.breakers.outage)
	if keepsFailing && gate.pacer.IsRateProven() {
		return true
	}
	hasCut := gate.pacer.Refused(t.turn)
	if hasCut {
		run.addCut(gate.served.Load())
		gate.yields[service].Refused(gate.pacer.Gap())
	}
	if p.pause(service).IsLong {
		p.recordOverload(service)
	}
	return hasCut
}

// A refusalRun follows the gateway's 429s that one tenant has got from one API since that last served it.
type refusalRun struct {
	mu sync.Mutex
	// cuts counts those that have cut the rate.
	cuts int
	// servedBefore is the Gate's count of served requests at the first cut.
	servedBefore int64
}

// futileCuts is after how many cuts a tenant's refusals may be taken for its own.
const futileCuts = 2

func (r *refusalRun) addCut(served int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cuts == 0 {
		r.servedBefore = served
	}
	r.cuts++
}

// isItsOwn reports whether cuts have not helped, although other requests were served meanwhile.
func (r *refusalRun) isItsOwn(served int64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cuts >= futileCuts && served > r.servedBefore
}

func (r *refusalRun) isOpen() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cuts > 0
}

func (r *refusalRun) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.cuts = 0
}

// A retryAfterHistory follows the 429s with a Retry-After that one operation gets.
type retryAfterHistory struct {
	mu          sync.Mutex
	refusedAt   time.Time
	servedSince bool
}

func (h *retryAfterHistory) served() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.servedSince = true
}

// refused records one. It reports whether there was another within a minute, and a success between them.
func (h *retryAfterHistory) refused() (isRecurring bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	isRecurring = h.servedSince && time.Since(h.refusedAt) < time.Minute
	h.refusedAt = time.Now()
	h.servedSince = false
	return isRecurring
}

// maxHold bounds how long one Retry-After header can stop a tenant.
const maxHold = 15 * time.Minute

// hold stops the breakers for as long as the failure's Retry-After asks, if it has one.
func hold(panel *breaker.Panel, failure *Error, breakers ...*breaker.Breaker) {
	if failure.RetryAfter == 0 {
		return
	}
	for _, b := range breakers {
		panel.Hold(b, min(failure.RetryAfter, maxHold), failure)
	}
}

func hasTimedOut(ctx context.Context) bool {
	return errors.Is(context.Cause(ctx), context.DeadlineExceeded)
}
