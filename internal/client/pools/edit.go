package pools

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// An Edit is one caller's change to a pool.
type Edit struct {
	// Add holds targets to add, as [Normalize] returns them.
	Add []Target
	// Exact also removes every target that is not in Add, and takes Add's names.
	Exact bool
	// Remove holds the addresses of targets to remove.
	Remove []netip.Addr
	// Confirm, if set, returns those addresses of Remove that may still be removed from a
	// balancer in the given network. It is called with the caller's context, under the
	// balancer's lock and after each read of the pool, if the pool has any of them.
	Confirm func(ctx context.Context, networkID string, addrs []netip.Addr) ([]netip.Addr, error)
	// KeepLast keeps one target where Remove would take them all. Without it, that
	// is [sentinel.ErrEmptyTargetSet].
	KeepLast bool
	// Port replaces the pool's port, unless it is zero.
	Port uint16
	// Health replaces the pool's health check, unless it is nil.
	Health *HealthCheck

	queuedAt time.Time
	// confirmTime is the time that Confirm gets, if it has been slow.
	confirmTime time.Duration
}

// keeping returns the edit without the removal of addr.
func (e Edit) keeping(addr netip.Addr) Edit {
	e.Remove = slices.DeleteFunc(slices.Clone(e.Remove), func(a netip.Addr) bool { return a == addr })
	return e
}

// A Result is what an Edit did.
type Result struct {
	// Changed is whether the edit changed the pool.
	Changed bool
	// KeptLast is whether a target was kept because of [Edit.KeepLast].
	KeptLast bool
}

// A state is a pool's port, health check and targets, apart from their order.
type state struct {
	port   int32
	health *nlb.HealthCheck
	// targets are keyed by address, or by their text if that is no address. The
	// values keep the fields that this library does not know.
	targets map[string]nlb.Target
}

func readState(pool nlb.Pool) state {
	s := state{port: pool.GetTargetPort(), health: pool.ActiveHealthCheck, targets: make(map[string]nlb.Target, len(pool.Targets))}
	for _, w := range pool.Targets {
		key := w.GetIp()
		addr := netaddr.ParseAddr(key)
		if addr.IsValid() {
			key = addr.String()
		}
		s.targets[key] = w
	}
	return s
}

func (s state) clone() state {
	s.targets = maps.Clone(s.targets)
	return s
}

func (s state) has(addr netip.Addr) bool {
	_, ok := s.targets[addr.String()]
	return ok
}

func (s state) equal(other state) bool {
	return s.port == other.port && ReadHealthCheck(s.health) == ReadHealthCheck(other.health) &&
		maps.EqualFunc(s.targets, other.targets, func(a, b nlb.Target) bool { return a.GetDisplayName() == b.GetDisplayName() })
}

func (s state) sortedTargets() []nlb.Target {
	return slices.SortedFunc(maps.Values(s.targets), func(a, b nlb.Target) int {
		return cmp.Or(cmp.Compare(a.GetDisplayName(), b.GetDisplayName()), cmp.Compare(a.GetIp(), b.GetIp()))
	})
}

// applyTo returns base with this port, health check and targets.
func (s state) applyTo(base nlb.Pool) nlb.Pool {
	if s.port != 0 {
		base.SetTargetPort(s.port)
	}
	base.Targets = s.sortedTargets()
	base.ActiveHealthCheck = s.health
	return base
}

// guardLastTarget returns the edit as it may be applied to s, so that a target remains.
func (s state) guardLastTarget(e Edit) (_ Edit, keptLast bool, _ error) {
	if len(s.targets) == 0 || len(e.Remove) < len(s.targets) {
		return e, false, nil
	}
	rest := s.clone()
	rest.apply(Edit{Remove: e.Remove})
	if len(rest.targets) > 0 {
		return e, false, nil
	}
	if !e.KeepLast {
		return e, false, sentinel.ErrEmptyTargetSet
	}
	return e.keeping(netaddr.ParseAddr(s.sortedTargets()[0].GetIp())), true, nil
}

func (s state) wouldChange(e Edit) bool {
	edited := s.clone()
	return edited.apply(e)
}

// apply makes the edit, even if no target remains, and reports whether it changed anything.
func (s *state) apply(e Edit) (changed bool) {
	if e.Port != 0 && int32(e.Port) != s.port {
		s.port = int32(e.Port)
		changed = true
	}
	if e.Health != nil {
		health := e.Health.ApplyTo(s.health)
		if ReadHealthCheck(health) != ReadHealthCheck(s.health) {
			s.health = health
			changed = true
		}
	}
	before := len(s.targets)
	for _, addr := range e.Remove {
		delete(s.targets, addr.String())
	}
	if e.Exact {
		wanted := make(map[string]bool, len(e.Add))
		for _, t := range e.Add {
			wanted[t.IP.String()] = true
		}
		maps.DeleteFunc(s.targets, func(key string, _ nlb.Target) bool { return !wanted[key] })
	}
	changed = changed || len(s.targets) != before
	for _, t := range e.Add {
		existing, ok := s.targets[t.IP.String()]
		name := TargetName(existing.GetDisplayName())
		if !ok || winsAddress(t.Name, name) || e.Exact && t.Name != name {
			s.targets[t.IP.String()] = t.ApplyTo(existing)
			changed = true
		}
	}
	return changed
}
