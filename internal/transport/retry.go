package transport

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

const (
	maxAttempts = 6
	firstDelay  = 200 * time.Millisecond
	// maxDelay also bounds how long a recovered service goes unnoticed.
	maxDelay = 10 * time.Second
)

// backoff returns the jittered pause after the given number of earlier pauses.
func backoff(n int) time.Duration {
	d := min(maxDelay, firstDelay<<min(n, 16))
	return d/2 + rand.N(d/2)
}

// A run is the state of one Retry, which the handlers reach through the context.
// One goroutine uses it at a time.
type run struct {
	retries int
	// giveUp is when the run stops waiting for the service.
	giveUp time.Time
	// held is the time spent waiting since the last attempt.
	held time.Duration
	// kept is an admission that a write won, and gave up in order to read again.
	kept pass
}

type runKey struct{}

func runOf(ctx context.Context) *run {
	if r, ok := ctx.Value(runKey{}).(*run); ok {
		return r
	}
	return &run{}
}

// canWaitUntil reports whether an attempt could still start at t.
func (r *run) canWaitUntil(ctx context.Context, t time.Time) bool {
	deadline, limited := ctx.Deadline()
	return !t.After(r.giveUp) && (!limited || t.Before(deadline))
}

// hold counts time for which the client itself kept the run waiting.
func (r *run) hold(ctx context.Context, d time.Duration) {
	r.held += d
	TallyOf(ctx).add(Totals{Throttled: d})
}

// finalError marks an error that no enclosing Retry may retry.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// Final marks err so that Retry returns it at once.
func Final(err error) error { return finalError{err} }

// againError marks an error as worth a retry, though it is not transient.
type againError struct{ error }

func (e againError) Unwrap() error { return e.error }

// Again marks err so that Retry treats it as transient.
func Again(err error) error { return againError{err} }

// Retry calls try until it succeeds, fails for good, or runs out of attempts or
// time. It does not start a pause that would outlast the context's deadline.
// What it returns is [Final], so nested calls do not multiply the attempts.
func (p *Pipeline) Retry(ctx context.Context, try func(context.Context) error) error {
	r := &run{giveUp: time.Now().Add(p.retryTimeout)}
	ctx = context.WithValue(ctx, runKey{}, r)
	renewed := false
	for {
		err := try(ctx)
		if err == nil {
			return nil
		}
		failure, _ := errors.AsType[*Error](err)
		_, final := errors.AsType[finalError](err)
		_, again := errors.AsType[againError](err)
		switch {
		case errors.Is(err, errReadAgain):
			continue
		case final, errors.Is(err, errTooLarge):
			return Final(err)
		case failure != nil && failure.staleToken && !renewed:
			renewed = true
		case again || Transient(err):
			if err := r.pause(ctx, err, failure); err != nil {
				return Final(err)
			}
		default:
			return Final(err)
		}
		r.retries++
		TallyOf(ctx).add(Totals{Retries: 1})
	}
}

// pause waits before the next attempt, or returns the error to give up with.
func (r *run) pause(ctx context.Context, err error, failure *Error) error {
	delay := backoff(r.retries)
	if failure != nil {
		delay = max(delay, failure.RetryAfter)
	}
	if ctx.Err() == nil && (r.retries+1 >= maxAttempts || !r.canWaitUntil(ctx, time.Now().Add(delay))) {
		return err
	}
	start := time.Now()
	defer func() { r.hold(ctx, time.Since(start)) }()
	if ended := Sleep(ctx, delay); ended != nil {
		return fmt.Errorf("%w, after: %w", ended, err)
	}
	return nil
}

// Sleep waits for d, or returns the context's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
