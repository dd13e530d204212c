package stackit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/ledger"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A waiter polls until the cloud has finished something.
type waiter struct{ interval, timeout time.Duration }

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

// waitDeleted waits until the resource does not exist.
func (c collection[R]) waitDeleted(ctx context.Context, id string) error {
	isDeleted := deletionCheck[R](c.book, id)
	return c.waiter.until(ctx, func(ctx context.Context) (bool, error) { return isDeleted(c.get(ctx, id)) })
}

// deletionCheck returns a function that interprets the reads of a wait for a deletion.
// A resource that had failed earlier may still be deleted. One that fails after its
// deletion was seen to begin will not be, which ends the wait.
func deletionCheck[R resource](book ledger.Book, id string) func(R, error) (deleted bool, err error) {
	begun := false
	return func(r R, err error) (bool, error) {
		if err != nil {
			return isGone(book, id, err)
		}
		if async, ok := resource(r).(asyncResource); ok && begun {
			return false, async.failure()
		}
		begun = r.summary().Deleting
		return false, nil
	}
}

// isGone interprets the error of a read that expects the resource to be deleted.
func isGone(book ledger.Book, id string, err error) (bool, error) {
	if !errors.Is(err, ErrNotFound) {
		return false, err
	}
	book.Forget(id)
	return true, nil
}
