package stackit

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// A pollSource makes the requests of a serverPoller, as a serverReader does.
type pollSource interface {
	list(ctx context.Context, want Labels, nics bool) ([]*Server, error)
	get(ctx context.Context, id string, nics bool) (*Server, error)
	serverNICs(ctx context.Context, id string) ([]iaas.NIC, error)
	projectNICs(ctx context.Context) ([]iaas.NIC, error)
}

// A serverPoller polls servers for all of a Client's waits and watches. A few servers are read by ID.
// Many are listed together, without their user data.
type serverPoller struct {
	source pollSource
	book   ledger.Book
	waiter waiter
	// isCongested reports whether requests are scarce, so that sharing is worth a delay.
	isCongested func() bool
	lane        batch.Lane
	rounds      *batch.Group[pollRound, polled, []*Server]
	// waits counts those that are in the middle of a delayed poll.
	waits atomic.Int32
	// busyTickAt is when a tick last served more than a few of them.
	busyTickAt atomic.Pointer[time.Time]
}

// A pollRound is one of the two rounds that a poll can join.
type pollRound int

const (
	// nextTick starts when the delay of its first caller is over.
	nextTick pollRound = iota
	// immediate serves the first poll of waits that begin together.
	immediate
)

// polled is the server that one wait polls, or the labels that one watch does.
type polled struct {
	// id is empty for a watch.
	id string
	// labels are those that the server was last known to carry, or nil if they are not
	// known. Rounds share the map, so it is replaced and never changed.
	labels Labels
	// needsNICs is whether the wait needs the NICs once the server is active.
	needsNICs bool
	// seenAt is when a poll last returned the server.
	seenAt time.Time
}

// A pollCall is answered with the wait's own copy of its server, or with a shared list that
// holds the watch's servers.
type pollCall = batch.Call[polled, []*Server]

// errNotListed means that a list did not show the server, which proves nothing.
var errNotListed = errors.New("not listed")

func newServerPoller(source pollSource, book ledger.Book, w waiter, lists *listStats) *serverPoller {
	p := &serverPoller{source: source, book: book, waiter: w, isCongested: lists.isCongested, lane: batch.NewLane(maxDirectReads, lists.isCongested)}
	shared := newSharedPoll(source, lists)
	p.rounds = batch.NewGroup(func(ctx context.Context, round pollRound, calls []*pollCall) {
		if round == nextTick && p.waits.Load() > maxDirectReads {
			p.busyTickAt.Store(new(time.Now()))
		}
		shared.run(ctx, calls)
	})
	return p
}

// poll returns the server after at most the given delay, or errNotListed. Without a delay
// it polls at once, unless a list for many waits is due soon anyway, or requests are scarce.
func (p *serverPoller) poll(ctx context.Context, s *polled, delay time.Duration) (*Server, error) {
	// Waiting to share must leave the caller time for the poll itself.
	shared := p.waiter.interval
	if deadline, limited := ctx.Deadline(); limited {
		shared = min(shared, time.Until(deadline)/2)
	}
	if p.isCongested() || p.isBusy() && shared == p.waiter.interval {
		delay = max(delay, shared)
	}
	if delay == 0 {
		if done, ok := p.lane.TryAlone(); ok {
			defer done()
			return p.pollByID(ctx, s)
		}
	} else {
		p.waits.Add(1)
		defer p.waits.Add(-1)
	}
	answer, err := p.join(ctx, *s, delay)
	if err != nil {
		return nil, err
	}
	return s.record(answer[0], nil)
}

// isBusy reports whether many waits poll on every tick.
func (p *serverPoller) isBusy() bool {
	last := p.busyTickAt.Load()
	return p.waits.Load() > maxDirectReads || last != nil && time.Since(*last) < p.waiter.interval
}

// pollList returns, after at most the given delay, a list that holds at least the servers with
// the labels. It is shared, and must not be changed.
func (p *serverPoller) pollList(ctx context.Context, want Labels, delay time.Duration) ([]*Server, error) {
	return p.join(ctx, polled{labels: want}, delay)
}

func (p *serverPoller) join(ctx context.Context, question polled, delay time.Duration) ([]*Server, error) {
	if delay == 0 {
		return p.rounds.Do(ctx, immediate, question, p.lane.Turn)
	}
	return p.rounds.Do(ctx, nextTick, question, func(ctx context.Context) (func(), error) {
		if err := batch.Sleep(ctx, delay); err != nil || !p.isCongested() {
			return func() {}, err
		}
		return p.lane.Turn(ctx)
	})
}

func (p *serverPoller) pollByID(ctx context.Context, s *polled) (*Server, error) {
	return s.record(p.source.get(ctx, s.id, withoutNICs))
}

func (s *polled) record(server *Server, err error) (*Server, error) {
	if err != nil {
		return nil, err
	}
	if s.seenAt = time.Now(); s.labels == nil || !maps.Equal(s.labels, server.Labels) {
		s.labels = labels.Merge(server.Labels, nil)
	}
	return server, nil
}
