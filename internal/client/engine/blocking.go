package engine

import (
	"context"
	"errors"
	"fmt"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// Block returns the context for a call that waits for the cloud. It ends with the wait's timeout.
func (e *Engine) Block(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(transport.WithBlockingCall(ctx), e.Timing.WaitTimeout)
}

// RideOut runs one step of a blocking call, and repeats it for as long as a rate limit stops it.
// A caller that gave up would only start again, and spend more of the limit.
func (e *Engine) RideOut(ctx context.Context, step func() error) error {
	return e.repeatOn(ctx, sentinel.ErrRateLimited, step)
}

// UntilSettled repeats a step for as long as it returns ErrRace.
func (e *Engine) UntilSettled(ctx context.Context, step func() error) error {
	return e.repeatOn(ctx, ErrRace, step)
}

// repeatOn names the last such error if the time runs out, also during a step.
func (e *Engine) repeatOn(ctx context.Context, passing error, step func() error) error {
	var last error
	for {
		err := step()
		isPassing := errors.Is(err, passing)
		if !isPassing && last != nil && errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("%w, after: %w", err, last)
		}
		if !isPassing || ctx.Err() != nil {
			return err
		}
		last = err
		stopped := batch.Sleep(ctx, max(e.Timing.PollInterval, transport.RetryAfter(err)))
		if stopped != nil {
			return fmt.Errorf("%w, after: %w", stopped, err)
		}
	}
}
