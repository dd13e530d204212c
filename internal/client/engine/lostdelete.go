package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A delete that had no response may be carried out until CreateMemory has passed. A repeat that
// succeeds does not end that: the cloud may ignore the repeat, or give the name to a new resource.

// RecordLostDelete takes note of a delete that had no response.
func (e *Engine) RecordLostDelete(k *kind.Kind, id string) {
	e.memory.lostDeletes.Set(e.scope(k).Ref(id), time.Now())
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
