package main

import (
	"context"
	"errors"
	"net/netip"

	"github.com/stackit-machinery/machinery/stackit"
)

const (
	// shoot is the shoot's technical ID, and so the name of its network, node group and key pair.
	shoot        = "shoot--dev--demo"
	clusterLabel = "cluster.stackit.cloud"
	nodeRange    = "10.250.0.0/16"
	podRange     = "100.96.0.0/11"
	nameserver   = "192.0.2.53"
	publicKey    = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"
	pushURL      = "https://metrics.example/api/v1/receive"
	webBalancer  = "k8s-svc-0b5a4c1e-7d1f-4a6b-9c3e-2f8d6e4a1b70-web"
	dnsBalancer  = "k8s-svc-6e2d9f04-3b8a-4c57-a1d2-95c7b0e3f618-dns"
)

var nodeLabels = stackit.Labels{"kubernetes.io/machineclass": shoot}

// ensureInfrastructure does what Gardener's extension does, and returns the network.
func ensureInfrastructure(ctx context.Context, c *stackit.Client) (*stackit.Network, error) {
	network, _, err := c.EnsureNetwork(ctx, stackit.NetworkSpec{
		Name: shoot, IdentityByName: true, Isolated: true, Prefix: netip.MustParsePrefix(nodeRange),
		Nameservers: []netip.Addr{netip.MustParseAddr(nameserver)},
	})
	if err != nil {
		return nil, err
	}
	if _, _, err := c.EnsureKeyPair(ctx, stackit.KeyPairSpec{Name: shoot, PublicKey: publicKey}); err != nil {
		return nil, err
	}
	group, _, err := c.EnsureSecurityGroup(ctx, stackit.SecurityGroupSpec{Name: shoot, IdentityByName: true})
	if err != nil {
		return nil, err
	}
	// Bastions add their own rules to this group, so it is not set exactly.
	anywhere := netip.MustParsePrefix("0.0.0.0/0")
	nodePorts := stackit.PortRange{Min: 30000, Max: 32767}
	if _, err := c.AddSecurityGroupRules(ctx, group.ID, []stackit.Rule{
		{Direction: stackit.Ingress, RemoteGroupID: group.ID},
		{Direction: stackit.Ingress, Remote: netip.MustParsePrefix(podRange)},
		{Direction: stackit.Ingress, Protocol: "tcp", Ports: nodePorts, Remote: anywhere},
		{Direction: stackit.Ingress, Protocol: "udp", Ports: nodePorts, Remote: anywhere},
		{Direction: stackit.Egress, Remote: anywhere},
	}); err != nil {
		return nil, err
	}
	// A new group allows IPv6 egress too. This is not left to the call that creates it, which may be cut short.
	ipv6Egress := stackit.Rule{Direction: stackit.Egress, Remote: netip.MustParsePrefix("::/0")}
	if _, err := c.RemoveSecurityGroupRules(ctx, group.ID, []stackit.Rule{ipv6Egress}); err != nil {
		return nil, err
	}
	return c.WaitNetworkReady(ctx, network.ID)
}

// removeInfrastructure deletes the nodes, and then what has the shoot's name.
func removeInfrastructure(ctx context.Context, c *stackit.Client) error {
	if _, err := c.Sweep(ctx, stackit.SweepSpec{Labels: nodeLabels}); err != nil {
		return err
	}
	groups, groupErr := c.ListSecurityGroups(ctx, stackit.Filter{Name: shoot})
	networks, networkErr := c.ListNetworks(ctx, stackit.Filter{Name: shoot})
	err := errors.Join(groupErr, networkErr, c.DeleteKeyPair(ctx, shoot))
	for _, group := range groups {
		err = errors.Join(err, c.DeleteSecurityGroup(ctx, group.ID))
	}
	for _, network := range networks {
		if err := c.DeleteNetwork(ctx, network.ID); err != nil {
			return err
		}
		err = errors.Join(err, c.WaitNetworkDeleted(ctx, network.ID))
	}
	return err
}
