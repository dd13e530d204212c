package pools

import (
	"context"
	"errors"
	"net/netip"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/base/keylock"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

var ref = Ref{"lb", "api"}

// A stub is one balancer, in the network "own", with one pool.
type stub struct {
	pool   nlb.Pool
	status v2api.LoadBalancerStatus
	writes int
	// loseWrites is how many writes another writer overwrites at once.
	loseWrites int
	// onRead, if set, gets the context of each read.
	onRead func(context.Context)
}

func (s *stub) Get(ctx context.Context, name string) (*nlb.Balancer, error) {
	if s.onRead != nil {
		s.onRead(ctx)
	}
	return &nlb.Balancer{Name: &name, Status: &s.status, Networks: []nlb.Network{{NetworkId: new("own")}}, TargetPools: []nlb.Pool{s.pool}}, nil
}

func (s *stub) ReplacePool(_ context.Context, _ *transport.Try, _ string, pool nlb.Pool) error {
	if s.writes++; s.writes > s.loseWrites {
		s.pool = pool
	}
	return nil
}

func (s *stub) Replace(context.Context, *transport.Try, *nlb.Balancer) (*nlb.Balancer, error) {
	return nil, errors.ErrUnsupported
}

func (s *stub) targets() []Target { return ReadTargets(s.pool.Targets) }

func target(name string, n byte) Target { return Target{name, netip.AddrFrom4([4]byte{10, 0, 0, n})} }

var a, b = target("a", 1), target("b", 2)

// withEditor runs test on a pool that has the targets a and b.
func withEditor(t *testing.T, test func(*testing.T, *Editor, *stub)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stub{pool: nlb.Pool{Name: &ref.Pool, Targets: []nlb.Target{b.ApplyTo(nlb.Target{}), a.ApplyTo(nlb.Target{})}}}
		pipeline := transport.New(transport.Options{RetryTimeout: time.Minute})
		scope := new(ledger.Ledger).Scope(ledger.Owner{}, kind.LoadBalancer, ledger.Lag{})
		test(t, NewEditor(Options{API: s, Pipeline: pipeline, Locks: new(locker), Scope: scope, Memory: &Memory{}}), s)
	})
}

func TestEachEditLeavesTheRightTargets(t *testing.T) {
	both := []netip.Addr{a.IP, b.IP}
	onlyA := func(_ context.Context, network string, addrs []netip.Addr) ([]netip.Addr, error) {
		assert.Equal(t, "own", network)
		return addrs[:1], nil
	}
	for name, c := range map[string]struct {
		edit   Edit
		want   []Target
		result Result
		err    error
	}{
		"an equal set":         {edit: Edit{Exact: true, Add: []Target{a, b}}, want: []Target{a, b}},
		"an exact set renames": {edit: Edit{Exact: true, Add: []Target{target("z", 1)}}, want: []Target{target("z", 1)}, result: Result{Changed: true}},
		"a later name loses":   {edit: Edit{Add: []Target{target("z", 1)}}, want: []Target{a, b}},
		"removing all":         {edit: Edit{Remove: both}, want: []Target{a, b}, err: sentinel.ErrEmptyTargetSet},
		"keeping the last":     {edit: Edit{Remove: both, KeepLast: true}, want: []Target{a}, result: Result{Changed: true, KeptLast: true}},
		"what is confirmed":    {edit: Edit{Remove: both, Confirm: onlyA}, want: []Target{b}, result: Result{Changed: true}},
	} {
		t.Run(name, func(t *testing.T) {
			withEditor(t, func(t *testing.T, e *Editor, s *stub) {
				result, err := e.Edit(t.Context(), ref, c.edit)
				assert.ErrorIs(t, err, c.err)
				assert.Equal(t, c.result, result)
				assert.Equal(t, c.want, s.targets())
				assert.Equal(t, c.result.Changed, s.writes > 0)
			})
		})
	}
}

func TestConcurrentEditsShareOneWrite(t *testing.T) {
	withEditor(t, func(t *testing.T, e *Editor, s *stub) {
		var wg sync.WaitGroup
		for n := range byte(50) {
			wg.Go(func() {
				_, err := e.Edit(t.Context(), ref, Edit{Add: []Target{target("t", 100+n)}})
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		assert.Len(t, s.targets(), 52)
		assert.Equal(t, 1, s.writes)
	})
}

func TestAnOverwrittenEditIsRepairedOrReported(t *testing.T) {
	for lost, want := range map[int]error{2: nil, 100: sentinel.ErrConflict} {
		withEditor(t, func(t *testing.T, e *Editor, s *stub) {
			s.loseWrites = lost
			_, err := e.Edit(t.Context(), ref, Edit{Remove: []netip.Addr{a.IP}})
			assert.ErrorIs(t, err, want)
			assert.Equal(t, want == nil, len(s.targets()) == 1)
		})
	}
}

func TestNothingIsWrittenToATerminatingBalancerOrAnAbsentPool(t *testing.T) {
	withEditor(t, func(t *testing.T, e *Editor, s *stub) {
		edit := Edit{Add: []Target{target("c", 3)}}
		_, err := e.Edit(t.Context(), Ref{"lb", "other"}, edit)
		require.ErrorIs(t, err, kind.TargetPool.NotFound)
		s.status = v2api.LOADBALANCERSTATUS_STATUS_TERMINATING
		_, err = e.Edit(t.Context(), ref, edit)
		require.ErrorIs(t, err, nlb.ErrTerminating)
		assert.Zero(t, s.writes)
	})
}

func TestOneCallersTroubleFailsNoOther(t *testing.T) {
	forbidden := func(context.Context, string, []netip.Addr) ([]netip.Addr, error) { return nil, sentinel.ErrForbidden }
	for _, c := range []struct {
		status          v2api.LoadBalancerStatus
		troubled, other Edit
		err             error
	}{
		{"", Edit{Remove: []netip.Addr{a.IP}, Confirm: forbidden}, Edit{Add: []Target{target("c", 3)}}, sentinel.ErrForbidden},
		{v2api.LOADBALANCERSTATUS_STATUS_TERMINATING, Edit{Add: []Target{target("c", 3)}}, Edit{Add: []Target{a}}, nlb.ErrTerminating},
	} {
		withEditor(t, func(t *testing.T, e *Editor, s *stub) {
			s.status = c.status
			var wg sync.WaitGroup
			wg.Go(func() {
				_, err := e.Edit(t.Context(), ref, c.troubled)
				assert.ErrorIs(t, err, c.err)
			})
			_, err := e.Edit(t.Context(), ref, c.other)
			assert.NoError(t, err)
			wg.Wait()
			assert.Subset(t, s.targets(), append(c.other.Add, a))
		})
	}
}

func TestNormalizeKeepsOneValidTargetForEachAddress(t *testing.T) {
	given := []Target{target("z", 1), target(Placeholder, 1), target("y", 1), target("a.b", 2)}
	assert.Equal(t, []Target{target("a-b-2e7336d", 2), target("y", 1)}, Normalize(given))
}

type locker struct{ keylock.Map[string] }

func (l *locker) Lock(ctx context.Context, name string) (context.Context, func(), error) {
	unlock, err := l.Map.Lock(ctx, name)
	return ctx, unlock, err
}

func TestARoundIsNotBoundByItsFirstCaller(t *testing.T) {
	withEditor(t, func(t *testing.T, e *Editor, s *stub) {
		s.loseWrites = 1
		s.onRead = func(ctx context.Context) { assert.True(t, transport.HasOptionalAccess(ctx)) }
		outOfTime := transport.WithTimeSpent(t.Context(), time.Hour)
		var wg sync.WaitGroup
		for i, ctx := range []context.Context{outOfTime, transport.WithOptionalAccess(t.Context())} {
			wg.Go(func() {
				_, err := e.Edit(ctx, ref, Edit{Add: []Target{target("c", byte(3+i))}})
				assert.NoError(t, err, "the second caller has time for a retry")
			})
			synctest.Wait()
		}
		wg.Wait()
	})
}
