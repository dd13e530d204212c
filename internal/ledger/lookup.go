package ledger

import (
	"maps"

	"github.com/stackit-machinery/machinery/internal/labels"
)

// A LookUp is a search for a resource that is to be created if it is not found. Specs with
// different identities take different locks, and yet can describe one resource. So a LookUp
// is out of date once another create of a resource with its identity begins or is refused.
type LookUp struct {
	// planned is the create that would follow.
	planned    Create
	isOutdated bool
}

// BeginLookUp is called before the search for a resource that has the identity: see
// [Summary.HasIdentity]. The caller must call [LookUp.End].
func (b Book) BeginLookUp(identity labels.Set, resource Summary) *LookUp {
	log := b.lock()
	defer log.mu.Unlock()
	resource.Labels = maps.Clone(resource.Labels)
	l := &LookUp{planned: Create{book: b, identity: maps.Clone(identity), resource: resource}}
	log.lookUps[l] = struct{}{}
	return l
}

// BeginCreate ends the look-up, and records a create that is about to be sent and that will use
// other resources. The caller must call [Create.End] or [Create.Refused]. It returns nil if the
// look-up is out of date.
func (l *LookUp) BeginCreate(uses []Key) *Create {
	log := l.planned.book.lock()
	defer log.mu.Unlock()
	if delete(log.lookUps, l); l.isOutdated {
		return nil
	}
	l.planned.uses = uses
	log.begin(&l.planned)
	return &l.planned
}

// End ends the look-up, if it has not ended yet.
func (l *LookUp) End() {
	log := l.planned.book.lock()
	defer log.mu.Unlock()
	delete(log.lookUps, l)
}

// outdateLookUps marks those that would find the create's resource.
func (log *createLog) outdateLookUps(c *Create) {
	for l := range log.lookUps {
		if l.planned.book.scope == c.book.scope && l.planned.identifies(c.resource) {
			l.isOutdated = true
		}
	}
}
