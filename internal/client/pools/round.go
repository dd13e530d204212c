package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A round is the read-modify-write for one batch of edits.
type round struct {
	*writer
	ref      Ref
	calls    []*call
	outcomes map[*call]outcome
	// written holds the edits that the last write was to make, in order.
	written []Edit
	// version is the balancer's as last read. It is empty once the round has changed it.
	version string
	// refusal is set once an update of the whole balancer has been refused.
	refusal *refusal
}

type outcome struct {
	Result
	err error
	// needsNoWrite is whether the outcome stands even if the round's write fails.
	needsNoWrite bool
}

var errOverwritten = fmt.Errorf("%w: another writer keeps overwriting the pool", sentinel.ErrConflict)

func (r *round) attempt(ctx context.Context, try *transport.Try) error {
	pool, balancer, err := read(ctx, r.API, r.ref)
	if err != nil {
		return err
	}
	have := readState(pool)
	r.version = balancer.GetVersion()
	mustWrite := r.Scope.LostWriteMayLand(r.ref.LoadBalancer, balancer.GetVersion()) && r.mayUpdate()
	if r.written != nil && r.showsWrite(have) && !mustWrite {
		return nil
	}
	want := r.plan(have, nlb.NetworkID(balancer), mustWrite)
	if want.equal(have) && !mustWrite {
		return nil
	}
	if nlb.IsTerminating(balancer) {
		return nlb.ErrTerminating
	}

	// An exact set has one owner. If another writer's came later, that one should win.
	keepsOthersTargets := slices.ContainsFunc(r.written, func(e Edit) bool { return !e.Exact })
	wasVersioned, err := r.send(ctx, try, balancer, want.applyTo(pool), keepsOthersTargets || mustWrite)
	if sentinel.IsAny(err, sentinel.ErrNotFound, sentinel.ErrConflict) {
		// The balancer or the pool may be gone. The next attempt's read will say which.
		try.Again()
		return fmt.Errorf("%w: the write was refused: %v", sentinel.ErrConflict, err) //nolint:errorlint // It must not match ErrNotFound.
	}
	if errors.Is(err, sentinel.ErrInvalid) {
		// The API may answer "invalid" for a pool that has just been removed.
		_, _, readErr := read(ctx, r.API, r.ref)
		if errors.Is(readErr, sentinel.ErrNotFound) {
			return readErr
		}
	}
	if err != nil {
		return err
	}
	if wasVersioned || !keepsOthersTargets {
		return nil
	}
	return r.readBack(ctx, try)
}

// readBack asks for another attempt if another process has overwritten the last write.
func (r *round) readBack(ctx context.Context, try *transport.Try) error {
	pool, _, err := read(ctx, r.API, r.ref)
	if err != nil {
		return err
	}
	if r.showsWrite(readState(pool)) {
		return nil
	}
	try.Again()
	return errOverwritten
}

// plan applies the edits of the callers who are still waiting, in order, and records
// what each did.
func (r *round) plan(have state, networkID string, mustWrite bool) state {
	calls := batch.Present(r.calls)
	edits, failures := confirmAll(calls, have, networkID)
	want := have.clone()
	r.written = nil
	for i, c := range calls {
		var o outcome
		o.Changed = r.outcomes[c].Changed // An earlier attempt may have made the change.
		// Skip the edit of a caller who has left, since that caller may already have asked for the opposite.
		o.err = cmp.Or(failures[i], c.Ctx.Err())
		edit := edits[i]
		if o.err == nil {
			edit, o.KeptLast, o.err = want.guardLastTarget(edit)
		}
		if o.err == nil {
			o.Changed = want.apply(edit) || o.Changed
			r.written = append(r.written, edit)
		}
		wasAlreadySo := !o.Changed && !o.KeptLast && !have.wouldChange(edit)
		o.needsNoWrite = o.err != nil || wasAlreadySo && !mustWrite
		r.outcomes[c] = o
	}
	return want
}

// confirmAll returns each call's edit as its Confirm allows it, or that Confirm's error.
func confirmAll(calls []*call, have state, networkID string) ([]Edit, []error) {
	edits := make([]Edit, len(calls))
	failures := make([]error, len(calls))
	var wg batch.WaitGroup
	for i, c := range calls {
		edits[i] = c.Question
		if c.Question.Confirm != nil {
			wg.Go(func() { edits[i], failures[i] = confirmRemovals(c.Ctx, c.Question, have, networkID) })
		}
	}
	wg.Wait()
	return edits, failures
}

// showsWrite reports whether the pool shows the edits of the last write.
func (r *round) showsWrite(have state) bool {
	replayed := have.clone()
	for _, edit := range r.written {
		replayed.apply(edit)
	}
	return replayed.equal(have)
}
