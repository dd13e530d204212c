package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"time"
)

// Network is a network on the wire.
type Network struct {
	ID             string    `json:"id"`
	Name           string    `json:"name"`
	Status         string    `json:"status"`
	Labels         Labels    `json:"labels,omitempty"`
	IPv4           *Subnet   `json:"ipv4,omitempty"`
	IPv6           *Subnet   `json:"ipv6,omitempty"`
	Routed         bool      `json:"routed"`
	DHCP           bool      `json:"dhcp"`
	RoutingTableID string    `json:"routingTableId,omitempty"`
	VPCID          string    `json:"vpcId,omitempty"`
	CreatedAt      time.Time `json:"createdAt"`
	UpdatedAt      time.Time `json:"updatedAt"`
}

// NetworkRequest is the body of a network's create or update.
type NetworkRequest struct {
	Name           *string        `json:"name"`
	Labels         LabelPatch     `json:"labels"`
	IPv4           *SubnetRequest `json:"ipv4"`
	IPv6           *SubnetRequest `json:"ipv6"`
	Routed         *bool          `json:"routed"`
	DHCP           *bool          `json:"dhcp"`
	RoutingTableID string         `json:"routingTableId"`
	VPCID          string         `json:"vpcId"`
}

func (r NetworkRequest) check() error {
	return cmp.Or(checkName("name", r.Name), r.Labels.check(),
		checkUUID("routingTableId", r.RoutingTableID), checkUUID("vpcId", r.VPCID),
		r.IPv4.checkNameservers(ipv4), r.IPv6.checkNameservers(ipv6))
}

type network struct {
	resource
	status              string
	v4, v6              *subnet
	routed, dhcp        bool
	routingTable, vpcID string
	isolated            bool
	// egress is reported only while the network has a route out. It is no public IP of the project.
	egress netip.Addr

	// services are the gateway and metadata NICs.
	services []*nic
	nicAt    map[netip.Addr]*nic
	// users counts what keeps the network from being deleted: other NICs,
	// load balancers, and servers that are about to get a NIC in it.
	users int
	// edits counts the updates that were accepted.
	edits int
	// updatingUntil is when the latest of them ends.
	updatingUntil time.Time
}

// hasRouteOut reports whether a public IP can reach the network.
func (n *network) hasRouteOut() bool {
	return n.routed && n.v4 != nil && n.v4.gateway.IsValid()
}

// CreateNetwork makes a network with its gateway and metadata NICs.
func (p *Project) CreateNetwork(req NetworkRequest) (Network, error) {
	if req.Name == nil {
		return Network{}, invalid("name is required")
	}
	if err := req.check(); err != nil {
		return Network{}, err
	}
	if req.IPv4 == nil && req.IPv6 == nil {
		req.IPv4 = &SubnetRequest{}
	}
	v4, err4 := p.newSubnet(req.IPv4, ipv4)
	v6, err6 := p.newSubnet(req.IPv6, ipv6)
	if err := cmp.Or(err4, err6, p.checkQuota(http.StatusForbidden, quotaDemand{QuotaNetworks: 1})); err != nil {
		return Network{}, err
	}

	n := &network{
		resource: p.newRequestedResource(*req.Name, req.Labels.apply(nil)),
		status:   "CREATING", v4: v4, v6: v6,
		routed: valueOr(req.Routed, true), dhcp: valueOr(req.DHCP, true),
		routingTable: req.RoutingTableID, vpcID: req.VPCID,
		nicAt: map[netip.Addr]*nic{},
	}
	if v4 != nil {
		n.egress, _ = p.cloud.publicIPs.takeLast() // if none is left, the network reports none
	}
	p.networks.add(n)
	p.usage[QuotaNetworks]++
	p.addServiceNICs(n)
	p.cloud.scheduleStep(&n.resource, p.cloud.opts.NetworkTime, func() { n.status = "CREATED" })
	return p.viewNetwork(n), nil
}

// CreateIsolatedNetwork makes a network that is not connected to the project's others. It
// has a route out, and no reply tells it from an ordinary network.
func (p *Project) CreateIsolatedNetwork(req NetworkRequest) (Network, error) {
	view, err := p.CreateNetwork(NetworkRequest{Name: req.Name, Labels: req.Labels, IPv4: req.IPv4, DHCP: req.DHCP})
	if err == nil {
		p.networks.byID[view.ID].isolated = true
	}
	return view, err
}

func (p *Project) addServiceNICs(n *network) {
	add := func(kind string, v4, v6 netip.Addr) {
		if v4.IsValid() || v6.IsValid() {
			service := &nic{resource: p.newResource("", nil), kind: kind, network: n, v4: v4, v6: v6}
			service.internal = true
			n.services = append(n.services, service)
			p.nics.add(service)
		}
	}
	add("gateway", n.v4.gatewayAddr(), n.v6.gatewayAddr())
	if n.v4 != nil {
		metadata, _ := n.v4.pool.take() // even a /29 has room
		add("metadata", metadata, netip.Addr{})
	}
}

// usableNetwork looks up a network in which a resource is to be created. It
// returns a conflict if the network is being deleted.
func (p *Project) usableNetwork(id string) (*network, error) {
	n, err := p.networks.get(id)
	if err == nil && n.deleting {
		return nil, conflict("network %s is being deleted", id)
	}
	return n, err
}

func (p *Project) deleteNetwork(id string) error {
	n, err := p.networks.get(id)
	if err != nil {
		return err
	}
	if n.users > 0 {
		return conflict("network %s is still in use", id)
	}
	if p.cloud.beginDelete(&n.resource) {
		n.status = "DELETING"
		p.cloud.scheduleStep(&n.resource, p.cloud.opts.NetworkTime, func() {
			for _, service := range n.services {
				p.nics.remove(service)
			}
			p.networks.remove(n)
			p.cloud.publicIPs.release(n.egress)
			p.usage[QuotaNetworks]--
		})
	}
	return nil
}

func (p *Project) viewNetwork(n *network) Network {
	view := Network{
		ID: n.id, Name: n.name, Status: n.status, Labels: n.labels,
		IPv4: n.v4.view(), IPv6: n.v6.view(), Routed: n.routed, DHCP: n.dhcp,
		RoutingTableID: n.routingTable, VPCID: n.vpcID,
		CreatedAt: p.cloud.timestamp(n.created), UpdatedAt: p.cloud.timestamp(n.updated),
	}
	if n.status == "CREATED" && p.cloud.now.Before(n.updatingUntil) {
		view.Status = "UPDATING"
	}
	if p.cloud.opts.Assume.ReorderNameservers && !p.cloud.direct {
		view.IPv4.reverseNameservers()
		view.IPv6.reverseNameservers()
	}
	if n.hasRouteOut() {
		view.IPv4.PublicIP = n.egress
	}
	return view
}

func (n *network) describe(_ *Project, e *Entry) {
	addDetail(e, Compared, "status", n.status)
	for _, s := range []*subnet{n.v4, n.v6} {
		if s != nil {
			// The cloud may choose the range.
			addDetail(e, OnlyShown, "prefix", s.pool.prefix)
			addDetail(e, OnlyCompared, "prefix length", s.pool.prefix.Bits())
			addDetail(e, Compared, "nameservers", s.nameservers...)
		}
	}
	addDetail(e, Compared, "isolated", n.isolated)
}

func (n *network) fillFact(f *Fact) bool {
	f.Settings = fmt.Sprint(n.edits)
	f.Failed = n.status == "FAILED"
	return true
}
