package batch

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}

func afterASecond(ctx context.Context) (func(), error) { return func() {}, sleep(ctx, time.Second) }

// counting takes ten seconds, and answers each call with the size of its round.
func counting() *Group[string, int, int] {
	return NewGroup(func(ctx context.Context, _ string, calls []*Call[int, int]) {
		err := sleep(ctx, 10*time.Second)
		for _, call := range calls {
			call.Reply(len(calls), err)
		}
	})
}

func TestARoundTakesCallsOnlyUntilItStarts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := counting()
		var wg sync.WaitGroup
		for _, c := range []struct {
			key   string
			delay time.Duration
			size  int
		}{{"a", 0, 2}, {"a", 500 * time.Millisecond, 2}, {"a", 2 * time.Second, 1}, {"b", 0, 1}} {
			wg.Go(func() {
				time.Sleep(c.delay)
				size, err := g.Do(t.Context(), c.key, 0, afterASecond)
				assert.NoError(t, err)
				assert.Equal(t, c.size, size, "%+v", c)
			})
		}
		wg.Wait()
	})
}

func TestARoundOutlivesItsFirstCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := counting()
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
		defer cancel()
		go func() {
			_, err := g.Do(ctx, "k", 0, afterASecond)
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}()
		synctest.Wait()
		size, err := g.Do(t.Context(), "k", 0, afterASecond)
		require.NoError(t, err)
		assert.Equal(t, 2, size)
	})
}

func TestARoundStopsWhenItsLastCallerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stopped := false
		g := NewGroup(func(ctx context.Context, _ string, calls []*Call[int, int]) {
			for _, call := range calls {
				if call.Question == 1 {
					call.Reply(1, nil)
				}
			}
			<-ctx.Done()
			stopped = true
		})
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			_, err := g.Do(ctx, "k", 2, afterASecond)
			assert.ErrorIs(t, err, context.Canceled)
		}()
		answer, err := g.Do(t.Context(), "k", 1, afterASecond)
		require.NoError(t, err)
		assert.Equal(t, 1, answer, "a reply does not wait for the round")
		cancel()
		synctest.Wait()
		assert.True(t, stopped)
	})
}

func TestACallThatLeftEarlyIsNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := counting()
		ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		go func() { _, _ = g.Do(ctx, "k", 0, afterASecond) }()
		size, err := g.Do(t.Context(), "k", 0, afterASecond)
		require.NoError(t, err)
		assert.Equal(t, 1, size)
	})
}

func TestAPanicReachesEveryCallerWhateverTheWorkDidToItsSlice(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		group := NewGroup(func(_ context.Context, _ string, calls []*Call[int, int]) {
			clear(calls)
			panic("work")
		})
		var wg sync.WaitGroup
		for range 3 {
			wg.Go(func() {
				assert.PanicsWithValue(t, "work", func() { _, _ = group.Do(t.Context(), "", 0, afterASecond) })
			})
		}
		wg.Wait()
	})
}
