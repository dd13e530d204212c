package stackit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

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
	relabel := map[string]any{"labels": identity("b")}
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
		"a NIC gets a new server with its identity": func(w *world) stackit.Teardown {
			w.nic("", identity("a"))
			w.refuseOnce(fake.OpDeleteNic, func() { w.SeedServer(w.spec("a")) })
			return stackit.Teardown{Identity: identity("a"), NetworkID: w.network}
		},
	}, func(t *testing.T, w *world, setUp func(*world) stackit.Teardown) {
		err := w.client.TeardownServer(w.ctx, setUp(w))

		assert.ErrorIs(t, err, stackit.ErrConflict)
		assert.Len(t, w.Calls(fake.OpDeleteServer, fake.OpDeleteNic, fake.OpDeleteVolume), 1, "the one that was refused")
	})
}

func TestATeardownLeavesTheTargetOfAServerThatIsRelabelledWhileItIsHeldUp(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(server), target("x", 1)))
		w.refuseOnce(fake.OpGetLoadBalancer, func() {
			w.raw(http.MethodPatch, "/servers/"+server.ID, map[string]any{"labels": identity("b")})
		})
		teardown := stackit.Teardown{Identity: identity("a"), Pools: []stackit.PoolRef{pool}}

		err := w.client.TeardownServer(w.ctx, teardown)

		require.ErrorIs(t, err, stackit.ErrConflict)
		assert.ErrorContains(t, err, server.ID)
		require.NoError(t, w.client.TeardownServer(w.ctx, teardown), "nothing has the identity now")
		assert.Contains(t, w.targets(), targetOf(server))
		assert.Len(t, w.Servers(), 1)
	})
}

func TestATeardownReadsItsServerAgainOnlyIfItIsHeldUp(t *testing.T) {
	for refusals, wantReads := range []int{0, 1} {
		simulate(t, fake.Options{}, func(t *testing.T, w *world) {
			w.SeedServer(w.spec("a"))
			time.Sleep(time.Minute) // A new server is read for another reason.
			if refusals > 0 {
				w.refuseOnce(fake.OpDeleteServer, func() {})
			}
			reads := -1
			w.BeforeCall(func(call fake.Call) {
				if call.Op == fake.OpDeleteServer {
					reads = len(w.Calls(fake.OpGetServer))
				}
			})

			require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a")}))

			assert.Equal(t, wantReads, reads)
			assert.Empty(t, w.Servers())
		})
	}
}
