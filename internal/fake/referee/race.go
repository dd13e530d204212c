package referee

import (
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Race is several clients that ensure one identity. Each may make a resource, and such twins
// are no violation if they are withdrawn in time. Every deletion counts as a withdrawal.
type Race struct {
	referee  *Referee
	selector selector
	release  func()

	// The rest is guarded by the cloud's mutex.

	// withdrawn holds the resources whose deletion has begun, as they were before that.
	withdrawn map[string]withdrawal
	// returned holds the IDs of those that were returned as ready, and whether by their maker.
	returned    map[string]bool
	hadTwins    bool
	withdrawals int
}

// sameMoment is the longest time from a maker's last read to its delete, if no request is delayed.
const sameMoment = 2 * time.Second

type withdrawal struct {
	sim.Fact
	at time.Time
	// wasTie is whether the API did not show its order with one of its twins.
	wasTie bool
}

// breaksPromise reports whether the resource had to stay once it was returned as ready. In a tie,
// another client may have seen only this one, and its maker cannot know that.
func (w withdrawal) breaksPromise(byMaker bool) bool { return byMaker || !w.wasTie }

// Race declares a race for the labels. It lasts until [Race.End] is called.
func (r *Referee) Race(kind stackit.ResourceKind, identity stackit.Labels) *Race {
	race := &Race{
		referee:   r,
		selector:  selector{kind, maps.Clone(identity)},
		withdrawn: map[string]withdrawal{},
		returned:  map[string]bool{},
	}
	race.release = r.add(Withdrawn, race.judge)
	return race
}

func (race *Race) judge(w sim.Write) (details []string) {
	race.hadTwins = race.hadTwins || len(race.staying(w.After)) > 1
	rivals := race.selector.filter(w.Before)
	for _, f := range rivals {
		if !deletes(w, f) {
			continue
		}
		isTied := func(other sim.Fact) bool { return other.ID != f.ID && IsTie(f, other) }
		gone := withdrawal{Fact: f, at: time.Now(), wasTie: slices.ContainsFunc(rivals, isTied)}
		for _, earlier := range race.withdrawn {
			// Two makers can withdraw at the same moment, so that twin may have gone just before.
			gone.wasTie = gone.wasTie || isTied(earlier.Fact) && time.Since(earlier.at) < sameMoment
		}
		race.withdrawn[f.ID] = gone
		race.withdrawals++
		byMaker, wasReturned := race.returned[f.ID]
		if wasReturned && gone.breaksPromise(byMaker) {
			details = append(details, describe(f)+" had been returned as ready")
		}
		for _, user := range w.Before {
			if !user.Deleting && slices.Contains(user.Uses, f.ID) {
				details = append(details, describe(f)+" was used by "+describe(user))
			}
		}
	}
	return details
}

// IsTie reports whether the API hides which of two resources of one kind is older.
func IsTie(a, b sim.Fact) bool {
	hasNoTime := isKind(a, stackit.KindNIC) || isKind(a, stackit.KindPublicIP)
	return hasNoTime || a.CreatedAt.Unix() == b.CreatedAt.Unix()
}

func (race *Race) staying(t sim.Truth) []sim.Fact {
	return slices.DeleteFunc(race.selector.filter(t), func(f sim.Fact) bool { return f.Deleting })
}

// Staying returns the resources with the identity that are not being deleted, oldest first.
func (race *Race) Staying() (staying []sim.Fact) {
	race.referee.project.Direct(func() { staying = race.staying(race.referee.project.Truth()) })
	return staying
}

// Withdrawals counts the deletions that have begun, those that have since failed too.
func (race *Race) Withdrawals() (n int) {
	race.referee.project.Direct(func() { n = race.withdrawals })
	return n
}

// Ready declares that a client has returned a resource as ready. It must not be withdrawn, nor have been.
func (race *Race) Ready(id string, byMaker bool) {
	race.referee.project.Direct(func() {
		race.returned[id] = race.returned[id] || byMaker
		gone, isWithdrawn := race.withdrawn[id]
		if isWithdrawn && gone.breaksPromise(byMaker) {
			race.referee.report(Withdrawn, []string{describe(gone.Fact) + " was returned as ready afterwards"})
		}
	})
}

// Alone checks a report that a resource has no twin, by a client that has listed them at the given
// time or later.
func (race *Race) Alone(id string, listedAt time.Time) {
	race.referee.project.Direct(func() {
		shown := slices.DeleteFunc(race.staying(race.referee.project.Truth()), func(f sim.Fact) bool {
			_, hasComeBack := race.withdrawn[f.ID] // Its deletion has failed.
			return f.ID == id || hasComeBack || !f.ListedAt.Before(listedAt)
		})
		race.referee.report(TwinHidden, describeAll(shown, "was listed when "+id+" was returned"))
	})
}

// An Outcome is how a Race has ended.
type Outcome int

// The outcomes.
const (
	// NoTwins means that there never were two resources.
	NoTwins Outcome = iota
	// Healed means that there were, and that at most one is left.
	Healed
	// TwinsLeft means that several are left.
	TwinsLeft
)

// End ends the race, once every client has had time to withdraw. If twins are left, it is a
// violation for each that mustGo accepts, unless its maker has returned it as ready.
func (race *Race) End(mustGo func(twin sim.Fact, all []sim.Fact) bool) (outcome Outcome) {
	race.release()
	staying := race.Staying()
	var returned map[string]bool
	race.referee.project.Direct(func() {
		returned = maps.Clone(race.returned)
		if race.hadTwins {
			outcome = Healed
		}
	})
	if len(staying) < 2 {
		return outcome
	}
	for _, f := range staying {
		if !returned[f.ID] && mustGo(f, staying) {
			race.referee.report(TwinStays, []string{describe(f) + " stays, although its maker goes on calling"})
		}
	}
	return TwinsLeft
}
