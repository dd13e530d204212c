package stackit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

func (b *backend) groupSpec(s SecurityGroupSpec) engine.Spec[*SecurityGroup] {
	return engine.Spec[*SecurityGroup]{
		ID:       s.ID,
		Name:     s.Name,
		Identity: s.Identity,
		Labels:   s.Labels,
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*SecurityGroup, error) {
			w, err := b.iaas.CreateSecurityGroup(ctx, try, iaas.NewSecurityGroup{Name: s.Name, Labels: set, Description: s.Description})
			return converted(w, err, newSecurityGroup)
		},
		Reconcile: reconcileWith(s.fields, b.updateGroup),
	}
}

func (s SecurityGroupSpec) fields(g *SecurityGroup, update *iaas.Update) fieldTable {
	hasIdentity := g.summary().HasIdentity(s.Identity, s.Name)
	return fieldTable{
		selects("ID"),
		selects("Identity"),
		selects("IdentityByName"),
		nameField(hasIdentity, &g.Name, s.Name, update),
		labelsField(hasIdentity, &g.Labels, s.Labels, update),
		replacedField(hasIdentity, "Description", compareValue(g.Description, s.Description), func() {
			update.Description = s.Description
			g.Description = s.Description
		}),
	}
}

func (b *backend) updateGroup(ctx context.Context, g *SecurityGroup, update iaas.Update) error {
	defer b.shared.groupNames.Delete(b.groups.Scope.Ref(g.ID))
	return b.iaas.UpdateSecurityGroup(ctx, g.ID, update)
}

func (b *backend) groupStore() engine.Store[*SecurityGroup] {
	return engine.Store[*SecurityGroup]{
		Kind:      kind.SecurityGroup,
		Summarize: (*SecurityGroup).summary,
		Get:       getter(b.iaas.GetSecurityGroup, newSecurityGroup),
		Recall:    b.recallGroup,
		List:      lister(b.iaas.ListSecurityGroups, newSecurityGroup),
		Delete: func(ctx context.Context, _ *transport.Try, id string, _ func() (*SecurityGroup, error)) error {
			return b.iaas.DeleteSecurityGroup(ctx, id)
		},
	}
}

// recallGroup proves that a group exists by listing its rules, and takes its name and labels from
// the list of groups, unless it is too new for that. A least-privilege role allows both, but not
// reading the group.
func (b *backend) recallGroup(ctx context.Context, known ledger.Summary) (*SecurityGroup, error) {
	rules, err := b.iaas.ListRules(ctx, known.ID)
	if err != nil {
		return nil, err
	}
	all, _, err := engine.IfReallyAllowed(ctx, &b.mayListGroups, b.listAllGroups)
	for _, group := range all {
		if group.ID == known.ID {
			return group, nil
		}
	}
	return &SecurityGroup{
		ID: known.ID, Name: known.Name, Description: known.Description,
		Labels: maps.Clone(known.Labels), Rules: newRules(rules), CreatedAt: known.CreatedAt,
	}, err
}

// groupRefs refers to groups that are given by name or by ID.
func (b *backend) groupRefs(groups []string) (refs []ledger.Ref) {
	for _, group := range groups {
		if check.IsUUID(group) {
			refs = append(refs, b.groups.Scope.Ref(group))
		} else {
			refs = append(refs, b.groups.Scope.ByAlias(group))
		}
	}
	return refs
}

// A groupName saves a list when a server is compared with a spec that gives its groups by name.
type groupName struct {
	name   string
	readAt time.Time
}

// groupNameLifetime is how long it can take to notice that somebody else has renamed a group.
const groupNameLifetime = 10 * time.Minute

// rememberedGroupName returns "" if the name is not known.
func (b *backend) rememberedGroupName(id string) string {
	remembered, _ := b.shared.groupNames.Get(b.groups.Scope.Ref(id))
	if time.Since(remembered.readAt) > groupNameLifetime {
		return ""
	}
	return remembered.name
}

// forgetGroupNames makes the next comparison of a server read the names of its groups.
func (b *backend) forgetGroupNames(server *Server) {
	for _, nic := range server.NICs {
		for _, id := range nic.SecurityGroupIDs {
			b.shared.groupNames.Delete(b.groups.Scope.Ref(id))
		}
	}
}

func (b *backend) listAllGroups(ctx context.Context) ([]*SecurityGroup, error) {
	return b.groups.ListShared(ctx, engine.Query{})
}

// listGroupsIfAllowed lists all groups, and remembers their names.
func (b *backend) listGroupsIfAllowed(ctx context.Context) (_ []*SecurityGroup, isAllowed bool, _ error) {
	all, isAllowed, err := engine.IfStillAllowed(ctx, &b.mayListGroups, b.listAllGroups)
	for _, group := range all {
		b.shared.groupNames.Set(b.groups.Scope.Ref(group.ID), groupName{name: group.Name, readAt: time.Now()})
	}
	return all, isAllowed, err
}

// resolveGroups returns the IDs of groups that are given by name or by ID, each once. If the role
// cannot list groups, it leaves out the names and returns false.
func (b *backend) resolveGroups(ctx context.Context, groups []string) (ids []string, areAll bool, err error) {
	ids = slices.DeleteFunc(slices.Clone(groups), func(group string) bool { return !check.IsUUID(group) })
	names := missing(ids, groups)
	if len(names) == 0 {
		return ids, true, nil
	}
	all, isAllowed, err := b.listGroupsIfAllowed(ctx)
	if !isAllowed || err != nil {
		return ids, false, err
	}
	for _, name := range names {
		named := slices.DeleteFunc(slices.Clone(all), func(g *SecurityGroup) bool { return g.Name != name })
		switch {
		case len(named) == 0 && b.groups.Scope.HasRecentNamed(name):
			return nil, false, fmt.Errorf("%w: %s is not listed yet", ErrNotReady, describe(kind.SecurityGroup, name))
		case len(named) == 0:
			return nil, false, fmt.Errorf("%w: %s", ErrMissingReference, describe(kind.SecurityGroup, name))
		case len(named) > 1:
			return nil, false, fmt.Errorf("%w: SecurityGroups: %s names several groups; give an ID", ErrInvalid, check.Quote(name))
		case !slices.Contains(ids, named[0].ID):
			ids = append(ids, named[0].ID)
		}
	}
	return ids, true, nil
}
