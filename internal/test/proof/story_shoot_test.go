package proof

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

// namedStory makes and removes resources that are known only by their name. Their labels, which
// play no part in finding them, let the referee count them.
func namedStory(a *actor) func() {
	for _, kind := range everyKind {
		a.referee.Unique(kind, a.cluster)
	}
	network := a.cloud.SeedNetwork(stackit.NetworkSpec{Name: a.name + "-nodes", PrefixLength: 24})
	server := a.cloud.SeedServer(a.machineSpec(a.name, network.ID))
	return func() {
		a.together(namedNetwork, sharedGroup, keyPair, serviceBalancer, func(a *actor) { nodeAddresses(a, server.ID, network.Name) })
	}
}

func namedNetwork(a *actor) {
	id := ensured(a, (*stackit.Client).EnsureNetwork, stackit.NetworkSpec{
		Name: a.name, IdentityByName: true, Labels: a.cluster, Isolated: true, PrefixLength: 24,
	}).ID
	a.retry(func(ctx context.Context, c *stackit.Client) error {
		return errOf(c.SetNameservers(ctx, id, []netip.Addr{netip.MustParseAddr("192.0.2.53")}))
	})
	a.remove(id, (*stackit.Client).DeleteNetwork)
}

// sharedGroup has two writers, and one takes its rule back.
func sharedGroup(a *actor) {
	id := ensured(a, (*stackit.Client).EnsureSecurityGroup, stackit.SecurityGroupSpec{Name: a.name, IdentityByName: true, Labels: a.cluster}).ID
	writer := func(protocol string, takesBack bool) func(*actor) {
		rules := []stackit.Rule{{Direction: stackit.Ingress, Protocol: protocol, RemoteGroupID: id}}
		return func(a *actor) {
			a.retry(func(ctx context.Context, c *stackit.Client) error {
				return errOf(c.AddSecurityGroupRules(ctx, id, rules))
			})
			if takesBack {
				a.retry(func(ctx context.Context, c *stackit.Client) error {
					return errOf(c.RemoveSecurityGroupRules(ctx, id, rules))
				})
			}
		}
	}
	a.together(writer("tcp", false), writer("udp", true))
	for _, group := range a.cloud.SecurityGroups() {
		if group.ID == id && !slices.ContainsFunc(group.Rules, func(r stackit.Rule) bool { return r.Protocol == "tcp" }) {
			a.problem("lost rule: another writer has revoked one in group %s", id)
		}
	}
	a.remove(id, (*stackit.Client).DeleteSecurityGroup)
}

func keyPair(a *actor) {
	ensured(a, (*stackit.Client).EnsureKeyPair, stackit.KeyPairSpec{Name: a.name, PublicKey: publicKey})
	a.retry(func(ctx context.Context, c *stackit.Client) error { return c.DeleteKeyPair(ctx, a.name) })
}

// nodeAddresses reads a server's NIC, as a cloud controller does, while a public IP comes and goes.
func nodeAddresses(a *actor, serverID, networkName string) {
	ip := ensured(a, (*stackit.Client).EnsurePublicIP, stackit.PublicIPSpec{Identity: a.cluster})
	expectAfter := func(l link, want netip.Addr) {
		a.retry(func(ctx context.Context, c *stackit.Client) error { return errOf(l(c, ctx, serverID, ip.ID)) })
		var server *stackit.Server
		a.retry(func(ctx context.Context, c *stackit.Client) (err error) {
			server, err = c.GetServer(ctx, serverID)
			return err
		})
		if nics := server.NICs; len(nics) != 1 || nics[0].NetworkName != networkName || nics[0].PublicIP != want {
			a.problem("wrong NIC: server %s should have one in %s with the public IP %v, and has %+v", serverID, networkName, want, nics)
		}
	}
	expectAfter((*stackit.Client).AttachPublicIP, ip.IP)
	expectAfter((*stackit.Client).DetachPublicIP, netip.Addr{})
	a.remove(ip.ID, (*stackit.Client).DeletePublicIP)
}

// serviceBalancer pushes its metrics with a credential, which must outlast it. So must its
// address, if that is made static.
func serviceBalancer(a *actor) {
	secret := stackit.LoadBalancerCredentialSpec{Name: a.name, Username: "pusher", Password: "example"}
	id := ensured(a, (*stackit.Client).EnsureLoadBalancerCredential, secret).ID
	named := slices.DeleteFunc(a.cloud.LoadBalancerCredentials(), func(c *stackit.LoadBalancerCredential) bool { return c.Name != a.name })
	if len(named) != 1 {
		a.problem("duplicate: %d credentials are named %s", len(named), a.name)
	}
	a.retry(func(ctx context.Context, c *stackit.Client) error {
		_, _, err := c.UpdateLoadBalancerCredential(ctx, secret)
		return err
	})
	spec := balancerSpec(a.network)
	spec.Name, spec.Identity, spec.IdentityByName, spec.Labels, spec.ExactPools = a.name, nil, true, a.cluster, true
	spec.Observability = &stackit.Observability{Metrics: stackit.PushEndpoint{URL: "https://metrics.example", CredentialID: id}}
	spec.NoTargetSecurityGroup = a.oneIn(2)
	var address netip.Addr
	a.retry(func(ctx context.Context, c *stackit.Client) error {
		lb, _, err := c.EnsureLoadBalancer(ctx, spec)
		if err != nil {
			return err
		}
		address = lb.ExternalIP
		if !address.IsValid() {
			return errNotDone
		}
		return nil
	})
	spec.Pools[0].SessionPersistence, spec.Listeners[0].IdleTimeout = true, time.Hour
	ensured(a, (*stackit.Client).UpdateLoadBalancer, spec)
	static := a.oneIn(2)
	if static {
		spec.StaticIP = address
		ensured(a, (*stackit.Client).UpdateLoadBalancer, spec)
	}
	if !slices.ContainsFunc(a.cloud.LoadBalancers(), func(lb *stackit.LoadBalancer) bool {
		return lb.Name == a.name && lb.ExternalIP == address && lb.EphemeralIP != static && lb.NoTargetSecurityGroup == spec.NoTargetSecurityGroup
	}) {
		a.problem("wrong balancer: %s should have the address %v (static: %t) and NoTargetSecurityGroup %t", a.name, address, static, spec.NoTargetSecurityGroup)
	}

	remove := func(ctx context.Context, c *stackit.Client) error { return c.DeleteLoadBalancerCredential(ctx, id) }
	a.retryUntil(stackit.ErrInUse, retryLimit, remove)
	a.retry(a.balancerTeardown(a.name, a.cluster))
	a.retry(remove)
	if static {
		a.removeAddress(address)
	}
}

// removeAddress deletes the public IP that a balancer's address has become.
func (a *actor) removeAddress(address netip.Addr) {
	ips := a.cloud.PublicIPs()
	i := slices.IndexFunc(ips, func(ip *stackit.PublicIP) bool { return ip.IP == address })
	if i < 0 {
		a.problem("lost address: %v was made static, and has gone with its balancer", address)
		return
	}
	a.remove(ips[i].ID, (*stackit.Client).DeletePublicIP)
}

// dataVolumeStory attaches a volume and grows it, while another caller may try to delete it.
func dataVolumeStory(a *actor) func() {
	server := a.cloud.SeedServer(a.machineSpec(a.name, a.network))
	a.referee.Unique(stackit.KindVolume, a.cluster)
	return func() {
		id := ensured(a, (*stackit.Client).EnsureVolume, stackit.VolumeSpec{Name: a.name, IdentityByName: true, Labels: a.cluster, Zone: zone, SizeGB: 1}).ID
		a.retry(func(ctx context.Context, c *stackit.Client) error { return settled(c.GrowVolume(ctx, id, 2)) })
		a.attachAndDelete(server.ID, id, untilSettled((*stackit.Client).AttachVolume), untilSettled((*stackit.Client).DetachVolume), (*stackit.Client).DeleteVolume)
	}
}

var errNotSettled = errors.New("the change has only begun")

func settled(change stackit.Change, err error) error {
	if err == nil && change != stackit.Unchanged {
		return errNotSettled
	}
	return err
}

// untilSettled makes a link fail until a repeat finds its work done.
func untilSettled(l link) link {
	return func(c *stackit.Client, ctx context.Context, serverID, id string) (stackit.Change, error) {
		err := settled(l(c, ctx, serverID, id))
		if errors.Is(err, stackit.ErrFailed) {
			return stackit.Unchanged, nil // Another caller's delete has failed, and left it in ERROR.
		}
		return stackit.Unchanged, err
	}
}
