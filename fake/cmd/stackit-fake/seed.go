package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A seeder puts the resources of one entry of the file into its project.
type seeder struct {
	src     *source
	project *fake.Project
	// err is the first mistake. No later entry is seeded.
	err error

	networks, groups, volumes, nics names[string]
	publicIPs, servers              names[netip.Addr]
}

// names holds the IDs or addresses of the resources of one kind by name. Names may repeat,
// as they can in the cloud.
type names[T any] struct {
	kind   string
	byName map[string][]T
}

func newNames[T any](kind string) names[T] { return names[T]{kind, map[string][]T{}} }

func (n names[T]) add(name string, v T) { n.byName[name] = append(n.byName[name], v) }

// find resolves the reference at a place, or fails the seeder.
func (n names[T]) find(s *seeder, at place, name string) (found T) {
	matches := n.byName[name]
	switch {
	case name == "" || len(matches) == 0:
		s.fail(at, "this project has no %s named %q", n.kind, name)
	case len(matches) > 1:
		s.fail(at, "this project has more than one %s named %q", n.kind, name)
	default:
		found = matches[0]
	}
	return found
}

// findOptional is find for a reference that may be left out.
func (n names[T]) findOptional(s *seeder, at place, name string) (found T) {
	if name == "" {
		return found
	}
	return n.find(s, at, name)
}

func (n names[T]) findAll(s *seeder, at place, all []string) (found []T) {
	for i, name := range all {
		found = append(found, n.find(s, at.index(i), name))
	}
	return found
}

func seedProject(src *source, at place, project *fake.Project, c projectConfig) error {
	for quota, limit := range c.Quotas {
		project.SetQuota(quota, limit)
	}
	s := &seeder{
		src: src, project: project,
		networks: newNames[string]("network"), groups: newNames[string]("security group"),
		volumes: newNames[string]("volume"), nics: newNames[string]("NIC"),
		publicIPs: newNames[netip.Addr]("public IP"), servers: newNames[netip.Addr]("server"),
	}
	seedEach(s, at.key("networks"), c.Networks, s.network)
	seedEach(s, at.key("securityGroups"), c.SecurityGroups, s.securityGroup)
	seedEach(s, at.key("publicIPs"), c.PublicIPs, s.publicIP)
	seedEach(s, at.key("volumes"), c.Volumes, s.volume)
	seedEach(s, at.key("nics"), c.NICs, s.nic)
	seedEach(s, at.key("servers"), c.Servers, s.server)
	seedEach(s, at.key("migratedMachines"), c.MigratedMachines, s.migratedMachine)
	seedEach(s, at.key("loadBalancers"), c.LoadBalancers, s.loadBalancer)
	return s.err
}

func seedEach[C any](s *seeder, at place, entries []C, seed func(place, C)) {
	for i := 0; i < len(entries) && s.err == nil; i++ {
		if err := catch(func() { seed(at.index(i), entries[i]) }); err != nil {
			s.fail(at.index(i), "%v", err)
		}
	}
}

// catch returns the reason for which f panics. Package fake panics on bad set-up, and using
// its checks keeps the file's rules the same as the API's.
func catch(f func()) (err error) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case error:
			err = cmp.Or(errors.Unwrap(reason), reason) // without the name of the Go method
		default:
			err = fmt.Errorf("%v", reason)
		}
	}()
	f()
	return nil
}

func (s *seeder) fail(at place, format string, args ...any) {
	if s.err == nil {
		s.err = s.src.errorf(at, format, args...)
	}
}

// requiredNetwork resolves the network of a resource that cannot do without one.
func (s *seeder) requiredNetwork(at place, name string) string {
	if name == "" {
		s.fail(at, "want a network")
	}
	return s.networks.find(s, at.key("network"), name)
}

func (s *seeder) network(_ place, c networkConfig) {
	spec := stackit.NetworkSpec{
		ID: string(c.ID), Name: c.Name, Labels: c.Labels,
		Prefix: c.Prefix, PrefixLength: c.PrefixLength, Nameservers: c.Nameservers, Routed: c.Routed,
	}
	if c.DualStack || c.IPv6Prefix.IsValid() {
		s.networks.add(c.Name, s.project.SeedDualStackNetwork(spec, c.IPv6Prefix).ID)
	} else {
		s.networks.add(c.Name, s.project.SeedNetwork(spec).ID)
	}
}

func (s *seeder) securityGroup(_ place, c securityGroupConfig) {
	spec := stackit.SecurityGroupSpec{ID: string(c.ID), Name: c.Name, Labels: c.Labels, Description: c.Description}
	s.groups.add(c.Name, s.project.SeedSecurityGroup(spec).ID)
}

func (s *seeder) publicIP(_ place, c publicIPConfig) {
	s.publicIPs.add(c.Name, s.project.SeedPublicIP(stackit.PublicIPSpec{ID: string(c.ID), Labels: c.Labels}).IP)
}

func (s *seeder) volume(_ place, c volumeConfig) {
	s.volumes.add(c.Name, s.project.SeedVolume(stackit.VolumeSpec{
		ID: string(c.ID), Name: c.Name, Labels: c.Labels,
		Zone: c.Zone, SizeGB: c.SizeGB, PerformanceClass: c.PerformanceClass, ImageID: string(c.ImageID),
	}).ID)
}

func (s *seeder) nic(at place, c nicConfig) {
	s.nics.add(c.Name, s.project.SeedNIC(stackit.NICSpec{
		ID: string(c.ID), Name: c.Name, Labels: c.Labels, IP: c.IP,
		NetworkID:        s.requiredNetwork(at, c.Network),
		SecurityGroupIDs: s.groups.findAll(s, at.key("securityGroups"), c.SecurityGroups),
	}).ID)
}

func (s *seeder) server(at place, c serverConfig) {
	if (c.Network == "") == (len(c.NICs) == 0) {
		s.fail(at, "want either network or nics")
	}
	boot := c.BootVolume
	if boot.Ephemeral && boot != (bootVolumeConfig{Ephemeral: true}) {
		s.fail(at.key("bootVolume"), "ephemeral excludes the other keys")
	}
	spec := stackit.ServerSpec{
		ID: string(c.ID), Name: c.Name, Labels: c.Labels, MachineType: c.MachineType, ImageID: string(c.ImageID),
		Zone: c.Zone, AffinityGroupID: string(c.AffinityGroupID), AllowedAddresses: c.AllowedAddresses,
		UserData: []byte(c.UserData), ConfigDrive: c.ConfigDrive, KeyPairName: c.KeyPairName,
		ServiceAccountMails: c.ServiceAccountMails, ProvisionAgent: c.ProvisionAgent, Metadata: map[string]any{},
		BootVolume: stackit.BootVolume{
			SizeGB: boot.SizeGB, PerformanceClass: boot.PerformanceClass, DeleteWithServer: boot.DeleteWithServer, Ephemeral: boot.Ephemeral,
			VolumeID: s.volumes.findOptional(s, at.key("bootVolume").key("volume"), boot.Volume),
		},
		VolumeIDs:      s.volumes.findAll(s, at.key("volumes"), c.Volumes),
		NetworkID:      s.networks.findOptional(s, at.key("network"), c.Network),
		NICIDs:         s.nics.findAll(s, at.key("nics"), c.NICs),
		SecurityGroups: s.groups.findAll(s, at.key("securityGroups"), c.SecurityGroups),
	}
	for key, value := range c.Metadata {
		spec.Metadata[key] = value
	}
	server := s.project.SeedServer(spec)
	for _, nic := range server.NICs {
		if len(spec.NICIDs) == 0 || nic.ID == spec.NICIDs[0] {
			s.servers.add(c.Name, cmp.Or(nic.IPv4, nic.IPv6))
		}
	}
}

func (s *seeder) migratedMachine(at place, c migratedMachineConfig) {
	nic := s.project.SeedMigratedMachine(c.Name, s.requiredNetwork(at, c.Network)).NIC
	s.servers.add(c.Name, cmp.Or(nic.IPv4, nic.IPv6))
}

func (s *seeder) loadBalancer(at place, c loadBalancerConfig) {
	spec := stackit.LoadBalancerSpec{
		Name: c.Name, Labels: c.Labels, Private: c.Private, Plan: c.Plan, SourceRanges: c.SourceRanges,
		Listeners: mapSlice(c.Listeners, func(l listenerConfig) stackit.Listener {
			return stackit.Listener{Name: l.Name, Port: l.Port, Protocol: l.Protocol, Pool: l.Pool}
		}),
		NetworkID: s.requiredNetwork(at, c.Network),
		StaticIP:  s.publicIPs.findOptional(s, at.key("publicIP"), c.PublicIP),
	}
	for i, pool := range c.Pools {
		var targets []stackit.Target
		for j, target := range pool.Targets {
			targets = append(targets, s.target(at.key("pools").index(i).key("targets").index(j), target))
		}
		spec.Pools = append(spec.Pools, stackit.TargetPool{Name: pool.Name, Port: pool.Port, HealthCheck: pool.HealthCheck, Targets: targets})
	}
	s.project.SeedLoadBalancer(spec)
}

func (s *seeder) target(at place, c targetConfig) stackit.Target {
	if (c.Server != "") == c.IP.IsValid() {
		s.fail(at, "want either server or ip")
	}
	return stackit.Target{Name: cmp.Or(c.Name, c.Server), IP: cmp.Or(c.IP, s.servers.findOptional(s, at.key("server"), c.Server))}
}
