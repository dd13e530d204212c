package ledger

import (
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// A Create is one create request. It is pending until the ID of its resource is known.
type Create struct {
	// Claim is on what the new resource uses. It lasts while the create is remembered.
	Claim

	scope    Scope
	number   Mark
	identity labels.Set
	resource Summary
	// endedAt is zero while it is in flight.
	endedAt    time.Time
	hasExpired bool
	// sighted is its likely resource, if a read has shown that while it was in flight.
	sighted Summary
	// wasRefused is whether the answer was a refusal. Its resource, if it has one, is then a guess.
	wasRefused bool
	// isDoubted is whether that refusal was a gateway's.
	isDoubted bool
	// isOutdated can be set while it is only planned: see LookUp.
	isOutdated bool
}

// A Mark is a point in the order of creates. Unlike a time, it is never the same
// before and after one.
type Mark uint64

// Mark returns the present point. Take it before a read is sent.
func (s Scope) Mark() Mark {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	return log.latest
}

// identifies reports whether a resource has the create's identity and parent.
func (c *Create) identifies(r Summary) bool {
	return r.HasIdentity(c.identity, c.resource.Name) && r.Parent == c.resource.Parent
}

func (c *Create) isLost() bool { return !c.endedAt.IsZero() && !c.wasRefused && c.resource.ID == "" }

// mayHaveMade is false for a refused create whose resource has not appeared.
func (c *Create) mayHaveMade() bool { return !c.wasRefused || c.resource.ID != "" }

// End records that the create made a resource. If made has no ID, the response was lost. Unless
// its resource has been seen already, the create stays pending until it is, or until it expires.
func (c *Create) End(made Summary) {
	log := c.scope.ledger.lock()
	defer log.mu.Unlock()
	log.end(c, made)
}

// Refused records that the create was refused or not sent. It is then not pending, and claims
// nothing. But a gateway can refuse what the API has carried out. So only a later look-up proves
// absence, and a resource with its identity that appears while it is remembered is taken as its own.
func (c *Create) Refused(byGateway bool) {
	log := c.scope.ledger.lock()
	defer log.mu.Unlock()
	c.wasRefused = true
	c.isDoubted = byGateway
	log.end(c, Summary{})
	log.outdateLookUps(c)
}

func (log *log) begin(c *Create) {
	log.latest++
	c.number = log.latest
	log.byLabel.Add(c, c.resource.Labels)
	log.byName.Add(c.scope.nameKey(c.resource.Name), c)
	log.unresolved.Add(c.scope.id, c)
	log.outdateLookUps(c)
}

func (log *log) end(c *Create, made Summary) {
	// Another create may have turned out to be the maker of what was sighted.
	sighted := c.scope.Ref(c.sighted.ID)
	if log.byID[sighted] == c {
		delete(log.byID, sighted)
		if made.ID == "" {
			made = c.sighted
		}
	}
	c.endedAt = time.Now()
	log.ended = append(log.ended, c)
	if made.ID != "" {
		log.resolve(c, made)
	}
}

func (log *log) resolve(c *Create, made Summary) {
	c.resource.ID = made.ID
	c.resource.Alias = made.Alias
	c.resource.Description = made.Description
	c.resource.CreatedAt = made.CreatedAt
	c.resource.Creating = made.Creating
	log.unresolved.Remove(c.scope.id, c)
	log.byID[c.scope.Ref(made.ID)] = c
	c.scope.markNew(made.ID)
}

func (log *log) drop(c *Create) {
	log.byLabel.Remove(c, c.resource.Labels)
	log.byName.Remove(c.scope.nameKey(c.resource.Name), c)
	log.unresolved.Remove(c.scope.id, c)
	log.release(&c.Claim)
	ref := c.scope.Ref(c.resource.ID)
	if log.byID[ref] == c {
		delete(log.byID, ref)
	}
}

// withLabels returns the creates of resources with the labels, within parent unless that is empty.
func (s Scope) withLabels(log *log, parent string, set labels.Set) []*Create {
	return slices.DeleteFunc(log.byLabel.Matching(set), func(c *Create) bool {
		return c.scope.id != s.id || parent != "" && parent != c.resource.Parent
	})
}

func (s Scope) withName(log *log, name string) []*Create { return log.byName.Get(s.nameKey(name)) }

// update calls change with the create of a resource, if that is remembered.
func (s Scope) update(id string, change func(*log, *Create)) {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	c, ok := log.byID[s.Ref(id)]
	if ok {
		change(log, c)
	}
}

// Forget drops the create of a resource that no longer exists.
func (s Scope) Forget(id string) {
	s.ledger.newResources.Delete(s.Ref(id))
	s.update(id, func(log *log, c *Create) {
		if !c.endedAt.IsZero() {
			log.drop(c)
		}
	})
}

// MarkDeleting records that the cloud has accepted a resource's deletion. Its create is kept until
// a read finds it gone: a list that has never shown it cannot show that either.
func (s Scope) MarkDeleting(id string) {
	if n, _ := s.ledger.newResources.Get(s.Ref(id)); n.wasRead {
		s.ledger.newResources.Delete(s.Ref(id))
	}
	s.update(id, func(_ *log, c *Create) { c.resource.Deleting = true })
}

// RecordUpdate records the name, the description and all the labels that a resource now has.
func (s Scope) RecordUpdate(r Summary) {
	s.update(r.ID, func(log *log, c *Create) {
		log.byLabel.Remove(c, c.resource.Labels)
		log.byName.Remove(s.nameKey(c.resource.Name), c)
		c.resource.Name = r.Name
		c.resource.Alias = r.Alias
		c.resource.Description = r.Description
		c.resource.Labels = maps.Clone(r.Labels)
		log.byLabel.Add(c, c.resource.Labels)
		log.byName.Add(s.nameKey(c.resource.Name), c)
	})
}
