package ledger

import (
	"iter"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/labels"
)

// A createLog holds the creates whose resources a list may not show: those in flight,
// those whose response was lost, and recent ones. Entries expire as it is used.
type createLog struct {
	mu      sync.Mutex
	byLabel labels.Index[*Create]
	byID    map[Key]*Create
	// lost holds the creates whose response was lost, until their resource is seen.
	lost map[*Create]struct{}
	// ended holds the creates that are no longer in flight, oldest first.
	ended []*Create
}

// A Create is one create request. It is pending until the ID of its resource is known.
type Create struct {
	book     Book
	identity labels.Set
	resource Summary
	endedAt  time.Time
	expired  bool
}

// lock locks the log, and drops what has expired. The caller must unlock log.mu.
func (b Book) lock() *createLog {
	log := &b.ledger.creates
	log.mu.Lock()
	if log.byID == nil {
		log.byLabel, log.byID, log.lost = labels.Index[*Create]{}, map[Key]*Create{}, map[*Create]struct{}{}
	}
	for len(log.ended) > 0 && time.Since(log.ended[0].endedAt) >= log.ended[0].book.memory {
		log.drop(log.ended[0])
		log.ended[0].expired = true
		log.ended[0], log.ended = nil, log.ended[1:]
	}
	return log
}

func (log *createLog) drop(c *Create) {
	log.byLabel.Remove(c, c.resource.Labels)
	delete(log.lost, c)
	if key := c.book.Key(c.resource.ID); log.byID[key] == c {
		delete(log.byID, key)
	}
}

func (log *createLog) resolve(c *Create, made Summary) {
	delete(log.lost, c)
	c.resource.ID, c.resource.CreatedAt, c.resource.Creating = made.ID, made.CreatedAt, made.Creating
	log.byID[c.book.Key(made.ID)] = c
}

// BeginCreate records a create that is about to be sent, for a resource with the given
// identity among its labels. The caller must call [Create.End] or [Create.Refused].
func (b Book) BeginCreate(identity labels.Set, resource Summary) *Create {
	resource.Labels = maps.Clone(resource.Labels)
	c := &Create{book: b, identity: maps.Clone(identity), resource: resource}
	log := b.lock()
	defer log.mu.Unlock()
	log.byLabel.Add(c, resource.Labels)
	return c
}

// End records that the create made a resource. If made has no ID, the response was
// lost, and the create stays pending until its resource is seen or it expires.
func (c *Create) End(made Summary) {
	log := c.book.lock()
	defer log.mu.Unlock()
	c.endedAt = time.Now()
	log.ended = append(log.ended, c)
	if made.ID == "" {
		log.lost[c] = struct{}{}
	} else {
		log.resolve(c, made)
	}
}

// Refused forgets a create that certainly made nothing.
func (c *Create) Refused() {
	log := c.book.lock()
	defer log.mu.Unlock()
	log.drop(c)
}

// ResolveLost resolves each create whose response was lost, and whose resource is
// among those that a read has just returned.
func (b Book) ResolveLost(read iter.Seq[Summary]) {
	log := b.lock()
	defer log.mu.Unlock()
	for c := range log.lost {
		if c.book.scope != b.scope {
			continue
		}
		for s := range read {
			// A resource whose own create is known is not the result of this one.
			if labels.Contain(s.Labels, c.identity) && s.Parent == c.resource.Parent && log.byID[b.Key(s.ID)] == nil {
				log.resolve(c, s)
				break
			}
		}
	}
}

// update calls change with the create of a resource, if that is remembered.
func (b Book) update(id string, change func(*createLog, *Create)) {
	log := b.lock()
	defer log.mu.Unlock()
	if c := log.byID[b.Key(id)]; c != nil {
		change(log, c)
	}
}

// Forget drops the create of a resource that no longer exists.
func (b Book) Forget(id string) { b.update(id, (*createLog).drop) }

// MarkDeleting records that a resource's deletion has begun. Its create is kept until
// a read finds it gone: a list that has never shown it cannot show that either.
func (b Book) MarkDeleting(id string) {
	b.update(id, func(_ *createLog, c *Create) { c.resource.Deleting = true })
}

// Relabel records all the labels that a resource now has.
func (b Book) Relabel(id string, set labels.Set) {
	b.update(id, func(log *createLog, c *Create) {
		log.byLabel.Remove(c, c.resource.Labels)
		c.resource.Labels = maps.Clone(set)
		log.byLabel.Add(c, c.resource.Labels)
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
	log := b.lock()
	defer log.mu.Unlock()
	return slices.ContainsFunc(log.ended, func(c *Create) bool {
		return c.book.scope == b.scope && c.resource.Name == name && !c.resource.Deleting
	})
}

// BeforeList is called before listing the resources that carry the labels, within
// parent unless that is empty. Call its result after the list. That returns the creates
// that the list may have missed: those remembered by then, and those that expired while
// the list was in flight. A pending one has no ID. Their labels must not be changed.
// An empty set of labels matches no create.
func (b Book) BeforeList(parent string, set labels.Set) (afterList func() []Summary) {
	matching := func(log *createLog) []*Create {
		return slices.DeleteFunc(log.byLabel.Matching(set), func(c *Create) bool {
			return c.book.scope != b.scope || parent != "" && parent != c.resource.Parent
		})
	}
	log := b.lock()
	defer log.mu.Unlock()
	before := matching(log)
	return func() (creates []Summary) {
		log := b.lock()
		defer log.mu.Unlock()
		for _, c := range matching(log) {
			creates = append(creates, c.resource)
		}
		for _, c := range before {
			if c.expired {
				creates = append(creates, c.resource)
			}
		}
		return creates
	}
}

// HasPending reports whether a create of a resource with the labels is in flight, or
// has lost its response, so that a resource may still appear.
func (b Book) HasPending(parent string, set labels.Set) bool {
	return slices.ContainsFunc(b.BeforeList(parent, set)(), func(c Summary) bool { return c.ID == "" })
}
