package stackit

import (
	"context"
	"errors"

	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A RuleSet is the rules that a group is to have.
type RuleSet struct {
	Rules []Rule
	// RemoveDefaultEgress also revokes the two rules that let all traffic out,
	// unless Rules has them. Otherwise they stay if they are there.
	RemoveDefaultEgress bool
}

// SetSecurityGroupRules makes a group's rules exactly the given ones. It adds
// before it revokes, and revokes nothing if an addition fails, so traffic that
// is allowed both before and after is never cut. Rules are compared by meaning:
// a repeat writes nothing. It can give [ErrSecurityGroupNotFound],
// [ErrMissingReference] for an absent remote group, and [ErrQuotaExceeded].
func (c *Client) SetSecurityGroupRules(ctx context.Context, groupID string, set RuleSet) (_ Change, err error) {
	ctx, end := c.begin(ctx, "SetSecurityGroupRules", KindSecurityGroup.named(groupID))
	defer end(&err)
	var input check
	groupID = input.id("groupID", groupID)
	want := make([]Rule, len(set.Rules))
	for i, rule := range set.Rules {
		want[i] = input.rule(item("Rules", i), rule)
	}
	if err := input.err(); err != nil {
		return Unchanged, err
	}

	wrote := false
	err = c.rewrite(ctx, KindSecurityGroup, groupID, func(ctx context.Context) error {
		have, err := c.iaas.ListRules(ctx, groupID)
		if err != nil {
			return err
		}
		add, revoke := diffRules(have, want, set.RemoveDefaultEgress)
		wrote = wrote || len(add)+len(revoke) > 0
		for _, rule := range add {
			// The API refuses a duplicate, so starting over cannot make one.
			if err := c.iaas.CreateRule(ctx, groupID, rule.payload()); errors.Is(err, ErrConflict) {
				return transport.Again(err)
			} else if err != nil {
				return err
			}
		}
		var failures []error
		for _, id := range revoke {
			failures = append(failures, ignoreAbsent(c.iaas.DeleteRule(ctx, groupID, id)))
		}
		return errors.Join(failures...)
	})
	return changed(wrote, err)
}

// diffRules returns the rules to add, and the IDs of those to revoke.
func diffRules(have []iaas.Rule, want []Rule, removeDefaultEgress bool) (add []Rule, revoke []string) {
	wanted, present := map[string]bool{}, map[string]bool{}
	for _, rule := range want {
		wanted[rule.meaning()] = true
	}
	for _, w := range have {
		rule := newRule(w)
		present[rule.meaning()] = true
		if !wanted[rule.meaning()] && (removeDefaultEgress || !rule.defaultEgress()) {
			revoke = append(revoke, w.ID)
		}
	}
	for _, rule := range want {
		if !present[rule.meaning()] {
			add, present[rule.meaning()] = append(add, rule), true
		}
	}
	return add, revoke
}
