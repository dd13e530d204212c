package stackit

import (
	"cmp"
	"context"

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
	return engine.Spec[*NIC]{
		ID:       s.ID,
		Name:     s.Name,
		Parent:   s.NetworkID,
		Identity: s.Identity,
		Labels:   s.Labels,
		Uses:     append(b.networks.Scope.ByID(s.NetworkID), b.groupRefs(s.SecurityGroupIDs)...),
		Create: func(ctx context.Context, try *transport.Try, set labels.Set) (*NIC, error) {
			payload := iaas.NewNIC{Name: s.Name, Labels: set, SecurityGroups: s.SecurityGroupIDs}
			if s.IP.Is4() {
				payload.IPv4 = s.IP
			} else {
				payload.IPv6 = s.IP
			}
			w, err := b.iaas.CreateNIC(ctx, try, s.NetworkID, payload)
			return converted(w, err, newNIC)
		},
		Reconcile: func(ctx context.Context, n *NIC) (bool, error) { return b.reconcileNIC(ctx, n, s) },
	}
}

func (s NICSpec) fields(n *NIC, update *iaas.Update, lists *nicEdit) fieldTable {
	hasIdentity := labels.Contain(n.Labels, s.Identity)
	ip := cmp.Or(n.IPv6, n.IPv4)
	if s.IP.Is4() {
		ip = cmp.Or(n.IPv4, n.IPv6)
	}
	return fieldTable{
		selects("ID"),
		selects("Identity"),
		nameField(hasIdentity, &n.Name, s.Name, update),
		labelsField(hasIdentity, &n.Labels, s.Labels, update),
		// Without an ID it also selects, since an identity counts only within its network.
		mustMatch("NetworkID", compareReported(n.NetworkID, s.NetworkID)),
		mustMatch("IP", compareReported(ip, s.IP)),
		applied("SecurityGroupIDs", compareAdded(n.SecurityGroupIDs, s.SecurityGroupIDs), func() { lists.addGroups = s.SecurityGroupIDs }),
	}
}

// reconcileNIC brings a NIC to the spec, and updates n.
func (b *backend) reconcileNIC(ctx context.Context, n *NIC, spec NICSpec) (wrote bool, err error) {
	if err := b.addPublicIPIfAttached(ctx, n); err != nil {
		return false, err
	}
	var update iaas.Update
	lists := nicEdit{read: b.iaas.GetNIC}
	needsWrite, err := spec.fields(n, &update, &lists).apply(n)
	if !needsWrite {
		return false, err
	}
	if !update.IsZero() {
		if err := b.updateNIC(ctx, n, update); err != nil {
			return false, err
		}
		wrote = true
	}
	if len(lists.addGroups) == 0 {
		return wrote, nil
	}
	edited, wroteLists, err := b.editAttachedNIC(ctx, n, lists)
	if err != nil {
		return false, err
	}
	n.SecurityGroupIDs = edited.SecurityGroupIDs
	return wrote || wroteLists, nil
}

func (b *backend) updateNIC(ctx context.Context, n *NIC, update iaas.Update) error {
	return b.iaas.UpdateNIC(ctx, n.NetworkID, n.ID, update)
}
