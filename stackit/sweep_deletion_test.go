package stackit_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestASweepDoesNotJudgeADeletionByItsOldPlan(t *testing.T) {
	// The first sweep comes to the volume after the second has made all three attempts.
	simulate(t, fake.Options{DeleteTime: 8 * time.Minute, VolumeTime: 15 * time.Minute}, func(t *testing.T, w *world) {
		w.SeedServer(stackit.ServerSpec{Identity: cluster, NetworkID: w.network, BootVolume: stackit.BootVolume{Ephemeral: true}})
		w.volume("data", cluster)
		kinds := [][]stackit.ResourceKind{nil, {stackit.KindVolume}}
		concurrently(len(kinds), func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			assert.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Kinds: kinds[i]})))
		})
		assert.Empty(t, w.Volumes())
	})
}

func TestABalancerDoesNotInheritTheDeletesOfItsNamesake(t *testing.T) {
	spec := stackit.SweepSpec{Labels: cluster}
	simulateEach(t, fake.Options{LoadBalancerDeleteTime: 30 * time.Second}, map[string]func(*world){
		"this client makes it": func(w *world) {
			require.NoError(w.t, errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec(target("a", 1)))))
		},
		"another makes it after a sweep has ended": func(w *world) {
			require.NoError(w.t, errOf(w.client.AdvanceSweep(w.ctx, spec)))
			w.SeedLoadBalancer(w.balancerSpec())
		},
	}, func(t *testing.T, w *world, create func(*world)) {
		for range 4 {
			create(w)
			require.NoError(t, errOf(w.client.AdvanceSweep(w.ctx, spec)))
			time.Sleep(5 * time.Minute)
			require.Empty(t, w.LoadBalancers())
		}
	})
}

func TestEveryLeftoverHasFiveMinutesToBeReleased(t *testing.T) {
	for lag, want := range map[time.Duration]error{4 * time.Minute: nil, 6 * time.Minute: stackit.ErrInUse} {
		simulateEach(t, fake.Options{ReleaseLag: lag}, removalForms(), func(t *testing.T, w *world, remove func(*world) error) {
			w.SeedServer(w.spec("a"))
			assert.ErrorIs(t, remove(w), want, "a boot volume, after %s", lag)
		})
		simulate(t, fake.Options{ReleaseLag: lag}, func(t *testing.T, w *world) {
			require.NoError(t, w.client.DeleteServer(w.ctx, w.server("a", nil, w.nic("", identity("a")))))
			err := w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a"), NetworkID: w.network})
			assert.ErrorIs(t, err, want, "a NIC, after %s", lag)
		})
	}
}

func TestAdvanceSweepDoesNotWaitForThePollsOfOthers(t *testing.T) {
	simulate(t, fake.Options{BootTime: 5 * time.Minute}, func(t *testing.T, w *world) {
		w.SeedServer(stackit.ServerSpec{Identity: cluster, NetworkID: w.network})
		const booting = 10
		concurrently(booting+1, func(i int) {
			if i < booting {
				assert.NoError(t, errOf(w.client.ProvisionServer(w.ctx, w.spec(fmt.Sprint("m", i)))))
				return
			}
			time.Sleep(61 * time.Second)
			took := elapsed(func() { assert.NoError(t, errOf(w.client.AdvanceSweep(w.ctx, stackit.SweepSpec{Labels: cluster}))) })
			assert.Less(t, took, 20*time.Millisecond)
		})
	})
}
