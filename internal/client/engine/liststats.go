package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

const (
	// maxDirectReads is the number of callers up to which a request for each is preferred to
	// one list, which may hold the whole project.
	maxDirectReads = 4
	// itemsPerRequest is how many items of a list are worth receiving to save one request.
	// That is about 30 KB, or one server with its user data. A list with more is long.
	itemsPerRequest = 64
	// itemsPerInterval is how many items of one long list are received in a poll interval. So the
	// bytes of many callers that each need that list grow with their time, not with their number.
	itemsPerInterval = 5000
	// maxListStats bounds the number of lists that are remembered.
	maxListStats = 256

	// A list is broken once it has failed for brokenAfterPolls intervals. It is then left alone
	// for at least brokenPolls.
	brokenAfterPolls = 6
	brokenPolls      = 12
)

// listStats remembers which lists of one kind of resource are long or keep failing. It decides
// only how a question is asked, and never answers one.
type listStats struct {
	timing Timing
	// isCongested reports whether requests are scarce, so that any list is worth its length.
	isCongested func() bool

	mu     sync.Mutex
	byList *simplelru.LRU[listKey, listStat]
}

type listKey struct{ parent, selector string }

func keyOf(q Query) listKey { return listKey{q.Parent, labels.Selector(q.Labels)} }

type listStat struct {
	length   int
	listedAt time.Time
	// failingSince is when the first of the tries began that have failed in a row, or zero.
	failingSince time.Time
	lastErr      error
	// brokenUntil is when a broken list is tried again.
	brokenUntil time.Time
}

func newListStats(timing Timing, isCongested func() bool) *listStats {
	byList, _ := simplelru.NewLRU[listKey, listStat](maxListStats, nil) // The size is positive.
	return &listStats{timing: timing, isCongested: isCongested, byList: byList}
}

func (s *listStats) get(q Query) listStat {
	s.mu.Lock()
	defer s.mu.Unlock()
	stat, _ := s.byList.Get(keyOf(q))
	return stat
}

// length returns how many items the list is expected to hold. It is zero for one that is short
// or has not been tried.
func (s *listStats) length(q Query) int {
	stat := s.get(q)
	halvings := time.Since(stat.listedAt) / s.timing.lengthHalfLife
	return stat.length >> halvings
}

// pause returns for how long callers should gather before a long list is made again.
func (s *listStats) pause(q Query) time.Duration {
	const leastShare = 20
	stat := s.get(q)
	interval := s.timing.PollInterval
	spacing := min(interval, interval*time.Duration(stat.length)/itemsPerInterval)
	return max(interval/leastShare, time.Until(stat.listedAt.Add(spacing)))
}

// isWorthSharing reports whether the list is better than the given number of narrow requests.
func (s *listStats) isWorthSharing(q Query, requests int) bool {
	switch {
	case requests <= 1:
		return false
	case s.isCongested():
		return true
	case len(q.Labels) == 0 && requests <= maxDirectReads:
		return false
	}
	return s.length(q) <= (requests-1)*itemsPerRequest
}

// whyBroken returns the last error of a list that keeps failing, or nil if it is worth a try.
func (s *listStats) whyBroken(q Query) error {
	stat := s.get(q)
	if time.Now().Before(stat.brokenUntil) {
		return stat.lastErr
	}
	return nil
}

// begin is called before a list, and its result with the outcome.
func (s *listStats) begin(ctx context.Context, q Query) (done func(length int, err error)) {
	start := time.Now()
	return func(length int, err error) {
		if err != nil && (ctx.Err() != nil || errors.Is(err, sentinel.ErrRateLimited)) {
			return // It says nothing about the list, and more requests would not help.
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		key := keyOf(q)
		switch {
		case err != nil:
			stat, _ := s.byList.Get(key)
			s.byList.Add(key, s.withFailure(stat, start, err))
		case length > itemsPerRequest:
			s.byList.Add(key, listStat{length: length, listedAt: start})
		default:
			s.byList.Remove(key)
		}
	}
}

func (s *listStats) withFailure(stat listStat, start time.Time, err error) listStat {
	interval := s.timing.PollInterval
	stat.lastErr = err
	stat.failingSince = cmp.Or(stat.failingSince, start)
	willRecur := !transport.Transient(err) || transport.TooLarge(err) || errors.Is(err, context.DeadlineExceeded)
	if willRecur || time.Since(stat.failingSince) >= brokenAfterPolls*interval {
		// A try holds up its round, so a slow failure is repeated less often.
		stat.brokenUntil = time.Now().Add(max(brokenPolls*interval, 4*time.Since(start)))
	}
	return stat
}
