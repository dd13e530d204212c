package batch

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// A Limiter lets the first few concurrent callers work alone and at once. The others gather in rounds,
// which run one at a time. So nobody waits for a round while there are only a few callers.
type Limiter struct {
	alone       *semaphore.Weighted
	rounds      *semaphore.Weighted
	isCongested func() bool
}

// NewLimiter returns a Limiter in which up to maxAlone callers work alone at a time. isCongested reports
// whether work is already waiting in a queue. More work would only lengthen that queue, so all callers
// then wait for the running round to end.
func NewLimiter(maxAlone int, isCongested func() bool) Limiter {
	return Limiter{
		alone:       semaphore.NewWeighted(int64(maxAlone)),
		rounds:      semaphore.NewWeighted(1),
		isCongested: isCongested,
	}
}

// TryAdmitAlone reports whether the caller may work alone. If so, it must call done.
func (l Limiter) TryAdmitAlone() (done func(), ok bool) {
	done = func() { l.alone.Release(1) }
	return done, !l.isCongested() && l.alone.TryAcquire(1)
}

// slowRound is how long a running round can keep the next one from starting.
const slowRound = 2 * time.Second

// AdmitRound is an [Admit] that waits for the running round to end or to become slow.
func (l Limiter) AdmitRound(ctx context.Context) (release func(), err error) {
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
