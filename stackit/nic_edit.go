package stackit

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/iaas"
)

// A nicEdit returns the lists to replace on a NIC as it was read, or none.
type nicEdit func(*iaas.NIC) (iaas.NICLists, error)

// editNIC is the read-modify-write for a NIC's lists, which the API replaces whole.
func (c *Client) editNIC(ctx context.Context, id string, edit nicEdit) (_ *NIC, wrote bool, _ error) {
	var nic *iaas.NIC
	err := c.rewrite(ctx, KindNIC, id, func(ctx context.Context) (err error) {
		if nic, err = c.iaas.GetNIC(ctx, id); err != nil {
			return err
		}
		lists, err := edit(nic)
		if err != nil || lists.AllowedAddresses == nil && lists.SecurityGroups == nil {
			return err
		}
		if lists.AllowedAddresses != nil {
			nic.AllowedAddresses = lists.AllowedAddresses
		}
		if lists.SecurityGroups != nil {
			nic.SecurityGroups = lists.SecurityGroups
		}
		wrote = true
		return c.iaas.ReplaceNICLists(ctx, nic.NetworkID, id, lists)
	})
	if err != nil {
		return nil, false, err
	}
	return newNIC(nic), wrote, nil
}

// addAddresses keeps the entries that are there as they are spelled.
func addAddresses(add []netip.Prefix) nicEdit {
	return func(nic *iaas.NIC) (lists iaas.NICLists, _ error) {
		if absent := missing(parsePrefixes(nic.AllowedAddresses), add); len(absent) > 0 {
			lists.AllowedAddresses = slices.Concat(nic.AllowedAddresses, formatPrefixes(absent))
		}
		return lists, nil
	}
}

func setAddresses(want []netip.Prefix) nicEdit {
	return func(nic *iaas.NIC) (lists iaas.NICLists, _ error) {
		if !samePrefixes(nic.AllowedAddresses, want) {
			lists.AllowedAddresses = formatPrefixes(want)
		}
		return lists, nil
	}
}

func addGroups(add []string) nicEdit {
	return func(nic *iaas.NIC) (lists iaas.NICLists, _ error) {
		if absent := missing(nic.SecurityGroups, add); len(absent) > 0 {
			lists.SecurityGroups = slices.Concat(nic.SecurityGroups, absent)
		}
		return lists, nil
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
	nic, wrote, err := c.editNIC(ctx, id, edit(prefixes))
	change, err := changed(wrote, err)
	return nic, change, err
}
