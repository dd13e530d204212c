package transport

import (
	"context"
	"sync"
	"time"
)

// An Attempt is one finished HTTP exchange.
type Attempt struct {
	// Service is the API that was called.
	Service Service
	// Name is the call's operation ID.
	Name string
	// Method is the HTTP method.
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

// observe sends each request through s, counts it, and reports it to hook.
func observe(hook func(context.Context, Attempt), s sender) handler {
	return func(ctx context.Context, state *retryState, req Request) (reply, error) {
		start := time.Now()
		got, err := s.send(ctx, req)
		TallyOf(ctx).add(Totals{Attempts: 1})
		if hook != nil {
			hook(ctx, Attempt{
				Service: req.Service, Name: req.Name, Method: req.Method,
				Status: got.status, RequestID: got.requestID, TraceID: got.traceID, Received: got.received,
				Retries: state.retries, Duration: time.Since(start), Throttled: state.throttled, Err: err,
			})
		}
		state.throttled = 0
		return got, err
	}
}

// Totals are what an operation's requests have cost.
type Totals struct {
	// Attempts counts HTTP exchanges.
	Attempts int
	// Retries counts how often a request or a Try was started over.
	Retries int
	// Throttled is the time that the client itself kept requests waiting.
	Throttled time.Duration
}

// A Tally adds up the Totals of the requests made under a context. A nil Tally
// counts nothing.
type Tally struct {
	mu     sync.Mutex
	totals Totals
	shares []*Tally
	// beganAt is when the work began: for shared work, that of its oldest caller.
	beganAt time.Time
}

type tallyKey struct{}

// WithTally returns a context whose requests are counted in a new Tally. For work
// that callers share, they are also counted in the Tally of each caller's context.
func WithTally(ctx context.Context, callers ...context.Context) context.Context {
	t := &Tally{beganAt: time.Now()}
	for _, caller := range callers {
		t.shares, t.beganAt = append(t.shares, TallyOf(caller)), earlier(t.beganAt, TallyOf(caller).began())
	}
	return context.WithValue(ctx, tallyKey{}, t)
}

// TallyOf returns the Tally of ctx, or nil.
func TallyOf(ctx context.Context) *Tally {
	t, _ := ctx.Value(tallyKey{}).(*Tally)
	return t
}

func (t *Tally) began() time.Time {
	if t == nil {
		return time.Now()
	}
	return t.beganAt
}

// Totals returns the sums so far.
func (t *Tally) Totals() Totals {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.totals
}

func (t *Tally) add(d Totals) {
	if t == nil || d == (Totals{}) {
		return
	}
	t.mu.Lock()
	t.totals.Attempts += d.Attempts
	t.totals.Retries += d.Retries
	t.totals.Throttled += d.Throttled
	t.mu.Unlock()
	for _, share := range t.shares {
		share.add(d)
	}
}
