package sim

import (
	"cmp"
	"slices"
)

// updateNetwork changes a network at once, or under LateNetworkUpdates after NetworkTime.
func (p *Project) updateNetwork(id string, req NetworkRequest) error {
	c := p.cloud
	n, err := p.networks.get(id)
	if err := cmp.Or(err, req.check()); err != nil {
		return err
	}
	if err := n.checkUpdate(req); err != nil {
		return err
	}
	n.edits++
	if !c.opts.Assume.LateNetworkUpdates {
		p.applyNetworkUpdate(n, req)
		return nil
	}
	n.updatingUntil = c.now.Add(c.effectiveDuration(c.opts.NetworkTime))
	c.scheduleStep(&n.resource, c.opts.NetworkTime, func() {
		// Meanwhile the network may have gone, or a NIC may have taken the new gateway's address.
		if p.networks.has(id) && n.checkUpdate(req) == nil {
			p.applyNetworkUpdate(n, req)
		}
	})
	return nil
}

func (n *network) checkUpdate(req NetworkRequest) error {
	return cmp.Or(n.v4.checkUpdate(req.IPv4, ipv4), n.v6.checkUpdate(req.IPv6, ipv6))
}

func (p *Project) applyNetworkUpdate(n *network, req NetworkRequest) {
	n.v4.update(req.IPv4)
	n.v6.update(req.IPv6)
	i := slices.IndexFunc(n.services, func(s *nic) bool { return s.kind == "gateway" })
	if i >= 0 {
		n.services[i].v4 = n.v4.gatewayAddr()
		n.services[i].v6 = n.v6.gatewayAddr()
	}
	assign(&n.routed, req.Routed)
	assign(&n.dhcp, req.DHCP)
	n.routingTable = cmp.Or(req.RoutingTableID, n.routingTable)
	p.networks.edit(n, req.Name, req.Labels, p.cloud.now)
}
