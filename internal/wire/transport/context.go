package transport

import (
	"context"
	"net/http"
	"slices"
	"time"
)

type timeSpentKey struct{}

// WithTimeSpent returns a context whose requests have d less of their time for retries, because
// their caller has waited that long for a lock. Each still gets one attempt if nothing holds it back.
func WithTimeSpent(ctx context.Context, d time.Duration) context.Context {
	if d <= 0 {
		return ctx
	}
	return context.WithValue(ctx, timeSpentKey{}, timeSpent(ctx)+d)
}

func timeSpent(ctx context.Context) time.Duration {
	d, _ := ctx.Value(timeSpentKey{}).(time.Duration)
	return d
}

// Limits are shorter times than the client's, for a caller that has something else to do. Like the
// client's, they do not count the time in a queue.
type Limits struct {
	// Exchange limits each attempt, and Retries the time in which attempts start.
	Exchange, Retries time.Duration
}

type limitsKey struct{}

// WithLimits returns a context whose requests have the given limits, where those are shorter.
func WithLimits(ctx context.Context, limits Limits) context.Context {
	return context.WithValue(ctx, limitsKey{}, limits)
}

// limits returns those of a request.
func (p *Pipeline) limits(ctx context.Context) Limits {
	usual := Limits{Exchange: p.options.RequestTimeout, Retries: p.options.RetryTimeout - timeSpent(ctx)}
	short, ok := ctx.Value(limitsKey{}).(Limits)
	if !ok {
		return usual
	}
	return Limits{Exchange: min(usual.Exchange, short.Exchange), Retries: min(usual.Retries, short.Retries)}
}

type blockingKey struct{}

// WithBlockingCall returns a context for a call that waits for the cloud. Any other call must end
// within RetryTimeout of its start, however long the rate limit makes its requests pause.
func WithBlockingCall(ctx context.Context) context.Context {
	return context.WithValue(ctx, blockingKey{}, true)
}

func isBlocking(ctx context.Context) bool {
	is, _ := ctx.Value(blockingKey{}).(bool)
	return is
}

type optionalKey struct{}

// WithOptionalAccess returns a context for requests that the caller will do without if the role
// forbids them. Only the API can say so, so earlier 403s do not keep them from being sent.
func WithOptionalAccess(ctx context.Context) context.Context {
	return context.WithValue(ctx, optionalKey{}, true)
}

// HasOptionalAccess reports whether ctx comes from [WithOptionalAccess].
func HasOptionalAccess(ctx context.Context) bool {
	isOptional, _ := ctx.Value(optionalKey{}).(bool)
	return isOptional
}

type readBackKey struct{}

// WithReadBack returns a context for a caller that takes no delete for done until a read confirms
// it. A delete's 404 is then not checked again.
func WithReadBack(ctx context.Context) context.Context {
	return context.WithValue(ctx, readBackKey{}, true)
}

func willBeReadBack(ctx context.Context, req Request) bool {
	return req.Method == http.MethodDelete && ctx.Value(readBackKey{}) != nil
}

type checkedDeleteKey struct{}

// WithCheckedDelete returns a context for a delete that rests on what was read in this Try. [Pipeline.Do]
// then sends it once, through the Try, so that a repeat starts from that read.
func WithCheckedDelete(ctx context.Context, try *Try) context.Context {
	return context.WithValue(ctx, checkedDeleteKey{}, try)
}

// OnBehalfOf returns a context for requests that the callers share, of whom there is at least one.
// They count in each caller's [Tally]. So that nobody is worse off for sharing, they have the least
// time spent among the callers, and optional access if any caller has.
func OnBehalfOf(ctx context.Context, callers []context.Context) context.Context {
	leastSpent := timeSpent(callers[0])
	for _, caller := range callers {
		leastSpent = min(leastSpent, timeSpent(caller))
	}
	ctx = context.WithValue(ctx, timeSpentKey{}, leastSpent)
	ctx = context.WithValue(ctx, optionalKey{}, slices.ContainsFunc(callers, HasOptionalAccess))
	ctx = context.WithValue(ctx, blockingKey{}, slices.ContainsFunc(callers, isBlocking))
	return withSharedTally(ctx, callers)
}
