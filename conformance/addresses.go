package conformance

import (
	"net/netip"
	"slices"

	"github.com/google/uuid"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

// unusedID returns a random UUID, which no existing resource has as its ID.
func unusedID() string { return uuid.NewString() }

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

// freeAddresses returns addresses from the upper half of a network that no NIC has.
func (t *scope) freeAddresses(network *stackit.Network, n int) (free []netip.Addr) {
	require.NotEmpty(t, network.Prefixes, "a network that is ready has a range")
	taken := must(t.client.ListNICs(t.ctx, stackit.NICFilter{NetworkID: network.ID}))
	prefix := network.Prefixes[0]
	addr := prefix.Addr()
	for range 1 << (addr.BitLen() - prefix.Bits() - 1) {
		addr = addr.Next()
	}
	for ; len(free) < n; addr = addr.Next() {
		require.True(t, prefix.Contains(addr.Next()), "%v has too few free addresses", prefix)
		if !slices.ContainsFunc(taken, func(nic *stackit.NIC) bool { return nic.IPv4 == addr }) {
			free = append(free, addr)
		}
	}
	return free
}
