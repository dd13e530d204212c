package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/labels"
)

// A sharedPoll answers rounds of polls.
type sharedPoll struct {
	source                pollSource
	serverLists, nicLists *listStats
	// nicListForbidden is set once the credential has been refused the project's NICs.
	nicListForbidden atomic.Bool
	// directReads bounds the reads that stand in for a list that keeps failing.
	directReads *rate.Limiter
}

// maxFallbackReads is how many servers are read by ID in a poll interval while a list keeps failing.
const maxFallbackReads = 10

// slowList is how long a few waits give the list of a watch.
const slowList = 500 * time.Millisecond

func newSharedPoll(source pollSource, serverLists *listStats) *sharedPoll {
	return &sharedPoll{
		source: source, serverLists: serverLists, nicLists: newListStats(serverLists.waiter, serverLists.isCongested),
		directReads: rate.NewLimiter(rate.Every(serverLists.interval/maxFallbackReads), maxFallbackReads),
	}
}

// run makes the lists that the watches need. The waits that those cover need no other request.
func (p *sharedPoll) run(ctx context.Context, calls []*pollCall) {
	watches, waits := partition(calls, func(call *pollCall) bool { return call.Question.id == "" })
	slices.SortStableFunc(watches, func(a, b *pollCall) int { return len(a.Question.labels) - len(b.Question.labels) })
	var wg batch.WaitGroup
	for len(watches) > 0 {
		q := query{labels: labels.Selectable(watches[0].Question.labels)}
		isCovered := func(call *pollCall) bool { return labels.Contain(call.Question.labels, q.labels) }
		var coveredWatches, coveredWaits []*pollCall
		coveredWatches, watches = partition(watches, isCovered)
		if p.serverLists.whyBroken(q) == nil {
			coveredWaits, waits = partition(waits, isCovered)
		}
		listing, listed := context.WithCancel(ctx)
		wg.Go(func() {
			defer listed()
			p.answerFromList(ctx, q, coveredWatches, coveredWaits)
		})
		// A few waits would have read by ID, so they do if the list is slow.
		wg.Go(func() {
			if len(coveredWaits) <= maxDirectReads && batch.Sleep(listing, slowList) == nil {
				p.getEach(ctx, coveredWaits)
			}
		})
	}
	p.answerWaits(ctx, waits)
	wg.Wait()
}

// answerWaits lists by the labels that the servers share. If that list is too long for so few
// waits, it tries the narrower one that serves most of them, and so on. The rest are read by ID.
func (p *sharedPoll) answerWaits(ctx context.Context, waits []*pollCall) {
	q := query{labels: commonLabels(waits)}
	if p.serverLists.isWorthSharing(q, len(groupByID(waits))) {
		if err := p.serverLists.whyBroken(q); err != nil {
			p.getEach(ctx, p.rationed(waits, err))
		} else {
			p.answerFromList(ctx, q, nil, waits)
		}
		return
	}
	label := mostSharedLabel(waits, q.labels)
	with, without := partition(waits, func(call *pollCall) bool { return labels.Contain(call.Question.labels, label) })
	if label == nil || len(groupByID(with)) <= maxDirectReads {
		p.getEach(ctx, waits)
		return
	}
	var wg batch.WaitGroup
	wg.Go(func() { p.answerWaits(ctx, with) })
	p.answerWaits(ctx, without)
	wg.Wait()
}

func (p *sharedPoll) answerFromList(ctx context.Context, q query, watches, waits []*pollCall) {
	listed, err := measureList(onBehalfOf(ctx, slices.Concat(watches, waits)), p.serverLists, q, func(ctx context.Context, q query) ([]*Server, error) {
		return p.source.list(ctx, q.labels, withoutNICs)
	})
	for _, call := range watches {
		call.Reply(listed, err)
	}
	if err != nil && p.serverLists.whyBroken(q) != nil {
		p.getEach(ctx, p.rationed(waits, err))
		return
	} else if err != nil {
		batch.Fail(waits, err)
		return
	}

	byID, active := groupByID(waits), map[string]*Server{}
	var needNICs []*pollCall
	for _, server := range listed {
		for _, call := range byID[server.ID] {
			if call.Question.needsNICs && server.Ready() {
				active[server.ID], needNICs = server.clone(), append(needNICs, call)
			} else {
				replyWith(call, server)
			}
		}
		delete(byID, server.ID)
	}
	for _, calls := range byID {
		batch.Fail(calls, errNotListed)
	}
	// A wait whose server comes without NICs fetches them itself.
	if err := p.addNICs(onBehalfOf(ctx, needNICs), active, listed); err != nil && p.nicLists.whyBroken(query{}) != nil {
		needNICs = p.rationed(needNICs, err)
	} else if err != nil {
		batch.Fail(needNICs, err)
		return
	}
	for _, call := range needNICs {
		replyWith(call, active[call.Question.id])
	}
}

// addNICs gives the servers their NICs if one request for all is worth its size: for the
// project's NICs or, if the credential may not list those, for the servers' details.
func (p *sharedPoll) addNICs(ctx context.Context, servers map[string]*Server, listed []*Server) error {
	if !p.nicLists.isWorthSharing(query{}, len(servers)) {
		return nil
	}
	if err := p.nicLists.whyBroken(query{}); err != nil {
		return err
	}
	return p.nicLists.measure(ctx, query{}, func() (int, error) {
		if !p.nicListForbidden.Load() {
			nics, err := p.source.projectNICs(ctx)
			for _, nic := range nics {
				if server := servers[nic.Device]; server != nil {
					server.addNIC(nic.ID, nic.Port)
				}
			}
			if !errors.Is(err, ErrForbidden) {
				return len(nics), err
			}
			p.nicListForbidden.Store(true)
		}
		return 0, p.addNICsFromDetails(ctx, servers, listed)
	})
}

func (p *sharedPoll) addNICsFromDetails(ctx context.Context, servers map[string]*Server, listed []*Server) error {
	var sets []labels.Set
	for _, server := range servers {
		sets = append(sets, server.Labels)
	}
	common := labels.Selectable(labels.Common(sets))
	matching, _ := partition(listed, func(s *Server) bool { return labels.Contain(s.Labels, common) })
	if !isWorthDetails(len(servers), len(matching)) {
		return nil
	}
	detailed, err := p.source.list(ctx, common, withNICs)
	for _, d := range detailed {
		if server := servers[d.ID]; server != nil {
			server.NICs = d.NICs
		}
	}
	return err
}

// rationed returns the calls that may read by ID in place of a broken list: those that have
// waited longest. It tells the others to poll again.
func (p *sharedPoll) rationed(calls []*pollCall, listErr error) []*pollCall {
	calls = slices.SortedStableFunc(slices.Values(calls), func(a, b *pollCall) int { return a.Question.seenAt.Compare(b.Question.seenAt) })
	n := 0
	for n < len(calls) && p.directReads.Allow() {
		n++
	}
	batch.Fail(calls[n:], fmt.Errorf("%w: the shared list keeps failing: %v", ErrUnavailable, listErr)) //nolint:errorlint // It must be transient.
	return calls[:n]
}

func (p *sharedPoll) getEach(ctx context.Context, waits []*pollCall) {
	var wg batch.WaitGroup
	for id, calls := range groupByID(waits) {
		wg.Go(func() {
			server, err := p.source.get(onBehalfOf(ctx, calls), id, withoutNICs)
			if err != nil {
				batch.Fail(calls, err)
				return
			}
			for _, call := range calls {
				replyWith(call, server)
			}
		})
	}
	wg.Wait()
}

func replyWith(wait *pollCall, server *Server) { wait.Reply([]*Server{server.clone()}, nil) }

func groupByID(waits []*pollCall) map[string][]*pollCall {
	byID := map[string][]*pollCall{}
	for _, call := range waits {
		byID[call.Question.id] = append(byID[call.Question.id], call)
	}
	return byID
}

// commonLabels returns the labels that all the polled servers carry. A few servers whose
// labels are not known do not widen the list: their waits read them by ID.
func commonLabels(waits []*pollCall) Labels {
	var known []labels.Set
	for _, call := range waits {
		if call.Question.labels != nil {
			known = append(known, call.Question.labels)
		}
	}
	if len(waits)-len(known) > maxDirectReads {
		return nil
	}
	return labels.Selectable(labels.Common(known))
}

// mostSharedLabel returns the one label, other than the common ones, that most of the polled
// servers carry. It returns nil if they have none.
func mostSharedLabel(waits []*pollCall, common Labels) (best Labels) {
	counts, most := map[[2]string]int{}, 0
	for _, call := range waits {
		further := labels.Selectable(labels.Missing(common, call.Question.labels))
		for _, key := range slices.Sorted(maps.Keys(further)) {
			label := [2]string{key, further[key]}
			if counts[label]++; counts[label] > most {
				best, most = Labels{key: further[key]}, counts[label]
			}
		}
	}
	return best
}

func partition[T any](all []T, matches func(T) bool) (matching, rest []T) {
	for _, v := range all {
		if matches(v) {
			matching = append(matching, v)
		} else {
			rest = append(rest, v)
		}
	}
	return matching, rest
}
