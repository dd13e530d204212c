package sim

import (
	"cmp"
	"net/http"
	"net/netip"
)

// PublicIP is a public IP on the wire.
type PublicIP struct {
	ID               string     `json:"id"`
	IP               netip.Addr `json:"ip"`
	Labels           Labels     `json:"labels,omitempty"`
	NetworkInterface string     `json:"networkInterface,omitempty"`
}

// PublicIPRequest is the body of a public IP's create or update.
type PublicIPRequest struct {
	Labels           LabelPatch       `json:"labels"`
	NetworkInterface Nullable[string] `json:"networkInterface"`
}

type publicIP struct {
	resource
	addr netip.Addr
	nic  *nic
}

// CreatePublicIP makes a public IP.
func (p *Project) CreatePublicIP(req PublicIPRequest) (PublicIP, error) {
	n, err := p.wantedNIC(req, nil)
	if err := cmp.Or(req.Labels.check(), err, p.checkQuota(http.StatusTooManyRequests, quotaDemand{QuotaPublicIPs: 1})); err != nil {
		return PublicIP{}, err
	}
	addr, err := p.cloud.takePublicAddr()
	if err != nil {
		return PublicIP{}, err
	}
	ip := p.addPublicIP(p.newRequestedResource("", req.Labels.apply(nil)), addr)
	ip.bind(n)
	return viewPublicIP(ip), nil
}

func (c *Cloud) takePublicAddr() (netip.Addr, error) {
	addr, ok := c.publicIPs.take()
	if !ok {
		return addr, conflict("no more public IP addresses available")
	}
	return addr, nil
}

func (p *Project) addPublicIP(r resource, addr netip.Addr) *publicIP {
	ip := &publicIP{resource: r, addr: addr}
	p.publicIPs.add(ip)
	p.usage[QuotaPublicIPs]++
	return ip
}

// wantedNIC returns the NIC that a public IP will be attached to after the
// request, or nil. current is the NIC that it is attached to now.
func (p *Project) wantedNIC(req PublicIPRequest, current *nic) (*nic, error) {
	want := req.NetworkInterface
	switch {
	case !want.Set:
		return current, nil
	case want.Value == nil:
		return nil, nil
	}
	n, err := p.nics.get(*req.NetworkInterface.Value)
	if err != nil || n == current {
		return n, err
	}
	return n, checkBindable(n)
}

func checkBindable(n *nic) error {
	switch {
	case n.kind != "":
		return invalid("nic %s is the network's %s and cannot have a public ip", n.id, n.kind)
	case !n.network.hasRouteOut():
		return newAPIError(http.StatusNotFound, "External network floating-net is not reachable from subnet %s", n.network.id)
	case n.publicIP != nil:
		return conflict("nic %s already has public ip %s", n.id, n.publicIP.id)
	}
	return nil
}

// bind moves ip to n, which may be nil.
func (ip *publicIP) bind(n *nic) {
	ip.unbind()
	if n != nil {
		ip.nic = n
		n.publicIP = ip
	}
}

func (ip *publicIP) unbind() {
	if ip.nic != nil {
		ip.nic.publicIP = nil
		ip.nic = nil
	}
}

// updatePublicIP updates a public IP. Moving one that is attached to another
// NIC is not an error.
func (p *Project) updatePublicIP(id string, req PublicIPRequest) (PublicIP, error) {
	ip, err := p.publicIPs.get(id)
	if err != nil {
		return PublicIP{}, err
	}
	n, err := p.wantedNIC(req, ip.nic)
	if err := cmp.Or(req.Labels.check(), err); err != nil {
		return PublicIP{}, err
	}
	ip.bind(n)
	p.publicIPs.edit(ip, nil, req.Labels, p.cloud.now)
	return viewPublicIP(ip), nil
}

func (p *Project) deletePublicIP(id string) error {
	ip, err := p.publicIPs.get(id)
	if err != nil {
		return err
	}
	ip.unbind()
	p.cloud.publicIPs.release(ip.addr)
	p.publicIPs.remove(ip)
	p.usage[QuotaPublicIPs]--
	return nil
}

func viewPublicIP(ip *publicIP) PublicIP {
	v := PublicIP{ID: ip.id, IP: ip.addr, Labels: ip.labels}
	if ip.nic != nil {
		v.NetworkInterface = ip.nic.id
	}
	return v
}

func (ip *publicIP) describe(_ *Project, e *Entry) {
	e.addAddresses(ip.addr)
	addDetail(e, Compared, "nic", e.Holder)
}

func (ip *publicIP) fillFact(f *Fact) bool {
	if ip.nic != nil {
		f.Holder = ip.nic.id
	}
	return true
}
