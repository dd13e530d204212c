package faketest

import (
	"net/netip"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/referee"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Referee judges each write to a project as it takes effect, against what is true and not only
// what the API shows. So it notices harm that is undone before a test ends.
//
// It always objects to deleting what a server or load balancer holds or is about to get, to moving
// an attached public IP, and to asking for an empty pool. Its methods add to that. It does not judge
// what a test does behind the API, such as seeding. It is safe for concurrent use.
type Referee struct{ referee *referee.Referee }

// NewReferee returns a Referee that judges the project's writes from now on.
func NewReferee(project *fake.Project) *Referee { return &Referee{referee.Watch(project)} }

// Protect objects to deleting or changing the resources with these IDs, until release is called.
// A load balancer's ID is its name.
func (r *Referee) Protect(ids ...string) (release func()) { return r.referee.Foreign(ids...) }

// ProtectTarget objects to removing a target, until release is called. It also objects if the pool
// does not have it now.
func (r *Referee) ProtectTarget(pool stackit.PoolRef, addr netip.Addr) (release func()) {
	return r.referee.Serving(pool, addr)
}

// Unique objects to a second resource of the kind that carries the labels.
func (r *Referee) Unique(kind stackit.ResourceKind, identity stackit.Labels) {
	r.referee.Unique(kind, identity)
}

// Err returns an error that lists every objection so far, or nil if there is none.
func (r *Referee) Err() error { return r.referee.Err() }
