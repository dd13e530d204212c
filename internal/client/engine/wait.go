package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Wait polls a resource until isDone returns true or an error, and returns it. It returns the
// kind's NotFound once the resource is gone. Concurrent waits share their requests.
func (c *Collection[R]) Wait(ctx context.Context, id string, isDone func(context.Context, R) (bool, error)) (R, error) {
	target := c.newPollTarget(Summary{ID: id})
	var r R
	err := c.engine.repeat(ctx, func(ctx context.Context, delay time.Duration) (_ bool, err error) {
		r, err = c.poll(ctx, target, delay)
		if err != nil {
			return false, err
		}
		return isDone(ctx, r)
	})
	if err != nil {
		var none R
		if errors.Is(err, context.DeadlineExceeded) && target.last.Status != "" {
			err = fmt.Errorf("it was last seen %s: %w", target.last.Status, err)
		}
		return none, err
	}
	return r, nil
}

// WaitReady waits until isReady returns true, or the resource fails.
func (c *Collection[R]) WaitReady(ctx context.Context, id string, isReady func(R) bool) (R, error) {
	return c.Wait(ctx, id, func(_ context.Context, r R) (bool, error) { return isReady(r), c.store.Failure(r) })
}

// WaitDeleted waits until a resource does not exist. One that had failed earlier may still be
// deleted. One that fails after its deletion was seen to begin will not be, which ends the wait.
func (c *Collection[R]) WaitDeleted(ctx context.Context, id string) error {
	return c.unlessPending(ctx, id, func() error {
		hasBegun := false
		_, err := c.Wait(ctx, id, func(_ context.Context, r R) (bool, error) {
			hasBegun = hasBegun || c.store.Summarize(r).Deleting
			if hasBegun {
				return false, c.store.Failure(r)
			}
			return false, nil
		})
		return c.IgnoreNotFound(err)
	})
}

// Watch returns the resources with the labels after at most the given delay, from a list that
// also serves the waits for them.
func (c *Collection[R]) Watch(ctx context.Context, want labels.Set, delay time.Duration) ([]R, error) {
	return c.planner.ask(ctx, question[R]{query: Query{Labels: want}}, delay)
}

// repeat calls poll until it is done, fails for good, or the wait's timeout passes. It goes on after
// transient errors. poll must itself wait for the delay, which is zero at first, so that it can
// share that with others.
func (e *Engine) repeat(ctx context.Context, poll func(ctx context.Context, delay time.Duration) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timing.WaitTimeout)
	defer cancel()
	var lastErr error
	for delay := time.Duration(0); ; delay = e.Timing.PollInterval {
		done, err := poll(ctx, delay)
		switch {
		case done && err == nil:
			return nil
		case ctx.Err() != nil && lastErr != nil:
			return fmt.Errorf("%w, after: %w", ctx.Err(), lastErr)
		case ctx.Err() != nil:
			return ctx.Err()
		case errors.Is(err, errNotListed):
			err = nil
		case err != nil && !transport.Transient(err) && !errors.Is(err, context.DeadlineExceeded):
			return err
		}
		lastErr = err
	}
}

// A pollTarget is the resource that one caller polls.
type pollTarget struct {
	// last is what is known of it. Its labels narrow a shared list, and are nil if they are not
	// known. Rounds share that map, so it is replaced and never changed.
	last Summary
	// seenAt is when a poll last returned it.
	seenAt time.Time
	// mayBeUnlistedUntil is when a list should have caught up with its create.
	mayBeUnlistedUntil time.Time
	// wasListed is whether a list has shown it, so that it is gone once none does.
	wasListed bool
	// isUrgent is set for a caller that has promised not to wait.
	isUrgent bool
}

func (c *Collection[R]) newPollTarget(known Summary) *pollTarget {
	target := &pollTarget{last: known}
	recent, isRecent := c.Scope.Recent(known.ID)
	if isRecent && known.Labels == nil {
		target.last.Labels = recent.Labels
		target.last.Parent = cmp.Or(known.Parent, recent.Parent)
	}
	if recent.Creating && !recent.Deleting {
		target.mayBeUnlistedUntil = recent.EndedAt.Add(c.engine.Timing.listLag)
	}
	return target
}

// poll returns the resource after at most the given delay, or errNotListed if it is too soon to tell.
func (c *Collection[R]) poll(ctx context.Context, target *pollTarget, delay time.Duration) (r R, err error) {
	ask := question[R]{query: Query{Labels: target.last.Labels, Parent: target.last.Parent}, target: new(*target)}
	found, err := c.planner.ask(ctx, ask, delay)
	switch {
	case err == nil:
		r = found[0]
	case !errors.Is(err, errNotListed), time.Now().Before(target.mayBeUnlistedUntil):
		return r, err
	case target.wasListed:
		c.forget(target.last.ID)
		return r, c.store.Kind.NotFound
	default:
		r, err = c.Reread(ctx, target.last)
		if err != nil {
			return r, err
		}
	}
	target.last = c.store.Summarize(r)
	target.last.Labels = labels.Merge(target.last.Labels, nil)
	target.seenAt = time.Now()
	return r, nil
}
