package bench

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/stackit-machinery/machinery/examples/providers/internal/capitest"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A capiLife is a life, and the time in between.
type capiLife struct {
	life
	idleRequestsAMinute float64
	// noticed is how long a server that vanished from the idle fleet went unnoticed.
	noticed time.Duration
}

func runCAPI(t *testing.T, l load) (result capiLife) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, l, fake.Realistic())
		cluster := capitest.NewCluster(t, w.cloud.Config(), w.networkID, userData)
		readyAt, gone := map[string]time.Time{}, map[string]bool{}
		defer cluster.Run(&stackit.ClientCache{Base: w.cloud.Config()}, l.workers, func(name string) {
			m := cluster.Machine(name)
			w.mu.Lock()
			defer w.mu.Unlock()
			if m == nil {
				gone[name] = true
			} else if m.Status.Initialization.Provisioned && readyAt[name].IsZero() {
				readyAt[name] = time.Now()
			}
		})()
		await := func(done func() bool) {
			for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
				if synctest.Wait(); done() {
					return
				}
				require.Less(t, time.Since(start), time.Hour)
			}
		}

		result.create = w.measure(func() {
			w.arrive(func(i int) { cluster.AddMachine(name(i)) })
			await(func() bool { return len(readyAt) == l.machines })
		})
		result.slowest = w.slowest(func(s *stackit.Server) (time.Time, bool) {
			at, ok := readyAt[s.Name]
			return at, ok
		})
		assert.Len(t, w.cloud.Servers(), l.machines+l.others)

		const idle = 10 * time.Minute
		time.Sleep(time.Minute)
		result.idleRequestsAMinute = w.measure(func() { time.Sleep(idle) }).requests * float64(l.machines) / idle.Minutes()
		const spare = "spare"
		cluster.AddMachine(spare)
		await(func() bool { return !readyAt[spare].IsZero() })
		// The worst moment is just after an idle watch's list.
		w.cloud.ClearCalls()
		await(func() bool { return len(w.cloud.Calls()) > 0 })
		id, err := stackit.ParseProviderID(cluster.Machine(spare).Spec.ProviderID)
		require.NoError(t, err)
		require.NoError(t, w.cloud.Remove(id.ServerID()))
		removedAt := time.Now()
		await(func() bool { return conditions.GetReason(cluster.Machine(spare), clusterv1.ReadyCondition) == "Gone" })
		result.noticed = time.Since(removedAt)
		cluster.DeleteMachine(spare)
		await(func() bool { return gone[spare] })

		result.delete = w.measure(func() {
			w.arrive(func(i int) { cluster.DeleteMachine(name(i)) })
			await(func() bool { return len(gone) == l.machines+1 })
		})
		assert.Len(t, w.cloud.Servers(), l.others)
		assert.Zero(t, w.measure(func() { time.Sleep(idle) }).requests, "the watch ends with the last machine")
	})
	return result
}
