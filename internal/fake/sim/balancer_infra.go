package sim

import (
	"fmt"
	"slices"
)

// What a balancer's own servers look like.
const (
	balancerServers     = 2
	balancerMachineType = "t1.1"
	balancerImageID     = "00000000-0000-4000-8000-0000000000b0"
)

// balancerInfra holds the resources that a load balancer creates in its
// project. The project's owner can see and delete all of them.
type balancerInfra struct {
	servers                               []*server
	frontGroup, backendGroup, targetGroup *group
	// assigned are the NICs to which the balancer has added targetGroup.
	assigned []*nic
	// buildProblems are what went wrong at creation.
	buildProblems []BalancerProblem
}

// buildInfra creates b's servers and security groups. It names them after b's
// generated ID, since its name may be too long to be part of another.
func (p *Project) buildInfra(b *balancer) {
	part := func(suffix string) resource {
		r := p.newResource(fmt.Sprintf("loadbalancer-%s-%s", b.id[:8], suffix), nil)
		r.internal = true
		return r
	}
	b.network.users++
	b.frontGroup = p.addGroup(part("frontend"))
	b.backendGroup = p.addGroup(part("backend"))
	b.targetGroup = p.addGroup(part("targets"))
	p.addRule(b.targetGroup, Rule{Direction: "ingress", Ethertype: ethertypes[0], RemoteSecurityGroupID: b.backendGroup.id})

	for i := range balancerServers {
		s := p.addServer(part(fmt.Sprint(i)), ServerRequest{
			MachineType: balancerMachineType, AvailabilityZone: zonesOf(p.Region)[i],
			ImageID: balancerImageID, BootVolume: &BootVolumeRequest{DeleteOnTermination: true},
		}, serverParts{network: b.network, groups: []*group{b.frontGroup, b.backendGroup}})
		b.servers = append(b.servers, s)
		if err := p.setUpNICs(s); err != nil {
			s.fail(err.Error())
			b.buildProblems = []BalancerProblem{{"TYPE_IP_EXHAUSTED", err.Error()}}
			return
		}
		s.status = statusActive
		s.launched = p.cloud.now
	}
	if b.spec.ExternalAddress.IsValid() && !b.spec.Options.EphemeralAddress {
		b.buildProblems = p.bindStaticAddress(b)
	}
}

func (p *Project) bindStaticAddress(b *balancer) []BalancerProblem {
	addr := b.spec.ExternalAddress
	for _, ip := range p.publicIPs.byID {
		if ip.addr != addr {
			continue
		}
		// The balancer takes the address from a user's NIC, but not from another balancer.
		if ip.nic != nil && ip.nic.internal {
			return []BalancerProblem{{"TYPE_FIP_NOT_CONFIGURED", fmt.Sprintf("public IP %s is in use", addr)}}
		}
		ip.bind(b.frontNIC())
		return nil
	}
	return []BalancerProblem{{"TYPE_FIP_NOT_FOUND", fmt.Sprintf("%s is not a public IP of the project", addr)}}
}

// frontNIC returns the NIC that has the balancer's addresses, or nil if it was
// removed.
func (b *balancer) frontNIC() *nic {
	nics := b.servers[0].visibleNICs()
	if len(nics) > 0 {
		return nics[0]
	}
	return nil
}

func (b *balancer) infraProblems() []BalancerProblem {
	if len(b.buildProblems) > 0 {
		return b.buildProblems
	}
	for _, s := range b.servers {
		if s.status != statusActive || len(s.nics) == 0 {
			return []BalancerProblem{{"TYPE_INTERNAL", fmt.Sprintf("the load balancer has lost its server %s", s.id)}}
		}
	}
	return nil
}

// assignTargetGroup moves the target group to the NICs of the current targets.
func (p *Project) assignTargetGroup(b *balancer) {
	if b.spec.DisableTargetGroups || !p.groups.has(b.targetGroup.id) {
		return
	}
	for _, n := range b.assigned {
		n.groups = without(n.groups, b.targetGroup)
	}
	b.assigned = nil
	for _, ip := range b.targetIPs() {
		n := b.network.nicAt[ip]
		if n != nil {
			n.groups = with(n.groups, b.targetGroup)
			b.assigned = append(b.assigned, n)
		}
	}
}

func (p *Project) removeInfra(b *balancer) {
	for _, s := range b.servers {
		if s.status != statusDeleted {
			s.cancelSteps()
			p.finishServerDelete(s)
		}
	}
	groups := []*group{b.frontGroup, b.backendGroup, b.targetGroup}
	for _, n := range p.nics.byID {
		n.groups = slices.DeleteFunc(n.groups, func(g *group) bool { return slices.Contains(groups, g) })
	}
	for _, g := range groups {
		if p.groups.has(g.id) {
			p.removeGroup(g)
		}
	}
	if b.spec.Options.EphemeralAddress {
		p.cloud.publicIPs.release(b.spec.ExternalAddress)
	}
	b.network.users--
}
