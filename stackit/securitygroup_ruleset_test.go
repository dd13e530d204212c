package stackit_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestRulesAreComparedByMeaning(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID
		w.raw(http.MethodPost, "/security-groups/"+group+"/rules", map[string]any{"direction": "ingress", "protocol": "udp"})
		in, p := stackit.Ingress, prefixes("10.1.2.3/16", "10.1.0.0/16", "0.0.0.0/0", "::/0")
		rules := []stackit.Rule{
			{Direction: in, Protocol: "udp", Remote: p[2]},
			{Direction: in, Protocol: "TCP", Ports: stackit.PortRange{Min: 1, Max: 65535}, Remote: p[0]},
			{Direction: in, Protocol: "tcp", Ports: stackit.PortRange{Min: 22}, RemoteGroupID: strings.ToUpper(group)},
			{Direction: in, Protocol: "icmp", ICMP: &stackit.ICMPMessage{Type: 128}, Remote: p[3]},
			{Direction: in, Protocol: "200", RemoteGroupID: group, RemoteGroupIPv6: true},
		}
		changes(t, stackit.Updated)(w.client.SetSecurityGroupRules(w.ctx, group, stackit.RuleSet{Rules: rules}))
		assert.Len(t, w.SecurityGroups()[0].Rules, 7)
		assert.Empty(t, w.Calls(fake.OpDeleteSecurityGroupRule))

		w.ClearCalls()
		rules = append(rules, stackit.Rule{Direction: in, Protocol: "6", Remote: p[1], Description: "the same"})
		changes(t, stackit.Unchanged)(w.client.SetSecurityGroupRules(w.ctx, group, stackit.RuleSet{Rules: rules}))
		read, err := w.client.GetSecurityGroup(w.ctx, group)
		require.NoError(t, err)
		changes(t, stackit.Unchanged)(w.client.SetSecurityGroupRules(w.ctx, group, stackit.RuleSet{Rules: read.Rules, RemoveDefaultEgress: true}))
		assert.Empty(t, w.Writes())

		changes(t, stackit.Updated)(w.client.SetSecurityGroupRules(w.ctx, group, stackit.RuleSet{RemoveDefaultEgress: true}))
		assert.Empty(t, w.SecurityGroups()[0].Rules)
	})
}

func TestNoRuleIsRevokedUntilAllAreAdded(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID
		err := errOf(w.client.SetSecurityGroupRules(w.ctx, group, stackit.RuleSet{
			Rules: []stackit.Rule{{Direction: stackit.Egress, RemoteGroupID: absentID}}, RemoveDefaultEgress: true,
		}))
		assert.ErrorIs(t, err, stackit.ErrMissingReference)
		assert.Len(t, w.SecurityGroups()[0].Rules, 2)
	})
}
