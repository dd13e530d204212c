package ledger

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// Observe records what a read that was sent at the given Mark has returned. It resolves
// each create whose response was lost and whose resource is there.
func (b Book) Observe(sent Mark, read iter.Seq[Summary]) {
	log := b.lock()
	defer log.mu.Unlock()
	for c := range log.lost {
		// A read from before the create may show a predecessor.
		if c.book.scope != b.scope || c.number > sent {
			continue
		}
		for s := range read {
			// A resource whose own create is known is not the result of this one.
			if c.identifies(s) && log.byID[b.Key(s.ID)] == nil {
				log.resolve(c, s)
				break
			}
		}
	}
	unresolved := log.inFlight + len(log.lost) + len(log.refused)
	if len(log.byID)+unresolved == 0 {
		return
	}
	for s := range read {
		if c := log.byID[b.Key(s.ID)]; c != nil {
			c.resource.Creating = c.resource.Creating && s.Creating
		} else if unresolved > 0 {
			b.recordListed(log, sent, s)
		}
	}
}

// recordListed notes a resource that has the identity of a create whose own is not known.
func (b Book) recordListed(log *createLog, sent Mark, s Summary) {
	var refused *Create
	isClaimed := false
	for _, c := range slices.Concat(b.matching(log, s.Parent, s.Labels), b.named(log, s.Name)) {
		switch {
		case c.resource.ID != "" || !c.identifies(s):
		case c.number > sent:
			log.mayBeNew[b.Key(s.ID)], isClaimed = time.Now().Add(b.lag.Read), true
		case c.wasRefused:
			refused = c
		case c.listed.ID == "":
			c.listed, log.byID[b.Key(s.ID)] = s, c
			return
		}
	}
	// Any other create is the likelier maker.
	if refused != nil && !isClaimed {
		log.resolve(refused, s)
	}
}

// MarkReadable records that a read by ID, sent at the given Mark, has returned the resource.
func (b Book) MarkReadable(sent Mark, id string) {
	log := b.lock()
	defer log.mu.Unlock()
	delete(log.mayBeNew, b.Key(id))
	if c := log.byID[b.Key(id)]; c != nil && c.number <= sent {
		c.readable = true
	}
}

// ReadLagLeft returns for how long from now a read by ID may still deny the resource. It is
// zero unless this process may have just created it, and no such read has returned it yet.
func (b Book) ReadLagLeft(id string) time.Duration {
	log := b.lock()
	defer log.mu.Unlock()
	until := log.mayBeNew[b.Key(id)]
	if c := log.byID[b.Key(id)]; c != nil && !c.readable {
		until = cmp.Or(c.resolvedAt, time.Now()).Add(b.lag.Read)
	}
	return max(0, time.Until(until))
}

// BeforeList is called before listing the resources that carry the labels, within
// parent unless that is empty. Call its result after the list. That returns the creates
// that the list may have missed: those remembered by then, and those that expired while
// the list was in flight. A pending one has no ID. Their labels must not be changed.
// An empty set of labels matches no create.
func (b Book) BeforeList(parent string, set labels.Set) (afterList func() []Summary) {
	return b.beforeList(func(log *createLog) []*Create { return b.matching(log, parent, set) })
}

// BeforeListNamed is [Book.BeforeList] for the resources that have a name.
func (b Book) BeforeListNamed(name string) (afterList func() []Summary) {
	return b.beforeList(func(log *createLog) []*Create { return b.named(log, name) })
}

func (b Book) beforeList(matching func(*createLog) []*Create) (afterList func() []Summary) {
	log := b.lock()
	defer log.mu.Unlock()
	before := matching(log)
	return func() []Summary {
		log := b.lock()
		defer log.mu.Unlock()
		expired := slices.DeleteFunc(slices.Clone(before), func(c *Create) bool { return !c.expired })
		return resourcesOf(append(matching(log), expired...))
	}
}

// resourcesOf leaves out the refused creates that have no resource.
func resourcesOf(creates []*Create) (resources []Summary) {
	for _, c := range creates {
		if !c.wasRefused || c.resource.ID != "" {
			resources = append(resources, c.resource)
		}
	}
	return resources
}

// HasPending reports whether a create of a resource with the labels is in flight, or
// has lost its response, so that a resource may still appear.
func (b Book) HasPending(parent string, set labels.Set) bool {
	return slices.ContainsFunc(b.BeforeList(parent, set)(), func(c Summary) bool { return c.ID == "" })
}

// HasPendingNamed is [Book.HasPending] for a resource with the name. The labels may be empty.
func (b Book) HasPendingNamed(name string, set labels.Set) bool {
	return slices.ContainsFunc(b.BeforeListNamed(name)(), func(c Summary) bool {
		return c.ID == "" && labels.Contain(c.Labels, set)
	})
}

// Recent returns a resource that this process has recently created, and when the
// create ended. Its labels must not be changed.
func (b Book) Recent(id string) (resource Summary, endedAt time.Time, ok bool) {
	b.update(id, func(_ *createLog, c *Create) { resource, endedAt, ok = c.resource, c.endedAt, true })
	return resource, endedAt, ok
}

// HasLost reports whether a create's response was lost and its resource not seen since.
func (b Book) HasLost() bool {
	log := b.lock()
	defer log.mu.Unlock()
	for c := range log.lost {
		if c.book.scope == b.scope {
			return true
		}
	}
	return false
}

// HasRecentNamed reports whether a resource with this name was recently created, or may
// have been, and is not being deleted.
func (b Book) HasRecentNamed(name string) bool {
	return slices.ContainsFunc(b.BeforeListNamed(name)(), func(c Summary) bool { return !c.Deleting })
}

// IsUsed reports whether a remembered create uses a resource under a name that matches.
func (b Book) IsUsed(matches func(name string) bool) bool {
	log := b.lock()
	defer log.mu.Unlock()
	for key := range log.byUse {
		if key.scope == b.scope && matches(key.name) {
			return true
		}
	}
	return false
}

// Users returns the resources, of any kind, whose remembered creates use the named one.
// A pending one has no ID.
func (b Book) Users(name string) []Summary {
	log := b.lock()
	defer log.mu.Unlock()
	return resourcesOf(slices.Collect(maps.Keys(log.byUse[b.Key(name)])))
}

// Uses returns the names of the resources in another Book that a resource was created
// with, and false if its create is not remembered or may have been another process's.
func (b Book) Uses(id string, in Book) (names []string, ok bool) {
	b.update(id, func(_ *createLog, c *Create) {
		ok = !c.wasRefused
		for _, key := range c.uses {
			if key.scope == in.scope {
				names = append(names, key.name)
			}
		}
	})
	return names, ok
}
