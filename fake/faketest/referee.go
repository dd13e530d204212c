package faketest

import (
	"net/netip"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/referee"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Referee judges each write to a project as it takes effect, against what is true and not only
// what the API shows. So it notices harm that is undone before a test ends.
//
// It is always a violation to delete what a server or load balancer holds or is about to get, to move
// an attached public IP, or to ask for an empty pool. The methods add to that. A Referee does not judge
// what a test does behind the API, such as seeding. It is safe for concurrent use.
type Referee struct{ referee *referee.Referee }

// NewReferee returns a Referee that judges the project's writes from now on.
func NewReferee(project *fake.Project) *Referee { return &Referee{referee.Watch(project)} }

// Protect makes it a violation to delete or change the resources with these IDs, until release is
// called. A load balancer's ID is its name.
func (r *Referee) Protect(ids ...string) (release func()) { return r.referee.Foreign(ids...) }

// ProtectTarget makes it a violation to remove a target, until release is called. It is also a
// violation if the pool does not have the target now.
func (r *Referee) ProtectTarget(pool stackit.PoolRef, addr netip.Addr) (release func()) {
	return r.referee.Serving(pool, addr)
}

// Unique makes it a violation for a second resource of the kind to carry the labels.
func (r *Referee) Unique(kind stackit.ResourceKind, identity stackit.Labels) {
	r.referee.Unique(kind, identity)
}

// Err returns an error that lists every violation so far, or nil if there is none.
func (r *Referee) Err() error { return r.referee.Err() }
