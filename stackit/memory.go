package stackit

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// A createMemory knows the creates that lists may not show: those in flight,
// those whose reply was lost, and recent ones. Entries expire as it is used.
type createMemory struct {
	mu      sync.Mutex
	byLabel labelIndex[*creation]
	byID    map[subject]*creation
	// lost holds the creates whose reply was lost, until their resource is seen.
	lost map[*creation]struct{}
	// settled holds the creates that are no longer in flight, oldest first.
	settled []*creation
}

// A creation is one create. Its summary has no ID while its outcome is unknown.
type creation struct {
	scope    scope
	kind     ResourceKind
	identity Labels
	summary
	settledAt, expires time.Time
	expired            bool
}

func (c *creation) idKey() subject { return subject{c.scope, c.kind, c.id} }

// begin records a create that is about to be sent.
func (m *createMemory) begin(c *creation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byID == nil {
		m.byLabel, m.byID, m.lost = labelIndex[*creation]{}, map[subject]*creation{}, map[*creation]struct{}{}
	}
	m.byLabel.add(c, c.labels)
}

// settle records the end of a create that made a resource, or may have: then
// made has no ID. The create is remembered for ttl from now.
func (m *createMemory) settle(c *creation, made summary, ttl time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	c.settledAt = time.Now()
	c.expires = c.settledAt.Add(ttl)
	m.settled = append(m.settled, c)
	if made.id == "" {
		m.lost[c] = struct{}{}
	} else {
		m.identify(c, made)
	}
}

func (m *createMemory) identify(c *creation, made summary) {
	delete(m.lost, c)
	c.id, c.createdAt, c.creating = made.id, made.createdAt, made.creating
	m.byID[c.idKey()] = c
}

// abandon drops a create that the API refused.
func (m *createMemory) abandon(c *creation) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.drop(c)
}

func (m *createMemory) drop(c *creation) {
	m.byLabel.remove(c, c.labels)
	delete(m.lost, c)
	if m.byID[c.idKey()] == c {
		delete(m.byID, c.idKey())
	}
}

func (m *createMemory) expire() {
	now := time.Now()
	for len(m.settled) > 0 && !now.Before(m.settled[0].expires) {
		m.drop(m.settled[0])
		m.settled[0].expired = true
		m.settled[0] = nil
		m.settled = m.settled[1:]
	}
}

// update applies change to the create of a resource, if that is remembered.
func (m *createMemory) update(id subject, change func(*creation)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire()
	if c := m.byID[id]; c != nil {
		change(c)
	}
}

// forget drops the create of a resource that is gone.
func (m *createMemory) forget(id subject) { m.update(id, m.drop) }

// deleted notes that a resource is going. It is dropped only once a read finds
// it gone, or a list that never showed it would hide its deletion too.
func (m *createMemory) deleted(id subject) {
	m.update(id, func(c *creation) { c.deleting = true })
}

// relabel notes a resource's new labels.
func (m *createMemory) relabel(id subject, labels Labels) {
	m.update(id, func(c *creation) {
		m.byLabel.remove(c, c.labels)
		c.labels = maps.Clone(labels)
		m.byLabel.add(c, c.labels)
	})
}

// get returns the create of a resource. Its maps must not be changed.
func (m *createMemory) get(id subject) (found creation, ok bool) {
	m.update(id, func(c *creation) { found, ok = *c, true })
	return found, ok
}

// anyLost reports whether a create's reply was lost and its resource not seen since.
func (m *createMemory) anyLost(s scope, kind ResourceKind) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire()
	for c := range m.lost {
		if c.scope == s && c.kind == kind {
			return true
		}
	}
	return false
}

// hasNamed reports whether a resource with the name was made, and not deleted.
func (m *createMemory) hasNamed(s scope, kind ResourceKind, name string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire()
	return slices.ContainsFunc(m.settled, func(c *creation) bool {
		return c.scope == s && c.kind == kind && c.name == name && !c.deleting
	})
}

// consult is called before a list of the resources that carry the labels, and
// its result after. That returns the creates that the list may have missed: the
// ones remembered by then, and the ones that expired while it was on its way.
// Their maps must not be changed.
func (m *createMemory) consult(s scope, kind ResourceKind, within string, labels Labels) func() []summary {
	m.mu.Lock()
	defer m.mu.Unlock()
	before := m.matching(s, kind, within, labels)
	return func() (creates []summary) {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, c := range m.matching(s, kind, within, labels) {
			creates = append(creates, c.summary)
		}
		for _, c := range before {
			if c.expired {
				creates = append(creates, c.summary)
			}
		}
		return creates
	}
}

// matching returns the creates of resources that carry the labels. No labels
// match none.
func (m *createMemory) matching(s scope, kind ResourceKind, within string, labels Labels) []*creation {
	m.expire()
	return slices.DeleteFunc(m.byLabel.matching(labels), func(c *creation) bool {
		return c.scope != s || c.kind != kind || within != "" && within != c.within
	})
}

// sighted settles each create whose reply was lost and whose resource is among
// those just read.
func sighted[R resource](client *Client, kind ResourceKind, resources ...R) {
	m := &client.ledger.creates
	m.mu.Lock()
	defer m.mu.Unlock()
	for c := range m.lost {
		if c.scope != client.scope || c.kind != kind {
			continue
		}
		i := slices.IndexFunc(resources, func(r R) bool {
			s := r.summary()
			// A resource whose own create is known is not the result of this one.
			return s.labels.has(c.identity) && s.within == c.within && m.byID[subject{c.scope, kind, s.id}] == nil
		})
		if i >= 0 {
			m.identify(c, resources[i].summary())
		}
	}
}
