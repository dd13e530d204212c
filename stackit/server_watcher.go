package stackit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A watcher is the state of one watch: the servers that it knows, and those yet to be yielded.
type watcher struct {
	spec   WatchSpec
	source *engine.Collection[*Server]
	timing engine.Timing

	servers map[string]*watchedServer
	// queue holds each server that has changed since it was yielded, once.
	queue []*watchedServer
	// deletedAt holds recent deletions, which a lagging list must not undo.
	deletedAt map[string]time.Time
	pace      *watchPace
	// ids holds the keys of servers, for the writers who ask whether a server is watched.
	ids sync.Map
}

type watchedServer struct {
	ServerEvent
	// yielded is what the consumer last got, or nil.
	yielded  *Server
	isQueued bool
	seenAt   time.Time
}

// readLimits bound how long a read by ID can hold up the events of other servers.
var readLimits = transport.Limits{Exchange: 10 * time.Second, Retries: 5 * time.Second}

// newWatcher returns a watcher that hears of this process's writes until stop is called.
func newWatcher(spec WatchSpec, source *engine.Collection[*Server], timing engine.Timing) (w *watcher, stop func()) {
	w = &watcher{
		spec:      spec,
		source:    source,
		timing:    timing,
		servers:   map[string]*watchedServer{},
		deletedAt: map[string]time.Time{},
		pace:      newWatchPace(timing.Scale(spec.Interval), timing, source.IdleBudget()),
	}
	return w, source.OnWrite(func(written engine.Summary) {
		_, isWatched := w.ids.Load(written.ID)
		if isWatched || labels.Contain(written.Labels, spec.Labels) {
			w.pace.wake()
		}
	})
}

// awaitWork returns when there is an event to yield, or it is time to join a round of polls.
func (w *watcher) awaitWork(ctx context.Context) error {
	if len(w.queue) > 0 {
		return ctx.Err()
	}
	return w.pace.await(ctx)
}

func (w *watcher) needsList() bool { return len(w.queue) == 0 || w.pace.untilDue() == 0 }

// refresh lists the servers, and reads by ID those that the list has stopped showing.
func (w *watcher) refresh(ctx context.Context) error {
	listed, err := w.source.Watch(ctx, w.spec.Labels, w.pace.untilDue())
	// Start the interval after the reads by ID. If slow reads used it up, no event would ever be yielded.
	defer w.pace.restart()
	if err != nil {
		return err
	}
	maps.DeleteFunc(w.deletedAt, func(_ string, at time.Time) bool { return time.Since(at) > w.timing.GhostMemory })
	unlisted := maps.Clone(w.servers)
	for _, server := range listed {
		_, isDeleted := w.deletedAt[server.ID]
		if !isDeleted {
			w.record(ServerEvent{Server: server})
			delete(unlisted, server.ID)
		}
	}
	// Skip new servers. Their 404 is checked again for a while, which would hold up the watch.
	maps.DeleteFunc(unlisted, func(id string, s *watchedServer) bool { return w.hasLeft(s) || w.source.Scope.ReadLagLeft(id) > 0 })
	err = w.readUnlisted(ctx, slices.Collect(maps.Values(unlisted)))
	w.queue = slices.DeleteFunc(w.queue, func(s *watchedServer) bool { return !s.isQueued })
	busy := w.countBusy()
	if IsRetryable(err) {
		// A server may be lost, and an idle watch's next turn is far off.
		busy = max(busy, 1)
	}
	w.pace.setBusy(busy)
	return err
}

// countBusy returns the number of servers that are being created or deleted.
func (w *watcher) countBusy() (busy int) {
	for _, s := range w.servers {
		if !w.hasLeft(s) && (s.Server.summary().Creating || s.Server.summary().Deleting) {
			busy++
		}
	}
	return busy
}

// readUnlisted reads servers by ID, a few at a time, starting with those not seen for longest. It stops
// once [engine.MaxFallbackReads] reads have failed or found a server that still matches, since more reads
// are then unlikely to find a deletion.
func (w *watcher) readUnlisted(ctx context.Context, unlisted []*watchedServer) (firstErr error) {
	slices.SortFunc(unlisted, func(a, b *watchedServer) int {
		return cmp.Or(a.seenAt.Compare(b.seenAt), cmp.Compare(a.Server.ID, b.Server.ID))
	})
	readsWithoutNews := 0
	for chunk := range slices.Chunk(unlisted, engine.MaxFallbackReads) {
		servers := make([]*Server, len(chunk))
		errs := make([]error, len(chunk))
		var wg batch.WaitGroup
		for i, s := range chunk {
			wg.Go(func() {
				servers[i], errs[i] = w.source.Reread(transport.WithLimits(ctx, readLimits), s.Server.summary())
			})
		}
		wg.Wait()
		for i, s := range chunk {
			switch {
			case errs[i] == nil:
				w.record(ServerEvent{Server: servers[i]})
			case errors.Is(errs[i], ErrServerNotFound):
				w.deletedAt[s.Server.ID] = time.Now()
				w.record(ServerEvent{Server: s.Server, Deleted: true})
			default:
				s.seenAt = time.Now()
				firstErr = cmp.Or(firstErr, withResource(kind.Server, s.Server.ID, errs[i]))
			}
			if !w.hasLeft(s) {
				readsWithoutNews++
			}
		}
		if readsWithoutNews >= engine.MaxFallbackReads {
			break
		}
	}
	return firstErr
}

// hasLeft reports whether the server is deleted or no longer matches.
func (w *watcher) hasLeft(s *watchedServer) bool {
	return s.Deleted || !labels.Contain(s.Server.Labels, w.spec.Labels)
}

// record notes the latest state of a server, and whether the consumer has yet to get it.
func (w *watcher) record(latest ServerEvent) {
	s := w.servers[latest.Server.ID]
	if s == nil {
		s = &watchedServer{}
		w.servers[latest.Server.ID] = s
		w.ids.Store(latest.Server.ID, struct{}{})
	}
	s.ServerEvent = latest
	s.seenAt = time.Now()
	wasQueued := s.isQueued
	switch {
	case s.yielded != nil:
		s.isQueued = s.Deleted || hasChanged(s.yielded, s.Server)
	case w.hasLeft(s):
		// The consumer never saw this server, so it needs no event.
		s.isQueued = false
		w.forget(s.Server.ID)
	default:
		s.isQueued = true
	}
	if s.isQueued && !wasQueued {
		w.queue = append(w.queue, s)
	}
}

func (w *watcher) forget(id string) {
	delete(w.servers, id)
	w.ids.Delete(id)
}

func hasChanged(a, b *Server) bool {
	return a.Status != b.Status || a.PowerStatus != b.PowerStatus || a.ErrorMessage != b.ErrorMessage || !maps.Equal(a.Labels, b.Labels)
}

// next returns the event that has waited longest, if there is one.
func (w *watcher) next() (ServerEvent, bool) {
	if len(w.queue) == 0 {
		return ServerEvent{}, false
	}
	s := w.queue[0]
	w.queue = w.queue[1:]
	s.isQueued = false
	s.yielded = s.Server
	if w.hasLeft(s) {
		w.forget(s.Server.ID)
	}
	return ServerEvent{Server: s.Server.clone(), Deleted: s.Deleted}, true
}
