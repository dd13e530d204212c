package engine

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Delete starts a deletion. It succeeds if the resource does not exist, or is being deleted.
func (c *Collection[R]) Delete(ctx context.Context, id string) error {
	return c.unlessPending(ctx, id, func() error { return c.sendDelete(ctx, Summary{ID: id}, DeleteOptions[R]{}) })
}

// unlessPending runs a delete, or a wait for one. If the ID is a name, and an earlier create of
// that name may still appear, it returns ErrCreatePending in place of success.
func (c *Collection[R]) unlessPending(ctx context.Context, id string, run func() error) error {
	if !c.store.Kind.NameIsID {
		return run()
	}
	if c.Scope.HasPendingNamed(id, nil) {
		// A read resolves the create, if its resource has appeared.
		_, err := c.get(ctx, id)
		if c.IgnoreNotFound(err) != nil {
			return err
		}
	}
	// This is asked first, because a create that ends during run may be too late for its reads.
	isPending := c.Scope.HasPendingNamed(id, nil)
	err := run()
	if err != nil || !isPending {
		return err
	}
	return ErrCreatePending
}

// sendDelete sends a delete. It runs the options' Confirm before each attempt, under the resource's
// lock, and gives up with its error.
func (c *Collection[R]) sendDelete(ctx context.Context, known Summary, options DeleteOptions[R]) error {
	id := known.ID
	ctx, unlock, err := c.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	defer c.Scope.BeginDelete(id)()

	ctx = transport.WithOwnTally(ctx)
	err = c.engine.pipeline.Retry(ctx, func(try *transport.Try) error {
		// This precedes the read, which must show what a claim that has ended has attached. Later
		// claims wait for this delete.
		if err := c.requireUnclaimed(ctx, known); err != nil {
			return err
		}
		read := sync.OnceValues(func() (R, error) { return c.getCurrent(ctx, known) })
		if c.Scope.ReadLagLeft(id) > 0 || c.Scope.HasLost() && c.store.Recall == nil {
			// A read can end the doubt about a new resource, so that a 404 for the delete needs no
			// second look. And if a create's response was lost, this may be its resource, which
			// only a read resolves.
			_, _ = read()
		}
		if options.Confirm != nil && !time.Now().Before(options.ConfirmFrom) {
			r, err := read()
			if err != nil {
				return err
			}
			if err := options.Confirm(ctx, r); err != nil {
				return err
			}
		}
		deleteCtx := ctx
		if options.Confirm != nil {
			deleteCtx = transport.WithCheckedDelete(ctx, try)
		}
		err := c.engine.TrackDelete(deleteCtx, c.store.Kind, id, func(ctx context.Context) error {
			return c.store.Delete(ctx, try, id, read)
		})
		return c.ignoreIfDeleting(ctx, id, err)
	})
	if c.IgnoreNotFound(err) != nil {
		return err
	}
	c.clearLostDeleteIfGoing(ctx, known)
	if err != nil {
		return nil // It had gone already.
	}
	c.announce(known)
	if c.store.Kind.NameIsID && c.store.Kind.DeleteTime == 0 {
		c.forget(id) // It has gone at once, and its name is free.
	} else {
		c.Scope.MarkDeleting(id)
	}
	return nil
}

// ignoreIfDeleting returns nil for the API's refusal to delete what it is already
// deleting, as happens after a first request whose response was lost.
func (c *Collection[R]) ignoreIfDeleting(ctx context.Context, id string, err error) error {
	if c.store.Kind.DeleteTime == 0 || !sentinel.IsAny(err, sentinel.ErrConflict, sentinel.ErrInvalid) {
		return err
	}
	r, readErr := c.get(ctx, id)
	if c.isNotFound(readErr) || readErr == nil && c.store.Summarize(r).Deleting {
		return nil
	}
	return err
}

// requireUnclaimed returns ErrInUse if this process is creating or changing something that uses the
// resource. The cloud need not show that use, nor refuse the delete, until it has finished.
func (c *Collection[R]) requireUnclaimed(ctx context.Context, known Summary) error {
	users, err := c.usersOf(known.ID, func() (R, error) { return c.getCurrent(ctx, known) })
	if err != nil {
		return err
	}
	for _, user := range users {
		switch {
		case user.Kind == nil:
			return fmt.Errorf("%w: a write that refers to it is under way", sentinel.ErrInUse)
		case user.ID == "":
			return fmt.Errorf("%w: %w, and would use it", sentinel.ErrInUse, ErrCreatePending)
		}
		isCreating, err := c.engine.isStillCreating(ctx, user)
		if err != nil {
			return err
		}
		if isCreating {
			return fmt.Errorf("%w: %s %s is being created with it", sentinel.ErrInUse, user.Kind.Name, user.Summary)
		}
	}
	return nil
}

// usersOf reads the resource only if somebody has claimed one of its kind by an alias.
func (c *Collection[R]) usersOf(id string, read func() (R, error)) ([]ledger.User, error) {
	byAnyAlias := c.Scope.UsersOfAnyAlias()
	if len(byAnyAlias) == 0 {
		return c.Scope.Users(id, ""), nil
	}
	r, err := read()
	if err != nil {
		return nil, err
	}
	alias := c.store.Summarize(r).Alias
	if alias == "" {
		recent, _ := c.Scope.Recent(id)
		alias = recent.Alias
	}
	if alias == "" {
		// The role cannot see its alias, so any of those claims may mean it.
		return append(c.Scope.Users(id, ""), byAnyAlias...), nil
	}
	return c.Scope.Users(id, alias), nil
}

// isStillCreating believes the ledger about a user that this client cannot read.
func (e *Engine) isStillCreating(ctx context.Context, user ledger.User) (bool, error) {
	isElsewhere := user.Owner.ProjectID != e.owner.ProjectID || user.Owner.Region != e.owner.Region
	if !user.Creating || isElsewhere {
		return user.Creating, nil
	}
	now, isAllowed, err := IfAllowed(ctx, func(ctx context.Context) (Summary, error) { return e.readers[user.Kind](ctx, user.ID) })
	if errors.Is(err, user.Kind.NotFound) {
		return false, nil
	}
	return now.Creating || !isAllowed, err
}
