package stackit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A watcher is the state of one watch: the servers that it knows, and those yet to be yielded.
type watcher struct {
	spec   WatchSpec
	source *engine.Collection[*Server]
	timing engine.Timing

	servers map[string]*watched
	// queue holds each server that has changed since it was yielded, once.
	queue []*watched
	// deletedAt holds recent deletions, which a lagging list must not undo.
	deletedAt map[string]time.Time
	// refreshedAt is when the last refresh ended, whatever its outcome.
	refreshedAt time.Time
	// polls is the default interval from then, in poll intervals.
	polls int
}

type watched struct {
	ServerEvent
	// yielded is what the consumer last got, or nil.
	yielded  *Server
	isQueued bool
	seenAt   time.Time
}

const (
	// The default interval, in poll intervals, while no server is being created or deleted, while
	// one is, and once several are. A list for one server saves no request, so it is made less often.
	idlePolls  = 4
	lonePolls  = 2
	fleetPolls = 1
	// confirmTimeout is how long a read by ID can hold up the events of other servers.
	confirmTimeout = 10 * time.Second
)

func newWatcher(spec WatchSpec, source *engine.Collection[*Server], timing engine.Timing) *watcher {
	spec.Interval = timing.Scale(spec.Interval)
	return &watcher{
		spec:      spec,
		source:    source,
		timing:    timing,
		servers:   map[string]*watched{},
		deletedAt: map[string]time.Time{},
		polls:     idlePolls,
	}
}

func (w *watcher) interval() time.Duration {
	return cmp.Or(w.spec.Interval, time.Duration(w.polls)*w.timing.PollInterval)
}

// untilDue returns how long it is until the next list is due.
func (w *watcher) untilDue() time.Duration {
	return max(0, time.Until(w.refreshedAt.Add(w.interval())))
}

// awaitWork returns when there is an event to yield, or it is time to join a round of polls.
func (w *watcher) awaitWork(ctx context.Context) error {
	if len(w.queue) > 0 {
		return ctx.Err()
	}
	// A round starts within a poll interval, which is too late for a watch with a shorter one.
	lead := w.timing.PollInterval
	if lead <= w.interval() {
		return batch.Sleep(ctx, w.untilDue()-lead)
	}
	return batch.Sleep(ctx, w.untilDue())
}

func (w *watcher) needsList() bool { return len(w.queue) == 0 || w.untilDue() == 0 }

// refresh lists the servers, and reads by ID those that the list has stopped showing.
func (w *watcher) refresh(ctx context.Context) error {
	listed, err := w.source.Watch(ctx, w.spec.Labels, w.untilDue())
	// The interval starts after the reads too, or slow ones would leave no time to yield.
	defer func() { w.refreshedAt = time.Now() }()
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
	// The 404 of a new server would hold up the watch until it could be believed.
	maps.DeleteFunc(unlisted, func(id string, s *watched) bool { return w.hasLeft(s) || w.source.Scope.ReadLagLeft(id) > 0 })
	err = w.confirm(ctx, slices.Collect(maps.Values(unlisted)))
	w.queue = slices.DeleteFunc(w.queue, func(s *watched) bool { return !s.isQueued })
	w.setPace()
	return err
}

// setPace keeps the pace of a fleet until its last server is done.
func (w *watcher) setPace() {
	busy := 0
	for _, s := range w.servers {
		if !w.hasLeft(s) && (s.Server.Status == ServerStatusCreating || s.Server.Status == ServerStatusDeleting) {
			busy++
		}
	}
	switch busy {
	case 0:
		w.polls = idlePolls
	case 1:
		w.polls = min(w.polls, lonePolls)
	default:
		w.polls = fleetPolls
	}
}

// confirm reads servers by ID, a few at a time, starting with those not seen for longest. It
// stops once [engine.MaxFallbackReads] of them have told nothing new, since it is then the list
// that is wrong or the reads that fail.
func (w *watcher) confirm(ctx context.Context, unlisted []*watched) (firstErr error) {
	slices.SortFunc(unlisted, func(a, b *watched) int {
		return cmp.Or(a.seenAt.Compare(b.seenAt), cmp.Compare(a.Server.ID, b.Server.ID))
	})
	wasted := 0
	for chunk := range slices.Chunk(unlisted, engine.MaxFallbackReads) {
		servers := make([]*Server, len(chunk))
		errs := make([]error, len(chunk))
		var wg batch.WaitGroup
		for i, s := range chunk {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(ctx, confirmTimeout)
				defer cancel()
				servers[i], errs[i] = w.source.Reread(ctx, s.Server.summary())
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
				wasted++
			}
		}
		if wasted >= engine.MaxFallbackReads {
			break
		}
	}
	return firstErr
}

// hasLeft reports whether the server is deleted or no longer matches.
func (w *watcher) hasLeft(s *watched) bool {
	return s.Deleted || !labels.Contain(s.Server.Labels, w.spec.Labels)
}

// record notes the latest state of a server, and whether the consumer has yet to get it.
func (w *watcher) record(latest ServerEvent) {
	s := w.servers[latest.Server.ID]
	if s == nil {
		s = &watched{}
		w.servers[latest.Server.ID] = s
	}
	s.ServerEvent = latest
	s.seenAt = time.Now()
	wasQueued := s.isQueued
	switch {
	case s.yielded != nil:
		s.isQueued = s.Deleted || hasChanged(s.yielded, s.Server)
	case w.hasLeft(s):
		// The consumer never knew of it.
		s.isQueued = false
		delete(w.servers, s.Server.ID)
	default:
		s.isQueued = true
	}
	if s.isQueued && !wasQueued {
		w.queue = append(w.queue, s)
	}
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
		delete(w.servers, s.Server.ID)
	}
	return ServerEvent{Server: s.Server.clone(), Deleted: s.Deleted}, true
}
