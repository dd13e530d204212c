package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A delete that had no response may be carried out until CreateMemory has passed. A repeat that
// succeeds proves nothing: the cloud may ignore the repeat, or give the name to a new resource.

// TrackDelete calls send, which deletes the resource with the given ID, and remembers it if an attempt was lost.
func (e *Engine) TrackDelete(ctx context.Context, k *kind.Kind, id string, send func(context.Context) error) error {
	ctx = transport.WithOwnTally(ctx)
	err := send(ctx)
	if transport.TallyOf(ctx).HasLostDelete() {
		e.memory.lostDeletes.Set(e.scope(k).Ref(id), time.Now())
	}
	return err
}

// clearLostDeleteIfGoing follows a delete that has succeeded. An earlier, lost one can do no harm
// once a read shows that the resource is going.
func (c *Collection[R]) clearLostDeleteIfGoing(ctx context.Context, known Summary) {
	ref := c.Scope.Ref(known.ID)
	if c.store.Kind.NameIsID || !c.engine.hasLostDelete(ref) {
		return
	}
	// The read gets no time for retries, since the caller does not depend on it and the record expires.
	ctx = transport.WithTimeSpent(ctx, c.engine.Timing.WaitTimeout)
	r, err := c.getCurrent(transport.WithOptionalAccess(ctx), known)
	if c.isNotFound(err) || err == nil && c.store.Summarize(r).Deleting {
		c.engine.memory.lostDeletes.Delete(ref)
	}
}

// RequireNoLostDelete returns ErrNotReady while an earlier delete can still take the resource.
func (e *Engine) RequireNoLostDelete(k *kind.Kind, id string) error {
	return e.requireNoLostDelete(e.scope(k).Ref(id))
}

func (e *Engine) requireNoLostDelete(ref ledger.Ref) error {
	if e.hasLostDelete(ref) {
		return errLostDelete(ref)
	}
	return nil
}

func (e *Engine) hasLostDelete(ref ledger.Ref) bool {
	lostAt, _ := e.memory.lostDeletes.Get(ref)
	return time.Since(lostAt) < e.Timing.CreateMemory
}

// requireNoLostDeleteOfAlias reads what such deletes of that kind were for, as they know only an ID.
func (e *Engine) requireNoLostDeleteOfAlias(ctx context.Context, alias ledger.Ref) error {
	mayStillLand := func(ref ledger.Ref, lostAt time.Time) bool {
		return e.scope(alias.Kind()).Has(ref) && time.Since(lostAt) < e.Timing.CreateMemory
	}
	for _, ref := range e.memory.lostDeletes.KeysFunc(mayStillLand) {
		now, isAllowed, err := IfAllowed(ctx, func(ctx context.Context) (Summary, error) { return e.readers[ref.Kind()](ctx, ref.ID()) })
		if err != nil && !errors.Is(err, ref.Kind().NotFound) {
			return err
		}
		if !isAllowed || now.Alias == alias.Alias() {
			return errLostDelete(ref)
		}
	}
	return nil
}

func errLostDelete(ref ledger.Ref) error {
	return fmt.Errorf("%w: a delete of %s %s had no response, and may still be carried out", sentinel.ErrNotReady, ref.Kind().Name, ref.ID())
}
