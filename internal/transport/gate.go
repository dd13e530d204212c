package transport

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/sentinel"
)

const (
	// tripAfter is the number of failures in a row that close the gate.
	tripAfter = 5
	// maxScouts is how many requests that have not failed themselves may pass a
	// closed gate. They tell an outage from a few broken resources.
	maxScouts = 20
	// maxSuspects bounds the memory of failed requests.
	maxSuspects = 10_000
	// maxHold bounds how long one Retry-After header can stop every caller.
	maxHold = 15 * time.Minute
)

// A gate is the back-off that all readers, or all writers, of one service share. It is open
// until the service is seen to be down or limiting. While closed it lets single
// probes through at growing intervals, and the first that is answered opens it.
type gate struct {
	mu       sync.Mutex
	failures int
	// suspects holds the routes whose last request failed.
	suspects map[route]bool
	// opened is nil while the gate is open, and is closed when it opens.
	opened         chan struct{}
	nextProbe      time.Time
	probes, scouts int
	// epoch grows with each closing and each Retry-After. Requests admitted
	// earlier say nothing about the service's present state.
	epoch int
	// reason is the last failure.
	reason Error
}

type route struct{ method, url string }

// A pass is one admission through a gate.
type pass struct {
	route route
	epoch int
	probe bool
}

var errBackingOff = errors.New("the client is backing off after failed requests")

// enter waits for admission, and fails at once if that would come too late.
func (g *gate) enter(ctx context.Context, r *retryState, to route) (_ pass, waited bool, _ error) {
	for ; ; waited = true {
		g.mu.Lock()
		p, ok := g.admit(to)
		opened, next, reason := g.opened, g.nextProbe, g.reason
		g.mu.Unlock()
		if ok {
			return p, waited, nil
		}
		if !r.canWaitUntil(ctx, next) {
			reason.RetryAfter, reason.Cause = time.Until(next), errBackingOff
			return pass{}, waited, &reason
		}
		timer := time.NewTimer(time.Until(next))
		select {
		case <-timer.C:
		case <-opened:
		case <-ctx.Done():
		}
		timer.Stop()
		if err := ctx.Err(); err != nil {
			return pass{}, waited, err
		}
	}
}

func (g *gate) admit(to route) (pass, bool) {
	switch {
	case g.opened == nil:
	case !time.Now().Before(g.nextProbe):
		g.probes++
		g.nextProbe = time.Now().Add(backoff(g.probes))
	case g.scouts > 0 && !g.suspects[to]:
		g.scouts--
	default:
		return pass{}, false
	}
	return pass{route: to, epoch: g.epoch, probe: g.opened != nil}, true
}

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
	delete(g.suspects, p.route)
	if p.epoch != g.epoch {
		return
	}
	g.failures = 0
	if g.opened != nil {
		close(g.opened)
		g.opened = nil
	}
}

// A setback is what a failure tells a gate.
type setback struct {
	reason Error
	// hold is the delay that the service asked for.
	hold time.Duration
	// stop is whether the service wants all callers to pause, whatever they ask.
	stop bool
}

func setbackOf(err error) setback {
	s := setback{reason: Error{Kinds: []error{sentinel.ErrUnavailable}}}
	if failure, ok := errors.AsType[*Error](err); ok {
		s.reason.Status, s.reason.Message, s.hold = failure.Status, failure.Message, min(failure.RetryAfter, maxHold)
	}
	if s.stop = s.hold > 0; errors.Is(err, sentinel.ErrRateLimited) {
		s.reason.Kinds, s.stop = []error{sentinel.ErrRateLimited}, true
	}
	return s
}

// failed records that the service was down or limiting.
func (g *gate) failed(p pass, err error) {
	s := setbackOf(err)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.suspects == nil || len(g.suspects) >= maxSuspects {
		g.suspects = map[route]bool{}
	}
	g.suspects[p.route] = true
	if p.epoch == g.epoch || s.hold > 0 {
		g.failures++
		g.suffer(s)
	}
}

// overheard records a failure at the service's other gate.
func (g *gate) overheard(err error) {
	if s := setbackOf(err); s.stop {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.suffer(s)
	}
}

func (g *gate) suffer(s setback) {
	g.reason = s.reason
	if g.opened == nil && (g.failures >= tripAfter || s.stop) {
		g.opened, g.probes, g.scouts = make(chan struct{}), 0, maxScouts
		g.nextProbe = time.Now().Add(backoff(0))
		g.epoch++
	}
	if s.stop {
		g.scouts = 0
	}
	if until := time.Now().Add(s.hold); s.hold > 0 && until.After(g.nextProbe) {
		g.nextProbe = until
		g.epoch++
	}
}
