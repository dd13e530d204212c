package proof

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// The flows are written as a controller's reconcile is: they keep no state, stop
// at the first error, and are run again until they succeed.

var (
	cluster = stackit.Labels{"example.com/cluster": "a"}
	pool    = stackit.PoolRef{LoadBalancer: "a-apiserver", Pool: "apiserver"}
	podCIDR = netip.MustParsePrefix("100.64.0.0/16")
)

func identity(name string) stackit.Labels { return stackit.Labels{"example.com/name": name} }

func serverSpec(name, networkID string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: name, Identity: identity(name), Labels: cluster, NetworkID: networkID,
		MachineType: fake.MachineType, ImageID: fake.ImageID, Zone: "eu01-1",
	}
}

func balancerSpec(networkID string, targets ...stackit.Target) stackit.LoadBalancerSpec {
	return stackit.LoadBalancerSpec{
		Name: pool.LoadBalancer, Identity: cluster, NetworkID: networkID,
		Listeners: []stackit.Listener{{Port: 6443, Pool: pool.Pool}},
		Pools:     []stackit.TargetPool{{Name: pool.Pool, Port: 6443, Targets: targets}},
	}
}

func teardown(name, networkID string) stackit.Teardown {
	return stackit.Teardown{Name: name, Identity: identity(name), NetworkID: networkID, Pools: []stackit.PoolRef{pool}}
}

func ensureNetwork(ctx context.Context, c *stackit.Client) (*stackit.Network, error) {
	network, _, err := c.EnsureNetwork(ctx, stackit.NetworkSpec{Name: "nodes", Identity: cluster, Prefix: netip.MustParsePrefix("10.0.0.0/24")})
	if err != nil {
		return nil, err
	}
	return c.WaitNetworkReady(ctx, network.ID)
}

// bringUp makes a machine that serves the pool, on a NIC of its own if ownNIC is set.
func bringUp(ctx context.Context, c *stackit.Client, name, networkID string, ownNIC bool) (*stackit.Server, error) {
	spec := serverSpec(name, networkID)
	spec.AllowedAddresses = []netip.Prefix{podCIDR}
	if ownNIC {
		nic, _, err := c.EnsureNIC(ctx, stackit.NICSpec{Identity: spec.Identity, Labels: cluster, NetworkID: networkID})
		if err != nil {
			return nil, err
		}
		spec.NetworkID, spec.NICIDs = "", []string{nic.ID}
	}
	server, _, err := c.EnsureServer(ctx, spec)
	if err != nil {
		return nil, err
	}
	if _, err = c.WaitServerActive(ctx, server.ID); err != nil {
		return nil, err
	}
	spec.ID = server.ID
	if server, _, err = c.EnsureServer(ctx, spec); err != nil {
		return nil, err
	}
	_, err = c.AddTargets(ctx, pool, []stackit.Target{{Name: name, IP: server.NICs[0].IPv4}})
	return server, err
}

// expose attaches a security group and a public IP to a server.
func expose(ctx context.Context, c *stackit.Client, serverID string) (groupID, ipID string, err error) {
	group, _, err := c.EnsureSecurityGroup(ctx, stackit.SecurityGroupSpec{Name: "ssh", Identity: cluster})
	if err != nil {
		return "", "", err
	}
	if _, err := c.SetSecurityGroupRules(ctx, group.ID, stackit.RuleSet{RemoveDefaultEgress: true, Rules: []stackit.Rule{
		{Direction: stackit.Ingress, Protocol: "tcp", Ports: stackit.PortRange{Min: 22}, Remote: netip.MustParsePrefix("192.0.2.0/24")},
		{Direction: stackit.Egress, RemoteGroupID: group.ID},
	}}); err != nil {
		return "", "", err
	}
	if _, err := c.AttachSecurityGroup(ctx, serverID, group.ID); err != nil {
		return "", "", err
	}
	ip, _, err := c.EnsurePublicIP(ctx, stackit.PublicIPSpec{Identity: cluster})
	if err != nil {
		return "", "", err
	}
	_, err = c.AttachPublicIP(ctx, serverID, ip.ID)
	return group.ID, ip.ID, err
}

// create makes one of each kind of resource.
func create(ctx context.Context, c *stackit.Client) error {
	network, err := ensureNetwork(ctx, c)
	if err != nil {
		return err
	}
	balancer := balancerSpec(network.ID)
	if _, _, err := c.EnsureLoadBalancer(ctx, balancer); err != nil {
		return err
	}
	balancer.Plan = "p50"
	if _, _, err := c.UpdateLoadBalancer(ctx, balancer); err != nil {
		return err
	}
	if _, _, err := c.EnsureVolume(ctx, stackit.VolumeSpec{Name: "data", Identity: cluster, Zone: "eu01-1", SizeGB: 10}); err != nil {
		return err
	}
	server, err := bringUp(ctx, c, "old", network.ID, true)
	if err != nil {
		return err
	}
	if _, err := c.SetTargets(ctx, pool, stackit.TargetSet{Targets: []stackit.Target{{Name: "old", IP: server.NICs[0].IPv4}}}); err != nil {
		return err
	}
	_, _, err = expose(ctx, c, server.ID)
	return err
}

// roll replaces the machine that create made.
func roll(ctx context.Context, c *stackit.Client) error {
	network, err := ensureNetwork(ctx, c)
	if err != nil {
		return err
	}
	if _, err := bringUp(ctx, c, "new", network.ID, false); err != nil {
		return err
	}
	return c.TeardownServer(ctx, teardown("old", network.ID))
}

// destroy removes a migrated machine, and all that create made.
func destroy(networkID string) func(context.Context, *stackit.Client) error {
	return func(ctx context.Context, c *stackit.Client) error {
		migrated := teardown("migrated", networkID)
		migrated.Migrated = true
		for _, t := range []stackit.Teardown{migrated, teardown("old", networkID)} {
			if err := c.TeardownServer(ctx, t); err != nil {
				return err
			}
		}
		_, err := c.Sweep(ctx, stackit.SweepSpec{Labels: cluster})
		return err
	}
}

// describe lists what exists, without the IDs and addresses that differ between runs.
func describe(cloud *fake.Cloud) (lines []string) {
	add := func(parts ...any) { lines = append(lines, strings.TrimSpace(fmt.Sprintln(parts...))) }
	owner := map[netip.Addr]string{}
	for _, s := range cloud.Servers() {
		add("server", s.Name, s.Status)
		for _, nic := range s.NICs {
			owner[nic.IPv4] = s.Name
		}
	}
	for _, n := range cloud.NICs() {
		add("NIC of", owner[n.IPv4], n.AllowedAddresses, len(n.SecurityGroupIDs), "groups")
	}
	for _, v := range cloud.Volumes() {
		add("volume", v.Status, v.Name)
	}
	for _, n := range cloud.Networks() {
		add("network", n.Name)
	}
	for _, g := range cloud.SecurityGroups() {
		add("group", g.Name, len(g.Rules), "rules")
	}
	for _, ip := range cloud.PublicIPs() {
		add("public IP, attached:", ip.NICID != "")
	}
	for _, lb := range cloud.LoadBalancers() {
		add("balancer", lb.Plan)
		for _, target := range lb.Pools[0].Targets {
			add("target", target.Name, "at", owner[target.IP])
		}
	}
	slices.Sort(lines)
	return lines
}
