package conformance

import (
	"net/netip"
	"slices"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/stackit"
)

func groupCases() []testCase {
	return []testCase{
		{name: "group/rules_are_an_exact_set", run: groupRulesExact},
		{name: "group/rules_are_compared_by_meaning", run: groupRulesByMeaning},
		{name: "group/default_egress", run: groupDefaultEgress},
		{name: "group/bad_rules", run: groupBadRules},
		{name: "group/attach_and_detach", run: groupAttachment},
	}
}

// allow returns a rule that lets in TCP on one port.
func allow(port uint16, from string) stackit.Rule {
	return stackit.Rule{
		Direction: stackit.Ingress, Protocol: "tcp",
		Ports: stackit.PortRange{Min: port, Max: port}, Remote: netip.MustParsePrefix(from),
	}
}

func (t *scope) setRules(groupID string, rules ...stackit.Rule) mutation {
	return func() (stackit.Change, error) {
		return t.client.SetSecurityGroupRules(t.ctx, groupID, stackit.RuleSet{Rules: rules})
	}
}

func (t *scope) rules(groupID string, direction stackit.Direction) []stackit.Rule {
	return slices.DeleteFunc(groups.read(t, groupID).Rules, func(r stackit.Rule) bool { return r.Direction != direction })
}

func (t *scope) countsRules(groupID string, direction stackit.Direction, n int) func() bool {
	return func() bool { return len(t.rules(groupID, direction)) == n }
}

func groupRulesExact(t *scope) {
	id := groups.ready(t, "group").ID
	kept := allow(22, "192.0.2.0/24")
	revoked := allow(22, "198.51.100.0/24")
	added := allow(443, "2001:db8::/32")
	t.converges(stackit.Updated, t.setRules(id, kept, revoked), t.countsRules(id, stackit.Ingress, 2))
	t.unchanged(t.setRules(id, revoked, kept))

	writes := t.writesOf(func() {
		t.converges(stackit.Updated, t.setRules(id, kept, added), func() bool { return !slices.Contains(t.rules(id, stackit.Ingress), revoked) })
	})
	assert.Equal(t, []string{"CreateSecurityGroupRule", "DeleteSecurityGroupRule"}, slices.Compact(writes), "it adds before it revokes")
	assert.ElementsMatch(t, []stackit.Rule{kept, added}, t.rules(id, stackit.Ingress))
}

// groupRulesByMeaning sets rules that the API returns in a different form.
func groupRulesByMeaning(t *scope) {
	id := groups.ready(t, "group").ID
	from := netip.MustParsePrefix("192.0.2.77/24")
	rules := []stackit.Rule{
		{Direction: stackit.Ingress, Protocol: "udp", Ports: stackit.PortRange{Min: 1, Max: 65535}, Remote: from},
		{Direction: stackit.Ingress, Protocol: "6", Ports: stackit.PortRange{Min: 80}, Remote: from, Description: "by number"},
		{Direction: stackit.Ingress, Protocol: "icmp", ICMP: &stackit.ICMPMessage{Type: 8}, Remote: from},
		{Direction: stackit.Ingress, RemoteGroupID: id},
	}
	t.converges(stackit.Updated, t.setRules(id, rules...), t.countsRules(id, stackit.Ingress, len(rules)))
}

func groupDefaultEgress(t *scope) {
	id := groups.ready(t, "group").ID
	assert.Len(t, t.rules(id, stackit.Egress), 2)
	assert.Empty(t, t.rules(id, stackit.Ingress))
	t.unchanged(t.setRules(id))
	t.converges(stackit.Updated, func() (stackit.Change, error) {
		return t.client.SetSecurityGroupRules(t.ctx, id, stackit.RuleSet{RemoveDefaultEgress: true})
	}, t.countsRules(id, stackit.Egress, 0))
}

func groupBadRules(t *scope) {
	id := groups.ready(t, "group").ID
	ssh := allow(22, "192.0.2.0/24")
	t.converges(stackit.Updated, t.setRules(id, ssh), t.countsRules(id, stackit.Ingress, 1))

	t.writesNothing(func() {
		t.fails(errOf(t.setRules(id, stackit.Rule{Direction: stackit.Ingress, Protocol: "tcp"})()), stackit.ErrInvalid)
		t.fails(errOf(t.setRules(unusedID(), ssh)()), stackit.ErrSecurityGroupNotFound)
	})
	t.fails(errOf(t.setRules(id, stackit.Rule{Direction: stackit.Ingress, RemoteGroupID: unusedID()})()), stackit.ErrMissingReference)
	assert.Equal(t, []stackit.Rule{ssh}, t.rules(id, stackit.Ingress), "a failed addition revokes nothing")
}

func groupAttachment(t *scope) {
	server := t.sharedServer()
	id := groups.ready(t, "group").ID
	attach := func() (stackit.Change, error) { return t.client.AttachSecurityGroup(t.ctx, server.ID, id) }
	detach := func() (stackit.Change, error) { return t.client.DetachSecurityGroup(t.ctx, server.ID, id) }
	attached := func() bool { return slices.Contains(nics.read(t, server.NICs[0].ID).SecurityGroupIDs, id) }

	t.fails(errOf(t.client.AttachSecurityGroup(t.ctx, server.ID, unusedID())), stackit.ErrSecurityGroupNotFound)
	t.fails(errOf(t.client.AttachSecurityGroup(t.ctx, unusedID(), id)), stackit.ErrServerNotFound)
	t.converges(stackit.Updated, attach, attached)
	t.fails(t.client.DeleteSecurityGroup(t.ctx, id), stackit.ErrInUse)
	t.unchanged(func() (stackit.Change, error) { return t.client.DetachSecurityGroup(t.ctx, unusedID(), id) })
	t.converges(stackit.Updated, detach, func() bool { return !attached() })
}
