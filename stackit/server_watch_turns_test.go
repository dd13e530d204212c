package stackit_test

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAWatchThatAWriteWakesUsesUpNoTurn(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		fleet := w.seedFleet(3)
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		const others = 180
		var ids []string
		for i := range others {
			labels := stackit.Labels{"cluster": fmt.Sprint("other-", i)}
			ids = append(ids, w.SeedServer(stackit.ServerSpec{Identity: labels, NetworkID: w.network}).ID)
			w.watch(stackit.WatchSpec{Labels: labels}, 0)
		}
		// Each of the others is written to once a minute, when it has just begun to wait for a turn.
		var writes atomic.Int64
		stop := w.keepCalling(others/60, func(ctx context.Context, _ int) {
			n := writes.Add(1)
			edit := stackit.LabelEdit{Set: stackit.Labels{"write": fmt.Sprint(n)}}
			_, _ = w.client.UpdateLabels(ctx, stackit.KindServer, ids[n%others], edit)
		})
		defer stop()
		log.after(time.Minute)
		// Each loss but the first comes just after a list.
		for _, server := range fleet {
			require.NoError(t, w.Remove(server.ID))
			removedAt := time.Now()
			for len(log.after(time.Second)) == 0 {
				require.Less(t, time.Since(removedAt), 110*time.Second)
			}
		}
	})
}
