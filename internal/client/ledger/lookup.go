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
	// key is the part of its identity under which it is indexed.
	key Key
}

func (s Scope) nameKey(name string) Key {
	type resourceName string
	return KeyOf(s, resourceName(name))
}

func (s Scope) labelKeys(set labels.Set) (keys []Key) {
	type label struct{ key, value string }
	for key, value := range set {
		keys = append(keys, KeyOf(s, label{key, value}))
	}
	return keys
}

// BeginLookUp is called before the search for a resource that has the identity: see
// [Summary.HasIdentity]. The caller must call [LookUp.End].
func (s Scope) BeginLookUp(identity labels.Set, resource Summary) *LookUp {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	key := s.nameKey(resource.Name)
	if len(identity) > 0 {
		// A competing create has every identity label, so index by the least used one.
		key = slices.MinFunc(s.labelKeys(identity), func(a, b Key) int { return len(log.lookUps[a]) - len(log.lookUps[b]) })
	}
	resource.Labels = maps.Clone(resource.Labels)
	planned := &Create{scope: s, identity: maps.Clone(identity), resource: resource}
	log.lookUps.Add(key, planned)
	return &LookUp{planned, key}
}

// BeginCreate ends the look-up, and records a create that is about to be sent and that will use
// other resources. The caller must call [Claim.AwaitDeletes], and then [Create.End] or
// [Create.Refused]. It returns nil if the look-up is out of date.
func (l *LookUp) BeginCreate(uses []Ref) *Create {
	c := l.planned
	log := c.scope.ledger.lock()
	defer log.mu.Unlock()
	log.lookUps.Remove(l.key, c)
	if c.isOutdated {
		return nil
	}
	c.Claim = Claim{uses: uses, create: c}
	log.claim(&c.Claim)
	log.begin(c)
	return c
}

// End ends the look-up, if it has not ended yet.
func (l *LookUp) End() {
	log := l.planned.scope.ledger.lock()
	defer log.mu.Unlock()
	log.lookUps.Remove(l.key, l.planned)
}

// outdateLookUps marks those that would find the create's resource.
func (log *log) outdateLookUps(c *Create) {
	for _, key := range append(c.scope.labelKeys(c.resource.Labels), c.scope.nameKey(c.resource.Name)) {
		for planned := range log.lookUps[key] {
			if planned.identifies(c.resource) {
				planned.isOutdated = true
			}
		}
	}
}
