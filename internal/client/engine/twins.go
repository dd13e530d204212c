package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// Two processes can each find nothing, and each create a resource. The API cannot prevent such
// twins, but whoever made one can withdraw it:
//
//   - A maker lists the identity before it returns its resource as ready. Of two makers, at least the
//     later list shows both resources.
//   - The maker of a younger twin deletes it at once.
//   - The maker of the oldest waits. If the other stays, its maker has died or has returned it
//     already, so the oldest goes instead, unless another process may have returned that.
//   - Both may decide to withdraw. So each reads the other's twin before every delete, and after it.

// ErrRace means that there are twins, and that one of them is about to go.
var ErrRace = fmt.Errorf("%w: it was created twice, and one of the two is being withdrawn", sentinel.ErrNotReady)

// A newcomer is a resource that Ensure has made or found, and that no call has returned as ready yet.
type newcomer struct {
	// identity finds its twins.
	identity Query
	// madeAt is when this process made it. It is zero for one that must not be withdrawn.
	madeAt time.Time
	// seenAt is when Ensure first returned it.
	seenAt time.Time
	// isAwaited is whether the call that made it has gone straight on to wait for it.
	isAwaited bool
	// isWithdrawn is whether its deletion has been decided.
	isWithdrawn bool
	// denials counts the 403s that its withdrawal has met.
	denials int
	// twins are those that were last seen beside it.
	twins []Summary
}

func (c *Collection[R]) newcomer(id string) (newcomer, bool) {
	return c.engine.memory.newcomers.Get(c.Scope.Ref(id))
}

// keep ends the time in which the resources can be withdrawn.
func (e *Engine) keep(refs ...ledger.Ref) {
	for _, ref := range refs {
		e.memory.newcomers.Delete(ref)
	}
}

// keepIfReady is called with every resource that leaves the engine, since a caller may rely on one that is ready.
func (c *Collection[R]) keepIfReady(resources ...R) {
	for _, r := range resources {
		if c.isReady(r) {
			c.engine.keep(c.Scope.Ref(c.store.Summarize(r).ID))
		}
	}
}

func (c *Collection[R]) isReady(r R) bool {
	s := c.store.Summarize(r)
	return !s.Creating && !s.Deleting && c.store.Failure(r) == nil
}

// twinSince returns when the resource was first seen beside a twin. If it has not been, that is now.
func (c *Collection[R]) twinSince(id string) time.Time {
	return c.engine.memory.twinSince.GetOrSet(c.Scope.Ref(id), time.Now())
}

// wasTwin reports whether the resource has been seen beside a twin.
func (c *Collection[R]) wasTwin(id string) bool {
	_, ok := c.engine.memory.twinSince.Get(c.Scope.Ref(id))
	return ok
}

// requireNotWithdrawn is for a call that is about to return a resource, which it has read since the given time.
func (c *Collection[R]) requireNotWithdrawn(id string, since time.Time) error {
	withdrawnAt, _ := c.engine.memory.withdrawnAt.Get(c.Scope.Ref(id))
	if withdrawnAt.After(since) {
		return fmt.Errorf("%w: %s may have been withdrawn meanwhile, so ensure it again", ErrRace, id)
	}
	return nil
}

// settle takes the resources with an identity, and withdraws the one that this process has made if
// it is time for that. It returns those that remain, or ErrRace.
func (c *Collection[R]) settle(ctx context.Context, identity Query, found []R) (remaining []R, err error) {
	found, err = c.addKnownTwins(ctx, identity, found)
	if err != nil {
		return nil, err
	}
	staying := c.staying(found)
	for i, r := range staying {
		id := c.store.Summarize(r).ID
		n, _ := c.newcomer(id)
		twins := slices.Concat(staying[:i], staying[i+1:])
		isSameIdentity := n.identity.equals(identity)
		if isSameIdentity {
			c.engine.memory.newcomers.Update(c.Scope.Ref(id), func(n *newcomer) { n.twins = c.summaries(twins) })
		}
		switch {
		case n.isWithdrawn:
			remaining, err = c.withdraw(ctx, r, twins)
		case isSameIdentity && len(twins) > 0 && c.mayWithdraw(n):
			remaining, err = c.contend(ctx, r, n, twins)
		default:
			continue
		}
		hasWithdrawn := err == nil && c.indexOf(remaining, id) < 0
		if hasWithdrawn && slices.ContainsFunc(remaining, c.isReady) {
			return c.confirmWinners(ctx, identity, remaining, id)
		}
		return remaining, err
	}
	return found, nil
}

// confirmWinners lists the identity after a withdrawal, and adds the twins that have appeared since the last
// list. The winner's maker assumes that nobody has returned it while some twin was beside it.
func (c *Collection[R]) confirmWinners(ctx context.Context, identity Query, winners []R, withdrawnID string) ([]R, error) {
	listed, err := c.list(ctx, identity)
	if err != nil {
		return nil, err
	}
	staying := c.staying(listed)
	isGoing := func(winner Summary) bool { return c.indexOf(staying, winner.ID) < 0 }
	if slices.ContainsFunc(c.summaries(winners), isGoing) {
		return nil, ErrRace
	}
	for _, r := range staying {
		id := c.store.Summarize(r).ID
		if id != withdrawnID && c.indexOf(winners, id) < 0 {
			winners = append(winners, r)
		}
	}
	return winners, nil
}

// mayWithdraw reports whether this process has made the resource, and only just.
func (c *Collection[R]) mayWithdraw(n newcomer) bool {
	return !n.madeAt.IsZero() && c.timeToActSince(n.madeAt) < c.engine.Timing.withdrawalTime
}

// timeToActSince leaves out overloads and outages. What stops this process stops the other makers too.
func (c *Collection[R]) timeToActSince(t time.Time) time.Duration {
	return c.engine.pipeline.UptimeSince(c.store.Kind, t)
}

// addKnownTwins reads the twins that were seen before and are missing now, as they are from a
// poll whose list has failed.
func (c *Collection[R]) addKnownTwins(ctx context.Context, identity Query, found []R) ([]R, error) {
	for _, s := range c.summaries(found) {
		n, _ := c.newcomer(s.ID)
		isFound := func(twin Summary) bool { return c.indexOf(found, twin.ID) >= 0 }
		missing, err := c.rereadStaying(ctx, slices.DeleteFunc(slices.Clone(n.twins), isFound))
		if err != nil {
			return nil, err
		}
		found = append(found, c.filter(missing, identity)...)
	}
	return found, nil
}

// contend decides about a resource that this process has made. n is its record from before the twins were read.
func (c *Collection[R]) contend(ctx context.Context, own R, n newcomer, twins []R) (remaining []R, err error) {
	self := c.store.Summarize(own)
	isOlder := func(twin R) bool { return compareAges(c.store.Summarize(twin), self) < 0 }
	isOldest := !slices.ContainsFunc(twins, isOlder)
	c.twinSince(self.ID)
	hasWaited := true
	for _, twin := range c.summaries(twins) {
		hasWaited = time.Since(c.twinSince(twin.ID)) >= c.engine.Timing.twinPatience && hasWaited
	}
	if isOldest && c.mayHaveBeenReturned(own, n, twins) {
		c.engine.keep(c.Scope.Ref(self.ID))
		return append(twins, own), nil
	}
	if isOldest && !hasWaited {
		return nil, ErrRace
	}

	// A list can be out of date, and a twin's maker may have withdrawn it since.
	confirmed, err := c.rereadStaying(ctx, c.summaries(twins))
	switch {
	case err != nil:
		return nil, err
	case !hasWaited && !slices.ContainsFunc(confirmed, isOlder):
		return nil, ErrRace
	case len(confirmed) == 0:
		c.engine.memory.newcomers.Update(c.Scope.Ref(self.ID), func(n *newcomer) { n.twins = nil })
		return []R{own}, nil
	}
	c.setWithdrawn(self.ID, true)
	return c.withdraw(ctx, own, twins)
}

// mayHaveBeenReturned reports whether another process may have found the oldest twin ready and alone.
// If it was made only just now and the order is a tie, that is taken not to be so, or no such race would end.
func (c *Collection[R]) mayHaveBeenReturned(own R, n newcomer, twins []R) bool {
	self := c.store.Summarize(own)
	if c.isReady(own) {
		// A twin that has failed may have been on its way out meanwhile, and then nobody counted it.
		twins = slices.DeleteFunc(slices.Clone(twins), func(twin R) bool { return c.store.Failure(twin) != nil })
	}
	wasSeenBefore := func(twin Summary) bool { return c.indexOf(twins, twin.ID) >= 0 }
	if self.Creating || slices.ContainsFunc(n.twins, wasSeenBefore) {
		return false
	}
	isTied := func(twin Summary) bool { return twin.CreatedAt.Equal(self.CreatedAt) }
	return !slices.ContainsFunc(c.summaries(twins), isTied) || time.Since(n.madeAt) > c.engine.Timing.ListLag
}

func (c *Collection[R]) setWithdrawn(id string, isWithdrawn bool) {
	c.engine.memory.newcomers.Update(c.Scope.Ref(id), func(n *newcomer) { n.isWithdrawn = isWithdrawn })
}

func (c *Collection[R]) countDenial(id string) int {
	denials := RefusalsToBelieve
	c.engine.memory.newcomers.Update(c.Scope.Ref(id), func(n *newcomer) {
		n.denials++
		denials = n.denials
	})
	return denials
}

// errNoTwinStays ends a withdrawal that would leave nothing.
var errNoTwinStays = errors.New("no twin stays")

// withdraw advances the deletion of a resource, and returns its twins once the cloud has begun with that.
func (c *Collection[R]) withdraw(ctx context.Context, own R, twins []R) (remaining []R, err error) {
	id := c.store.Summarize(own).ID
	for _, twin := range c.summaries(twins) {
		c.twinSince(twin.ID) // A stored ID may lead to it.
	}
	confirm := func(ctx context.Context, now R) error {
		twin, hasStayingTwin, err := c.firstStaying(ctx, twins)
		n, _ := c.newcomer(id)
		switch {
		case err != nil:
			return err
		case !n.isWithdrawn:
			return fmt.Errorf("%w: another call has returned it", sentinel.ErrInUse)
		case !hasStayingTwin && c.store.Failure(now) == nil:
			return errNoTwinStays
		case hasStayingTwin && c.isReady(now) && c.store.Failure(twin) != nil:
			// That may be a failed withdrawal, during which this one was alone, and was returned.
			return fmt.Errorf("%w: it is ready, and its twin has failed", sentinel.ErrInUse)
		}
		c.engine.memory.withdrawnAt.Set(c.Scope.Ref(id), time.Now())
		return nil
	}
	d := c.NewDeletion(own, DeleteOptions[R]{Began: time.Now(), Confirm: confirm})
	isGone, err := c.engine.Step(ctx, d.Pass)
	switch {
	case errors.Is(err, errNoTwinStays):
		// Others may have been given it, so it stays.
		c.setWithdrawn(id, false)
		return nil, ErrRace
	case d.isInUse() && d.last.Creating:
		// The API's refusal does not say why, and may end with the creation.
		return nil, ErrRace
	case IsDenial(err) && c.countDenial(id) < RefusalsToBelieve:
		return nil, ErrRace
	case d.isInUse() || errors.Is(err, sentinel.ErrInUse) || IsDenial(err):
		c.engine.keep(c.Scope.Ref(id))
		return append(twins, own), nil
	case err != nil:
		return nil, fmt.Errorf("withdrawing the twin %s: %w", id, err)
	case !isGone && !d.last.Deleting:
		return nil, ErrRace
	}
	remaining, err = c.rereadStaying(ctx, c.summaries(twins))
	if len(remaining) == 0 || len(remaining) < len(twins) {
		// A read by ID can deny a new twin, so only the next list can tell which remain.
		return nil, cmp.Or(err, ErrRace)
	}
	// They are returned as listed. If one has become ready since, only another list can show that it is alone.
	return twins, nil
}

// rereadStaying returns those of the resources that a read by ID shows, and not as being deleted.
func (c *Collection[R]) rereadStaying(ctx context.Context, resources []Summary) (staying []R, _ error) {
	for _, known := range resources {
		now, err := c.Reread(ctx, known)
		if c.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && !c.store.Summarize(now).Deleting {
			staying = append(staying, now)
		}
	}
	return staying, nil
}

// firstStaying is rereadStaying for a caller who needs only one.
func (c *Collection[R]) firstStaying(ctx context.Context, resources []R) (none R, ok bool, _ error) {
	for _, known := range c.summaries(resources) {
		staying, err := c.rereadStaying(ctx, []Summary{known})
		if err != nil {
			return none, false, err
		}
		if len(staying) > 0 {
			return staying[0], true, nil
		}
	}
	return none, false, nil
}

// compareAges gives the order on which all processes agree, oldest first. The API reports whole
// seconds, and for some kinds no time at all.
func compareAges(a, b Summary) int {
	return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
}
