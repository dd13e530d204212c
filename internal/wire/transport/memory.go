package transport

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/semaphore"
)

// The replies of a Gate together take little more memory than the largest one takes alone. Two locks
// see to that. With one, or with one budget of bytes, a large reply that trickles in would hold up
// the decoding of all others, as its size is not known until it ends.
const (
	// A reply holds [Gate.reading] from when it grows beyond largeBodyBytes until it has been decoded.
	largeBodyBytes = 4 << 20
	// One of more than costlyBodyBytes holds [Gate.decoding] while it is decoded, which can take
	// thirty times its size.
	costlyBodyBytes = 256 << 10
	// maxTimeoutsWaited is for how many times the request's timeout a reply waits to be read on.
	maxTimeoutsWaited = 4
)

var errNoReplyMemory = errors.New("the reply has waited too long for other large replies")

// An allowance is the time and the memory of one exchange.
type allowance struct {
	cancel context.CancelCauseFunc
	timer  *time.Timer
	endAt  time.Time
	held   []*semaphore.Weighted
}

// withAllowance returns a context that ends after the timeout, with the cause
// [context.DeadlineExceeded]. The caller must call stop.
func withAllowance(ctx context.Context, timeout time.Duration) (context.Context, *allowance) {
	ctx, cancel := context.WithCancelCause(ctx)
	timer := time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })
	return ctx, &allowance{cancel: cancel, timer: timer, endAt: time.Now().Add(timeout)}
}

// take waits for each lock in order. That is not the service's fault, so the timeout is paused.
func (a *allowance) take(ctx context.Context, locks ...*semaphore.Weighted) error {
	a.timer.Stop()
	left := time.Until(a.endAt)
	for _, lock := range locks {
		if err := lock.Acquire(ctx, 1); err != nil {
			return context.Cause(ctx)
		}
		a.held = append(a.held, lock)
	}
	a.endAt = time.Now().Add(left)
	a.timer.Reset(left)
	return nil
}

func (a *allowance) stop() {
	a.timer.Stop()
	a.cancel(nil)
}

func (a *allowance) releaseLocks() {
	for _, lock := range a.held {
		lock.Release(1)
	}
}
