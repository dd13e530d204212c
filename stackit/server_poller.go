package stackit

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/labels"
	"github.com/stackit-machinery/machinery/internal/ledger"
)

// A pollSource makes the requests of a serverPoller, as a serverReader does.
type pollSource interface {
	serverLister
	get(ctx context.Context, id string, nics bool) (*Server, error)
	serverNICs(ctx context.Context, id string) ([]iaas.NIC, error)
	projectNICs(ctx context.Context) ([]iaas.NIC, error)
}

// A serverPoller polls servers for all of a Client's waits. A few servers are read by ID.
// Many are listed together, without their user data.
type serverPoller struct {
	source pollSource
	book   ledger.Book
	waiter waiter
	// isCongested reports whether requests are scarce, so that sharing is worth a delay.
	isCongested func() bool
	lane        batch.Lane
	rounds      *batch.Group[pollRound, polled, *Server]
}

// A pollRound is one of the two rounds that a poll can join.
type pollRound int

const (
	// nextTick starts when the delay of its first caller is over.
	nextTick pollRound = iota
	// immediate serves the first poll of waits that begin together.
	immediate
)

// polled is the server that one wait polls.
type polled struct {
	id string
	// labels are those that the server was last known to carry, or nil if they are not
	// known. Rounds share the map, so it is replaced and never changed.
	labels Labels
	// needsNICs is whether the wait needs the NICs once the server is active.
	needsNICs bool
	// seenAt is when a poll last returned the server.
	seenAt time.Time
}

type pollCall = batch.Call[polled, *Server]

// errNotListed means that a list did not show the server, which proves nothing.
var errNotListed = errors.New("not listed")

func newServerPoller(source pollSource, book ledger.Book, w waiter, isCongested func() bool) *serverPoller {
	return &serverPoller{source, book, w, isCongested, batch.NewLane(maxDirectReads, isCongested), batch.NewGroup(newSharedPoll(source, w.interval, isCongested).run)}
}

// poll returns the server after at most the given delay, or errNotListed. Without a delay
// it polls at once, unless a list for many waits is due soon anyway, or requests are scarce.
func (p *serverPoller) poll(ctx context.Context, s *polled, delay time.Duration) (*Server, error) {
	if p.isCongested() {
		delay = p.waiter.interval
	}
	round, turn := nextTick, batch.Turn(func(ctx context.Context) (func(), error) {
		if err := batch.Sleep(ctx, delay); err != nil || !p.isCongested() {
			return func() {}, err
		}
		return p.lane.Turn(ctx)
	})
	if delay == 0 && p.rounds.Waiting(nextTick) <= maxDirectReads {
		if done, ok := p.lane.TryAlone(); ok {
			defer done()
			return p.pollByID(ctx, s)
		}
		round, turn = immediate, p.lane.Turn
	}
	return s.record(p.rounds.Do(ctx, round, *s, turn))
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
