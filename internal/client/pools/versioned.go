package pools

import (
	"context"
	"slices"

	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// LostWrites remembers the versioned writes whose response was lost. The API can still apply such a write
// until the balancer's version changes, which could undo a later edit that found nothing to change. So the
// next edit always writes, to change the version.
type LostWrites interface {
	MarkLostWrite(balancer, version string)
	LostWriteMayLand(balancer, version string) bool
}

// send writes one pool of a balancer as it was read.
func (w writer) send(ctx context.Context, try *transport.Try, balancer *nlb.Balancer, pool nlb.Pool) error {
	if w.lost == nil {
		return w.api.ReplacePool(ctx, try, balancer.GetName(), pool)
	}
	i := slices.IndexFunc(balancer.TargetPools, func(p nlb.Pool) bool { return p.GetName() == pool.GetName() })
	balancer.TargetPools[i] = pool
	_, err := w.api.Replace(ctx, try, balancer)
	if transport.MayHaveApplied(err) {
		w.lost.MarkLostWrite(balancer.GetName(), balancer.GetVersion())
	}
	return err
}
