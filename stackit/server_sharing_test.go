package stackit

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// A stubFleet is a pollSource of active servers. Each request takes a second.
type stubFleet struct {
	servers []*Server
	// unlisted is the ID of a server that lists do not show.
	unlisted string

	mu       sync.Mutex
	requests map[string]int
}

func newStubFleet(n int) *stubFleet {
	f := &stubFleet{requests: map[string]int{}}
	for i := range n {
		id := fmt.Sprint(i)
		f.servers = append(f.servers, &Server{ID: id, Status: ServerStatusActive, Labels: Labels{"fleet": "a", "id": id}})
	}
	return f
}

func (f *stubFleet) count(ctx context.Context, request string) {
	_ = batch.Sleep(ctx, time.Second)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests[request]++
}

func (f *stubFleet) list(ctx context.Context, want Labels, nics bool) (found []*Server, _ error) {
	f.count(ctx, fmt.Sprintf("list by %d labels, NICs %t", len(want), nics))
	for _, s := range f.servers {
		if labels.Contain(s.Labels, want) && s.ID != f.unlisted {
			found = append(found, s.clone())
		}
	}
	return found, nil
}

func (f *stubFleet) get(ctx context.Context, id string, _ bool) (*Server, error) {
	f.count(ctx, "get")
	for _, s := range f.servers {
		if s.ID == id {
			return s.clone(), nil
		}
	}
	return nil, ErrServerNotFound
}

func (f *stubFleet) serverNICs(ctx context.Context, _ string) ([]iaas.NIC, error) {
	f.count(ctx, "NICs of one")
	return []iaas.NIC{{}}, nil
}

func (f *stubFleet) projectNICs(ctx context.Context) (nics []iaas.NIC, _ error) {
	f.count(ctx, "NICs of all")
	for _, s := range f.servers {
		nics = append(nics, iaas.NIC{Device: s.ID})
	}
	return nics, nil
}

func never() bool { return false }

// each calls do for all servers, each a millisecond after the one before.
func (f *stubFleet) each(do func(*Server)) {
	var wg sync.WaitGroup
	for _, s := range f.servers {
		wg.Go(func() { do(s) })
		time.Sleep(time.Millisecond)
	}
	wg.Wait()
}

func TestServerLookupSharesAListOnlyAmongThoseWhoWouldQueue(t *testing.T) {
	for callers, want := range map[int]map[string]int{
		4:  {"list by 2 labels, NICs true": 4},
		50: {"list by 2 labels, NICs true": 5, "list by 1 labels, NICs false": 1, "list by 1 labels, NICs true": 1},
	} {
		synctest.Test(t, func(t *testing.T) {
			fleet := newStubFleet(callers)
			listing := func(nics bool) listFunc[*Server] {
				return func(ctx context.Context, q query) ([]*Server, error) { return fleet.list(ctx, q.labels, nics) }
			}
			lookup := newLookup(lookupSource[*Server]{direct: listing(withNICs), preview: listing(withoutNICs), stats: newListStats(waiter{interval: time.Second}, never)})
			fleet.each(func(s *Server) {
				found, err := lookup.list(t.Context(), query{labels: s.Labels})
				assert.NoError(t, err)
				assert.Equal(t, []*Server{s}, found)
			})
			assert.Equal(t, want, fleet.requests)
		})
	}
}

func TestServerPollerSharesAListAndReadsWhatItLacksByID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fleet := newStubFleet(50)
		fleet.unlisted = "49"
		poller := newServerPoller(fleet, new(ledger.Ledger).Book(ledger.Scope{}, ledger.Lag{List: time.Minute}), waiter{interval: 5 * time.Second, timeout: time.Minute}, newListStats(waiter{interval: 5 * time.Second}, never))
		fleet.each(func(s *Server) {
			active, err := poller.waitActive(t.Context(), s.ID)
			if assert.NoError(t, err) {
				assert.Equal(t, s.ID, active.ID)
				assert.Len(t, active.NICs, 1)
			}
		})
		assert.Equal(t, map[string]int{"get": 6, "NICs of one": 6, "list by 0 labels, NICs false": 1, "NICs of all": 1}, fleet.requests)
		require.ErrorIs(t, waitDeleted(poller.pollUntil)(t.Context(), fleet.unlisted), context.DeadlineExceeded)
	})
}

// A stubNICs has one NIC, which its lists do not show.
type stubNICs struct {
	store[*NIC]
	listErr error
}

func (s stubNICs) list(context.Context, query) ([]*NIC, error)  { return nil, s.listErr }
func (stubNICs) get(_ context.Context, id string) (*NIC, error) { return &NIC{ID: id}, nil }

func TestASharedListProvesALeftoverGoneOnlyIfItWouldShowIt(t *testing.T) {
	for name, c := range map[string]struct {
		listErr, want error
		isNew         bool
	}{"it would": {want: ErrNotFound}, "it fails": {listErr: ErrUnavailable}, "the leftover is new": {isNew: true}} {
		book := new(ledger.Ledger).Book(ledger.Scope{}, ledger.Lag{List: time.Minute})
		if c.isNew {
			book.BeginLookUp(Labels{"a": "1"}, ledger.Summary{}).BeginCreate(nil).End(ledger.Summary{ID: "nic"})
		}
		source := newLeftoverSource(collection[*NIC]{store: stubNICs{listErr: c.listErr}, book: book}, newListStats(waiter{}, never))
		source.shared.wasShared.Store(true)
		assert.ErrorIs(t, source.readBack(t.Context(), query{}, "nic"), c.want, name)
	}
}
