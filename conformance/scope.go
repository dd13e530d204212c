package conformance

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/stackit-machinery/machinery/stackit"
)

// A scope holds the state of one case. It stands in for testing.T, some of
// whose methods cannot be used in a synctest bubble, and implements enough of
// it for testify. Only the case's own goroutine may use it; other goroutines
// may use its ctx and its client.
type scope struct {
	*suite
	// ctx carries a pointer to writes, so that the client's writes are recorded
	// there.
	ctx    context.Context
	client *stackit.Client
	// key distinguishes this scope's resources from the others of the run.
	key    string
	writes writeRecord

	failures []string
	// interrupted is whether the run was stopped before the case ended or failed.
	interrupted bool
	// skipped is whether the case was skipped. note gives the reason, or adds
	// detail to a probe's answer.
	skipped      bool
	note, answer string

	// hasBudget is whether the scope holds a share of the budget. needsCleanup is
	// whether it may have created something.
	hasBudget, needsCleanup bool
	releases                []func()
}

func (s *suite) newScope(key string) *scope {
	t := &scope{suite: s, client: s.client, key: key}
	t.ctx = context.WithValue(s.ctx, writeRecordKey{}, &t.writes)
	return t
}

// An abort is the panic that ends a case, with the failure to record, if any.
type abort struct{ failure string }

// runRecovering calls f and recovers from any panic, which would otherwise
// prevent the clean-up.
func (t *scope) runRecovering(f func(*scope)) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case abort:
			if cause.failure != "" {
				t.Errorf("%s", cause.failure)
			}
		default:
			t.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	f(t)
}

// runToEnd calls f, unless the run has been stopped, and cleans up after it.
func (t *scope) runToEnd(f func(*scope)) {
	if t.ctx.Err() == nil {
		t.runRecovering(f)
	}
	t.interrupted = t.ctx.Err() != nil && len(t.failures) == 0
	t.close()
}

// close deletes what the scope created, and only then releases its share of the
// budget. If that fails it stops the run first, or the next case would create
// more on top of what is left. In a run that was stopped, the final sweep does
// it all at once.
func (t *scope) close() {
	if t.needsCleanup && t.ctx.Err() == nil {
		if _, err := t.client.Sweep(t.ctx, stackit.SweepSpec{Labels: t.labels()}); err != nil {
			t.Errorf("cleaning up: %v", err)
			t.stop(fmt.Errorf("a clean-up failed, so nothing more is created: %w", err))
		}
	}
	for _, release := range slices.Backward(t.releases) {
		release()
	}
}

// Errorf fails the case and lets it go on. Once the run has been stopped every
// call fails, which says nothing about the backend, so nothing is recorded.
func (t *scope) Errorf(format string, args ...any) {
	if t.ctx.Err() == nil {
		t.failures = append(t.failures, fmt.Sprintf(format, args...))
	}
}

// FailNow ends a case that has failed.
func (t *scope) FailNow() { panic(abort{}) }

func (t *scope) fatalf(format string, args ...any) {
	t.Errorf(format, args...)
	t.FailNow()
}

func (t *scope) skip(reason string) {
	t.skipped = true
	t.note = reason
	panic(abort{})
}

// must ends the calling case on an error.
func must[V any](v V, err error) V {
	if err != nil {
		_, file, line, _ := runtime.Caller(1)
		panic(abort{fmt.Sprintf("%s:%d: %v", filepath.Base(file), line, err)})
	}
	return v
}

// labels returns the labels of everything that the scope creates. A case must
// call it before it can create anything, so it also reserves budget and
// registers the clean-up.
func (t *scope) labels() stackit.Labels {
	t.reserveSmallCase()
	t.needsCleanup = true
	return stackit.Labels{suiteLabel: suiteName, runLabel: t.id, scopeLabel: t.key}
}

// identity returns the labels that identify one resource of the scope. One key
// has a "/", as the providers' do.
func (t *scope) identity(name string) stackit.Labels {
	return with(t.labels(), "conformance.test/name", name)
}

// named returns a name that nothing outside the scope has.
func (t *scope) named(name string) string { return "conformance-" + t.id + "-" + t.key + "-" + name }

func with(labels stackit.Labels, key, value string) stackit.Labels {
	more := maps.Clone(labels)
	more[key] = value
	return more
}
