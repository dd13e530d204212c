package pools

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A pool can be written in two ways. Its own endpoint has no version, so the last write wins. An
// update of the whole balancer has one, but the role or the API may refuse it.

// A permission is a tenant's to update one balancer, or all of them.
type permission struct {
	engine.Permission
	logOnce sync.Once
	// A balancer's permission also counts, under the balancer's lock, how often in a row its update
	// has been refused for lack of one permission: this one, or the role's.
	lacking  *permission
	refusals int
}

type permissionKey struct{ tenant, balancer string }

// everyBalancer names the role's permission.
const everyBalancer = ""

func (e *Editor) permission(balancer string) *permission {
	return e.Memory.permissions.GetOrSet(permissionKey{e.Tenant, balancer}, &permission{})
}

// mayUpdate reports whether an update of the whole balancer is worth trying.
func (e *Editor) mayUpdate(balancer string) bool {
	return !e.permission(everyBalancer).IsDenied() && !e.permission(balancer).IsDenied()
}

// Update writes back, once, a balancer that was read under its lock, given to [Editor.Observe], and edited.
func (e *Editor) Update(ctx context.Context, try *transport.Try, edited *nlb.Balancer) (*nlb.Balancer, error) {
	name := edited.GetName()
	updated, err := e.API.Replace(ctx, try, edited)
	if transport.MayHaveApplied(err) {
		e.recordLateWrite(name, edited.GetVersion(), edited.TargetPools...)
	}
	if err != nil {
		return nil, err
	}
	e.changeHistory(name, func(h *history) { *h = history{late: h.late} })
	e.Observe(updated)
	e.permission(everyBalancer).Record(true)
	e.permission(name).Record(true)
	e.permission(name).refusals = 0
	return updated, nil
}

// errRefused means that the role or the API takes no update of a balancer, or not this one.
var errRefused = errors.New("the update was refused")

// updateIfAllowed is [Editor.Update] for a caller that can do without. It asks for another attempt
// after a refusal, and returns errRefused once it believes them.
func (e *Editor) updateIfAllowed(ctx context.Context, try *transport.Try, edited *nlb.Balancer) (*nlb.Balancer, error) {
	updated, err := e.Update(transport.WithOptionalAccess(ctx), try, edited)
	own := e.permission(edited.GetName())
	role := e.permission(everyBalancer)
	if errors.Is(err, sentinel.ErrConflict) && own.lacking == role {
		// The role has let this one through.
		own.refusals = 0
	}
	lacking := own
	if engine.IsDenial(err) {
		lacking = role
	} else if !sentinel.IsAny(err, sentinel.ErrInvalid, errors.ErrUnsupported) {
		return updated, err
	}
	if own.lacking != lacking {
		own.lacking = lacking
		own.refusals = 0
	}
	own.refusals++
	if own.refusals < engine.RefusalsToBelieve {
		// The write that follows the refusals still needs its attempts, for a balancer that is PENDING.
		try.AgainUncounted()
		return nil, fmt.Errorf("%w: the update was refused, which may pass: %v", sentinel.ErrUnavailable, err) //nolint:errorlint // It must be retryable.
	}
	// So no update can stop one that is on its way.
	e.changeHistory(edited.GetName(), func(h *history) { h.openVersion = "" })
	return nil, fmt.Errorf("%w: %w", errRefused, err)
}

// Supersede writes a balancer back as it is, if that is allowed: see [Editor.MustUpdate].
func (e *Editor) Supersede(ctx context.Context, try *transport.Try, balancer *nlb.Balancer) (*nlb.Balancer, error) {
	updated, err := e.updateIfAllowed(ctx, try, balancer)
	if errors.Is(err, errRefused) {
		return balancer, nil
	}
	return updated, err
}

// judgeRefusal draws the conclusion from a refused update, and the write of the pool alone that followed it.
func (e *Editor) judgeRefusal(ctx context.Context, balancer string, refusal, poolErr error) {
	own := e.permission(balancer)
	if engine.IsDenial(poolErr) {
		// The role forbids every write. That says nothing about the time when it is mended.
		own.refusals = 0
	}
	if poolErr != nil {
		return
	}
	// So it was the update that was refused, and not the edit.
	own.lacking.Record(false)
	if e.OnFallback != nil {
		own.lacking.logOnce.Do(func() { e.OnFallback(ctx, balancer, refusal.Error()) })
	}
}
