package conformance

import (
	"context"
	"errors"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/stackit"
)

// pollTimeout is how long a backend may take to show a change that it has accepted.
const pollTimeout = 2 * time.Minute

// poll calls condition until it returns true or pollTimeout has passed, and
// reports whether it returned true.
func (t *scope) poll(condition func() bool) bool { return t.pollFor(pollTimeout, condition) }

// pollFor is like poll, with the given timeout.
func (t *scope) pollFor(limit time.Duration, condition func() bool) bool {
	for giveUp := time.Now().Add(limit); !condition(); {
		if time.Now().After(giveUp) {
			return false
		}
		require.NoError(t, batch.Sleep(t.ctx, t.pollInterval()))
	}
	return true
}

// eventually polls the condition, and fails and ends the case on a timeout.
func (t *scope) eventually(what string, condition func() bool) {
	require.True(t, t.poll(condition), "waited %v for this: %s", pollTimeout, what)
}

// retry repeats call while it returns ErrNotReady, ErrConflict or ErrInUse, as
// a controller would. Any other error, or a timeout, fails and ends the case.
func (t *scope) retry(call func() error) {
	var err error
	t.poll(func() bool {
		err = call()
		return !errors.Is(err, stackit.ErrNotReady) && !errors.Is(err, stackit.ErrConflict) && !errors.Is(err, stackit.ErrInUse)
	})
	require.NoError(t, err)
}

// A mutation is a call of the client that may change something.
type mutation func() (stackit.Change, error)

// converges checks that call reports the change want and sends a write. It then
// polls until shows returns true, and checks that a second call changes
// nothing.
func (t *scope) converges(want stackit.Change, call mutation, shows func() bool) {
	var got stackit.Change
	calls := 0
	writes := t.writesOf(func() {
		t.retry(func() (err error) {
			calls++
			got, err = call()
			return err
		})
	})
	// A call can fail after its write. Its repeat then has nothing left to do.
	wasDoneByFailedCall := calls > 1 && got == stackit.Unchanged
	if !wasDoneByFailedCall {
		require.Equal(t, want.String(), got.String())
	}
	require.NotEmpty(t, writes, "it reported a change, and sent no write")
	t.eventually("the change shows", shows)
	t.unchanged(call)
}

// unchanged checks that call succeeds, sends no write and reports Unchanged.
func (t *scope) unchanged(call mutation) {
	t.writesNothing(func() {
		got, err := call()
		require.NoError(t, err)
		assert.Equal(t, stackit.Unchanged.String(), got.String())
	})
}

// ensure is like converges, for a method that takes a spec and returns the
// resource. It returns the resource from the first call.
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

// ensureUnchanged is like unchanged, for a method that takes a spec. It returns
// the resource.
func ensureUnchanged[S, R any](t *scope, method func(context.Context, S) (*R, stackit.Change, error), spec S) (r *R) {
	t.unchanged(func() (change stackit.Change, err error) {
		r, change, err = method(t.ctx, spec)
		return change, err
	})
	return r
}

// ensureFails checks that a method that takes a spec sends no write and returns
// an error that matches every sentinel. It returns the error.
func ensureFails[S, R any](t *scope, method func(context.Context, S) (*R, stackit.Change, error), spec S, sentinels ...error) (err error) {
	t.writesNothing(func() { err = ensureErr(method(t.ctx, spec)) })
	t.fails(err, sentinels...)
	return err
}

// fails checks that err is a *stackit.Error that matches every sentinel, and
// ends the case if one does not match. Callers delete and create on
// ErrNotFound, so err may match ErrNotFound only if one of the sentinels does.
func (t *scope) fails(err error, sentinels ...error) {
	wantNotFound := false
	for _, sentinel := range sentinels {
		require.ErrorIs(t, err, sentinel)
		t.confirmed.Store(sentinel, true)
		wantNotFound = wantNotFound || errors.Is(sentinel, stackit.ErrNotFound)
	}
	assert.ErrorAs(t, err, new(*stackit.Error))
	assert.Equal(t, wantNotFound, errors.Is(err, stackit.ErrNotFound), "whether this matches ErrNotFound: %v", err)
}

// errOf and ensureErr drop all of a call's results but the error.
func errOf[V any](_ V, err error) error { return err }

func ensureErr[R any](_ R, _ stackit.Change, err error) error { return err }

// changeOf drops a call's resource.
func changeOf[R any](_ R, change stackit.Change, err error) (stackit.Change, error) {
	return change, err
}

// setsAndRemovesLabel checks that UpdateLabels adds a label and takes it away again, and
// leaves the others as they are. read returns the resource's labels.
func (t *scope) setsAndRemovesLabel(resourceKind stackit.ResourceKind, id string, read func() stackit.Labels) {
	const key = "temporary"
	update := func(edit stackit.LabelEdit) mutation {
		return func() (stackit.Change, error) { return t.client.UpdateLabels(t.ctx, resourceKind, id, edit) }
	}
	before := read()
	t.converges(stackit.Updated, update(stackit.LabelEdit{Set: stackit.Labels{key: "yes"}}), func() bool { return read()[key] == "yes" })
	assert.Equal(t, with(before, key, "yes"), read())
	t.converges(stackit.Updated, update(stackit.LabelEdit{Remove: []string{key}}), func() bool { return read()[key] == "" })
	assert.Equal(t, before, read())
}
