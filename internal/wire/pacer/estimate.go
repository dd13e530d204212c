package pacer

import (
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
)

// An estimate is the rate to send at. As in TCP, it grows fast until a first refusal, is cut
// at each refusal, and then grows slowly until the next. So it stays just below the limit,
// and follows when that, or another process's share of it, changes.
type estimate struct {
	// speed shortens the gaps and the memory on the clock. All else is as in life.
	speed speed.Factor
	// rate is in requests a second. Zero is no limit.
	rate float64
	// searching is whether nothing is known yet about how high the limit is.
	searching bool

	cuts  int
	cutAt time.Time
	// refusedInARow counts the cuts since a request was last served.
	refusedInARow int
	// streak counts the requests served since the last cut, and streakTime adds up their gaps.
	streak     int
	streakTime time.Duration
	// pacedStreak counts those of them that had to wait, and so have tried the rate.
	pacedStreak int
}

const (
	// firstRate follows the first refusal, which says nothing about the rate: a burst
	// allowance can hide any limit.
	firstRate = 2.0
	// minRate keeps a lone caller moving. Refusals at this rate are an outage.
	minRate = 0.2
	// A cut multiplies the rate by a factor between the first two. It is the third if the rate
	// is far off: after the search, or if no request has been served since the last cut.
	gentlestCut, hardestCut, farCut = 0.85, 0.7, 0.45
	// Each served request raises the rate by growth, and by acceleration times the square of
	// the requests served since the cut. So about one in twelve is refused.
	growth, acceleration = 0.007, 0.0001
	// outageRefusals in a row were not about the rate, so the search starts again.
	outageRefusals = 5
	// provenStreak requests that waited for their turn and were served show that a rate works.
	provenStreak = 3
	// memory is how long after the last refusal the limit is forgotten.
	memory = 5 * time.Minute
)

func (e *estimate) gap() time.Duration {
	if e.rate == 0 {
		return 0
	}
	// The bound keeps a tiny rate from overflowing.
	return time.Duration(min(float64(time.Second)/e.rate, 1<<62))
}

func (e *estimate) expire() {
	if !e.cutAt.IsZero() && time.Since(e.cutAt) >= e.speed.Real(memory) {
		*e = estimate{speed: e.speed, cuts: e.cuts}
	}
}

// served raises the rate only if the request had to wait. Otherwise that rate was not tried.
func (e *estimate) served(waited bool) {
	if e.rate == 0 {
		return
	}
	if e.refusedInARow >= outageRefusals {
		// At the rate that the outage has left, a caller with a short deadline would never get
		// a second turn, and so never raise it.
		e.rate, e.searching = max(e.rate, firstRate), true
	}
	e.refusedInARow = 0
	e.streak++
	e.streakTime += e.gap()
	if !waited {
		return
	}
	if e.pacedStreak++; e.searching {
		e.rate++
	} else {
		e.rate += min(1, e.rate*(growth+acceleration*float64(e.streak*e.streak)))
	}
}

func (e *estimate) refused() {
	switch {
	case e.rate == 0:
		e.rate, e.searching = firstRate, true
	case e.searching || e.streak == 0:
		e.rate, e.searching = max(minRate, farCut*e.rate), false
	default:
		// The allowance was used up at the last cut and is again now, so what was served in
		// between is what the limit gives.
		measured := float64(e.streak) / (e.streakTime + e.gap()).Seconds()
		e.rate = max(minRate, hardestCut*e.rate, min(gentlestCut*e.rate, measured))
	}
	e.cuts++
	e.refusedInARow++
	e.cutAt, e.streak, e.streakTime, e.pacedStreak = time.Now(), 0, 0, 0
}
