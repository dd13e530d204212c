package batch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A Lane lets the first few concurrent callers work alone and at once. The others
// gather in rounds, which run one at a time. So sharing delays nobody while there
// is little to share.
type Lane struct {
	alone, rounds *semaphore.Weighted
	isCongested   func() bool
}

// NewLane returns a Lane in which up to maxAlone callers work alone at a time. While
// isCongested returns true, work is slow because it waits in a queue. Starting more would
// only lengthen that, so all callers gather behind the running round.
func NewLane(maxAlone int, isCongested func() bool) Lane {
	return Lane{
		alone:       semaphore.NewWeighted(int64(maxAlone)),
		rounds:      semaphore.NewWeighted(1),
		isCongested: isCongested,
	}
}

// TryAlone reports whether the caller may work alone. If so, it must call done.
func (l Lane) TryAlone() (done func(), ok bool) {
	return func() { l.alone.Release(1) }, !l.isCongested() && l.alone.TryAcquire(1)
}

// slowRound is how long a running round can keep the next one from starting.
const slowRound = 2 * time.Second

// Turn is a [Turn] that waits for the running round to end or to become slow.
func (l Lane) Turn(ctx context.Context) (release func(), err error) {
	if err := l.rounds.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	releaseOnce := sync.OnceFunc(func() { l.rounds.Release(1) })
	var ended atomic.Bool
	var releaseIfSlow func()
	releaseIfSlow = func() {
		if !ended.Load() && l.isCongested() {
			time.AfterFunc(slowRound, releaseIfSlow)
		} else {
			releaseOnce()
		}
	}
	overdue := time.AfterFunc(slowRound, releaseIfSlow)
	return func() {
		ended.Store(true)
		overdue.Stop()
		releaseOnce()
	}, nil
}

// Sleep waits for d, or returns the context's error if the context ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
	return ctx.Err()
}
