package stackit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A waiter polls until the cloud has finished something.
type waiter struct {
	interval, timeout time.Duration
	// speed shortens the fixed times of a client of the fake. The two above already follow it.
	speed speed.Factor
}

// wait calls poll until it is done, fails for good, or the timeout passes. It goes on
// after transient errors. poll must itself wait for delay first, which is zero on the
// first call, so that it can share the wait with other callers.
func (w waiter) wait(ctx context.Context, poll func(ctx context.Context, delay time.Duration) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, w.timeout)
	defer cancel()
	var lastErr error
	for delay := time.Duration(0); ; delay = w.interval {
		done, err := poll(ctx, delay)
		switch {
		case done && err == nil:
			return nil
		case ctx.Err() != nil && lastErr != nil:
			return fmt.Errorf("%w, after: %w", ctx.Err(), lastErr)
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && !transport.Transient(err) && !errors.Is(err, context.DeadlineExceeded):
			return err
		}
		lastErr = err
	}
}

// until is wait for a poll that shares no work.
func (w waiter) until(ctx context.Context, poll func(context.Context) (done bool, err error)) error {
	return w.wait(ctx, func(ctx context.Context, delay time.Duration) (bool, error) {
		if err := batch.Sleep(ctx, delay); err != nil {
			return false, err
		}
		return poll(ctx)
	})
}

// maxMisses is how many polls may miss a resource that was just created.
const maxMisses = 5

// notFoundBudget returns a function that reports whether one more poll may miss the
// resource, or a part of it. That is allowed only for a resource that this process has
// just created. For any other, a read by ID is trusted.
func notFoundBudget(book ledger.Book, id string) (mayMiss func() bool) {
	misses := 0
	return func() bool {
		misses++
		created, _, ok := book.Recent(id)
		return ok && !created.Deleting && misses <= maxMisses
	}
}

// An asyncResource is one that the cloud finishes after accepting it.
type asyncResource interface {
	resource
	Ready() bool
	// failure returns nil unless the cloud has given up on the resource.
	failure() error
}

// waitReady returns a function that waits for a resource to be ready, or to fail.
func waitReady[R asyncResource](c collection[R]) func(context.Context, string) (R, error) {
	return func(ctx context.Context, id string) (none R, _ error) {
		var r R
		mayMiss := notFoundBudget(c.book, id)
		err := c.waiter.until(ctx, func(ctx context.Context) (_ bool, err error) {
			if r, err = c.get(ctx, id); err == nil {
				return r.Ready(), r.failure()
			}
			if errors.Is(err, ErrNotFound) && mayMiss() {
				return false, nil
			}
			return false, err
		})
		if err != nil {
			return none, err
		}
		return r, nil
	}
}

// A pollFunc polls a resource that is expected to go, until stop returns true for it. It
// returns ErrNotFound once the resource is gone. Of known, only the ID is required.
type pollFunc[R resource] func(ctx context.Context, known ledger.Summary, stop func(R) bool) (R, error)

// pollUntil is a pollFunc.
func (c collection[R]) pollUntil(ctx context.Context, known ledger.Summary, stop func(R) bool) (r R, err error) {
	err = c.waiter.until(ctx, func(ctx context.Context) (_ bool, err error) {
		r, err = c.reread(ctx, known)
		return err == nil && stop(r), forgetIfGone(c.book, known.ID, err)
	})
	return r, err
}

// waitDeleted returns a function that waits until a resource does not exist. A resource that
// had failed earlier may still be deleted. One that fails after its deletion was seen to begin
// will not be, which ends the wait.
func waitDeleted[R asyncResource](pollUntil pollFunc[R]) func(context.Context, string) error {
	return func(ctx context.Context, id string) error {
		begun := false
		r, err := pollUntil(ctx, ledger.Summary{ID: id}, func(r R) bool {
			begun = begun || r.summary().Deleting
			return begun && r.failure() != nil
		})
		if err != nil {
			return ignoreNotFound(err)
		}
		return r.failure()
	}
}

// forgetIfGone tells the ledger if a read has found a resource gone. It returns err.
func forgetIfGone(book ledger.Book, id string, err error) error {
	if errors.Is(err, ErrNotFound) {
		book.Forget(id)
	}
	return err
}
