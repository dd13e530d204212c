package transport

import (
	"context"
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

type optionalKey struct{}

// WithOptionalAccess returns a context for requests that the caller will do without if the role
// forbids them. Only the API can say so, so earlier 403s do not keep them from being sent.
func WithOptionalAccess(ctx context.Context) context.Context {
	return context.WithValue(ctx, optionalKey{}, true)
}

// HasOptionalAccess reports whether ctx comes from [WithOptionalAccess].
func HasOptionalAccess(ctx context.Context) bool { return ctx.Value(optionalKey{}) != nil }
