package stackit

import (
	"context"
	"errors"
	"time"
)

// An Observer has hooks that report a Client's work. Each hook is optional, may be
// called concurrently, and should return quickly. None receives a key, a token or
// user data.
type Observer struct {
	// OperationStart is called when a method of the Client begins. If it returns a
	// context, the operation and the other hooks use that one, so it can carry a span.
	OperationStart func(ctx context.Context, name string) context.Context
	// OperationEnd is called when the method returns.
	OperationEnd func(context.Context, Operation)
	// AttemptEnd is called after each HTTP request. A request that several operations
	// share is reported once, with the context values of one of them.
	AttemptEnd func(context.Context, Attempt)
}

// An Operation is a finished call of a Client's method.
type Operation struct {
	// Name is the method, such as "EnsureServer".
	Name string
	// Resource is what the call was about, such as "server worker-1". It holds a name
	// or an ID, so do not use it as a metric's label.
	Resource string
	Duration time.Duration
	// Attempts counts its HTTP requests, including those shared with other calls.
	Attempts int
	// Retries counts how often it repeated a request, or a read and its write.
	Retries int
	// Throttled is the time that its requests spent waiting for the back-off, the rate
	// limit or a free slot.
	Throttled time.Duration
	Err       error
	// ErrorClass is one of a small set of words for Err, such as "not_found" or
	// "unavailable". It is empty on success.
	ErrorClass string
}

// An Attempt is a finished HTTP request.
type Attempt struct {
	// Service is "iaas", "loadbalancer" or "token".
	Service string
	// Name is the API's name for the call, such as "ListServers". For a request of
	// [Client.Do] it has only the service and the method, such as "Do iaas GET".
	Name   string
	Method string
	// StatusCode is the HTTP status, or zero if there was no reply.
	StatusCode int
	// RequestID is the reply's X-Request-Id header.
	RequestID string
	// TraceID is the reply's X-Trace-Id header.
	TraceID string
	// BytesReceived is the size of the reply's body.
	BytesReceived int64
	// Duration is how long the request took once it was sent.
	Duration time.Duration
	// Retries is the number of failed attempts before this one.
	Retries int
	// Throttled is the time that the request waited before it was sent.
	Throttled time.Duration
	// Err is why the request failed, or nil.
	Err error
	// ErrorClass is as in [Operation].
	ErrorClass string
}

// errorClasses is ordered so that the most specific match comes first.
var errorClasses = []struct {
	err   error
	class string
}{
	{ErrOutcomeUnknown, "outcome_unknown"},
	{context.Canceled, "canceled"},
	{ErrRateLimited, "rate_limited"},
	{ErrUnavailable, "unavailable"},
	{context.DeadlineExceeded, "deadline_exceeded"},
	{ErrQuotaExceeded, "quota_exceeded"},
	{ErrNoCapacity, "no_capacity"},
	{ErrFailed, "failed"},
	{ErrUnauthenticated, "unauthenticated"},
	{ErrForbidden, "forbidden"},
	{ErrReadOnly, "read_only"},
	{ErrProjectUnavailable, "project_unavailable"},
	{ErrMissingReference, "missing_reference"},
	{ErrNotFound, "not_found"},
	{ErrAmbiguous, "ambiguous"},
	{ErrSpecMismatch, "spec_mismatch"},
	{ErrInvalid, "invalid"},
	{ErrInUse, "in_use"},
	{ErrConflict, "conflict"},
	{ErrNotReady, "not_ready"},
}

func errorClass(err error) string {
	if err == nil {
		return ""
	}
	for _, c := range errorClasses {
		if errors.Is(err, c.err) {
			return c.class
		}
	}
	return "other"
}
