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
