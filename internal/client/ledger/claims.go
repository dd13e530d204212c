package ledger

import (
	"context"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A write must not race with the delete of a resource that it refers to. Hundreds of servers may
// share a network, so a lock would not do. Instead each side records itself, and then looks for
// the other: a write waits for the deletes that came first, and a later delete sees the claim.

// ByID returns a Ref for each ID that is not empty.
func (s Scope) ByID(ids ...string) (refs []Ref) {
	for _, id := range ids {
		if id != "" {
			refs = append(refs, s.Ref(id))
		}
	}
	return refs
}

// Has reports whether a Ref is to one of the scope's resources.
func (s Scope) Has(ref Ref) bool { return ref.scope == s.id }

// ByAlias returns a Ref for each resource with the given [Summary.Alias].
func (s Scope) ByAlias(alias string) Ref { return Ref{scope: s.id, name: alias, isAlias: true} }

// anyAlias is a second index entry for each claim by alias.
func anyAlias(scope scopeID) Ref { return Ref{scope: scope, isAlias: true} }

// A Claim keeps the resources that a write refers to from being deleted.
type Claim struct {
	uses []Ref
	// create is nil for a write to a resource that exists.
	create *Create
	// earlierDeletes were under way when the claim was made, and may be of what it uses.
	earlierDeletes []*runningDelete
}

type runningDelete struct {
	id    string
	ended chan struct{}
}

// Claim claims resources for a write other than a create. The caller must call
// [Claim.AwaitDeletes] before it writes, and release afterwards.
func (l *Ledger) Claim(uses []Ref) (claim *Claim, release func()) {
	log := l.lock()
	defer log.mu.Unlock()
	claim = &Claim{uses: uses}
	log.claim(claim)
	return claim, func() {
		log := l.lock()
		defer log.mu.Unlock()
		log.release(claim)
	}
}

func (log *log) claim(c *Claim) {
	for _, ref := range c.uses {
		log.claims.Add(ref, c)
		if ref.isAlias {
			log.claims.Add(anyAlias(ref.scope), c)
		}
		for running := range log.deletes[ref.scope] {
			// A delete knows only an ID, which may be that of any alias.
			if ref.isAlias || ref.name == running.id {
				c.earlierDeletes = append(c.earlierDeletes, running)
			}
		}
	}
}

func (log *log) release(c *Claim) {
	for _, ref := range c.uses {
		log.claims.Remove(ref, c)
		log.claims.Remove(anyAlias(ref.scope), c)
	}
}

// AwaitDeletes returns once no delete that has missed the claim is under way.
func (c *Claim) AwaitDeletes(ctx context.Context) error {
	for _, running := range c.earlierDeletes {
		select {
		case <-running.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// BeginDelete records a delete. The caller then asks for [Scope.Users], and calls end once its
// request has been answered.
func (s Scope) BeginDelete(id string) (end func()) {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	running := &runningDelete{id, make(chan struct{})}
	log.deletes.Add(s.id, running)
	return func() {
		log := s.ledger.lock()
		defer log.mu.Unlock()
		log.deletes.Remove(s.id, running)
		close(running.ended)
	}
}

// A User is what a claim was made for.
type User struct {
	// Summary is that of a resource that was recently created. It has no ID while a create is
	// pending, or another write is under way.
	Summary
	// Kind is nil for a write other than a create.
	Kind *kind.Kind
	// Owner has the project and the region that it is in.
	Owner Owner
}

// Users returns those who claim a resource, by its ID or by its alias, which may be empty.
func (s Scope) Users(id, alias string) []User {
	if alias == "" {
		return s.usersOf(s.Ref(id))
	}
	return s.usersOf(s.Ref(id), s.ByAlias(alias))
}

// UsersOfAnyAlias returns those who claim some resource of the scope by its alias.
func (s Scope) UsersOfAnyAlias() []User { return s.usersOf(anyAlias(s.id)) }

func (s Scope) usersOf(refs ...Ref) (users []User) {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	for _, ref := range refs {
		for claim := range log.claims[ref] {
			c := claim.create
			switch {
			case c == nil:
				users = append(users, User{})
			case c.mayHaveMade():
				users = append(users, User{Summary: c.resource, Kind: c.scope.id.kind, Owner: c.scope.id.owner})
			}
		}
	}
	return users
}

// Uses returns the IDs of the resources in another Scope that a resource was created
// with, and false if its create is not remembered or may have been another process's.
func (s Scope) Uses(id string, other Scope) (ids []string, isKnown bool) {
	s.update(id, func(_ *log, c *Create) {
		isKnown = !c.wasRefused
		for _, ref := range c.uses {
			if ref.scope == other.id && !ref.isAlias {
				ids = append(ids, ref.name)
			}
		}
	})
	return ids, isKnown
}
