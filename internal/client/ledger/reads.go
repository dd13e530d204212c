package ledger

import (
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// Observe records what a read that was sent at the given Mark has returned. It resolves
// each create whose response was lost and whose resource is there.
func (s Scope) Observe(sent Mark, read ...Summary) {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	for _, r := range read {
		s.recordProgress(r)
	}
	for c := range log.unresolved[s.id] {
		// A read from before the create may show a predecessor.
		if !c.isLost() || c.number > sent {
			continue
		}
		// A resource whose own create is known is not the result of this one.
		i := slices.IndexFunc(read, func(r Summary) bool { return c.identifies(r) && log.byID[s.Ref(r.ID)] == nil })
		if i >= 0 {
			log.resolve(c, read[i])
		}
	}
	for _, r := range read {
		c, ok := log.byID[s.Ref(r.ID)]
		if ok {
			c.resource.Creating = c.resource.Creating && r.Creating
		} else if len(log.unresolved[s.id]) > 0 {
			s.recordSighting(log, sent, r)
		}
	}
}

// recordSighting notes a resource that may be that of a create in flight, or of a refused one.
func (s Scope) recordSighting(log *log, sent Mark, r Summary) {
	var refused *Create
	mayBeOfLaterCreate := false
	for _, c := range slices.Concat(s.withLabels(log, r.Parent, r.Labels), s.withName(log, r.Name)) {
		if c.resource.ID != "" || !c.identifies(r) {
			continue
		}
		switch {
		case c.number > sent:
			mayBeOfLaterCreate = true
			s.markNew(r.ID)
		case c.wasRefused:
			refused = c
		case c.sighted.ID == "":
			c.sighted = r
			log.byID[s.Ref(r.ID)] = c
			s.markNew(r.ID)
			return
		}
	}
	if refused != nil && !mayBeOfLaterCreate {
		log.resolve(refused, r)
	}
}

// BeforeList is called before listing the resources that carry the labels, within
// parent unless that is empty. Call its result after the list. That returns the creates
// that the list may have missed: those remembered by then, and those that expired while
// the list was in flight. A pending one has no ID. Their labels must not be changed.
// An empty set of labels matches no create.
func (s Scope) BeforeList(parent string, set labels.Set) (afterList func() []Summary) {
	return s.beforeList(func(log *log) []*Create { return s.withLabels(log, parent, set) })
}

// BeforeListNamed is [Scope.BeforeList] for the resources that have a name.
func (s Scope) BeforeListNamed(name string) (afterList func() []Summary) {
	return s.beforeList(func(log *log) []*Create { return s.withName(log, name) })
}

func (s Scope) beforeList(matching func(*log) []*Create) (afterList func() []Summary) {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	before := matching(log)
	return func() (resources []Summary) {
		log := s.ledger.lock()
		defer log.mu.Unlock()
		expired := slices.DeleteFunc(slices.Clone(before), func(c *Create) bool { return !c.hasExpired })
		for _, c := range append(matching(log), expired...) {
			if c.mayHaveMade() {
				resources = append(resources, c.resource)
			}
		}
		return resources
	}
}

// HasPending reports whether a create of a resource with the labels is in flight, or
// has lost its response, so that a resource may still appear.
func (s Scope) HasPending(parent string, set labels.Set) bool {
	return slices.ContainsFunc(s.BeforeList(parent, set)(), func(r Summary) bool { return r.ID == "" })
}

// HasPendingNamed is [Scope.HasPending] for a resource with the name. The labels may be empty.
func (s Scope) HasPendingNamed(name string, set labels.Set) bool {
	return slices.ContainsFunc(s.BeforeListNamed(name)(), func(r Summary) bool {
		return r.ID == "" && labels.Contain(r.Labels, set)
	})
}

// HasRecentNamed reports whether a resource with this name was recently created, or may
// have been, and is not being deleted.
func (s Scope) HasRecentNamed(name string) bool {
	return slices.ContainsFunc(s.BeforeListNamed(name)(), func(r Summary) bool { return !r.Deleting })
}

// HasDoubted reports whether a gateway has refused a create of a resource with the labels within the
// given time, and no such resource has been seen since.
func (s Scope) HasDoubted(set labels.Set, within time.Duration) bool {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	return slices.ContainsFunc(s.withLabels(log, "", set), func(c *Create) bool {
		return c.isDoubted && c.resource.ID == "" && time.Since(c.endedAt) < within
	})
}

// HasLost reports whether a create's response was lost and its resource not seen since.
func (s Scope) HasLost() bool {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	return slices.ContainsFunc(log.unresolved.Get(s.id), (*Create).isLost)
}

// A Recent is a resource that this process has recently created. Its labels must not be changed.
type Recent struct {
	Summary
	// EndedAt is when its create was answered.
	EndedAt time.Time
}

// Recent returns the resource with the given ID, if its create is remembered.
func (s Scope) Recent(id string) (recent Recent, ok bool) {
	s.update(id, func(_ *log, c *Create) {
		recent = Recent{c.resource, c.endedAt}
		ok = true
	})
	return recent, ok
}

// RecentIDs returns the IDs of the resources whose creates are remembered.
func (s Scope) RecentIDs() (ids []string) {
	log := s.ledger.lock()
	defer log.mu.Unlock()
	for ref := range log.byID {
		if s.Has(ref) {
			ids = append(ids, ref.name)
		}
	}
	slices.Sort(ids)
	return ids
}
