// Bastion builds an SSH bastion beside a cluster: a security group with its
// rules, a server and a public IP. It shows that a second pass writes nothing,
// revokes a CIDR that was removed, and sweeps everything away.
//
// It runs on the fake, or with -real on the project in the environment.
package main

import (
	"context"
	"net/netip"

	"github.com/stackit-machinery/machinery/examples/internal/demo"
	"github.com/stackit-machinery/machinery/stackit"
)

func main() { demo.Main(run) }

func run(ctx context.Context, d *demo.Demo) error {
	b := &bastion{
		Cluster: &demo.Cluster{Demo: d, ControlPlane: []string{"control-0"}},
		// These ranges are reserved for documentation, so they let nobody in.
		allowed: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24"), netip.MustParsePrefix("198.51.100.0/24")},
	}
	return d.Steps(ctx,
		demo.Step{Title: "Build a cluster", Run: b.Reconcile},
		demo.Step{Title: "Build the bastion", Run: b.ensure},
		demo.Step{Title: "Build it again", Run: b.ensure},
		demo.Step{Title: "Remove a CIDR", Run: func(ctx context.Context) error {
			b.allowed = b.allowed[:1]
			return b.ensure(ctx)
		}},
		demo.Step{Title: "Sweep", Run: b.Sweep},
	)
}

type bastion struct {
	*demo.Cluster
	allowed []netip.Prefix
}

func (b *bastion) ensure(ctx context.Context) error {
	groupID, err := b.ensureGroup(ctx)
	if err != nil {
		return err
	}
	server, change, err := b.Client.ProvisionServer(ctx, b.ServerSpec("bastion"))
	if err != nil {
		return err
	}
	b.Report(change, "server %s", server.Name)
	change, err = b.Client.AttachSecurityGroup(ctx, server.ID, groupID)
	if err != nil {
		return err
	}
	b.Report(change, "its security groups")

	ip, change, err := b.Client.EnsurePublicIP(ctx, stackit.PublicIPSpec{Identity: b.Identity("bastion")})
	if err != nil {
		return err
	}
	b.Report(change, "public IP %s", ip.IP)
	change, err = b.Client.AttachPublicIP(ctx, server.ID, ip.ID)
	if err != nil {
		return err
	}
	b.Report(change, "its attachment")
	return nil
}

func (b *bastion) ensureGroup(ctx context.Context) (id string, err error) {
	group, change, err := b.Client.EnsureSecurityGroup(ctx, stackit.SecurityGroupSpec{
		Name: b.Name + "-bastion", Identity: b.Identity("bastion"),
	})
	if err != nil {
		return "", err
	}
	b.Report(change, "security group %s", group.Name)

	var ssh stackit.RuleSet
	for _, cidr := range b.allowed {
		ssh.Rules = append(ssh.Rules, stackit.Rule{
			Direction: stackit.Ingress, Protocol: "tcp", Ports: stackit.PortRange{Min: 22}, Remote: cidr,
		})
	}
	change, err = b.Client.SetSecurityGroupRules(ctx, group.ID, ssh)
	if err != nil {
		return "", err
	}
	group, err = b.Client.GetSecurityGroup(ctx, group.ID)
	if err != nil {
		return "", err
	}
	var open []netip.Prefix
	for _, rule := range group.Rules {
		if rule.Direction == stackit.Ingress {
			open = append(open, rule.Remote)
		}
	}
	b.Report(change, "its rules, open to %v", open)
	return group.ID, nil
}
