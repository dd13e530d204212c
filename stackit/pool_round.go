package stackit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/transport"
)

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
	pool, balancer, err := r.client.readPool(ctx, r.ref)
	if err != nil {
		return err
	}
	have := newPoolState(pool)
	if r.written != nil && r.holds(have) {
		return nil
	}
	calls = batch.Present(calls)
	if err := r.spareNamesakes(ctx, have, balancer.NetworkID, calls); err != nil {
		return err
	}
	want := r.plan(have, calls)
	if want.equal(have) {
		return nil
	}
	if balancer.summary().deleting {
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

// spareNamesakes drops from the edits each address that is to go because a NIC in
// another network has it, while a NIC in the balancer's own has it too. Ranges
// can overlap, and the target is then the latter's.
func (r *poolRound) spareNamesakes(ctx context.Context, have poolState, networkID string, calls []*poolCall) error {
	local := sync.OnceValues(func() ([]*NIC, error) { return r.client.listNICs(ctx, NICFilter{NetworkID: networkID}) })
	for _, call := range calls {
		edit := &call.Question
		for addr, networks := range edit.networks {
			if _, isTarget := have.targets[addr.String()]; !isTarget || networkID == "" || slices.Contains(networks, networkID) {
				continue
			}
			nics, err := local()
			if ignoreAbsent(err) != nil {
				return err
			}
			if slices.ContainsFunc(nics, func(n *NIC) bool { return n.ServerID != "" && slices.Contains(n.addresses(), addr) }) {
				edit.spare(addr)
			}
		}
	}
	return nil
}

// plan applies the calls' edits in order, and notes what each did.
func (r *poolRound) plan(have poolState, calls []*poolCall) poolState {
	want := have.clone()
	r.written = nil
	for _, call := range calls {
		edit := call.Question
		outcome, err := want.apply(&edit)
		outcome.changed = outcome.changed || r.results[call].changed
		r.results[call] = poolResult{outcome, err}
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
