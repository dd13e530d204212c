package proof

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A link attaches something to a server, or detaches it.
type link func(c *stackit.Client, ctx context.Context, serverID, id string) (stackit.Change, error)

// attachmentsStory makes a NIC, a public IP or a security group, and attaches it
// to a server while another caller may try to delete it.
func attachmentsStory(a *actor) func() {
	server := a.cloud.SeedServer(a.machineSpec(a.name, a.network))
	own := identity(a.name + "-part")
	for _, kind := range everyKind {
		a.referee.Unique(kind, own)
	}

	return func() {
		switch a.IntN(3) {
		case 0:
			id := ensured(a, (*stackit.Client).EnsureNIC, stackit.NICSpec{Identity: own, NetworkID: a.network}).ID
			a.retry(func(ctx context.Context, c *stackit.Client) error {
				return errors.Join(
					errOf(c.EnsureAllowedAddresses(ctx, id, []netip.Prefix{podCIDR})),
					errOf(c.SetAllowedAddresses(ctx, id, nil)),
				)
			})
			a.attachAndDelete(server.ID, id, (*stackit.Client).AttachNIC, (*stackit.Client).DetachNIC, (*stackit.Client).DeleteNIC)
		case 1:
			id := ensured(a, (*stackit.Client).EnsurePublicIP, stackit.PublicIPSpec{Identity: own}).ID
			a.attachAndDelete(server.ID, id, (*stackit.Client).AttachPublicIP, (*stackit.Client).DetachPublicIP, (*stackit.Client).DeletePublicIP)
		default:
			id := ensured(a, (*stackit.Client).EnsureSecurityGroup, stackit.SecurityGroupSpec{Name: a.name, Identity: own}).ID
			rules := stackit.RuleSet{RemoveDefaultEgress: a.oneIn(2), Rules: []stackit.Rule{{Direction: stackit.Ingress, RemoteGroupID: id}}}
			a.retry(func(ctx context.Context, c *stackit.Client) error {
				return errOf(c.SetSecurityGroupRules(ctx, id, rules))
			})
			a.attachAndDelete(server.ID, id,
				(*stackit.Client).AttachSecurityGroup, (*stackit.Client).DetachSecurityGroup, (*stackit.Client).DeleteSecurityGroup)
		}
	}
}

func (a *actor) attachAndDelete(serverID, id string, attach, detach link, del func(*stackit.Client, context.Context, string) error) {
	// A write that is slow, or fails and is retried, is far from the read before it.
	a.inject(fake.Fault{Resource: id, WritesOnly: true, Count: 1, Effect: pick(a.dice, fake.Delay(a.upTo(5*time.Second)), fake.GatewayText(503))})
	a.together(func(a *actor) {
		a.pause(2 * time.Second)
		a.retry(func(ctx context.Context, c *stackit.Client) error {
			if _, err := attach(c, ctx, serverID, id); a.exists(id) {
				return err
			}
			return nil
		})
	}, func(a *actor) {
		if a.pause(2 * time.Second); !a.oneIn(3) {
			_ = a.once(func(ctx context.Context, c *stackit.Client) error { return del(c, ctx, id) }) // It loses or wins.
		}
	})
	a.retry(func(ctx context.Context, c *stackit.Client) error { return errOf(detach(c, ctx, serverID, id)) })
	a.remove(id, del)
}

// partsStory makes and deletes a network and a volume.
func partsStory(a *actor) func() {
	a.referee.Unique(stackit.KindNetwork, a.cluster)
	a.referee.Unique(stackit.KindVolume, a.cluster)

	return func() {
		a.together(func(a *actor) {
			id := ensured(a, (*stackit.Client).EnsureNetwork, stackit.NetworkSpec{Name: a.name, Identity: a.cluster}).ID
			a.remove(id, (*stackit.Client).DeleteNetwork)
			a.checkDeleted(stackit.KindNetwork, id)
		}, func(a *actor) {
			id := ensured(a, (*stackit.Client).EnsureVolume, stackit.VolumeSpec{Identity: a.cluster, Zone: zone, SizeGB: 1}).ID
			a.remove(id, (*stackit.Client).DeleteVolume)
			a.checkDeleted(stackit.KindVolume, id)
		})
	}
}

// checkDeleted follows a delete by ID. That leaves a twin which a restart inside the lag has made.
func (a *actor) checkDeleted(kind stackit.ResourceKind, id string) {
	a.referee.Gone(id)
	if a.blindUntil().IsZero() {
		a.referee.AllGone(kind, a.cluster)
	}
}
