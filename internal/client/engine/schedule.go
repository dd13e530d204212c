package engine

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A schedule says when to poll a resource that is being created or deleted: seldom while that is
// unlikely to be over, at each interval while it is likely, and less often once it is overdue.
type schedule struct {
	interval time.Duration
	// began is when the cloud began the work or, if that is not known, when the wait did.
	began      time.Time
	knowsStart bool
	// isJustSeen is whether the caller has had the work unfinished in the reply that began it.
	isJustSeen bool
	// likely is the span of ages in which the work is expected to end.
	likely kind.Span
	// plannedAge is the age at which the last poll was due. Sharing may have moved it earlier.
	plannedAge time.Duration
	// busyAge is the age at which a poll last found the work unfinished.
	busyAge time.Duration
	history *history
}

// earlyPolls are the ages, in poll intervals, of the polls before the likely span. They notice an
// early failure, and a cloud that is faster than usual.
var earlyPolls = []int{1, 3, 8}

const (
	// latestLikelyStart bounds the gap after the last early poll. It is in poll intervals too.
	latestLikelyStart = 15
	// Once the work is overdue, a gap is longer by this share of the delay, up to maxGap intervals.
	overdueShare = 20
	maxGap       = 6
)

// A work is the creation or the deletion of a kind of resource.
type work struct {
	kind       *kind.Kind
	isDeletion bool
}

// newSchedule takes the time at which the work began, or zero.
func (e *Engine) newSchedule(w work, began time.Time) *schedule {
	usual := w.kind.UsualCreate
	if w.isDeletion {
		usual = w.kind.UsualDelete
	}
	s := &schedule{
		interval:   e.Timing.PollInterval,
		began:      began,
		knowsStart: !began.IsZero(),
		likely:     kind.Span{To: e.Timing.Scale(usual.To)},
		history:    e.memory.histories.GetOrSet(w, &history{}),
	}
	if !s.knowsStart {
		s.began = time.Now()
		return s
	}
	s.likely.From = min(e.Timing.Scale(usual.From), latestLikelyStart*s.interval)
	shortest, ok := s.history.shortest()
	if ok {
		s.likely.From = min(s.likely.From, shortest)
	}
	return s
}

// firstDelay is zero, for a cloud that needs no time at all, unless this work or recent work has
// shown that this one does.
func (s *schedule) firstDelay(ctx context.Context) time.Duration {
	shortest, hasHistory := s.history.shortest()
	takesTime := shortest >= s.interval || s.isJustSeen && !hasHistory
	if !s.knowsStart || !takesTime || time.Since(s.began) >= s.interval {
		return 0
	}
	return affordable(ctx, s.delay(ctx))
}

// delayWhileBusy returns the time until the next poll, after one that has found the work unfinished.
func (s *schedule) delayWhileBusy(ctx context.Context) time.Duration {
	s.busyAge = time.Since(s.began)
	return s.delay(ctx)
}

func (s *schedule) delay(ctx context.Context) time.Duration {
	age := time.Since(s.began)
	gap := s.interval + max(0, age-s.likely.To)/overdueShare
	next := age + min(gap, maxGap*s.interval)
	if age < s.likely.From {
		next = s.likely.From + s.interval
		// A poll that sharing has moved counts as the planned one only if it came close to that.
		covered := max(age, min(s.plannedAge, age+s.interval/2))
		i := slices.IndexFunc(earlyPolls, func(n int) bool { return time.Duration(n)*s.interval > covered })
		if i >= 0 {
			next = min(next, time.Duration(earlyPolls[i])*s.interval)
		}
	}
	// A long gap must not use up the caller's time.
	next = min(next, age+max(s.interval, affordable(ctx, next-age)))
	s.plannedAge = next
	return next - age
}

// finish records that the work has succeeded.
func (s *schedule) finish() {
	if s.knowsStart {
		s.history.add(s.busyAge)
	}
}

// A history holds how long the last few pieces of one work took at least.
type history struct {
	mu     sync.Mutex
	recent []time.Duration
}

const historyLength = 3

func (h *history) add(atLeast time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recent = append(h.recent, atLeast)
	h.recent = h.recent[max(0, len(h.recent)-historyLength):]
}

func (h *history) shortest() (_ time.Duration, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.recent) == 0 {
		return 0, false
	}
	return slices.Min(h.recent), true
}
