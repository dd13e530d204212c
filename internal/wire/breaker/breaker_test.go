package breaker

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var errDown = errors.New("down")

func pass(t *testing.T, b *Breaker, route string) Pass {
	p, _, err := b.Wait(t.Context(), route, time.Now().Add(time.Hour))
	require.NoError(t, err)
	return p
}

func passesNow(t *testing.T, b *Breaker, route string) bool {
	_, _, err := b.Wait(t.Context(), route, time.Now())
	return err == nil
}

func fail(t *testing.T, b *Breaker, n int) {
	for range n {
		b.Failed(pass(t, b, "broken"), errDown)
	}
}

func TestOnlyFailuresInARowTripIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Breaker
		fail(t, &b, tripAfter-1)
		b.Succeeded(pass(t, &b, ""))
		early := pass(t, &b, "")
		fail(t, &b, tripAfter-1)
		assert.True(t, passesNow(t, &b, ""))

		fail(t, &b, 1)
		assert.False(t, b.IsValid(early))
		b.Succeeded(early)
		_, _, err := b.Wait(t.Context(), "", time.Now())
		tripped, ok := errors.AsType[*TrippedError](err)
		require.True(t, ok, "a request from before the trip is no probe")
		assert.Equal(t, errDown, tripped.Cause)
		assert.Positive(t, tripped.RetryAfter)
	})
}

func TestProbesGrowRareAndOneSuccessWakesEveryWaiter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var b Breaker
		fail(t, &b, tripAfter)
		probes := 0
		for start := time.Now(); time.Since(start) < 5*time.Minute; probes++ {
			before := time.Now()
			fail(t, &b, 1)
			assert.LessOrEqual(t, time.Since(before), longestProbeDelay)
		}
		assert.LessOrEqual(t, probes, 21)

		probe, start := pass(t, &b, ""), time.Now()
		time.AfterFunc(time.Second, func() { b.Succeeded(probe) })
		pass(t, &b, "")
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestTrialsAreFewSharedAndOnlyForRoutesThatHaveNotFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var trials Trials
		breakers := []*Breaker{{Trials: &trials}, {Trials: &trials}}
		passed := 0
		for _, b := range breakers {
			fail(t, b, tripAfter)
			assert.False(t, passesNow(t, b, "broken"))
			for i := range 100 {
				if passesNow(t, b, fmt.Sprint(i)) {
					passed++
				}
			}
		}
		assert.Equal(t, maxTrials, passed)
		breakers[0].Succeeded(pass(t, breakers[0], ""))
		assert.True(t, passesNow(t, breakers[1], "healthy"))
	})
}

func TestAHoldLetsNothingPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b, start := Breaker{Trials: &Trials{}}, time.Now()
		b.Hold(time.Minute, errDown)
		b.Hold(time.Second, errDown)
		pass(t, &b, "healthy")
		assert.Equal(t, time.Minute, time.Since(start))
	})
}
