package stackit

import (
	"cmp"
	"net/netip"
)

// A sweepGraph says which resource keeps which.
type sweepGraph struct {
	byID map[string]*sweepCandidate
	// uses leads from an ID or an address to others, selected or not.
	uses map[string][]string
	// reached holds all that is spared or is used by what is spared.
	reached map[string]bool

	// nics holds the IDs of the candidates' NICs, and of those that are candidates themselves.
	nics map[string]bool
	// balancerAddresses holds the external addresses of the candidates.
	balancerAddresses map[netip.Addr]bool
	// hasUnknownNICs holds the IDs of the servers that may have more NICs than they show.
	hasUnknownNICs map[string]bool
}

// These nodes stand for what is not known. No ID or name is like them.
const (
	// anyFreePart leads to all that a booting server may be about to use.
	anyFreePart = "*part"
	// anyAddress leads to the servers whose addresses are not known.
	anyAddress = "*address"
)

func newSweepGraph() *sweepGraph {
	return &sweepGraph{
		byID:              map[string]*sweepCandidate{},
		uses:              map[string][]string{},
		reached:           map[string]bool{},
		nics:              map[string]bool{},
		balancerAddresses: map[netip.Addr]bool{},
		hasUnknownNICs:    map[string]bool{},
	}
}

func (g *sweepGraph) markNICsUnknown(serverID string) {
	g.hasUnknownNICs[serverID] = true
	g.link(anyAddress, serverID)
}

func (g *sweepGraph) link(from string, to ...string) { g.uses[from] = append(g.uses[from], to...) }

func (g *sweepGraph) add(item *sweepCandidate) {
	g.byID[item.ID] = item
	switch r := item.resource.(type) {
	case *LoadBalancer:
		g.balancerAddresses[r.ExternalIP] = true
		g.link(r.Name, r.NetworkID, r.ExternalIP.String(), anyAddress)
		for _, pool := range r.Pools {
			for _, target := range pool.Targets {
				g.link(r.Name, target.IP.String())
			}
		}
	case *Server:
		g.link(r.ID, r.partIDs()...)
		if r.mayBeBooting() {
			g.link(r.ID, anyFreePart)
		}
		for _, nic := range r.NICs {
			g.addNIC(&nic)
		}
	case *NIC:
		g.addNIC(r)
	case *Volume:
		g.link(cmp.Or(r.ServerID, anyFreePart), r.ID)
	case *Network:
		g.link(anyFreePart, r.ID)
	case *PublicIP:
		if r.IP.IsValid() {
			g.link(r.IP.String(), r.ID)
		}
		if r.NICID != "" {
			g.link(r.NICID, r.ID)
		}
	case *SecurityGroup:
		g.link(anyFreePart, r.ID)
		for _, rule := range r.Rules {
			g.link(r.ID, rule.RemoteGroupID)
		}
	}
}

func (g *sweepGraph) addNIC(nic *NIC) {
	g.nics[nic.ID] = true
	g.link(cmp.Or(nic.ServerID, anyFreePart), nic.ID)
	g.link(nic.ID, nic.NetworkID)
	g.link(nic.ID, nic.SecurityGroupIDs...)
	for _, addr := range nic.addresses() {
		g.link(addr.String(), nic.ServerID)
	}
}

// spare spares a resource and all that it leads to.
func (g *sweepGraph) spare(id, reason string) {
	if id == "" || g.reached[id] {
		return
	}
	g.reached[id] = true
	item, ok := g.byID[id]
	if ok {
		item.Reason = reason
		reason = "used by " + item.describe(cmp.Or(item.Name, item.ID))
	}
	for _, used := range g.uses[id] {
		g.spare(used, reason)
	}
}
