package pools

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/nlb"
	"github.com/stackit-machinery/machinery/internal/sentinel"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A round is the read-modify-write for one batch of edits.
type round struct {
	writer
	ref      Ref
	calls    []*call
	outcomes map[*call]outcome
	// written holds the edits that the last write was to make, in order.
	written []Edit
}

type outcome struct {
	Result
	err error
}

var errOverwritten = fmt.Errorf("%w: another writer keeps overwriting the pool", sentinel.ErrConflict)

func (r *round) attempt(ctx context.Context, try *transport.Try) error {
	pool, balancer, err := read(ctx, r.api, r.ref)
	if err != nil {
		return err
	}
	have := readState(pool)
	if r.written != nil && r.showsWrite(have) {
		return nil
	}
	want, err := r.plan(ctx, have, nlb.NetworkID(balancer))
	if err != nil || want.equal(have) {
		return err
	}
	if nlb.IsTerminating(balancer) {
		return nlb.ErrTerminating
	}

	err = r.api.ReplacePool(ctx, try, r.ref.LoadBalancer, want.applyTo(pool))
	if sentinel.IsAny(err, sentinel.ErrNotFound, sentinel.ErrConflict) {
		// The next read says whether the balancer or the pool is gone, if either is.
		try.Again()
		return fmt.Errorf("%w: the write was refused: %v", sentinel.ErrConflict, err) //nolint:errorlint // It must not match ErrNotFound.
	}
	if errors.Is(err, sentinel.ErrInvalid) {
		// That may be how the API refuses a pool that has just been removed.
		if _, _, readErr := read(ctx, r.api, r.ref); errors.Is(readErr, sentinel.ErrNotFound) {
			return readErr
		}
	}
	// An exact set is not read back: if another writer's came later, that one should win.
	if err != nil || !slices.ContainsFunc(r.written, func(e Edit) bool { return !e.Exact }) {
		return err
	}
	if pool, _, err = read(ctx, r.api, r.ref); err != nil || r.showsWrite(readState(pool)) {
		return err
	}
	try.Again()
	return errOverwritten
}

// plan applies the edits of the callers who are still waiting, in order, and records
// what each did.
func (r *round) plan(ctx context.Context, have state, networkID string) (state, error) {
	inUse := sync.OnceValues(func() ([]netip.Addr, error) { return r.inUse(ctx, networkID) })
	want := have.clone()
	r.written = nil
	for _, c := range batch.Present(r.calls) {
		edit, err := keepOthersAddresses(c.Question, have, networkID, inUse)
		if err != nil {
			return want, err
		}
		o := outcome{Result: Result{Changed: r.outcomes[c].Changed}}
		if edit, o.KeptLast, o.err = want.guardLastTarget(edit); o.err == nil {
			o.Changed = want.apply(edit) || o.Changed
			r.written = append(r.written, edit)
		}
		r.outcomes[c] = o
	}
	return want, nil
}

// keepOthersAddresses returns the edit without the removal of any address that is meant
// in another network, while a NIC in the balancer's own network has it too. Ranges can
// overlap, and the target is then that NIC's.
func keepOthersAddresses(edit Edit, have state, networkID string, inUse func() ([]netip.Addr, error)) (Edit, error) {
	for addr, networks := range edit.Networks {
		if !have.has(addr) || networkID == "" || slices.Contains(networks, networkID) {
			continue
		}
		used, err := inUse()
		if err != nil {
			return edit, err
		}
		if slices.Contains(used, addr) {
			edit = edit.keeping(addr)
		}
	}
	return edit, nil
}

// showsWrite reports whether the pool shows the edits of the last write.
func (r *round) showsWrite(have state) bool {
	replayed := have.clone()
	for _, edit := range r.written {
		replayed.apply(edit)
	}
	return replayed.equal(have)
}
