package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A planner decides which of the concurrent reads of one kind share a list. This file gathers the
// callers into rounds, and plan.go answers a round.
//
// The first few callers ask alone and at once. Only those who would queue behind them gather, and
// those who would have slept anyway.
type planner[R any] struct {
	collection *Collection[R]
	interval   time.Duration
	// isCongested reports whether requests are scarce, so that sharing is worth a delay.
	isCongested func() bool

	limiter batch.Limiter
	rounds  *batch.Group[roundKey, question[R], []R]
	stats   *listStats
	// fallbackPolls bounds the polls that stand in for a list that keeps failing.
	fallbackPolls *rate.Limiter
	// sleepers counts the polls that wait for a tick.
	sleepers atomic.Int32
	// busyTickAt is when a tick last served more than a few of them.
	busyTickAt atomic.Pointer[time.Time]
}

// A question is a list of all that match a query, or a poll of one resource.
type question[R any] struct {
	// query is, for a poll, what the resource is known to match.
	query Query
	// target is set for a poll.
	target *pollTarget
	// listDetails is set if a shared list can only tell that nothing matches.
	listDetails ListFunc[R]
}

// wantsList is also true for a poll that a list answers in full, even by not showing its resource.
func (q question[R]) wantsList() bool { return q.target == nil || q.target.wasListed }

// A roundKey tells the open rounds apart.
type roundKey struct {
	parent string
	// isTick is set for the round that starts when the delay of its first caller is over.
	isTick bool
	// longList is set for the round of those who all want the same long list.
	longList listKey
	isLong   bool
}

var (
	// errListBroken answers a poll that must try again later.
	errListBroken = fmt.Errorf("%w: the shared list keeps failing", sentinel.ErrUnavailable)
	// errAskAlone answers a list that a shared one could not.
	errAskAlone = errors.New("ask alone")
)

// MaxFallbackReads is how many resources are read by ID in a poll interval, in place of a list
// that fails or is wrong.
const MaxFallbackReads = 10

func newPlanner[R any](c *Collection[R]) *planner[R] {
	timing := c.engine.Timing
	isCongested := c.engine.pipeline.IsCongested
	p := &planner[R]{
		collection:    c,
		interval:      timing.PollInterval,
		isCongested:   isCongested,
		limiter:       batch.NewLimiter(maxDirectReads, isCongested),
		stats:         newListStats(timing, isCongested),
		fallbackPolls: rate.NewLimiter(rate.Every(timing.PollInterval/MaxFallbackReads), MaxFallbackReads),
	}
	p.rounds = batch.NewGroup(p.runRound)
	return p
}

// ask answers a question after at most the given delay. The answer to a poll lacks its resource if a list did.
func (p *planner[R]) ask(ctx context.Context, q question[R], delay time.Duration) ([]R, error) {
	if q.target != nil && p.isBusy() {
		// A list goes out at each tick anyway, so skipping one would save nothing.
		delay = min(delay, p.interval)
	}
	if q.target != nil && delay > 0 {
		delay = max(delay, affordable(ctx, p.collection.engine.pipeline.Pause(p.collection.Kind())))
	}
	if p.collection.store.Clone == nil {
		if err := batch.Sleep(ctx, delay); err != nil {
			return nil, err
		}
		return p.askAlone(ctx, q)
	}
	if q.target != nil {
		delay = max(delay, p.worthWaiting(ctx, q.target))
	}
	if q.target != nil && delay > 0 {
		p.sleepers.Add(1)
		defer p.sleepers.Add(-1)
	}
	// A round starts within an interval of its first caller, so join one only that much early.
	if delay > p.interval {
		if err := batch.Sleep(ctx, delay-p.interval); err != nil {
			return nil, err
		}
		delay = p.interval
	}
	key := roundKey{parent: q.query.Parent}
	admit := p.limiter.AdmitRound
	switch {
	case delay > 0:
		key.isTick = true
		admit = p.tick(delay)
	case q.wantsList() && p.stats.length(q.query) > 0:
		key.isLong = true
		key.longList = keyOf(q.query)
		admit = p.gather(p.stats.pause(q.query))
	default:
		done, ok := p.limiter.TryAdmitAlone()
		if ok {
			defer done()
			return p.askAlone(ctx, q)
		}
	}
	// The round may outlive this call.
	q.query.Labels = maps.Clone(q.query.Labels)
	q.query.OrLabels = maps.Clone(q.query.OrLabels)
	var found []R
	err := p.collection.engine.pipeline.Queue(ctx, p.collection.Kind(), func(ctx context.Context) (err error) {
		found, err = p.rounds.Do(ctx, key, q, admit)
		return err
	})
	if errors.Is(err, errAskAlone) {
		return p.askAlone(ctx, q)
	}
	return found, err
}

func (p *planner[R]) askAlone(ctx context.Context, q question[R]) ([]R, error) {
	switch {
	case q.target != nil:
		return p.pollAlone(ctx, q.target)
	case q.listDetails != nil:
		return q.listDetails(ctx, q.query)
	}
	listed, err := p.list(ctx, q.query)
	return p.collection.filter(listed, q.query), err
}

// maxPollListTime is how long a poll waits for its list before it reads by ID.
const maxPollListTime = 5 * time.Second

// pollAlone lists the target's identity, if it has one. It reads by ID if not, or if lists are in trouble.
func (p *planner[R]) pollAlone(ctx context.Context, target *pollTarget) ([]R, error) {
	if target.identity != nil {
		if p.stats.whyBroken(*target.identity) == nil {
			brief := transport.WithLimits(ctx, transport.Limits{Exchange: maxPollListTime, Retries: p.interval / 10})
			listed, err := p.askAlone(brief, question[R]{query: *target.identity})
			if err == nil || errors.Is(err, sentinel.ErrRateLimited) {
				return listed, err
			}
		}
		// A read that sat out an outage would end the wait, although a list could then show twins.
		ctx = transport.WithLimits(ctx, transport.Limits{Exchange: math.MaxInt64, Retries: 0})
	}
	r, err := p.collection.Reread(ctx, target.last)
	if err != nil {
		return nil, err
	}
	return []R{r}, nil
}

// worthWaiting returns how long a poll that could go at once should wait for the next tick. It
// does so if requests are scarce or, unless it is urgent, if a list for many polls is due soon anyway.
func (p *planner[R]) worthWaiting(ctx context.Context, target *pollTarget) time.Duration {
	delay := affordable(ctx, p.interval)
	if p.isCongested() || p.isBusy() && !target.isUrgent && delay == p.interval {
		return delay
	}
	return 0
}

// affordable returns as much of a delay as leaves the caller time for the poll itself.
func affordable(ctx context.Context, delay time.Duration) time.Duration {
	deadline, ok := ctx.Deadline()
	if ok {
		return min(delay, time.Until(deadline)/2)
	}
	return delay
}

// isBusy reports whether more than a few polls are waiting, or have just been.
func (p *planner[R]) isBusy() bool {
	lastBusyTick := p.busyTickAt.Load()
	return p.sleepers.Load() > maxDirectReads || lastBusyTick != nil && time.Since(*lastBusyTick) < p.interval
}

// tick starts its round after the delay. It waits for the running round only if requests are scarce.
func (p *planner[R]) tick(delay time.Duration) batch.Admit {
	return func(ctx context.Context) (func(), error) {
		err := batch.Sleep(ctx, delay)
		if err != nil || !p.isCongested() {
			return func() {}, err
		}
		return p.limiter.AdmitRound(ctx)
	}
}

// gather starts its round after the delay, and after the running round.
func (p *planner[R]) gather(delay time.Duration) batch.Admit {
	return func(ctx context.Context) (func(), error) {
		if err := batch.Sleep(ctx, delay); err != nil {
			return nil, err
		}
		return p.limiter.AdmitRound(ctx)
	}
}

func (p *planner[R]) runRound(ctx context.Context, key roundKey, calls []*batch.Call[question[R], []R]) {
	if key.isTick && p.sleepers.Load() > maxDirectReads {
		p.busyTickAt.Store(new(time.Now()))
	}
	p.answer(ctx, calls)
}
