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

	credentials, networks, groups, volumes, nics names[string]
	publicIPs, servers                           names[netip.Addr]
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
		credentials: newNames[string]("credential"),
		networks:    newNames[string]("network"), groups: newNames[string]("security group"),
		volumes: newNames[string]("volume"), nics: newNames[string]("NIC"),
		publicIPs: newNames[netip.Addr]("public IP"), servers: newNames[netip.Addr]("server"),
	}
	seedEach(s, at.key("keyPairs"), c.KeyPairs, s.keyPair)
	seedEach(s, at.key("loadBalancerCredentials"), c.LoadBalancerCredentials, s.credential)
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

func (s *seeder) keyPair(_ place, spec stackit.KeyPairSpec) { s.project.SeedKeyPair(spec) }

func (s *seeder) credential(_ place, c credentialConfig) {
	spec := c.LoadBalancerCredentialSpec
	spec.Password = c.Password
	s.credentials.add(c.Name, s.project.SeedLoadBalancerCredential(spec).ID)
}

func (s *seeder) network(at place, c networkConfig) {
	isDualStack := c.DualStack || c.IPv6Prefix.IsValid()
	switch {
	case c.Isolated && (isDualStack || c.Prefix.Addr().Is6()):
		s.fail(at, "an isolated network has no IPv6")
	case c.Isolated && c.Routed != nil:
		s.fail(at, "an isolated network excludes routed")
	case isDualStack:
		s.networks.add(c.Name, s.project.SeedDualStackNetwork(c.NetworkSpec, c.IPv6Prefix).ID)
	default:
		s.networks.add(c.Name, s.project.SeedNetwork(c.NetworkSpec).ID)
	}
}

func (s *seeder) securityGroup(_ place, c securityGroupConfig) {
	s.groups.add(c.Name, s.project.SeedSecurityGroup(c.SecurityGroupSpec).ID)
}

func (s *seeder) publicIP(_ place, c publicIPConfig) {
	s.publicIPs.add(c.Name, s.project.SeedPublicIP(c.PublicIPSpec).IP)
}

func (s *seeder) volume(_ place, c volumeConfig) {
	s.volumes.add(c.Name, s.project.SeedVolume(c.VolumeSpec).ID)
}

func (s *seeder) nic(at place, c nicConfig) {
	spec := c.NICSpec
	spec.NetworkID = s.requiredNetwork(at, c.Network)
	spec.SecurityGroupIDs = s.groups.findAll(s, at.key("securityGroups"), c.SecurityGroups)
	s.nics.add(c.Name, s.project.SeedNIC(spec).ID)
}

func (s *seeder) server(at place, c serverConfig) {
	if (c.Network == "") == (len(c.NICs) == 0) {
		s.fail(at, "want either network or nics")
	}
	spec := c.ServerSpec
	spec.BootVolume = c.BootVolume.BootVolume
	spec.BootVolume.VolumeID = s.volumes.findOptional(s, at.key("bootVolume").key("volume"), c.BootVolume.Volume)
	if spec.BootVolume.Ephemeral && spec.BootVolume != (stackit.BootVolume{Ephemeral: true}) {
		s.fail(at.key("bootVolume"), "ephemeral excludes the other keys")
	}
	spec.UserData = []byte(c.UserData)
	spec.VolumeIDs = s.volumes.findAll(s, at.key("volumes"), c.Volumes)
	spec.NetworkID = s.networks.findOptional(s, at.key("network"), c.Network)
	spec.NICIDs = s.nics.findAll(s, at.key("nics"), c.NICs)
	spec.SecurityGroups = s.groups.findAll(s, at.key("securityGroups"), c.SecurityGroups)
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
	spec := c.LoadBalancerSpec
	spec.NetworkID = s.requiredNetwork(at, c.Network)
	spec.StaticIP = s.publicIPs.findOptional(s, at.key("publicIP"), c.PublicIP)
	for i, given := range c.Pools {
		pool := given.TargetPool
		for j, target := range given.Targets {
			pool.Targets = append(pool.Targets, s.target(at.key("pools").index(i).key("targets").index(j), target))
		}
		spec.Pools = append(spec.Pools, pool)
	}
	if c.Observability != nil {
		spec.Observability = &stackit.Observability{
			Metrics: s.pushEndpoint(at.key("observability").key("metrics"), c.Observability.Metrics),
			Logs:    s.pushEndpoint(at.key("observability").key("logs"), c.Observability.Logs),
		}
	}
	s.project.SeedLoadBalancer(spec)
}

func (s *seeder) pushEndpoint(at place, c pushEndpointConfig) stackit.PushEndpoint {
	return stackit.PushEndpoint{URL: c.URL, CredentialID: s.credentials.findOptional(s, at.key("credential"), c.Credential)}
}

func (s *seeder) target(at place, c targetConfig) stackit.Target {
	if (c.Server != "") == c.IP.IsValid() {
		s.fail(at, "want either server or ip")
	}
	return stackit.Target{Name: cmp.Or(c.Name, c.Server), IP: cmp.Or(c.IP, s.servers.findOptional(s, at.key("server"), c.Server))}
}
