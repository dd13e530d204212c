package transport

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"
)

// An admission decides when a request may start.
type admission struct {
	gates   map[Service]*gate
	slots   *semaphore.Weighted
	limiter *rate.Limiter
}

func newAdmission(o Options) *admission {
	a := &admission{
		gates: map[Service]*gate{IaaS: {}, LoadBalancer: {}},
		slots: semaphore.NewWeighted(int64(o.MaxInFlight)),
	}
	if o.RequestsPerSecond > 0 {
		a.limiter = rate.NewLimiter(rate.Limit(o.RequestsPerSecond), 1)
	}
	return a
}

func (a *admission) admit(next handler) handler {
	return func(ctx context.Context, req Request) (reply, error) {
		g := a.gates[req.Service]
		p, err := a.await(ctx, g, route{req.Method, req.URL})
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
		default:
			g.answered(p)
		}
		return r, err
	}
}

// await returns holding a slot. A request that queued for it while the gate
// closed goes back, or a long queue would drain into the outage.
func (a *admission) await(ctx context.Context, g *gate, to route) (pass, error) {
	r, start := runOf(ctx), time.Now()
	defer func() { r.hold(ctx, time.Since(start)) }()
	for {
		p, err := g.enter(ctx, r, to)
		if err != nil {
			return p, err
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
