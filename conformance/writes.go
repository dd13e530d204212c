package conformance

import (
	"context"
	"net/http"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/stackit"
)

// A writeRecord lists the API calls by which a scope asked for a change.
type writeRecord struct {
	mu    sync.Mutex
	names []string
}

type writeRecordKey struct{}

func (r *writeRecord) add(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.names = append(r.names, name)
}

func (r *writeRecord) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.names)
}

// countingWrites returns the observer with a hook that adds each write to the
// writeRecord in its context.
func countingWrites(observer stackit.Observer) stackit.Observer {
	theirs := observer.AttemptEnd
	observer.AttemptEnd = func(ctx context.Context, a stackit.Attempt) {
		record, ok := ctx.Value(writeRecordKey{}).(*writeRecord)
		if ok && a.Method != http.MethodGet && a.Service != "token" {
			record.add(a.Name)
		}
		if theirs != nil {
			theirs(ctx, a)
		}
	}
	return observer
}

// writesOf returns the writes that f sends through a client.
func (t *scope) writesOf(f func()) []string {
	before := len(t.writes.all())
	f()
	return t.writes.all()[before:]
}

const unwantedWrites = "these writes were sent where none should be"

func (t *scope) writesNothing(f func()) { assert.Empty(t, t.writesOf(f), unwantedWrites) }
