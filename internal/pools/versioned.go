package pools

import (
	"context"
	"errors"
	"slices"

	"github.com/stackit-machinery/machinery/internal/nlb"
	"github.com/stackit-machinery/machinery/internal/sentinel"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// LostWrites remembers the versioned writes whose response was lost. Such a write can land
// for as long as its balancer keeps that version, and would undo the edits made meanwhile. So
// the next edit writes even if it changes nothing, and in the versioned way, whatever the Editor.
type LostWrites interface {
	MarkLostWrite(balancer, version string)
	LostWriteMayLand(balancer, version string) bool
	ForgetLostWrite(balancer string)
}

// send writes one pool of a balancer as it was read.
func (w writer) send(ctx context.Context, try *transport.Try, balancer *nlb.Balancer, pool nlb.Pool, afterLostWrite bool) error {
	if w.versioned || afterLostWrite {
		err := w.sendVersioned(ctx, try, balancer, pool)
		if w.versioned || !sentinel.IsAny(err, sentinel.ErrForbidden, sentinel.ErrInvalid, errors.ErrUnsupported) {
			return err
		}
		// This Editor must not depend on an update that the role or the balancer does not allow.
		w.lost.ForgetLostWrite(balancer.GetName())
	}
	return w.api.ReplacePool(ctx, try, balancer.GetName(), pool)
}

func (w writer) sendVersioned(ctx context.Context, try *transport.Try, balancer *nlb.Balancer, pool nlb.Pool) error {
	balancer.TargetPools[slices.IndexFunc(balancer.TargetPools, func(p nlb.Pool) bool { return p.GetName() == pool.GetName() })] = pool
	_, err := w.api.Replace(ctx, try, balancer)
	if transport.MayHaveApplied(err) {
		w.lost.MarkLostWrite(balancer.GetName(), balancer.GetVersion())
	}
	return err
}
