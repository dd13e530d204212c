package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/base/speed"
)

const (
	maxAttempts = 6
	firstDelay  = 200 * time.Millisecond
	maxDelay    = 10 * time.Second
)

// backoff returns the jittered pause after the given number of earlier pauses.
func backoff(n int) time.Duration {
	d := min(maxDelay, firstDelay<<min(n, 16))
	return d/2 + rand.N(d/2)
}

// Do sends a request that is safe to repeat, and retries it after a transient
// failure. An error is or wraps an [*Error] or a context's error.
func (p *Pipeline) Do(ctx context.Context, req Request) error {
	return p.retry(ctx, &retryState{}, func(try *Try) error { return try.Send(ctx, req) })
}

// Retry calls f until it succeeds, fails for good, or runs out of attempts or time:
// see the package comment. It starts no pause that would outlast ctx's deadline.
func (p *Pipeline) Retry(ctx context.Context, f func(*Try) error) error {
	return p.retry(ctx, &retryState{writeNeedsFreshRead: true}, f)
}

// A Try is one call of the function given to [Pipeline.Retry]. It must not be used
// after that call, nor concurrently.
type Try struct {
	attempt handler
	state   *retryState
	// sendErr is the error of the last Send.
	sendErr        error
	again, stopped bool
}

// Send sends req once. An error is or wraps an [*Error] or a context's error, or
// means that req was not sent and must be returned.
func (t *Try) Send(ctx context.Context, req Request) error {
	_, t.sendErr = t.attempt(ctx, t.state, req)
	return t.sendErr
}

// Again makes Retry treat the error that the function returns as transient.
func (t *Try) Again() { t.again = true }

// Stop makes Retry return the error that the function returns, whatever it is.
func (t *Try) Stop() { t.stopped = true }

// A retryState is the state of one retry loop. One goroutine uses it at a time.
type retryState struct {
	// writeNeedsFreshRead is whether a request that the back-off has held must not
	// be sent, because it depends on an earlier read.
	writeNeedsFreshRead bool
	retries             int
	// deadline is when the loop stops waiting for the service.
	deadline time.Time
	// throttled is the time spent waiting since the last attempt.
	throttled time.Duration
	// reserved holds the passes that a write won, and that it keeps while it reads again.
	reserved *passes
}

func (p *Pipeline) retry(ctx context.Context, state *retryState, f func(*Try) error) error {
	state.deadline = time.Now().Add(p.retryTimeout - timeSpent(ctx))
	defer func() {
		if state.reserved != nil {
			state.reserved.giveBack()
		}
	}()
	tokenRenewed := false
	for {
		try := &Try{attempt: p.attempt, state: state}
		err := f(try)
		if err == nil || try.stopped {
			return err
		}
		// sendErr counts only if it is why f failed.
		var sendErr error
		if errors.Is(err, try.sendErr) {
			sendErr = try.sendErr
		}
		failure, _ := errors.AsType[*Error](sendErr)
		switch {
		case errors.Is(sendErr, errStaleRead):
			continue
		case errors.Is(sendErr, errTooLarge), errors.Is(sendErr, errBackingOff):
			return err
		case failure != nil && failure.tokenRejected && !tokenRenewed:
			tokenRenewed = true
		case try.again || Transient(sendErr):
			if err := state.pause(ctx, p.speed, err, failure); err != nil {
				return err
			}
		default:
			return err
		}
		state.retries++
		TallyOf(ctx).add(Totals{Retries: 1})
	}
}

// pause waits before the next attempt, or returns the error to give up with.
func (s *retryState) pause(ctx context.Context, f speed.Factor, err error, failure *Error) error {
	delay := backoff(s.retries)
	if failure != nil {
		delay = max(delay, failure.RetryAfter)
	}
	if delay = f.Real(delay); ctx.Err() == nil && (s.retries+1 >= maxAttempts || time.Now().Add(delay).After(s.lastStart(ctx))) {
		return err
	}
	start := time.Now()
	defer func() { s.addThrottled(ctx, time.Since(start)) }()
	if ended := batch.Sleep(ctx, delay); ended != nil {
		return fmt.Errorf("%w, after: %w", ended, err)
	}
	return nil
}

// lastStart returns the latest time at which an attempt could start.
func (s *retryState) lastStart(ctx context.Context) time.Time {
	if deadline, limited := ctx.Deadline(); limited {
		return earlier(s.deadline, deadline.Add(-1))
	}
	return s.deadline
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// addThrottled counts time for which the client itself kept the caller waiting.
func (s *retryState) addThrottled(ctx context.Context, d time.Duration) {
	s.throttled += d
	TallyOf(ctx).add(Totals{Throttled: d})
}
