package keylock

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestHoldersOfOneKeyTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Map[int]
		var wg sync.WaitGroup
		start := time.Now()
		for i := range 6 {
			wg.Go(func() {
				if unlock, err := m.Lock(t.Context(), i%2); assert.NoError(t, err) {
					time.Sleep(time.Second)
					unlock()
				}
			})
		}
		wg.Wait()
		assert.Equal(t, 3*time.Second, time.Since(start))
		assert.Empty(t, m.locks)
	})
}

func TestAWaiterLeavesWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var m Map[string]
		unlock, err := m.Lock(t.Context(), "k")
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err = m.Lock(ctx, "k")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		unlock()
		assert.Empty(t, m.locks)
	})
}
