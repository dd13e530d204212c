package transport

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/sentinel"
)

const (
	// tripAfter is the number of failures in a row that make an outage. Fewer
	// may come from one bad resource, which must not hold up the others.
	tripAfter = 5
	// maxHold bounds how long one Retry-After header can stop every caller.
	maxHold = 5 * time.Minute
)

// A gate is the back-off that all callers of one service share. It is open
// until the service is seen to be down or limiting. While closed it lets single
// probes through at growing intervals, and the first that is answered opens it.
type gate struct {
	mu       sync.Mutex
	failures int
	// opened is nil while the gate is open, and is closed when it opens.
	opened    chan struct{}
	nextProbe time.Time
	probes    int
	// epoch grows with each closing and each Retry-After. Requests admitted
	// earlier say nothing about the service's present state.
	epoch  int
	reason error
}

// A pass is one admission through a gate.
type pass struct {
	epoch int
	probe bool
}

// enter waits for admission, and fails at once if that would come too late.
func (g *gate) enter(ctx context.Context, r *run) (pass, error) {
	for {
		g.mu.Lock()
		opened, next, reason := g.opened, g.nextProbe, g.reason
		if opened == nil || !time.Now().Before(next) {
			p := pass{epoch: g.epoch, probe: opened != nil}
			if p.probe {
				g.probes++
				g.nextProbe = time.Now().Add(backoff(g.probes))
			}
			g.mu.Unlock()
			return p, nil
		}
		g.mu.Unlock()

		if !r.canWaitUntil(ctx, next) {
			return pass{}, Final(&Error{Kinds: []error{reason}, RetryAfter: time.Until(next), Cause: errBackingOff})
		}
		timer := time.NewTimer(time.Until(next))
		select {
		case <-timer.C:
		case <-opened:
		case <-ctx.Done():
		}
		timer.Stop()
		if err := ctx.Err(); err != nil {
			return pass{}, err
		}
	}
}

var errBackingOff = errors.New("the client is backing off after failed requests")

// valid reports whether p still admits a request.
func (g *gate) valid(p pass) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.opened == nil || p.probe && p.epoch == g.epoch
}

// answered records that the service gave an answer of its own.
func (g *gate) answered(p pass) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p.epoch != g.epoch {
		return
	}
	g.failures = 0
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// failed records that the service was down or limiting.
func (g *gate) failed(p pass, err error) {
	reason, hold := sentinel.ErrUnavailable, time.Duration(0)
	limited := errors.Is(err, sentinel.ErrRateLimited)
	if limited {
		reason = sentinel.ErrRateLimited
	}
	if failure, ok := errors.AsType[*Error](err); ok {
		hold = min(failure.RetryAfter, maxHold)
	}

	g.mu.Lock()
	defer g.mu.Unlock()
	if p.epoch != g.epoch && hold == 0 {
		return
	}
	g.failures++
	g.reason = reason
	if g.opened == nil && (g.failures >= tripAfter || limited || hold > 0) {
		g.opened, g.probes = make(chan struct{}), 0
		g.nextProbe = time.Now().Add(backoff(0))
		g.epoch++
	}
	if until := time.Now().Add(hold); hold > 0 && until.After(g.nextProbe) {
		g.nextProbe = until
		g.epoch++
	}
}
