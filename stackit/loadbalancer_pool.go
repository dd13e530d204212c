package stackit

import (
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// A TargetPool is a set of targets that serve one port.
type TargetPool struct {
	// Name is unique within the balancer.
	Name string
	// Port is the port on the targets.
	Port uint16
	// Targets may be empty in a spec. A pool cannot be, so it is then made with one target
	// named [PlaceholderTarget], for the first [Client.SetTargets] to replace.
	Targets []Target
	// HealthCheck decides which targets get connections.
	HealthCheck HealthCheck
	// SessionPersistence sends all connections from one source address to the same target.
	SessionPersistence bool
}

func newTargetPool(w nlb.Pool) TargetPool {
	return TargetPool{
		Name: w.GetName(), Port: uint16(w.GetTargetPort()), Targets: newTargets(w.Targets),
		HealthCheck: HealthCheck(pools.ReadHealthCheck(w.ActiveHealthCheck)), SessionPersistence: w.SessionPersistence.GetUseSourceIpAddress(),
	}
}

func hasPool(among []TargetPool, name string) bool {
	return slices.ContainsFunc(among, func(p TargetPool) bool { return p.Name == name })
}

// applyTo returns base with the fields of a checked pool. If that has no targets, base keeps its own.
func (p TargetPool) applyTo(base nlb.Pool) nlb.Pool {
	base.Name = &p.Name
	base.TargetPort = new(int32(p.Port))
	base.ActiveHealthCheck = pools.HealthCheck(p.HealthCheck).ApplyTo(base.ActiveHealthCheck)
	persistence := base.GetSessionPersistence()
	if persistence.GetUseSourceIpAddress() != p.SessionPersistence {
		persistence.SetUseSourceIpAddress(p.SessionPersistence)
		base.SetSessionPersistence(persistence)
	}
	if len(p.Targets) == 0 {
		return base
	}
	byIP := map[netip.Addr]nlb.Target{}
	for _, w := range base.Targets {
		byIP[netaddr.ParseAddr(w.GetIp())] = w
	}
	base.Targets = nil
	for _, target := range p.Targets {
		base.Targets = append(base.Targets, pools.Target(target).ApplyTo(byIP[target.IP]))
	}
	return base
}

// isExactly reports whether a pool as read has all that applyTo would give it for a checked pool.
func (p TargetPool) isExactly(want TargetPool) bool {
	wantHealth := HealthCheck(pools.ReadHealthCheck(pools.HealthCheck(want.HealthCheck).ApplyTo(nil)))
	return p.Name == want.Name && p.Port == want.Port && p.SessionPersistence == want.SessionPersistence && p.HealthCheck == wantHealth &&
		(len(want.Targets) == 0 || len(p.Targets) == len(want.Targets) && len(missing(p.Targets, want.Targets)) == 0)
}

// keepExactly returns those of a balancer's pools that are wanted, each made as it is wanted, and
// whether that has changed anything.
func keepExactly(have []nlb.Pool, want []TargetPool) (kept []nlb.Pool, differ bool) {
	for _, w := range have {
		i := slices.IndexFunc(want, func(p TargetPool) bool { return p.Name == w.GetName() })
		switch {
		case i < 0:
			differ = true
		case newTargetPool(w).isExactly(want[i]):
			kept = append(kept, w)
		default:
			kept = append(kept, want[i].applyTo(w))
			differ = true
		}
	}
	return kept, differ
}
