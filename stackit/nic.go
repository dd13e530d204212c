package stackit

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A NIC is a network interface, as it was when it was read.
type NIC struct {
	// ID is a UUID.
	ID string
	// Name may be empty, and need not be unique.
	Name      string
	NetworkID string
	// ServerID is the device that it is attached to, or empty.
	ServerID string
	// Type is such as "server". A network's own NICs are "gateway" and "metadata".
	Type   string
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
	// PublicIP is the address of the public IP that is attached to it, if any. A [Server] reports it.
	// A call that returns NICs alone makes one more read for it: of the public IPs or, if the role
	// forbids that, of the NIC's server. The Ensure and Set calls do so only for a NIC that a server has.
	// A wait for a first boot may miss one that another process attaches during that wait.
	PublicIP netip.Addr
}

func (n *NIC) summary() ledger.Summary {
	return ledger.Summary{ID: n.ID, Name: n.Name, Parent: n.NetworkID, Holder: n.ServerID, Labels: n.Labels}
}

func (n *NIC) clone() *NIC {
	c := *n
	c.Labels = maps.Clone(n.Labels)
	c.AllowedAddresses = slices.Clone(n.AllowedAddresses)
	c.SecurityGroupIDs = slices.Clone(n.SecurityGroupIDs)
	return &c
}

// asServerShowsIt returns the NIC without the fields that [Server.NICs] lack.
func (n *NIC) asServerShowsIt() NIC {
	shown := *n
	shown.Name = ""
	shown.Type = ""
	shown.Labels = nil
	return shown
}

func compareNICs(a, b NIC) int { return cmp.Compare(a.ID, b.ID) }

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
	n.Name = w.Name
	n.Type = w.Type
	n.Labels = Labels(w.Labels)
	return &n
}

// A NICSpec describes a NIC. It needs a NetworkID and an Identity. Name, Labels and
// SecurityGroupIDs are applied to a NIC that exists.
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
	Labels    Labels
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

// A NICFilter selects NICs by all of the fields that are set. As with a [Filter], at
// least one must be.
type NICFilter struct {
	NetworkID string
	// ServerID is the server that they are attached to.
	ServerID string
	// Labels must all be on a NIC.
	Labels Labels
	// Name must match exactly.
	Name string
	// All allows the filter to be otherwise empty.
	All bool
	// OmitPublicIPs leaves out [NIC.PublicIP], and so saves a request. It selects nothing.
	OmitPublicIPs bool
}

// EnsureNIC returns the NIC with the spec's Identity in its network, creating it if there
// is none. A NIC with another fixed address is [ErrSpecMismatch], and an address that is
// taken is [ErrConflict]. It can also return [ErrAmbiguous], [ErrMissingReference],
// [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureNIC(ctx context.Context, spec NICSpec) (*NIC, Change, error) {
	return ensureOperation(ctx, c.observers, "EnsureNIC", spec.Name, c.nics, spec.checked, c.nicSpec)
}

// GetNIC returns the NIC with the given ID, or [ErrNicNotFound] if it does not exist.
func (c *Client) GetNIC(ctx context.Context, id string) (*NIC, error) {
	return getOperation(ctx, c.observers, "GetNIC", uuidOf(kind.NIC, id), c.getNIC)
}

// ListNICs returns the NICs that match the filter. If the filter names a server or a
// network that does not exist, it returns [ErrServerNotFound] or [ErrNetworkNotFound].
func (c *Client) ListNICs(ctx context.Context, filter NICFilter) (_ []*NIC, err error) {
	ctx, end := c.observers.begin(ctx, "ListNICs", "", ErrServerNotFound, ErrNetworkNotFound)
	defer end(&err)
	var in check.Input
	filter.NetworkID = in.OptionalID("NetworkID", filter.NetworkID)
	filter.ServerID = in.OptionalID("ServerID", filter.ServerID)
	narrowed := filter.NetworkID != "" || filter.ServerID != ""
	Filter{Labels: filter.Labels, Name: filter.Name, All: filter.All || narrowed}.check(&in)
	if err := in.Err(); err != nil {
		return nil, err
	}
	nics, err := c.listNICs(ctx, filter)
	if err != nil || filter.OmitPublicIPs {
		return nics, err
	}
	if err := c.addPublicIPs(ctx, nics...); err != nil {
		return nil, err
	}
	return nics, nil
}

// DeleteNIC deletes a NIC. It succeeds if the NIC does not exist, and returns [ErrInUse]
// if it is attached, or is one of its network's own.
func (c *Client) DeleteNIC(ctx context.Context, id string) error {
	return deleteOperation(ctx, c.observers, "DeleteNIC", uuidOf(kind.NIC, id), c.nics.Delete)
}
