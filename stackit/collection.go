package stackit

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A store reads and deletes one kind of resource. Each kind has its own.
type store[R resource] interface {
	// get returns the resource with the given ID, or its kind's ErrNotFound.
	get(ctx context.Context, id string) (R, error)
	// list returns the resources that match, ordered by ID.
	list(ctx context.Context, q query) ([]R, error)
	// remove starts a deletion, under the resource's lock. It may return ErrNotFound.
	// read returns the resource, and makes at most one request in each attempt.
	remove(ctx context.Context, try *transport.Try, id string, read func() (R, error)) error
}

// A recaller is a store whose get a narrow role may forbid.
type recaller[R resource] interface {
	// recall is get, by other calls, for a resource of which the rest is known.
	recall(ctx context.Context, known ledger.Summary) (R, error)
}

// A query selects the resources that carry all of some labels.
type query struct {
	labels Labels
	// parent, if set, is the ID of the resource that contains them: a NIC's network.
	parent string
	// name, if set, selects by name in place of labels. A store need not filter by it: see findWith.
	name string
}

// A collection adds to a store what is the same for every kind: finding, ensuring,
// deleting and waiting, with the ledger's knowledge of recent creates.
type collection[R resource] struct {
	store[R]
	kind    ResourceKind
	book    ledger.Book
	retrier retrier
	waiter  waiter
	// requireFinished returns ErrInUse while the cloud is still making a resource of another kind,
	// which was last seen as [ledger.Summary.Creating] and will use one of this kind.
	requireFinished func(ctx context.Context, userID string) error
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

// reread is get within the narrowest role, for a resource that was seen or created before.
func (c collection[R]) reread(ctx context.Context, known ledger.Summary) (R, error) {
	if s, ok := c.store.(recaller[R]); ok {
		return s.recall(ctx, known)
	}
	return c.get(ctx, known.ID)
}

// refresh is reread for a caller that needs the name and labels as they are now. A recalled
// resource may have those that were known, so it is the last resort.
func (c collection[R]) refresh(ctx context.Context, known ledger.Summary) (R, error) {
	r, err := c.get(ctx, known.ID)
	if s, ok := c.store.(recaller[R]); ok && errors.Is(err, ErrForbidden) {
		return s.recall(ctx, known)
	}
	return r, err
}
