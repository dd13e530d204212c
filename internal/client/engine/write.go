package engine

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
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
	err = e.pipeline.AwaitOthers(ctx, func(ctx context.Context) (err error) {
		unlock, err = e.memory.ledger.Lock(ctx, key)
		return err
	})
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
	// A key that cannot get a token must claim nothing.
	start := time.Now()
	if err := c.engine.pipeline.AwaitToken(ctx, c.store.Kind); err != nil {
		return err
	}
	c.engine.keep(uses...)
	claim, release := c.engine.memory.ledger.Claim(uses)
	defer release()
	// This precedes the lock, or a delete that hangs would hold up every write to the resource.
	if err := c.awaitDeletes(ctx, claim, uses); err != nil {
		return err
	}
	ctx, unlock, err := c.Lock(transport.WithTimeSpent(ctx, time.Since(start)), id)
	if err != nil {
		return err
	}
	defer unlock()
	if err := c.engine.requireNoLostDelete(c.Scope.Ref(id)); err != nil {
		return err
	}
	return c.engine.pipeline.Retry(ctx, func(try *transport.Try) error {
		return c.engine.recheckReferences(try, uses, func() error { return write(ctx, try) })
	})
}

// awaitDeletes waits for the deletes that came before a claim. It then returns ErrNotReady if
// a delete without a response can still take something that the claim is for.
func (c *Collection[R]) awaitDeletes(ctx context.Context, claim *ledger.Claim, uses []ledger.Ref) error {
	if err := c.engine.pipeline.AwaitOthers(ctx, claim.AwaitDeletes); err != nil {
		return err
	}
	for _, ref := range uses {
		err := c.engine.requireNoLostDelete(ref)
		if ref.Alias() != "" {
			err = c.engine.requireNoLostDeleteOfAlias(ctx, ref)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
