package stackit

import (
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A SecurityGroup is a set of firewall rules, as it was when it was read.
type SecurityGroup struct {
	// ID is a UUID.
	ID string
	// Name need not be unique.
	Name        string
	Description string
	Labels      Labels
	// Rules are in the same order on every read.
	Rules []Rule
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
}

func (g *SecurityGroup) summary() ledger.Summary {
	return ledger.Summary{ID: g.ID, Name: g.Name, Alias: g.Name, Description: g.Description, Labels: g.Labels, CreatedAt: g.CreatedAt}
}

func newSecurityGroup(w *iaas.SecurityGroup) *SecurityGroup {
	return &SecurityGroup{
		ID: w.ID, Name: w.Name, Description: w.Description,
		Labels: Labels(w.Labels), Rules: newRules(w.Rules), CreatedAt: time.Time(w.CreatedAt),
	}
}

// A SecurityGroupSpec describes a group, but not its rules: see
// [Client.SetSecurityGroupRules]. It needs a Name and an Identity. Name, Labels
// and Description are applied to a group that exists.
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

// EnsureSecurityGroup returns the group with the spec's Identity, creating it if there is
// none. A new group allows all outgoing traffic and no incoming traffic. It can return
// [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureSecurityGroup(ctx context.Context, spec SecurityGroupSpec) (*SecurityGroup, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureSecurityGroup", spec.Name, c.groups, spec.checked, c.groupSpec)
}

// GetSecurityGroup returns the group with the given ID, or [ErrSecurityGroupNotFound] if
// it does not exist.
func (c *Client) GetSecurityGroup(ctx context.Context, id string) (*SecurityGroup, error) {
	return getOperation(ctx, c.observers, "GetSecurityGroup", uuidOf(kind.SecurityGroup, id), c.groups.Get)
}

// ListSecurityGroups returns the groups that match the filter. Each load balancer adds
// three groups of its own to the project.
func (c *Client) ListSecurityGroups(ctx context.Context, filter Filter) ([]*SecurityGroup, error) {
	return listOperation(ctx, c.observers, "ListSecurityGroups", filter, c.groups.List)
}

// DeleteSecurityGroup deletes a group, and with it the rules of other groups that refer
// to it. It succeeds if the group does not exist, and returns [ErrInUse] if it is on a NIC.
func (c *Client) DeleteSecurityGroup(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "DeleteSecurityGroup", uuidOf(kind.SecurityGroup, id), c.groups.Delete)
}
