package transport

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/pacer"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// errPaused means that the process yields to others: see [pacer.Yield].
var errPaused = errors.New("the client is pausing after HTTP 429 Too Many Requests")

// Pause returns for how long the process yields after a 429 from the API of a kind.
func (p *Pipeline) Pause(k *kind.Kind) time.Duration { return p.pause(serviceOf(k)).Length }

func (p *Pipeline) pause(service Service) pacer.Pause {
	yield, ok := p.gate.yields[service]
	if !ok {
		return pacer.Pause{}
	}
	return yield.Pause()
}

// endOfCall returns when a call that does not block must end while the process yields. Its requests can
// each wait for RetryTimeout otherwise, which adds up.
func (p *Pipeline) endOfCall(ctx context.Context) time.Time {
	return TallyOf(ctx).began().Add(p.options.RetryTimeout)
}

// lastStart returns the latest time at which a loop's next attempt is worth waiting for.
func (p *Pipeline) lastStart(ctx context.Context, loop *retryLoop) time.Time {
	if isBlocking(ctx) || !p.pause(loop.service).IsLong {
		return loop.deadline
	}
	return earlier(loop.deadline, p.endOfCall(ctx))
}

// refusedTenantsDelay lets the other tenants go first after a pause. A tenant that is always refused
// could otherwise begin the next pause before any of them is served.
const refusedTenantsDelay = 100 * time.Millisecond

// sitOutPause waits for the end of the pause, if the caller has the time.
func (p *Pipeline) sitOutPause(ctx context.Context, loop *retryLoop) (wasLong bool, _ error) {
	pause := p.pause(loop.service)
	if !pause.IsLong {
		// This is no more than a queue.
		loop.extend(pause.Left)
		return false, batch.Sleep(ctx, pause.Left)
	}
	p.recordOverload(loop.service)
	if p.tenant.refusals[loop.service].isOpen() {
		pause.Left += p.options.Speed.Real(refusedTenantsDelay)
	}
	latest := leavingProbeTime(ctx, p.lastStart(ctx, loop))
	if time.Until(latest) < pause.Left {
		return true, p.withheldByPause(loop.service)
	}
	return true, batch.Sleep(ctx, pause.Left)
}

// awaitTurnInTime is awaitTurn, limited by the call's deadline.
func (p *Pipeline) awaitTurnInTime(ctx context.Context, req Request, t *ticket) error {
	if !p.gate.pacer.IsBusy() {
		return p.awaitTurn(ctx, req, t)
	}
	return p.queue(ctx, req.Service, func(ctx context.Context) error { return p.awaitTurn(ctx, req, t) })
}

// Queue runs a wait behind other requests to a kind's API. Those may be held for as long as the process
// yields, so the wait of a call that does not block then ends at its deadline, with ErrRateLimited.
func (p *Pipeline) Queue(ctx context.Context, k *kind.Kind, wait func(context.Context) error) error {
	return p.queue(ctx, serviceOf(k), wait)
}

func (p *Pipeline) queue(ctx context.Context, service Service, wait func(context.Context) error) error {
	// Without a long pause this is the process's own queue.
	mayEnd := func() bool { return p.pause(service).IsLong }
	wasCutShort, err := p.waitInTime(ctx, mayEnd, wait)
	if wasCutShort {
		return p.withheldByPause(service)
	}
	return err
}

// AwaitOthers is [Pipeline.Queue] for a wait on other callers' work, such as for a lock. That work can use
// either API. It can include this caller's own write, which is not cut short once it has been sent.
func (p *Pipeline) AwaitOthers(ctx context.Context, wait func(context.Context) error) error {
	ctx = WithOwnTally(ctx)
	mayEnd := func() bool { return p.pause(p.mostLimited()).IsLong && !TallyOf(ctx).isWriting() }
	wasCutShort, err := p.waitInTime(ctx, mayEnd, wait)
	if wasCutShort {
		return p.withPause(p.mostLimited(), &Error{Kinds: []error{sentinel.ErrRateLimited}, Cause: errPaused})
	}
	return err
}

// mostLimited returns the API with the longer pause.
func (p *Pipeline) mostLimited() Service {
	if p.pause(LoadBalancer).Length > p.pause(IaaS).Length {
		return LoadBalancer
	}
	return IaaS
}

// waitInTime cancels the wait of a call that does not block, once its deadline has passed and mayEnd is true.
func (p *Pipeline) waitInTime(ctx context.Context, mayEnd func() bool, wait func(context.Context) error) (wasCutShort bool, _ error) {
	if isBlocking(ctx) {
		return false, wait(ctx)
	}
	limited, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	var endIfAllowed func()
	endIfAllowed = func() {
		if mayEnd() {
			cancel(errPaused)
		} else if limited.Err() == nil {
			time.AfterFunc(p.options.Speed.Real(time.Second), endIfAllowed)
		}
	}
	// A call that is overdue already may still take what is free.
	overdue := time.AfterFunc(max(time.Until(p.endOfCall(ctx)), time.Millisecond), endIfAllowed)
	defer overdue.Stop()
	err := wait(limited)
	return errors.Is(err, context.Canceled) && errors.Is(context.Cause(limited), errPaused), err
}

func (p *Pipeline) withheldByPause(service Service) error {
	return p.withPause(service, withheld(sentinel.ErrRateLimited, errPaused.Error()))
}

// withPause asks a caller that the rate limit has stopped to wait for as long as the process yields.
func (p *Pipeline) withPause(service Service, err error) error {
	if !errors.Is(err, sentinel.ErrRateLimited) {
		return err
	}
	pause := p.pause(service)
	return withRetryAfter(err, cmp.Or(pause.Left, pause.Length))
}
