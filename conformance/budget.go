package conformance

import (
	"golang.org/x/sync/semaphore"
)

// The most that a run has at a time. One of each is the shared fixture.
const (
	maxServers   = 6
	maxBalancers = 2
)

// maxSmallCases bounds the cases that hold neither, so that their networks,
// groups and addresses fit a project's quotas.
const maxSmallCases = 4

// A budget makes cases take turns. A case takes its shares in the order of these
// fields, and so none waits for another in a circle.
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

// take holds a share until the scope has been cleaned up.
func (t *scope) take(from *semaphore.Weighted, n int64) {
	if err := from.Acquire(t.ctx, n); err != nil {
		t.fatalf("waiting for its turn: %v", err)
	}
	t.admitted, t.releases = true, append(t.releases, func() { from.Release(n) })
}

// reserveBoot must come first in a case that waits for a server of its own to boot.
func (t *scope) reserveBoot() { t.take(t.budget.servers, 1) }

// reserveServers must come first in any other case that sends a server's create,
// even one that should be refused. It queues only once the network is ready,
// behind the boots, which then all overlap.
func (t *scope) reserveServers(n int64) {
	t.sharedNetwork()
	t.take(t.budget.servers, n)
}

// reserveBalancer must come first in a case that sends a load balancer's create.
func (t *scope) reserveBalancer() { t.take(t.budget.balancers, 1) }

func (t *scope) admit() {
	if !t.admitted {
		t.take(t.budget.small, 1)
	}
}
