package stackit

import (
	"context"
	"errors"
	"slices"

	"github.com/stackit-machinery/machinery/internal/check"
	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A RuleSet is the rules that a group is to have.
type RuleSet struct {
	// Rules may be in any order.
	Rules []Rule
	// RemoveDefaultEgress also revokes the two rules that allow all outgoing traffic,
	// unless they are among Rules. Otherwise they stay if they are there.
	RemoveDefaultEgress bool
}

// SetSecurityGroupRules makes a group's rules exactly the given ones. It adds before it
// revokes, and revokes nothing if an addition fails, so traffic that is allowed both
// before and after is never interrupted. Rules are compared by what they allow, so a
// repeat writes nothing. It can return [ErrSecurityGroupNotFound], [ErrQuotaExceeded],
// and [ErrMissingReference] for a remote group that does not exist.
func (c *Client) SetSecurityGroupRules(ctx context.Context, groupID string, set RuleSet) (_ Change, err error) {
	ctx, end := c.observers.begin(ctx, "SetSecurityGroupRules", KindSecurityGroup.describe(groupID))
	defer end(&err)
	var in check.Input
	groupID = in.ID("groupID", groupID)
	set.Rules = slices.Clone(set.Rules)
	for i, rule := range set.Rules {
		set.Rules[i] = checkRule(&in, check.Item("Rules", i), rule)
	}
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	return updatedIf(c.groupStore.setRules(ctx, groupID, set))
}

func (s securityGroupStore) setRules(ctx context.Context, groupID string, set RuleSet) (wrote bool, err error) {
	err = readModifyWrite(ctx, s.api, s.book, groupID, func(try *transport.Try) error {
		have, err := s.api.ListRules(ctx, groupID)
		if err != nil {
			return err
		}
		add, revoke := diffRules(have, set.Rules, set.RemoveDefaultEgress)
		wrote = wrote || len(add)+len(revoke) > 0
		for _, rule := range add {
			err := s.api.CreateRule(ctx, try, groupID, rule.payload())
			if errors.Is(err, ErrConflict) {
				// The API refuses a duplicate, so starting over cannot make one.
				try.Again()
			}
			if err != nil {
				return err
			}
		}
		var failures []error
		for _, id := range revoke {
			failures = append(failures, ignoreNotFound(s.api.DeleteRule(ctx, groupID, id)))
		}
		return errors.Join(failures...)
	})
	return wrote, err
}

// diffRules returns the rules to add, and the IDs of those to revoke.
func diffRules(have []iaas.Rule, want []Rule, removeDefaultEgress bool) (add []Rule, revoke []string) {
	wanted, present := map[string]bool{}, map[string]bool{}
	for _, rule := range want {
		wanted[rule.key()] = true
	}
	for _, w := range have {
		rule := newRule(w)
		present[rule.key()] = true
		if !wanted[rule.key()] && (removeDefaultEgress || !rule.isDefaultEgress()) {
			revoke = append(revoke, w.ID)
		}
	}
	for _, rule := range want {
		if !present[rule.key()] {
			add, present[rule.key()] = append(add, rule), true
		}
	}
	return add, revoke
}
