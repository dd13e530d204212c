package proof

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/stackit"
)

// editedServerStory edits the spec of a server. Success must mean that the cloud is as the spec says.
func editedServerStory(a *actor) func() {
	spec := a.machineSpec(a.name, a.network)
	id := a.cloud.SeedServer(spec).ID
	group := a.cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: a.name + "-added"})
	a.referee.Unique(stackit.KindServer, spec.Identity)
	truth := func() *stackit.Server {
		servers := a.cloud.Servers()
		return servers[slices.IndexFunc(servers, func(s *stackit.Server) bool { return s.ID == id })]
	}

	return func() {
		spec.Labels = stackit.Labels{"edited": a.name}
		spec.Metadata = map[string]any{"edited": true}
		spec.SecurityGroups = []string{pick(a.dice, group.ID, group.Name)}
		ensured(a, pick(a.dice, (*stackit.Client).EnsureServer, (*stackit.Client).ProvisionServer), spec)
		if !truth().Satisfies(spec) || !slices.Contains(truth().NICs[0].SecurityGroupIDs, group.ID) {
			a.problem("silent drift: server %s is %+v", a.name, truth())
		}

		a.retry(func(ctx context.Context, c *stackit.Client) error {
			return errOf(c.UpdateLabels(ctx, stackit.KindServer, id, stackit.LabelEdit{Set: stackit.Labels{"set": "yes"}}))
		})
		if truth().Labels["set"] != "yes" {
			a.problem("silent drift: server %s has the labels %v", a.name, truth().Labels)
		}

		spec.KeyPairName = "replaced"
		a.retryUntil(stackit.ErrSpecMismatch, retryLimit, func(ctx context.Context, c *stackit.Client) error {
			return errOf(c.EnsureServer(ctx, spec))
		})
	}
}

// editedBalancerStory narrows a balancer's source ranges twice, while another caller adds a target.
func editedBalancerStory(a *actor) func() {
	network := a.seedNetwork("10.9.0.0/24", nil)
	spec := twoPools(a.name, network, stackit.Target{Name: "first", IP: netip.MustParseAddr("10.9.0.101")})
	a.cloud.SeedLoadBalancer(spec)
	truth := func() *stackit.LoadBalancer {
		balancers := a.cloud.LoadBalancers()
		return balancers[slices.IndexFunc(balancers, func(lb *stackit.LoadBalancer) bool { return lb.Name == spec.Name })]
	}

	return func() {
		var release func()
		a.together(func(a *actor) {
			release = a.serve(stackit.Target{Name: "theirs", IP: netip.MustParseAddr("10.9.0.102")}, poolsOf(spec.Name)[0])
		}, func(a *actor) {
			for _, allowed := range []string{"192.0.2.0/24", "192.0.2.0/28"} {
				edited := spec
				edited.SourceRanges = []netip.Prefix{netip.MustParsePrefix(allowed)}
				ensured(a, (*stackit.Client).EnsureLoadBalancer, edited)
				if !slices.Equal(truth().SourceRanges, edited.SourceRanges) {
					a.problem("silent drift: balancer %s admits %v, not %s", a.name, truth().SourceRanges, allowed)
				}
			}
		})
		release()
	}
}
