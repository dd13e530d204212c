package conformance

import (
	"net/netip"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func networkCases() []testCase {
	return []testCase{
		{name: "network/has_the_length_asked_for", run: networkHasLength},
		{name: "network/keeps_its_prefix", run: networkKeepsPrefix},
		{name: "network/ensure_applies_nameservers", run: networkNameservers},
		{name: "network/with_a_nic_is_in_use", run: networkInUse},
	}
}

// isolatedNetwork has no route out, and so may have any range.
func (t *scope) isolatedNetwork() (*stackit.Network, stackit.NetworkSpec) {
	spec := stackit.NetworkSpec{
		Name: t.named("isolated"), Identity: t.identity("isolated"), Routed: new(false),
		Prefix: netip.MustParsePrefix("10.250.0.0/26"), Nameservers: []netip.Addr{netip.MustParseAddr("192.0.2.53")},
	}
	return networks.await(t, networks.create(t, spec)), spec
}

func (t *scope) nicSpecIn(network *stackit.Network, name string) stackit.NICSpec {
	return stackit.NICSpec{Name: t.named(name), Identity: t.identity(name), NetworkID: network.ID}
}

func networkHasLength(t *scope) {
	network := t.sharedNetwork()
	assert.True(t, network.Ready())
	assert.NoError(t, network.Err())
	assert.False(t, network.CreatedAt.IsZero())
	require.NotEmpty(t, network.Prefixes)
	assert.Equal(t, networks.spec(t, commonFields{}).PrefixLength, network.Prefixes[0].Bits())
}

func networkKeepsPrefix(t *scope) {
	network, spec := t.isolatedNetwork()
	assert.Contains(t, network.Prefixes, spec.Prefix)
	spec.Prefix = netip.MustParsePrefix("10.251.0.0/26")
	assert.ErrorContains(t, ensureFails(t, t.client.EnsureNetwork, spec, stackit.ErrSpecMismatch), "Prefix")
}

func networkNameservers(t *scope) {
	network, spec := t.isolatedNetwork()
	lower := netip.MustParseAddr("192.0.2.54")
	higher := netip.MustParseAddr("192.0.2.55")
	spec.Nameservers = []netip.Addr{lower, higher}
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return changeOf(t.client.EnsureNetwork(t.ctx, spec)) },
		func() bool { return hasNameservers(networks.read(t, network.ID), spec.Nameservers) })

	spec.Nameservers = []netip.Addr{higher, lower}
	ensureUnchanged(t, t.client.EnsureNetwork, spec)
}

// hasNameservers reports whether a network has settled with these, in any order.
func hasNameservers(network *stackit.Network, want []netip.Addr) bool {
	sorted := func(addrs []netip.Addr) []netip.Addr {
		return slices.SortedFunc(slices.Values(addrs), netip.Addr.Compare)
	}
	return network.Ready() && slices.Equal(sorted(network.Nameservers), sorted(want))
}

func networkInUse(t *scope) {
	network, _ := t.isolatedNetwork()
	nic := nics.create(t, t.nicSpecIn(network, "nic"))
	err := t.client.DeleteNetwork(t.ctx, network.ID)
	t.fails(err, stackit.ErrInUse)
	assert.True(t, stackit.IsRetryable(err))
	nics.remove(t, nic.ID)
	networks.remove(t, network.ID)
}
