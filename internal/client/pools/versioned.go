package pools

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A pool can be written in two ways. Its own endpoint has no version, so the last write wins. An
// update of the whole balancer has one, but the role or the API may refuse it.

// refusalMemory is how long a refused update of a balancer is not tried again.
const refusalMemory = time.Hour

// everyBalancer is the key of the role's refusal.
const everyBalancer = ""

// mayUpdate reports whether an update of the whole balancer is worth trying.
func (r *round) mayUpdate() bool {
	isRefused := func(key string) bool {
		refusedAt, ok := r.refusals.Get(key)
		return ok && time.Since(refusedAt) < refusalMemory
	}
	return r.AlwaysVersioned || r.refusal == nil && !isRefused(everyBalancer) && !isRefused(r.ref.LoadBalancer)
}

// A refusal is the answer to an update of the whole balancer that rules such updates out.
type refusal struct {
	// key is everyBalancer, or the name of one.
	key    string
	reason string
}

// send writes the round's pool to a balancer as it was read, and reports whether that had a version.
func (r *round) send(ctx context.Context, try *transport.Try, balancer *nlb.Balancer, pool nlb.Pool, wantsVersion bool) (wasVersioned bool, err error) {
	if r.AlwaysVersioned {
		return true, r.sendVersioned(ctx, try, balancer, pool)
	}
	if wantsVersion && r.mayUpdate() {
		err := r.sendVersioned(transport.WithOptionalAccess(ctx), try, balancer, pool)
		switch {
		case engine.IsDenial(err):
			r.refusal = &refusal{key: everyBalancer, reason: "the role forbids it"}
		case sentinel.IsAny(err, sentinel.ErrInvalid, errors.ErrUnsupported):
			r.refusal = &refusal{key: r.ref.LoadBalancer, reason: err.Error()}
		default:
			return true, err
		}
	}
	err = r.API.ReplacePool(ctx, try, r.ref.LoadBalancer, pool)
	if transport.MayHaveApplied(err) {
		r.recordLateWrite(balancer, pool, false)
	}
	if err == nil && r.refusal != nil {
		// So it was the update that was refused, and not the edit or the whole role.
		r.rememberRefusal(ctx, r.refusal.key, r.ref.LoadBalancer, r.refusal.reason)
	}
	return false, err
}

func (w *writer) rememberRefusal(ctx context.Context, key, balancer, reason string) {
	w.refusalsMu.Lock()
	_, isKnown := w.refusals.Get(key)
	w.refusals.Set(key, time.Now())
	w.refusalsMu.Unlock()
	if !isKnown && w.OnFallback != nil {
		w.OnFallback(ctx, balancer, reason)
	}
}

// sendVersioned remembers a write whose response is lost. That can land for as long as the balancer
// keeps its version, and would undo an edit that needed no write meanwhile. So the next edit writes anyway.
func (r *round) sendVersioned(ctx context.Context, try *transport.Try, balancer *nlb.Balancer, pool nlb.Pool) error {
	edited := *balancer
	edited.TargetPools = slices.Clone(balancer.TargetPools)
	i := slices.IndexFunc(edited.TargetPools, func(p nlb.Pool) bool { return p.GetName() == pool.GetName() })
	edited.TargetPools[i] = pool
	_, err := r.API.Replace(ctx, try, &edited)
	if err == nil {
		r.version = ""
	}
	if transport.MayHaveApplied(err) {
		r.Scope.MarkLostWrite(balancer.GetName(), balancer.GetVersion())
		r.recordLateWrite(balancer, pool, true)
	}
	return err
}
