package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A sweepStage finds the resources of one kind.
type sweepStage struct {
	kind *kind.Kind
	find func(context.Context) (found []*sweepCandidate, isPending bool, err error)
}

// A sweepCandidate is a resource that a sweep selects.
type sweepCandidate struct {
	resource
	SweepItem
	scope       ledger.Scope
	claimant    claimantFunc
	newDeletion func() *engine.Deletion
	// deletion is set once its stage has begun.
	deletion *engine.Deletion
	// isLeftBootVolume is set for one that is selected because an earlier sweep deleted its server.
	isLeftBootVolume bool
}

// A claimantFunc is [engine.Collection.Claimant] for one resource.
type claimantFunc func(ctx context.Context, ignore func(id string) bool) (_ ledger.User, ok bool, _ error)

func claimantOf[R resource](c *engine.Collection[R], r R) claimantFunc {
	return func(ctx context.Context, ignore func(string) bool) (ledger.User, bool, error) {
		return c.Claimant(ctx, r, ignore)
	}
}

// stages puts each kind before those that it can use.
func (p *sweepPlanner) stages() []sweepStage {
	return []sweepStage{
		stageOf(p, p.balancers),
		stageOf(p, p.serversWithNICs),
		stageOf(p, p.nics),
		stageOf(p, p.publicIPs),
		stageOf(p, p.volumes),
		stageOf(p, p.groups),
		stageOf(p, p.networks),
	}
}

func stageOf[R resource](p *sweepPlanner, c *engine.Collection[R]) sweepStage {
	want := p.spec.Labels
	options := engine.DeleteOptions[R]{
		Began:     p.began,
		ReadAt:    p.began,
		Confirm:   func(ctx context.Context, now R) error { return p.confirm(ctx, now) },
		WasListed: c.Kind() != kind.Server,
	}
	if c.Kind() == kind.LoadBalancer {
		want = labels.ForBalancer(want)
		options.Identity = want
	}
	find := func(ctx context.Context) (candidates []*sweepCandidate, isPending bool, err error) {
		found, isPending, err := c.FindWith(ctx, engine.Query{Labels: want}, c.List)
		if err != nil {
			return nil, false, err
		}
		c.ForgetUnlisted(want, found, p.began)
		for _, r := range found {
			s := r.summary()
			candidates = append(candidates, &sweepCandidate{
				resource:    r,
				SweepItem:   SweepItem{Kind: ResourceKind(c.Kind().Name), ID: s.ID, Name: cmp.Or(s.Alias, s.Name)},
				scope:       c.Scope,
				claimant:    claimantOf(c, r),
				newDeletion: func() *engine.Deletion { return c.NewDeletion(r, options) },
			})
		}
		return candidates, isPending, nil
	}
	return sweepStage{c.Kind(), find}
}

func (b *backend) sweep(ctx context.Context, drive engine.Driver, spec SweepSpec) (_ *SweepPlan, done bool, _ error) {
	if _, err := spec.checked(); err != nil {
		return nil, false, err
	}
	var plan *SweepPlan
	var p *sweepPlanner
	isPlanned, err := drive(ctx, func(ctx context.Context) (_ engine.Progress, err error) {
		if b.engine.HasDoubtedCreate(spec.Labels) {
			return engine.Progress{NeedsAnotherPass: true}, nil
		}
		plan, p, err = b.planSweep(ctx, spec)
		return engine.Progress{}, err
	})
	if !isPlanned {
		return plan, false, err
	}
	p.rememberBootVolumes()
	done, err = p.runStages(ctx, drive)
	if ctx.Err() != nil && !done {
		return plan, false, err
	}
	// Nothing depends on a boot volume, so those come last and hold up no stage.
	volumesAreGone, volumeErr := p.removeBootVolumes(ctx, drive)
	if !done || !volumesAreGone {
		return plan, false, errors.Join(err, volumeErr)
	}
	err = errors.Join(append(p.blocked, p.incomplete)...)
	return plan, err == nil, err
}

// runStages deletes kind after kind, and stops at the first that is not done.
func (p *sweepPlanner) runStages(ctx context.Context, drive engine.Driver) (done bool, err error) {
	// What is in use is listed at most once, and only to explain an error.
	usage := sync.OnceValues(func() (sweepUsage, error) { return p.listUsage(ctx, p.searchAllNICs(), true) })
	for _, stage := range p.stages() {
		var passes []engine.Pass
		for _, c := range p.candidates {
			if string(c.Kind) == stage.kind.Name && c.Reason == "" && !c.isLeftBootVolume {
				c.deletion = c.newDeletion()
				passes = append(passes, sweepPass(c.deletion, usage))
			}
		}
		done, err = driveAll(ctx, drive, passes)
		if !done {
			return false, err
		}
	}
	return true, nil
}

// sweepPass adds to ErrInUse what is in a network or has a group, which the API does not say.
func sweepPass(d *engine.Deletion, usage func() (sweepUsage, error)) engine.Pass {
	return func(ctx context.Context) (engine.Progress, error) {
		progress, err := d.Pass(ctx)
		if errors.Is(err, ErrInUse) && (d.Kind() == kind.Network || d.Kind() == kind.SecurityGroup) {
			listed, _ := usage()
			users := listed.users(func(string) bool { return false })[d.ID()]
			if len(users) > 0 {
				err = fmt.Errorf("%s: %w", usedBy(users), err)
			}
		}
		return progress, withResource(d.Kind(), d.ID(), err)
	}
}

// driveAll drives the passes concurrently, and joins their errors.
func driveAll(ctx context.Context, drive engine.Driver, passes []engine.Pass) (allDone bool, _ error) {
	done := make([]bool, len(passes))
	failures := make([]error, len(passes))
	var wg batch.WaitGroup
	for i, pass := range passes {
		wg.Go(func() { done[i], failures[i] = drive(ctx, pass) })
	}
	wg.Wait()
	return !slices.Contains(done, false), errors.Join(failures...)
}
