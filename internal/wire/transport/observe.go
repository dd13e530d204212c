package transport

import (
	"context"
	"time"
)

// An Attempt is one finished HTTP exchange.
type Attempt struct {
	Service Service
	// Name is the call's operation ID.
	Name   string
	Method string
	// Status is the HTTP status, or zero if there was no reply.
	Status int
	// RequestID is the reply's X-Request-Id.
	RequestID string
	// TraceID is the reply's X-Trace-Id.
	TraceID string
	// Received is the size of the reply's body in bytes.
	Received int64
	// Retries is the number of failed attempts before this one.
	Retries int
	// Duration is how long the exchange took.
	Duration time.Duration
	// Throttled is how long the request waited before it was sent.
	Throttled time.Duration
	// Err is nil on success.
	Err error
}

// send exchanges a request, counts it, and reports it to the hook.
func (p *Pipeline) send(ctx context.Context, loop *retryLoop, req Request) (reply, error) {
	start := time.Now()
	r, err := p.sender.send(ctx, req)
	TallyOf(ctx).add(Totals{Attempts: 1})
	if p.onAttempt != nil {
		p.onAttempt(ctx, Attempt{
			Service:   req.Service,
			Name:      req.Name,
			Method:    req.Method,
			Status:    r.status,
			RequestID: r.requestID,
			TraceID:   r.traceID,
			Received:  r.received,
			Retries:   loop.retries,
			Duration:  time.Since(start),
			Throttled: loop.throttled,
			Err:       err,
		})
	}
	loop.throttled = 0
	return r, err
}
