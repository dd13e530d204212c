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

const tripAfter = 5

var (
	errDown = errors.New("down")
	policy  = Policy{TripAfter: tripAfter, FirstDelay: 400 * time.Millisecond}
)

// A rig is a Panel with helpers, in virtual time.
type rig struct {
	*Panel
	t *testing.T
}

func withRig(t *testing.T, test func(*testing.T, rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, rig{Panel: NewPanel(0), t: t}) })
}

func (r rig) await(b *Breaker, subject string) *Permit {
	for {
		permit, tripped := r.Admit(Check{Breaker: b, Subject: subject})
		if tripped == nil {
			return permit
		}
		require.NoError(r.t, tripped.Wait(r.t.Context()))
	}
}

func (r rig) passesNow(b *Breaker, subject string) bool {
	_, tripped := r.Admit(Check{Breaker: b, Subject: subject})
	return tripped == nil
}

func (r rig) fail(b *Breaker, n int) {
	for range n {
		r.await(b, "broken").Failed(errDown, b)
	}
}

func TestOnlyFailuresInARowTripIt(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		b := New(policy, nil)
		r.fail(b, tripAfter-1)
		r.await(b, "").Succeeded(b)
		early := r.await(b, "")
		r.fail(b, tripAfter-1)
		assert.True(t, r.passesNow(b, ""))

		r.fail(b, 1)
		assert.False(t, early.IsValid())
		early.Succeeded(b)
		_, tripped := r.Admit(Check{Breaker: b})
		require.NotNil(t, tripped, "a request from before the trip is no probe")
		assert.Equal(t, errDown, tripped.Cause)
		assert.Positive(t, time.Until(tripped.Until))
	})
}

func TestOneSubjectCannotTripABreakerThatNeedsTwo(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		shared := policy
		shared.NeedsTwoSubjects = true
		b := New(shared, nil)
		r.fail(b, 100)
		assert.True(t, r.passesNow(b, "other"))
		r.await(b, "other").Failed(errDown, b)
		assert.False(t, r.passesNow(b, "third"))
	})
}

func TestProbesGrowRareAndOneSuccessWakesEveryWaiter(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		b := New(policy, nil)
		r.fail(b, tripAfter)
		probes := 0
		for start := time.Now(); time.Since(start) < 5*time.Minute; probes++ {
			before := time.Now()
			r.fail(b, 1)
			assert.LessOrEqual(t, time.Since(before), 25*time.Second)
		}
		assert.LessOrEqual(t, probes, 21)

		probe := r.await(b, "")
		start := time.Now()
		time.AfterFunc(time.Second, func() { probe.Succeeded(b) })
		r.await(b, "")
		assert.Equal(t, time.Second, time.Since(start))
	})
}

func TestAPreferredRequestProbesFirst(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		b := New(policy, nil)
		r.fail(b, tripAfter)
		_, ordinary := r.Admit(Check{Breaker: b})
		_, preferred := r.Admit(Check{Breaker: b, Preferred: true})
		assert.Less(t, preferred.Until, ordinary.Until)
	})
}

func TestTrialsAreFewSharedAndOnlyForSubjectsThatHaveNotFailed(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		trials := &TrialBudget{Size: 20}
		breakers := []*Breaker{New(policy, trials), New(policy, trials)}
		passed := 0
		for _, b := range breakers {
			r.fail(b, tripAfter)
			assert.False(t, r.passesNow(b, "broken"))
			for i := range 100 {
				if r.passesNow(b, fmt.Sprint(i)) {
					passed++
				}
			}
		}
		assert.Equal(t, trials.Size, passed)
		r.await(breakers[0], "").Succeeded(breakers[0])
		require.True(t, r.passesNow(breakers[1], "probe"))
		assert.True(t, r.passesNow(breakers[1], "healthy"))
	})
}

func TestARequestThatIsRefusedOrReturnedUsesUpNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		b := New(policy, &TrialBudget{Size: 1})
		held := New(policy, nil)
		r.fail(b, tripAfter)
		r.Hold(held, time.Hour, errDown)

		r.await(b, "trial").Return()
		_, tripped := r.Admit(Check{Breaker: b, Subject: "trial"}, Check{Breaker: held})
		require.NotNil(t, tripped)
		assert.True(t, r.passesNow(b, "trial"))

		r.await(b, "broken").Return()
		assert.True(t, r.passesNow(b, "broken"))
	})
}

func TestAHoldLetsNothingPass(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		b := New(policy, &TrialBudget{Size: 20})
		start := time.Now()
		r.Hold(b, time.Minute, errDown)
		r.Hold(b, time.Second, errDown)
		r.await(b, "healthy")
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestALinkedBreakerIsCheckedWithOneProbe(t *testing.T) {
	withRig(t, func(t *testing.T, r rig) {
		b := New(policy, nil)
		other := New(policy, nil)
		Link(b, other)
		r.fail(b, tripAfter)

		probe, tripped := r.Admit(Check{Breaker: other})
		require.Nil(t, tripped)
		assert.False(t, r.passesNow(other, ""))
		probe.Succeeded(other)
		r.fail(b, 3)
		assert.True(t, r.passesNow(other, ""))
		assert.True(t, r.passesNow(other, ""))
	})
}
