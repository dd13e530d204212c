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

// await lets time pass until done returns true.
func (w *world) await(done func() bool) {
	start := time.Now()
	synctest.Wait()
	for !done() {
		require.Less(w, time.Since(start), time.Hour)
		time.Sleep(100 * time.Millisecond)
		synctest.Wait()
	}
}

func runCAPI(t *testing.T, l load) (result capiLife) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, l, fake.Realistic())
		cluster := capitest.NewCluster(t, w.cloud.Config(), w.home.networkID, userData)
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

		result.create = w.measure(func() {
			w.arrive(func(i int) { cluster.AddMachine(name(i)) })
			w.await(func() bool { return len(readyAt) == l.machines })
		})
		machines := newMachines(l.machines)
		for _, m := range machines {
			m.readyAt = readyAt[m.name]
		}
		result.slowest = w.home.slowest(machines)
		assert.Len(t, w.cloud.Servers(), l.machines+l.others)

		const idle = 10 * time.Minute
		time.Sleep(time.Minute)
		result.idleRequestsAMinute = w.measure(func() { time.Sleep(idle) }).requests * float64(l.machines) / idle.Minutes()
		const spare = "spare"
		cluster.AddMachine(spare)
		w.await(func() bool { return !readyAt[spare].IsZero() })
		// The worst moment is just after an idle watch's list.
		w.cloud.ClearCalls()
		w.await(func() bool { return len(w.cloud.Calls()) > 0 })
		id, err := stackit.ParseProviderID(cluster.Machine(spare).Spec.ProviderID)
		require.NoError(t, err)
		require.NoError(t, w.cloud.Remove(id.ServerID()))
		removedAt := time.Now()
		w.await(func() bool { return conditions.GetReason(cluster.Machine(spare), clusterv1.ReadyCondition) == "Gone" })
		result.noticed = time.Since(removedAt)
		cluster.DeleteMachine(spare)
		w.await(func() bool { return gone[spare] })

		result.delete = w.measure(func() {
			w.arrive(func(i int) { cluster.DeleteMachine(name(i)) })
			w.await(func() bool { return len(gone) == l.machines+1 })
		})
		assert.Len(t, w.cloud.Servers(), l.others)
		assert.Zero(t, w.measure(func() { time.Sleep(idle) }).requests, "the watch ends with the last machine")
	})
	return result
}

// An idleCost is what a process spends on clusters in which nothing happens.
type idleCost struct {
	requestsAMinute, busiestSecond float64
	// noticed is how long the loss of a server went unnoticed, at worst.
	noticed time.Duration
}

// runIdleClusters has one process look after clusters of one machine, each in its own project.
func runIdleClusters(t *testing.T, n int) (result idleCost) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, load{machines: n}, fake.Realistic())
		clients := &stackit.ClientCache{Base: w.cloud.Config(), Size: n}
		projects := w.addProjects(n)
		goneAt := make([]time.Time, n)
		for i, p := range projects {
			cluster := capitest.NewCluster(t, p.Config(), p.networkID, userData)
			cluster.AddMachine(name(0))
			stop := cluster.Run(clients, 1, func(name string) {
				isGone := conditions.GetReason(cluster.Machine(name), clusterv1.ReadyCondition) == "Gone"
				w.mu.Lock()
				defer w.mu.Unlock()
				if isGone && goneAt[i].IsZero() {
					goneAt[i] = time.Now()
				}
			})
			defer stop()
		}
		const idle = 5 * time.Minute
		time.Sleep(idle)
		w.cloud.ClearCalls()
		time.Sleep(idle)
		calls := w.cloud.Calls()
		result.requestsAMinute = float64(len(calls)) / idle.Minutes()
		result.busiestSecond = float64(mostInASecond(calls))

		// Every cluster loses its server, so one does at the worst moment.
		for _, p := range projects {
			require.NoError(t, p.Remove(p.Servers()[0].ID))
		}
		removedAt := time.Now()
		time.Sleep(idle)
		w.mu.Lock()
		defer w.mu.Unlock()
		for _, at := range goneAt {
			require.NotZero(t, at)
			result.noticed = max(result.noticed, at.Sub(removedAt))
		}
	})
	return result
}

func mostInASecond(calls []fake.Call) (most int) {
	perSecond := map[int64]int{}
	for _, call := range calls {
		perSecond[call.Time.Unix()]++
		most = max(most, perSecond[call.Time.Unix()])
	}
	return most
}

func runCAPIModel(t *testing.T, l load) (result life) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, l, fake.Realistic())
		m := newModel(w, w.home)
		machines := newMachines(l.machines)
		result.create = w.measure(func() {
			w.work(func(i int) time.Duration {
				again, err := m.capiCreate(machines[i])
				assert.NoError(t, err)
				return again
			})
		})
		result.delete = w.measureEach(machines, m.capiDelete)
	})
	return result
}
