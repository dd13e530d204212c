package pools

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"
)

// An [Edit.Confirm] runs under the balancer's lock, so it delays every other edit of that balancer. If it
// is slow, its edit leaves the round, repeats the Confirm without the lock, and joins a later round.

// confirmTimeout is the least time that a Confirm gets under the lock.
const confirmTimeout = 5 * time.Second

// A slowConfirmError tells a caller that its Confirm, with these arguments, ran out of time.
type slowConfirmError struct {
	networkID string
	addrs     []netip.Addr
}

func (*slowConfirmError) Error() string { return "confirming the targets took too long" }

// confirmRemovals returns the edit with only the removals that its Confirm allows.
func confirmRemovals(ctx context.Context, edit Edit, have state, networkID string) (_ Edit, err error) {
	edit.Remove = slices.DeleteFunc(slices.Clone(edit.Remove), func(addr netip.Addr) bool { return !have.has(addr) })
	if len(edit.Remove) == 0 {
		return edit, nil
	}
	slow := &slowConfirmError{networkID, edit.Remove}
	// This is no deadline, or a request would fail at once rather than begin a pause that outlasts it.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := time.AfterFunc(max(confirmTimeout, edit.confirmTime), func() { cancel(slow) })
	defer timeout.Stop()
	edit.Remove, err = edit.Confirm(ctx, networkID, edit.Remove)
	if err != nil && errors.Is(context.Cause(ctx), slow) {
		return edit, slow
	}
	return edit, err
}

// repeatWithoutLock runs the Confirm until it answers. It returns the edit with a longer timeout, so that
// the Confirm of the next round can finish.
func (e *slowConfirmError) repeatWithoutLock(ctx context.Context, edit Edit) (Edit, error) {
	start := time.Now()
	_, err := edit.Confirm(ctx, e.networkID, e.addrs)
	edit.confirmTime = 2 * max(time.Since(start), edit.confirmTime, confirmTimeout)
	return edit, err
}
