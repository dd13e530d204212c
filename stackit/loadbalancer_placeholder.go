package stackit

import (
	"context"
	"fmt"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// PlaceholderTarget names the target that fills a pool made without any. Its address is the
// network's first plus ten. Name and address are the ones that the Cluster API provider's existing
// clusters have. If a NIC or a server that the role can see holds that address, the placeholder
// gets the network's last free one. A real target with its address replaces it.
const PlaceholderTarget = pools.Placeholder

// placeholderOffset is how far into its network the placeholder's usual address is.
const placeholderOffset = 10

// fillEmptyPools puts a placeholder into each pool that has no target.
func (b *backend) fillEmptyPools(ctx context.Context, networkID string, all []nlb.Pool) error {
	isEmpty := func(pool nlb.Pool) bool { return len(pool.Targets) == 0 }
	if !slices.ContainsFunc(all, isEmpty) {
		return nil
	}
	ip, err := b.placeholderIP(ctx, networkID)
	if err != nil {
		return err
	}
	for i := range all {
		if isEmpty(all[i]) {
			all[i].Targets = []nlb.Target{pools.Target{Name: PlaceholderTarget, IP: ip}.ApplyTo(nlb.Target{})}
		}
	}
	return nil
}

// placeholderIP avoids addresses that are in use, because a balancer publishes its targets.
func (b *backend) placeholderIP(ctx context.Context, networkID string) (netip.Addr, error) {
	network, err := b.networks.Get(ctx, networkID)
	if err != nil {
		return netip.Addr{}, withResource(kind.Network, networkID, err)
	}
	if len(network.Prefixes) == 0 {
		return netip.Addr{}, fmt.Errorf("%w: network %s has no address range yet", ErrNotReady, networkID)
	}
	isHeld, err := b.heldAddresses(ctx, networkID)
	if err != nil {
		return netip.Addr{}, withResource(kind.Network, networkID, err)
	}

	prefix := network.Prefixes[0]
	lastHost := netaddr.Last(prefix).Prev()
	usual := prefix.Addr()
	for i := 0; i < placeholderOffset && usual.Less(lastHost); i++ {
		usual = usual.Next()
	}
	if !isHeld[usual] {
		return usual, nil
	}
	for addr := lastHost; prefix.Addr().Less(addr); addr = addr.Prev() {
		if !isHeld[addr] {
			return addr, nil
		}
	}
	return netip.Addr{}, fmt.Errorf("%w: network %s has no free address for a placeholder; give the pool a target", ErrInvalid, networkID)
}

// heldAddresses returns the addresses in a network that the role can see to be in use.
func (b *backend) heldAddresses(ctx context.Context, networkID string) (map[netip.Addr]bool, error) {
	nics, err := b.nicsInNetwork(transport.WithOptionalAccess(ctx), networkID)
	if err != nil && !engine.IsDenial(err) {
		return nil, err
	}
	isHeld := map[netip.Addr]bool{}
	for _, addr := range addressesOf(nics) {
		isHeld[addr] = true
	}
	return isHeld, nil
}
