package pools

import (
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A write that had no response may land later, and replace the pool. No read can tell that it has
// landed already, as another replica may have written the same. Until it can no longer land, an
// edit that it would undo is made, but does not succeed.

// ErrMayBeUndone is the result of such an edit.
var ErrMayBeUndone = fmt.Errorf("%w: the pool is as it should be, but an earlier write had no response and may still change it", sentinel.ErrOutcomeUnknown)

// Memory is what must outlive a credential. The zero value is ready.
type Memory struct {
	// lateWrites are by pool. They are changed only under the balancer's lock.
	lateWrites ledger.Records[ledger.Key, []lateWrite]
}

type lateWrite struct {
	pool    state
	endedAt time.Time
	// version is empty for a write to the pool's own endpoint.
	version string
}

// lateWrites returns those that may still land on a balancer with the given version.
func (w *writer) lateWrites(ref Ref, version string) []lateWrite {
	writes, _ := w.Memory.lateWrites.Get(ledger.KeyOf(w.Scope, ref))
	return slices.DeleteFunc(slices.Clone(writes), func(late lateWrite) bool {
		return time.Since(late.endedAt) > w.LandingTime || late.version != "" && late.version != version
	})
}

func (w *writer) recordLateWrite(balancer *nlb.Balancer, pool nlb.Pool, wasVersioned bool) {
	ref := Ref{LoadBalancer: balancer.GetName(), Pool: pool.GetName()}
	late := lateWrite{pool: readState(pool), endedAt: time.Now()}
	if wasVersioned {
		late.version = balancer.GetVersion()
	}
	w.Memory.lateWrites.Set(ledger.KeyOf(w.Scope, ref), append(w.lateWrites(ref, balancer.GetVersion()), late))
}

// requireLasting returns ErrMayBeUndone if a write that may still land would undo the edit.
func (w *writer) requireLasting(ref Ref, version string, edit Edit) error {
	undoes := func(late lateWrite) bool { return late.pool.wouldChange(edit) }
	if slices.ContainsFunc(w.lateWrites(ref, version), undoes) {
		return ErrMayBeUndone
	}
	return nil
}

// RequireLasting returns [ErrMayBeUndone] if a write to the pool's own endpoint may still undo an
// edit that was made by other means.
func (e *Editor) RequireLasting(ref Ref, edit Edit) error {
	return e.writer.requireLasting(ref, "", edit)
}
