package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/breaker"
	"github.com/stackit-machinery/machinery/internal/wire/pacer"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

const (
	maxAttempts = 6
	firstDelay  = 200 * time.Millisecond
	maxDelay    = 10 * time.Second
)

// backoff returns the jittered pause after the given number of earlier pauses.
func (p *Pipeline) backoff(n int) time.Duration {
	d := min(maxDelay, firstDelay<<min(n, 16))
	return d/2 + p.options.Jitter.Below(d/2)
}

// Do sends a request that is safe to repeat, and retries it after a transient
// failure. An error is or wraps an [*Error] or a context's error.
func (p *Pipeline) Do(ctx context.Context, req Request) error {
	checked, isChecked := ctx.Value(checkedDeleteKey{}).(*Try)
	if isChecked && req.Method == http.MethodDelete {
		return checked.Send(ctx, req)
	}
	var lastSent error
	mayHaveApplied := false
	err := p.retry(ctx, &retryLoop{}, func(try *Try) error {
		err := try.Send(ctx, req)
		if !WasWithheld(err) {
			lastSent = err
		}
		mayHaveApplied = mayHaveApplied || MayHaveApplied(err)
		return err
	})
	// If only a repeat was withheld, the request was sent, and may have taken effect.
	if WasWithheld(err) && lastSent != nil {
		err = withRetryAfter(lastSent, asError(err).RetryAfter)
	}
	// The refusal of a repeat says nothing about the attempts before it.
	if mayHaveApplied {
		return edited(err, func(e *Error) { e.mayHaveApplied = true })
	}
	return err
}

// withRetryAfter returns an attempt's error, asking the caller to wait at least d.
func withRetryAfter(err error, d time.Duration) error {
	return edited(err, func(e *Error) { e.RetryAfter = max(e.RetryAfter, d) })
}

// edited returns a changed copy of an attempt's error, or any other error as it is.
func edited(err error, edit func(*Error)) error {
	failure, ok := err.(*Error) //nolint:errorlint // A copy of a wrapped error would lose its wrapping.
	if !ok {
		return err
	}
	changed := *failure
	edit(&changed)
	return &changed
}

// Retry calls f until it succeeds, fails for good, or runs out of attempts or time:
// see the package comment. It starts no pause that would outlast ctx's deadline.
func (p *Pipeline) Retry(ctx context.Context, f func(*Try) error) error {
	return p.retry(ctx, &retryLoop{needsFreshRead: true}, f)
}

// A Try is one call of the function given to [Pipeline.Retry]. It must not be used
// after that call, nor concurrently.
type Try struct {
	pipeline *Pipeline
	loop     *retryLoop
	// sendErr is the error of the last Send.
	sendErr error
	// hasStaleRead reports whether one of the function's reads was held back after another was served.
	hasStaleRead func() bool
	again        bool
	stopped      bool
}

// Send sends req once. An error is or wraps an [*Error] or a context's error, or
// means that req was not sent and must be returned.
func (t *Try) Send(ctx context.Context, req Request) error {
	// Other writes go ahead. They can be undone, and in an overload several reads seldom pass in a row.
	if t.loop.needsFreshRead && req.Method == http.MethodDelete && t.hasStaleRead() {
		t.sendErr = t.loop.startOverOrGiveUp(ctx)
		return t.sendErr
	}
	t.sendErr = t.pipeline.attempt(ctx, t.loop, req)
	return t.sendErr
}

// Again makes Retry treat the error that the function returns as transient.
func (t *Try) Again() { t.again = true }

// AgainUncounted is Again for an attempt that does not count against the limit of attempts. The
// caller must bound how often it asks for that.
func (t *Try) AgainUncounted() {
	t.again = true
	t.loop.uncounted++
}

// Stop makes Retry return the error that the function returns, whatever it is.
func (t *Try) Stop() { t.stopped = true }

// A retryLoop is the state of one call of Do or Retry. One goroutine uses it at a time.
type retryLoop struct {
	// needsFreshRead is whether a request that a breaker has held must not be sent, because
	// it depends on an earlier read.
	needsFreshRead bool
	// hasQueuedTooLong is whether the loop has started over because its delete waited for the pacer.
	hasQueuedTooLong bool
	retries          int
	// uncounted is how many of the retries do not count against maxAttempts.
	uncounted int
	// service is that of the last attempt.
	service Service
	// deadline is when the loop stops waiting for the service.
	deadline time.Time
	// throttled is the time spent waiting since the last attempt.
	throttled time.Duration
	// reserved is the permit that a write has waited for, and keeps while it reads again.
	reserved      *breaker.Permit
	reservedRoute string
}

func (p *Pipeline) retry(ctx context.Context, loop *retryLoop, f func(*Try) error) error {
	loop.deadline = time.Now().Add(p.limits(ctx).Retries)
	defer loop.returnReserved()
	tokenRenewed := false
	for {
		try := &Try{pipeline: p, loop: loop, hasStaleRead: TallyOf(ctx).watchForStaleRead()}
		err := f(try)
		if err == nil || try.stopped {
			return err
		}
		// sendErr counts only if it is why f failed.
		var sendErr error
		if errors.Is(err, try.sendErr) {
			sendErr = try.sendErr
		}
		failure := asError(sendErr)
		switch {
		case errors.Is(sendErr, errStaleRead):
			continue
		case TooLarge(sendErr), WasWithheld(sendErr):
			return err
		case failure.tokenRejected && !tokenRenewed:
			tokenRenewed = true
		case try.again || Transient(sendErr):
			delay := p.options.Speed.Real(max(p.backoff(loop.retries), failure.RetryAfter))
			loop.deadline = p.lastStart(ctx, loop)
			if err := loop.pause(ctx, delay, err); err != nil {
				return p.withPause(loop.service, err)
			}
			if failure.RetryAfter > pacer.LongPause {
				TallyOf(ctx).addHold()
			}
		default:
			return err
		}
		loop.retries++
		TallyOf(ctx).add(Totals{Retries: 1})
	}
}

// startOverOrGiveUp returns the error for a delete whose read is out of date. Starting over counts as no
// attempt, so only the deadline can end it for a call that does not block.
func (l *retryLoop) startOverOrGiveUp(ctx context.Context) error {
	if isBlocking(ctx) || time.Now().Before(l.deadline) {
		return errStaleRead
	}
	return withheld(sentinel.ErrUnavailable, errStaleRead.Error())
}

// pause waits before the attempt that follows err, or returns the error to give up with.
func (l *retryLoop) pause(ctx context.Context, delay time.Duration, err error) error {
	start := time.Now()
	if ctx.Err() == nil && !l.mayRetryAt(ctx, start.Add(delay)) {
		return err
	}
	ended := batch.Sleep(ctx, delay)
	l.addThrottled(ctx, time.Since(start))
	if ended != nil {
		return fmt.Errorf("%w, after: %w", ended, err)
	}
	return nil
}

func (l *retryLoop) mayRetryAt(ctx context.Context, at time.Time) bool {
	deadline, hasDeadline := ctx.Deadline()
	if hasDeadline && !at.Before(deadline) {
		return false
	}
	attempts := l.retries + 1 - l.uncounted
	return attempts < maxAttempts && !at.After(l.deadline)
}

func (l *retryLoop) extend(d time.Duration) { l.deadline = l.deadline.Add(d) }

// takeReserved returns the permit that was reserved for req, or nil.
func (l *retryLoop) takeReserved(req Request) *breaker.Permit {
	if l.reserved == nil || l.reservedRoute != req.route() {
		l.returnReserved()
		return nil
	}
	permit := l.reserved
	l.reserved = nil
	return permit
}

func (l *retryLoop) returnReserved() {
	if l.reserved != nil {
		l.reserved.Return()
		l.reserved = nil
	}
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}

// addThrottled counts time for which the client itself kept the caller waiting.
func (l *retryLoop) addThrottled(ctx context.Context, d time.Duration) {
	l.throttled += d
	TallyOf(ctx).add(Totals{Throttled: d})
}
