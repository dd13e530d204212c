package stackit

import "cmp"

// A sweepGraph is the selected resources, and which keeps which.
type sweepGraph struct {
	items []*SweepItem
	byID  map[string]*SweepItem
	// uses leads from an ID or an address to others, selected or not.
	uses map[string][]string
	// reached holds all that is spared or is used by what is spared.
	reached map[string]bool
}

// unclaimed leads to all that a server may be about to use. No ID or name is like it.
const unclaimed = "*"

func (g *sweepGraph) add(kind ResourceKind, r resource) {
	s := r.summary()
	item := &SweepItem{Kind: kind, ID: s.ID, Name: s.Name}
	g.items, g.byID[s.ID] = append(g.items, item), item
	link := func(from string, to ...string) { g.uses[from] = append(g.uses[from], to...) }
	switch r := r.(type) {
	case *LoadBalancer:
		link(r.Name, r.NetworkID, r.ExternalIP.String())
		for _, pool := range r.Pools {
			for _, target := range pool.Targets {
				link(r.Name, target.IP.String())
			}
		}
	case *Server:
		link(r.ID, r.BootVolumeID)
		link(r.ID, r.VolumeIDs...)
		if r.Status == ServerStatusCreating {
			link(r.ID, unclaimed)
		}
		for _, nic := range r.NICs {
			link(r.ID, nic.ID)
			link(nic.ID, nic.NetworkID)
			link(nic.ID, nic.SecurityGroupIDs...)
			for _, addr := range nic.addresses() {
				link(addr.String(), r.ID)
			}
		}
	case *NIC:
		link(r.ID, r.NetworkID)
		link(r.ID, r.SecurityGroupIDs...)
		if r.ServerID == "" {
			link(unclaimed, r.ID)
		}
	case *Volume:
		if r.ServerID == "" {
			link(unclaimed, r.ID)
		}
	case *Network:
		link(unclaimed, r.ID)
	case *PublicIP:
		item.Name = r.IP.String()
		if r.IP.IsValid() {
			link(r.IP.String(), r.ID)
		}
		if r.NICID != "" {
			link(r.NICID, r.ID)
		}
	case *SecurityGroup:
		link(unclaimed, r.ID)
		for _, rule := range r.Rules {
			link(r.ID, rule.RemoteGroupID)
		}
	}
}

// spare spares a selected resource and all that it leads to.
func (g *sweepGraph) spare(id, reason string) {
	if g.reached[id] {
		return
	}
	g.reached[id] = true
	if item := g.byID[id]; item != nil {
		item.Reason, reason = reason, "used by "+item.Kind.describe(cmp.Or(item.Name, item.ID))
	}
	for _, used := range g.uses[id] {
		g.spare(used, reason)
	}
}

func (g *sweepGraph) plan() *SweepPlan {
	plan := &SweepPlan{}
	for _, item := range g.items {
		if item.Reason == "" {
			plan.Delete = append(plan.Delete, *item)
		} else {
			plan.Spare = append(plan.Spare, *item)
		}
	}
	return plan
}
