package transport

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/pacer"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

func TestAnOverdueCallTakesOnlyWhatIsFree(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(Options{RetryTimeout: time.Minute})
		ctx := WithTally(t.Context())
		time.Sleep(2 * time.Minute)
		p.gate.yields[LoadBalancer].Refused(2 * pacer.LongPause)

		free := func(ctx context.Context) error {
			synctest.Wait() // The deadline's timer runs first, if it is due.
			return ctx.Err()
		}
		taken := func(ctx context.Context) error { return batch.Sleep(ctx, time.Second) }
		assert.NoError(t, p.AwaitOthers(ctx, free))
		assert.ErrorIs(t, p.AwaitOthers(ctx, taken), sentinel.ErrRateLimited)
	})
}
