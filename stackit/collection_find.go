package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// errCreatePending means that the resource of an earlier create has not been seen yet.
var errCreatePending = fmt.Errorf("%w: an earlier create may still appear", ErrOutcomeUnknown)

// A listFunc is a store's list, or another way to look resources up.
type listFunc[R resource] func(context.Context, query) ([]R, error)

// find returns every resource that matches: those listed, and those that this process
// created too recently for the list. It also reports whether a create of one more is
// pending.
func (c collection[R]) find(ctx context.Context, q query) (found []R, pending bool, err error) {
	return c.findWith(ctx, q, c.list)
}

func (c collection[R]) findWith(ctx context.Context, q query, list listFunc[R]) (found []R, pending bool, err error) {
	recentCreates, read := c.book.BeforeList(q.parent, q.labels), c.reread
	if q.name != "" {
		recentCreates, read = c.book.BeforeListNamed(q.name), c.refresh
	}
	if found, err = list(ctx, q); err != nil {
		return nil, false, err
	}
	listed := make(map[string]bool, len(found))
	for _, r := range found {
		listed[r.summary().ID] = true
	}
	for _, created := range recentCreates() {
		if created.ID == "" {
			pending = true
			continue
		}
		if listed[created.ID] {
			continue
		}
		listed[created.ID] = true // Two creates can be taken for one resource's.
		r, err := read(ctx, created)
		switch {
		case errors.Is(err, ErrNotFound):
			c.book.Forget(created.ID)
		case err != nil:
			return nil, false, err
		case labels.Contain(r.summary().Labels, q.labels):
			found = append(found, r)
		}
	}
	// Names are compared last, since a recent create may have been renamed.
	return keepNamed(found, q.name), pending, nil
}

// findOne returns the one resource that matches, and false if there is certainly none.
// One that is being deleted is ignored if there is another that is not.
func (c collection[R]) findOne(ctx context.Context, q query, list listFunc[R]) (r R, ok bool, err error) {
	found, pending, err := c.findWith(ctx, q, list)
	if err != nil {
		return r, false, err
	}
	if staying := slices.DeleteFunc(slices.Clone(found), func(r R) bool { return r.summary().Deleting }); len(staying) > 0 {
		found = staying
	}
	switch {
	case len(found) == 0 && pending:
		return r, false, errCreatePending
	case len(found) == 0:
		return r, false, nil
	case len(found) > 1 && !found[0].summary().Deleting:
		return r, false, ambiguous(found)
	}
	return found[0], true, nil
}

// An ambiguousError is ErrAmbiguous with the resources that matched, oldest first.
type ambiguousError struct{ matches []ledger.Summary }

func ambiguous[R resource](found []R) error {
	e := &ambiguousError{}
	for _, r := range found {
		e.matches = append(e.matches, r.summary())
	}
	slices.SortFunc(e.matches, func(a, b ledger.Summary) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return e
}

func (e *ambiguousError) Error() string {
	names := make([]string, len(e.matches))
	for i, match := range e.matches {
		names[i] = match.String()
	}
	return ErrAmbiguous.Error() + ": " + strings.Join(names, ", ")
}

func (e *ambiguousError) Unwrap() error { return ErrAmbiguous }
