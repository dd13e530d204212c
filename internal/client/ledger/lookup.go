package ledger

import (
	"maps"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// A LookUp is a search for a resource that is to be created if it is not found. Specs with
// different identities take different locks, and yet can describe one resource. So a LookUp
// is out of date once another create of a resource with its identity begins or is refused.
type LookUp struct {
	// planned is the create that would follow.
	planned *Create
	// key is one of its identityKeys, under which it is indexed.
	key Key
}

// identityKeys returns a key for each label, and one for the name.
func (b Book) identityKeys(set labels.Set, name string) (keys []Key) {
	for key, value := range set {
		keys = append(keys, b.Key(key+"="+value))
	}
	return append(keys, b.Key(name))
}

// BeginLookUp is called before the search for a resource that has the identity: see
// [Summary.HasIdentity]. The caller must call [LookUp.End].
func (b Book) BeginLookUp(identity labels.Set, resource Summary) *LookUp {
	log := b.lock()
	defer log.mu.Unlock()
	resource.Labels = maps.Clone(resource.Labels)
	// A rival carries all of the identity, so any part of it will do, and the rarest is the cheapest.
	keys := b.identityKeys(identity, resource.Name)[:max(1, len(identity))]
	l := &LookUp{
		planned: &Create{book: b, identity: maps.Clone(identity), resource: resource},
		key:     slices.MinFunc(keys, func(x, y Key) int { return len(log.lookUps[x]) - len(log.lookUps[y]) }),
	}
	log.lookUps.add(l.key, l.planned)
	return l
}

// BeginCreate ends the look-up, and records a create that is about to be sent and that will use
// other resources. The caller must call [Create.End] or [Create.Refused]. It returns nil if the
// look-up is out of date.
func (l *LookUp) BeginCreate(uses []Key) *Create {
	log := l.planned.book.lock()
	defer log.mu.Unlock()
	if log.lookUps.remove(l.key, l.planned); l.planned.isOutdated {
		return nil
	}
	l.planned.uses = uses
	log.begin(l.planned)
	return l.planned
}

// End ends the look-up, if it has not ended yet.
func (l *LookUp) End() {
	log := l.planned.book.lock()
	defer log.mu.Unlock()
	log.lookUps.remove(l.key, l.planned)
}

// outdateLookUps marks those that would find the create's resource.
func (log *createLog) outdateLookUps(c *Create) {
	for _, key := range c.book.identityKeys(c.resource.Labels, c.resource.Name) {
		for planned := range log.lookUps[key] {
			if planned.identifies(c.resource) {
				planned.isOutdated = true
			}
		}
	}
}
