package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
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
		result.Resource, err = c.Get(ctx, spec.ID)
	} else {
		err = c.engine.pipeline.Retry(ctx, func(try *transport.Try) (err error) {
			result.Resource, from, err = c.findOrCreate(ctx, try, spec)
			return err
		})
	}
	result.Created = from != wasFound
	result.IsFromSpec = from == wasCreated
	switch {
	case err != nil:
	case from != wasCreated:
		result.Updated, err = c.reconcile(ctx, result.Resource, spec)
	case spec.Complete != nil:
		err = spec.Complete(ctx, result.Resource)
	}
	return result, err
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
	r, found, err := c.findOne(ctx, spec.query(), list)
	if found || err != nil {
		return r, wasFound, err
	}
	if spec.Prepare != nil {
		if err := spec.Prepare(ctx); err != nil {
			return r, wasFound, err
		}
	}
	entry := lookUp.BeginCreate(spec.Uses)
	if entry == nil {
		// Another caller has come first, with a spec that carries this identity.
		try.Again()
		return r, wasFound, ErrCreatePending
	}
	c.forgetDeletion(spec.Name)
	start := time.Now()
	if err := entry.AwaitDeletes(ctx); err != nil {
		entry.Refused()
		return r, wasFound, err
	}
	ctx = transport.WithTimeSpent(ctx, time.Since(start))
	r, createErr := c.createOnce(entry, func() (R, error) { return spec.Create(ctx, try, allLabels) })
	mayHaveArrived := transport.MayHaveApplied(createErr)
	if !mayHaveArrived && !errors.Is(createErr, sentinel.ErrConflict) {
		return r, wasCreated, createErr
	}

	// The create may have arrived, or conflicted with another process's.
	try.Stop()
	r, found, err = c.findOne(ctx, spec.query(), list)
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

// createOnce sends the create, and records its outcome in its entry of the ledger.
func (c *Collection[R]) createOnce(entry *ledger.Create, send func() (R, error)) (r R, err error) {
	// Deferred, so that a panic in a transport or a hook leaves an entry that expires.
	var made Summary
	wasRefused := false
	defer func() {
		if wasRefused {
			entry.Refused()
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
		c.Scope.RecordUpdate(c.store.Summarize(r))
	}
	return wrote, err
}
