package engine

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// findStored returns the resource with a spec's ID. It is read from a list of the spec's identity,
// which costs no more than a read by ID, and also shows its twins. If it has lost a race to one of
// those, that one is returned in its place.
func (c *Collection[R]) findStored(ctx context.Context, spec Spec[R]) (none R, _ error) {
	q := spec.query()
	found, err := c.findBeside(ctx, spec.ID, q)
	if err != nil {
		return none, err
	}
	if c.indexOf(found, spec.ID) >= 0 {
		return c.settleStored(ctx, spec.ID, q, found)
	}
	stored, err := c.get(ctx, spec.ID)
	hasLost := c.isNotFound(err) && c.wasTwin(spec.ID) && len(c.staying(found)) > 0
	switch {
	case hasLost:
		return c.settleStored(ctx, spec.ID, q, found)
	case err != nil:
		return none, err
	case c.hasIdentity(stored, q):
		return c.settleStored(ctx, spec.ID, q, append(found, stored))
	}
	return stored, nil
}

// settleStored takes the resources with an identity. It returns the one with the given ID, or the
// twin that has won against that. It never returns a successor, which was made after a deletion.
func (c *Collection[R]) settleStored(ctx context.Context, id string, identity Query, found []R) (none R, _ error) {
	remaining, err := c.settle(ctx, identity, found)
	if err != nil {
		return none, err
	}
	i := c.indexOf(remaining, id)
	wasDeletedByOthers := i >= 0 && c.store.Summarize(remaining[i]).Deleting && !c.wasTwin(id)
	if wasDeletedByOthers {
		return remaining[i], nil
	}
	winner, _, err := c.onlyOne(remaining, false)
	if err != nil {
		return none, err
	}
	if c.isSuccessor(c.store.Summarize(winner), id) {
		return none, c.store.Kind.NotFound
	}
	return winner, nil
}

// isSuccessor reports whether a resource is neither the one with the given ID nor a twin of it. A
// twin that no list had shown yet is told by its age.
func (c *Collection[R]) isSuccessor(s Summary, id string) bool {
	existedInRace := c.wasTwin(id) && !s.CreatedAt.IsZero() && s.CreatedAt.Before(c.twinSince(id))
	return s.ID != id && !c.wasTwin(s.ID) && !existedInRace
}

// findBeside returns the resources that match, unless they cannot be twins of the one with the given
// ID, or the role forbids listing them. Only labels make twins here: an ID is how to choose among namesakes.
func (c *Collection[R]) findBeside(ctx context.Context, id string, q Query) ([]R, error) {
	_, lacksIdentity := c.engine.memory.lackIdentity.Get(c.Scope.Ref(id))
	if len(q.Labels) == 0 || lacksIdentity {
		return nil, nil
	}
	found, _, err := IfStillAllowed(ctx, c.mayList, func(ctx context.Context) ([]R, error) {
		found, _, err := c.FindWith(ctx, q, c.list)
		return found, err
	})
	if errors.Is(err, sentinel.ErrNotFound) {
		// The spec's parent does not exist, so the resource is elsewhere.
		return nil, nil
	}
	return found, err
}

// hasIdentity remembers a resource that does not match, so that a repeat reads it by ID at once.
func (c *Collection[R]) hasIdentity(r R, q Query) bool {
	s := c.store.Summarize(r)
	if q.matches(s) {
		c.engine.memory.lackIdentity.Delete(c.Scope.Ref(s.ID))
		return true
	}
	c.engine.memory.lackIdentity.Set(c.Scope.Ref(s.ID), struct{}{})
	return false
}
