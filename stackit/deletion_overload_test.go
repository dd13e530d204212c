package stackit_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAHeldDeleteOfASweepOutdatesNoOthersRead(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		const volumes = 60
		for i := range volumes {
			w.volume(fmt.Sprint("v", i), cluster)
		}
		w.Inject(fake.Fault{Probability: 0.2, Effect: fake.RateLimit(time.Second)})
		spec := stackit.SweepSpec{Labels: cluster, Kinds: []stackit.ResourceKind{stackit.KindVolume}}
		require.NoError(t, errOf(w.client.Sweep(w.ctx, spec)))
		assert.Empty(t, w.Volumes())
		assert.Less(t, len(w.Calls(fake.OpGetVolume)), 3*volumes)
	})
}

func TestAQueueCostsADeleteAtMostOneMoreRead(t *testing.T) {
	type queue struct {
		configure func(*stackit.Config)
		readsEach int
	}
	simulateEach(t, fake.Options{}, map[string]queue{
		"for slots":              {func(c *stackit.Config) { c.MaxInFlight = 2 }, 1},
		"at a rate that is slow": {func(c *stackit.Config) { c.RequestsPerSecond = 0.05 }, 2},
	}, func(t *testing.T, w *world, q queue) {
		var ids []string
		for i := range 40 {
			ids = append(ids, w.nic("", identity(fmt.Sprint("m", i))))
		}
		w.reconfigure(q.configure)
		w.Inject(fake.Fault{Effect: fake.Delay(time.Second)})
		ctx, cancel := context.WithTimeout(w.ctx, time.Hour)
		defer cancel()

		concurrently(len(ids), func(i int) { assert.NoError(t, w.client.DeleteNIC(ctx, ids[i])) })

		assert.Len(t, w.Calls(fake.OpGetProjectNIC), q.readsEach*len(ids))
	})
}
