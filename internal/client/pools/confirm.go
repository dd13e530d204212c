package pools

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"
)

// An [Edit.Confirm] holds up every other edit of the balancer. If it is slow, its edit leaves
// the round, waits the trouble out alone, and joins a later one.

// confirmTimeout is the least time that a Confirm gets under the lock.
const confirmTimeout = 5 * time.Second

// A slowConfirmError tells a caller that its Confirm, with these arguments, ran out of time.
type slowConfirmError struct {
	networkID string
	addrs     []netip.Addr
}

func (*slowConfirmError) Error() string { return "confirming the targets took too long" }

// confirmed returns the edit with only the removals that its Confirm allows.
func confirmed(ctx context.Context, edit Edit, have state, networkID string) (_ Edit, err error) {
	edit.Remove = slices.DeleteFunc(slices.Clone(edit.Remove), func(addr netip.Addr) bool { return !have.has(addr) })
	if len(edit.Remove) == 0 {
		return edit, nil
	}
	slow := &slowConfirmError{networkID, edit.Remove}
	ctx, cancel := context.WithTimeoutCause(ctx, max(confirmTimeout, edit.confirmTime), slow)
	defer cancel()
	edit.Remove, err = edit.Confirm(ctx, networkID, edit.Remove)
	if err != nil && errors.Is(context.Cause(ctx), slow) {
		return edit, slow
	}
	return edit, err
}

// waitOut repeats the Confirm without the lock, and returns the edit with time enough for another.
func (e *slowConfirmError) waitOut(ctx context.Context, edit Edit) (Edit, error) {
	start := time.Now()
	_, err := edit.Confirm(ctx, e.networkID, e.addrs)
	edit.confirmTime = 2 * max(time.Since(start), edit.confirmTime, confirmTimeout)
	return edit, err
}
