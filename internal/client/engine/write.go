package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Lock waits for a lock. Requests under the context that it returns have that much less time for
// retries, or the callers of one lock would sit out an outage one after the other.
//
// The keys of a cache share their locks, so a key must have a token before it takes one.
func (e *Engine) Lock(ctx context.Context, key ledger.Key) (locked context.Context, unlock func(), err error) {
	start := time.Now()
	if err := e.pipeline.AwaitToken(ctx, key.Kind()); err != nil {
		return ctx, nil, err
	}
	unlock, err = e.memory.ledger.Lock(ctx, key)
	return transport.WithTimeSpent(ctx, time.Since(start)), unlock, err
}

// Lock is [Engine.Lock] for the resource with the given ID.
func (c *Collection[R]) Lock(ctx context.Context, id string) (locked context.Context, unlock func(), err error) {
	return c.engine.Lock(ctx, c.Scope.Key(id))
}

// A Write is one attempt at a read-modify-write: see [transport.Pipeline.Retry].
type Write func(context.Context, *transport.Try) error

// Modify retries a write under the lock of the resource with the given ID. Meanwhile the
// resources that the write refers to cannot be deleted.
func (c *Collection[R]) Modify(ctx context.Context, id string, uses []ledger.Ref, write Write) error {
	ctx, unlock, err := c.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.engine.requireNoLostDelete(append(c.Scope.ByID(id), uses...)); err != nil {
		return err
	}
	c.engine.keep(uses...)
	claim, release := c.engine.memory.ledger.Claim(uses)
	defer release()
	start := time.Now()
	if err := claim.AwaitDeletes(ctx); err != nil {
		return err
	}
	ctx = transport.WithTimeSpent(ctx, time.Since(start))
	return c.engine.pipeline.Retry(ctx, func(try *transport.Try) error {
		return c.engine.recheckReferences(try, uses, func() error { return write(ctx, try) })
	})
}

// requireNoLostDelete returns ErrNotReady while an earlier delete can still take one of the
// resources, which the cloud may do even once that is attached.
func (e *Engine) requireNoLostDelete(refs []ledger.Ref) error {
	for _, ref := range refs {
		lostAt, _ := e.memory.lostDeletes.Get(ref)
		if time.Since(lostAt) < e.Timing.CreateMemory {
			return fmt.Errorf("%w: a delete of %s %s had no response, and may still be carried out", sentinel.ErrNotReady, ref.Kind().Name, ref.ID())
		}
	}
	return nil
}
