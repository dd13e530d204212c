package conformance

import (
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/stackit-machinery/machinery/internal/base/batch"
)

// The most servers and load balancers that a run has at a time. One of each is
// the shared fixture.
const (
	maxServers   = 6
	maxBalancers = 2
)

// maxSmallCases limits how many cases without a server or load balancer run at
// a time, so that their networks, groups and addresses fit a project's quotas.
const maxSmallCases = 4

// bootHeadStart lets the cases that boot a server queue before the others.
const bootHeadStart = 100 * time.Millisecond

// A budget limits how many resources the cases hold at a time. A case acquires
// the semaphores in the order of these fields, which prevents deadlock.
type budget struct {
	servers, balancers           *semaphore.Weighted
	sharedServer, sharedBalancer *semaphore.Weighted
	small                        *semaphore.Weighted
}

func newBudget() budget {
	return budget{
		servers: semaphore.NewWeighted(maxServers - 1), balancers: semaphore.NewWeighted(maxBalancers - 1),
		sharedServer: semaphore.NewWeighted(1), sharedBalancer: semaphore.NewWeighted(1),
		small: semaphore.NewWeighted(maxSmallCases),
	}
}

// acquire takes n from a semaphore, and holds it until the scope has been
// cleaned up.
func (t *scope) acquire(from *semaphore.Weighted, n int64) {
	if err := from.Acquire(t.ctx, n); err != nil {
		t.fatalf("waiting for its turn: %v", err)
	}
	t.hasBudget = true
	t.releases = append(t.releases, func() { from.Release(n) })
}

// reserveBoot must be called first in a case that waits for a server of its own
// to boot.
func (t *scope) reserveBoot() {
	t.acquire(t.budget.servers, 1)
	t.tryServer()
}

// reserveServers must be called first in any other case that sends a server's
// create, even one that should be refused. It waits before it queues, so that
// the callers of reserveBoot are ahead of it and their boots all overlap.
func (t *scope) reserveServers(n int64) {
	t.tryServer()
	_ = batch.Sleep(t.ctx, bootHeadStart) // acquire notices a stop.
	t.acquire(t.budget.servers, n)
}

// reserveBalancer must be called first in a case that sends a load balancer's
// create.
func (t *scope) reserveBalancer() {
	t.acquire(t.budget.balancers, 1)
	t.tryBalancer()
}

// reserveSmallCase counts the case against maxSmallCases, unless it already
// holds a share of the budget.
func (t *scope) reserveSmallCase() {
	if !t.hasBudget {
		t.acquire(t.budget.small, 1)
	}
}
