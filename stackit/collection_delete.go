package stackit

import (
	"context"
	"errors"
	"sync"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// delete starts a deletion, and succeeds if the resource does not exist.
func (c collection[R]) delete(ctx context.Context, id string) error {
	return c.deleteIf(ctx, ledger.Summary{ID: id}, nil)
}

// deleteIf is delete with a condition, which may be nil. Before each attempt, under the
// resource's lock, it reads the resource and gives up if confirm returns an error.
func (c collection[R]) deleteIf(ctx context.Context, known ledger.Summary, confirm func(R) error) error {
	id := known.ID
	_, getMayBeForbidden := c.store.(recaller[R])
	err := ignoreNotFound(readModifyWrite(ctx, c.retrier, c.book, id, func(try *transport.Try) error {
		read := sync.OnceValues(func() (R, error) { return c.refresh(ctx, known) })
		if c.book.ReadLagLeft(id) > 0 || c.book.HasLost() && !getMayBeForbidden {
			// The API may deny a new resource, and a delete would then pass for done. And if a
			// create's response was lost, this may be its resource, which only a read resolves.
			_, _ = read()
		}
		if confirm != nil {
			r, err := read()
			if err != nil {
				return err
			}
			if err := confirm(r); err != nil {
				return err
			}
		}
		if err := c.requireUnclaimed(ctx, id); err != nil {
			return err
		}
		return c.remove(ctx, try, id, read)
	}))
	if err == nil {
		c.book.MarkDeleting(id)
	}
	return err
}

// unlessPending wraps a delete, or a wait for one, of a kind whose ID is its name. The result
// returns errCreatePending in place of success if an earlier create of the name may still appear.
func (c collection[R]) unlessPending(f func(context.Context, string) error) func(context.Context, string) error {
	return func(ctx context.Context, name string) error {
		if c.book.HasPendingNamed(name, nil) {
			// A read resolves the create, if its resource has appeared.
			if _, err := c.get(ctx, name); ignoreNotFound(err) != nil {
				return err
			}
		}
		// This is asked first, because a create that ends during f may be too late for its reads.
		pending := c.book.HasPendingNamed(name, nil)
		if err := f(ctx, name); err != nil || !pending {
			return err
		}
		return errCreatePending
	}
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
