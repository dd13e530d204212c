package stackit

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/internal/ledger"
	"github.com/stackit-machinery/machinery/internal/sentinel"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A store reads and deletes one kind of resource. Each kind has its own.
type store[R resource] interface {
	// get returns the resource with the given ID, or its kind's ErrNotFound.
	get(ctx context.Context, id string) (R, error)
	// list returns the resources that match, ordered by ID.
	list(ctx context.Context, q query) ([]R, error)
	// remove starts a deletion. It may return ErrNotFound.
	remove(ctx context.Context, id string) error
}

// A recaller is a store whose get a narrow role may forbid.
type recaller[R resource] interface {
	// recall is get, by other calls, for a resource that this process has just created.
	recall(ctx context.Context, created ledger.Summary) (R, error)
}

// A query selects the resources that carry all of some labels.
type query struct {
	labels Labels
	// parent, if set, is the ID of the resource that contains them: a NIC's network.
	parent string
}

// A collection adds to a store what is the same for every kind: finding, ensuring,
// deleting and waiting, with the ledger's knowledge of recent creates.
type collection[R resource] struct {
	store[R]
	kind    ResourceKind
	book    ledger.Book
	retrier retrier
	waiter  waiter
}

// A retrier runs a write that depends on a read, as [transport.Pipeline.Retry] does.
type retrier interface {
	Retry(ctx context.Context, f func(*transport.Try) error) error
}

// readModifyWrite retries f under the lock with the given name.
func readModifyWrite(ctx context.Context, r retrier, book ledger.Book, lock string, f func(*transport.Try) error) error {
	unlock, err := book.Lock(ctx, lock)
	if err != nil {
		return err
	}
	defer unlock()
	return r.Retry(ctx, f)
}

// delete starts a deletion, and succeeds if the resource does not exist.
func (c collection[R]) delete(ctx context.Context, id string) error {
	if _, getMayBeForbidden := c.store.(recaller[R]); !getMayBeForbidden && c.book.HasLost() {
		// If a create's response was lost, this may be its resource. Read it before
		// deleting, so that the pending create is resolved.
		_, _ = c.get(ctx, id)
	}
	err := ignoreNotFound(c.remove(ctx, id))
	if err == nil {
		c.book.MarkDeleting(id)
	}
	return err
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
