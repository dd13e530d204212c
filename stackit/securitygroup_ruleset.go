package stackit

import (
	"context"
	"errors"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A RuleSet is the rules that a group is to have.
type RuleSet struct {
	// Rules may be in any order.
	Rules []Rule
	// RemoveDefaultEgress also revokes the two rules that allow all outgoing traffic,
	// unless they are among Rules. Otherwise they stay if they are there.
	RemoveDefaultEgress bool
}

// SetSecurityGroupRules makes a group's rules exactly the given ones, except that the two
// default egress rules stay without [RuleSet.RemoveDefaultEgress]. It adds before it
// revokes, and revokes nothing if an addition fails, so traffic that is allowed both
// before and after is never interrupted. Rules are compared by what they allow, so a
// repeat writes nothing. It can return [ErrSecurityGroupNotFound], [ErrQuotaExceeded],
// [ErrMissingReference] for a remote group that does not exist, and [ErrNotReady] while
// a removal that had no response can still take one of the rules.
func (c *Client) SetSecurityGroupRules(ctx context.Context, groupID string, set RuleSet) (Change, error) {
	return rulesOperation(ctx, c.observers, c.backend, "SetSecurityGroupRules", groupID, "Rules", set.Rules, func(checked []Rule) ruleEdit {
		return ruleEdit{add: checked, revokes: func(r Rule) bool { return set.RemoveDefaultEgress || !r.isDefaultEgress() }}
	})
}

// AddSecurityGroupRules adds the rules that a group lacks, and keeps all others. So several writers
// can share a group, in any number of processes. In all else it works like [Client.SetSecurityGroupRules].
func (c *Client) AddSecurityGroupRules(ctx context.Context, groupID string, rules []Rule) (Change, error) {
	return rulesOperation(ctx, c.observers, c.backend, "AddSecurityGroupRules", groupID, "rules", rules, func(checked []Rule) ruleEdit {
		return ruleEdit{add: checked, revokes: func(Rule) bool { return false }}
	})
}

// RemoveSecurityGroupRules revokes the rules of a group that allow just what the given ones do, and
// keeps all others. It can return [ErrSecurityGroupNotFound].
func (c *Client) RemoveSecurityGroupRules(ctx context.Context, groupID string, rules []Rule) (Change, error) {
	return rulesOperation(ctx, c.observers, c.backend, "RemoveSecurityGroupRules", groupID, "rules", rules, func(checked []Rule) ruleEdit {
		return ruleEdit{revokes: func(r Rule) bool {
			return slices.ContainsFunc(checked, func(other Rule) bool { return other.key() == r.key() })
		}}
	})
}

// A ruleEdit is a change of a group's rules.
type ruleEdit struct {
	add []Rule
	// revokes reports whether a rule that is not in add must go.
	revokes func(Rule) bool
}

// rulesOperation runs a method that edits rules, whose parameter for them is called field.
func rulesOperation(
	ctx context.Context, o observers, b *backend, name, groupID, field string, rules []Rule, edit func(checked []Rule) ruleEdit,
) (_ Change, err error) {
	ctx, end := o.begin(ctx, name, describe(kind.SecurityGroup, groupID), ErrSecurityGroupNotFound)
	defer end(&err)
	var in check.Input
	groupID = in.ID("groupID", groupID)
	rules = slices.Clone(rules)
	for i, rule := range rules {
		rules[i] = checkRule(&in, check.Item(field, i), rule)
	}
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	return updatedIf(b.editRules(ctx, groupID, edit(rules)))
}

func (b *backend) editRules(ctx context.Context, groupID string, edit ruleEdit) (wrote bool, err error) {
	var remoteGroups []ledger.Ref
	for _, rule := range edit.add {
		remoteGroups = append(remoteGroups, b.groups.Scope.ByID(rule.RemoteGroupID)...)
	}
	err = b.groups.Modify(ctx, groupID, remoteGroups, func(ctx context.Context, try *transport.Try) error {
		have, err := b.iaas.ListRules(ctx, groupID)
		if err != nil {
			return err
		}
		add, keep, revoke := diffRules(have, edit)
		for _, id := range keep {
			if err := b.engine.RequireNoLostDelete(kind.Rule, id); err != nil {
				return err
			}
		}
		wrote = wrote || len(add)+len(revoke) > 0
		for _, rule := range add {
			err := b.iaas.CreateRule(ctx, try, groupID, rule.payload())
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
			err := b.engine.TrackDelete(ctx, kind.Rule, id, func(ctx context.Context) error {
				return b.iaas.DeleteRule(ctx, groupID, id)
			})
			if !errors.Is(err, ErrNotFound) {
				failures = append(failures, err)
			}
		}
		return errors.Join(failures...)
	})
	return wrote, err
}

// diffRules returns the rules to add, the IDs of the wanted ones that exist, and the IDs of those to revoke.
func diffRules(have []iaas.Rule, edit ruleEdit) (add []Rule, keep, revoke []string) {
	wanted := map[string]bool{}
	present := map[string]bool{}
	for _, rule := range edit.add {
		wanted[rule.key()] = true
	}
	for _, w := range have {
		rule := newRule(w)
		present[rule.key()] = true
		if wanted[rule.key()] {
			keep = append(keep, w.ID)
		} else if edit.revokes(rule) {
			revoke = append(revoke, w.ID)
		}
	}
	for _, rule := range edit.add {
		if !present[rule.key()] {
			add = append(add, rule)
			present[rule.key()] = true
		}
	}
	return add, keep, revoke
}
