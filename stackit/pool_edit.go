package stackit

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/nlb"
)

// A poolEdit is one caller's change to a pool.
type poolEdit struct {
	add    []Target
	remove []netip.Addr
	// exact removes every target that is not in add, and takes add's names.
	exact bool
	// port replaces the pool's, unless it is zero.
	port uint16
	// health replaces the pool's health check, unless it is nil.
	health *HealthCheck
	// keepLast spares one target where remove would take them all.
	keepLast bool
	// networks, if set, says in which networks the addresses of remove are meant.
	networks map[netip.Addr][]string
}

// spare takes an address out of remove, whose array other edits may share.
func (e *poolEdit) spare(addr netip.Addr) { e.remove = missing([]netip.Addr{addr}, e.remove) }

// withdrawal is the edit that takes servers out of a pool.
func withdrawal(servers []*Server) poolEdit {
	e := poolEdit{remove: addressesOf(servers), keepLast: true, networks: map[netip.Addr][]string{}}
	for _, server := range servers {
		for _, nic := range server.NICs {
			for _, addr := range nic.addresses() {
				e.networks[addr] = append(e.networks[addr], nic.NetworkID)
			}
		}
	}
	return e
}

// A poolOutcome is what a poolEdit did.
type poolOutcome struct{ changed, keptLast bool }

// A poolState is a pool's port, health check and targets, apart from the order.
type poolState struct {
	port   int32
	health *nlb.HealthCheck
	// targets are keyed by address, or by their text if that is no address. The
	// values keep the fields that this library does not know.
	targets map[string]nlb.Target
}

func newPoolState(pool nlb.Pool) poolState {
	s := poolState{pool.GetTargetPort(), pool.ActiveHealthCheck, make(map[string]nlb.Target, len(pool.Targets))}
	for _, w := range pool.Targets {
		key := w.GetIp()
		if addr := parseAddr(key); addr.IsValid() {
			key = addr.String()
		}
		s.targets[key] = w
	}
	return s
}

func (s poolState) clone() poolState { return poolState{s.port, s.health, maps.Clone(s.targets)} }

func (s poolState) equal(other poolState) bool {
	return s.port == other.port && newHealthCheck(s.health) == newHealthCheck(other.health) && maps.EqualFunc(s.targets, other.targets, func(a, b nlb.Target) bool {
		return a.GetDisplayName() == b.GetDisplayName()
	})
}

func (s poolState) sorted() []nlb.Target {
	return slices.SortedFunc(maps.Values(s.targets), func(a, b nlb.Target) int {
		return cmp.Or(cmp.Compare(a.GetDisplayName(), b.GetDisplayName()), cmp.Compare(a.GetIp(), b.GetIp()))
	})
}

// onto returns base with this port, health check and targets.
func (s poolState) onto(base nlb.Pool) nlb.Pool {
	if s.port != 0 {
		base.SetTargetPort(s.port)
	}
	base.Targets, base.ActiveHealthCheck = s.sorted(), s.health
	return base
}

// empties reports whether the edit would take a pool's last target.
func (s poolState) empties(e poolEdit) bool {
	if len(s.targets) == 0 || len(e.remove) < len(s.targets) {
		return false
	}
	rest := maps.Clone(s.targets)
	for _, addr := range e.remove {
		delete(rest, addr.String())
	}
	return len(rest) == 0
}

// apply makes the edit, unless it would empty the pool. It takes a last target
// that it spares out of the edit, which then says what was done.
func (s *poolState) apply(e *poolEdit) (poolOutcome, error) {
	keptLast := s.empties(*e)
	if keptLast && !e.keepLast {
		return poolOutcome{}, ErrEmptyTargetSet
	}
	if keptLast {
		e.spare(newTarget(s.sorted()[0]).IP)
	}
	return poolOutcome{changed: s.force(*e), keptLast: keptLast}, nil
}

// force makes the edit whatever it leaves, and reports whether it changed anything.
func (s *poolState) force(e poolEdit) (changed bool) {
	if e.port != 0 && int32(e.port) != s.port {
		s.port, changed = int32(e.port), true
	}
	if e.health != nil {
		if health := e.health.onto(s.health); newHealthCheck(health) != newHealthCheck(s.health) {
			s.health, changed = health, true
		}
	}
	before := len(s.targets)
	for _, addr := range e.remove {
		delete(s.targets, addr.String())
	}
	if e.exact {
		wanted := make(map[string]bool, len(e.add))
		for _, t := range e.add {
			wanted[t.IP.String()] = true
		}
		maps.DeleteFunc(s.targets, func(key string, _ nlb.Target) bool { return !wanted[key] })
	}
	changed = changed || len(s.targets) != before
	for _, t := range e.add {
		there, ok := s.targets[t.IP.String()]
		name := TargetName(there.GetDisplayName())
		if !ok || compareClaims(t.Name, name) < 0 || e.exact && t.Name != name {
			s.targets[t.IP.String()], changed = t.onto(there), true
		}
	}
	return changed
}
