package stackit

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A nicEdit sets, in update, the lists to replace on a NIC as it was read.
type nicEdit func(nic *iaas.NIC, update *iaas.NICLists) error

// A nicReader reads the NIC with the given ID.
type nicReader func(ctx context.Context, id string) (*iaas.NIC, error)

// readerVia returns a nicReader that lists a server's NICs, because the narrowest roles
// allow that and do not allow reading a NIC by ID. If it is forbidden, it reads by ID.
func (s nicStore) readerVia(serverID, networkID string) nicReader {
	return func(ctx context.Context, id string) (*iaas.NIC, error) {
		nics, err := s.api.ListServerNICs(ctx, serverID)
		if errors.Is(err, ErrForbidden) {
			return s.api.GetNIC(ctx, id)
		}
		for _, nic := range nics {
			if nic.ID == id {
				nic.NetworkID = cmp.Or(nic.NetworkID, networkID)
				return &nic, nil
			}
		}
		return nil, cmp.Or(err, ErrNicNotFound)
	}
}

// readerOfNew is readerVia for a NIC that was made with a new server, and has just been read. It
// reads again only if there is something to lose: allowed addresses as the API spells them, or
// a write by this process.
func (s nicStore) readerOfNew(seen NIC) nicReader {
	return func(ctx context.Context, id string) (*iaas.NIC, error) {
		if len(seen.AllowedAddresses) > 0 || s.book.WasWritten(id) {
			return s.readerVia(seen.ServerID, seen.NetworkID)(ctx, id)
		}
		return &iaas.NIC{Meta: iaas.Meta{ID: id}, Port: iaas.Port{NetworkID: seen.NetworkID, SecurityGroups: seen.SecurityGroupIDs}}, nil
	}
}

// edit is the read-modify-write for a NIC's lists, which the API replaces whole.
func (s nicStore) edit(ctx context.Context, id string, read nicReader, edits ...nicEdit) (_ *NIC, wrote bool, _ error) {
	var nic *iaas.NIC
	err := readModifyWrite(ctx, s.api, s.book, id, func(try *transport.Try) (err error) {
		if nic, err = read(ctx, id); err != nil {
			return err
		}
		var update iaas.NICLists
		for _, edit := range edits {
			if err := edit(nic, &update); err != nil {
				return err
			}
		}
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
		s.book.MarkWritten(id)
		return s.api.ReplaceNICLists(ctx, try, nic.NetworkID, id, update)
	})
	if err != nil {
		return nil, false, err
	}
	return newNIC(nic), wrote, nil
}

// addAddresses keeps the entries that are there as they are spelled.
func addAddresses(add []netip.Prefix) nicEdit {
	return func(nic *iaas.NIC, update *iaas.NICLists) error {
		if absent := missing(netaddr.ParseSet(nic.AllowedAddresses), add); len(absent) > 0 {
			update.AllowedAddresses = slices.Concat(nic.AllowedAddresses, netaddr.Format(absent))
		}
		return nil
	}
}

func setAddresses(want []netip.Prefix) nicEdit {
	return func(nic *iaas.NIC, update *iaas.NICLists) error {
		if !netaddr.IsSet(nic.AllowedAddresses, want) {
			update.AllowedAddresses = netaddr.Format(want)
		}
		return nil
	}
}

func addGroups(add []string) nicEdit {
	return func(nic *iaas.NIC, update *iaas.NICLists) error {
		if absent := missing(nic.SecurityGroups, add); len(absent) > 0 {
			update.SecurityGroups = slices.Concat(nic.SecurityGroups, absent)
		}
		return nil
	}
}

// EnsureAllowedAddresses adds to the NIC's allowed addresses and keeps those
// that it has. They are compared as prefixes, so a repeat writes nothing however
// the cloud spells them. It can return [ErrNicNotFound].
func (c *Client) EnsureAllowedAddresses(ctx context.Context, nicID string, add []netip.Prefix) (*NIC, Change, error) {
	return editAddresses(ctx, c.observers, c.nicStore, "EnsureAllowedAddresses", nicID, add, addAddresses)
}

// SetAllowedAddresses makes the NIC's allowed addresses exactly the given ones;
// none clears them. In all else it works like [Client.EnsureAllowedAddresses].
func (c *Client) SetAllowedAddresses(ctx context.Context, nicID string, set []netip.Prefix) (*NIC, Change, error) {
	return editAddresses(ctx, c.observers, c.nicStore, "SetAllowedAddresses", nicID, set, setAddresses)
}

func editAddresses(ctx context.Context, o observers, nics nicStore, op, id string, prefixes []netip.Prefix, edit func([]netip.Prefix) nicEdit) (_ *NIC, _ Change, err error) {
	ctx, end := o.begin(ctx, op, KindNIC.describe(id))
	defer end(&err)
	var in check.Input
	id, prefixes = in.ID("nicID", id), in.Prefixes("addresses", prefixes)
	if err := in.Err(); err != nil {
		return nil, Unchanged, err
	}
	nic, wrote, err := nics.edit(ctx, id, nics.api.GetNIC, edit(prefixes))
	change, err := updatedIf(wrote, err)
	return nic, change, err
}
