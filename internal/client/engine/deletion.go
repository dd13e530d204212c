package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Deletion follows one resource from its first delete request until it is gone. The cloud
// may accept a delete, or answer "not found", and then not carry it out. No status has to be
// seen in passing: whatever is still there after a while gets the request again.
type Deletion struct {
	engine *Engine
	kind   *kind.Kind
	scope  ledger.Scope
	began  time.Time
	send   func(context.Context) error
	target *pollTarget
	// read is a poll, which may share a list, and reread is a request of its own. Both update
	// last, readAt and failure, or return the kind's NotFound.
	read   func(ctx context.Context, delay time.Duration) error
	reread func(ctx context.Context) error

	last    Summary
	readAt  time.Time
	failure error
	isGone  bool
	// sentAt is when this Deletion has sent a delete, or zero.
	sentAt time.Time
	// isStale is whether a delete was sent after the last read.
	isStale  bool
	attempts attempts
}

// DeleteOptions are the conditions of a Deletion.
type DeleteOptions[R any] struct {
	// Began is when the caller's call did. Of concurrent callers, all fail together.
	Began time.Time
	// ReadAt is when the resource was read, unless that has just happened.
	ReadAt time.Time
	// Confirm, if set, gets a new read before each attempt, and returns an error to spare the resource.
	Confirm func(context.Context, R) error
	// ConfirmFrom, if set, is when the caller's own read becomes too old. Earlier attempts skip Confirm and its read.
	ConfirmFrom time.Time
	// Identity is for a kind whose ID is a name. A resource without these labels is a successor.
	Identity labels.Set
	// WasListed is whether the resource comes from a list. It is then gone once no list shows it.
	WasListed bool
}

// attempts is the progress of a deletion, which all its callers share.
type attempts struct {
	count int
	// labels are the resource's.
	labels labels.Set
	// sentAt is when the last one was made, and status is the resource's before it.
	sentAt time.Time
	status string
	// deletingSince is when the resource was first seen being deleted, and inUseSince when its
	// delete was first refused as in use. Each is zero while that is not so.
	deletingSince, inUseSince time.Time
	// failure is how the deletion last ended, at failedAt.
	failure  error
	failedAt time.Time
}

const maxDeleteAttempts = 3

// NewDeletion returns the Deletion of a resource. It sends nothing.
func (c *Collection[R]) NewDeletion(r R, options DeleteOptions[R]) *Deletion {
	d := &Deletion{
		engine:  c.engine,
		kind:    c.store.Kind,
		scope:   c.Scope,
		began:   options.Began,
		last:    c.store.Summarize(r),
		readAt:  cmp.Or(options.ReadAt, time.Now()),
		failure: c.store.Failure(r),
	}
	d.attempts, _ = c.engine.memory.deletions.Get(d.ref())

	target := c.newPollTarget(d.last)
	target.last.Labels = labels.Merge(d.last.Labels, nil)
	target.mayBeUnlistedUntil = time.Time{}
	_, isRecent := c.Scope.Recent(d.last.ID)
	target.wasListed = options.WasListed && !isRecent
	d.target = target

	requireSame := func(now R) error {
		if !labels.Contain(c.store.Summarize(now).Labels, options.Identity) {
			return c.store.Kind.NotFound
		}
		return nil
	}
	if len(options.Identity) > 0 {
		options.Confirm = func(_ context.Context, now R) error { return requireSame(now) }
	}
	d.send = func(ctx context.Context) error {
		// The resource is read until it is gone, so there is no need to see whether a 404 is true.
		return c.sendDelete(transport.WithReadBack(ctx), d.last, options)
	}
	update := func(read func() (R, error)) error {
		askedAt := time.Now()
		now, err := read()
		if err != nil {
			return err
		}
		d.last = c.store.Summarize(now)
		d.readAt = askedAt
		d.failure = c.store.Failure(now)
		return requireSame(now)
	}
	d.read = func(ctx context.Context, delay time.Duration) error {
		return update(func() (R, error) {
			now, _, err := c.poll(ctx, target, delay)
			return now, err
		})
	}
	d.reread = func(ctx context.Context) error {
		return update(func() (R, error) { return c.Reread(ctx, d.last) })
	}
	return d
}

// forgetDeletion keeps a new resource from inheriting the attempts of one that had its name as an ID.
func (c *Collection[R]) forgetDeletion(name string) {
	if c.store.Kind.NameIsID {
		c.engine.memory.deletions.Delete(c.Scope.Ref(name))
	}
}

// ForgetUnlisted drops the attempts to delete resources with the labels that a list, which was
// asked for at the given time, has not shown. Another process may use their names again.
func (c *Collection[R]) ForgetUnlisted(want labels.Set, listed []R, askedAt time.Time) {
	if !c.store.Kind.NameIsID {
		return
	}
	isListed := map[ledger.Ref]bool{}
	for _, s := range c.summaries(listed) {
		isListed[c.Scope.Ref(s.ID)] = true
	}
	c.engine.memory.deletions.DeleteFunc(func(ref ledger.Ref, a attempts) bool {
		return c.Scope.Has(ref) && !isListed[ref] && labels.Contain(a.labels, want) && a.sentAt.Before(askedAt)
	})
}

// Claimant returns a resource that this process is still creating with r, so that a delete of r
// would be ErrInUse. It passes over pending creates, and the IDs for which ignore returns true.
func (c *Collection[R]) Claimant(ctx context.Context, r R, ignore func(id string) bool) (_ ledger.User, ok bool, _ error) {
	users, err := c.usersOf(c.store.Summarize(r).ID, func() (R, error) { return r, nil })
	if err != nil {
		return ledger.User{}, false, err
	}
	for _, user := range users {
		if user.ID == "" || ignore(user.ID) {
			continue
		}
		isCreating, err := c.engine.isStillCreating(ctx, user)
		if isCreating || err != nil {
			return user, isCreating, err
		}
	}
	return ledger.User{}, false, nil
}

func (d *Deletion) ref() ledger.Ref { return d.scope.Ref(d.last.ID) }

// ID returns the resource's ID.
func (d *Deletion) ID() string { return d.last.ID }

// Kind returns the resource's kind.
func (d *Deletion) Kind() *kind.Kind { return d.kind }

// IsGone reports whether a read has found the resource gone.
func (d *Deletion) IsGone() bool { return d.isGone }

// isInUse reports whether the last attempt was refused because something uses the resource.
func (d *Deletion) isInUse() bool { return !d.attempts.inUseSince.IsZero() }

// IsDue reports whether Advance has something to do, as far as the last read shows.
func (d *Deletion) IsDue() bool {
	a := d.attempts
	timing := d.engine.Timing
	switch {
	case a.count == 0:
		return true
	case !d.last.Deleting:
		return d.last.Status != a.status || time.Since(a.sentAt) >= timing.deleteGrace[a.count-1]
	case a.count < maxDeleteAttempts:
		return time.Since(a.sentAt) >= timing.deletingGrace
	}
	return time.Since(cmp.Or(a.deletingSince, a.sentAt)) >= timing.Scale(d.kind.DeleteTime)
}

// WillSend reports whether Advance would send a delete, rather than wait or give up.
func (d *Deletion) WillSend() bool { return d.IsDue() && d.attempts.count < maxDeleteAttempts }

// A deletionKey names the lock on a resource's attempts.
type deletionKey string

// Advance sends the delete if an attempt is due. Once the attempts are used up it returns
// ErrFailed, or ErrInUse if the resource stays in use. A later caller starts over.
func (d *Deletion) Advance(ctx context.Context) error { return d.withAttempts(ctx, d.advance) }

// AwaitRelease is Advance for a caller that knows why the resource cannot be deleted now. It sends
// nothing, and returns that reason once the time for a release is over.
func (d *Deletion) AwaitRelease(ctx context.Context, reason error) error {
	return d.withAttempts(ctx, func(context.Context) error { return d.refused(reason) })
}

// withAttempts lets change work on the shared attempts, unless a concurrent caller has given up.
func (d *Deletion) withAttempts(ctx context.Context, change func(context.Context) error) error {
	ctx, unlock, err := d.engine.Lock(ctx, ledger.KeyOf(d.scope, deletionKey(d.last.ID)))
	if err != nil {
		return err
	}
	defer unlock()
	records := &d.engine.memory.deletions
	d.attempts, _ = records.Get(d.ref())
	if d.attempts.failedAt.After(d.began) {
		return d.attempts.failure
	}
	d.attempts.labels = labels.Merge(d.last.Labels, nil)
	err = change(ctx)
	if !d.isGone {
		records.Set(d.ref(), d.attempts)
	}
	return err
}

func (d *Deletion) advance(ctx context.Context) error {
	a := &d.attempts
	// A read from before the last attempt cannot show its effect, and giving up needs a new one.
	if d.readAt.Before(a.sentAt) || a.count == maxDeleteAttempts && d.IsDue() {
		err := d.noteRead(d.reread(ctx))
		if err != nil || d.isGone {
			return err
		}
	}
	if d.last.Deleting {
		a.deletingSince = cmp.Or(a.deletingSince, time.Now())
	} else {
		a.deletingSince = time.Time{}
	}
	switch {
	case !d.IsDue():
		return nil
	case a.count == maxDeleteAttempts:
		return d.giveUp(fmt.Errorf("it is still %s after %d attempts to delete it: %w",
			d.state(), maxDeleteAttempts, cmp.Or[error](d.failure, transport.Failure(sentinel.ErrFailed, ""))))
	}

	// Another process's deletion counts as the first attempt.
	if a.count > 0 || !d.last.Deleting {
		err := d.send(ctx)
		if errors.Is(err, sentinel.ErrInUse) {
			return d.refused(err)
		}
		if err != nil {
			return err
		}
		d.isStale = true
		d.sentAt = time.Now()
	}
	a.count++
	a.sentAt = time.Now()
	a.status = d.last.Status
	a.inUseSince = time.Time{}
	return nil
}

// refused leaves the attempt due, since what has just been deleted may still hold the resource.
func (d *Deletion) refused(reason error) error {
	d.attempts.inUseSince = cmp.Or(d.attempts.inUseSince, time.Now())
	if time.Since(d.attempts.inUseSince) < d.engine.Timing.releaseTimeout {
		return nil
	}
	return d.giveUp(reason)
}

func (d *Deletion) giveUp(err error) error {
	d.attempts = attempts{failure: err, failedAt: time.Now()}
	return err
}

func (d *Deletion) state() string { return cmp.Or(d.last.Status, "there") }

// poll reads the resource again, after at most the given delay.
func (d *Deletion) poll(ctx context.Context, delay time.Duration) error {
	return d.noteRead(d.read(ctx, delay))
}

// noteRead takes the result of a read. That the resource is gone is no error.
func (d *Deletion) noteRead(err error) error {
	if errors.Is(err, d.kind.NotFound) {
		d.isGone = true
		d.isStale = false
		d.engine.memory.deletions.Delete(d.ref())
		return nil
	}
	if err == nil {
		d.isStale = false
	}
	return err
}
