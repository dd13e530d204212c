package stackit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/iaas"
)

// A SecurityGroup is a set of firewall rules as it was when read.
type SecurityGroup struct {
	ID, Name string
	Labels   Labels
	// Rules are in a stable order.
	Rules     []Rule
	CreatedAt time.Time
}

func (g *SecurityGroup) summary() summary {
	return summary{id: g.ID, name: g.Name, labels: g.Labels, createdAt: g.CreatedAt}
}

func newSecurityGroup(w *iaas.SecurityGroup) *SecurityGroup {
	return &SecurityGroup{ID: w.ID, Name: w.Name, Labels: Labels(w.Labels), Rules: newRules(w.Rules), CreatedAt: time.Time(w.CreatedAt)}
}

// A SecurityGroupSpec describes a group, but not its rules: see
// [Client.SetSecurityGroupRules]. It needs a Name and an Identity. Only Labels
// are applied to a group that exists.
type SecurityGroupSpec struct {
	// ID is as in [ServerSpec].
	ID               string
	Name             string
	Identity, Labels Labels
	Description      string
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureSecurityGroup]
// would refuse the spec without asking the cloud.
func (s SecurityGroupSpec) Validate() error { return validate(s.checked()) }

func (s SecurityGroupSpec) checked() (SecurityGroupSpec, error) {
	var k check
	s.ID = k.optionalID("ID", s.ID)
	k.name("Name", s.Name, resourceName)
	k.specLabels(s.Identity, s.Labels)
	k.description("Description", s.Description)
	return s, k.err()
}

func (c *Client) securityGroups() collection[*SecurityGroup] {
	return collection[*SecurityGroup]{
		Client: c, kind: KindSecurityGroup,
		list:   lister(c, KindSecurityGroup, c.iaas.ListSecurityGroups, newSecurityGroup),
		get:    c.getSecurityGroup,
		recall: c.recallSecurityGroup,
		label:  labeller(c.iaas.LabelSecurityGroup),
		remove: c.iaas.DeleteSecurityGroup,
	}
}

func (c *Client) getSecurityGroup(ctx context.Context, id string) (*SecurityGroup, error) {
	w, err := c.iaas.GetSecurityGroup(ctx, id)
	return admitOne(c, KindSecurityGroup, w, err, newSecurityGroup)
}

// recallSecurityGroup proves that a new group exists by listing its rules, which
// a least-privilege role allows where it does not allow reading the group.
func (c *Client) recallSecurityGroup(ctx context.Context, s summary) (*SecurityGroup, error) {
	rules, err := c.iaas.ListRules(ctx, s.id)
	if err != nil {
		return nil, err
	}
	return &SecurityGroup{ID: s.id, Name: s.name, Labels: maps.Clone(s.labels), Rules: newRules(rules), CreatedAt: s.createdAt}, nil
}

// securityGroupIDs turns names and IDs into IDs.
func (c *Client) securityGroupIDs(ctx context.Context, groups []string) (ids []string, err error) {
	var all []*SecurityGroup
	if slices.ContainsFunc(groups, func(g string) bool { return !isUUID(g) }) {
		if all, err = c.securityGroups().list(ctx, nil); err != nil {
			return nil, err
		}
	}
	for _, group := range groups {
		if !isUUID(group) {
			named := keepNamed(slices.Clone(all), group)
			if len(named) == 0 && c.ledger.creates.hasNamed(c.scope, KindSecurityGroup, group) {
				return nil, fmt.Errorf("%w: %s is not listed yet", ErrNotReady, KindSecurityGroup.named(group))
			}
			if len(named) == 0 {
				return nil, fmt.Errorf("%w: %s", ErrMissingReference, KindSecurityGroup.named(group))
			}
			if len(named) > 1 {
				return nil, fmt.Errorf("%w: SecurityGroups: %s names several groups; give an ID", ErrInvalid, quote(group))
			}
			group = named[0].ID
		}
		if !slices.Contains(ids, group) {
			ids = append(ids, group)
		}
	}
	return ids, nil
}

// EnsureSecurityGroup returns the group with the spec's Identity, creating it if
// there is none. A new group lets all traffic out and none in. It can give
// [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureSecurityGroup(ctx context.Context, spec SecurityGroupSpec) (_ *SecurityGroup, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsureSecurityGroup", KindSecurityGroup.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.securityGroups().ensure(ctx, wish[*SecurityGroup]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels,
		create: func(ctx context.Context, labels Labels) (*SecurityGroup, error) {
			w, err := c.iaas.CreateSecurityGroup(ctx, iaas.NewSecurityGroup{Name: spec.Name, Labels: labels, Description: spec.Description})
			return converted(w, err, newSecurityGroup)
		},
	})
}

// GetSecurityGroup reads a group, or gives [ErrSecurityGroupNotFound].
func (c *Client) GetSecurityGroup(ctx context.Context, id string) (*SecurityGroup, error) {
	return c.securityGroups().byID(ctx, "GetSecurityGroup", id, c.getSecurityGroup)
}

// ListSecurityGroups returns the groups that match. The project also holds three
// groups of each load balancer's own.
func (c *Client) ListSecurityGroups(ctx context.Context, filter Filter) ([]*SecurityGroup, error) {
	return c.securityGroups().byFilter(ctx, "ListSecurityGroups", filter)
}

// DeleteSecurityGroup deletes a group, and with it the rules of other groups
// that refer to it. It succeeds if the group is absent. One that is on a NIC is
// [ErrInUse].
func (c *Client) DeleteSecurityGroup(ctx context.Context, id string) error {
	k := c.securityGroups()
	return k.actByID(ctx, "DeleteSecurityGroup", id, k.delete)
}
