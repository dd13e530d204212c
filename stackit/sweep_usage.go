package stackit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A sweepUsage holds what can be in a network or have a group, as far as the role can list it.
type sweepUsage struct {
	balancers []*LoadBalancer
	servers   map[string]*Server
	nics      []*NIC
}

func (b *backend) listUsage(ctx context.Context, search *nicSearch, withBalancers bool) (usage sweepUsage, err error) {
	if withBalancers {
		usage.balancers, _, err = b.balancers.ListIfAllowed(ctx, engine.Query{})
		if err != nil {
			return usage, err
		}
	}
	nics, err := search.list(ctx, "")
	if err != nil {
		return usage, err
	}
	source := b.servers
	if !nics.isOfProject {
		source = b.serversWithNICs
	}
	servers, _, err := source.ListIfAllowed(ctx, engine.Query{})
	usage.nics = slices.Concat(nics.all, nicsShownBy(servers...))
	usage.servers = map[string]*Server{}
	for _, server := range servers {
		usage.servers[server.ID] = server
	}
	return usage, err
}

// users describes, by the ID of each network and group, what is sure to go on using it. That leaves
// out what is being deleted, or will be.
func (u sweepUsage) users(willBeDeleted func(id string) bool) map[string][]string {
	users := map[string][]string{}
	// A balancer's own servers go with it, and cannot be told from others in its network.
	losesBalancer := map[string]bool{}
	for _, lb := range u.balancers {
		if willBeDeleted(lb.Name) || lb.summary().Deleting {
			losesBalancer[lb.NetworkID] = true
		} else {
			users[lb.NetworkID] = append(users[lb.NetworkID], describe(kind.LoadBalancer, lb.Name))
		}
	}
	for _, nic := range u.nics {
		server := u.servers[nic.ServerID]
		var user string
		switch {
		case nic.belongsToNetwork() || willBeDeleted(nic.ID):
			continue
		case nic.ServerID == "":
			user = "NIC " + nic.summary().String()
		case server == nil || server.summary().Deleting || willBeDeleted(server.ID):
			continue
		default:
			user = "server " + server.summary().String()
		}
		for _, id := range nic.SecurityGroupIDs {
			users[id] = append(users[id], user)
		}
		if server == nil || !losesBalancer[nic.NetworkID] {
			users[nic.NetworkID] = append(users[nic.NetworkID], user)
		}
	}
	return users
}

// maxNamedUsers limits the length of a message.
const maxNamedUsers = 5

func usedBy(users []string) string {
	text := "used by " + strings.Join(users[:min(len(users), maxNamedUsers)], ", ")
	if len(users) > maxNamedUsers {
		text += fmt.Sprintf(", %d more", len(users)-maxNamedUsers)
	}
	return text
}

// spareWhatStaysInUse spares the groups and networks that the cloud would refuse to delete.
func (p *sweepPlanner) spareWhatStaysInUse(ctx context.Context) error {
	planned := slices.DeleteFunc(slices.Clone(p.candidates), func(c *sweepCandidate) bool {
		return c.Reason != "" || c.Kind != KindNetwork && c.Kind != KindSecurityGroup
	})
	if len(planned) == 0 {
		return nil
	}
	hasNetwork := slices.ContainsFunc(planned, func(c *sweepCandidate) bool { return c.Kind == KindNetwork })
	usage, err := p.listUsage(ctx, p.search, hasNetwork)
	if err != nil {
		return fmt.Errorf("listing what uses the groups and networks: %w", err)
	}
	users := usage.users(p.willDelete)
	for _, c := range planned {
		if len(users[c.ID]) > 0 {
			p.block(c, usedBy(users[c.ID]))
		}
	}
	return nil
}

// spareWhatDeletesRefuse spares what the client's own deletes would refuse.
func (p *sweepPlanner) spareWhatDeletesRefuse(ctx context.Context) error {
	ofDeletedServer := map[string]bool{}
	for _, c := range p.candidates {
		server, isServer := c.resource.(*Server)
		if isServer && c.Reason == "" {
			for _, id := range server.partIDs() {
				ofDeletedServer[id] = true
			}
		}
	}
	for _, c := range p.candidates {
		if c.Reason != "" {
			continue
		}
		volume, isVolume := c.resource.(*Volume)
		if isVolume && volume.mayHaveUnnamedServer() && !ofDeletedServer[c.ID] && !c.isLeftBootVolume {
			p.block(c, volume.Status+", so a server may have it")
			continue
		}
		user, isClaimed, err := c.claimant(ctx, p.willDelete)
		if err != nil {
			return fmt.Errorf("%s: %w", c.describe(c.ID), err)
		}
		if isClaimed {
			p.block(c, fmt.Sprintf("used by %s %s, which is being created", user.Kind.Name, user.Summary))
		}
	}
	return nil
}

// block spares a candidate, and makes the sweep end with ErrInUse.
func (p *sweepPlanner) block(c *sweepCandidate, reason string) {
	p.graph.spare(c.ID, reason)
	p.blocked = append(p.blocked, fmt.Errorf("%s: %w: %s", c.describe(c.ID), ErrInUse, reason))
}
