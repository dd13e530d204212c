package pools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A round is the read-modify-write for one batch of edits.
type round struct {
	*Editor
	ref      Ref
	calls    []*call
	outcomes map[*call]outcome
	// written holds the edits that the last write was to make, in order.
	written []Edit
}

type outcome struct {
	Result
	err error
	// needsNoWrite is whether the outcome stands even if the round's write fails.
	needsNoWrite bool
}

var errOverwritten = fmt.Errorf("%w: another writer keeps overwriting the pool", sentinel.ErrConflict)

// settleTime is the wait before a write that should have had a version is read back. By then a process
// that has read the pool before that write has nearly always sent its own.
const settleTime = 2 * time.Second

func (r *round) attempt(ctx context.Context, try *transport.Try) error {
	pool, balancer, err := r.readSettled(ctx)
	if err != nil {
		return err
	}
	have := readState(pool)
	if r.written != nil && r.isDone(have) {
		return nil
	}
	mustWrite := r.MustUpdate(r.ref.LoadBalancer)
	want := r.plan(have, nlb.NetworkID(balancer), mustWrite)
	if want.equal(have) && !mustWrite {
		return nil
	}
	if nlb.IsTerminating(balancer) {
		return nlb.ErrTerminating
	}

	needsReadBack := false
	if want.equal(have) {
		_, err = r.Supersede(ctx, try, balancer)
	} else {
		needsReadBack, err = r.send(ctx, try, balancer, want.applyTo(pool))
	}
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
	if err != nil || !needsReadBack {
		return err
	}
	return r.readBack(ctx, try)
}

func (r *round) readSettled(ctx context.Context) (nlb.Pool, *nlb.Balancer, error) {
	unseen := r.history(r.ref.LoadBalancer).unseen
	if unseen != nil {
		if err := batch.Sleep(ctx, time.Until(unseen.settledAt)); err != nil {
			return nlb.Pool{}, nil, err
		}
	}
	pool, balancer, err := read(ctx, r.API, r.ref)
	if err == nil {
		r.Observe(balancer)
	}
	return pool, balancer, err
}

// send writes the round's pool to a balancer as it was read.
func (r *round) send(ctx context.Context, try *transport.Try, balancer *nlb.Balancer, pool nlb.Pool) (needsReadBack bool, err error) {
	name := r.ref.LoadBalancer
	if r.AlwaysVersioned {
		_, err = r.Update(ctx, try, withPool(balancer, pool))
		return false, err
	}
	// An exact set has one owner. It needs a version only against updates of the whole balancer.
	keepsOthersTargets := slices.ContainsFunc(r.written, func(e Edit) bool { return !e.Exact })
	needsVersion := keepsOthersTargets || r.Memory.poolWritesKeepVersion.Load()
	var refusal error
	if r.MustUpdate(name) || needsVersion && r.mayUpdate(name) {
		_, err = r.updateIfAllowed(ctx, try, withPool(balancer, pool))
		if !errors.Is(err, errRefused) {
			return false, err
		}
		refusal = err
	}

	err = r.API.ReplacePool(ctx, try, name, pool)
	if refusal != nil {
		r.judgeRefusal(ctx, name, refusal, err)
	}
	if transport.MayHaveApplied(err) {
		r.recordLateWrite(name, "", pool)
	}
	// A gateway may refuse what the API has carried out, so even a refused write is looked for.
	write := &poolWrite{pool: pool, before: balancer}
	if needsVersion && (err == nil || transport.MayHaveApplied(err)) {
		write.settledAt = time.Now().Add(r.Timing.Scale(settleTime))
	}
	r.changeHistory(name, func(h *history) { h.unseen = write })
	return true, err
}

// readBack asks for another attempt if another process has overwritten the last write, or still may.
func (r *round) readBack(ctx context.Context, try *transport.Try) error {
	pool, _, err := r.readSettled(ctx)
	if err != nil || r.isDone(readState(pool)) {
		return err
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

// isDone reports whether the pool shows the edits of the last write, and no update is left to stop.
func (r *round) isDone(have state) bool {
	replayed := have.clone()
	for _, edit := range r.written {
		replayed.apply(edit)
	}
	return replayed.equal(have) && !r.MustUpdate(r.ref.LoadBalancer)
}
