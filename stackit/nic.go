package stackit

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/iaas"
)

// A NIC is a network interface as it was when read.
type NIC struct {
	ID, Name  string
	NetworkID string
	// ServerID is the device that it is attached to, or empty.
	ServerID string
	// Type is such as "server". A network's own NICs are "gateway" and "metadata".
	Type   string
	Labels Labels
	// IPv4 and IPv6 are zero where the NIC has no such address.
	IPv4, IPv6 netip.Addr
	// AllowedAddresses are the further source addresses that it may use, masked
	// and sorted. A single address is a prefix of full length.
	AllowedAddresses []netip.Prefix
	// SecurityGroupIDs are sorted.
	SecurityGroupIDs []string
}

func (n *NIC) summary() summary {
	return summary{id: n.ID, name: n.Name, within: n.NetworkID, labels: n.Labels}
}

// infrastructure reports whether the NIC belongs to the network itself.
func (n *NIC) infrastructure() bool { return n.Type == "gateway" || n.Type == "metadata" }

func (n *NIC) addresses() []netip.Addr {
	return slices.DeleteFunc([]netip.Addr{n.IPv4, n.IPv6}, func(a netip.Addr) bool { return !a.IsValid() })
}

func portNIC(id, serverID string, p iaas.Port) NIC {
	slices.Sort(p.SecurityGroups)
	return NIC{
		ID: id, ServerID: serverID, NetworkID: p.NetworkID, IPv4: netip.Addr(p.IPv4), IPv6: netip.Addr(p.IPv6),
		AllowedAddresses: parsePrefixes(p.AllowedAddresses), SecurityGroupIDs: p.SecurityGroups,
	}
}

func newNIC(w *iaas.NIC) *NIC {
	n := portNIC(w.ID, w.Device, w.Port)
	n.Name, n.Type, n.Labels = w.Name, w.Type, Labels(w.Labels)
	return &n
}

// A NICSpec describes a NIC. It needs a NetworkID and an Identity, which names
// one NIC in that network.
type NICSpec struct {
	// ID is as in [ServerSpec].
	ID               string
	Name             string
	Identity, Labels Labels
	NetworkID        string
	// IP is a fixed address. Without it the cloud picks one.
	IP netip.Addr
	// SecurityGroupIDs are added to an existing NIC too; it keeps its others.
	SecurityGroupIDs []string
}

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureNIC]
// would refuse the spec without asking the cloud.
func (s NICSpec) Validate() error { return validate(s.checked()) }

func (s NICSpec) checked() (NICSpec, error) {
	var k check
	s.ID = k.optionalID("ID", s.ID)
	k.optionalName("Name", s.Name, resourceName)
	k.specLabels(s.Identity, s.Labels)
	s.NetworkID = k.id("NetworkID", s.NetworkID)
	s.IP = k.optionalAddr("IP", s.IP)
	s.SecurityGroupIDs = k.ids("SecurityGroupIDs", s.SecurityGroupIDs)
	return s, k.err()
}

// A NICFilter selects NICs as a [Filter] does, and by their network and server.
type NICFilter struct {
	NetworkID, ServerID string
	Labels              Labels
	Name                string
	All                 bool
}

// nics returns the NICs of a network, or of the project if networkID is empty.
func (c *Client) nics(networkID string) collection[*NIC] {
	return collection[*NIC]{
		Client: c, kind: KindNIC, within: networkID,
		list: func(ctx context.Context, labels Labels) ([]*NIC, error) {
			return c.listNICs(ctx, NICFilter{NetworkID: networkID, Labels: labels})
		},
		get: c.getNIC,
		label: func(ctx context.Context, s summary, labels Labels) error {
			return c.iaas.LabelNIC(ctx, s.within, s.id, labels)
		},
		remove: c.deleteNIC,
	}
}

func (c *Client) getNIC(ctx context.Context, id string) (*NIC, error) {
	w, err := c.iaas.GetNIC(ctx, id)
	return admitOne(c, KindNIC, w, err, newNIC)
}

func (c *Client) listNICs(ctx context.Context, f NICFilter) ([]*NIC, error) {
	var listed []iaas.NIC
	var err error
	if f.ServerID != "" {
		listed, err = c.iaas.ListServerNICs(ctx, f.ServerID)
	} else {
		listed, err = c.iaas.ListNICs(ctx, f.NetworkID, f.Labels.selector())
	}
	if err != nil {
		return nil, err
	}
	nics := admit(c, KindNIC, f.Labels, listed, func(w *iaas.NIC) *NIC {
		n := newNIC(w)
		// Where a reply leaves out what the route already says, the route counts.
		if f.ServerID != "" {
			n.ServerID = cmp.Or(n.ServerID, f.ServerID)
		} else {
			n.NetworkID = cmp.Or(n.NetworkID, f.NetworkID)
		}
		return n
	})
	return slices.DeleteFunc(keepNamed(nics, f.Name), func(n *NIC) bool {
		return f.NetworkID != "" && n.NetworkID != f.NetworkID || f.ServerID != "" && n.ServerID != f.ServerID
	}), nil
}

// deleteNIC reads first, because the API may delete an attached NIC and so cut
// its server off.
func (c *Client) deleteNIC(ctx context.Context, id string) error {
	return c.rewrite(ctx, KindNIC, id, func(ctx context.Context) error {
		nic, err := c.getNIC(ctx, id)
		switch {
		case err != nil:
			return err
		case nic.ServerID != "":
			return attachedTo(KindNIC, id, nic.ServerID)
		case nic.infrastructure():
			return attachedTo(KindNIC, id, "its network's "+nic.Type)
		}
		return c.iaas.DeleteNIC(ctx, nic.NetworkID, id)
	})
}

// EnsureNIC returns the NIC with the spec's Identity in its network, creating it
// if there is none. One with another fixed address is [ErrSpecMismatch], and an
// address that is taken is [ErrConflict]. It can also give [ErrAmbiguous],
// [ErrMissingReference], [ErrQuotaExceeded] and [ErrOutcomeUnknown].
func (c *Client) EnsureNIC(ctx context.Context, spec NICSpec) (_ *NIC, _ Change, err error) {
	ctx, end := c.begin(ctx, "EnsureNIC", KindNIC.named(spec.Name))
	defer end(&err)
	if spec, err = spec.checked(); err != nil {
		return nil, Unchanged, err
	}
	payload := iaas.NewNIC{Name: spec.Name, SecurityGroups: spec.SecurityGroupIDs}
	if spec.IP.Is4() {
		payload.IPv4 = spec.IP
	} else {
		payload.IPv6 = spec.IP
	}
	nic, change, err := c.nics(spec.NetworkID).ensure(ctx, wish[*NIC]{
		id: spec.ID, name: spec.Name, identity: spec.Identity, labels: spec.Labels,
		create: func(ctx context.Context, labels Labels) (*NIC, error) {
			payload.Labels = labels
			w, err := c.iaas.CreateNIC(ctx, spec.NetworkID, payload)
			return converted(w, err, newNIC)
		},
		compare: func(n *NIC, d *differences) {
			note(d, "NetworkID", n.NetworkID, spec.NetworkID)
			note(d, "IP", n.IPv4, payload.IPv4)
			note(d, "IP", n.IPv6, payload.IPv6)
		},
		complete: func(ctx context.Context, n *NIC) (bool, error) {
			if len(missing(n.SecurityGroupIDs, spec.SecurityGroupIDs)) == 0 {
				return false, nil
			}
			// AttachSecurityGroup changes the same list, under the server's lock.
			unlock, err := c.lock(ctx, KindSecurityGroup, cmp.Or(n.ServerID, n.ID))
			if err != nil {
				return false, err
			}
			defer unlock()
			updated, wrote, err := c.editNIC(ctx, n.ID, c.iaas.GetNIC, addGroups(spec.SecurityGroupIDs))
			if err == nil {
				*n = *updated
			}
			return wrote, err
		},
	})
	if errors.Is(err, ErrNetworkNotFound) {
		err = asReference(err, KindNetwork, spec.NetworkID)
	}
	return nic, change, err
}

// GetNIC reads a NIC, or gives [ErrNicNotFound].
func (c *Client) GetNIC(ctx context.Context, id string) (*NIC, error) {
	return c.nics("").byID(ctx, "GetNIC", id, c.getNIC)
}

// ListNICs returns the NICs that match. If the filter names a server or network
// that is absent, it gives [ErrServerNotFound] or [ErrNetworkNotFound].
func (c *Client) ListNICs(ctx context.Context, filter NICFilter) (_ []*NIC, err error) {
	ctx, end := c.begin(ctx, "ListNICs", "")
	defer end(&err)
	var input check
	filter.NetworkID = input.optionalID("NetworkID", filter.NetworkID)
	filter.ServerID = input.optionalID("ServerID", filter.ServerID)
	narrowed := filter.NetworkID != "" || filter.ServerID != ""
	Filter{Labels: filter.Labels, Name: filter.Name, All: filter.All || narrowed}.check(&input)
	if err := input.err(); err != nil {
		return nil, err
	}
	return c.listNICs(ctx, filter)
}

// DeleteNIC deletes a NIC, and succeeds if it is absent. One that is attached is
// [ErrInUse].
func (c *Client) DeleteNIC(ctx context.Context, id string) error {
	k := c.nics("")
	return k.actByID(ctx, "DeleteNIC", id, k.delete)
}
