package sim

import (
	"fmt"
	"net/netip"
	"strings"
)

func (b *balancer) describe(p *Project, e *Entry) {
	v := p.viewBalancer(b)
	e.Labels = v.Labels
	e.addAddresses(v.ExternalAddress, v.PrivateAddress)
	addDetail(e, Compared, "status", strings.TrimPrefix(v.Status, "STATUS_"))
	addDetail(e, OnlyShown, "errors", mapSlice(v.Errors, func(problem BalancerProblem) string { return problem.Type })...)
	addDetail(e, Compared, "plan", v.PlanID)
	addDetail(e, Compared, "network", b.network.id)
	addDetail(e, Compared, "ephemeral", v.Options.EphemeralAddress)
	addDetail(e, Compared, "sources", valueOr(v.Options.AccessControl, AccessControl{}).AllowedSourceRanges...)
	addDetail(e, OnlyCompared, "settings", Pairs(v.Options.extra)...)
	// A push URL has the ID of an instance outside this cloud.
	settings, _ := decodeExtra[optionSettings](v.Options.extra) // The write has checked them.
	addDetail(e, Verbatim, "metrics", settings.Observability.Metrics.PushURL)
	addDetail(e, Verbatim, "logs", settings.Observability.Logs.PushURL)
	for _, listener := range v.Listeners {
		e.Parts = append(e.Parts, describeListener(listener))
	}
	for _, pool := range v.TargetPools {
		e.Parts = append(e.Parts, b.describePool(pool))
	}
}

func describeListener(l Listener) Entry {
	e := Entry{Kind: "listener", Name: l.DisplayName}
	addDetail(&e, Compared, "port", l.Port)
	addDetail(&e, Compared, "protocol", strings.TrimPrefix(l.Protocol, "PROTOCOL_"))
	addDetail(&e, Compared, "pool", l.TargetPool)
	addDetail(&e, OnlyCompared, "settings", Pairs(l.extra)...)
	return e
}

func (b *balancer) describePool(pool Pool) Entry {
	e := Entry{Kind: "pool", Name: pool.Name}
	addDetail(&e, Compared, "port", pool.TargetPort)
	addDetail(&e, OnlyCompared, "health check", jsonOf(pool.HealthCheck))
	addDetail(&e, OnlyCompared, "settings", Pairs(pool.extra)...)
	for _, target := range pool.Targets {
		part := Entry{Kind: "target", Name: target.DisplayName}
		part.addAddresses(target.IP)
		// Ranges can overlap, so only the balancer's network tells what has the address.
		holder := b.network.nicAt[target.IP]
		if holder != nil && !holder.internal {
			addDetail(&part, OnlyCompared, "at", holder.id)
		} else {
			addDetail(&part, OnlyCompared, "at", target.IP.String()+", which nothing has")
		}
		e.Parts = append(e.Parts, part)
	}
	return e
}

func (b *balancer) fillFact(f *Fact) bool {
	f.Labels = b.spec.Labels
	f.Settings = fmt.Sprint(b.writes)
	f.Failed = b.forced.status == balancerError || len(b.forced.problems) > 0 || len(b.infraProblems()) > 0
	f.Uses = []string{b.network.id}
	f.Pools = make(map[string][]netip.Addr, len(b.spec.TargetPools))
	front := b.frontNIC()
	if front != nil && front.publicIP != nil {
		f.Uses = append(f.Uses, front.publicIP.id)
	}
	for _, pool := range b.spec.TargetPools {
		f.Pools[pool.Name] = mapSlice(pool.Targets, func(t Target) netip.Addr { return t.IP })
		for _, t := range pool.Targets {
			n := b.network.nicAt[t.IP]
			if n != nil && n.server != nil {
				f.Uses = append(f.Uses, n.id, n.server.id)
			}
		}
	}
	return true
}
