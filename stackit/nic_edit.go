package stackit

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/iaas"
)

// A nicEdit sets, in update, the lists to replace on a NIC as it was read.
type nicEdit func(nic *iaas.NIC, update *iaas.NICLists) error

// A nicReader reads the NIC with the given ID.
type nicReader func(ctx context.Context, id string) (*iaas.NIC, error)

// readNICOf reads a NIC through its server, which the narrowest roles allow where
// they do not allow reading a NIC by itself. Under the reverse role it does that.
func (c *Client) readNICOf(serverID, networkID string) nicReader {
	return func(ctx context.Context, id string) (*iaas.NIC, error) {
		nics, err := c.iaas.ListServerNICs(ctx, serverID)
		if errors.Is(err, ErrForbidden) {
			return c.iaas.GetNIC(ctx, id)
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

// editNIC is the read-modify-write for a NIC's lists, which the API replaces whole.
func (c *Client) editNIC(ctx context.Context, id string, read nicReader, edits ...nicEdit) (_ *NIC, wrote bool, _ error) {
	var nic *iaas.NIC
	err := c.rewrite(ctx, KindNIC, id, func(ctx context.Context) (err error) {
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
		return c.iaas.ReplaceNICLists(ctx, nic.NetworkID, id, update)
	})
	if err != nil {
		return nil, false, err
	}
	return newNIC(nic), wrote, nil
}

// addAddresses keeps the entries that are there as they are spelled.
func addAddresses(add []netip.Prefix) nicEdit {
	return func(nic *iaas.NIC, update *iaas.NICLists) error {
		if absent := missing(parsePrefixes(nic.AllowedAddresses), add); len(absent) > 0 {
			update.AllowedAddresses = slices.Concat(nic.AllowedAddresses, formatPrefixes(absent))
		}
		return nil
	}
}

func setAddresses(want []netip.Prefix) nicEdit {
	return func(nic *iaas.NIC, update *iaas.NICLists) error {
		if !samePrefixes(nic.AllowedAddresses, want) {
			update.AllowedAddresses = formatPrefixes(want)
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
// the cloud spells them. It can give [ErrNicNotFound].
func (c *Client) EnsureAllowedAddresses(ctx context.Context, nicID string, add []netip.Prefix) (*NIC, Change, error) {
	return c.editAddresses(ctx, "EnsureAllowedAddresses", nicID, add, addAddresses)
}

// SetAllowedAddresses makes the NIC's allowed addresses exactly the given ones;
// none clears them. Otherwise it is as [Client.EnsureAllowedAddresses].
func (c *Client) SetAllowedAddresses(ctx context.Context, nicID string, set []netip.Prefix) (*NIC, Change, error) {
	return c.editAddresses(ctx, "SetAllowedAddresses", nicID, set, setAddresses)
}

func (c *Client) editAddresses(ctx context.Context, op, id string, prefixes []netip.Prefix, edit func([]netip.Prefix) nicEdit) (_ *NIC, _ Change, err error) {
	ctx, end := c.begin(ctx, op, KindNIC.named(id))
	defer end(&err)
	var input check
	id, prefixes = input.id("nicID", id), input.prefixes("addresses", prefixes)
	if err := input.err(); err != nil {
		return nil, Unchanged, err
	}
	nic, wrote, err := c.editNIC(ctx, id, c.iaas.GetNIC, edit(prefixes))
	change, err := changed(wrote, err)
	return nic, change, err
}
