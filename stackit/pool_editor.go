package stackit

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// gatherEdits is how long a round of pool edits waits for more. Each write sends
// the balancer back to PENDING, so a moment is well spent to save one.
const gatherEdits = 5 * time.Millisecond

// A poolEditor merges concurrent edits of one pool into one write.
type poolEditor struct {
	client *Client
	group  batch.Group[PoolRef, poolEdit, poolOutcome]
}

type poolCall = batch.Call[poolEdit, poolOutcome]

func newPoolEditor(c *Client) *poolEditor {
	e := &poolEditor{client: c}
	e.group.Run = e.run
	return e
}

func (e *poolEditor) edit(ctx context.Context, ref PoolRef, edit poolEdit) (poolOutcome, error) {
	return e.group.Do(ctx, ref, edit, func(ctx context.Context) (func(), error) {
		if err := transport.Sleep(ctx, gatherEdits); err != nil {
			return nil, err
		}
		return e.client.lock(ctx, KindLoadBalancer, ref.LoadBalancer)
	})
}

func (e *poolEditor) run(ctx context.Context, ref PoolRef, calls []*poolCall) {
	r := poolRound{client: e.client, ref: ref, results: map[*poolCall]poolResult{}}
	err := e.client.pipeline.Retry(onBehalfOf(ctx, calls), func(ctx context.Context) error { return r.try(ctx, calls) })
	if errors.Is(err, ErrInvalid) && len(calls) > 1 {
		// One caller's edit, or their sum, is more than the API takes. That must
		// not fail the others.
		e.run(ctx, ref, calls[:len(calls)/2])
		e.run(ctx, ref, calls[len(calls)/2:])
		return
	}
	if err != nil {
		batch.Fail(calls, err)
		return
	}
	for _, call := range batch.Present(calls) {
		call.Reply(r.results[call].poolOutcome, r.results[call].err)
	}
}

// A poolRound is the read-modify-write for one round of edits.
type poolRound struct {
	client  *Client
	ref     PoolRef
	results map[*poolCall]poolResult
	// written holds the edits that the last write was to make, in order.
	written []poolEdit
}

type poolResult struct {
	poolOutcome
	err error
}

var errOverwritten = fmt.Errorf("%w: another writer keeps overwriting the pool", ErrConflict)

func (r *poolRound) try(ctx context.Context, calls []*poolCall) error {
	pool, terminating, err := r.client.readPool(ctx, r.ref)
	if err != nil {
		return err
	}
	have := newPoolState(pool)
	if r.written != nil && r.holds(have) {
		return nil
	}
	want := r.plan(have, batch.Present(calls))
	if want.equal(have) {
		return nil
	}
	if terminating {
		return errTerminating
	}

	err = r.client.nlb.ReplacePool(ctx, r.ref.LoadBalancer, want.onto(pool))
	if isAny(err, ErrNotFound, ErrConflict) {
		// The next read says whether the balancer or the pool is gone, if either is.
		return transport.Again(fmt.Errorf("%w: the write was refused: %v", ErrConflict, err)) //nolint:errorlint // It must not match ErrNotFound.
	}
	if errors.Is(err, ErrInvalid) {
		// That may be how the API refuses a pool that has just gone.
		if _, _, absent := r.client.readPool(ctx, r.ref); errors.Is(absent, ErrNotFound) {
			return absent
		}
	}
	// An exact set is its caller's last word, and is not defended against a later one.
	if err != nil || !slices.ContainsFunc(r.written, func(e poolEdit) bool { return !e.exact }) {
		return err
	}
	if pool, _, err = r.client.readPool(ctx, r.ref); err != nil || r.holds(newPoolState(pool)) {
		return err
	}
	return transport.Again(errOverwritten)
}

// plan applies the calls' edits in order, and notes what each did.
func (r *poolRound) plan(have poolState, calls []*poolCall) poolState {
	want := have.clone()
	r.written = nil
	for _, call := range calls {
		edit := call.Question
		outcome, err := want.apply(edit)
		outcome.changed = outcome.changed || r.results[call].changed
		r.results[call] = poolResult{outcome, err}
		if outcome.keptLast {
			last := newTarget(want.sorted()[0]).IP
			edit.remove = missing([]netip.Addr{last}, edit.remove)
		}
		if err == nil {
			r.written = append(r.written, edit)
		}
	}
	return want
}

// holds reports whether the pool shows the last write's edits.
func (r *poolRound) holds(have poolState) bool {
	replayed := have.clone()
	for _, edit := range r.written {
		replayed.force(edit)
	}
	return replayed.equal(have)
}
