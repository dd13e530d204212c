package stackit

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/ledger"
	"github.com/stackit-machinery/machinery/internal/sentinel"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// delete starts a deletion, and succeeds if the resource does not exist.
func (c collection[R]) delete(ctx context.Context, id string) error {
	return c.deleteNamed(ctx, id, "")
}

// deleteNamed is delete for a resource to which a spec may also refer by name.
func (c collection[R]) deleteNamed(ctx context.Context, id, name string) error {
	_, getMayBeForbidden := c.store.(recaller[R])
	if c.book.ReadLagLeft(id) > 0 || c.book.HasLost() && !getMayBeForbidden {
		// The API may deny a new resource, and a delete would then pass for done. And if a
		// create's response was lost, this may be its resource, which only a read resolves.
		_, _ = c.reread(ctx, ledger.Summary{ID: id})
	}
	err := ignoreNotFound(readModifyWrite(ctx, c.retrier, c.book, id, func(try *transport.Try) error {
		if err := c.requireUnclaimed(ctx, id, name); err != nil {
			return err
		}
		return c.remove(ctx, try, id)
	}))
	if err == nil {
		c.book.MarkDeleting(id)
	}
	return err
}

// requireUnclaimed returns ErrInUse if this process is creating something that uses the
// resource. The cloud need not show that use, nor refuse the delete, until a server has booted.
func (c collection[R]) requireUnclaimed(ctx context.Context, id, name string) error {
	for _, user := range append(c.book.Users(id), c.book.Users(name)...) {
		if user.ID == "" {
			return fmt.Errorf("%w: %w, and would use it", ErrInUse, errCreatePending)
		}
		if !user.Creating {
			continue
		}
		server, err := c.getServer(ctx, user.ID)
		if err == nil && server.Status == ServerStatusCreating {
			return fmt.Errorf("%w: server %s is being created with it", ErrInUse, server.summary())
		}
		if err := ignoreNotFound(err); err != nil {
			return err
		}
	}
	return nil
}

// ignoreIfDeleting returns nil for the API's refusal to delete what it is already
// deleting, as happens after a first request whose response was lost.
func ignoreIfDeleting[R resource](ctx context.Context, id string, get func(context.Context, string) (R, error), refusal error) error {
	if !sentinel.IsAny(refusal, ErrConflict, ErrInvalid) {
		return refusal
	}
	if r, err := get(ctx, id); errors.Is(err, ErrNotFound) || err == nil && r.summary().Deleting {
		return nil
	}
	return refusal
}
