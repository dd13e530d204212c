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

// callDeadline returns when a call that does not block must end. Its requests can each wait for
// RetryTimeout otherwise, which adds up while the process yields.
func (p *Pipeline) callDeadline(ctx context.Context, loop *retryLoop) (deadline time.Time, ok bool) {
	return TallyOf(ctx).began().Add(p.options.RetryTimeout), !isBlocking(ctx) && p.pause(loop.service).IsLong
}

// lastStart returns the latest time at which a loop's next attempt is worth waiting for.
func (p *Pipeline) lastStart(ctx context.Context, loop *retryLoop) time.Time {
	deadline, ok := p.callDeadline(ctx, loop)
	if ok {
		return earlier(loop.deadline, deadline)
	}
	return loop.deadline
}

// sitOutPause waits for the end of the pause, if the caller has the time.
func (p *Pipeline) sitOutPause(ctx context.Context, loop *retryLoop) (wasLong bool, _ error) {
	pause := p.pause(loop.service)
	if !pause.IsLong {
		// This is no more than a queue.
		loop.extend(pause.Left)
		return false, batch.Sleep(ctx, pause.Left)
	}
	latest := p.lastStart(ctx, loop)
	deadline, ok := ctx.Deadline()
	if ok {
		latest = earlier(latest, deadline)
	}
	if time.Until(latest) < pause.Left {
		return true, p.withheldByPause(loop)
	}
	return true, batch.Sleep(ctx, pause.Left)
}

// awaitTurnInTime is awaitTurn, limited by the call's deadline.
func (p *Pipeline) awaitTurnInTime(ctx context.Context, loop *retryLoop, req Request, t *ticket) error {
	deadline, ok := p.callDeadline(ctx, loop)
	if !ok || !p.gate.pacer.IsBusy() {
		return p.awaitTurn(ctx, req, t)
	}
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	err := p.awaitTurn(limited, req, t)
	switch {
	case !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil:
		return err
	case p.pause(loop.service).IsLong:
		return p.withheldByPause(loop)
	}
	// The yielding has ended meanwhile, so this is the process's own queue.
	return p.awaitTurn(ctx, req, t)
}

func (p *Pipeline) withheldByPause(loop *retryLoop) error {
	return p.withPause(loop, withheld(sentinel.ErrRateLimited, errPaused.Error()))
}

// withPause asks a caller that the rate limit has stopped to wait for as long as the process yields.
func (p *Pipeline) withPause(loop *retryLoop, err error) error {
	if !errors.Is(err, sentinel.ErrRateLimited) {
		return err
	}
	pause := p.pause(loop.service)
	return withRetryAfter(err, cmp.Or(pause.Left, pause.Length))
}
