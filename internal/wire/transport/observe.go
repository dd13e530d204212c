package transport

import (
	"context"
	"time"
)

// An Attempt is one finished HTTP exchange. The public type of that name describes the fields.
type Attempt struct {
	Service   Service
	Name      string
	Method    string
	Status    int
	RequestID string
	TraceID   string
	Received  int64
	Retries   int
	Duration  time.Duration
	Throttled time.Duration
	Err       error
}

// send exchanges a request, counts it, and reports it to the hook.
func (p *Pipeline) send(ctx context.Context, loop *retryLoop, req Request) (reply, error) {
	start := time.Now()
	r, err := p.exchange(ctx, req)
	TallyOf(ctx).add(Totals{Attempts: 1})
	if p.options.OnAttempt != nil {
		p.options.OnAttempt(ctx, Attempt{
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
