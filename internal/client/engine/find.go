package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// ErrCreatePending means that the resource of an earlier create has not been seen yet.
var ErrCreatePending = fmt.Errorf("%w: an earlier create may still appear", sentinel.ErrOutcomeUnknown)

// Find returns every resource with the query's labels, or else with its name: those that are
// listed, and those that this process created too recently for that. It also reports whether a
// create of one more is pending.
func (c *Collection[R]) Find(ctx context.Context, q Query) (found []R, isPending bool, err error) {
	return c.FindWith(ctx, q, c.ListShared)
}

// FindWith is Find with another way to list. It returns all that list does.
func (c *Collection[R]) FindWith(ctx context.Context, q Query, list ListFunc[R]) (found []R, isPending bool, err error) {
	recentCreates := c.Scope.BeforeList(q.Parent, q.Labels)
	read := c.Reread
	if q.Name != "" {
		recentCreates = c.Scope.BeforeListNamed(q.Name)
		read = c.getCurrent // It may have been renamed.
	}
	found, err = list(ctx, q)
	if err != nil {
		return nil, false, err
	}
	seen := make(map[string]bool, len(found))
	for _, r := range found {
		seen[c.store.Summarize(r).ID] = true
	}
	for _, created := range recentCreates() {
		if created.ID == "" {
			isPending = true
			continue
		}
		if seen[created.ID] {
			continue
		}
		seen[created.ID] = true // Two creates can be taken for one resource's.
		r, err := read(ctx, created)
		if c.IgnoreNotFound(err) != nil {
			return nil, false, err
		}
		if err == nil && q.matches(c.store.Summarize(r)) {
			found = append(found, r)
		}
	}
	return found, isPending, nil
}

// FindOne returns the one resource that matches, or the kind's NotFound if there is certainly
// none. One that is being deleted is ignored if there is another that is not.
func (c *Collection[R]) FindOne(ctx context.Context, q Query) (R, error) {
	r, ok, err := c.findOne(ctx, q, c.ListShared)
	if !ok {
		return r, cmp.Or(err, c.store.Kind.NotFound)
	}
	return r, nil
}

func (c *Collection[R]) findOne(ctx context.Context, q Query, list ListFunc[R]) (none R, ok bool, err error) {
	found, isPending, err := c.FindWith(ctx, q, list)
	staying := slices.DeleteFunc(slices.Clone(found), func(r R) bool { return c.store.Summarize(r).Deleting })
	switch {
	case err != nil:
		return none, false, err
	case len(staying) > 1:
		return none, false, newAmbiguousError(c.summaries(staying))
	case len(staying) == 1:
		return staying[0], true, nil
	case len(found) > 0:
		return found[0], true, nil
	case isPending:
		return none, false, ErrCreatePending
	}
	return none, false, nil
}

// An AmbiguousError is [sentinel.ErrAmbiguous] with the resources that matched.
type AmbiguousError struct {
	// Matches are oldest first.
	Matches []Summary
}

func newAmbiguousError(matches []Summary) error {
	slices.SortFunc(matches, func(a, b Summary) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	return &AmbiguousError{matches}
}

func (e *AmbiguousError) Error() string {
	names := make([]string, len(e.Matches))
	for i, match := range e.Matches {
		names[i] = match.String()
	}
	return sentinel.ErrAmbiguous.Error() + ": " + strings.Join(names, ", ")
}

func (e *AmbiguousError) Unwrap() error { return sentinel.ErrAmbiguous }
