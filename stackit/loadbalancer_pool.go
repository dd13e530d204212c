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

func poolNamed(among []TargetPool, name string) (TargetPool, bool) {
	i := slices.IndexFunc(among, func(p TargetPool) bool { return p.Name == name })
	if i < 0 {
		return TargetPool{}, false
	}
	return among[i], true
}

func hasPool(among []TargetPool, name string) bool {
	_, ok := poolNamed(among, name)
	return ok
}

// wantedPool returns what one of the spec's pools is to become on a balancer. Its Targets are the
// ones to write: in addition to those that are there, or with ExactPools in their place.
func (s LoadBalancerSpec) wantedPool(lb *LoadBalancer, pool TargetPool) TargetPool {
	have, exists := poolNamed(lb.Pools, pool.Name)
	keepsSettings := exists && !s.ExactPools
	listeners := s.Listeners
	if listeners == nil {
		listeners = lb.Listeners
	}
	// A check on a pool that has served only UDP before is somebody's choice.
	keepsCheck := keepsSettings && pool.servesOnlyUDP(lb.Listeners)
	if pool.HealthCheck == (HealthCheck{}) && pool.servesOnlyUDP(listeners) && !keepsCheck {
		pool.HealthCheck.Disabled = true
	}
	if !keepsSettings {
		pool.HealthCheck = pool.HealthCheck.withDefaults()
		return pool
	}
	pool.HealthCheck = pool.HealthCheck.appliedTo(have.HealthCheck)
	pool.SessionPersistence = pool.SessionPersistence || have.SessionPersistence
	pool.Targets = slices.DeleteFunc(slices.Clone(pool.Targets), func(t Target) bool { return !have.lacks(t) })
	return pool
}

// lacks reports whether a target is still to be added, or renamed. A placeholder is only for a new pool.
func (p TargetPool) lacks(target Target) bool {
	return target.Name != PlaceholderTarget && !slices.Contains(p.Targets, target)
}

func (p TargetPool) servesOnlyUDP(listeners []Listener) bool {
	isUsed := false
	for _, l := range listeners {
		if l.Pool == p.Name && l.Protocol != ListenerUDP {
			return false
		}
		isUsed = isUsed || l.Pool == p.Name
	}
	return isUsed
}

// isMetByPoolsOf reports whether mergePools would change nothing.
func (s LoadBalancerSpec) isMetByPoolsOf(lb *LoadBalancer) bool {
	for _, pool := range s.Pools {
		have, exists := poolNamed(lb.Pools, pool.Name)
		if !exists || !have.meets(s.wantedPool(lb, pool)) {
			return false
		}
	}
	return !s.ExactPools || len(lb.Pools) == len(s.Pools)
}

// meets reports whether a pool as read needs no write to be a result of wantedPool.
func (p TargetPool) meets(want TargetPool) bool {
	hasTargets := len(want.Targets) == 0 || !compareSet(p.Targets, want.Targets).differs
	return hasTargets && p.Port == want.Port && p.HealthCheck == want.HealthCheck && p.SessionPersistence == want.SessionPersistence
}

// mergePools returns the pools that a balancer is to have. existing is lb's, as the API sent them.
func (s LoadBalancerSpec) mergePools(lb *LoadBalancer, existing []nlb.Pool) (merged []nlb.Pool) {
	for _, w := range existing {
		pool, isInSpec := poolNamed(s.Pools, w.GetName())
		switch {
		case isInSpec:
			merged = append(merged, s.wantedPool(lb, pool).applyTo(w, s.ExactPools))
		case !s.ExactPools:
			merged = append(merged, w)
		}
	}
	for _, pool := range s.Pools {
		if !hasPool(lb.Pools, pool.Name) {
			merged = append(merged, s.wantedPool(lb, pool).applyTo(nlb.Pool{}, s.ExactPools))
		}
	}
	return merged
}

// applyTo returns base with the fields of a result of wantedPool.
func (p TargetPool) applyTo(base nlb.Pool, replacesTargets bool) nlb.Pool {
	have := newTargetPool(base)
	base.Name = &p.Name
	base.TargetPort = new(int32(p.Port))
	if have.HealthCheck != p.HealthCheck {
		base.ActiveHealthCheck = pools.HealthCheck(p.HealthCheck).ApplyTo(base.ActiveHealthCheck)
	}
	if have.SessionPersistence != p.SessionPersistence {
		persistence := base.GetSessionPersistence()
		persistence.SetUseSourceIpAddress(p.SessionPersistence)
		base.SetSessionPersistence(persistence)
	}
	if len(p.Targets) > 0 {
		base.Targets = mergeTargets(base.Targets, p.Targets, replacesTargets)
	}
	return base
}

// mergeTargets keeps what the API says about a target beyond its name and address. A placeholder has
// then served its purpose.
func mergeTargets(existing []nlb.Target, want []Target, dropsOthers bool) (merged []nlb.Target) {
	isWanted := map[netip.Addr]bool{}
	for _, target := range want {
		isWanted[target.IP] = true
	}
	byIP := map[netip.Addr]nlb.Target{}
	for _, w := range existing {
		ip := netaddr.ParseAddr(w.GetIp())
		byIP[ip] = w
		if !isWanted[ip] && !dropsOthers && w.GetDisplayName() != PlaceholderTarget {
			merged = append(merged, w)
		}
	}
	for _, target := range want {
		merged = append(merged, pools.Target(target).ApplyTo(byIP[target.IP]))
	}
	return merged
}
