package stackit_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// leaveBootVolume has one AdvanceSweep delete a server, whose boot volume the cloud then leaves.
func (w *world) leaveBootVolume(name string) {
	id := w.seedServerThatLeavesItsVolume().BootVolumeID
	w.raw(http.MethodPatch, "/volumes/"+id, map[string]any{"name": name})
	require.NoError(w.t, errOf(w.client.AdvanceSweep(w.ctx, stackit.SweepSpec{Labels: identity("a")})))
	time.Sleep(5 * time.Minute)
	require.Empty(w.t, w.Servers())
}

func TestAPlanDecidesAboutABootVolumeThatAnEarlierSweepLeft(t *testing.T) {
	simulateEach(t, slowRelease, map[string]stackit.SweepSpec{
		"kept by name": {Keep: []string{"boot"}},
		"too young":    {MinAge: time.Hour},
		"another kind": {Kinds: []stackit.ResourceKind{stackit.KindPublicIP}},
	}, func(t *testing.T, w *world, sparing stackit.SweepSpec) {
		w.leaveBootVolume("boot")
		sparing.Labels = identity("a")
		plan, err := w.client.Sweep(w.ctx, sparing)
		require.NoError(t, err)
		assert.Empty(t, plan.Delete)
		require.Len(t, w.Volumes(), 1)

		plan, err = w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("a")})
		require.NoError(t, err)
		assert.Equal(t, []string{"boot"}, names(plan.Delete))
		assert.Empty(t, w.Volumes())
	})
}

func TestASweepThatSparesAServerDoesNotForgetItsBootVolume(t *testing.T) {
	simulate(t, slowRelease, func(t *testing.T, w *world) {
		w.seedServerThatLeavesItsVolume()
		all := stackit.SweepSpec{Labels: identity("a")}
		require.NoError(t, errOf(w.client.AdvanceSweep(w.ctx, all)))
		require.NoError(t, errOf(w.client.AdvanceSweep(w.ctx, stackit.SweepSpec{Labels: all.Labels, MinAge: time.Hour})))
		time.Sleep(time.Minute)
		require.NoError(t, sweepForms["AdvanceSweep"](w, all))
		assert.Empty(t, w.Volumes())
	})
}

func TestASweepLeavesTheBootVolumeOfAServerThatStays(t *testing.T) {
	simulateEach(t, fake.Options{}, sweepForms, func(t *testing.T, w *world, sweep func(*world, stackit.SweepSpec) error) {
		server := w.SeedServer(w.spec("a"))
		// The volume of a deallocated server names none.
		w.rewriteReplies(func(req *http.Request, body string) string {
			if !strings.Contains(req.URL.Path, "/volumes/") {
				return body
			}
			return strings.NewReplacer(server.ID, "", "ATTACHED", "RESERVED").Replace(body)
		})
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.APIError(http.StatusForbidden, "")})
		require.ErrorIs(t, sweep(w, stackit.SweepSpec{Labels: identity("a")}), stackit.ErrForbidden)
		assert.NoError(t, sweep(w, stackit.SweepSpec{Labels: identity("a"), Keep: []string{server.ID}}))
	})
}

func TestABootVolumeThatTheAPIKeepsRefusingIsReportedOnce(t *testing.T) {
	simulateEach(t, slowRelease, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
		volume := w.SeedServer(w.spec("a")).BootVolumeID
		w.raw(http.MethodPost, "/snapshots", map[string]any{"volumeId": volume})
		time.Sleep(time.Minute)
		assert.ErrorContains(t, remove(w), volume)
		assert.NoError(t, remove(w))
		assert.Len(t, w.Volumes(), 1)
	})
}

func TestABootVolumeThatTheAPIRefusesOnceIsRemoved(t *testing.T) {
	simulateEach(t, slowRelease, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
		w.seedServerThatLeavesItsVolume()
		w.Inject(fake.Fault{Op: fake.OpDeleteVolume, Count: 1, Effect: fake.APIError(http.StatusBadRequest, "")})
		assert.NoError(t, remove(w))
		assert.Empty(t, w.Volumes())
	})
}

func TestABootVolumeHoldsUpNoStageOfASweep(t *testing.T) {
	simulateEach(t, slowRelease, sweepForms, func(t *testing.T, w *world, sweep func(*world, stackit.SweepSpec) error) {
		w.seedServerThatLeavesItsVolume()
		w.SeedPublicIP(stackit.PublicIPSpec{Identity: identity("a")})
		w.Inject(fake.Fault{Op: fake.OpDeleteVolume, Effect: fake.APIError(http.StatusConflict, "")})
		assert.ErrorIs(t, sweep(w, stackit.SweepSpec{Labels: identity("a")}), stackit.ErrConflict)
		assert.Empty(t, w.PublicIPs())
	})
}

func TestOneRefusalDoesNotLeakABootVolume(t *testing.T) {
	for _, op := range []fake.Op{fake.OpGetVolume, fake.OpGetServer, fake.OpDeleteVolume} {
		t.Run(string(op), func(t *testing.T) {
			simulateEach(t, slowRelease, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
				w.seedServerThatLeavesItsVolume()
				refuseNext := sync.OnceFunc(func() { w.Inject(fake.Fault{Op: op, Count: 1, Effect: fake.APIError(http.StatusForbidden, "")}) })
				w.BeforeCall(func(call fake.Call) {
					if call.Op == fake.OpGetVolume {
						refuseNext()
					}
				})
				require.NoError(t, remove(w))
				assert.Empty(t, w.Volumes())
			})
		})
	}
}

func TestConcurrentRefusalsDoNotLeakBootVolumes(t *testing.T) {
	opts := slowRelease
	opts.Latency = 50 * time.Millisecond
	opts.Assume.KeepBootVolumes = true
	simulate(t, opts, func(t *testing.T, w *world) {
		for range 8 {
			volume := w.SeedServer(w.spec("a")).BootVolumeID
			w.Inject(fake.Fault{Op: fake.OpGetVolume, Resource: volume, Count: 1, Effect: fake.APIError(http.StatusForbidden, "")})
		}
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("a")})))
		assert.Empty(t, w.Volumes())
	})
}

func TestARoleThatMayNotReadBootVolumesIsAskedOnceForEach(t *testing.T) {
	simulate(t, fake.Options{Assume: fake.Assumptions{KeepBootVolumes: true}}, func(t *testing.T, w *world) {
		mendRole := w.Inject(fake.Fault{Op: fake.OpGetVolume, Effect: fake.APIError(http.StatusForbidden, "")})
		w.seedAndTearDown()
		w.seedAndTearDown()
		assert.Len(t, w.Calls(fake.OpGetVolume), refusalsToBelieve+1)

		mendRole()
		volumeID := w.seedAndTearDown()
		assert.NotContains(t, w.ids(), volumeID)
	})
}

func TestOneRefusalLongAfterADenialLeaksNoBootVolume(t *testing.T) {
	simulate(t, fake.Options{Assume: fake.Assumptions{KeepBootVolumes: true}}, func(t *testing.T, w *world) {
		refusal := fake.APIError(http.StatusForbidden, "")
		mendRole := w.Inject(fake.Fault{Op: fake.OpGetVolume, Effect: refusal})
		w.seedAndTearDown()
		mendRole()
		time.Sleep(time.Hour)

		w.Inject(fake.Fault{Op: fake.OpGetVolume, Count: 1, Effect: refusal})
		volumeID := w.seedAndTearDown()
		assert.NotContains(t, w.ids(), volumeID)
	})
}

func TestConcurrentTeardownsConfirmADenialOnce(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		const teardowns = 50
		w.Inject(fake.Fault{Op: fake.OpGetVolume, Effect: fake.APIError(http.StatusForbidden, "")})
		concurrently(teardowns, func(int) { w.seedAndTearDown() })
		assert.Len(t, w.Calls(fake.OpGetVolume), teardowns+refusalsToBelieve-1)
	})
}

func TestAHungRepeatOfARefusedReadHoldsUpNoOtherTeardown(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		stuck := w.SeedServer(w.spec("stuck"))
		w.Inject(fake.Fault{Op: fake.OpGetVolume, Resource: stuck.BootVolumeID, Skip: 1, Effect: fake.Delay(time.Hour)})
		w.Inject(fake.Fault{Op: fake.OpGetVolume, Effect: fake.APIError(http.StatusForbidden, "")})
		concurrently(2, func(i int) {
			if i == 0 {
				assert.Error(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: stuck.ID}))
				return
			}
			time.Sleep(5 * time.Second)
			assert.Less(t, elapsed(func() { w.seedAndTearDown() }), 10*time.Second)
		})
	})
}

func (w *world) seedAndTearDown() (bootVolumeID string) {
	server := w.SeedServer(w.spec("a"))
	assert.NoError(w.t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID}))
	return server.BootVolumeID
}
