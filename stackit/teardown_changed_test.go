package stackit_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var relabel = map[string]any{"labels": identity("b")}

// refuseOnce holds up the first request of an operation for 20 s, and runs change meanwhile.
func (w *world) refuseOnce(op fake.Op, change func()) {
	w.Inject(fake.Fault{Op: op, Count: 1, Effect: fake.RateLimit(20 * time.Second)})
	w.AfterCall(func(call fake.Call) {
		if call.Status == http.StatusTooManyRequests {
			change()
		}
	})
}

func TestATeardownSparesWhatChangesHandsWhileItIsHeldUp(t *testing.T) {
	rename := map[string]any{"name": "b"}
	simulateEach(t, fake.Options{}, map[string]func(w *world) stackit.Teardown{
		"a server is relabelled": func(w *world) stackit.Teardown {
			id := w.SeedServer(w.spec("a")).ID
			w.refuseOnce(fake.OpDeleteServer, func() { w.raw(http.MethodPatch, "/servers/"+id, relabel) })
			return stackit.Teardown{Identity: identity("a")}
		},
		"a migrated server is renamed": func(w *world) stackit.Teardown {
			id := w.SeedMigratedMachine("a", w.network).Server.ID
			w.refuseOnce(fake.OpDeleteServer, func() { w.raw(http.MethodPatch, "/servers/"+id, rename) })
			return w.migrated()
		},
		"a NIC is relabelled": func(w *world) stackit.Teardown {
			path := "/networks/" + w.network + "/nics/" + w.nic("", identity("a"))
			w.refuseOnce(fake.OpDeleteNic, func() { w.raw(http.MethodPatch, path, relabel) })
			return stackit.Teardown{Identity: identity("a"), NetworkID: w.network}
		},
		"a volume is renamed": func(w *world) stackit.Teardown {
			id := w.volume("a", nil)
			w.refuseOnce(fake.OpDeleteVolume, func() { w.raw(http.MethodPatch, "/volumes/"+id, rename) })
			return w.migrated()
		},
		"a server with the name, in another network, loses its labels": func(w *world) stackit.Teardown {
			id := w.SeedServer(w.spec("a")).ID
			unlabel := map[string]any{"labels": map[string]any{"kubernetes.io/machine": nil}}
			w.refuseOnce(fake.OpDeleteServer, func() { w.raw(http.MethodPatch, "/servers/"+id, unlabel) })
			teardown := w.migrated()
			teardown.NetworkID = w.SeedNetwork(stackit.NetworkSpec{Name: "other"}).ID
			return teardown
		},
	}, func(t *testing.T, w *world, setUp func(*world) stackit.Teardown) {
		err := w.client.TeardownServer(w.ctx, setUp(w))

		assert.ErrorIs(t, err, stackit.ErrConflict)
		assert.Len(t, w.Calls(fake.OpDeleteServer, fake.OpDeleteNic, fake.OpDeleteVolume), 1, "the one that was refused")
	})
}

func TestATeardownLeavesTheTargetOfAServerThatIsRelabelledWhileItIsHeldUp(t *testing.T) {
	simulate(t, fake.Options{Speed: 10}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(server), target("x", 1)))
		w.refuseOnce(fake.OpGetLoadBalancer, func() { w.raw(http.MethodPatch, "/servers/"+server.ID, relabel) })
		teardown := stackit.Teardown{Identity: identity("a"), Pools: []stackit.PoolRef{pool}}

		err := w.client.TeardownServer(w.ctx, teardown)

		require.ErrorIs(t, err, stackit.ErrConflict)
		assert.ErrorContains(t, err, server.ID)
		require.NoError(t, w.client.TeardownServer(w.ctx, teardown), "nothing has the identity now")
		assert.Contains(t, w.targets(), targetOf(server))
		assert.Len(t, w.Servers(), 1)
	})
}

func TestARepeatedTeardownRemovesTheLeftoversThatASparedServerHasLeft(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		want := w.ids()
		w.nic("", identity("a"))
		w.refuseOnce(fake.OpDeleteServer, func() { w.raw(http.MethodPatch, "/servers/"+id, relabel) })
		teardown := stackit.Teardown{Identity: identity("a"), NetworkID: w.network}
		require.ErrorIs(t, w.client.TeardownServer(w.ctx, teardown), stackit.ErrConflict)
		w.ClearCalls()

		require.NoError(t, w.client.TeardownServer(w.ctx, teardown))

		assert.ElementsMatch(t, want, w.ids())
		assert.Empty(t, w.Calls(fake.OpGetVolume), "its boot volume is not the teardown's any more")
	})
}

func TestADeleteThatHasQueuedForLongReadsAgain(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		const machines = 40
		for i := range machines {
			w.SeedServer(w.spec(fmt.Sprint("m", i)))
		}
		time.Sleep(time.Minute) // A new server is read for another reason.
		w.reconfigure(func(c *stackit.Config) { c.RequestsPerSecond = 1 })
		relabelledAt := time.Now().Add(10*time.Second + time.Millisecond)
		time.AfterFunc(time.Until(relabelledAt), func() {
			for _, server := range w.Servers() {
				w.raw(http.MethodPatch, "/servers/"+server.ID, relabel)
			}
		})

		concurrently(machines, func(i int) {
			_ = w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity(fmt.Sprint("m", i))})
		})

		require.NotEmpty(t, w.Servers())
		for _, call := range w.Calls(fake.OpDeleteServer) {
			assert.LessOrEqual(t, call.Time.Sub(relabelledAt), 15*time.Second)
		}
	})
}

func TestATeardownReadsItsServerAgainOnlyIfItsListIsOld(t *testing.T) {
	type teardownCase struct {
		hasID, isHeldUp bool
		// These count the requests before the delete.
		serverReads, nicLists int
	}
	simulateEach(t, fake.Options{}, map[string]teardownCase{
		"by identity":          {serverReads: 0, nicLists: 2},
		"by identity, held up": {isHeldUp: true, serverReads: 2, nicLists: 1},
		"by ID, held up":       {hasID: true, isHeldUp: true, serverReads: 1, nicLists: 2},
	}, func(t *testing.T, w *world, c teardownCase) {
		server := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(server), target("x", 1)))
		time.Sleep(time.Minute) // A new server is read for another reason.
		teardown := stackit.Teardown{Identity: identity("a"), Pools: []stackit.PoolRef{pool}}
		if c.hasID {
			teardown.ServerID = server.ID
		}
		if c.isHeldUp {
			w.refuseOnce(fake.OpGetLoadBalancer, func() {})
		}
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				assert.Len(t, w.Calls(fake.OpGetServer), c.serverReads)
				assert.Len(t, w.Calls(fake.OpListServerNICs), c.nicLists)
			}
		})

		require.NoError(t, w.client.TeardownServer(w.ctx, teardown))

		assert.Empty(t, w.Servers())
	})
}
