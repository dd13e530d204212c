package stackit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// watchOthers starts watches in n other projects of one cache, and gives the world a client of that cache.
func (w *world) watchOthers(n int, spec stackit.WatchSpec) {
	cache := w.cacheVia(w.RoundTrip)
	for i := range n {
		w.client = w.tenant(cache, i, nil)
		w.watch(spec, 0).after(0)
	}
	w.client = w.cached(cache, nil)
}

func TestIdleWatchesShareABudget(t *testing.T) {
	for watches, perMinute := range map[int]int{10: 30, 40: 120, 150: 120} {
		simulate(t, fake.Options{}, func(t *testing.T, w *world) {
			w.watchOthers(watches, stackit.WatchSpec{Labels: clusterA})
			time.Sleep(3*time.Minute + time.Millisecond)
			w.ClearCalls()
			time.Sleep(time.Minute)
			calls := w.Calls()
			assert.Len(t, calls, perMinute, "%d watches", watches)
			for i := 1; i < len(calls); i++ {
				assert.GreaterOrEqual(t, calls[i].Time.Sub(calls[i-1].Time), 499*time.Millisecond)
			}
		})
	}
}

func TestAnExplicitIntervalIsOutsideTheBudget(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.watchOthers(100, stackit.WatchSpec{Labels: clusterA, Interval: 20 * time.Second})
		w.ClearCalls()
		time.Sleep(time.Minute + time.Second)
		assert.Len(t, w.Calls(), 300)
	})
}

func TestAnIdleWatchWakesOnItsProcesssWrites(t *testing.T) {
	options := fake.Options{BootTime: time.Hour, DeleteTime: time.Hour, ListLag: 3 * time.Second}
	type write struct {
		do   func(w *world, id string) error
		want []string
	}
	simulateEach(t, options, map[string]write{
		"create": {func(w *world, _ string) error { return errOf(w.client.EnsureServer(w.ctx, w.spec("new"))) }, []string{"new CREATING"}},
		"delete": {func(w *world, id string) error { return w.client.DeleteServer(w.ctx, id) }, []string{"m0 DELETING"}},
		"labels": {func(w *world, id string) error {
			return errOf(w.client.UpdateLabels(w.ctx, stackit.KindServer, id, stackit.LabelEdit{Set: stackit.Labels{"a": "b"}}))
		}, []string{"m0 ACTIVE"}},
	}, func(t *testing.T, w *world, c write) {
		id := w.seedFleet(1)[0].ID
		w.watchOthers(150, stackit.WatchSpec{Labels: clusterA})
		// It starts last, so that its turn is always the same. One that fell into the list lag would hide the create.
		time.Sleep(10 * time.Second)
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(110 * time.Second)
		require.NoError(t, c.do(w, id))
		assert.Equal(t, c.want, log.after(10*time.Second))
	})
}

func TestAWriteWakesNoOtherWatch(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.watch(stackit.WatchSpec{Labels: stackit.Labels{"cluster": "b"}}, 0).after(time.Second)
		require.NoError(t, w.client.DeleteServer(w.ctx, w.ensure(w.spec("a"), stackit.Created).ID))
		w.ClearCalls()
		time.Sleep(time.Minute)
		assert.Len(t, w.Calls(), 3)
	})
}

func TestTimeInAQueueDoesNotCountAgainstConfirmingALoss(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) { c.RequestsPerSecond = 0.05 })
		id := w.seedFleet(1)[0].ID
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(0)
		require.NoError(t, w.Remove(id))
		assert.Equal(t, []string{"m0 ACTIVE deleted"}, log.after(41*time.Second))
	})
}

func TestALossWhoseConfirmationIsRefusedNeedsNoSecondTurn(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.seedFleet(1)[0].ID
		w.watchOthers(199, stackit.WatchSpec{Labels: clusterA})
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(3 * time.Minute)
		require.NoError(t, w.Remove(id))
		w.Inject(fake.Fault{Op: fake.OpGetServer, Count: 1, Effect: fake.RateLimit(8 * time.Second)})
		assert.Contains(t, log.after(115*time.Second), "m0 ACTIVE deleted")
	})
}

func TestTheBudgetGrowsWithSpeed(t *testing.T) {
	const speed = 100
	simulate(t, fake.Options{Speed: speed}, func(t *testing.T, w *world) {
		w.watchOthers(100, stackit.WatchSpec{Labels: clusterA})
		time.Sleep(3*time.Minute/speed + time.Microsecond)
		w.ClearCalls()
		time.Sleep(time.Minute / speed)
		assert.Len(t, w.Calls(), 120)
	})
}
