package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// A throttle decides when a request may start.
type throttle struct {
	gates   map[Service]*gates
	slots   *semaphore.Weighted
	limiter *rate.Limiter
}

// gates are apart for reads and writes. When only writes fail, the read that
// comes before each must not pass for a recovery.
type gates struct{ reads, writes gate }

func newThrottle(o Options) *throttle {
	a := &throttle{
		gates: map[Service]*gates{IaaS: {}, LoadBalancer: {}},
		slots: semaphore.NewWeighted(int64(o.MaxInFlight)),
	}
	if o.RequestsPerSecond > 0 {
		a.limiter = rate.NewLimiter(rate.Limit(o.RequestsPerSecond), 1)
	}
	return a
}

func (a *throttle) wrap(next handler) handler {
	return func(ctx context.Context, state *retryState, req Request) (reply, error) {
		g, other := &a.gates[req.Service].writes, &a.gates[req.Service].reads
		if req.Method == http.MethodGet {
			g, other = other, g
		}
		p, err := a.await(ctx, state, g, req)
		if err != nil {
			return reply{}, err
		}
		defer a.slots.Release(1)

		r, err := next(ctx, state, req)
		switch {
		case ctx.Err() != nil && r.status == 0:
			// A service that swallows requests shows only as expired deadlines.
			if errors.Is(context.Cause(ctx), context.DeadlineExceeded) {
				g.failed(p, err)
			}
		case Transient(err) && !errors.Is(err, errTooLarge):
			g.failed(p, err)
			other.overheard(err)
		default:
			g.answered(p)
		}
		return r, err
	}
}

// errStaleRead makes Retry start over at once, without counting an attempt.
var errStaleRead = errors.New("the write was held back, so what was read before it is out of date")

// await returns holding a slot. A request that queued for it while the gate
// closed goes back, or a long queue would drain into the outage.
func (a *throttle) await(ctx context.Context, r *retryState, g *gate, req Request) (pass, error) {
	start := time.Now()
	defer func() { r.addThrottled(ctx, time.Since(start)) }()
	for {
		p, kept := r.reserved, r.reserved != pass{}
		if r.reserved = (pass{}); !kept {
			var waited bool
			var err error
			if p, waited, err = g.enter(ctx, r, route{req.Method, req.URL}); err != nil {
				return p, err
			}
			if waited && r.writeNeedsFreshRead {
				r.reserved = p
				return p, errStaleRead
			}
		}
		if err := a.queue(ctx, r); err != nil {
			return p, err
		}
		if g.valid(p) {
			return p, nil
		}
		a.slots.Release(1)
	}
}

// queue waits for a slot and the rate limit. That time is the client's own
// choice, so it does not use up the time for retries.
func (a *throttle) queue(ctx context.Context, r *retryState) error {
	start := time.Now()
	defer func() { r.deadline = r.deadline.Add(time.Since(start)) }()
	if err := a.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	if a.limiter == nil || a.limiter.Wait(ctx) == nil {
		return nil
	}
	a.slots.Release(1)
	if err := ctx.Err(); err != nil {
		return err
	}
	return fmt.Errorf("the client's rate limit allows no request in time: %w", context.DeadlineExceeded)
}
