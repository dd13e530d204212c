package conformance

import (
	"context"
	"errors"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/stackit"
)

// patience is how long a backend may take to show a change that it has accepted.
const patience = 2 * time.Minute

// soon reports whether the condition comes true in time.
func (t *scope) soon(condition func() bool) bool { return t.within(patience, condition) }

func (t *scope) within(limit time.Duration, condition func() bool) bool {
	for giveUp := time.Now().Add(limit); !condition(); {
		if time.Now().After(giveUp) {
			return false
		}
		require.NoError(t, batch.Sleep(t.ctx, t.pollInterval()))
	}
	return true
}

// eventually ends the case unless the condition comes true in time.
func (t *scope) eventually(what string, condition func() bool) {
	require.True(t, t.soon(condition), "waited %v for this: %s", patience, what)
}

// persist calls again while the backend is not ready for the call, as a
// controller would. Any other error ends the case.
func (t *scope) persist(call func() error) {
	var err error
	t.soon(func() bool {
		err = call()
		return !errors.Is(err, stackit.ErrNotReady) && !errors.Is(err, stackit.ErrConflict) && !errors.Is(err, stackit.ErrInUse)
	})
	require.NoError(t, err)
}

// A mutation is a call of the client that may change something.
type mutation func() (stackit.Change, error)

// converges makes a call, which must report want. Once the backend shows the
// result, the call must find nothing more to do.
func (t *scope) converges(want stackit.Change, call mutation, shows func() bool) {
	var got stackit.Change
	writes := t.writesOf(func() {
		t.persist(func() (err error) {
			got, err = call()
			return err
		})
	})
	require.Equal(t, want.String(), got.String())
	require.NotEmpty(t, writes, "it reported a change, and sent no write")
	t.eventually("the change shows", shows)
	t.unchanged(call)
}

// unchanged makes a call that must succeed, write nothing and say so.
func (t *scope) unchanged(call mutation) {
	t.writesNothing(func() {
		got, err := call()
		require.NoError(t, err)
		assert.Equal(t, stackit.Unchanged.String(), got.String())
	})
}

// ensure is converges for a method that takes a spec, and shows its result by
// returning it. It returns the first call's resource.
func ensure[S, R any](t *scope, method func(context.Context, S) (*R, stackit.Change, error), spec S, want stackit.Change) (first *R) {
	t.converges(want, func() (stackit.Change, error) {
		r, change, err := method(t.ctx, spec)
		if first == nil {
			first = r
		}
		return change, err
	}, func() bool { return first != nil })
	return first
}

// adopt is unchanged for a method that takes a spec.
func adopt[S, R any](t *scope, method func(context.Context, S) (*R, stackit.Change, error), spec S) (r *R) {
	t.unchanged(func() (change stackit.Change, err error) {
		r, change, err = method(t.ctx, spec)
		return change, err
	})
	return r
}

// refuse calls a method that takes a spec. It must fail before it writes.
func refuse[S, R any](t *scope, method func(context.Context, S) (*R, stackit.Change, error), spec S, sentinels ...error) (err error) {
	t.writesNothing(func() { err = ensureErr(method(t.ctx, spec)) })
	t.fails(err, sentinels...)
	return err
}

// fails ends the case unless err is a *stackit.Error that matches every
// sentinel. Callers delete and create on ErrNotFound, so it must match that only
// if that is asked for.
func (t *scope) fails(err error, sentinels ...error) {
	absence := false
	for _, sentinel := range sentinels {
		require.ErrorIs(t, err, sentinel)
		absence = absence || errors.Is(sentinel, stackit.ErrNotFound)
	}
	assert.ErrorAs(t, err, new(*stackit.Error))
	assert.Equal(t, absence, errors.Is(err, stackit.ErrNotFound), "whether this matches ErrNotFound: %v", err)
}

// errOf and ensureErr drop all of a call's results but the error.
func errOf[V any](_ V, err error) error { return err }

func ensureErr[R any](_ R, _ stackit.Change, err error) error { return err }

// changeOf drops a call's resource.
func changeOf[R any](_ R, change stackit.Change, err error) (stackit.Change, error) {
	return change, err
}
