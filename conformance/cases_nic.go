package conformance

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func nicCases() []testCase {
	return []testCase{
		{name: "nic/fixed_address", run: nicFixedAddress},
		{name: "nic/gains_groups", run: nicGainsGroups},
		{name: "nic/allowed_addresses", run: nicAllowedAddresses},
		{name: "nic/attach_and_detach", run: nicAttachment},
		{name: "nic/in_what_is_absent", run: nicInAbsent},
	}
}

func nicFixedAddress(t *scope) {
	network, _ := t.isolatedNetwork()
	free := t.freeAddresses(network, 2)
	spec := t.nicSpecIn(network, "first")
	spec.IP = free[0]
	nic := nics.create(t, spec)
	assert.Equal(t, free[0], nic.IPv4)
	assert.Equal(t, network.ID, nic.NetworkID)

	rival := t.nicSpecIn(network, "second")
	rival.IP = free[0]
	t.fails(ensureErr(t.client.EnsureNIC(t.ctx, rival)), stackit.ErrConflict)
	spec.IP = free[1]
	assert.ErrorContains(t, ensureFails(t, t.client.EnsureNIC, spec, stackit.ErrSpecMismatch), "IP")
}

func nicGainsGroups(t *scope) {
	first := groups.ready(t, "first")
	second := groups.ready(t, "second")
	spec := nics.spec(t, t.fields("nic"))
	spec.SecurityGroupIDs = []string{first.ID}
	nic := nics.create(t, spec)
	spec.SecurityGroupIDs = []string{second.ID}
	ensure(t, t.client.EnsureNIC, spec, stackit.Updated)
	assert.Subset(t, nics.read(t, nic.ID).SecurityGroupIDs, []string{first.ID, second.ID})
}

func nicAllowedAddresses(t *scope) {
	id := nics.ready(t, "nic").ID
	add := func(texts ...string) mutation {
		return func() (stackit.Change, error) {
			return changeOf(t.client.EnsureAllowedAddresses(t.ctx, id, prefixes(texts...)))
		}
	}
	set := func(texts ...string) mutation {
		return func() (stackit.Change, error) {
			return changeOf(t.client.SetAllowedAddresses(t.ctx, id, prefixes(texts...)))
		}
	}
	are := func(texts ...string) func() bool {
		return func() bool { return slices.Equal(prefixes(texts...), nics.read(t, id).AllowedAddresses) }
	}
	t.converges(stackit.Updated, add("100.64.1.0/24"), are("100.64.1.0/24"))
	t.converges(stackit.Updated, add("100.64.0.7/32"), are("100.64.0.7/32", "100.64.1.0/24"))
	t.unchanged(add("100.64.1.9/24"))
	t.unchanged(set("100.64.1.0/24", "100.64.0.7/32"))
	t.converges(stackit.Updated, set("100.64.2.0/24"), are("100.64.2.0/24"))
	t.converges(stackit.Updated, set(), are())
	assert.Subset(t, nics.read(t, id).Labels, t.identity("nic"))
}

func nicAttachment(t *scope) {
	server := t.sharedServer()
	nic := nics.ready(t, "second")
	attach := func() (stackit.Change, error) { return t.client.AttachNIC(t.ctx, server.ID, nic.ID) }
	detach := func() (stackit.Change, error) { return t.client.DetachNIC(t.ctx, server.ID, nic.ID) }

	t.fails(errOf(t.client.AttachNIC(t.ctx, unusedID(), nic.ID)), stackit.ErrServerNotFound)
	t.fails(errOf(t.client.AttachNIC(t.ctx, server.ID, unusedID())), stackit.ErrNicNotFound)
	t.converges(stackit.Updated, attach, func() bool { return nics.read(t, nic.ID).ServerID == server.ID && t.hasNIC(server.ID, nic.ID) })

	var ids []string
	for _, n := range must(t.client.ListNICs(t.ctx, stackit.NICFilter{ServerID: server.ID})) {
		ids = append(ids, n.ID)
	}
	require.Len(t, ids, 2)
	for i, n := range servers.read(t, server.ID).NICs {
		assert.Equal(t, ids[i], n.ID, "both are ordered by ID")
	}
	t.writesNothing(func() {
		t.fails(t.client.DeleteNIC(t.ctx, nic.ID), stackit.ErrInUse)
		t.fails(errOf(t.client.AttachNIC(t.ctx, unusedID(), nic.ID)), stackit.ErrInUse)
	})
	t.unchanged(func() (stackit.Change, error) { return t.client.DetachNIC(t.ctx, unusedID(), nic.ID) })

	t.converges(stackit.Updated, detach, func() bool { return nics.read(t, nic.ID).ServerID == "" && !t.hasNIC(server.ID, nic.ID) })
}

func nicInAbsent(t *scope) {
	t.fails(errOf(t.client.ListNICs(t.ctx, stackit.NICFilter{NetworkID: unusedID()})), stackit.ErrNetworkNotFound)
	t.fails(errOf(t.client.ListNICs(t.ctx, stackit.NICFilter{ServerID: unusedID()})), stackit.ErrServerNotFound)
	t.fails(ensureErr(t.client.EnsureNIC(t.ctx, t.nicSpecIn(&stackit.Network{ID: unusedID()}, "nic"))), stackit.ErrMissingReference)
	one := prefixes("100.64.0.0/24")
	t.fails(ensureErr(t.client.EnsureAllowedAddresses(t.ctx, unusedID(), one)), stackit.ErrNicNotFound)
	t.fails(ensureErr(t.client.SetAllowedAddresses(t.ctx, unusedID(), one)), stackit.ErrNicNotFound)
}
