package transport

import (
	"context"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/breaker"
	"github.com/stackit-machinery/machinery/internal/wire/pacer"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A ticket is all that one request needs to be sent. It holds a slot.
type ticket struct {
	breakers breakers
	permit   *breaker.Permit
	turn     pacer.Turn
	slot     slotKey
	token    tokenLease
}

// breakers are those that one request must pass. See the types that own them.
type breakers struct {
	outage     *breaker.Breaker
	failures   *breaker.Breaker
	rejections *breaker.Breaker
	*operation
}

var (
	// errStaleRead makes Retry start over at once, without counting an attempt.
	errStaleRead = errors.New("the write was held back, so what was read before it is out of date")

	errPermitExpired = errors.New("a circuit breaker has tripped while the request waited")
	errNoSlot        = errors.New("no slot is free")
)

// admit waits for the breakers, and then for the pacer and a slot. It returns a [*fetchPendingError]
// if the request must first wait for a token.
func (p *Pipeline) admit(ctx context.Context, loop *retryLoop, req Request) (*ticket, error) {
	start := time.Now()
	defer func() { loop.addThrottled(ctx, time.Since(start)) }()
	t := &ticket{
		breakers: p.breakersOf(req),
		slot:     slotKey{tenant: p.tenant, lane: laneOf(req)},
	}
	wasHeld := false
	for {
		err := p.takePermit(ctx, loop, req, t)
		if err == nil && wasHeld && loop.needsFreshRead {
			loop.reserve(req, t.permit)
			return nil, errStaleRead
		}
		if err == nil {
			err = p.queue(ctx, loop, req, t)
		}
		if errors.Is(err, errPermitExpired) {
			continue
		}
		tripped, ok := errors.AsType[*breaker.TrippedError](err)
		if !ok {
			return t, err
		}
		if !p.isWorthWaiting(ctx, loop, tripped) {
			return nil, withheldBy(tripped)
		}
		if err := tripped.Wait(ctx); err != nil {
			return nil, err
		}
		wasHeld = true
	}
}

func (p *Pipeline) breakersOf(req Request) breakers {
	return breakers{
		outage:     p.gate.outages[laneOf(req)],
		failures:   p.tenant.failures[laneOf(req)],
		rejections: p.tenant.credential.rejections[req.Service],
		operation:  p.tenant.operation(req.Name),
	}
}

// takePermit sets t.permit, or returns a [*breaker.TrippedError].
func (p *Pipeline) takePermit(ctx context.Context, loop *retryLoop, req Request, t *ticket) error {
	t.permit = loop.takeReserved(req)
	if t.permit != nil {
		return nil
	}
	b := t.breakers
	route := req.route()
	// The best probe for an outage needs no new token, and comes from a tenant that is not broken itself.
	isGoodProbe := p.tenant.credential.tokens.hasToken(req.Service) && !p.gate.panel.IsFailing(b.failures)
	permit, tripped := p.gate.panel.Admit(
		breaker.Check{Breaker: b.outage, Subject: p.tenant.name, Preferred: isGoodProbe},
		breaker.Check{Breaker: b.failures, Subject: route},
		breaker.Check{Breaker: b.rejections, Subject: p.tenant.name},
		breaker.Check{Breaker: b.rateLimited},
		// A write always gets a first attempt. Otherwise a clean-up that meets the same protected
		// resources in each pass would never reach those behind them.
		breaker.Check{Breaker: b.forbidden, Subject: route, FreeTrial: t.slot.isWrite, Exempt: HasOptionalAccess(ctx)},
	)
	if tripped != nil {
		return tripped
	}
	t.permit = permit
	return nil
}

const (
	// maxCredentialWait is how long a request waits while the credential is refused. That seldom
	// mends itself, so the caller should learn of it soon.
	maxCredentialWait = 2 * time.Second
	// probeTime is what a caller that waits to probe must have left by then, or else half of its
	// time. A probe that its deadline cuts short counts as failed, and delays the recovery.
	probeTime = time.Second
)

func (p *Pipeline) isWorthWaiting(ctx context.Context, loop *retryLoop, tripped *breaker.TrippedError) bool {
	if errors.Is(tripped.Cause, sentinel.ErrForbidden) && !tripped.AwaitsTrial {
		return false
	}
	latest := loop.deadline
	if errors.Is(tripped.Cause, sentinel.ErrUnauthenticated) {
		latest = earlier(latest, time.Now().Add(p.speed.Real(maxCredentialWait)))
	}
	if deadline, ok := ctx.Deadline(); ok {
		latest = earlier(latest, deadline.Add(-min(probeTime, time.Until(deadline)/2)))
	}
	return !tripped.Until.After(latest)
}

// queue completes a ticket that has its permit. If it fails, it returns the permit.
func (p *Pipeline) queue(ctx context.Context, loop *retryLoop, req Request, t *ticket) error {
	start := time.Now()
	err := p.awaitTurn(ctx, req, t)
	if err != nil {
		t.permit.Return()
	}
	// Queueing is the client's own choice, so it does not use up the time for retries.
	loop.extend(time.Since(start))
	return err
}

// awaitTurn gets a turn and a slot at the same moment. It never holds one while it waits for the
// other: the slots would override the pacer's order, or the turns would pile up into a burst.
func (p *Pipeline) awaitTurn(ctx context.Context, req Request, t *ticket) (err error) {
	slots := p.gate.slots
	startInSlot := func() error {
		err := p.start(ctx, req, t)
		if err != nil {
			slots.release(t.slot)
		}
		return err
	}
	startIfSlotIsFree := func() error {
		if !slots.tryTake(t.slot) {
			return errNoSlot
		}
		return startInSlot()
	}
	priority := pacer.Priority{Urgent: t.slot.isWrite, Began: TallyOf(ctx).began()}
	for {
		t.turn, err = p.gate.pacer.Wait(ctx, priority, startIfSlotIsFree)
		if !errors.Is(err, errNoSlot) {
			return err
		}
		if err := slots.take(ctx, t.slot); err != nil {
			return err
		}
		t.turn, err = p.gate.pacer.Try(startInSlot)
		if !errors.Is(err, pacer.ErrBusy) {
			return err
		}
		slots.release(t.slot)
	}
}

// start makes the last checks, without blocking. They come after the queue, or a long one would
// drain into an outage. A request that fails them uses up no turn.
func (p *Pipeline) start(ctx context.Context, req Request, t *ticket) (err error) {
	if !t.permit.IsValid() {
		return errPermitExpired
	}
	t.token, err = p.tenant.credential.tokens.lease(req.Service, func() (*accessToken, error) {
		return p.fetchToken(context.WithoutCancel(ctx))
	})
	return err
}
