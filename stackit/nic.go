package stackit

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A NIC is a network interface, as it was when it was read.
type NIC struct {
	// ID is a UUID.
	ID string
	// Name may be empty, and need not be unique.
	Name string
	// NetworkID is the network that it is in.
	NetworkID string
	// ServerID is the device that it is attached to, or empty.
	ServerID string
	// Type is such as "server". A network's own NICs are "gateway" and "metadata".
	Type string
	// Labels are all of the NIC's labels.
	Labels Labels
	// IPv4 is zero if the NIC has no such address.
	IPv4 netip.Addr
	// IPv6 is zero if the NIC has no such address.
	IPv6 netip.Addr
	// AllowedAddresses are the further source addresses that it may use, masked
	// and sorted. A single address is a prefix of full length.
	AllowedAddresses []netip.Prefix
	// SecurityGroupIDs are its security groups, sorted.
	SecurityGroupIDs []string

	// NetworkName is set in the NICs of a server from [Client.GetServer], [Client.FindServer]
	// or [Client.ListServers]. Other calls may leave it empty, as the API reports it nowhere else.
	NetworkName string
	// PublicIP is the address of the public IP that is attached to it, if any. It is set only
	// where NetworkName is.
	PublicIP netip.Addr
}

func (n *NIC) summary() ledger.Summary {
	return ledger.Summary{ID: n.ID, Name: n.Name, Parent: n.NetworkID, Labels: n.Labels}
}

// belongsToNetwork reports whether the NIC is one of its network's own.
func (n *NIC) belongsToNetwork() bool { return n.Type == "gateway" || n.Type == "metadata" }

func (n *NIC) addresses() []netip.Addr {
	return slices.DeleteFunc([]netip.Addr{n.IPv4, n.IPv6}, func(a netip.Addr) bool { return !a.IsValid() })
}

func portNIC(id, serverID string, p iaas.Port) NIC {
	return NIC{
		ID: id, ServerID: serverID, NetworkID: p.NetworkID, IPv4: netip.Addr(p.IPv4), IPv6: netip.Addr(p.IPv6),
		AllowedAddresses: netaddr.ParseSet(p.AllowedAddresses), SecurityGroupIDs: sorted(p.SecurityGroups),
	}
}

func newNIC(w *iaas.NIC) *NIC {
	n := portNIC(w.ID, w.Device, w.Port)
	n.Name, n.Type, n.Labels = w.Name, w.Type, Labels(w.Labels)
	return &n
}

// A NICSpec describes a NIC. It needs a NetworkID and an Identity.
type NICSpec struct {
	// ID, if set, is that of a NIC that is known to have existed. Ensure then reads it,
	// and never creates one: see [ServerSpec.ID].
	ID string
	// Name is optional, and need not be unique.
	Name string
	// Identity is the labels by which the NIC is found. It must match no other NIC in the network,
	// and must never change: see [Labels].
	Identity Labels
	// Labels only describe the NIC. They are also added to one that exists.
	Labels Labels
	// NetworkID is the network to make it in.
	NetworkID string
	// IP is a fixed address. Without it the cloud picks one.
	IP netip.Addr
	// SecurityGroupIDs are also added to a NIC that exists, which keeps its other groups.
	SecurityGroupIDs []string
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureNIC]
// would refuse the spec without asking the cloud.
func (s NICSpec) Validate() error { return validate(s.checked()) }

func (s NICSpec) checked() (NICSpec, error) {
	var in check.Input
	s.ID = in.OptionalID("ID", s.ID)
	in.OptionalName("Name", s.Name, check.GenericName)
	labels.CheckSpec(&in, false, s.Identity, s.Labels)
	s.NetworkID = in.ID("NetworkID", s.NetworkID)
	s.IP = in.OptionalAddr("IP", s.IP)
	s.SecurityGroupIDs = in.IDs("SecurityGroupIDs", s.SecurityGroupIDs)
	return s, in.Err()
}

func (s NICSpec) ensureRequest(nics nicStore, networks, groups ledger.Book) ensureRequest[*NIC] {
	var ipv4, ipv6 netip.Addr
	if s.IP.Is4() {
		ipv4 = s.IP
	} else {
		ipv6 = s.IP
	}
	return ensureRequest[*NIC]{
		id: s.ID, name: s.Name, parent: s.NetworkID, identity: s.Identity, labels: s.Labels,
		uses: append(networks.Keys(s.NetworkID), groups.Keys(s.SecurityGroupIDs...)...),
		create: func(ctx context.Context, try *transport.Try, set Labels) (*NIC, error) {
			payload := iaas.NewNIC{Name: s.Name, Labels: set, IPv4: ipv4, IPv6: ipv6, SecurityGroups: s.SecurityGroupIDs}
			w, err := nics.api.CreateNIC(ctx, try, s.NetworkID, payload)
			return converted(w, err, newNIC)
		},
		compare: func(n *NIC, d *differences) {
			compareField(d, "NetworkID", n.NetworkID, s.NetworkID)
			compareField(d, "IP", n.IPv4, ipv4)
			compareField(d, "IP", n.IPv6, ipv6)
		},
		addLabels: func(ctx context.Context, id string, set labels.Set) error {
			return nics.api.LabelNIC(ctx, s.NetworkID, id, set)
		},
		setLabels: func(r *NIC, all Labels) { r.Labels = all },
		complete: func(ctx context.Context, n *NIC) (bool, error) {
			if len(missing(n.SecurityGroupIDs, s.SecurityGroupIDs)) == 0 {
				return false, nil
			}
			// AttachSecurityGroup changes the same list, under the server's lock.
			unlock, err := groups.Lock(ctx, cmp.Or(n.ServerID, n.ID))
			if err != nil {
				return false, err
			}
			defer unlock()
			updated, wrote, err := nics.edit(ctx, n.ID, nics.api.GetNIC, addGroups(s.SecurityGroupIDs))
			if err == nil {
				*n = *updated
			}
			return wrote, err
		},
	}
}

// A NICFilter selects NICs by all of the fields that are set. As with a [Filter], at
// least one must be.
type NICFilter struct {
	// NetworkID is the network that they are in.
	NetworkID string
	// ServerID is the server that they are attached to.
	ServerID string
	// Labels must all be on a NIC.
	Labels Labels
	// Name must match exactly.
	Name string
	// All allows the filter to be otherwise empty.
	All bool
}

// EnsureNIC returns the NIC with the spec's Identity in its network, creating it if there
// is none. A NIC with another fixed address is [ErrSpecMismatch], and an address that is
// taken is [ErrConflict]. It can also return [ErrAmbiguous], [ErrMissingReference],
// [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureNIC(ctx context.Context, spec NICSpec) (_ *NIC, _ Change, err error) {
	ctx, end := c.observers.begin(ctx, "EnsureNIC", KindNIC.describe(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	nic, change, err := c.nics.ensure(ctx, spec.ensureRequest(c.nicStore, c.networks.book, c.groups.book))
	if errors.Is(err, ErrNetworkNotFound) {
		err = asMissingReference(err, KindNetwork, spec.NetworkID)
	}
	return nic, change, err
}

// GetNIC returns the NIC with the given ID, or [ErrNicNotFound] if it does not exist.
func (c *Client) GetNIC(ctx context.Context, id string) (*NIC, error) {
	return getOperation(ctx, c.observers, "GetNIC", uuidOf(KindNIC, id), c.nics.get)
}

// ListNICs returns the NICs that match the filter. If the filter names a server or a
// network that does not exist, it returns [ErrServerNotFound] or [ErrNetworkNotFound].
func (c *Client) ListNICs(ctx context.Context, filter NICFilter) (_ []*NIC, err error) {
	ctx, end := c.observers.begin(ctx, "ListNICs", "")
	defer end(&err)
	var in check.Input
	filter.NetworkID = in.OptionalID("NetworkID", filter.NetworkID)
	filter.ServerID = in.OptionalID("ServerID", filter.ServerID)
	narrowed := filter.NetworkID != "" || filter.ServerID != ""
	Filter{Labels: filter.Labels, Name: filter.Name, All: filter.All || narrowed}.check(&in)
	if err := in.Err(); err != nil {
		return nil, err
	}
	return c.nicStore.listBy(ctx, filter)
}

// DeleteNIC deletes a NIC. It succeeds if the NIC does not exist, and returns [ErrInUse]
// if it is attached, or is one of its network's own.
func (c *Client) DeleteNIC(ctx context.Context, id string) error {
	return idOperation(ctx, c.observers, "DeleteNIC", uuidOf(KindNIC, id), c.nics.delete)
}
