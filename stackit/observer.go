package stackit

import (
	"context"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/internal/transport"
)

// An Observer is told of a Client's work. Each hook is optional, may be called
// concurrently, and should return quickly. None receives a key, a token or user
// data.
type Observer struct {
	// OperationStart is called as a method of the Client begins. A context that
	// it returns is used for the operation and passed to the other hooks, which
	// is how a trace span is carried.
	OperationStart func(ctx context.Context, name string) context.Context
	// OperationEnd is called as the method returns.
	OperationEnd func(context.Context, Operation)
	// AttemptEnd is called after each HTTP request. A request that several
	// operations share is reported once, with the context values of one of them.
	AttemptEnd func(context.Context, Attempt)
}

// An Operation is a finished call of a Client's method.
type Operation struct {
	// Name is the method, such as "EnsureServer".
	Name string
	// Resource is its subject. It holds a name or an ID, so it is no metric label.
	Resource string
	Duration time.Duration
	// Attempts counts its HTTP requests, shared ones too, and Retries how often
	// it started one over.
	Attempts, Retries int
	// Throttled is the time that its requests spent waiting for the back-off,
	// the rate limit or a free slot.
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
	// Name is the API's name for the call, such as "ListServers".
	Name, Method string
	// StatusCode is zero if there was no reply.
	StatusCode    int
	RequestID     string
	TraceID       string
	BytesReceived int64
	Duration      time.Duration
	// Retries is the number of failed attempts before this one.
	Retries int
	// Throttled is the time that the request waited before it was sent.
	Throttled time.Duration
	// Err and ErrorClass are as in [Operation].
	Err        error
	ErrorClass string
}

// errorClasses is ordered so that the most telling match comes first.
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

type observers []Observer

// begin starts an exported method, which must defer end with its error result.
// That reports the operation and turns the error into an *Error. Exported
// methods do not call each other, so each is reported once.
func (c *Client) begin(ctx context.Context, name, resource string) (_ context.Context, end func(*error)) {
	for _, o := range c.observers {
		if o.OperationStart != nil {
			if traced := o.OperationStart(ctx, name); traced != nil {
				ctx = traced
			}
		}
	}
	start := time.Now()
	ctx = transport.WithTally(ctx)
	return ctx, func(err *error) {
		*err = newError(name, resource, *err)
		totals := transport.TallyOf(ctx).Totals()
		op := Operation{
			Name: name, Resource: resource, Duration: time.Since(start),
			Attempts: totals.Attempts, Retries: totals.Retries, Throttled: totals.Throttled,
			Err: *err, ErrorClass: errorClass(*err),
		}
		for _, o := range c.observers {
			if o.OperationEnd != nil {
				o.OperationEnd(ctx, op)
			}
		}
	}
}

func (all observers) attemptEnded(ctx context.Context, a transport.Attempt) {
	for _, o := range all {
		if o.AttemptEnd != nil {
			o.AttemptEnd(ctx, Attempt{
				Service: string(a.Service), Name: a.Name, Method: a.Method,
				StatusCode: a.Status, RequestID: a.RequestID, TraceID: a.TraceID, BytesReceived: a.Received,
				Duration: a.Duration, Retries: a.Retries, Throttled: a.Throttled,
				Err: newError(a.Name, "", a.Err), ErrorClass: errorClass(a.Err),
			})
		}
	}
}
