package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A stubStore holds public IPs, the simplest kind.
type stubStore struct {
	byID map[string]*PublicIP
	// lagging makes every list empty.
	lagging bool
	creates int
}

func (s *stubStore) get(_ context.Context, id string) (*PublicIP, error) {
	if ip := s.byID[id]; ip != nil {
		return ip, nil
	}
	return nil, ErrPublicIPNotFound
}

func (s *stubStore) list(_ context.Context, q query) ([]*PublicIP, error) {
	return slices.DeleteFunc(slices.SortedFunc(maps.Values(s.byID), compareIDs), func(ip *PublicIP) bool {
		return s.lagging || !labels.Contain(ip.Labels, q.labels)
	}), nil
}

func (s *stubStore) remove(ctx context.Context, _ *transport.Try, id string, _ func() (*PublicIP, error)) error {
	_, err := s.get(ctx, id)
	delete(s.byID, id)
	return err
}

func (s *stubStore) create(_ context.Context, _ *transport.Try, set Labels) (*PublicIP, error) {
	s.creates++
	ip := &PublicIP{ID: fmt.Sprint(s.creates), Labels: set}
	s.byID[ip.ID] = ip
	return ip, nil
}

func withCollection(t *testing.T, test func(*testing.T, collection[*PublicIP], *stubStore, ensureRequest[*PublicIP])) {
	synctest.Test(t, func(t *testing.T) {
		s := &stubStore{byID: map[string]*PublicIP{}}
		c := collection[*PublicIP]{
			store: s, kind: KindPublicIP, book: new(ledger.Ledger).Book(ledger.Scope{}, ledger.Lag{List: time.Minute}),
			retrier: transport.New(transport.Options{RetryTimeout: time.Minute}), waiter: waiter{interval: time.Second, timeout: time.Minute},
		}
		test(t, c, s, ensureRequest[*PublicIP]{identity: Labels{"a": "b"}, create: s.create})
	})
}

func TestCollectionCreatesOnceWhileListsLag(t *testing.T) {
	withCollection(t, func(t *testing.T, c collection[*PublicIP], s *stubStore, req ensureRequest[*PublicIP]) {
		s.lagging = true
		for _, want := range []Change{Created, Unchanged} {
			ip, change, err := c.ensure(t.Context(), req)
			require.NoError(t, err)
			assert.Equal(t, "1", ip.ID)
			assert.Equal(t, want, change)
		}
		for range 2 {
			require.NoError(t, c.delete(t.Context(), "1"))
		}
		_, change, err := c.ensure(t.Context(), req)
		require.NoError(t, err)
		assert.Equal(t, Created, change)
	})
}

func TestCollectionCreatesNothingForAnIDOrBesideDuplicates(t *testing.T) {
	withCollection(t, func(t *testing.T, c collection[*PublicIP], s *stubStore, req ensureRequest[*PublicIP]) {
		s.byID["x"], s.byID["y"] = &PublicIP{ID: "x", Labels: req.identity}, &PublicIP{ID: "y", Labels: req.identity}
		_, _, err := c.ensure(t.Context(), req)
		assert.ErrorIs(t, err, ErrAmbiguous)
		req.id = "gone"
		_, _, err = c.ensure(t.Context(), req)
		assert.ErrorIs(t, err, ErrPublicIPNotFound)
		assert.Zero(t, s.creates)
	})
}

func TestWaiterOutlastsOnlyTransientErrors(t *testing.T) {
	transient, final := transport.Unusable(errors.New("cut off")), errors.New("final")
	for _, c := range []struct {
		poll, want error
		took       time.Duration
	}{
		{final, final, 0},
		{nil, context.DeadlineExceeded, time.Minute},
		{transient, transient, time.Minute},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			err := waiter{interval: 7 * time.Second, timeout: time.Minute}.until(t.Context(), func(context.Context) (bool, error) { return false, c.poll })
			assert.ErrorIs(t, err, c.want)
			assert.Equal(t, c.took, time.Since(start))
		})
	}
}

func TestAResourceThatTwoCreatesMayHaveMadeIsFoundOnce(t *testing.T) {
	withCollection(t, func(t *testing.T, c collection[*PublicIP], s *stubStore, req ensureRequest[*PublicIP]) {
		made, _, err := c.ensure(t.Context(), req)
		require.NoError(t, err)
		c.book.BeginLookUp(req.identity, made.summary()).BeginCreate(nil).End(made.summary())
		s.lagging = true
		found, _, err := c.find(t.Context(), req.query())
		require.NoError(t, err)
		assert.Len(t, found, 1)
	})
}
