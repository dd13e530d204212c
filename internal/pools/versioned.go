package pools

import (
	"context"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/internal/nlb"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// LostWrites remembers the versioned writes whose response was lost. Such a write can land
// for as long as its balancer keeps that version, and would undo an edit that needed no write
// meanwhile. So the next edit writes anyway. The zero LostWrites is ready.
type LostWrites struct {
	// versions holds a version by the name of its balancer.
	versions sync.Map
}

// mayLand reports whether a lost write can still change the balancer. A nil LostWrites has none.
func (l *LostWrites) mayLand(balancer *nlb.Balancer) bool {
	if l == nil {
		return false
	}
	version, ok := l.versions.Load(balancer.GetName())
	if ok && version != balancer.GetVersion() {
		l.versions.Delete(balancer.GetName())
	}
	return ok && version == balancer.GetVersion()
}

// send writes one pool of a balancer as it was read.
func (w writer) send(ctx context.Context, try *transport.Try, balancer *nlb.Balancer, pool nlb.Pool) error {
	if w.lost == nil {
		return w.api.ReplacePool(ctx, try, balancer.GetName(), pool)
	}
	balancer.TargetPools[slices.IndexFunc(balancer.TargetPools, func(p nlb.Pool) bool { return p.GetName() == pool.GetName() })] = pool
	_, err := w.api.Replace(ctx, try, balancer)
	if transport.MayHaveApplied(err) {
		w.lost.versions.Store(balancer.GetName(), balancer.GetVersion())
	}
	return err
}
