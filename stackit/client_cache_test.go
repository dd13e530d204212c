package stackit_test

import (
	"context"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func (w *world) cached(cache *stackit.ClientCache, key []byte) *stackit.Client {
	client, err := cache.Get(w.Config().ProjectID, w.Config().Region, key)
	require.NoError(w.t, err)
	return client
}

func TestCacheGivesEachKeyItsOwnAccessAndOneToken(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		cache := &stackit.ClientCache{Base: w.Config()}
		first, second, revoked := w.IssueKey(), w.IssueKey(), w.IssueKey()
		require.NoError(t, w.RevokeKey(revoked))
		for range 10 {
			require.NoError(t, errOf(w.cached(cache, first).ListZones(w.ctx)))
			require.NoError(t, errOf(w.cached(cache, second).ListZones(w.ctx)))
		}
		assert.Len(t, w.Calls(fake.OpCreateToken), 2)
		assert.ErrorIs(t, errOf(w.cached(cache, revoked).ListZones(w.ctx)), stackit.ErrUnauthenticated)

		respelled, err := cache.Get(strings.ToUpper(w.Config().ProjectID)+"\n", "RegionOne", append(first, '\n'))
		require.NoError(t, err)
		assert.Same(t, w.cached(cache, first), respelled)
	})
}

func TestCacheEvictsTheLeastRecentlyUsed(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		cache := &stackit.ClientCache{Base: w.Config(), Size: 2}
		a, b := w.cached(cache, []byte("a")), w.cached(cache, []byte("b"))
		w.cached(cache, []byte("a"))
		w.cached(cache, []byte("c"))
		assert.Same(t, a, w.cached(cache, []byte("a")))
		assert.NotSame(t, b, w.cached(cache, []byte("b")))
	})
}

func TestRotationAndEvictionForgetNoCreate(t *testing.T) {
	opts := fake.Options{RequireAuth: true, ListLag: time.Minute}
	simulateEach(t, opts, map[string]fake.Fault{
		"in flight": {Op: fake.OpCreateServer, Effect: fake.Delay(10 * time.Second)},
		"uncertain": {Op: fake.OpCreateServer, AfterCommit: true, Effect: fake.ConnReset()},
	}, func(t *testing.T, w *world, fault fake.Fault) {
		cache := &stackit.ClientCache{Base: w.Config(), Size: 1}
		old, rotated := w.cached(cache, w.IssueKey()), w.cached(cache, w.IssueKey())
		w.Inject(fault)
		go func() { _, _, _ = old.EnsureServer(w.ctx, w.spec("a")) }()
		synctest.Wait()
		_, _, _ = rotated.EnsureServer(w.ctx, w.spec("a"))
		assert.Len(t, w.Calls(fake.OpCreateServer), 1)

		w.ClearFaults()
		other := w.AddProject(absentID, "eu01")
		spec := w.spec("a")
		spec.NetworkID = other.SeedNetwork(stackit.NetworkSpec{}).ID
		w.client, _ = cache.Get(absentID, "eu01", w.Config().ServiceAccountKey)
		w.ensure(spec, stackit.Created)
	})
}

func TestALostVersionedWriteIsRememberedAcrossCredentials(t *testing.T) {
	simulate(t, fake.Options{RequireAuth: true}, func(t *testing.T, w *world) {
		a := target("a", 1)
		w.SeedLoadBalancer(w.balancerSpec(a, target("b", 2)))
		config := w.Config()
		config.VersionedTargets = true
		cache := &stackit.ClientCache{Base: config}
		old, err := cache.Get(config.ProjectID, config.Region, config.ServiceAccountKey)
		require.NoError(t, err)
		rotated, err := cache.Get(config.ProjectID, config.Region, w.IssueKey())
		require.NoError(t, err)

		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.LandLate(time.Minute)})
		ctx, cancel := context.WithTimeout(w.ctx, 50*time.Millisecond)
		defer cancel()
		require.Error(t, errOf(old.RemoveTargets(ctx, pool, []netip.Addr{a.IP})))
		require.NoError(t, errOf(rotated.AddTargets(w.ctx, pool, []stackit.Target{a})))
		time.Sleep(time.Hour)
		assert.Contains(t, w.targets(), a)
	})
}
