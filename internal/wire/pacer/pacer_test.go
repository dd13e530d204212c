package pacer

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"
)

func always() error { return nil }

func wait(t *testing.T, p *Pacer) Turn {
	turn, err := p.Wait(t.Context(), Priority{}, always)
	require.NoError(t, err)
	return turn
}

// saturate sends as fast as the pacer allows for d, each request taking a millisecond.
func saturate(t *testing.T, p *Pacer, limit *rate.Limiter, d time.Duration) (served, refused float64) {
	for end := time.Now().Add(d); time.Now().Before(end); {
		turn, ok := wait(t, p), limit.Allow()
		if time.Sleep(time.Millisecond); ok {
			p.Served(turn)
			served++
		} else {
			p.Refused(turn)
			refused++
		}
	}
	return served, refused
}

func TestNothingWaitsBeforeARefusalOrLongAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		assertFree := func() {
			start := time.Now()
			for range 1000 {
				p.Served(wait(t, &p))
			}
			assert.Zero(t, time.Since(start))
		}
		assertFree()
		first, second := wait(t, &p), wait(t, &p)
		assert.True(t, p.Refused(first))
		assert.False(t, p.Refused(second), "it was sent at the old rate")
		assert.True(t, p.IsBusy())
		time.Sleep(Memory)
		assertFree()
	})
}

func TestTheRateSettlesJustBelowAnyLimitAndFollowsIt(t *testing.T) {
	for _, perSecond := range []float64{0.5, 1, 7, 20, 100} {
		for _, burst := range []int{1, 2, 50} {
			synctest.Test(t, func(t *testing.T) {
				var p Pacer
				limit := rate.NewLimiter(rate.Limit(perSecond), burst)
				for _, now := range []float64{perSecond, perSecond * 4, perSecond} {
					limit.SetLimit(rate.Limit(now))
					seconds := max(30, 600/now)
					served, refused := saturate(t, &p, limit, time.Duration(seconds*float64(time.Second)))
					assert.Greater(t, served/seconds, 0.7*now, "%v of %v a second, burst %d", now, perSecond, burst)
					assert.Less(t, refused/served, 0.15, "%v of %v a second, burst %d", now, perSecond, burst)
				}
			})
		}
	}
}

func TestTheRateRecoversQuicklyFromAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pacer
		saturate(t, &p, rate.NewLimiter(0, 0), time.Minute)
		served, _ := saturate(t, &p, rate.NewLimiter(rate.Inf, 0), 15*time.Second)
		assert.Greater(t, served, 1000.0)
	})
}

func TestUrgentRequestsGoFirstAndThenTheOldestWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, start := New(1, 0), time.Now()
		wait(t, p)
		var order []string
		var wg sync.WaitGroup
		enqueue := func(ctx context.Context, name string, priority Priority, sends bool) {
			wg.Go(func() {
				_, _ = p.Wait(ctx, priority, func() error {
					order = append(order, name+" "+time.Since(start).String())
					if !sends {
						return assert.AnError
					}
					return nil
				})
			})
			synctest.Wait()
		}
		impatient, cancel := context.WithTimeout(t.Context(), time.Millisecond)
		defer cancel()
		enqueue(t.Context(), "new", Priority{Began: start}, true)
		enqueue(t.Context(), "declines", Priority{Began: start.Add(-time.Second)}, false)
		enqueue(t.Context(), "old", Priority{Began: start.Add(-time.Hour)}, true)
		enqueue(impatient, "leaves", Priority{Urgent: true, Began: start}, true)
		enqueue(t.Context(), "urgent", Priority{Urgent: true, Began: start}, true)
		wg.Wait()
		assert.Equal(t, []string{"urgent 1s", "old 2s", "declines 3s", "new 3s"}, order)
	})
}
