package stackit

import "time"

// A teardownRecord carries what a teardown has seen from one call to the next. Without it
// a teardown is no less safe, but may spare a leftover. It is guarded by its teardown's lock.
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

func newTeardownRecord() *teardownRecord {
	return &teardownRecord{gone: map[string]bool{}, deleted: map[string]bool{}, seen: map[string]bool{}, heldSince: map[string]time.Time{}}
}
