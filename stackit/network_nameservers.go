package stackit

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// SetNameservers makes a network's IPv4 nameservers the given ones, in any order; none clears
// them. If they already are, it costs one read. It can return [ErrNetworkNotFound], and
// [ErrNotReady] while an earlier update is being carried out.
func (c *Client) SetNameservers(ctx context.Context, networkID string, nameservers []netip.Addr) (_ Change, err error) {
	ctx, end := c.observers.begin(ctx, "SetNameservers", describe(kind.Network, networkID), ErrNetworkNotFound)
	defer end(&err)
	var in check.Input
	networkID = in.ID("networkID", networkID)
	nameservers = checkNameservers(&in, "nameservers", nameservers)
	if err := in.Err(); err != nil {
		return Unchanged, err
	}
	wrote := false
	err = c.networks.Modify(ctx, networkID, nil, func(ctx context.Context, _ *transport.Try) error {
		network, err := c.networks.Get(ctx, networkID)
		if err != nil {
			return err
		}
		if err := requireSettled(network); err != nil {
			return err
		}
		if !compareSet(network.Nameservers, nameservers).differs {
			return nil
		}
		wrote = true
		return c.updateNetwork(ctx, network, iaas.Update{IPv4: iaas.ReplaceNameservers(nameservers)})
	})
	return updatedIf(wrote, err)
}

// maxNameservers is the API's limit.
const maxNameservers = 3

func checkNameservers(in *check.Input, field string, addrs []netip.Addr) []netip.Addr {
	if len(addrs) > maxNameservers {
		in.Fail(field, "a network can have at most %d", maxNameservers)
	}
	addrs = slices.Clone(addrs)
	for i, addr := range addrs {
		addrs[i] = in.Addr(check.Item(field, i), addr)
		if addrs[i].Is6() {
			in.Fail(check.Item(field, i), "must be IPv4")
		}
	}
	return addrs
}
