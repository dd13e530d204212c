package stackit

import (
	"cmp"
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A nicEdit is a change of a NIC's lists, which the API replaces whole.
type nicEdit struct {
	read nicReader
	// addAddresses are added if they are missing. Existing entries keep their spelling.
	addAddresses []netip.Prefix
	// isExact also removes the addresses that are not in addAddresses.
	isExact   bool
	addGroups []string
}

// listsFor returns the lists to replace on a NIC as it was read.
func (e nicEdit) listsFor(nic *iaas.NIC) (update iaas.NICLists) {
	absentAddresses := missing(netaddr.ParseSet(nic.AllowedAddresses), e.addAddresses)
	if e.isExact && !netaddr.IsSet(nic.AllowedAddresses, e.addAddresses) {
		update.AllowedAddresses = netaddr.Format(e.addAddresses)
	} else if len(absentAddresses) > 0 {
		update.AllowedAddresses = slices.Concat(nic.AllowedAddresses, netaddr.Format(absentAddresses))
	}
	absentGroups := missing(nic.SecurityGroups, e.addGroups)
	if len(absentGroups) > 0 {
		update.SecurityGroups = slices.Concat(nic.SecurityGroups, absentGroups)
	}
	return update
}

// A nicReader reads the NIC with the given ID.
type nicReader func(ctx context.Context, id string) (*iaas.NIC, error)

// nicReaderOf returns a nicReader that lists the NICs of a NIC's server, because the narrowest roles
// allow that and do not allow reading a NIC by ID. If it is forbidden, it reads by ID.
func (b *backend) nicReaderOf(seen NIC) nicReader {
	return func(ctx context.Context, id string) (*iaas.NIC, error) {
		nics, isAllowed, err := engine.IfAllowed(ctx, func(ctx context.Context) ([]iaas.NIC, error) {
			return b.iaas.ListServerNICs(ctx, seen.ServerID)
		})
		if !isAllowed {
			return b.iaas.GetNIC(ctx, id)
		}
		for _, nic := range nics {
			if nic.ID == id {
				nic.NetworkID = cmp.Or(nic.NetworkID, seen.NetworkID)
				return &nic, nil
			}
		}
		return nil, cmp.Or(err, ErrNicNotFound)
	}
}

// nicReaderOfNew returns a nicReader for a NIC that was made with a new server and has just been read. It
// reuses that read, and so saves a request. It reads again if the NIC has allowed addresses, whose
// spelling must be kept, or if this process has written to the NIC since.
func (b *backend) nicReaderOfNew(seen NIC) nicReader {
	return func(ctx context.Context, id string) (*iaas.NIC, error) {
		if len(seen.AllowedAddresses) > 0 || b.nics.Scope.WasWritten(id) {
			return b.nicReaderOf(seen)(ctx, id)
		}
		return &iaas.NIC{Meta: iaas.Meta{ID: id}, Port: iaas.Port{NetworkID: seen.NetworkID, SecurityGroups: seen.SecurityGroupIDs}}, nil
	}
}

// editAttachedNIC is editNIC for a NIC that may be a server's. AttachSecurityGroup changes the
// same list of groups, under the server's lock.
func (b *backend) editAttachedNIC(ctx context.Context, n *NIC, edit nicEdit) (_ *NIC, wrote bool, _ error) {
	if n.ServerID == "" || len(edit.addGroups) == 0 {
		return b.editNIC(ctx, n.ID, edit)
	}
	ctx, unlock, err := b.servers.Lock(ctx, n.ServerID)
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	return b.editNIC(ctx, n.ID, edit)
}

func (b *backend) editNIC(ctx context.Context, id string, edit nicEdit) (_ *NIC, wrote bool, _ error) {
	var nic *iaas.NIC
	err := b.nics.Modify(ctx, id, b.groupRefs(edit.addGroups), func(ctx context.Context, try *transport.Try) (err error) {
		nic, err = edit.read(ctx, id)
		if err != nil {
			return err
		}
		update := edit.listsFor(nic)
		if update.AllowedAddresses == nil && update.SecurityGroups == nil {
			return nil
		}
		if update.AllowedAddresses != nil {
			nic.AllowedAddresses = update.AllowedAddresses
		}
		if update.SecurityGroups != nil {
			nic.SecurityGroups = update.SecurityGroups
		}
		wrote = true
		b.nics.Scope.MarkWritten(id)
		return b.iaas.ReplaceNICLists(ctx, try, nic.NetworkID, id, update)
	})
	if err != nil {
		return nil, false, err
	}
	return newNIC(nic), wrote, nil
}

// EnsureAllowedAddresses adds to the NIC's allowed addresses and keeps those
// that it has. They are compared as prefixes, so a repeat writes nothing however
// the cloud spells them. It can return [ErrNicNotFound].
func (c *Client) EnsureAllowedAddresses(ctx context.Context, nicID string, add []netip.Prefix) (*NIC, Change, error) {
	return editAddresses(ctx, c.observers, c.backend, "EnsureAllowedAddresses", nicID, nicEdit{addAddresses: add})
}

// SetAllowedAddresses makes the NIC's allowed addresses exactly the given ones;
// none clears them. In all else it works like [Client.EnsureAllowedAddresses].
func (c *Client) SetAllowedAddresses(ctx context.Context, nicID string, set []netip.Prefix) (*NIC, Change, error) {
	return editAddresses(ctx, c.observers, c.backend, "SetAllowedAddresses", nicID, nicEdit{addAddresses: set, isExact: true})
}

func editAddresses(ctx context.Context, o observers, b *backend, name, id string, edit nicEdit) (_ *NIC, _ Change, err error) {
	ctx, end := o.begin(ctx, name, describe(kind.NIC, id), ErrNicNotFound)
	defer end(&err)
	var in check.Input
	id = in.ID("nicID", id)
	edit.addAddresses = in.Prefixes("addresses", edit.addAddresses)
	if err := in.Err(); err != nil {
		return nil, Unchanged, err
	}
	edit.read = b.iaas.GetNIC
	nic, wrote, err := b.editNIC(ctx, id, edit)
	if err != nil {
		return nil, Unchanged, err
	}
	if err := b.addPublicIPIfAttached(ctx, nic); err != nil {
		return nil, Unchanged, err
	}
	change, err := updatedIf(wrote, nil)
	return nic, change, err
}
