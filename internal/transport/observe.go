package transport

import (
	"context"
	"sync"
	"time"
)

// An Attempt is one finished HTTP exchange.
type Attempt struct {
	Service      Service
	Name, Method string
	Status       int
	RequestID    string
	TraceID      string
	Received     int64
	// Retries is the number of attempts that this one repeats.
	Retries             int
	Duration, Throttled time.Duration
	Err                 error
}

func observe(hook func(context.Context, Attempt), next handler) handler {
	return func(ctx context.Context, req Request) (reply, error) {
		start := time.Now()
		got, err := next(ctx, req)
		TallyOf(ctx).add(Totals{Attempts: 1})
		r := runOf(ctx)
		if hook != nil {
			hook(ctx, Attempt{
				Service: req.Service, Name: req.Name, Method: req.Method,
				Status: got.status, RequestID: got.requestID, TraceID: got.traceID, Received: got.received,
				Retries: r.retries, Duration: time.Since(start), Throttled: r.held, Err: err,
			})
		}
		r.held = 0
		return got, err
	}
}

// Totals are what an operation's requests have cost.
type Totals struct {
	Attempts, Retries int
	Throttled         time.Duration
}

// A Tally adds up the Totals of the requests made under a context. A nil Tally
// counts nothing.
type Tally struct {
	mu     sync.Mutex
	totals Totals
	shares []*Tally
}

type tallyKey struct{}

// WithTally returns a context whose requests are counted in a new Tally, and in
// each of the given ones: those of the callers who share the work.
func WithTally(ctx context.Context, shares ...*Tally) context.Context {
	return context.WithValue(ctx, tallyKey{}, &Tally{shares: shares})
}

// TallyOf returns the Tally of ctx, or nil.
func TallyOf(ctx context.Context) *Tally {
	t, _ := ctx.Value(tallyKey{}).(*Tally)
	return t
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
