package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// errUncertain stands for an earlier create whose resource has not been seen.
var errUncertain = fmt.Errorf("%w: an earlier create may still appear", ErrOutcomeUnknown)

// find returns every resource that carries the labels: those listed, and those
// that were created too recently for the list. It also reports whether a create
// of one more may have arrived.
func (k collection[R]) find(ctx context.Context, labels Labels) (found []R, uncertain bool, err error) {
	creates := k.ledger.creates.consult(k.scope, k.kind, k.within, labels)
	if found, err = k.list(ctx, labels); err != nil {
		return nil, false, err
	}
	listed := make(map[string]bool, len(found))
	for _, r := range found {
		listed[r.summary().id] = true
	}
	for _, remembered := range creates() {
		if remembered.id == "" {
			uncertain = true
			continue
		}
		if listed[remembered.id] {
			continue
		}
		r, err := k.readRemembered(ctx, remembered)
		switch {
		case errors.Is(err, ErrNotFound):
			k.ledger.creates.forget(subject{k.scope, k.kind, remembered.id})
		case err != nil:
			return nil, false, err
		case r.summary().labels.has(labels):
			found = append(found, r)
		}
	}
	return found, uncertain, nil
}

// uncertain reports whether a create of a resource with the labels may still appear.
func (k collection[R]) uncertain(labels Labels) bool {
	creates := k.ledger.creates.consult(k.scope, k.kind, k.within, labels)
	return slices.ContainsFunc(creates(), func(c summary) bool { return c.id == "" })
}

func (k collection[R]) readRemembered(ctx context.Context, remembered summary) (R, error) {
	if k.recall != nil {
		return k.recall(ctx, remembered)
	}
	return k.get(ctx, remembered.id)
}

// findOne returns the one resource with the identity, and false if there is
// certainly none. One that is being deleted does not count beside one that is not.
func (k collection[R]) findOne(ctx context.Context, identity Labels) (r R, ok bool, err error) {
	found, uncertain, err := k.find(ctx, identity)
	if err != nil {
		return r, false, err
	}
	if staying := slices.DeleteFunc(slices.Clone(found), func(r R) bool { return r.summary().deleting }); len(staying) > 0 {
		found = staying
	}
	switch {
	case len(found) == 0 && uncertain:
		return r, false, errUncertain
	case len(found) == 0:
		return r, false, nil
	case len(found) > 1 && !found[0].summary().deleting:
		return r, false, ambiguous(found)
	}
	return found[0], true, nil
}

// An ambiguousError is ErrAmbiguous with the resources that matched, oldest first.
type ambiguousError struct{ matches []summary }

func ambiguous[R resource](found []R) error {
	e := &ambiguousError{}
	for _, r := range found {
		e.matches = append(e.matches, r.summary())
	}
	slices.SortFunc(e.matches, func(a, b summary) int { return cmp.Or(a.createdAt.Compare(b.createdAt), cmp.Compare(a.id, b.id)) })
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
