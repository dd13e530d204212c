// Package ledger is what a process remembers about its own work on the cloud: the locks that it
// holds, its recent creates and writes, and the resources that those use.
//
// It is apart from a client so that it can outlive a credential: the clients of one
// cache share it. It is no cache. Nothing in it reaches a caller without a read.
package ledger

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/keylock"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/auth"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A Ledger holds the memory of any number of projects. It is safe for concurrent use, and the
// zero Ledger is ready.
type Ledger struct {
	locks keylock.Map[Key]
	log   log
	// newResources holds the resources that a read by ID may still deny.
	newResources Records[Ref, newness]
	written      Records[Ref, struct{}]
}

// An Owner is whom a client acts for.
type Owner struct {
	// ProjectID is in lower case.
	ProjectID string
	// Region is as the API spells it.
	Region string
	// Account is the service account.
	Account auth.Account
}

// Lag is how long after a create the cloud is allowed to deny its resource.
type Lag struct {
	// List is the time for lists, and so how long a create is remembered.
	List time.Duration
	// Read is the time for reads by ID.
	Read time.Duration
}

// A Scope is a Ledger's part for one kind of resource, in one project and region or in one account.
type Scope struct {
	ledger *Ledger
	id     scopeID
	lag    Lag
}

type scopeID struct {
	owner Owner
	kind  *kind.Kind
}

// Scope returns the part for an owner's resources of one kind.
func (l *Ledger) Scope(owner Owner, k *kind.Kind, lag Lag) Scope {
	if k.BelongsToAccount {
		owner = Owner{Account: owner.Account}
	} else {
		owner.Account = auth.Account{}
	}
	return Scope{ledger: l, id: scopeID{owner, k}, lag: lag}
}

// A Ref refers to a resource, by its ID or by its alias.
type Ref struct {
	scope   scopeID
	name    string
	isAlias bool
}

// Ref returns the one key of the resource with the given ID.
func (s Scope) Ref(id string) Ref { return Ref{scope: s.id, name: id} }

// Kind returns the kind of the resource.
func (r Ref) Kind() *kind.Kind { return r.scope.kind }

// ID returns the ID of the resource, or "" if the Ref is by alias.
func (r Ref) ID() string {
	if r.isAlias {
		return ""
	}
	return r.name
}

// Alias returns the alias of the resource, or "" if the Ref is by ID.
func (r Ref) Alias() string {
	if r.isAlias {
		return r.name
	}
	return ""
}

// A Key names a lock, or a piece of work.
type Key struct {
	scope scopeID
	name  any
}

// Kind returns the kind of resource that the key is for.
func (k Key) Kind() *kind.Kind { return k.scope.kind }

// Key returns the key of the lock that every write to the resource with the given ID takes.
func (s Scope) Key(id string) Key { return KeyOf(s, id) }

// KeyOf returns a key for something other than a resource. Names of different types differ.
func KeyOf[Name comparable](s Scope, name Name) Key { return Key{s.id, name} }

// Lock waits for a lock, or returns the context's error.
func (l *Ledger) Lock(ctx context.Context, key Key) (unlock func(), err error) {
	return l.locks.Lock(ctx, key)
}

// A Summary is what code for all kinds needs to know about a resource.
type Summary struct {
	// ID is empty for a create whose resource is not known.
	ID string
	// Name may be empty.
	Name string
	// Description may be empty.
	Description string
	// Alias is what a spec can give in place of the ID, such as an address. Most kinds have none.
	Alias string
	// Parent is the ID of the resource that contains it, such as a NIC's network.
	Parent string
	// Holder is the ID of what it is attached to, if anything.
	Holder string
	// Labels is the resource's own map, not a copy.
	Labels labels.Set
	// CreatedAt is zero if the API does not say.
	CreatedAt time.Time
	// Status is as the API reports it. It is empty for a kind that has none.
	Status string
	// Creating is whether the cloud is still making it.
	Creating bool
	// Changing is whether the cloud is at work on it, so that it may show values that will not last.
	Changing bool
	// Deleting is whether its deletion has begun.
	Deleting bool
}

// HasIdentity reports whether the resource carries the identity's labels or, if there are none, has the name.
func (s Summary) HasIdentity(identity labels.Set, name string) bool {
	if len(identity) == 0 {
		return s.Name == name
	}
	return labels.Contain(s.Labels, identity)
}

// String returns the name and the ID, for an error.
func (s Summary) String() string {
	if s.Name == "" || s.Name == s.ID {
		return s.ID
	}
	return s.Name + " (" + s.ID + ")"
}
