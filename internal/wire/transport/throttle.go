package transport

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/wire/breaker"
	"github.com/stackit-machinery/machinery/internal/wire/pacer"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A throttle decides when a request starts: the circuit breakers hold it during an outage,
// the pacers keep it within the rate limit, and the slots bound the requests in flight.
type throttle struct {
	services map[Service]*serviceBreakers
	// configured has the rate that the user has set, if any. learned follows the 429s.
	configured, learned *pacer.Pacer
	slots               slotPool
	speed               speed.Factor
}

// serviceBreakers are those of one API.
type serviceBreakers struct {
	// reads and writes are apart. When only writes fail, the read that comes before each must
	// not pass for a recovery.
	reads, writes breaker.Breaker
	// credential trips while this API's requests are unauthenticated. The other API may still
	// accept the token.
	credential breaker.Breaker
	// role stands in for a breaker while this API's requests are forbidden.
	role forbiddenLog
}

func (s *serviceBreakers) of(req Request) *breaker.Breaker {
	if req.Method == http.MethodGet {
		return &s.reads
	}
	return &s.writes
}

// route tells a request from those for other resources or operations.
func (r Request) route() string { return r.Method + " " + r.URL }

func newThrottle(o Options) *throttle {
	t := &throttle{
		services:   map[Service]*serviceBreakers{IaaS: {}, LoadBalancer: {}},
		configured: pacer.Fixed(o.Speed.Rate(o.RequestsPerSecond)), learned: &cmp.Or(o.Gate, &Gate{}).pacer,
		slots: newSlotPool(o.MaxInFlight), speed: o.Speed,
	}
	t.learned.SetSpeed(o.Speed)
	trials := &breaker.Trials{}
	for _, s := range t.services {
		s.reads.Trials, s.writes.Trials = trials, trials
		s.reads.Speed, s.writes.Speed, s.credential.Speed, s.role.speed = o.Speed, o.Speed, o.Speed, o.Speed
	}
	return t
}

// passes are a request's permissions from both of its breakers.
type passes struct {
	credential, service               breaker.Pass
	credentialBreaker, serviceBreaker *breaker.Breaker
}

func (p passes) areValid() bool {
	return p.credentialBreaker.IsValid(p.credential) && p.serviceBreaker.IsValid(p.service)
}

// giveBack is for a request that was not sent, or whose token had merely ended. A probe that is
// lost delays the recovery by a whole interval.
func (p passes) giveBack() {
	p.credentialBreaker.Return(p.credential)
	p.serviceBreaker.Return(p.service)
}

func (t *throttle) wrap(next handler) handler {
	return func(ctx context.Context, state *retryState, req Request) (reply, error) {
		p, turn, err := t.await(ctx, state, req)
		if err != nil {
			return reply{}, err
		}
		defer t.slots.of(req.Service).release()
		// This is asked last, or a long queue would drain into the refusals.
		if err := t.services[req.Service].role.check(req); err != nil && !HasOptionalAccess(ctx) {
			p.giveBack()
			return reply{}, err
		}
		sentAt := time.Now()
		r, err := next(ctx, state, req)
		// A request is no faster than life, so it must not use up a time for retries that is.
		took := time.Since(sentAt)
		state.deadline = state.deadline.Add(took - t.speed.Real(took))
		t.record(ctx, req, p, turn, r, err)
		return r, err
	}
}

// await returns holding a slot.
func (t *throttle) await(ctx context.Context, state *retryState, req Request) (passes, pacer.Turn, error) {
	start := time.Now()
	defer func() { state.addThrottled(ctx, time.Since(start)) }()
	for {
		p, err := t.awaitBreakers(ctx, state, req)
		if err != nil {
			return p, pacer.Turn{}, err
		}
		// Queueing is the client's own choice, so it does not use up the time for retries.
		queuedAt := time.Now()
		turn, started, err := t.awaitTurn(ctx, req, p)
		if !started {
			p.giveBack()
		}
		if state.deadline = state.deadline.Add(time.Since(queuedAt)); started || err != nil {
			return p, turn, err
		}
	}
}

var (
	// errStaleRead makes Retry start over at once, without counting an attempt.
	errStaleRead  = errors.New("the write was held back, so what was read before it is out of date")
	errBackingOff = errors.New("the client is backing off after failed requests")
)

// maxCredentialWait is how long a request waits while the credential is refused. That seldom
// mends itself, so the caller should learn of it soon.
const maxCredentialWait = 2 * time.Second

// probeTime is what a caller that waits to probe must have left by then, or else half of its
// time. A probe that its deadline cuts short counts as failed, and delays the recovery.
const probeTime = time.Second

func (t *throttle) awaitBreakers(ctx context.Context, state *retryState, req Request) (p passes, err error) {
	if state.reserved != nil {
		p, state.reserved = *state.reserved, nil
		return p, nil
	}
	breakers := t.services[req.Service]
	p.credentialBreaker, p.serviceBreaker = &breakers.credential, breakers.of(req)
	lastProbe := state.lastStart(ctx)
	if deadline, limited := ctx.Deadline(); limited {
		lastProbe = earlier(lastProbe, deadline.Add(-min(probeTime, time.Until(deadline)/2)))
	}
	var waited, waitedForCredential bool
	if p.credential, waitedForCredential, err = p.credentialBreaker.Wait(ctx, "", earlier(lastProbe, time.Now().Add(t.speed.Real(maxCredentialWait)))); err == nil {
		p.service, waited, err = p.serviceBreaker.Wait(ctx, req.route(), lastProbe)
	}
	if err != nil {
		p.giveBack()
	}
	if tripped, ok := errors.AsType[*breaker.TrippedError](err); ok {
		return p, backingOff(tripped)
	}
	if err == nil && (waited || waitedForCredential) && state.writeNeedsFreshRead {
		state.reserved = &p
		return p, errStaleRead
	}
	return p, err
}

// awaitTurn waits for the pacers and a slot. It returns false if a breaker has tripped
// meanwhile, or a long queue would drain into the outage.
func (t *throttle) awaitTurn(ctx context.Context, req Request, p passes) (turn pacer.Turn, started bool, err error) {
	priority := pacer.Priority{Urgent: req.Method != http.MethodGet, Began: TallyOf(ctx).began()}
	slots, hasSlot := t.slots.of(req.Service), false
	setSlot := func(wanted bool) bool {
		if wanted && !hasSlot {
			hasSlot = slots.tryAcquire()
		} else if !wanted && hasSlot {
			slots.release()
			hasSlot = false
		}
		return hasSlot
	}
	for {
		var done func(started bool)
		if done, err = t.configured.Reserve(ctx, priority); err == nil {
			// Nobody holds a slot while waiting for a turn, or the slots would decide the order.
			setSlot(!t.learned.IsBusy())
			turn, started, err = t.learned.Wait(ctx, priority, func() bool { return setSlot(p.areValid()) })
			done(started)
		}
		if started || err != nil || !p.areValid() {
			setSlot(started)
			return turn, started, err
		}
		if err := slots.acquire(ctx); err != nil {
			return turn, false, err
		}
		hasSlot = true
		setSlot(!t.configured.IsBusy())
	}
}

// maxHold bounds how long one Retry-After header can stop every caller.
const maxHold = 15 * time.Minute

// record tells the breakers and the pacer what became of a request.
func (t *throttle) record(ctx context.Context, req Request, p passes, turn pacer.Turn, r reply, err error) {
	breakers := t.services[req.Service]
	failure, _ := errors.AsType[*Error](err)
	switch {
	case ctx.Err() != nil && r.status == 0:
		// A service that swallows requests shows only as expired deadlines.
		if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
			p.serviceBreaker.Failed(p.service, err)
		}
	case errors.Is(err, errNoToken) && Transient(err):
		// A key chooses its token endpoint, so that must not slow the pacer, which other keys share.
		p.serviceBreaker.Failed(p.service, err)
		t.honourRetryAfter(breakers, failure, err)
	case Transient(err) && !errors.Is(err, errTooLarge):
		// A 429 is an outage only if it keeps coming however far the rate is cut. If other
		// requests are served at that rate meanwhile, further cuts would only slow those.
		isOutage := !errors.Is(err, sentinel.ErrRateLimited) || p.serviceBreaker.IsFailing() && t.learned.IsRateProven()
		if isOutage || t.learned.Refused(turn) {
			p.serviceBreaker.Failed(p.service, err)
		}
		t.honourRetryAfter(breakers, failure, err)
	case errors.Is(err, sentinel.ErrUnauthenticated):
		if failure != nil && failure.tokenHadWorked {
			p.giveBack()
		} else {
			p.credentialBreaker.Failed(p.credential, err)
		}
	default:
		if failure != nil && failure.Is(sentinel.ErrForbidden) {
			breakers.role.forbidden(req, failure)
		} else {
			breakers.role.allowed()
		}
		t.learned.Served(turn)
		p.credentialBreaker.Succeeded(p.credential)
		p.serviceBreaker.Succeeded(p.service)
	}
}

func (t *throttle) honourRetryAfter(breakers *serviceBreakers, failure *Error, err error) {
	if failure == nil || failure.RetryAfter == 0 {
		return
	}
	pause := t.speed.Real(min(failure.RetryAfter, maxHold))
	breakers.reads.Hold(pause, err)
	breakers.writes.Hold(pause, err)
}

// backingOff returns the error for a request that a breaker does not let pass in time.
func backingOff(tripped *breaker.TrippedError) *Error {
	e := &Error{Kinds: []error{sentinel.ErrUnavailable}, RetryAfter: tripped.RetryAfter, Cause: errBackingOff}
	if failure, ok := errors.AsType[*Error](tripped.Cause); ok {
		e.Status, e.Message = failure.Status, failure.Message
		if sentinel.IsAny(failure, sentinel.ErrRateLimited, sentinel.ErrUnauthenticated) {
			e.Kinds = failure.Kinds
		}
	}
	return e
}
