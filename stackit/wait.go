package stackit

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/transport"
)

// wait calls look until it is done, fails for good, or time is up. Each call but
// the first is to look only after the given pause.
func (c *Client) wait(ctx context.Context, look func(ctx context.Context, pause time.Duration) (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, c.waitTimeout)
	defer cancel()
	var fault error
	for pause := time.Duration(0); ; pause = c.pollInterval {
		done, err := look(ctx, pause)
		switch {
		case done && err == nil:
			return nil
		case ctx.Err() != nil && fault != nil:
			return fmt.Errorf("%w, after: %w", ctx.Err(), fault)
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil && !transport.Transient(err) && !errors.Is(err, context.DeadlineExceeded):
			return err
		}
		fault = err
	}
}

// poll is wait for a look that shares no work.
func (c *Client) poll(ctx context.Context, look func(context.Context) (done bool, err error)) error {
	return c.wait(ctx, func(ctx context.Context, pause time.Duration) (bool, error) {
		if err := transport.Sleep(ctx, pause); err != nil {
			return false, err
		}
		return look(ctx)
	})
}

// maxForgiven is how many looks may miss a resource that was just created.
const maxForgiven = 5

// patience returns a function that reports whether one more look may miss the
// resource, or part of it. Only a resource that this Client has just created is
// forgiven; for any other, a read by ID is trusted.
func (k collection[R]) patience(id string) (forgive func() bool) {
	misses := 0
	return func() bool {
		misses++
		c, ok := k.ledger.creates.get(subject{k.scope, k.kind, id})
		return ok && !c.deleting && misses <= maxForgiven
	}
}

// A slowResource is one that the cloud finishes after accepting it.
type slowResource interface {
	resource
	Ready() bool
	failure() error
}

// waitReady returns a wait for a resource to be ready, or to fail.
func waitReady[R slowResource](k collection[R]) func(context.Context, string) (R, error) {
	return func(ctx context.Context, id string) (none R, _ error) {
		var r R
		forgive := k.patience(id)
		err := k.poll(ctx, func(ctx context.Context) (_ bool, err error) {
			if r, err = k.get(ctx, id); err == nil {
				return r.Ready(), r.failure()
			}
			if errors.Is(err, ErrNotFound) && forgive() {
				return false, nil
			}
			return false, err
		})
		if err != nil {
			return none, err
		}
		return r, nil
	}
}

// waitGone waits for the resource to be absent.
func (k collection[R]) waitGone(ctx context.Context, id string) error {
	vanished := k.vanishing(id)
	return k.poll(ctx, func(ctx context.Context) (bool, error) { return vanished(k.get(ctx, id)) })
}

// vanishing returns a function that interprets the reads of a wait for absence.
// A resource that had failed earlier may well be on its way; one that fails after
// its deletion was seen to begin is not.
func (k collection[R]) vanishing(id string) func(R, error) (bool, error) {
	begun := false
	return func(r R, err error) (bool, error) {
		if err != nil {
			return k.gone(id, err)
		}
		if slow, ok := resource(r).(slowResource); ok && begun {
			return false, slow.failure()
		}
		begun = r.summary().deleting
		return false, nil
	}
}

// gone interprets the error of a read that expects the resource to vanish.
func (k collection[R]) gone(id string, err error) (bool, error) {
	if !errors.Is(err, ErrNotFound) {
		return false, err
	}
	k.ledger.creates.forget(subject{k.scope, k.kind, id})
	return true, nil
}
