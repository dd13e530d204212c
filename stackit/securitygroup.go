package stackit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A SecurityGroup is a set of firewall rules, as it was when it was read.
type SecurityGroup struct {
	// ID is a UUID.
	ID string
	// Name need not be unique.
	Name string
	// Labels are all of the group's labels.
	Labels Labels
	// Rules are in the same order on every read.
	Rules []Rule
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
}

func (g *SecurityGroup) summary() ledger.Summary {
	return ledger.Summary{ID: g.ID, Name: g.Name, Labels: g.Labels, CreatedAt: g.CreatedAt}
}

func (g *SecurityGroup) alias() string { return g.Name }

func newSecurityGroup(w *iaas.SecurityGroup) *SecurityGroup {
	return &SecurityGroup{ID: w.ID, Name: w.Name, Labels: Labels(w.Labels), Rules: newRules(w.Rules), CreatedAt: time.Time(w.CreatedAt)}
}

// A SecurityGroupSpec describes a group, but not its rules: see
// [Client.SetSecurityGroupRules]. It needs a Name and an Identity. Only Labels
// are applied to a group that exists.
type SecurityGroupSpec struct {
	// ID, if set, is that of a group that is known to have existed. Ensure then reads it,
	// and never creates one: see [ServerSpec.ID].
	ID string
	// Name need not be unique.
	Name string
	// Identity is the labels by which the group is found. It must match no other group,
	// and must never change: see [Labels].
	Identity Labels
	// IdentityByName finds the group by its Name, in place of an Identity, which must then be
	// empty. Any group of the project with that name is taken for yours, and two are [ErrAmbiguous].
	IdentityByName bool
	// Labels only describe the group. They are also added to one that exists.
	Labels Labels
	// Description is optional, and has at most 255 characters.
	Description string
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureSecurityGroup]
// would refuse the spec without asking the cloud.
func (s SecurityGroupSpec) Validate() error { return validate(s.checked()) }

func (s SecurityGroupSpec) checked() (SecurityGroupSpec, error) {
	var in check.Input
	s.ID = in.OptionalID("ID", s.ID)
	in.Name("Name", s.Name, check.GenericName)
	labels.CheckSpec(&in, s.IdentityByName, s.Identity, s.Labels)
	in.Description("Description", s.Description)
	return s, in.Err()
}

func (s SecurityGroupSpec) ensureRequest(api *iaas.Client) ensureRequest[*SecurityGroup] {
	return ensureRequest[*SecurityGroup]{
		id: s.ID, name: s.Name, identity: s.Identity, labels: s.Labels, addLabels: api.LabelSecurityGroup,
		setLabels: func(r *SecurityGroup, all Labels) { r.Labels = all },
		create: func(ctx context.Context, try *transport.Try, set Labels) (*SecurityGroup, error) {
			w, err := api.CreateSecurityGroup(ctx, try, iaas.NewSecurityGroup{Name: s.Name, Labels: set, Description: s.Description})
			return converted(w, err, newSecurityGroup)
		},
	}
}

type securityGroupStore struct {
	api  *iaas.Client
	book ledger.Book
}

func (s securityGroupStore) get(ctx context.Context, id string) (*SecurityGroup, error) {
	return readOne(ctx, s.book, id, newSecurityGroup, func() (*iaas.SecurityGroup, error) { return s.api.GetSecurityGroup(ctx, id) })
}

// recall proves that a group exists by listing its rules, and takes its name and labels from the
// list of groups, unless it is too new for that. A least-privilege role allows both, but not
// reading the group.
func (s securityGroupStore) recall(ctx context.Context, known ledger.Summary) (*SecurityGroup, error) {
	convert := func(rules *[]iaas.Rule) *SecurityGroup {
		return &SecurityGroup{
			ID: known.ID, Name: known.Name, Labels: maps.Clone(known.Labels), Rules: newRules(*rules), CreatedAt: known.CreatedAt,
		}
	}
	group, err := readOne(ctx, s.book, known.ID, convert, func() (*[]iaas.Rule, error) {
		rules, err := s.api.ListRules(ctx, known.ID)
		return &rules, err
	})
	if err != nil {
		return nil, err
	}
	all, err := s.list(ctx, query{})
	if i := slices.IndexFunc(all, func(g *SecurityGroup) bool { return g.ID == known.ID }); i >= 0 {
		group = all[i]
	}
	return group, ignoreHidden(err)
}

func (s securityGroupStore) list(ctx context.Context, q query) ([]*SecurityGroup, error) {
	return readList(s.book, q.labels, newSecurityGroup, func(selector string) ([]iaas.SecurityGroup, error) {
		return s.api.ListSecurityGroups(ctx, selector)
	})
}

func (s securityGroupStore) remove(ctx context.Context, _ *transport.Try, id string, _ func() (*SecurityGroup, error)) error {
	return s.api.DeleteSecurityGroup(ctx, id)
}

// resolveIDs returns the IDs of groups that are given by name or by ID, each once.
func (s securityGroupStore) resolveIDs(ctx context.Context, groups []string) (ids []string, err error) {
	var all []*SecurityGroup
	if slices.ContainsFunc(groups, func(g string) bool { return !check.IsUUID(g) }) {
		if all, err = s.list(ctx, query{}); err != nil {
			return nil, err
		}
	}
	for _, group := range groups {
		if !check.IsUUID(group) {
			switch named := keepNamed(slices.Clone(all), group); {
			case len(named) == 0 && s.book.HasRecentNamed(group):
				return nil, fmt.Errorf("%w: %s is not listed yet", ErrNotReady, KindSecurityGroup.describe(group))
			case len(named) == 0:
				return nil, fmt.Errorf("%w: %s", ErrMissingReference, KindSecurityGroup.describe(group))
			case len(named) > 1:
				return nil, fmt.Errorf("%w: SecurityGroups: %s names several groups; give an ID", ErrInvalid, check.Quote(group))
			default:
				group = named[0].ID
			}
		}
		if !slices.Contains(ids, group) {
			ids = append(ids, group)
		}
	}
	return ids, nil
}

// EnsureSecurityGroup returns the group with the spec's Identity, creating it if there is
// none. A new group allows all outgoing traffic and no incoming traffic. It can return
// [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureSecurityGroup(ctx context.Context, spec SecurityGroupSpec) (_ *SecurityGroup, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "EnsureSecurityGroup", KindSecurityGroup.describe(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.groups.ensure(ctx, spec.ensureRequest(c.iaas))
}

// GetSecurityGroup returns the group with the given ID, or [ErrSecurityGroupNotFound] if
// it does not exist.
func (c *Client) GetSecurityGroup(ctx context.Context, id string) (*SecurityGroup, error) {
	return getOperation(ctx, c.observers, "GetSecurityGroup", uuidOf(KindSecurityGroup, id), c.groups.get)
}

// ListSecurityGroups returns the groups that match the filter. Each load balancer adds
// three groups of its own to the project.
func (c *Client) ListSecurityGroups(ctx context.Context, filter Filter) ([]*SecurityGroup, error) {
	return listOperation(ctx, c.observers, "ListSecurityGroups", filter, c.groups.list)
}

// DeleteSecurityGroup deletes a group, and with it the rules of other groups that refer
// to it. It succeeds if the group does not exist, and returns [ErrInUse] if it is on a NIC.
func (c *Client) DeleteSecurityGroup(ctx context.Context, id string) error {
	return idOperation(ctx, c.observers, "DeleteSecurityGroup", uuidOf(KindSecurityGroup, id), c.groups.delete)
}
