package stackit

import (
	"maps"
	"sync"
	"time"
)

// teardownIdle is how long an unfinished teardown is remembered after its last step.
const teardownIdle = time.Hour

// A teardownMemory carries what a teardown has seen from one call to the next.
// Without it a teardown is no less safe, but may spare a leftover.
type teardownMemory struct {
	mu      sync.Mutex
	records map[subject]*teardownRecord
	swept   time.Time
}

// A teardownRecord is guarded by its teardown's lock, but for touched.
type teardownRecord struct {
	// gone holds the servers that were to go, and whether each has been seen absent.
	gone map[string]bool
	// deleted holds the servers and volumes whose deletion has been asked for.
	deleted map[string]bool
	// seen holds the IDs of the NICs and volumes that were on them.
	seen map[string]bool
	// heldSince is when a leftover was first seen attached to what cannot be found.
	heldSince      map[string]time.Time
	lastTargetKept []PoolRef
	touched        time.Time
}

func (r *teardownRecord) remember(server *Server) {
	r.gone[server.ID] = false
	r.seen[server.BootVolumeID] = true
	for _, id := range server.VolumeIDs {
		r.seen[id] = true
	}
	for _, nic := range server.NICs {
		r.seen[nic.ID] = true
	}
}

func (m *teardownMemory) open(key subject) *teardownRecord {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if now.Sub(m.swept) > time.Minute {
		maps.DeleteFunc(m.records, func(_ subject, r *teardownRecord) bool { return now.Sub(r.touched) > teardownIdle })
		m.swept = now
	}
	if m.records == nil {
		m.records = map[subject]*teardownRecord{}
	}
	if m.records[key] == nil {
		m.records[key] = &teardownRecord{
			gone: map[string]bool{}, deleted: map[string]bool{}, seen: map[string]bool{}, heldSince: map[string]time.Time{},
		}
	}
	m.records[key].touched = now
	return m.records[key]
}

func (m *teardownMemory) close(key subject) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.records, key)
}
