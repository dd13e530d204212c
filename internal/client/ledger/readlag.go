package ledger

import (
	"cmp"
	"time"
)

// newness says why a read by ID may still deny a resource.
type newness struct {
	// knownAt is when this process created it, or first saw it being created.
	knownAt time.Time
	// creatingAt is when it was last seen, if it was still being created then.
	creatingAt time.Time
	// wasRead is whether a read by ID has shown it.
	wasRead bool
}

// ReadLagLeft returns for how long from now a 404 for the resource may be false. That is the case
// for [Lag.Read] after this process has created the resource, or has seen it being created. It
// ends sooner if a read by ID shows the resource finished, or shows it before the cloud accepts its deletion.
func (s Scope) ReadLagLeft(id string) time.Duration {
	n, ok := s.ledger.newResources.Get(s.Ref(id))
	if !ok {
		return 0
	}
	return max(0, s.lag.Read-time.Since(cmp.Or(n.creatingAt, n.knownAt)))
}

func (s Scope) markNew(id string) { s.ledger.newResources.Set(s.Ref(id), newness{knownAt: time.Now()}) }

// recordProgress notes whether a resource is still being created.
func (s Scope) recordProgress(r Summary) {
	n, _ := s.ledger.newResources.Get(s.Ref(r.ID))
	switch {
	case r.Creating:
		n.knownAt = cmp.Or(n.knownAt, time.Now())
		n.creatingAt = time.Now()
		s.ledger.newResources.Set(s.Ref(r.ID), n)
	case n.knownAt.IsZero() && time.Since(r.CreatedAt).Abs() < s.lag.Read:
		// Another process has just made it, and it was finished, or being deleted, before this one saw it.
		s.ledger.newResources.Set(s.Ref(r.ID), newness{knownAt: r.CreatedAt})
	case !n.creatingAt.IsZero():
		n.creatingAt = time.Time{}
		s.ledger.newResources.Set(s.Ref(r.ID), n)
	}
}

// ObserveByID is [Scope.Observe] for a read by ID.
func (s Scope) ObserveByID(sent Mark, r Summary) {
	s.Observe(sent, r)
	log := s.ledger.lock()
	defer log.mu.Unlock()
	c, isRemembered := log.byID[s.Ref(r.ID)]
	mayBePredecessor := isRemembered && c.number > sent
	switch {
	case mayBePredecessor:
	case r.Creating:
		s.ledger.newResources.Update(s.Ref(r.ID), func(n *newness) { n.wasRead = true })
	default:
		s.ledger.newResources.Delete(s.Ref(r.ID))
	}
}
