package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Spec describes the resource that [Collection.Ensure] is to return.
type Spec[R any] struct {
	// ID, if set, is the resource to read in place of looking one up or creating it.
	ID string
	// Name finds the resource if there is no Identity.
	Name string
	// Parent is as in a Query.
	Parent string
	// Identity finds the resource.
	Identity labels.Set
	// Labels describe it.
	Labels labels.Set
	// Uses holds every resource that the spec refers to.
	Uses []ledger.Ref
	// Create sends one create with the given labels, and no other request.
	Create func(context.Context, *transport.Try, labels.Set) (R, error)
	// Reconcile brings a resource that may not have been made from this spec up to date, in the
	// cloud and in r. It returns [sentinel.ErrSpecMismatch] if it cannot.
	Reconcile func(ctx context.Context, r R) (wrote bool, err error)

	// The rest is optional.

	// LookUp is used in place of a list.
	LookUp ListFunc[R]
	// Prepare makes the requests that must precede a create.
	Prepare func(context.Context) error
	// Complete makes the requests that must follow one.
	Complete func(context.Context, R) error
	// MustStay is set if deleting the resource would take something of the caller's with it. It
	// is then never withdrawn.
	MustStay bool
	// WillWait is set by a caller that goes on to [Collection.Wait], whose polls look for twins.
	WillWait bool
}

func (s Spec[R]) query() Query {
	if len(s.Identity) == 0 {
		return Query{Name: s.Name, Parent: s.Parent}
	}
	return Query{Labels: s.Identity, Parent: s.Parent}
}

// An identityKey names the lock of those who ensure one resource.
type identityKey struct{ parent, labels, name string }

// An Ensured is a resource, with what [Collection.Ensure] did to it.
type Ensured[R any] struct {
	// Resource is as it is now. It also comes with [sentinel.ErrSpecMismatch].
	Resource R
	// Created is whether the call made it.
	Created bool
	// IsFromSpec is whether the reply to its create proves that.
	IsFromSpec bool
	// Updated is whether the call wrote to it afterwards, or in place of that.
	Updated bool
	// MustWait is whether a caller with [Spec.WillWait] must wait even if it is ready.
	MustWait bool
}

// Ensure is the one find-or-create routine.
func (c *Collection[R]) Ensure(ctx context.Context, spec Spec[R]) (result Ensured[R], err error) {
	q := spec.query()
	ctx, unlock, err := c.engine.Lock(ctx, ledger.KeyOf(c.Scope, identityKey{parent: q.Parent, labels: labels.String(q.Labels), name: q.Name}))
	if err != nil {
		return result, err
	}
	defer unlock()

	var from origin
	if spec.ID != "" {
		result.Resource, err = c.findStored(ctx, spec)
	} else {
		err = c.engine.pipeline.Retry(ctx, func(try *transport.Try) (err error) {
			result.Resource, from, err = c.findOrCreate(ctx, try, spec)
			return err
		})
	}
	if err != nil {
		return result, err
	}
	c.recordNewcomer(result.Resource, spec, from)
	if from == wasCreated && !spec.WillWait {
		result.Resource, from, err = c.lookForTwins(ctx, result.Resource, spec)
		if err != nil {
			return result, err
		}
		c.recordNewcomer(result.Resource, spec, wasFound) // It may be a twin that has won.
	}
	id := c.store.Summarize(result.Resource).ID
	if !spec.WillWait {
		if err := c.engine.requireNoLostDelete(c.Scope.Ref(id)); err != nil {
			return result, err
		}
		c.keepIfReady(result.Resource)
	}
	n, _ := c.newcomer(id)
	result.MustWait = !n.madeAt.IsZero() || c.engine.hasLostDelete(c.Scope.Ref(id))
	result.Created = from != wasFound
	result.IsFromSpec = from == wasCreated
	switch {
	case from != wasCreated:
		result.Updated, err = c.reconcile(ctx, result.Resource, spec)
	case spec.Complete != nil:
		err = spec.Complete(ctx, result.Resource)
	}
	return result, err
}

// recordNewcomer makes the waits for a new resource look for its twins.
func (c *Collection[R]) recordNewcomer(r R, spec Spec[R], from origin) {
	s := c.store.Summarize(r)
	n := newcomer{identity: spec.query(), seenAt: time.Now()}
	n.identity.Labels = maps.Clone(n.identity.Labels)
	if from == wasCreated && !spec.MustStay {
		n.madeAt = time.Now()
	}
	n.isAwaited = from == wasCreated && spec.WillWait
	_, isRecorded := c.newcomer(s.ID)
	wasListed := spec.ID == "" || len(spec.Identity) > 0 && n.identity.matches(s) && !c.mayList.IsDenied()
	if wasListed && !c.store.Kind.NameIsID && !isRecorded && (from == wasCreated || s.Creating) {
		c.engine.memory.newcomers.Set(c.Scope.Ref(s.ID), n)
	}
}

// lookForTwins follows a create. It returns the resource that was made, or the twin that has replaced it.
func (c *Collection[R]) lookForTwins(ctx context.Context, made R, spec Spec[R]) (r R, _ origin, err error) {
	if c.store.Kind.NameIsID {
		return made, wasCreated, nil
	}
	id := c.store.Summarize(made).ID
	listed, err := c.planner.ask(ctx, question[R]{query: spec.query()}, 0)
	if err != nil {
		return r, wasCreated, fmt.Errorf("looking for twins of %s: %w", id, err)
	}
	isTwin := func(other R) bool { return c.store.Summarize(other).ID != id }
	if !slices.ContainsFunc(c.staying(listed), isTwin) {
		return made, wasCreated, nil
	}
	r, ok, err := c.findAndSettle(ctx, spec.query(), c.ListShared)
	switch {
	case !ok:
		return r, wasFound, cmp.Or(err, ErrRace)
	case isTwin(r):
		return r, wasFound, nil
	}
	return made, wasCreated, nil
}

// An origin is how Ensure came by a resource.
type origin int

const (
	wasFound origin = iota
	wasCreated
	// mayHaveBeenCreated is for one that was found after a create had no response. It may
	// still be another process's, made from a different spec.
	mayHaveBeenCreated
)

// findOrCreate is retried, from the look-up, only if its create was refused or not sent.
func (c *Collection[R]) findOrCreate(ctx context.Context, try *transport.Try, spec Spec[R]) (r R, _ origin, err error) {
	list := spec.LookUp
	if list == nil {
		list = c.ListShared
	}
	allLabels := labels.Merge(spec.Labels, spec.Identity)
	lookUp := c.Scope.BeginLookUp(spec.Identity, Summary{Name: spec.Name, Parent: spec.Parent, Labels: allLabels})
	defer lookUp.End()
	r, found, err := c.findAndSettle(ctx, spec.query(), list)
	if found || err != nil {
		return r, wasFound, err
	}
	if c.store.Kind.NameIsID {
		if err := c.engine.requireNoLostDelete(c.Scope.Ref(spec.Name)); err != nil {
			return r, wasFound, err
		}
	}
	if spec.Prepare != nil {
		if err := spec.Prepare(ctx); err != nil {
			return r, wasFound, err
		}
	}
	c.engine.keep(spec.Uses...)
	entry := lookUp.BeginCreate(spec.Uses)
	if entry == nil {
		// Another caller has come first, with a spec that carries this identity.
		try.Again()
		return r, wasFound, ErrCreatePending
	}
	c.forgetDeletion(spec.Name)
	start := time.Now()
	if err := c.awaitDeletes(ctx, &entry.Claim, spec.Uses); err != nil {
		entry.Refused(false)
		return r, wasFound, err
	}
	ctx = transport.WithTimeSpent(ctx, time.Since(start))
	r, createErr := c.createOnce(entry, func() (r R, err error) {
		err = c.engine.recheckReferences(try, spec.Uses, func() (err error) {
			r, err = spec.Create(ctx, try, allLabels)
			return err
		})
		return r, err
	})
	mayHaveArrived := transport.MayHaveApplied(createErr)
	if createErr == nil || mayHaveArrived {
		c.announce(Summary{Labels: allLabels})
	}
	if !mayHaveArrived && !errors.Is(createErr, sentinel.ErrConflict) {
		return r, wasCreated, createErr
	}

	// The create may have arrived, or conflicted with another process's.
	try.Stop()
	r, found, err = c.findAndSettle(ctx, spec.query(), list)
	switch {
	case found && mayHaveArrived && labels.Contain(c.store.Summarize(r).Labels, allLabels):
		return r, mayHaveBeenCreated, nil
	case found || errors.Is(err, sentinel.ErrAmbiguous):
		return r, wasFound, err
	case !mayHaveArrived:
		return r, wasFound, createErr
	case ctx.Err() != nil && !errors.Is(createErr, ctx.Err()):
		createErr = errors.Join(createErr, ctx.Err())
	}
	return r, wasFound, fmt.Errorf("%w: %w", sentinel.ErrOutcomeUnknown, createErr)
}

// HasDoubtedCreate reports whether a gateway has just refused a create of something with the labels.
// It may have been carried out all the same, and lists need not show that yet.
func (e *Engine) HasDoubtedCreate(set labels.Set) bool {
	return slices.ContainsFunc(kind.All(), func(k *kind.Kind) bool { return e.scope(k).HasDoubted(set, e.Timing.ListLag) })
}

// createOnce sends the create, and records its outcome in its entry of the ledger.
func (c *Collection[R]) createOnce(entry *ledger.Create, send func() (R, error)) (r R, err error) {
	// Deferred, so that a panic in a transport or a hook leaves an entry that expires.
	var made Summary
	wasRefused := false
	defer func() {
		if wasRefused {
			entry.Refused(transport.IsFromGateway(err))
		} else {
			entry.End(made)
		}
	}()
	r, err = send()
	if err == nil {
		made = c.store.Summarize(r)
	}
	wasRefused = err != nil && !transport.MayHaveApplied(err)
	return r, err
}

func (c *Collection[R]) reconcile(ctx context.Context, r R, spec Spec[R]) (wrote bool, err error) {
	s := c.store.Summarize(r)
	if s.Deleting {
		return false, fmt.Errorf("%w: %s is being deleted", sentinel.ErrNotReady, s)
	}
	wrote, err = spec.Reconcile(ctx, r)
	if wrote && err == nil {
		c.RecordUpdate(c.store.Summarize(r))
	}
	return wrote, err
}
