package stackit

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

const (
	// maxDirectReads is the number of callers up to which a request for each is preferred to
	// one list, which may hold the whole project.
	maxDirectReads = 4
	// itemsPerRequest is how many items of a list are worth receiving to save one request.
	// That is about 30 KB, or one server with its user data.
	itemsPerRequest = 64
	// lengthHalfLife is how fast a list's length is forgotten. So the longer a list is, the
	// later it is tried again.
	lengthHalfLife = 10 * time.Minute
	// maxListStats bounds the number of lists that are remembered.
	maxListStats = 256

	// brokenAfterPolls is for how many poll intervals a list must have failed to be broken.
	brokenAfterPolls = 6
	// brokenPolls is for how many it is then left alone, at least.
	brokenPolls = 12
)

// listStats remembers which shared lists of one kind of resource are long or keep failing. It
// decides only how a question is asked, and never answers one.
type listStats struct {
	waiter
	// isCongested reports whether requests are scarce, so that any list is worth its length.
	isCongested func() bool

	mu     sync.Mutex
	byList map[listKey]listStat
}

type listKey struct{ parent, selector string }

func keyOf(q query) listKey { return listKey{q.parent, labels.Selector(q.labels)} }

type listStat struct {
	length   int
	listedAt time.Time
	// failingSince is when the first of the tries began that have failed in a row, or zero.
	failingSince time.Time
	lastErr      error
	// brokenUntil is when a broken list is tried again.
	brokenUntil time.Time
}

func newListStats(w waiter, isCongested func() bool) *listStats {
	return &listStats{waiter: w, isCongested: isCongested, byList: map[listKey]listStat{}}
}

func (s *listStats) get(q query) listStat {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byList[keyOf(q)]
}

// length returns how many items the list is expected to hold. It is zero for one that is short
// or has not been tried.
func (s *listStats) length(q query) int {
	stat := s.get(q)
	return stat.length >> (time.Since(stat.listedAt) / s.speed.Real(lengthHalfLife))
}

// isWorthSharing reports whether the list is better than a request for each of n callers.
func (s *listStats) isWorthSharing(q query, n int) bool {
	if s.isCongested() {
		return n > 1
	}
	return n > maxDirectReads && s.length(q) <= (n-1)*itemsPerRequest
}

// isWorthDetails reports whether a list of servers with their NICs, and so their user data, is
// better than a request for each of those that are wanted.
func isWorthDetails(wanted, listed int) bool { return wanted > maxDirectReads && 2*wanted >= listed }

// whyBroken returns the last error of a list that keeps failing, or nil if it is worth a try.
func (s *listStats) whyBroken(q query) error {
	if stat := s.get(q); time.Now().Before(stat.brokenUntil) {
		return stat.lastErr
	}
	return nil
}

// measure calls list, which returns the number of items, and records the outcome.
func (s *listStats) measure(ctx context.Context, q query, list func() (int, error)) error {
	start := time.Now()
	length, err := list()
	if err != nil && (ctx.Err() != nil || errors.Is(err, ErrRateLimited)) {
		return err // It says nothing about the list, and more requests would not help.
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	key := keyOf(q)
	stat := s.byList[key]
	delete(s.byList, key)
	switch {
	case err != nil:
		stat.lastErr, stat.failingSince = err, cmp.Or(stat.failingSince, start)
		if !transport.Transient(err) || transport.TooLarge(err) || time.Since(stat.failingSince) >= brokenAfterPolls*s.interval {
			// A try holds up its round, so a slow failure is repeated less often.
			stat.brokenUntil = time.Now().Add(max(brokenPolls*s.interval, 4*time.Since(start)))
		}
	case length > itemsPerRequest:
		stat = listStat{length: length, listedAt: start}
	default:
		return nil
	}
	if len(s.byList) >= maxListStats {
		clear(s.byList)
	}
	s.byList[key] = stat
	return err
}

// measureList is [listStats.measure] for a listFunc.
func measureList[R resource](ctx context.Context, s *listStats, q query, list listFunc[R]) (listed []R, _ error) {
	err := s.measure(ctx, q, func() (_ int, err error) {
		listed, err = list(ctx, q)
		return len(listed), err
	})
	return listed, err
}
