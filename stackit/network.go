package stackit

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/iaas"
	"github.com/stackit-machinery/machinery/internal/transport"
)

// A Network is a private network as it was when read.
type Network struct {
	ID, Name string
	// Status is in the API's words, such as "CREATING", "CREATED" or "FAILED".
	Status string
	Labels Labels
	// Prefixes are sorted, IPv4 first. A new network may have none yet.
	Prefixes  []netip.Prefix
	CreatedAt time.Time
}

// Ready reports whether the network can be used.
func (n *Network) Ready() bool { return n.Status == "CREATED" || n.Status == "UPDATED" }

// Err returns [ErrFailed] if the network has failed, and otherwise nil.
func (n *Network) Err() error { return newError("", KindNetwork.named(n.ID), n.failure()) }

func (n *Network) failure() error {
	if n.Status != "FAILED" {
		return nil
	}
	return transport.Failure(ErrFailed, n.Status)
}

func (n *Network) summary() summary {
	return summary{id: n.ID, name: n.Name, labels: n.Labels, createdAt: n.CreatedAt, deleting: n.Status == "DELETING"}
}

func newNetwork(w *iaas.Network) *Network {
	return &Network{
		ID: w.ID, Name: w.Name, Status: w.Status, Labels: Labels(w.Labels), CreatedAt: time.Time(w.CreatedAt),
		Prefixes: parsePrefixes(slices.Concat(w.IPv4.Prefixes, w.IPv6.Prefixes)),
	}
}

// A NetworkSpec describes an IPv4 network. It needs a Name and an Identity. Only
// Labels are applied to a network that exists.
type NetworkSpec struct {
	// ID is as in [ServerSpec].
	ID               string
	Name             string
	Identity, Labels Labels
	// Prefix is the address range. Without it the cloud picks one, of
	// PrefixLength bits (8 to 29) if that is set.
	Prefix       netip.Prefix
	PrefixLength int
	// Nameservers are at most three IPv4 addresses.
	Nameservers []netip.Addr
	// Routed says whether the network has a route out. Nil leaves it to the cloud.
	Routed *bool
}

// The API's limits for a network.
const (
	minPrefixLength = 8
	maxPrefixLength = 29
	maxNameservers  = 3
)

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureNetwork]
// would refuse the spec without asking the cloud.
func (s NetworkSpec) Validate() error { return validate(s.checked()) }

func (s NetworkSpec) checked() (NetworkSpec, error) {
	var k check
	s.ID = k.optionalID("ID", s.ID)
	k.name("Name", s.Name, resourceName)
	k.specLabels(s.Identity, s.Labels)
	hasPrefix := s.Prefix != (netip.Prefix{})
	if hasPrefix {
		if s.Prefix = k.prefix("Prefix", s.Prefix); s.Prefix.Addr().Is6() {
			k.add("Prefix", "must be IPv4")
		}
	}
	switch {
	case s.PrefixLength != 0 && hasPrefix:
		k.add("PrefixLength", "cannot be set together with Prefix")
	case s.PrefixLength != 0 && (s.PrefixLength < minPrefixLength || s.PrefixLength > maxPrefixLength):
		k.add("PrefixLength", "must be from %d to %d", minPrefixLength, maxPrefixLength)
	case s.PrefixLength == 0 && !hasPrefix && len(s.Nameservers) > 0:
		k.add("Nameservers", "need a Prefix or a PrefixLength")
	}
	if len(s.Nameservers) > maxNameservers {
		k.add("Nameservers", "a network can have at most %d", maxNameservers)
	}
	s.Nameservers = slices.Clone(s.Nameservers)
	for i, addr := range s.Nameservers {
		if s.Nameservers[i] = k.addr(item("Nameservers", i), addr); s.Nameservers[i].Is6() {
			k.add(item("Nameservers", i), "must be IPv4")
		}
	}
	return s, k.err()
}

func (c *Client) networks() collection[*Network] {
	return collection[*Network]{
		Client: c, kind: KindNetwork,
		list:  lister(c, KindNetwork, c.iaas.ListNetworks, newNetwork),
		get:   c.getNetwork,
		label: labeller(c.iaas.LabelNetwork),
		remove: func(ctx context.Context, id string) error {
			return unlessDeleting(ctx, id, c.getNetwork, c.iaas.DeleteNetwork(ctx, id))
		},
	}
}

func (c *Client) getNetwork(ctx context.Context, id string) (*Network, error) {
	w, err := c.iaas.GetNetwork(ctx, id)
	return admitOne(c, KindNetwork, w, err, newNetwork)
}

// EnsureNetwork returns the network with the spec's Identity, creating it if
// there is none. It does not wait, and returns a failed network with a nil
// error. One with another Prefix is [ErrSpecMismatch]. It can also give
// [ErrAmbiguous], [ErrNotReady], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureNetwork(ctx context.Context, spec NetworkSpec) (_ *Network, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsureNetwork", KindNetwork.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	return c.networks().ensure(ctx, wish[*Network]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels,
		create: func(ctx context.Context, labels Labels) (*Network, error) {
			w, err := c.iaas.CreateNetwork(ctx, iaas.NewNetwork{
				Name: spec.Name, Labels: labels, Routed: spec.Routed,
				IPv4: iaas.NewNetworkIPv4{Prefix: spec.Prefix, PrefixLength: spec.PrefixLength, Nameservers: spec.Nameservers},
			})
			return converted(w, err, newNetwork)
		},
		compare: func(n *Network, d *differences) {
			if len(n.Prefixes) > 0 && !slices.Contains(n.Prefixes, spec.Prefix) {
				note(d, "Prefix", n.Prefixes[0], spec.Prefix)
			}
		},
	})
}

// GetNetwork reads a network, or gives [ErrNetworkNotFound].
func (c *Client) GetNetwork(ctx context.Context, id string) (*Network, error) {
	return c.networks().byID(ctx, "GetNetwork", id, c.getNetwork)
}

// ListNetworks returns the networks that match.
func (c *Client) ListNetworks(ctx context.Context, filter Filter) ([]*Network, error) {
	return c.networks().byFilter(ctx, "ListNetworks", filter)
}

// DeleteNetwork starts the deletion of a network, and succeeds if it is absent
// or already going. One that still holds NICs is [ErrInUse].
func (c *Client) DeleteNetwork(ctx context.Context, id string) error {
	k := c.networks()
	return k.actByID(ctx, "DeleteNetwork", id, k.delete)
}

// WaitNetworkReady blocks until the network is ready. It ends at once with
// [ErrFailed] or [ErrNetworkNotFound].
func (c *Client) WaitNetworkReady(ctx context.Context, id string) (*Network, error) {
	k := c.networks()
	return k.byID(ctx, "WaitNetworkReady", id, waitReady(k))
}

// WaitNetworkDeleted blocks until the network is absent. It deletes nothing,
// and ends with [ErrFailed] if a deletion that was under way fails.
func (c *Client) WaitNetworkDeleted(ctx context.Context, id string) error {
	k := c.networks()
	return k.actByID(ctx, "WaitNetworkDeleted", id, k.waitGone)
}
