package stackit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// A teardownKey is equal for equal Teardowns.
type teardownKey struct {
	serverID, name, networkID, identity, pools string
	migrated                                   bool
}

// A teardownRecord carries what a teardown has seen from one pass to the next. Without it
// a teardown is no less safe, but may spare a leftover. It is guarded by its teardown's lock.
type teardownRecord struct {
	// tracked holds the servers that are read by ID, as absence from a list proves nothing.
	tracked map[string]serverState
	// parts holds the IDs of the NICs and volumes that were on the machine's servers.
	parts map[string]bool
	// bootVolumes holds the IDs of those that were to go with their servers.
	bootVolumes map[string]bool
	// untargeted holds the IDs of the servers whose targets have been dealt with.
	untargeted map[string]bool
	// waitingSince is when the teardown began to wait for evidence about each ID.
	waitingSince map[string]time.Time
	// refusedSearches counts the passes that could not see the NICs of a server that is not booting.
	refusedSearches int
	lastTargetKept  []PoolRef
}

// A serverState is what a teardown knows of a server.
type serverState int

const (
	serverNotOwned serverState = iota
	serverOwned
	serverGone
)

func newTeardownRecord() *teardownRecord {
	return &teardownRecord{
		tracked:      map[string]serverState{},
		parts:        map[string]bool{},
		bootVolumes:  map[string]bool{},
		untargeted:   map[string]bool{},
		waitingSince: map[string]time.Time{},
	}
}

// A teardownPass does what can be done now for one Teardown, under its lock.
type teardownPass struct {
	*backend
	Teardown
	*teardownRecord
	search *nicSearch
	// began is when the caller's call did.
	began time.Time
	// staleAt is when what the pass has read first becomes too old to act on.
	staleAt time.Time

	progress engine.Progress
	// sawPending is whether a create was pending during a search. That it is resolved a
	// moment later does not complete the search.
	sawPending bool
	// undecided holds an error for each server that could not be judged in time, by ID.
	undecided map[string]error
}

func (b *backend) teardownServer(ctx context.Context, drive engine.Driver, t Teardown) (result TeardownProgress, err error) {
	t, err = t.checked()
	if err != nil {
		return result, err
	}
	key := ledger.KeyOf(b.servers.Scope, teardownKey{
		serverID: t.ServerID, name: t.Name, networkID: t.NetworkID, migrated: t.Migrated,
		identity: labels.String(t.Identity), pools: fmt.Sprint(t.Pools),
	})
	began := time.Now()
	var previous engine.Progress
	result.Done, err = drive(ctx, func(ctx context.Context) (engine.Progress, error) {
		ctx, unlock, err := b.engine.Lock(ctx, key)
		if err != nil {
			return engine.Progress{}, err
		}
		defer unlock()
		record, ok := b.shared.teardowns.Get(key)
		if !ok {
			record = newTeardownRecord()
			b.shared.teardowns.Set(key, record)
		}
		p := &teardownPass{
			backend:        b,
			Teardown:       t,
			teardownRecord: record,
			search:         b.searchNICs(t.NetworkID),
			began:          began,
			staleAt:        time.Now().Add(b.engine.Timing.MaxReadAge),
			undecided:      map[string]error{},
		}
		p.recordGone(previous.Deletions)
		err = p.run(ctx)
		previous = p.progress
		result.LastTargetKept = slices.Clone(p.lastTargetKept)
		return p.progress, err
	})
	if result.Done {
		b.shared.teardowns.Delete(key)
	}
	return result, err
}

func (p *teardownPass) run(ctx context.Context) error {
	p.progress.NeedsAnotherPass = p.engine.HasDoubtedCreate(p.Identity)
	if err := p.removeServers(ctx); err != nil {
		return err
	}
	if p.hasOwnedServer() {
		p.progress.NeedsAnotherPass = true
	} else if err := p.removeLeftovers(ctx); err != nil {
		return err
	}
	switch {
	case p.hasPendingCreate():
		return engine.ErrCreatePending
	case len(p.undecided) == 0 || p.progress.NeedsAnotherPass:
		return nil
	case len(p.progress.Deletions) > 0:
		// The rest goes before the spared servers are reported.
		p.progress.NeedsAnotherPass = true
		return nil
	}
	return p.undecidedError()
}

// advance advances a deletion, and adds it to the pass's progress.
func (p *teardownPass) advance(ctx context.Context, d *engine.Deletion) error {
	p.progress.Deletions = append(p.progress.Deletions, d)
	return d.Advance(ctx)
}

// mayWaitFor reports whether the teardown may still wait for evidence about the resource. If so,
// it asks for another pass.
func (p *teardownPass) mayWaitFor(id string) bool {
	p.waitingSince[id] = cmp.Or(p.waitingSince[id], time.Now())
	if time.Since(p.waitingSince[id]) >= p.engine.Timing.EvidenceTimeout {
		return false
	}
	p.progress.NeedsAnotherPass = true
	return true
}

// hasPendingCreate reports whether a create of the machine's server or NIC may still appear.
func (p *teardownPass) hasPendingCreate() bool {
	hasPendingNIC := p.NetworkID != "" && p.nics.Scope.HasPending(p.NetworkID, p.Identity)
	return p.sawPending || hasPendingNIC || p.servers.Scope.HasPending("", p.Identity)
}
