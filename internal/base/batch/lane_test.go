package batch

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyTheFirstFewCallersWorkAlone(t *testing.T) {
	lane := NewLane(1, func() bool { return false })
	done, ok := lane.TryAlone()
	require.True(t, ok)
	_, ok = lane.TryAlone()
	assert.False(t, ok)
	done()
	_, ok = lane.TryAlone()
	assert.True(t, ok)
}

func TestARoundWaitsForTheLastUnlessThatIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lane, start := NewLane(1, func() bool { return false }), time.Now()
		first, err := lane.Turn(t.Context())
		require.NoError(t, err)
		time.AfterFunc(time.Second, first)
		slow, err := lane.Turn(t.Context())
		require.NoError(t, err)
		assert.Equal(t, time.Second, time.Since(start))

		last, err := lane.Turn(t.Context())
		require.NoError(t, err)
		assert.Equal(t, time.Second+slowRound, time.Since(start))
		slow()
		last()
	})
}

func TestSleepEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		start := time.Now()
		require.NoError(t, Sleep(ctx, time.Second))
		assert.ErrorIs(t, Sleep(ctx, time.Hour), context.DeadlineExceeded)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestNobodyOvertakesARoundWhileRequestsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		lane := NewLane(1, func() bool { return time.Since(start) < time.Minute })
		_, ok := lane.TryAlone()
		assert.False(t, ok)
		for range 2 {
			release, err := lane.Turn(t.Context())
			require.NoError(t, err)
			defer release()
		}
		assert.Equal(t, time.Minute, time.Since(start))
	})
}
