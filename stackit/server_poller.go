package stackit

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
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
	lane   batch.Lane
	rounds *batch.Group[pollRound, polled, *Server]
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
}

type pollCall = batch.Call[polled, *Server]

// errNotListed means that a list did not show the server, which proves nothing.
var errNotListed = errors.New("not listed")

func newServerPoller(source pollSource, book ledger.Book, w waiter) *serverPoller {
	return &serverPoller{source, book, w, batch.NewLane(maxDirectReads), batch.NewGroup((&sharedPoll{source: source}).run)}
}

// poll returns the server after at most the given delay, or errNotListed. Without a delay
// it polls at once, unless a list for many waits is due soon anyway.
func (p *serverPoller) poll(ctx context.Context, s *polled, delay time.Duration) (*Server, error) {
	round, turn := nextTick, batch.Turn(func(ctx context.Context) (func(), error) {
		return func() {}, batch.Sleep(ctx, delay)
	})
	if delay == 0 && p.rounds.Waiting(nextTick) <= maxDirectReads {
		if done, ok := p.lane.TryAlone(); ok {
			defer done()
			return p.pollByID(ctx, s)
		}
		round, turn = immediate, p.lane.Turn
	}
	return s.recordLabels(p.rounds.Do(ctx, round, *s, turn))
}

func (p *serverPoller) pollByID(ctx context.Context, s *polled) (*Server, error) {
	return s.recordLabels(p.source.get(ctx, s.id, withoutNICs))
}

func (s *polled) recordLabels(server *Server, err error) (*Server, error) {
	if err == nil && (s.labels == nil || !maps.Equal(s.labels, server.Labels)) {
		s.labels = labels.Merge(server.Labels, nil)
	}
	return server, err
}

// A sharedPoll answers rounds of polls.
type sharedPoll struct {
	source pollSource
	// nicListForbidden is set once the credential has been refused the project's NICs.
	nicListForbidden atomic.Bool
}

func (p *sharedPoll) run(ctx context.Context, _ pollRound, calls []*pollCall) {
	byID := map[string][]*pollCall{}
	for _, call := range calls {
		byID[call.Question.id] = append(byID[call.Question.id], call)
	}
	if len(byID) <= maxDirectReads {
		p.getEach(ctx, byID)
		return
	}

	listed, err := p.source.list(onBehalfOf(ctx, calls), commonLabels(calls), withoutNICs)
	if err != nil {
		batch.Fail(calls, err)
		return
	}
	active := map[string]*Server{}
	var needNICs []*pollCall
	for _, server := range listed {
		for _, call := range byID[server.ID] {
			if call.Question.needsNICs && server.Ready() {
				active[server.ID], needNICs = server, append(needNICs, call)
			} else {
				call.Reply(server.clone(), nil)
			}
		}
		delete(byID, server.ID)
	}
	for _, calls := range byID {
		batch.Fail(calls, errNotListed)
	}
	// A wait whose server comes without NICs fetches them itself.
	if len(active) > maxDirectReads {
		if err := p.addNICs(onBehalfOf(ctx, needNICs), active); err != nil {
			batch.Fail(needNICs, err)
			return
		}
	}
	for _, call := range needNICs {
		call.Reply(active[call.Question.id].clone(), nil)
	}
}

func (p *sharedPoll) getEach(ctx context.Context, byID map[string][]*pollCall) {
	var wg sync.WaitGroup
	for id, calls := range byID {
		wg.Go(func() {
			server, err := p.source.get(onBehalfOf(ctx, calls), id, withoutNICs)
			if err != nil {
				batch.Fail(calls, err)
				return
			}
			for _, call := range calls {
				call.Reply(server.clone(), nil)
			}
		})
	}
	wg.Wait()
}

// commonLabels returns the labels that all the polled servers carry. A few servers whose
// labels are not known do not widen the list: their waits read them by ID.
func commonLabels(calls []*pollCall) Labels {
	var known []labels.Set
	for _, call := range calls {
		if call.Question.labels != nil {
			known = append(known, call.Question.labels)
		}
	}
	if len(calls)-len(known) > maxDirectReads {
		return nil
	}
	return labels.Common(known)
}

// addNICs gives the servers their NICs with one request: for the project's NICs or, if
// the credential may not list those, for the servers' details.
func (p *sharedPoll) addNICs(ctx context.Context, servers map[string]*Server) error {
	if !p.nicListForbidden.Load() {
		nics, err := p.source.projectNICs(ctx)
		for _, nic := range nics {
			if server := servers[nic.Device]; server != nil {
				server.addNIC(nic.ID, nic.Port)
			}
		}
		if !errors.Is(err, ErrForbidden) {
			return err
		}
		p.nicListForbidden.Store(true)
	}
	var sets []labels.Set
	for _, server := range servers {
		sets = append(sets, server.Labels)
	}
	detailed, err := p.source.list(ctx, labels.Common(sets), withNICs)
	for _, d := range detailed {
		if server := servers[d.ID]; server != nil {
			server.NICs = d.NICs
		}
	}
	return err
}
