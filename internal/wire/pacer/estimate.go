package pacer

import "time"

// An estimate is the rate to send at. As in TCP, it grows fast until a first refusal, is cut
// at each refusal, and then grows slowly until the next. So it stays just below the limit,
// and follows when that, or another process's share of it, changes.
type estimate struct {
	// The rates are in requests a second, and zero is no limit.
	maxRate float64
	rate    float64
	// searching is whether nothing is known yet about how high the limit is.
	searching bool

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

	// A cut multiplies the rate by a factor between gentlestCut and hardestCut.
	gentlestCut = 0.85
	hardestCut  = 0.7
	// farCut is the factor for a rate that is far off: after the search, or if no request has
	// been served since the last cut.
	farCut = 0.45

	// Each served request raises the rate by growth, and by acceleration times the square of
	// the requests served since the cut. So about one in twelve is refused.
	growth       = 0.007
	acceleration = 0.0001

	// outageRefusals in a row were an outage, and say nothing about the limit.
	outageRefusals = 5
	// provenStreak requests that waited for their turn and were served show that a rate works.
	provenStreak = 3
)

func (e *estimate) forget() { *e = estimate{maxRate: e.maxRate} }

// gap returns the time between two requests.
func (e *estimate) gap() time.Duration { return max(gapAt(e.rate), gapAt(e.maxRate)) }

func gapAt(rate float64) time.Duration {
	if rate == 0 {
		return 0
	}
	// The bound keeps a tiny rate from overflowing.
	return time.Duration(min(float64(time.Second)/rate, 1<<62))
}

// served raises the rate only if the request had to wait. Otherwise that rate was not tried.
func (e *estimate) served(waited bool) {
	if e.refusedInARow >= outageRefusals {
		// Climbing back from the rate that the outage has left would delay the recovery.
		e.forget()
	}
	if e.rate == 0 {
		return
	}
	e.refusedInARow = 0
	e.streak++
	e.streakTime += e.gap()
	if !waited {
		return
	}
	e.pacedStreak++
	if e.searching {
		e.rate++
	} else {
		e.rate += min(1, e.rate*(growth+acceleration*float64(e.streak*e.streak)))
	}
	if e.maxRate > 0 {
		e.rate = min(e.rate, e.maxRate)
	}
}

func (e *estimate) refused() {
	switch {
	case e.rate == 0:
		e.rate = firstRate
		e.searching = true
	case e.searching || e.streak == 0:
		e.rate = max(minRate, farCut*e.rate)
		e.searching = false
	default:
		// The allowance was used up at the last cut and is again now, so what was served in
		// between is what the limit gives.
		measured := float64(e.streak) / (e.streakTime + e.gap()).Seconds()
		e.rate = max(minRate, hardestCut*e.rate, min(gentlestCut*e.rate, measured))
	}
	e.refusedInARow++
	e.streak = 0
	e.streakTime = 0
	e.pacedStreak = 0
}
