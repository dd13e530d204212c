package sim

import (
	"cmp"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
)

// NIC is a network interface on the wire.
type NIC struct {
	ID               string     `json:"id"`
	Name             string     `json:"name,omitempty"`
	Description      string     `json:"description,omitempty"`
	Labels           Labels     `json:"labels,omitempty"`
	NetworkID        string     `json:"networkId"`
	Device           string     `json:"device,omitempty"`
	Type             string     `json:"type"`
	Status           string     `json:"status"`
	MAC              string     `json:"mac"`
	IPv4             netip.Addr `json:"ipv4,omitzero"`
	IPv6             netip.Addr `json:"ipv6,omitzero"`
	AllowedAddresses []string   `json:"allowedAddresses,omitempty"`
	NICSecurity      bool       `json:"nicSecurity"`
	SecurityGroups   []string   `json:"securityGroups,omitempty"`

	// PublicIP is only for inspection: the API does not report it here.
	PublicIP netip.Addr `json:"-"`
}

// NICRequest is the body of a NIC's create or update. An update ignores the
// addresses.
type NICRequest struct {
	Name             *string    `json:"name"`
	Description      *string    `json:"description"`
	Labels           LabelPatch `json:"labels"`
	IPv4             netip.Addr `json:"ipv4"`
	IPv6             netip.Addr `json:"ipv6"`
	AllowedAddresses *[]string  `json:"allowedAddresses"`
	NICSecurity      *bool      `json:"nicSecurity"`
	SecurityGroups   *[]string  `json:"securityGroups"`
}

func (r NICRequest) check() error {
	for _, text := range valueOr(r.AllowedAddresses, nil) {
		if _, err := ParseAllowedAddress(text); err != nil {
			return invalid("allowedAddresses: %q is neither an IP address nor a CIDR", text)
		}
	}
	return cmp.Or(checkName("name", r.Name), checkDescription(r.Description), r.Labels.check())
}

// ParseAllowedAddress reads an address or a CIDR.
func ParseAllowedAddress(text string) (netip.Prefix, error) {
	a, err := netip.ParseAddr(text)
	if err == nil {
		return a.Prefix(a.BitLen())
	}
	return netip.ParsePrefix(text)
}

type nic struct {
	resource
	description string
	// kind is set for a network's gateway and metadata NICs.
	kind     string
	network  *network
	v4, v6   netip.Addr
	allowed  []string
	security bool
	groups   []*group
	publicIP *publicIP
	// server is the server that the NIC is attached to. It may be a deleted server,
	// until ReleaseLag has passed.
	server *server
	// deleteWithServer marks a NIC that the cloud created for a server's networkId.
	deleteWithServer bool
}

// mac derives a locally administered address from the NIC's ID.
func (n *nic) mac() string {
	id := n.id
	return "fa:16:3e:" + id[0:2] + ":" + id[2:4] + ":" + id[4:6]
}

// CreateNIC makes an unattached NIC.
func (p *Project) CreateNIC(networkID string, req NICRequest) (NIC, error) {
	net, netErr := p.usableNetwork(networkID)
	groups, groupErr := p.groups.getAll(valueOr(req.SecurityGroups, nil))
	if err := cmp.Or(req.check(), netErr, groupErr, p.checkQuota(http.StatusTooManyRequests, quotaDemand{QuotaNICs: 1})); err != nil {
		return NIC{}, err
	}
	n, err := p.addNIC(p.newRequestedResource(valueOr(req.Name, ""), req.Labels.apply(nil)), net, req.IPv4, req.IPv6)
	if err != nil {
		return NIC{}, err
	}
	n.groups = groups
	n.apply(req)
	return viewNIC(n), nil
}

// addNIC makes a NIC with the wanted addresses, or free ones where they are zero.
func (p *Project) addNIC(r resource, net *network, want4, want6 netip.Addr) (*nic, error) {
	v4, err := net.v4.allocate(ipv4, want4)
	if err != nil {
		return nil, err
	}
	v6, err := net.v6.allocate(ipv6, want6)
	if err != nil {
		net.v4.release(v4)
		return nil, err
	}
	n := &nic{resource: r, network: net, v4: v4, v6: v6, security: true}
	for _, a := range []netip.Addr{v4, v6} {
		if a.IsValid() {
			net.nicAt[a] = n
		}
	}
	net.users++
	p.nics.add(n)
	p.usage[QuotaNICs]++
	return n, nil
}

func (n *nic) apply(req NICRequest) {
	assign(&n.description, req.Description)
	assign(&n.allowed, req.AllowedAddresses)
	assign(&n.security, req.NICSecurity)
}

// nicIn looks up a NIC through its network.
func (p *Project) nicIn(networkID, id string) (*nic, error) {
	net, netErr := p.networks.get(networkID)
	n, err := p.nics.get(id)
	if err := cmp.Or(netErr, err); err != nil {
		return nil, err
	}
	if n.network != net {
		return nil, notFound(p.nics.kind)
	}
	return n, nil
}

func (p *Project) listNICsIn(networkID string, sel selector) ([]NIC, error) {
	net, err := p.networks.get(networkID)
	if err != nil {
		return nil, err
	}
	views := []NIC{}
	for _, n := range p.nics.list(sel, p.cloud.now) {
		if n.network == net {
			views = append(views, viewNIC(n))
		}
	}
	return views, nil
}

func (p *Project) updateNIC(networkID, id string, req NICRequest) (NIC, error) {
	n, err := p.nicIn(networkID, id)
	groups, groupErr := p.groups.getAll(valueOr(req.SecurityGroups, nil))
	if err := cmp.Or(err, req.check(), groupErr); err != nil {
		return NIC{}, err
	}
	if req.SecurityGroups != nil {
		n.groups = groups
	}
	n.apply(req)
	p.nics.edit(n, req.Name, req.Labels, p.cloud.now)
	return viewNIC(n), nil
}

func (p *Project) deleteNIC(networkID, id string) error {
	n, err := p.nicIn(networkID, id)
	switch {
	case err != nil:
		return err
	case n.kind != "":
		return invalid("nic %s is the network's %s and cannot be deleted", id, n.kind)
	case n.server != nil && p.cloud.opts.Assume.RefuseAttachedNICDelete && !p.cloud.direct:
		return conflict("nic %s is in use by server %s", id, n.server.id)
	}
	p.removeNIC(n)
	return nil
}

func (p *Project) removeNIC(n *nic) {
	n.detach()
	if n.publicIP != nil {
		n.publicIP.unbind()
	}
	net := n.network
	net.v4.release(n.v4)
	net.v6.release(n.v6)
	delete(net.nicAt, n.v4)
	delete(net.nicAt, n.v6)
	net.users--
	p.nics.remove(n)
	p.usage[QuotaNICs]--
}

func (n *nic) checkAttachable() error {
	switch {
	case n.kind != "":
		return conflict("nic %s is in use as the network's %s", n.id, n.kind)
	case n.server != nil:
		return conflict("nic %s is in use by server %s", n.id, n.server.id)
	}
	return nil
}

func (n *nic) attach(s *server) {
	n.server = s
	s.nics = append(s.nics, n)
}

func (n *nic) detach() {
	if n.server != nil {
		n.server.nics = without(n.server.nics, n)
		n.server = nil
		n.deleteWithServer = false
	}
}

func viewNIC(n *nic) NIC {
	v := NIC{
		ID: n.id, Name: n.name, Description: n.description, Labels: n.labels,
		NetworkID: n.network.id, Type: "none", Status: "DOWN", MAC: n.mac(), IPv4: n.v4, IPv6: n.v6,
		AllowedAddresses: n.allowed, NICSecurity: n.security, SecurityGroups: idsOf(n.groups),
	}
	if n.publicIP != nil {
		v.PublicIP = n.publicIP.addr
	}
	switch {
	case n.kind != "":
		v.Type = n.kind
		v.Status = "ACTIVE"
	case n.server != nil:
		v.Type = "server"
		v.Device = n.server.id
		if n.server.status == statusActive {
			v.Status = "ACTIVE"
		}
	}
	return v
}

func (n *nic) describe(_ *Project, e *Entry) {
	e.addAddresses(n.v4, n.v6)
	addDetail(e, OnlyShown, "type", n.kind)
	addDetail(e, Compared, "network", n.network.id)
	addDetail(e, Compared, "server", e.Holder)
	// A load balancer adds and removes its own group by itself.
	ownGroups := slices.DeleteFunc(slices.Clone(n.groups), func(g *group) bool { return g.internal })
	addDetail(e, Compared, "groups", idsOf(ownGroups)...)
	addDetail(e, Compared, "allows", n.allowed...)
}

func (p *Project) deleteNICAnywhere(id string) error {
	return p.deleteNIC(p.nics.byID[id].network.id, id)
}

func (n *nic) fillFact(f *Fact) bool {
	f.Uses = []string{n.network.id}
	for _, g := range n.groups {
		// A load balancer adds and removes its own group by itself.
		if !g.internal {
			f.Uses = append(f.Uses, g.id)
		}
	}
	if n.publicIP != nil {
		f.Uses = append(f.Uses, n.publicIP.id)
	}
	if n.server != nil {
		f.Holder = n.server.id
		f.Deleting = n.deleteWithServer && n.server.deleting
	}
	f.Settings = n.description
	if len(n.allowed) > 0 || !n.security {
		f.Settings = fmt.Sprint(n.description, n.allowed, n.security)
	}
	return true
}
