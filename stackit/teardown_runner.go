package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/pools"
)

// A teardownRunner removes machines.
type teardownRunner struct {
	// servers come without NICs, which are read only where they are needed.
	servers   collection[*Server]
	inspector inspector
	poller    *serverPoller
	nics      leftoverSource[*NIC]
	volumes   leftoverSource[*Volume]
	networks  ledger.Book
	pools     *pools.Editor
	book      ledger.Book
	records   *ledger.Records[teardownRecord]
	waiter    waiter
}

// A teardownRecord carries what a teardown has seen from one pass to the next. Without it
// a teardown is no less safe, but may spare a leftover. It is guarded by its teardown's lock.
type teardownRecord struct {
	// tracked holds the servers that are read by ID, as absence from a list proves nothing.
	tracked map[string]serverState
	// parts holds the IDs of the NICs and volumes that were on the machine's servers.
	parts map[string]bool
	// deletions holds the progress of each server and leftover, by ID.
	deletions map[string]*deletion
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
		tracked: map[string]serverState{}, parts: map[string]bool{}, deletions: map[string]*deletion{}, waitingSince: map[string]time.Time{},
	}
}

func (p *teardownPass) deletionOf(id string) *deletion {
	if p.deletions[id] == nil {
		p.deletions[id] = &deletion{speed: p.waiter.speed}
	}
	return p.deletions[id]
}

// evidenceTimeout is how long a teardown waits for a server to show its NICs, or for an
// attachment to be released. It is twice the longest usual boot.
const evidenceTimeout = 5 * time.Minute

// mayWaitFor reports whether the teardown has waited less than evidenceTimeout for the resource.
func (p *teardownPass) mayWaitFor(id string) bool {
	p.waitingSince[id] = cmp.Or(p.waitingSince[id], time.Now())
	return time.Since(p.waitingSince[id]) < p.waiter.speed.Real(evidenceTimeout)
}

// A teardownPass does what can be done now for one Teardown, under its lock.
type teardownPass struct {
	teardownRunner
	Teardown
	*teardownRecord
	search *nicSearch
	// began is when the caller's call did.
	began time.Time

	deleting []serverDeletion
	// waiting is whether anything is left for a later pass.
	waiting bool
	// sawPending is whether a create was pending during a search. That it is resolved a
	// moment later does not complete the search.
	sawPending bool
	// undecided holds an error for each server that could not be judged in time, by ID.
	undecided map[string]error
}

// A serverDeletion is a server whose deletion is under way, with its progress.
type serverDeletion struct {
	server *Server
	deletion
}

func (r teardownRunner) run(ctx context.Context, t Teardown) error {
	ctx, cancel := context.WithTimeout(ctx, r.waiter.timeout)
	defer cancel()
	var gone []string
	for began := time.Now(); ; {
		progress, deleting, err := r.advance(ctx, t, began, gone)
		if progress.Done || err != nil {
			return err
		}
		goneBefore := len(gone)
		for _, d := range deleting {
			_, err := r.poller.pollUntil(ctx, d.server.summary(), func(s *Server) bool { return d.isDue(s) })
			if err == nil {
				break // The next pass tries again.
			}
			if !errors.Is(err, ErrNotFound) {
				return err
			}
			gone = append(gone, d.server.ID)
		}
		if len(gone) == goneBefore {
			if err := batch.Sleep(ctx, r.waiter.interval); err != nil {
				return fmt.Errorf("waiting for the cloud to catch up: %w", err)
			}
		}
	}
}

// advance makes one pass, knowing some servers to be gone. It returns those that are being deleted.
func (r teardownRunner) advance(ctx context.Context, t Teardown, began time.Time, gone []string) (progress TeardownProgress, deleting []serverDeletion, err error) {
	name := fmt.Sprint(t.ServerID, "?", labels.String(t.Identity), "?", t.Name, "?", t.Migrated, "?", t.NetworkID, "?", t.Pools)
	unlock, err := r.book.Lock(ctx, name)
	if err != nil {
		return progress, nil, err
	}
	defer unlock()
	p := &teardownPass{
		teardownRunner: r, Teardown: t, teardownRecord: r.records.Open(r.book.Key(name), newTeardownRecord),
		search: r.inspector.searchNICs(t.NetworkID), began: began, undecided: map[string]error{},
	}
	for _, id := range gone {
		p.tracked[id] = serverGone
	}

	remaining, err := p.removeServers(ctx)
	if err == nil && remaining == 0 {
		err = p.removeLeftovers(ctx)
	}
	switch {
	case err != nil:
	case p.hasPendingCreate():
		err = errCreatePending
	case remaining == 0 && !p.waiting:
		err = p.undecidedError()
		progress.Done = err == nil
	}
	progress.LastTargetKept = slices.Clone(p.lastTargetKept)
	if progress.Done {
		r.records.Close(r.book.Key(name))
	}
	return progress, p.deleting, err
}

// hasPendingCreate reports whether a create of the machine's server or NIC may still appear.
func (p *teardownPass) hasPendingCreate() bool {
	return p.sawPending || p.servers.book.HasPending("", p.Identity) || p.NetworkID != "" && p.nics.book.HasPending(p.NetworkID, p.Identity)
}
