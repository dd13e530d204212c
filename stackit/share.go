package stackit

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// few is the number of servers up to which asking about each is preferred to one
// list, which may hold the whole project.
const few = 4

// A lane lets the first few callers go alone and at once. The rest gather in
// rounds, one running at a time, so that sharing delays nobody while there is
// little to share.
type lane struct{ alone, rounds *semaphore.Weighted }

func newLane() lane { return lane{semaphore.NewWeighted(few), semaphore.NewWeighted(1)} }

// goAlone reports whether the caller may go alone. If so, it must call done.
func (l lane) goAlone() (done func(), ok bool) {
	return func() { l.alone.Release(1) }, l.alone.TryAcquire(1)
}

// slowRound is how long a round may keep the next from starting.
const slowRound = 2 * time.Second

// turn is a [batch.Turn].
func (l lane) turn(ctx context.Context) (func(), error) {
	if err := l.rounds.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	release := sync.OnceFunc(func() { l.rounds.Release(1) })
	overdue := time.AfterFunc(slowRound, release)
	return func() {
		overdue.Stop()
		release()
	}, nil
}

// onBehalfOf returns a context whose requests count for each call's operation.
func onBehalfOf[Q, A any](ctx context.Context, calls []*batch.Call[Q, A]) context.Context {
	tallies := make([]*transport.Tally, len(calls))
	for i, call := range calls {
		tallies[i] = transport.TallyOf(call.Ctx)
	}
	return transport.WithTally(ctx, tallies...)
}
