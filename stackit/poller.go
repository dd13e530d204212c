package stackit

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A poller looks at servers for all of a Client's waits. A few servers are read
// by ID; many are listed, and never with their user data.
type poller struct {
	client *Client
	lane   lane
	group  batch.Group[pollRound, watch, *Server]
	// noNICList is set once the credential proves unable to list the project's NICs.
	noNICList atomic.Bool
}

// A pollRound is one of the two rounds that a look can join.
type pollRound int

const (
	// nextTick starts when the pause of its first waiter is over.
	nextTick pollRound = iota
	// soonest serves the first look of waits that begin together.
	soonest
)

// A watch is one wait's interest in one server.
type watch struct {
	id string
	// labels are those that the server was last known to carry, or nil if unknown.
	// The map is shared with rounds, so it is replaced and never changed.
	labels   Labels
	wantNICs bool
}

type pollCall = batch.Call[watch, *Server]

// errUnlisted says that a list lacked the server, which proves nothing.
var errUnlisted = errors.New("not listed")

func newPoller(c *Client) *poller {
	p := &poller{client: c, lane: newLane()}
	p.group.Run = p.run
	return p
}

// look returns the server after at most the given pause, or errUnlisted. With no
// pause it looks at once, unless a list for many is due soon anyway.
func (p *poller) look(ctx context.Context, w *watch, pause time.Duration) (*Server, error) {
	round, turn := nextTick, batch.Turn(func(ctx context.Context) (func(), error) {
		return func() {}, transport.Sleep(ctx, pause)
	})
	if pause == 0 && p.group.Waiting(nextTick) <= few {
		if done, ok := p.lane.goAlone(); ok {
			defer done()
			return p.lookAlone(ctx, w)
		}
		round, turn = soonest, p.lane.turn
	}
	return w.learn(p.group.Do(ctx, round, *w, turn))
}

func (p *poller) lookAlone(ctx context.Context, w *watch) (*Server, error) {
	return w.learn(p.client.getBareServer(ctx, w.id))
}

func (w *watch) learn(server *Server, err error) (*Server, error) {
	if err == nil && (w.labels == nil || !maps.Equal(w.labels, server.Labels)) {
		w.labels = server.Labels.with(nil)
	}
	return server, err
}

func (p *poller) run(ctx context.Context, _ pollRound, calls []*pollCall) {
	byID := map[string][]*pollCall{}
	for _, call := range calls {
		byID[call.Question.id] = append(byID[call.Question.id], call)
	}
	if len(byID) <= few {
		var wg sync.WaitGroup
		for id, calls := range byID {
			wg.Go(func() {
				server, err := p.client.getBareServer(onBehalfOf(ctx, calls), id)
				if err != nil {
					batch.Fail(calls, err)
					return
				}
				replyAll(calls, server)
			})
		}
		wg.Wait()
		return
	}

	listed, err := p.client.listServers(onBehalfOf(ctx, calls), narrowing(calls), false)
	if err != nil {
		batch.Fail(calls, err)
		return
	}
	finished := map[string]*Server{}
	var finishing []*pollCall
	for _, server := range listed {
		for _, call := range byID[server.ID] {
			if call.Question.wantNICs && server.Ready() {
				finished[server.ID], finishing = server, append(finishing, call)
			} else {
				call.Reply(server.clone(), nil)
			}
		}
		delete(byID, server.ID)
	}
	for _, calls := range byID {
		batch.Fail(calls, errUnlisted)
	}
	// Waiters whose server comes without NICs fetch their own.
	if len(finished) > few {
		if err := p.addNICs(onBehalfOf(ctx, finishing), finished); err != nil {
			batch.Fail(finishing, err)
			return
		}
	}
	for _, call := range finishing {
		call.Reply(finished[call.Question.id].clone(), nil)
	}
}

func replyAll(calls []*pollCall, server *Server) {
	for _, call := range calls {
		call.Reply(server.clone(), nil)
	}
}

// narrowing returns the labels that the watched servers share. A few servers
// whose labels are unknown do not widen the list: their waiters read them by ID.
func narrowing(calls []*pollCall) Labels {
	var known []Labels
	for _, call := range calls {
		if call.Question.labels != nil {
			known = append(known, call.Question.labels)
		}
	}
	if len(calls)-len(known) > few {
		return nil
	}
	return sharedLabels(known)
}

// addNICs gives the servers their NICs with one request: the project's NICs, or,
// for a credential that may not list those, the servers' details.
func (p *poller) addNICs(ctx context.Context, servers map[string]*Server) error {
	if !p.noNICList.Load() {
		nics, err := p.client.iaas.ListNICs(ctx, "", "")
		for _, nic := range nics {
			if server := servers[nic.Device]; server != nil {
				server.addNIC(nic.ID, nic.Port)
			}
		}
		if !errors.Is(err, ErrForbidden) {
			return err
		}
		p.noNICList.Store(true)
	}
	var labels []Labels
	for _, server := range servers {
		labels = append(labels, server.Labels)
	}
	detailed, err := p.client.listServers(ctx, sharedLabels(labels), true)
	for _, d := range detailed {
		if server := servers[d.ID]; server != nil {
			server.NICs = d.NICs
		}
	}
	return err
}
