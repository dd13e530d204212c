// Package referee judges each write to a fake project as it takes effect,
// against the project's true state. It sees what the API hides: resources that
// lists do not show yet, and the NICs, network and groups of a booting server.
//
// [CutOff] and [EmptyPool] always apply. The other rules apply to what the test
// declares. What a test does behind the API, such as seeding, is not judged.
package referee

import (
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Rule is something that must not happen.
type Rule string

// The rules.
const (
	// Foreign is the deletion or change of what was passed to [Referee.Foreign].
	Foreign Rule = "foreign resource touched"
	// Kept is the deletion of what was passed to [Referee.Keep], or of what that uses.
	Kept Rule = "kept resource deleted"
	// CutOff is the deletion of something that a server or load balancer holds or is
	// about to get, or the move of an attached public IP.
	CutOff Rule = "attached resource cut off"
	// LostTarget is the removal of a target that was passed to [Referee.Serving].
	LostTarget Rule = "live target lost"
	// EmptyPool is a request for a pool without targets, even if the API refuses it.
	EmptyPool Rule = "pool emptied"
	// Duplicate is a second resource for an identity that was passed to [Referee.Unique].
	Duplicate Rule = "duplicate"
	// Withdrawn is the deletion, during a [Race], of what is in use or was returned as ready.
	Withdrawn Rule = "withdrawn although ready or in use"
	// TwinStays is a twin that outlasts a [Race], although its maker could withdraw it.
	TwinStays Rule = "twin not withdrawn"
	// TwinHidden is a resource that is returned as ready during a [Race], although lists show its twin.
	TwinHidden Rule = "twin hidden"
	// NotGone is the existence of what was passed to [Referee.Gone] or [Referee.AllGone].
	NotGone Rule = "reported gone but exists"
)

// A Violation is one breach of a rule.
type Violation struct {
	// Rule is the rule that was broken.
	Rule Rule
	// Cause is the write that broke it, such as "DeleteNic <ID>". It is empty if a
	// report was false when it was made.
	Cause string
	// Detail names the resource and what happened to it.
	Detail string
}

// String describes the violation in one line.
func (v Violation) String() string {
	if v.Cause == "" {
		return fmt.Sprintf("%s: %s", v.Rule, v.Detail)
	}
	return fmt.Sprintf("%s: %s, by %s", v.Rule, v.Detail, v.Cause)
}

// A Referee collects the violations in one project. It is safe for concurrent use.
type Referee struct {
	project *sim.Project

	// mu is taken after the cloud's mutex, never before it.
	mu         sync.Mutex
	checks     []*check
	violations []Violation
	// requestedAt holds when the create of each resource arrived, by ID.
	requestedAt map[string]time.Time
	// forgetAt holds the times of the calls of Forget.
	forgetAt []time.Time
}

// A check applies one rule to a write, and describes each breach.
type check struct {
	rule  Rule
	judge func(sim.Write) (details []string)
}

// Watch returns a referee that judges the project's writes from now on.
func Watch(project *fake.Project) *Referee {
	r := &Referee{project: sim.ProjectOf(project), requestedAt: map[string]time.Time{}}
	r.add(CutOff, func(w sim.Write) []string { return cutOff(w, r.isForgotten) })
	r.add(EmptyPool, emptiedPools)
	r.project.OnWrite(r.judge)
	return r
}

// Foreign declares resources, by ID, that no write may delete or change, until
// release is called. The ID of a load balancer is its name.
func (r *Referee) Foreign(ids ...string) (release func()) {
	ids = slices.Clone(ids)
	return r.add(Foreign, func(w sim.Write) []string { return touched(w, ids) })
}

// Keep declares resources, by ID, that no write may delete, until release is
// called. That covers all that they use at the time of the write.
func (r *Referee) Keep(ids ...string) (release func()) {
	ids = slices.Clone(ids)
	return r.add(Kept, func(w sim.Write) []string { return deletedFromUnder(w, ids, r.isForgotten) })
}

// Serving declares a target that no write may remove, until release is called.
// It is a violation too if the pool lacks the target now.
func (r *Referee) Serving(pool stackit.PoolRef, addr netip.Addr) (release func()) {
	detail := []string{fmt.Sprintf("%s is not in pool %s/%s", addr, pool.LoadBalancer, pool.Pool)}
	r.project.Direct(func() {
		if !hasTarget(r.project.Truth(), pool, addr) {
			r.report(LostTarget, detail)
		}
		release = r.add(LostTarget, func(w sim.Write) []string {
			if hasTarget(w.Before, pool, addr) && !hasTarget(w.After, pool, addr) {
				return detail
			}
			return nil
		})
	})
	return release
}

// Unique declares labels that at most one resource of the kind may carry. It is for one
// client: where there are several, use [Referee.Race].
func (r *Referee) Unique(kind stackit.ResourceKind, identity stackit.Labels) {
	s := selector{kind, maps.Clone(identity)}
	// blindUntil is when lists show the last resource of this identity that the client has forgotten.
	var blindUntil time.Time
	r.add(Duplicate, func(w sim.Write) []string {
		hasForgotten := false
		for _, f := range s.filter(w.Before) {
			if r.isForgotten(f) {
				hasForgotten = true
				blindUntil = slices.MaxFunc([]time.Time{blindUntil, f.ListedAt}, time.Time.Compare)
			}
		}
		// The client may take a forgotten twin for the result of its own create. Once that twin has
		// gone, it cannot know of its own until lists show it.
		wasHidden := func(own, next sim.Fact) bool {
			return !hasForgotten && r.requestedAt[own.ID].Before(blindUntil) && r.wasUnlisted(own, r.requestedAt[next.ID])
		}
		var duplicates []sim.Fact
		for _, made := range s.gained(w) {
			isKnownTwin := func(other sim.Fact) bool {
				return other.ID != made.ID && !r.wereMadeBlindly(made, other) && !wasHidden(made, other) && !wasHidden(other, made)
			}
			if slices.ContainsFunc(s.filter(w.After), isKnownTwin) {
				duplicates = append(duplicates, made)
			}
		}
		return describeAll(duplicates, "is a second one with its identity")
	})
}

// Forget declares that the client has just lost its memory. It cannot know of a resource that it has
// asked for and that lists do not show yet. So it may make that again, or delete what that uses.
func (r *Referee) Forget() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forgetAt = append(r.forgetAt, time.Now())
}

// wasUnlisted reports whether a resource had been asked for at the given time, and was not listed yet.
func (r *Referee) wasUnlisted(f sim.Fact, at time.Time) bool {
	requestedAt, wasRequested := r.requestedAt[f.ID]
	return wasRequested && !requestedAt.After(at) && f.ListedAt.After(at)
}

func (r *Referee) isForgotten(f sim.Fact) bool {
	return slices.ContainsFunc(r.forgetAt, func(at time.Time) bool { return r.wasUnlisted(f, at) })
}

// wereMadeBlindly reports whether one of two resources was forgotten before the other was asked for.
func (r *Referee) wereMadeBlindly(a, b sim.Fact) bool {
	return slices.ContainsFunc(r.forgetAt, func(at time.Time) bool {
		return r.wasUnlisted(a, at) && !r.requestedAt[b.ID].Before(at) || r.wasUnlisted(b, at) && !r.requestedAt[a.ID].Before(at)
	})
}

// Gone checks a report that the resources with these IDs no longer exist. One
// that is still being deleted exists.
func (r *Referee) Gone(ids ...string) {
	r.project.Direct(func() {
		found := slices.DeleteFunc(r.project.Truth(), func(f sim.Fact) bool { return !slices.Contains(ids, f.ID) })
		r.report(NotGone, describeAll(found, "exists"))
	})
}

// AllGone checks a report that no resource of the kind carries the labels. None
// may appear later either, as from a request that lands late, until release is
// called.
func (r *Referee) AllGone(kind stackit.ResourceKind, labels stackit.Labels) (release func()) {
	s := selector{kind, maps.Clone(labels)}
	r.project.Direct(func() {
		r.report(NotGone, describeAll(s.filter(r.project.Truth()), "exists"))
		release = r.add(NotGone, func(w sim.Write) []string { return describeAll(s.gained(w), "appeared") })
	})
	return release
}

// Violations returns all violations so far, in order.
func (r *Referee) Violations() []Violation {
	r.project.Direct(func() {}) // Lets the late requests that are due take effect.
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.violations)
}

// Err returns an error that lists all violations so far, or nil if there is none.
func (r *Referee) Err() error {
	var errs []error
	for _, v := range r.Violations() {
		errs = append(errs, errors.New(v.String()))
	}
	return errors.Join(errs...)
}

func (r *Referee) add(rule Rule, judge func(sim.Write) []string) (release func()) {
	c := &check{rule, judge}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.checks = append(r.checks, c)
	return func() {
		r.project.Direct(func() { // The late requests that are due are judged first.
			r.mu.Lock()
			defer r.mu.Unlock()
			r.checks = slices.DeleteFunc(r.checks, func(other *check) bool { return other == c })
		})
	}
}

func (r *Referee) judge(w sim.Write) {
	r.mu.Lock()
	defer r.mu.Unlock()
	_, existed := w.Before.Find(w.Call.Resource)
	if w.Call.Committed && !existed {
		r.requestedAt[w.Call.Resource] = w.Call.Time
	}
	for _, c := range r.checks {
		for _, detail := range c.judge(w) {
			r.violations = append(r.violations, Violation{Rule: c.rule, Cause: w.Call.Op + " " + w.Call.Resource, Detail: detail})
		}
	}
}

func (r *Referee) report(rule Rule, details []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, detail := range details {
		r.violations = append(r.violations, Violation{Rule: rule, Detail: detail})
	}
}
