package stackit

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
)

// SetNameservers makes a network's IPv4 nameservers the given ones, in that order; none clears
// them. If they already are, it costs one read. It can return [ErrNetworkNotFound].
func (c *Client) SetNameservers(ctx context.Context, networkID string, nameservers []netip.Addr) (_ Change, err error) {
	ctx, end := c.observers.begin(ctx, "SetNameservers", KindNetwork.describe(networkID))
	defer end(&err)
	var in check.Input
	if networkID, nameservers = in.ID("networkID", networkID), checkNameservers(&in, "nameservers", nameservers); in.Err() != nil {
		return Unchanged, in.Err()
	}
	network, err := c.networks.get(ctx, networkID)
	if err != nil || slices.Equal(network.Nameservers, nameservers) {
		return Unchanged, err
	}
	return updatedIf(true, c.iaas.SetNameservers(ctx, networkID, nameservers))
}

// maxNameservers is the API's limit.
const maxNameservers = 3

func checkNameservers(in *check.Input, field string, addrs []netip.Addr) []netip.Addr {
	if len(addrs) > maxNameservers {
		in.Fail(field, "a network can have at most %d", maxNameservers)
	}
	addrs = slices.Clone(addrs)
	for i, addr := range addrs {
		if addrs[i] = in.Addr(check.Item(field, i), addr); addrs[i].Is6() {
			in.Fail(check.Item(field, i), "must be IPv4")
		}
	}
	return addrs
}
