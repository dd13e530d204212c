package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

// Get returns the resource with the given ID, or its kind's NotFound.
func (c *Collection[R]) Get(ctx context.Context, id string) (R, error) {
	r, err := c.get(ctx, id)
	if err == nil {
		c.keepIfReady(r)
	}
	return r, err
}

func (c *Collection[R]) get(ctx context.Context, id string) (R, error) {
	return c.observe(func() (R, error) { return c.store.Get(ctx, id) })
}

func (c *Collection[R]) observe(read func() (R, error)) (R, error) {
	sent := c.Scope.Mark()
	r, err := read()
	if err == nil {
		c.Scope.ObserveByID(sent, c.store.Summarize(r))
	}
	return r, err
}

// Reread is Get for a resource that was seen or created before. It fits the narrowest role, and
// drops what is remembered of a resource that is gone. Of known, only the ID is required.
func (c *Collection[R]) Reread(ctx context.Context, known Summary) (r R, err error) {
	if c.store.Recall != nil {
		r, err = c.observe(func() (R, error) { return c.store.Recall(ctx, known) })
	} else {
		r, err = c.get(ctx, known.ID)
	}
	if c.isNotFound(err) {
		c.forget(known.ID)
	}
	return r, err
}

// getCurrent is Reread for a caller that needs the name and the labels as they are now.
func (c *Collection[R]) getCurrent(ctx context.Context, known Summary) (R, error) {
	if c.store.Recall == nil {
		return c.Reread(ctx, known)
	}
	r, isAllowed, err := IfAllowed(ctx, func(ctx context.Context) (R, error) { return c.get(ctx, known.ID) })
	if !isAllowed {
		return c.Reread(ctx, known)
	}
	if c.isNotFound(err) {
		c.forget(known.ID)
	}
	return r, err
}

func (c *Collection[R]) forget(id string) {
	c.Scope.Forget(id)
	c.engine.memory.deletions.Delete(c.Scope.Ref(id))
	c.engine.memory.newcomers.Delete(c.Scope.Ref(id))
	// A lost delete of a name can still take the next resource with that name.
	if !c.store.Kind.NameIsID {
		c.engine.memory.lostDeletes.Delete(c.Scope.Ref(id))
	}
}

// isNotFound is false for an error about a resource of another kind.
func (c *Collection[R]) isNotFound(err error) bool { return errors.Is(err, c.store.Kind.NotFound) }

// IgnoreNotFound returns nil for the NotFound of this kind, and any other error as it is.
func (c *Collection[R]) IgnoreNotFound(err error) error {
	if c.isNotFound(err) {
		return nil
	}
	return err
}

// List returns the resources that match, ordered by ID, from a request of its own.
func (c *Collection[R]) List(ctx context.Context, q Query) ([]R, error) {
	return c.ListWith(ctx, q, c.store.List)
}

// ListWith is List by another request than the store's.
func (c *Collection[R]) ListWith(ctx context.Context, q Query, list ListFunc[R]) ([]R, error) {
	listed, err := c.listWith(ctx, q, list)
	c.keepIfReady(listed...)
	return listed, err
}

func (c *Collection[R]) list(ctx context.Context, q Query) ([]R, error) {
	return c.listWith(ctx, q, c.store.List)
}

// listWith never relies on the API's own filtering.
func (c *Collection[R]) listWith(ctx context.Context, q Query, list ListFunc[R]) ([]R, error) {
	sent := c.Scope.Mark()
	listed, err := list(ctx, q)
	if err != nil {
		return nil, err
	}
	compareIDs := func(a, b R) int { return cmp.Compare(c.store.Summarize(a).ID, c.store.Summarize(b).ID) }
	listed = c.filter(listed, q)
	slices.SortFunc(listed, compareIDs)
	listed = slices.CompactFunc(listed, func(a, b R) bool { return compareIDs(a, b) == 0 })
	c.Scope.Observe(sent, c.summaries(listed)...)
	return listed, nil
}

// ListShared is List from a request that concurrent callers may share.
func (c *Collection[R]) ListShared(ctx context.Context, q Query) ([]R, error) {
	ask := question[R]{query: q}
	if c.hasDetails {
		ask.listDetails = c.list
	}
	return c.planner.ask(ctx, ask, 0)
}

func (c *Collection[R]) summaries(resources []R) []Summary {
	all := make([]Summary, len(resources))
	for i, r := range resources {
		all[i] = c.store.Summarize(r)
	}
	return all
}

// filter drops, in place, the resources that do not match.
func (c *Collection[R]) filter(resources []R, q Query) []R {
	return slices.DeleteFunc(resources, func(r R) bool { return !q.matches(c.store.Summarize(r)) })
}
