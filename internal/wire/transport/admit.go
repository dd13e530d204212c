package transport

import (
	"context"
	"errors"
	"net/http"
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
	// staleAt, if set, is when the request has queued for too long to rest on an earlier read.
	staleAt time.Time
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
	errStaleRead = errors.New("a request was held back, so what was read before it is out of date")

	errPermitExpired = errors.New("what admitted the request has changed while it waited")
	errNoSlot        = errors.New("no slot is free")
)

// untilAdmitted calls start again whenever a breaker, a pause or a token fetch has held it back, once
// that is over. wasHeld says that a breaker or a long pause has.
func (p *Pipeline) untilAdmitted(ctx context.Context, loop *retryLoop, start func(wasHeld bool) error) error {
	wasHeld := false
	for {
		err := start(wasHeld)
		pending, isPending := errors.AsType[*fetchPendingError](err)
		tripped, isTripped := errors.AsType[*breaker.TrippedError](err)
		if isTripped {
			p.recordTrip(loop.service, tripped)
		}
		waitingSince := time.Now()
		switch {
		case errors.Is(err, errPermitExpired):
			continue
		case isPending:
			_, err = pending.fetch.await(ctx)
			p.allowForSpeed(loop, waitingSince)
		case errors.Is(err, errPaused):
			var wasLong bool
			wasLong, err = p.sitOutPause(ctx, loop)
			loop.addThrottled(ctx, time.Since(waitingSince))
			wasHeld = wasHeld || wasLong
		case !isTripped:
			return err
		case p.isWorthWaiting(ctx, loop, tripped):
			err = tripped.Wait(ctx)
			loop.addThrottled(ctx, time.Since(waitingSince))
			wasHeld = true
		default:
			return withheldBy(tripped)
		}
		if err != nil {
			return err
		}
	}
}

// maxDeleteQueueTime is how long a delete may wait for the pacer before its read is repeated.
const maxDeleteQueueTime = 10 * time.Second

// staleAt returns when a request that is about to queue must go back to its read, or zero for never.
//
// Once is enough, because the pacer serves that read only when no write is waiting. A delete that
// waits only for a slot never goes back: its repeat would wait as long again.
func (p *Pipeline) staleAt(loop *retryLoop, req Request) time.Time {
	if !loop.needsFreshRead || req.Method != http.MethodDelete || loop.hasQueuedTooLong || !p.gate.pacer.IsBusy() {
		return time.Time{}
	}
	return time.Now().Add(p.options.Speed.Real(maxDeleteQueueTime))
}

// admit passes the breakers, and then waits for the pacer and a slot.
func (p *Pipeline) admit(ctx context.Context, loop *retryLoop, req Request, wasHeld bool) (*ticket, error) {
	t := &ticket{
		breakers: p.breakersOf(req),
		slot:     slotKey{tenant: p.tenant, lane: laneOf(req)},
	}
	if p.pause(req.Service).Left > 0 {
		return nil, errPaused
	}
	if err := p.takePermit(ctx, loop, req, t); err != nil {
		return nil, err
	}
	if wasHeld && loop.needsFreshRead {
		loop.reserved = t.permit
		loop.reservedRoute = req.route()
		return nil, errStaleRead
	}
	start := time.Now()
	t.staleAt = p.staleAt(loop, req)
	err := p.awaitTurnInTime(ctx, req, t)
	if errors.Is(err, errStaleRead) {
		loop.hasQueuedTooLong = true
	}
	if err != nil {
		t.permit.Return()
	}
	// Queueing is the client's own choice, so it does not use up the time for retries.
	loop.extend(time.Since(start))
	loop.addThrottled(ctx, time.Since(start))
	return t, err
}

func (p *Pipeline) breakersOf(req Request) breakers {
	return breakers{
		outage:     p.gate.outages[laneOf(req)],
		failures:   p.tenant.failures[laneOf(req)],
		rejections: p.tenant.credential.rejections[req.Service],
		operation:  p.tenant.operation(req.operationKey()),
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
	latest := p.lastStart(ctx, loop)
	if errors.Is(tripped.Cause, sentinel.ErrUnauthenticated) {
		latest = earlier(latest, time.Now().Add(p.options.Speed.Real(maxCredentialWait)))
	}
	return !tripped.Until.After(leavingProbeTime(ctx, latest))
}

// leavingProbeTime moves the end of a wait forward, if the caller would not have probeTime left by then.
func leavingProbeTime(ctx context.Context, latest time.Time) time.Time {
	deadline, ok := ctx.Deadline()
	if !ok {
		return latest
	}
	return earlier(latest, deadline.Add(-min(probeTime, time.Until(deadline)/2)))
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
	if !t.permit.IsValid() || p.isNeedless(req) {
		return errPermitExpired
	}
	if p.pause(req.Service).Left > 0 {
		return errPaused
	}
	if !t.staleAt.IsZero() && time.Now().After(t.staleAt) {
		return errStaleRead
	}
	t.token, err = p.tenant.credential.tokens.lease(req.Service, func() (*accessToken, error) {
		return p.fetchToken(context.WithoutCancel(ctx))
	})
	return err
}
