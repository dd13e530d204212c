package stackit

import (
	"cmp"
	"context"
	"net/netip"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

func (b *backend) nicStore() engine.Store[*NIC] {
	return engine.Store[*NIC]{
		Kind:      kind.NIC,
		Summarize: (*NIC).summary,
		Clone:     (*NIC).clone,
		Get:       getter(b.iaas.GetNIC, newNIC),
		List: func(ctx context.Context, q engine.Query) ([]*NIC, error) {
			listed, err := b.iaas.ListNICs(ctx, q.Parent, labels.Selector(q.Labels))
			for i := range listed {
				// A reply may leave out what the request's URL already says.
				listed[i].NetworkID = cmp.Or(listed[i].NetworkID, q.Parent)
			}
			return convertAll(listed, newNIC), err
		},
		Delete: b.deleteNIC,
		AddLabels: func(ctx context.Context, n *NIC, add labels.Set) error {
			n.Labels = labels.Merge(n.Labels, add)
			return b.iaas.LabelNIC(ctx, n.NetworkID, n.ID, add)
		},
	}
}

// deleteNIC reads first, because the API may delete an attached NIC, and so cut its server off.
func (b *backend) deleteNIC(ctx context.Context, try *transport.Try, id string, read func() (*NIC, error)) error {
	nic, err := read()
	switch {
	case err != nil:
		return err
	case nic.ServerID != "":
		return errAttached(kind.NIC, id, nic.ServerID)
	case nic.belongsToNetwork():
		return errAttached(kind.NIC, id, "its network's "+nic.Type)
	}
	return b.iaas.DeleteNIC(ctx, try, nic.NetworkID, id)
}

func (b *backend) listNICs(ctx context.Context, f NICFilter) ([]*NIC, error) {
	q := engine.Query{Labels: f.Labels, Parent: f.NetworkID, Name: f.Name, Holder: f.ServerID}
	if f.ServerID == "" {
		return b.nics.List(ctx, q)
	}
	return b.nics.ListWith(ctx, q, func(ctx context.Context, _ engine.Query) ([]*NIC, error) {
		listed, err := b.iaas.ListServerNICs(ctx, f.ServerID)
		for i := range listed {
			listed[i].Device = cmp.Or(listed[i].Device, f.ServerID)
		}
		return convertAll(listed, newNIC), err
	})
}

func (b *backend) nicSpec(s NICSpec) engine.Spec[*NIC] {
	var ipv4, ipv6 netip.Addr
	if s.IP.Is4() {
		ipv4 = s.IP
	} else {
		ipv6 = s.IP
	}
	return engine.Spec[*NIC]{
		ID:       s.ID,
		Name:     s.Name,
		Parent:   s.NetworkID,
		Identity: s.Identity,
		Labels:   s.Labels,
		Uses:     append(b.networks.Scope.ByID(s.NetworkID), b.groupRefs(s.SecurityGroupIDs)...),
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*NIC, error) {
			payload := iaas.NewNIC{Name: s.Name, Labels: set, IPv4: ipv4, IPv6: ipv6, SecurityGroups: s.SecurityGroupIDs}
			w, err := b.iaas.CreateNIC(ctx, try, s.NetworkID, payload)
			return converted(w, err, newNIC)
		},
		Compare: comparer(func(n *NIC, d *differences) {
			compareField(d, "NetworkID", n.NetworkID, s.NetworkID)
			compareField(d, "IP", n.IPv4, ipv4)
			compareField(d, "IP", n.IPv6, ipv6)
		}),
		Complete: func(ctx context.Context, n *NIC) (bool, error) { return b.addGroupsToNIC(ctx, n, s.SecurityGroupIDs) },
	}
}

// addGroupsToNIC updates n too.
func (b *backend) addGroupsToNIC(ctx context.Context, n *NIC, groupIDs []string) (wrote bool, err error) {
	if len(missing(n.SecurityGroupIDs, groupIDs)) == 0 {
		return false, nil
	}
	// AttachSecurityGroup changes the same list, under the server's lock.
	ctx, unlock, err := b.servers.Lock(ctx, cmp.Or(n.ServerID, n.ID))
	if err != nil {
		return false, err
	}
	defer unlock()
	updated, wrote, err := b.editNIC(ctx, n.ID, nicEdit{read: b.iaas.GetNIC, addGroups: groupIDs})
	if err == nil {
		*n = *updated
	}
	return wrote, err
}
