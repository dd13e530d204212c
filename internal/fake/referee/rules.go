package referee

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

func describe(f sim.Fact) string {
	if f.Name == "" || f.Name == f.ID {
		return f.Kind + " " + f.ID
	}
	return fmt.Sprintf("%s %s (%s)", f.Kind, f.Name, f.ID)
}

func describeAll(facts []sim.Fact, what string) (details []string) {
	for _, f := range facts {
		details = append(details, describe(f)+" "+what)
	}
	return details
}

func isKind(f sim.Fact, kind stackit.ResourceKind) bool {
	return strings.EqualFold(f.Kind, string(kind))
}

// deletes reports whether the write deletes a resource, or starts to.
func deletes(w sim.Write, before sim.Fact) bool {
	after, exists := w.After.Find(before.ID)
	return !before.Deleting && (!exists || after.Deleting)
}

// touched describes the resources among ids that the write deletes or changes.
func touched(w sim.Write, ids []string) (details []string) {
	for _, id := range ids {
		before, existed := w.Before.Find(id)
		after, exists := w.After.Find(id)
		switch {
		case !existed:
		case deletes(w, before):
			details = append(details, describe(before)+" was deleted")
		case exists && changed(before, after):
			details = append(details, describe(before)+" was changed")
		}
	}
	return details
}

func changed(a, b sim.Fact) bool {
	// What a load balancer uses also changes when an address passes to another server.
	sameUses := isKind(a, stackit.KindLoadBalancer) || slices.Equal(a.Uses, b.Uses)
	return !sameUses || a.Name != b.Name || a.Holder != b.Holder || a.Settings != b.Settings || !maps.Equal(a.Labels, b.Labels)
}

// deletedFromUnder describes what the write deletes of the kept resources, and of
// all that they use unless they are forgotten.
func deletedFromUnder(w sim.Write, kept []string, isForgotten func(sim.Fact) bool) (details []string) {
	reached := slices.Clone(kept)
	for i := 0; i < len(reached); i++ {
		f, exists := w.Before.Find(reached[i])
		if !exists || f.Deleting {
			continue
		}
		if deletes(w, f) {
			details = append(details, describe(f)+" was deleted")
		}
		if isForgotten(f) {
			continue
		}
		for _, id := range f.Uses {
			if !slices.Contains(reached, id) {
				reached = append(reached, id)
			}
		}
	}
	return details
}

// cutOff describes what the write takes from a server or load balancer that stays.
func cutOff(w sim.Write, isForgotten func(sim.Fact) bool) (details []string) {
	subject, existed := w.Before.Find(w.Call.Resource)
	if !existed || isKind(subject, stackit.KindServer) {
		return nil
	}
	after, _ := w.After.Find(subject.ID)
	moved := subject.Holder != "" && after.Holder != "" && after.Holder != subject.Holder
	if !moved && !deletes(w, subject) {
		return nil
	}
	for _, user := range w.Before {
		holds := slices.Contains(user.Uses, subject.ID)
		switch {
		case user.Deleting || isForgotten(user):
			continue
		case isKind(user, stackit.KindServer):
			// A public IP is held through a NIC.
			holds = holds || slices.Contains(user.Uses, subject.Holder)
		case !isKind(user, stackit.KindLoadBalancer) || !isKind(subject, stackit.KindPublicIP):
			continue
		}
		if holds {
			details = append(details, fmt.Sprintf("%s was taken from %s", describe(subject), describe(user)))
		}
	}
	return details
}

// emptiedPools describes the pools without targets that the write asks for.
func emptiedPools(w sim.Write) (details []string) {
	if w.Call.Committed {
		return nil // The API accepts no empty pool.
	}
	// A body that cannot be decoded asks for nothing.
	var balancer sim.Balancer
	switch fake.Op(w.Call.Op) {
	case fake.OpUpdateTargetPool:
		var pool sim.Pool
		if json.Unmarshal(w.Body, &pool) == nil {
			balancer.TargetPools = []sim.Pool{pool}
		}
	case fake.OpUpdateLoadBalancer:
		_ = json.Unmarshal(w.Body, &balancer)
	}
	for _, pool := range balancer.TargetPools {
		if len(pool.Targets) == 0 {
			details = append(details, fmt.Sprintf("pool %s/%s was to have no target", w.Call.Resource, pool.Name))
		}
	}
	return details
}

func hasTarget(t sim.Truth, pool stackit.PoolRef, addr netip.Addr) bool {
	balancer, _ := t.Find(pool.LoadBalancer)
	return !balancer.Deleting && slices.Contains(balancer.Pools[pool.Pool], addr)
}

// A selector matches the resources of one kind that carry all of its labels.
type selector struct {
	kind   stackit.ResourceKind
	labels stackit.Labels
}

func (s selector) matches(f sim.Fact) bool {
	if !isKind(f, s.kind) {
		return false
	}
	for key, want := range s.labels {
		if s.kind == stackit.KindLoadBalancer {
			key = strings.ReplaceAll(key, "/", ".") // as the client writes it
		}
		have, ok := f.Labels[key]
		if !ok || have != want {
			return false
		}
	}
	return true
}

func (s selector) filter(t sim.Truth) (found []sim.Fact) {
	for _, f := range t {
		if s.matches(f) {
			found = append(found, f)
		}
	}
	return found
}

// gained returns the resources that match after the write, and did not before.
func (s selector) gained(w sim.Write) []sim.Fact {
	return slices.DeleteFunc(s.filter(w.After), func(f sim.Fact) bool {
		before, _ := w.Before.Find(f.ID)
		return s.matches(before)
	})
}
