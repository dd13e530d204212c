package sim

import (
	"cmp"
	"net/netip"
	"slices"
)

const maxNameservers = 3

// Subnet is one address family of a network on the wire.
type Subnet struct {
	Prefixes    []netip.Prefix `json:"prefixes"`
	Gateway     netip.Addr     `json:"gateway,omitzero"`
	Nameservers []netip.Addr   `json:"nameservers,omitempty"`
	RangeID     string         `json:"vpcNetworkRangeId,omitempty"`
	// PublicIP is the address from which traffic leaves a routed IPv4 network.
	PublicIP netip.Addr `json:"publicIp,omitzero"`
}

func (s *Subnet) reverseNameservers() {
	if s != nil {
		s.Nameservers = slices.Clone(s.Nameservers)
		slices.Reverse(s.Nameservers)
	}
}

// SubnetRequest is one address family in a [NetworkRequest].
type SubnetRequest struct {
	Prefix       netip.Prefix         `json:"prefix"`
	PrefixLength int                  `json:"prefixLength"`
	Gateway      Nullable[netip.Addr] `json:"gateway"`
	Nameservers  *[]netip.Addr        `json:"nameservers"`
	// RangeID is not looked up, and an update ignores it.
	RangeID string `json:"vpcNetworkRangeId"`
}

// family describes IPv4 or IPv6.
type family struct {
	field string
	// space is where prefixes come from when the caller names none.
	space                         netip.Prefix
	minBits, defaultBits, maxBits int
}

var (
	ipv4 = family{field: "ipv4", space: netip.MustParsePrefix("10.0.0.0/8"), minBits: 8, defaultBits: 16, maxBits: 29}
	ipv6 = family{field: "ipv6", space: netip.MustParsePrefix("fd00::/8"), minBits: 56, defaultBits: 64, maxBits: 128}
)

func (f family) has(a netip.Addr) bool { return a.BitLen() == f.space.Addr().BitLen() }

func (r *SubnetRequest) checkNameservers(f family) error {
	if r == nil || r.Nameservers == nil {
		return nil
	}
	if len(*r.Nameservers) > maxNameservers {
		return invalid("%s.nameservers has more than %d entries", f.field, maxNameservers)
	}
	for _, a := range *r.Nameservers {
		if !f.has(a) {
			return invalid("%s.nameservers: %s is of another address family", f.field, a)
		}
	}
	return nil
}

// subnet is one address family of a network. It is nil if the network lacks
// that family, and its methods accept a nil receiver.
type subnet struct {
	pool        *addrPool
	gateway     netip.Addr
	nameservers []netip.Addr
	rangeID     string
}

func (p *Project) newSubnet(req *SubnetRequest, f family) (*subnet, error) {
	if req == nil {
		return nil, nil
	}
	prefix, err := p.choosePrefix(req, f)
	if err != nil {
		return nil, err
	}
	s := &subnet{pool: newAddrPool(prefix), rangeID: req.RangeID}
	if err := s.checkUpdate(req, f); err != nil {
		return nil, err
	}
	s.update(req)
	if !req.Gateway.Set {
		s.gateway, _ = s.pool.take() // the smallest IPv6 prefixes have no room for one
	}
	return s, nil
}

func (p *Project) choosePrefix(req *SubnetRequest, f family) (netip.Prefix, error) {
	if !req.Prefix.IsValid() {
		bits := cmp.Or(req.PrefixLength, f.defaultBits)
		if bits < f.minBits || bits > f.maxBits {
			return netip.Prefix{}, invalid("%s.prefixLength must be from %d to %d", f.field, f.minBits, f.maxBits)
		}
		return p.freePrefix(f, bits), nil
	}
	bits := req.Prefix.Bits()
	switch {
	case req.PrefixLength != 0:
		return netip.Prefix{}, invalid("%s takes prefix or prefixLength, not both", f.field)
	case !f.has(req.Prefix.Addr()):
		return netip.Prefix{}, invalid("%s.prefix %s is of another address family", f.field, req.Prefix)
	case f == ipv4 && (bits < f.minBits || bits > f.maxBits):
		return netip.Prefix{}, invalid("%s.prefix %s must be from /%d to /%d", f.field, req.Prefix, f.minBits, f.maxBits)
	}
	return req.Prefix.Masked(), nil
}

// freePrefix returns the lowest prefix of a size that overlaps no network of
// the project. Networks may overlap, so if none is free it returns the lowest
// prefix of that size.
func (p *Project) freePrefix(f family, bits int) netip.Prefix {
	var used []netip.Prefix
	for _, n := range p.networks.byID {
		for _, s := range []*subnet{n.v4, n.v6} {
			if s != nil {
				used = append(used, s.pool.prefix)
			}
		}
	}
	for a := f.space.Addr(); f.space.Contains(a); {
		candidate := netip.PrefixFrom(a, bits)
		i := slices.IndexFunc(used, candidate.Overlaps)
		if i < 0 {
			return candidate
		}
		a = lastAddr(netip.PrefixFrom(a, min(bits, used[i].Bits()))).Next()
	}
	return netip.PrefixFrom(f.space.Addr(), bits)
}

func lastAddr(prefix netip.Prefix) netip.Addr {
	b := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < 8*len(b); bit++ {
		b[bit/8] |= 0x80 >> (bit % 8)
	}
	a, _ := netip.AddrFromSlice(b)
	return a
}

func (s *subnet) checkUpdate(req *SubnetRequest, f family) error {
	switch {
	case req == nil:
		return nil
	case s == nil:
		return invalid("the network has no %s prefix", f.field)
	case req.Gateway.Value == nil || *req.Gateway.Value == s.gateway:
		return nil
	}
	return s.checkFree(f.field+".gateway", *req.Gateway.Value)
}

func (s *subnet) update(req *SubnetRequest) {
	if req == nil {
		return
	}
	assign(&s.nameservers, req.Nameservers)
	if req.Gateway.Set {
		s.pool.release(s.gateway)
		s.gateway = netip.Addr{}
		if req.Gateway.Value != nil {
			s.gateway = *req.Gateway.Value
			s.pool.claim(s.gateway)
		}
	}
}

func (s *subnet) checkFree(field string, a netip.Addr) error {
	switch {
	case s == nil || !s.pool.usable(a):
		return invalid("%s %s is not a host address of the network", field, a)
	case s.pool.taken[a]:
		return conflict("IP address %s is already allocated", a)
	}
	return nil
}

// allocate takes the wanted address, or any free one if want is zero.
func (s *subnet) allocate(f family, want netip.Addr) (netip.Addr, error) {
	if want.IsValid() {
		if err := s.checkFree(f.field, want); err != nil {
			return netip.Addr{}, err
		}
		s.pool.claim(want)
		return want, nil
	}
	if s == nil {
		return netip.Addr{}, nil
	}
	a, ok := s.pool.take()
	if !ok {
		return a, conflict("No more IP addresses available on network %s", s.pool.prefix)
	}
	return a, nil
}

func (s *subnet) release(a netip.Addr) {
	if s != nil {
		s.pool.release(a)
	}
}

func (s *subnet) gatewayAddr() netip.Addr {
	if s == nil {
		return netip.Addr{}
	}
	return s.gateway
}

func (s *subnet) view() *Subnet {
	if s == nil {
		return nil
	}
	return &Subnet{Prefixes: []netip.Prefix{s.pool.prefix}, Gateway: s.gateway, Nameservers: s.nameservers, RangeID: s.rangeID}
}
