package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/stackit-machinery/machinery/internal/batch"
	"github.com/stackit-machinery/machinery/internal/labels"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A sharedPoll answers rounds of polls.
type sharedPoll struct {
	source      pollSource
	isCongested func() bool
	// nicListForbidden is set once the credential has been refused the project's NICs.
	nicListForbidden    atomic.Bool
	serverList, nicList sharedList
	// directReads bounds the reads that stand in for a list that keeps failing.
	directReads *rate.Limiter
}

// maxFallbackReads is how many servers are read by ID in a poll interval while a list keeps failing.
const maxFallbackReads = 10

func newSharedPoll(source pollSource, interval time.Duration, isCongested func() bool) *sharedPoll {
	return &sharedPoll{
		source: source, isCongested: isCongested, serverList: sharedList{interval: interval}, nicList: sharedList{interval: interval},
		directReads: rate.NewLimiter(rate.Every(interval/maxFallbackReads), maxFallbackReads),
	}
}

// A sharedList remembers whether a list keeps failing. Then it is tried only now and then.
type sharedList struct {
	interval time.Duration

	mu sync.Mutex
	// failingSince is when the first of the tries began that have failed in a row, or zero.
	failingSince time.Time
	lastErr      error
	// brokenUntil is when a broken list is tried again.
	brokenUntil time.Time
}

const (
	// brokenAfterPolls is for how many poll intervals a list must have failed to be broken.
	brokenAfterPolls = 6
	// brokenPolls is for how many it is then left alone, at least.
	brokenPolls = 12
)

// try calls list unless it is broken, and reports whether it is broken now.
func (l *sharedList) try(ctx context.Context, list func() error) (broken bool, err error) {
	start := time.Now()
	l.mu.Lock()
	broken, err = start.Before(l.brokenUntil), l.lastErr
	l.mu.Unlock()
	if broken {
		return true, err
	}

	err = list()
	if err != nil && (ctx.Err() != nil || errors.Is(err, ErrRateLimited)) {
		return false, err // More requests would not help.
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.failingSince = time.Time{}
		return false, nil
	}
	l.lastErr, l.failingSince = err, cmp.Or(l.failingSince, start)
	if broken = !transport.Transient(err) || transport.TooLarge(err) || time.Since(l.failingSince) >= brokenAfterPolls*l.interval; broken {
		// A try holds up its round, so a slow failure is repeated less often.
		l.brokenUntil = time.Now().Add(max(brokenPolls*l.interval, 4*time.Since(start)))
	}
	return broken, err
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

// isWorthAList reports whether one list is better than a request for each of n servers.
func (p *sharedPoll) isWorthAList(n int) bool { return n > maxDirectReads || n > 1 && p.isCongested() }

func groupByID(calls []*pollCall) map[string][]*pollCall {
	byID := map[string][]*pollCall{}
	for _, call := range calls {
		byID[call.Question.id] = append(byID[call.Question.id], call)
	}
	return byID
}

func (p *sharedPoll) run(ctx context.Context, _ pollRound, calls []*pollCall) {
	byID := groupByID(calls)
	if !p.isWorthAList(len(byID)) {
		p.getEach(ctx, byID)
		return
	}

	var listed []*Server
	broken, err := p.serverList.try(ctx, func() (err error) {
		listed, err = p.source.list(onBehalfOf(ctx, calls), commonLabels(calls), withoutNICs)
		return err
	})
	if broken {
		p.getEach(ctx, groupByID(p.rationed(calls, err)))
		return
	} else if err != nil {
		batch.Fail(calls, err)
		return
	}
	active := map[string]*Server{}
	var needNICs []*pollCall
	for _, server := range listed {
		for _, call := range byID[server.ID] {
			if call.Question.needsNICs && server.Ready() {
				active[server.ID], needNICs = server, append(needNICs, call)
			} else {
				call.Reply(server.clone(), nil)
			}
		}
		delete(byID, server.ID)
	}
	for _, calls := range byID {
		batch.Fail(calls, errNotListed)
	}
	// A wait whose server comes without NICs fetches them itself.
	if p.isWorthAList(len(active)) {
		broken, err := p.nicList.try(ctx, func() error { return p.addNICs(onBehalfOf(ctx, needNICs), active) })
		if broken {
			needNICs = p.rationed(needNICs, err)
		} else if err != nil {
			batch.Fail(needNICs, err)
			return
		}
	}
	for _, call := range needNICs {
		call.Reply(active[call.Question.id].clone(), nil)
	}
}

func (p *sharedPoll) getEach(ctx context.Context, byID map[string][]*pollCall) {
	var wg batch.WaitGroup
	for id, calls := range byID {
		wg.Go(func() {
			server, err := p.source.get(onBehalfOf(ctx, calls), id, withoutNICs)
			if err != nil {
				batch.Fail(calls, err)
				return
			}
			for _, call := range calls {
				call.Reply(server.clone(), nil)
			}
		})
	}
	wg.Wait()
}

// commonLabels returns the labels that all the polled servers carry. A few servers whose
// labels are not known do not widen the list: their waits read them by ID.
func commonLabels(calls []*pollCall) Labels {
	var known []labels.Set
	for _, call := range calls {
		if call.Question.labels != nil {
			known = append(known, call.Question.labels)
		}
	}
	if len(calls)-len(known) > maxDirectReads {
		return nil
	}
	return labels.Common(known)
}

// addNICs gives the servers their NICs with one request: for the project's NICs or, if
// the credential may not list those, for the servers' details.
func (p *sharedPoll) addNICs(ctx context.Context, servers map[string]*Server) error {
	if !p.nicListForbidden.Load() {
		nics, err := p.source.projectNICs(ctx)
		for _, nic := range nics {
			if server := servers[nic.Device]; server != nil {
				server.addNIC(nic.ID, nic.Port)
			}
		}
		if !errors.Is(err, ErrForbidden) {
			return err
		}
		p.nicListForbidden.Store(true)
	}
	var sets []labels.Set
	for _, server := range servers {
		sets = append(sets, server.Labels)
	}
	detailed, err := p.source.list(ctx, labels.Common(sets), withNICs)
	for _, d := range detailed {
		if server := servers[d.ID]; server != nil {
			server.NICs = d.NICs
		}
	}
	return err
}
