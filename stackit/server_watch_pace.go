package stackit

import (
	"cmp"
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
)

// A watchPace says when a watch lists. Only wake may be called by other goroutines than the watch's.
type watchPace struct {
	// fixed is the interval that the spec has asked for, or zero.
	fixed  time.Duration
	timing engine.Timing
	budget *engine.IdleBudget
	woken  chan struct{}

	// listedAt is when the last refresh ended, whatever its outcome.
	listedAt time.Time
	// pollsPerList is the default interval, in poll intervals.
	pollsPerList int
	// wokenAt is when the watch last learned of a write by this process.
	wokenAt time.Time
	// turnAt is when an idle watch lists, once it has got its turn. It is zero otherwise.
	turnAt time.Time
}

// The default interval, in poll intervals, while no server is being created or deleted, while
// one is, and once several are. A list for one server saves no request, so it is made less often.
const (
	idlePolls  = 4
	lonePolls  = 2
	fleetPolls = 1
)

func newWatchPace(fixed time.Duration, timing engine.Timing, budget *engine.IdleBudget) *watchPace {
	return &watchPace{
		fixed:        fixed,
		timing:       timing,
		budget:       budget,
		woken:        make(chan struct{}, 1),
		pollsPerList: idlePolls,
	}
}

// wake tells the watch of a write to one of its servers.
func (p *watchPace) wake() {
	select {
	case p.woken <- struct{}{}:
	default:
	}
}

// setBusy takes the number of servers that are being created or deleted. Once the interval is short,
// it stays short until that number is zero, and lists have had the time to show the last write.
func (p *watchPace) setBusy(busy int) {
	switch {
	case busy > 1:
		p.pollsPerList = fleetPolls
	case busy == 1:
		p.pollsPerList = min(p.pollsPerList, lonePolls)
	case time.Since(p.wokenAt) < p.timing.ListLag:
		p.pollsPerList = lonePolls
	default:
		p.pollsPerList = idlePolls
	}
}

// restart begins the next interval.
func (p *watchPace) restart() {
	p.listedAt = time.Now()
	p.turnAt = time.Time{}
}

func (p *watchPace) interval() time.Duration {
	return cmp.Or(p.fixed, time.Duration(p.pollsPerList)*p.timing.PollInterval)
}

// untilDue returns how long it is until the next list is due.
func (p *watchPace) untilDue() time.Duration {
	if !p.turnAt.IsZero() {
		return max(0, time.Until(p.turnAt))
	}
	return max(0, time.Until(p.listedAt.Add(p.interval())))
}

// await returns when it is time to join a round of polls.
func (p *watchPace) await(ctx context.Context) error {
	// A shared round starts within one poll interval of joining it, so join that much early. A watch whose
	// interval is shorter than that cannot.
	lead := p.timing.PollInterval
	if lead > p.interval() {
		lead = 0
	}
	// turn is nil until an idle watch is due.
	var turn <-chan time.Time
	due := time.After(p.untilDue() - lead)
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-p.woken:
			p.wokenAt = time.Now()
			p.pollsPerList = min(p.pollsPerList, lonePolls)
			turn = nil
			due = time.After(p.untilDue() - lead)
		case <-due:
			isIdle := p.fixed == 0 && p.pollsPerList == idlePolls && !p.listedAt.IsZero()
			if !isIdle {
				return ctx.Err()
			}
			turn = p.budget.Turn()
		case <-turn:
			p.budget.Spend()
			p.turnAt = time.Now().Add(lead)
			return ctx.Err()
		}
	}
}
