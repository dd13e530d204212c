package stackit

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Network is a private network, as it was when it was read.
type Network struct {
	// ID is a UUID.
	ID string
	// Name need not be unique.
	Name string
	// Status is as the API reports it, such as "CREATING", "CREATED" or "FAILED".
	Status string
	Labels Labels
	// Prefixes are its address ranges, sorted, IPv4 first. A new network may have none yet.
	Prefixes []netip.Prefix
	// Nameservers are those for IPv4, in an order that the API chooses.
	Nameservers []netip.Addr
	// Routed is whether it has a route out.
	Routed bool
	// EgressIP is the public address from which its servers reach the internet. It is zero if the
	// network has no route out, or none yet.
	EgressIP netip.Addr
	// CreatedAt is zero if the API's value cannot be read.
	CreatedAt time.Time
}

func newNetwork(w *iaas.Network) *Network {
	n := &Network{
		ID: w.ID, Name: w.Name, Status: w.Status, Labels: Labels(w.Labels), CreatedAt: time.Time(w.CreatedAt),
		Prefixes: netaddr.ParseSet(slices.Concat(w.IPv4.Prefixes, w.IPv6.Prefixes)), Routed: w.Routed, EgressIP: netip.Addr(w.IPv4.PublicIP),
	}
	for _, addr := range w.IPv4.Nameservers {
		n.Nameservers = append(n.Nameservers, netip.Addr(addr))
	}
	return n
}

// A NetworkSpec describes an IPv4 network. It needs a Name and an Identity. Name, Labels
// and Nameservers are applied to a network that exists.
type NetworkSpec struct {
	// ID, if set, is that of a network that is known to have existed. Ensure then reads it,
	// and never creates one: see [ServerSpec.ID].
	ID string
	// Name need not be unique.
	Name string
	// Identity is the labels by which the network is found. It must match no other network,
	// and must never change: see [Labels].
	Identity Labels
	// IdentityByName finds the network by its Name, in place of an Identity, which must then be
	// empty. Any network of the project with that name is taken for yours, and two are [ErrAmbiguous].
	IdentityByName bool
	// Labels only describe the network. They are also added to one that exists.
	Labels Labels
	// Prefix is the address range. Without it the cloud picks one.
	Prefix netip.Prefix
	// PrefixLength, from 8 to 29, is the size of the range that the cloud picks. It
	// cannot be set together with Prefix.
	PrefixLength int
	// Nameservers are at most three IPv4 addresses, in any order. Other ones on a network that lacks
	// the Identity are [ErrSpecMismatch]. To replace those, or to clear them, use [Client.SetNameservers].
	Nameservers []netip.Addr
	// Routed says whether the network has a route out. Nil leaves it to the cloud.
	Routed *bool
	// Isolated makes a network that has a router and an egress address of its own, and is no
	// part of the project's network area. It cannot be set together with Routed. The API does
	// not report it.
	Isolated bool
}

// The API's limits for a network.
const (
	minPrefixLength = 8
	maxPrefixLength = 29
)

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureNetwork]
// would refuse the spec without asking the cloud.
func (s NetworkSpec) Validate() error { return validate(s.checked()) }

func (s NetworkSpec) checked() (NetworkSpec, error) {
	var in check.Input
	s.ID = in.OptionalID("ID", s.ID)
	in.Name("Name", s.Name, check.GenericName)
	labels.CheckSpec(&in, s.IdentityByName, s.Identity, s.Labels)
	hasPrefix := s.Prefix != (netip.Prefix{})
	if hasPrefix {
		s.Prefix = in.Prefix("Prefix", s.Prefix)
		if s.Prefix.Addr().Is6() {
			in.Fail("Prefix", "must be IPv4")
		}
	}
	switch {
	case s.PrefixLength != 0 && hasPrefix:
		in.Fail("PrefixLength", "cannot be set together with Prefix")
	case s.PrefixLength != 0 && (s.PrefixLength < minPrefixLength || s.PrefixLength > maxPrefixLength):
		in.Fail("PrefixLength", "must be from %d to %d", minPrefixLength, maxPrefixLength)
	case s.PrefixLength == 0 && !hasPrefix && len(s.Nameservers) > 0:
		in.Fail("Nameservers", "need a Prefix or a PrefixLength")
	}
	s.Nameservers = checkNameservers(&in, "Nameservers", s.Nameservers)
	if s.Isolated && s.Routed != nil {
		in.Fail("Isolated", "cannot be set together with Routed")
	}
	return s, in.Err()
}

func (b *backend) networkSpec(s NetworkSpec) engine.Spec[*Network] {
	return engine.Spec[*Network]{
		ID:       s.ID,
		Name:     s.Name,
		Identity: s.Identity,
		Labels:   s.Labels,
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*Network, error) {
			send := b.iaas.CreateNetwork
			if s.Isolated {
				send = b.iaas.CreateIsolatedNetwork
			}
			w, err := send(ctx, try, iaas.NewNetwork{
				Name: s.Name, Labels: set, Routed: s.Routed,
				IPv4: iaas.NewNetworkIPv4{Prefix: s.Prefix, PrefixLength: s.PrefixLength, Nameservers: s.Nameservers},
			})
			return converted(w, err, newNetwork)
		},
		Reconcile: func(ctx context.Context, n *Network) (bool, error) {
			if err := requireSettled(n); err != nil {
				return false, err
			}
			return reconcileWith(s.fields, b.updateNetwork)(ctx, n)
		},
	}
}

func (s NetworkSpec) fields(n *Network, update *iaas.Update) fieldTable {
	hasIdentity := n.summary().HasIdentity(s.Identity, s.Name)
	// A new network shows its range, and what goes with that, only after a while.
	hasRange := len(n.Prefixes) > 0
	var first netip.Prefix
	if hasRange {
		first = n.Prefixes[0]
	}
	return fieldTable{
		selects("ID"),
		selects("Identity"),
		selects("IdentityByName"),
		nameField(hasIdentity, &n.Name, s.Name, update),
		labelsField(hasIdentity, &n.Labels, s.Labels, update),
		mustMatch("Prefix", compareReported(first, s.Prefix).onlyIf(!slices.Contains(n.Prefixes, s.Prefix))),
		mustMatch("PrefixLength", compareValue(first.Bits(), s.PrefixLength).onlyIf(hasRange)),
		replacedField(hasIdentity, "Nameservers", compareSet(n.Nameservers, s.Nameservers).onlyIf(hasRange && len(s.Nameservers) > 0), func() {
			update.IPv4 = iaas.ReplaceNameservers(s.Nameservers)
			n.Nameservers = s.Nameservers
		}),
		mustMatch("Routed", compareFlag(&n.Routed, s.Routed).onlyIf(n.Routed || n.Ready())),
		unknown("Isolated"),
	}
}

func (b *backend) updateNetwork(ctx context.Context, n *Network, update iaas.Update) error {
	return b.iaas.UpdateNetwork(ctx, n.ID, update)
}

func (b *backend) networkStore() engine.Store[*Network] {
	return engine.Store[*Network]{
		Kind:      kind.Network,
		Summarize: (*Network).summary,
		Failure:   (*Network).failure,
		Get:       getter(b.iaas.GetNetwork, newNetwork),
		List:      lister(b.iaas.ListNetworks, newNetwork),
		Delete: func(ctx context.Context, _ *transport.Try, id string, _ func() (*Network, error)) error {
			return b.iaas.DeleteNetwork(ctx, id)
		},
	}
}

// EnsureNetwork returns the network with the spec's Identity, creating it if there is
// none. It does not wait, and returns a failed network with a nil error. A network with
// another range or route is [ErrSpecMismatch], and one that is being updated or deleted is
// [ErrNotReady]. It can also return [ErrAmbiguous], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureNetwork(ctx context.Context, spec NetworkSpec) (*Network, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureNetwork", spec.Name, c.networks, spec.checked, c.networkSpec)
}

// GetNetwork returns the network with the given ID, or [ErrNetworkNotFound] if it does
// not exist.
func (c *Client) GetNetwork(ctx context.Context, id string) (*Network, error) {
	return getOperation(ctx, c.observers, "GetNetwork", uuidOf(kind.Network, id), c.networks.Get)
}

// ListNetworks returns the networks that match the filter.
func (c *Client) ListNetworks(ctx context.Context, filter Filter) ([]*Network, error) {
	return listOperation(ctx, c.observers, "ListNetworks", filter, c.networks.List)
}

// DeleteNetwork starts the deletion of a network. It succeeds if the network does not
// exist or is already being deleted, and returns [ErrInUse] if it still has NICs.
func (c *Client) DeleteNetwork(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "DeleteNetwork", uuidOf(kind.Network, id), c.networks.Delete)
}

// WaitNetworkReady blocks until the network is ready. It returns [ErrFailed] or
// [ErrNetworkNotFound] as soon as the network has failed or is gone.
func (c *Client) WaitNetworkReady(ctx context.Context, id string) (*Network, error) {
	return readyOperation(ctx, c.observers, "WaitNetworkReady", uuidOf(kind.Network, id), c.networks)
}

// WaitNetworkDeleted blocks until the network does not exist. It deletes nothing, and
// returns [ErrFailed] if a deletion that was under way fails.
func (c *Client) WaitNetworkDeleted(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "WaitNetworkDeleted", uuidOf(kind.Network, id), c.networks.WaitDeleted)
}
