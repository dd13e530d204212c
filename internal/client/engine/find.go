package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"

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
// none. It only reads.
func (c *Collection[R]) FindOne(ctx context.Context, q Query) (none R, _ error) {
	found, isPending, err := c.Find(ctx, q)
	if err != nil {
		return none, err
	}
	r, ok, err := c.onlyOne(found, isPending)
	if !ok {
		return none, cmp.Or(err, c.store.Kind.NotFound)
	}
	c.keepIfReady(r)
	return r, nil
}

// findAndSettle is FindOne for a caller that may withdraw a twin.
func (c *Collection[R]) findAndSettle(ctx context.Context, q Query, list ListFunc[R]) (none R, ok bool, _ error) {
	found, isPending, err := c.FindWith(ctx, q, list)
	if err != nil {
		return none, false, err
	}
	found, err = c.settle(ctx, q, found)
	if err != nil {
		return none, false, err
	}
	return c.onlyOne(found, isPending)
}

// onlyOne ignores a resource that is being deleted if there is another that is not.
func (c *Collection[R]) onlyOne(found []R, isPending bool) (none R, ok bool, _ error) {
	staying := c.staying(found)
	switch {
	case len(staying) > 1:
		return none, false, c.newAmbiguousError(staying)
	case len(staying) == 1:
		return staying[0], true, nil
	case len(found) > 0:
		return found[0], true, nil
	case isPending:
		return none, false, ErrCreatePending
	}
	return none, false, nil
}

// staying returns the resources that are not being deleted.
func (c *Collection[R]) staying(resources []R) []R {
	return slices.DeleteFunc(slices.Clone(resources), func(r R) bool { return c.store.Summarize(r).Deleting })
}

// indexOf returns the position of the resource with the given ID, or -1.
func (c *Collection[R]) indexOf(resources []R, id string) int {
	return slices.IndexFunc(resources, func(r R) bool { return c.store.Summarize(r).ID == id })
}
