// Package ledger is what a process remembers about its own work on the cloud: the
// locks that it holds, its recent creates, its lost writes, and its unfinished teardowns.
//
// It is apart from a client so that it can outlive a credential: the clients of one
// cache share it. It is no cache. Nothing in it reaches a caller without a read.
package ledger

import (
	"context"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/keylock"
	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// A Ledger holds the locks and the creates of any number of projects. It is safe for
// concurrent use, and the zero Ledger is ready.
type Ledger struct {
	locks   keylock.Map[Key]
	creates createLog
	// lostWrites holds a version by the Key of a resource.
	lostWrites sync.Map
	written    Records[struct{}]
}

// A Scope is one kind of resource in one project and region.
type Scope struct {
	// ProjectID is in lower case.
	ProjectID string
	// Region is as the API spells it.
	Region string
	// Kind is the kind's name.
	Kind string
}

// A Key names something within a Scope.
type Key struct {
	scope Scope
	name  string
}

// A Book is a Ledger's part for one Scope.
type Book struct {
	ledger *Ledger
	scope  Scope
	lag    Lag
}

// Lag is how long after a create the cloud is allowed to deny its resource.
type Lag struct {
	// List is the time for lists, and so how long a create is remembered.
	List time.Duration
	// Read is the time for reads by ID.
	Read time.Duration
}

// Book returns the part for scope.
func (l *Ledger) Book(scope Scope, lag Lag) Book { return Book{l, scope, lag} }

// Key returns the key of an ID, or of any other name, in the Book's scope.
func (b Book) Key(name string) Key { return Key{b.scope, name} }

// Keys returns the key of each name that is not empty.
func (b Book) Keys(names ...string) (keys []Key) {
	for _, name := range names {
		if name != "" {
			keys = append(keys, b.Key(name))
		}
	}
	return keys
}

// Lock waits for the lock with the given name, or returns the context's error.
func (b Book) Lock(ctx context.Context, name string) (unlock func(), err error) {
	return b.ledger.locks.Lock(ctx, b.Key(name))
}

// A Summary is what code for all kinds needs to know about a resource.
type Summary struct {
	// ID is empty for a create whose resource is not known.
	ID string
	// Name may be empty.
	Name string
	// Parent is the ID of the resource that contains it, such as a NIC's network.
	Parent string
	// Labels is the resource's own map, not a copy.
	Labels labels.Set
	// CreatedAt is zero if the API does not say.
	CreatedAt time.Time
	// Status is as the API reports it. It is empty for a kind that has none.
	Status string
	// Creating is whether the cloud is still making it.
	Creating bool
	// Deleting is whether its deletion has begun.
	Deleting bool
}

// HasIdentity reports whether the resource carries the identity's labels or, if there are none, has the name.
func (s Summary) HasIdentity(identity labels.Set, name string) bool {
	return labels.Contain(s.Labels, identity) && (len(identity) > 0 || s.Name == name)
}

// String returns the name and the ID, for an error.
func (s Summary) String() string {
	if s.Name == "" || s.Name == s.ID {
		return s.ID
	}
	return s.Name + " (" + s.ID + ")"
}
