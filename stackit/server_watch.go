package stackit

import (
	"context"
	"iter"
	"maps"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A WatchSpec says which servers to watch.
type WatchSpec struct {
	// Labels must all be on a server. They are required, so that a variable left unset
	// cannot select a whole project.
	Labels Labels
	// Interval is the time from one list to the next. A list may be moved by less than a poll
	// interval, to share it.
	//
	// If it is zero, it follows [Config.PollInterval]. By default it is 10 s while one watched server
	// is being created or deleted, or this process has just written to one, and 5 s from when
	// several are until none is. Otherwise the watch is idle, and lists every 20 s. The idle
	// watches of a Client or a ClientCache share two lists a second, so more than 40 list less often.
	Interval time.Duration
}

// A ServerEvent is the latest that a watch knows of a server.
type ServerEvent struct {
	// Server has no NICs: see [Client.ListNICs]. It is the receiver's to keep.
	Server *Server
	// Deleted is whether the server is gone. Server is then as it was last seen.
	Deleted bool
}

// WatchServers yields each matching server once, and then each change of its status, power
// status, error message or labels, until ctx ends. One list in each interval serves all
// the servers, and the waits for them too. It fetches no user data.
//
// A server is reported as deleted only when a read by ID finds it gone, so never because of an
// outage or a lagging list. One that has lost a label of the spec is yielded once more, with
// its new labels, and is then no longer watched.
//
// An error is yielded with an empty event, and the watch goes on. Only a bad spec, which is
// [ErrInvalid], ends it. The end of ctx yields no error.
//
// The work is done within the loop, so nothing runs or piles up while the loop's body does. A
// slow loop skips states, and gets each server as it was at most an interval ago. It may miss
// a server that both comes and goes in the meantime.
func (c *Client) WatchServers(ctx context.Context, spec WatchSpec) iter.Seq2[ServerEvent, error] {
	spec.Labels = maps.Clone(spec.Labels)
	return func(yield func(ServerEvent, error) bool) {
		operation := func(do func(context.Context) error) (err error) {
			ctx, end := c.observers.begin(ctx, "WatchServers", describe(kind.Server, labels.String(spec.Labels)))
			defer end(&err)
			return do(ctx)
		}
		invalid := spec.check()
		if invalid != nil {
			yield(ServerEvent{}, operation(func(context.Context) error { return invalid }))
			return
		}
		w, stop := newWatcher(spec, c.servers, c.engine.Timing)
		defer stop()
		for w.awaitWork(ctx) == nil {
			var err error
			if w.needsList() {
				err = operation(w.refresh)
			}
			if err != nil && (ctx.Err() != nil || !yield(ServerEvent{}, err)) {
				return
			}
			event, ok := w.next()
			if ok && (ctx.Err() != nil || !yield(event, nil)) {
				return
			}
		}
	}
}

func (s WatchSpec) check() error {
	var in check.Input
	labels.CheckNotEmpty(&in, "Labels", s.Labels)
	if s.Interval < 0 {
		in.Fail("Interval", "must not be negative")
	}
	return in.Err()
}
