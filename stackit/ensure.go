package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/stackit-machinery/machinery/internal/transport"
)

// A wish is a checked spec, as the find-or-create routine needs it.
type wish[R resource] struct {
	id, name         string
	identity, labels Labels
	// prepare, if set, makes the requests that must precede a create.
	prepare func(context.Context) error
	// create sends one create, with the given labels, and no other request.
	create func(context.Context, Labels) (R, error)
	// compare, if set, notes how a resource differs in fields that cannot change.
	compare func(R, *differences)
	// complete, if set, brings the rest of a new or adopted resource up to date.
	complete func(context.Context, R) (wrote bool, err error)
}

// ensure is the one find-or-create routine.
func (k collection[R]) ensure(ctx context.Context, w wish[R]) (none R, _ Change, _ error) {
	unlock, err := k.lock(ctx, k.kind, k.within+"?"+w.identity.text())
	if err != nil {
		return none, Unchanged, err
	}
	defer unlock()

	var r R
	var created bool
	if w.id != "" {
		r, err = k.get(ctx, w.id)
	} else {
		// Only a create that was refused or never sent is retried, and then from
		// the look-up.
		err = k.pipeline.Retry(ctx, func(ctx context.Context) (err error) {
			r, created, err = k.findOrCreate(ctx, w)
			return err
		})
	}
	if err != nil {
		return none, Unchanged, err
	}
	var relabelled, completed bool
	if !created {
		relabelled, err = k.adopt(ctx, r, w)
	}
	if err == nil && w.complete != nil {
		completed, err = w.complete(ctx, r)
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

func (k collection[R]) findOrCreate(ctx context.Context, w wish[R]) (r R, created bool, err error) {
	r, ok, err := k.findOne(ctx, w.identity)
	if ok || err != nil {
		return r, false, err
	}
	if w.prepare != nil {
		if err := w.prepare(ctx); err != nil {
			return r, false, err
		}
	}
	r, failed := k.createOnce(ctx, w)
	unknown := transport.MayHaveApplied(failed)
	if !unknown && !errors.Is(failed, ErrConflict) {
		return r, failed == nil, failed
	}

	// The create may have arrived, or clashed with another process's.
	r, ok, err = k.findOne(ctx, w.identity)
	switch {
	case ok:
		return r, unknown, nil
	case isAny(err, ErrAmbiguous, ErrSpecMismatch):
		return r, false, err
	case !unknown:
		return r, false, failed
	case ctx.Err() != nil && !errors.Is(failed, ctx.Err()):
		failed = errors.Join(failed, ctx.Err())
	}
	return r, false, transport.Final(fmt.Errorf("%w: %w", ErrOutcomeUnknown, failed))
}

// createOnce sends the create, and keeps the memory of it true throughout.
func (k collection[R]) createOnce(ctx context.Context, w wish[R]) (r R, err error) {
	memory := &k.ledger.creates
	c := &creation{
		scope: k.scope, kind: k.kind, identity: maps.Clone(w.identity),
		summary: summary{name: w.name, within: k.within, labels: w.labels.with(w.identity)},
	}
	memory.begin(c)
	// Deferred, so that a panic in a transport or hook leaves an entry that expires.
	var made summary
	refused := false
	defer func() {
		if refused {
			memory.abandon(c)
		} else {
			memory.settle(c, made, k.createMemory)
		}
	}()
	if r, err = w.create(ctx, w.labels.with(w.identity)); err == nil {
		made = r.summary()
	}
	refused = err != nil && !transport.MayHaveApplied(err)
	return r, err
}

// adopt checks an existing resource against the wish, and brings its labels up to date.
func (k collection[R]) adopt(ctx context.Context, r R, w wish[R]) (wrote bool, err error) {
	s := r.summary()
	if s.deleting {
		return false, fmt.Errorf("%w: %s is being deleted", ErrNotReady, s)
	}
	if err := mismatch(r, w.compare); err != nil {
		return false, err
	}
	// A resource given by ID may lack the identity: it predates labels, or is
	// another's. Labelling it would hand it to whoever collects by those labels.
	lacking := s.labels.lacking(w.labels)
	if len(lacking) == 0 || !s.labels.has(w.identity) || k.label == nil {
		return false, nil
	}
	if err := k.label(ctx, s, lacking); err != nil {
		return false, err
	}
	maps.Copy(s.labels, lacking)
	k.ledger.creates.relabel(subject{k.scope, k.kind, s.id}, s.labels)
	return true, nil
}

// differences lists the fields in which a resource differs from its spec.
type differences []string

// note records a field that both sides state, and state differently.
func note[T comparable](d *differences, field string, have, want T) {
	var unstated T
	if have != unstated && want != unstated && have != want {
		*d = append(*d, fmt.Sprintf("%s is %v, not %v", field, have, want))
	}
}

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
