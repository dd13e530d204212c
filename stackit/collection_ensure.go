package stackit

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// An ensureRequest is a checked spec, in the form that ensure needs.
type ensureRequest[R resource] struct {
	// id, if set, is the resource to read in place of looking one up or creating it.
	id   string
	name string
	// parent is as in query.
	parent string
	// identity is empty for a resource that is found by its name.
	identity, labels Labels
	// uses holds the resources that must not be deleted while this one is being created.
	uses []ledger.Key

	// lookUp, if set, is used in place of the store's list.
	lookUp listFunc[R]
	// prepare, if set, makes the requests that must precede a create.
	prepare func(context.Context) error
	// create sends one create with the given labels, and no other request.
	create func(context.Context, *transport.Try, Labels) (R, error)
	// compare, if set, records how a resource differs in fields that cannot change.
	compare func(R, *differences)
	// addLabels, if set, adds labels to an existing resource. setLabels then updates its copy.
	addLabels func(ctx context.Context, id string, set labels.Set) error
	setLabels func(R, Labels)
	// complete, if set, brings the rest of a new or an existing resource up to date.
	complete func(context.Context, R) (wrote bool, err error)
}

func (r ensureRequest[R]) query() query {
	if len(r.identity) == 0 {
		return query{name: r.name, parent: r.parent}
	}
	return query{labels: r.identity, parent: r.parent}
}

// ensure is the one find-or-create routine.
func (c collection[R]) ensure(ctx context.Context, req ensureRequest[R]) (none R, _ Change, _ error) {
	unlock, err := c.book.Lock(ctx, req.parent+"?"+labels.String(req.identity)+"?"+req.query().name)
	if err != nil {
		return none, Unchanged, err
	}
	defer unlock()

	var r R
	var created bool
	if req.id != "" {
		r, err = c.get(ctx, req.id)
	} else {
		err = c.retrier.Retry(ctx, func(try *transport.Try) (err error) {
			r, created, err = c.findOrCreate(ctx, try, req)
			return err
		})
	}
	if err != nil {
		return none, Unchanged, err
	}
	var relabelled, completed bool
	if !created {
		relabelled, err = c.adopt(ctx, r, req)
	}
	if err == nil && req.complete != nil {
		completed, err = req.complete(ctx, r)
	}
	switch {
	case err != nil:
		return none, Unchanged, err
	case created:
		return r, Created, nil
	case relabelled || completed:
		return r, Updated, nil
	}
	return r, Unchanged, nil
}

// findOrCreate is retried, from the look-up, only if its create was refused or not sent.
func (c collection[R]) findOrCreate(ctx context.Context, try *transport.Try, req ensureRequest[R]) (r R, created bool, err error) {
	q, list := req.query(), req.lookUp
	if list == nil {
		list = c.list
	}
	all := labels.Merge(req.labels, req.identity)
	lookUp := c.book.BeginLookUp(req.identity, ledger.Summary{Name: req.name, Parent: req.parent, Labels: all})
	defer lookUp.End()
	r, ok, err := c.findOne(ctx, q, list)
	if ok || err != nil {
		return r, false, err
	}
	if req.prepare != nil {
		if err := req.prepare(ctx); err != nil {
			return r, false, err
		}
	}
	entry := lookUp.BeginCreate(req.uses)
	if entry == nil {
		// Another caller has come first, with a spec that carries this identity.
		try.Again()
		return r, false, errCreatePending
	}
	r, createErr := createOnce(ctx, entry, func() (R, error) { return req.create(ctx, try, all) })
	unknown := transport.MayHaveApplied(createErr)
	if !unknown && !errors.Is(createErr, ErrConflict) {
		return r, createErr == nil, createErr
	}

	// The create may have arrived, or conflicted with another process's.
	try.Stop()
	r, ok, err = c.findOne(ctx, q, list)
	switch {
	case ok && unknown:
		// It may still be another process's, made from a different spec.
		return r, labels.Contain(r.summary().Labels, all), mismatch(r, req.compare)
	case ok:
		return r, false, nil
	case sentinel.IsAny(err, ErrAmbiguous, ErrSpecMismatch):
		return r, false, err
	case !unknown:
		return r, false, createErr
	case ctx.Err() != nil && !errors.Is(createErr, ctx.Err()):
		createErr = errors.Join(createErr, ctx.Err())
	}
	return r, false, fmt.Errorf("%w: %w", ErrOutcomeUnknown, createErr)
}

// createOnce sends the create, and records its outcome in its entry of the ledger.
func createOnce[R resource](ctx context.Context, entry *ledger.Create, send func() (R, error)) (r R, err error) {
	if err := entry.AwaitDeletes(ctx); err != nil {
		entry.Refused()
		return r, err
	}
	// Deferred, so that a panic in a transport or a hook leaves an entry that expires.
	var made ledger.Summary
	refused := false
	defer func() {
		if refused {
			entry.Refused()
		} else {
			entry.End(made)
		}
	}()
	if r, err = send(); err == nil {
		made = r.summary()
	}
	refused = err != nil && !transport.MayHaveApplied(err)
	return r, err
}

// adopt compares an existing resource with the request, and brings its labels up to date.
func (c collection[R]) adopt(ctx context.Context, r R, req ensureRequest[R]) (wrote bool, err error) {
	s := r.summary()
	if s.Deleting {
		return false, fmt.Errorf("%w: %s is being deleted", ErrNotReady, s)
	}
	if err := mismatch(r, req.compare); err != nil {
		return false, err
	}
	// A resource given by ID may lack the identity: it predates labels, or is someone
	// else's. Labelling it would hand it to whoever deletes by those labels.
	toAdd := labels.Missing(s.Labels, req.labels)
	if len(toAdd) == 0 || !s.HasIdentity(req.identity, req.name) || req.addLabels == nil {
		return false, nil
	}
	if err := req.addLabels(ctx, s.ID, toAdd); err != nil {
		return false, err
	}
	all := labels.Merge(s.Labels, toAdd)
	req.setLabels(r, all)
	c.book.Relabel(s.ID, all)
	return true, nil
}

// differences lists the fields in which a resource differs from its spec.
type differences []string

// compareField records a field that is set on both sides, to different values.
func compareField[T comparable](d *differences, field string, have, want T) {
	var unset T
	if have != unset && want != unset && have != want {
		*d = append(*d, fmt.Sprintf("%s is %v, not %v", field, have, want))
	}
}

// mismatch returns ErrSpecMismatch if compare, which may be nil, finds a difference.
func mismatch[R resource](r R, compare func(R, *differences)) error {
	var d differences
	if compare != nil {
		compare(r, &d)
	}
	if len(d) == 0 {
		return nil
	}
	return fmt.Errorf("%w: %s: %s", ErrSpecMismatch, r.summary(), strings.Join(d, "; "))
}
