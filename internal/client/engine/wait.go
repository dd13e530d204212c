package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Wait polls a resource until isDone returns true or an error, and returns it. It returns the
// kind's NotFound once the resource is gone. Concurrent waits share their requests.
//
// The polls of a newcomer also look for its twins. If it loses to one, the result is ErrRace.
// A wait goes on while a delete that had no response can still take the resource.
func (c *Collection[R]) Wait(ctx context.Context, id string, isDone func(context.Context, R) (bool, error)) (R, error) {
	began := time.Now()
	target := c.newPollTarget(Summary{ID: id})
	var createdAt time.Time
	recent, _ := c.Scope.Recent(id)
	if recent.Creating && !recent.Deleting {
		createdAt = recent.EndedAt
	}
	target.expect(c.engine, work{kind: c.store.Kind}, createdAt)
	n, isNewcomer := c.newcomer(id)
	target.schedule.isJustSeen = n.isAwaited
	if isNewcomer {
		target.identity = &n.identity
		target.seenAt = n.seenAt
	}
	if !n.madeAt.IsZero() {
		// A list that does not show it yet need not show its twins either.
		target.mayBeUnlistedUntil = n.madeAt.Add(c.engine.Timing.ListLag)
	}
	r, err := c.wait(ctx, target, func(ctx context.Context, r R, twins []R) (bool, error) {
		if isNewcomer {
			isAlone, err := c.isAlone(ctx, n.identity, r, twins)
			if !isAlone {
				return false, err
			}
		}
		if c.engine.hasLostDelete(c.Scope.Ref(id)) {
			return false, c.store.Failure(r)
		}
		return isDone(ctx, r)
	})
	_, wasWithdrawn := c.engine.memory.withdrawnAt.Get(c.Scope.Ref(id))
	mayHaveLostRace := wasWithdrawn || isNewcomer && c.wasTwin(id)
	if c.isNotFound(err) && mayHaveLostRace {
		return r, fmt.Errorf("%w: %s has gone, so ensure it again", ErrRace, id)
	}
	err = cmp.Or(err, c.requireNotWithdrawn(id, began))
	if err == nil {
		c.keepIfReady(r)
		target.schedule.finish()
	}
	return r, err
}

// isAlone reports whether a wait can go on with its resource. It returns no error while a race is open.
func (c *Collection[R]) isAlone(ctx context.Context, identity Query, r R, twins []R) (bool, error) {
	self := c.store.Summarize(r)
	remaining, err := c.settle(ctx, identity, append(twins, r))
	if err == nil {
		r, _, err = c.onlyOne(remaining, false)
	}
	switch {
	case errors.Is(err, sentinel.ErrNotReady):
		return false, nil
	case err != nil:
		return false, err
	}
	winnerID := c.store.Summarize(r).ID
	if winnerID == self.ID {
		return true, nil
	}
	if c.wasTwin(self.ID) {
		c.twinSince(winnerID) // A stored ID may lead to it.
	}
	return false, fmt.Errorf("%w: %s takes the place of %s, so ensure it again", ErrRace, winnerID, self.ID)
}

func (c *Collection[R]) wait(ctx context.Context, target *pollTarget, isDone func(ctx context.Context, r R, twins []R) (bool, error)) (R, error) {
	var r R
	err := c.engine.repeat(ctx, target, func(ctx context.Context, delay time.Duration) (_ bool, err error) {
		var twins []R
		r, twins, err = c.poll(ctx, target, delay)
		if err != nil {
			return false, err
		}
		return isDone(ctx, r, twins)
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
		target := c.newPollTarget(Summary{ID: id})
		target.expect(c.engine, work{kind: c.store.Kind, isDeletion: true}, time.Time{})
		_, err := c.wait(ctx, target, func(_ context.Context, r R, _ []R) (bool, error) {
			hasBegun = hasBegun || c.store.Summarize(r).Deleting
			if hasBegun {
				return false, c.store.Failure(r)
			}
			return false, nil
		})
		return c.IgnoreNotFound(err)
	})
}

// repeat calls poll until it is done, fails for good, or the wait's timeout passes. It goes on after
// transient errors. poll must itself wait for the delay, so that it can share that with others.
func (e *Engine) repeat(ctx context.Context, target *pollTarget, poll func(ctx context.Context, delay time.Duration) (done bool, err error)) error {
	ctx, cancel := e.Block(ctx)
	defer cancel()
	var lastErr error
	delay := target.schedule.firstDelay(ctx)
	for {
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
		delay = e.Timing.PollInterval
		if err == nil && target.isBusy {
			delay = target.schedule.delayWhileBusy(ctx)
		}
	}
}

// A pollTarget is the resource that one caller polls.
type pollTarget struct {
	// last is what is known of it. Its labels narrow a shared list, and are nil if they are not
	// known. Rounds share that map, so it is replaced and never changed.
	last Summary
	// identity is set if each poll is to list the resources that match it.
	identity *Query
	// work is what the caller waits for, and schedule says when to poll while isBusy.
	work     work
	schedule *schedule
	// isBusy is whether the last poll showed that work under way, and no twin.
	isBusy bool
	// seenAt is when it was last seen, and not as being deleted.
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
		target.mayBeUnlistedUntil = recent.EndedAt.Add(c.engine.Timing.ListLag)
	}
	return target
}

// expect takes the time at which the work began, or zero if that is not known.
func (t *pollTarget) expect(e *Engine, w work, began time.Time) {
	t.work = w
	t.schedule = e.newSchedule(w, began)
}

// errNotListed means that it is too soon to tell why a list has not shown a resource.
var errNotListed = errors.New("not listed")

// poll returns the resource after at most the given delay, with its twins if the target asks for them.
func (c *Collection[R]) poll(ctx context.Context, target *pollTarget, delay time.Duration) (r R, twins []R, err error) {
	target.isBusy = false
	ask := question[R]{query: Query{Labels: target.last.Labels, Parent: target.last.Parent}, target: new(*target)}
	found, err := c.planner.ask(ctx, ask, delay)
	if err != nil {
		return r, nil, err
	}
	i := c.indexOf(found, target.last.ID)
	twins = slices.DeleteFunc(c.staying(found), func(other R) bool { return c.store.Summarize(other).ID == target.last.ID })
	switch {
	case i >= 0:
		r = found[i]
	case len(twins) == 0 && time.Now().Before(target.mayBeUnlistedUntil):
		return r, nil, errNotListed
	case target.wasListed:
		c.forget(target.last.ID)
		err = c.store.Kind.NotFound
	default:
		r, err = c.Reread(ctx, target.last)
	}
	if c.isNotFound(err) && target.identity != nil && len(twins) > 0 {
		// It may have lost to them. If so, the race began while it still existed.
		c.engine.memory.twinSince.GetOrSet(c.Scope.Ref(target.last.ID), target.seenAt)
	}
	if err != nil {
		return r, nil, err
	}
	target.last = c.store.Summarize(r)
	target.last.Labels = labels.Merge(target.last.Labels, nil)
	existedBeside := func(twin Summary) bool { return twin.CreatedAt.Before(target.seenAt) }
	switch {
	case !target.last.Deleting:
		target.seenAt = time.Now()
	case target.identity != nil && slices.ContainsFunc(c.summaries(twins), existedBeside):
		c.engine.memory.twinSince.GetOrSet(c.Scope.Ref(target.last.ID), target.seenAt) // It has lost to that one.
	}
	if target.work.isDeletion {
		target.isBusy = target.last.Deleting
	} else {
		target.isBusy = target.last.Creating && len(twins) == 0
	}
	return r, twins, nil
}
