package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
)

// A Pass does what can be done now to remove something, and does not wait.
type Pass func(context.Context) (Progress, error)

// Progress is what a Pass has left to do. The zero Progress means that all is gone.
type Progress struct {
	// Deletions are those that the Pass has advanced.
	Deletions []*Deletion
	// NeedsAnotherPass is whether there is more to do even once those are gone.
	NeedsAnotherPass bool
}

func (p Progress) isDone() bool {
	return !p.NeedsAnotherPass && !slices.ContainsFunc(p.Deletions, func(d *Deletion) bool { return !d.isGone })
}

// Pass is the Pass that removes this one resource.
func (d *Deletion) Pass(ctx context.Context) (Progress, error) {
	return Progress{Deletions: []*Deletion{d}}, d.Advance(ctx)
}

// A Driver is [Engine.Step] or [Engine.Finish].
type Driver func(context.Context, Pass) (done bool, err error)

// Step makes one pass, for a caller that will call again.
func (e *Engine) Step(ctx context.Context, pass Pass) (done bool, err error) {
	progress, err := pass(ctx)
	if err != nil || progress.NeedsAnotherPass {
		return false, err
	}
	// What was deleted last is the slowest to go, so its read may save the others.
	for _, d := range slices.Backward(progress.Deletions) {
		if d.isStale {
			d.target.isUrgent = true
			err = d.poll(ctx, 0)
		}
		if err != nil && !errors.Is(err, errListBroken) {
			return false, err
		}
		if !d.isGone {
			return false, nil
		}
	}
	return true, nil
}

// Finish makes passes until all is gone, a pass fails, or the wait's timeout passes.
func (e *Engine) Finish(ctx context.Context, pass Pass) (done bool, err error) {
	ctx, cancel := e.Block(ctx)
	defer cancel()
	var awaited []*Deletion
	for {
		var progress Progress
		err := e.RideOut(ctx, func() (err error) {
			progress, err = pass(ctx)
			return err
		})
		if err == nil && !progress.isDone() {
			awaited = progress.Deletions
			err = e.awaitChange(ctx, awaited)
		}
		if err != nil {
			return false, withLastState(err, awaited)
		}
		if progress.isDone() {
			return true, nil
		}
	}
}

// awaitChange returns once all the resources are gone, or one needs another attempt. If there is
// none to poll, it pauses for one interval.
func (e *Engine) awaitChange(ctx context.Context, deletions []*Deletion) error {
	if len(deletions) == 0 || slices.ContainsFunc(deletions, (*Deletion).IsDue) {
		if err := batch.Sleep(ctx, e.Timing.PollInterval); err != nil {
			return fmt.Errorf("waiting for the cloud to catch up: %w", err)
		}
		return nil
	}
	for _, d := range deletions {
		d.target.expect(e, work{kind: d.kind, isDeletion: true}, d.sentAt)
		err := e.repeat(ctx, d.target, func(ctx context.Context, delay time.Duration) (bool, error) {
			err := d.poll(ctx, delay)
			return d.isGone || d.IsDue(), err
		})
		if err != nil || !d.isGone {
			return err
		}
		d.target.schedule.finish()
	}
	return nil
}

// withLastState adds to a timeout what was being waited for.
func withLastState(err error, awaited []*Deletion) error {
	i := slices.IndexFunc(awaited, func(d *Deletion) bool { return !d.isGone })
	if i < 0 || !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	d := awaited[i]
	return fmt.Errorf("%s %s was last seen %s: %w", d.kind.Name, d.last, d.state(), err)
}
