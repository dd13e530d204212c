package engine

import (
	"slices"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// An AmbiguousError is [sentinel.ErrAmbiguous] with the resources that matched.
type AmbiguousError struct {
	// Matches are oldest first.
	Matches []Summary
	// mayBeRace is whether one of them is so new that its maker may still withdraw it.
	mayBeRace bool
}

func (c *Collection[R]) newAmbiguousError(resources []R) error {
	e := &AmbiguousError{Matches: c.summaries(resources)}
	slices.SortFunc(e.Matches, compareAges)
	for _, match := range e.Matches {
		age := c.raceAge(c.twinSince(match.ID))
		if !match.CreatedAt.IsZero() {
			// The API drops the fraction of a second, which under Speed can exceed raceTime.
			age = max(age, c.raceAge(match.CreatedAt)-time.Second)
		}
		e.mayBeRace = e.mayBeRace || age < c.engine.Timing.raceTime
	}
	return e
}

// raceAge waits out an overload only for a while. The makers may be dead, and a controller removes
// their twins only once the error is final.
func (c *Collection[R]) raceAge(began time.Time) time.Duration {
	return max(c.timeToActSince(began), time.Since(began)-c.engine.Timing.withdrawalTime)
}

func (e *AmbiguousError) Error() string {
	names := make([]string, len(e.Matches))
	for i, match := range e.Matches {
		names[i] = match.String()
	}
	return sentinel.ErrAmbiguous.Error() + ": " + strings.Join(names, ", ")
}

// Unwrap makes a possible race retryable. A wait sits it out if it would have had to wait anyway.
func (e *AmbiguousError) Unwrap() []error {
	switch {
	case !e.mayBeRace:
		return []error{sentinel.ErrAmbiguous}
	case slices.ContainsFunc(e.Matches, func(s Summary) bool { return s.Creating }):
		return []error{sentinel.ErrAmbiguous, ErrRace}
	}
	return []error{sentinel.ErrAmbiguous, sentinel.ErrNotReady}
}
