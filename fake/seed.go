package fake

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// SeedNetwork adds a network that is ready for use. Without a prefix or a length
// it is a /16. The name defaults to "network".
//
// Every Seed method creates a new resource, even where one with that identity
// exists. It takes the spec that Ensure takes, except that Identity may be
// empty, and that ID, if set, becomes the new resource's ID. It panics if the
// API would refuse the resource.
func (p *Project) SeedNetwork(spec stackit.NetworkSpec) *stackit.Network {
	create := p.sim.CreateNetwork
	if spec.Isolated {
		create = p.sim.CreateIsolatedNetwork
	}
	return seed(p, "SeedNetwork", spec.ID, networkOf, func() (sim.Network, error) { return create(networkRequest(spec)) })
}

// SeedDualStackNetwork is [Project.SeedNetwork] for an IPv4 network that also has
// an IPv6 range: the given one, or a /64 if that is zero. Each NIC in it gets an
// address of both kinds.
func (p *Project) SeedDualStackNetwork(spec stackit.NetworkSpec, ipv6 netip.Prefix) *stackit.Network {
	req := networkRequest(spec)
	if req.IPv4 == nil {
		panicOnError("SeedDualStackNetwork", errors.New("the spec's Prefix must be IPv4"))
	}
	req.IPv6 = &sim.SubnetRequest{Prefix: ipv6}
	return seed(p, "SeedDualStackNetwork", spec.ID, networkOf, func() (sim.Network, error) { return p.sim.CreateNetwork(req) })
}

func networkRequest(spec stackit.NetworkSpec) sim.NetworkRequest {
	subnet := &sim.SubnetRequest{Prefix: spec.Prefix, PrefixLength: spec.PrefixLength, Nameservers: new(slices.Clone(spec.Nameservers))}
	req := sim.NetworkRequest{
		Name: new(cmp.Or(spec.Name, "network")), Labels: labelPatch(spec.Identity, spec.Labels), IPv4: subnet, Routed: spec.Routed,
	}
	if spec.Prefix.Addr().Is6() {
		req.IPv4 = nil
		req.IPv6 = subnet
	}
	return req
}

// SeedNIC adds an unattached NIC, as described at [Project.SeedNetwork].
func (p *Project) SeedNIC(spec stackit.NICSpec) *stackit.NIC {
	req := sim.NICRequest{
		Name: optional(spec.Name), Labels: labelPatch(spec.Identity, spec.Labels), IPv4: spec.IP, SecurityGroups: &spec.SecurityGroupIDs,
	}
	if spec.IP.Is6() {
		req.IPv4 = netip.Addr{}
		req.IPv6 = spec.IP
	}
	return seed(p, "SeedNIC", spec.ID, nicOf, func() (sim.NIC, error) { return p.sim.CreateNIC(spec.NetworkID, req) })
}

// SeedVolume adds an available volume, as described at [Project.SeedNetwork].
// It defaults to 20 GB in the metro zone.
func (p *Project) SeedVolume(spec stackit.VolumeSpec) *stackit.Volume {
	req := sim.VolumeRequest{
		Name: optional(spec.Name), Labels: labelPatch(spec.Identity, spec.Labels),
		AvailabilityZone: cmp.Or(spec.Zone, p.sim.Region+"-m"),
		Size:             optional(spec.SizeGB), PerformanceClass: optional(spec.PerformanceClass),
	}
	if spec.ImageID != "" {
		req.Source = &sim.Source{Type: sim.SourceImage, ID: spec.ImageID}
	}
	return seed(p, "SeedVolume", spec.ID, volumeOf, func() (sim.Volume, error) { return p.sim.CreateVolume(req) })
}

// SeedSecurityGroup adds a security group with the default egress rules, as
// described at [Project.SeedNetwork]. The name defaults to "group".
func (p *Project) SeedSecurityGroup(spec stackit.SecurityGroupSpec) *stackit.SecurityGroup {
	req := sim.GroupRequest{
		Name: new(cmp.Or(spec.Name, "group")), Description: &spec.Description, Labels: labelPatch(spec.Identity, spec.Labels),
	}
	return seed(p, "SeedSecurityGroup", spec.ID, groupOf, func() (sim.Group, error) { return p.sim.CreateGroup(req) })
}

// SeedPublicIP adds an unattached public IP, as described at [Project.SeedNetwork].
func (p *Project) SeedPublicIP(spec stackit.PublicIPSpec) *stackit.PublicIP {
	req := sim.PublicIPRequest{Labels: labelPatch(spec.Identity, spec.Labels)}
	return seed(p, "SeedPublicIP", spec.ID, publicIPOf, func() (sim.PublicIP, error) { return p.sim.CreatePublicIP(req) })
}

// SeedKeyPair adds a key pair, as described at [Project.SeedNetwork]. All projects share it.
func (p *Project) SeedKeyPair(spec stackit.KeyPairSpec) *stackit.KeyPair {
	req := sim.KeyPairRequest{Name: spec.Name, PublicKey: spec.PublicKey, Labels: labelPatch(nil, spec.Labels)}
	return seed(p, "SeedKeyPair", "", keyPairOf, func() (sim.KeyPair, error) { return p.sim.CreateKeyPair(req) })
}

// seed runs create without going through the API, and panics if it fails.
func seed[W, T any](p *Project, function, id string, of func(W) T, create func() (W, error)) (made T) {
	p.sim.Direct(func() {
		panicOnError(function, p.sim.UseID(id))
		wire, err := create()
		panicOnError(function, err)
		made = of(wire)
	})
	return made
}

func allLabels(identity, labels stackit.Labels) sim.Labels {
	all := sim.Labels{}
	maps.Copy(all, labels)
	maps.Copy(all, identity)
	return all
}

func labelPatch(identity, labels stackit.Labels) sim.LabelPatch {
	patch := sim.LabelPatch{}
	for key, value := range allLabels(identity, labels) {
		patch[key] = &value
	}
	return patch
}

// optional returns a pointer to v, or nil if v is zero, which leaves the field
// out of a request.
func optional[T comparable](v T) *T {
	var zero T
	if v == zero {
		return nil
	}
	return &v
}
