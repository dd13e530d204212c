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

// An admission decides when a request may start.
type admission struct {
	gates   map[Service]*gates
	slots   *semaphore.Weighted
	limiter *rate.Limiter
}

// gates are apart for reads and writes. When only writes fail, the read that
// comes before each must not pass for a recovery.
type gates struct{ reads, writes gate }

func newAdmission(o Options) *admission {
	a := &admission{
		gates: map[Service]*gates{IaaS: {}, LoadBalancer: {}},
		slots: semaphore.NewWeighted(int64(o.MaxInFlight)),
	}
	if o.RequestsPerSecond > 0 {
		a.limiter = rate.NewLimiter(rate.Limit(o.RequestsPerSecond), 1)
	}
	return a
}

func (a *admission) admit(next handler) handler {
	return func(ctx context.Context, req Request) (reply, error) {
		g, other := &a.gates[req.Service].writes, &a.gates[req.Service].reads
		if req.Method == http.MethodGet {
			g, other = other, g
		}
		p, err := a.await(ctx, g, req)
		if err != nil {
			return reply{}, err
		}
		defer a.slots.Release(1)

		r, err := next(ctx, req)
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

// errReadAgain makes Retry start over at once, without counting an attempt.
var errReadAgain = errors.New("the write was held back, so what it rests on is out of date")

// await returns holding a slot. A request that queued for it while the gate
// closed goes back, or a long queue would drain into the outage.
func (a *admission) await(ctx context.Context, g *gate, req Request) (pass, error) {
	r, start := runOf(ctx), time.Now()
	defer func() { r.hold(ctx, time.Since(start)) }()
	for {
		p, kept := r.kept, r.kept != pass{}
		if r.kept = (pass{}); !kept {
			var waited bool
			var err error
			if p, waited, err = g.enter(ctx, r, route{req.Method, req.URL}); err != nil {
				return p, err
			}
			if waited && req.Once {
				r.kept = p
				return p, errReadAgain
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
func (a *admission) queue(ctx context.Context, r *run) error {
	start := time.Now()
	defer func() { r.giveUp = r.giveUp.Add(time.Since(start)) }()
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
