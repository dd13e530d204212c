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
	limiter := NewLimiter(1, func() bool { return false })
	done, ok := limiter.TryAdmitAlone()
	require.True(t, ok)
	_, ok = limiter.TryAdmitAlone()
	assert.False(t, ok)
	done()
	_, ok = limiter.TryAdmitAlone()
	assert.True(t, ok)
}

func TestARoundWaitsForTheLastUnlessThatIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter, start := NewLimiter(1, func() bool { return false }), time.Now()
		first, err := limiter.AdmitRound(t.Context())
		require.NoError(t, err)
		time.AfterFunc(time.Second, first)
		slow, err := limiter.AdmitRound(t.Context())
		require.NoError(t, err)
		assert.Equal(t, time.Second, time.Since(start))

		last, err := limiter.AdmitRound(t.Context())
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
		limiter := NewLimiter(1, func() bool { return time.Since(start) < time.Minute })
		_, ok := limiter.TryAdmitAlone()
		assert.False(t, ok)
		for range 2 {
			release, err := limiter.AdmitRound(t.Context())
			require.NoError(t, err)
			defer release()
		}
		assert.Equal(t, time.Minute, time.Since(start))
	})
}
