package conformance

import (
	"errors"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func serverCases() []testCase {
	return []testCase{
		{name: "server/is_as_specified", run: serverAsSpecified},
		{name: "server/is_found_by_identity", run: serverFound},
		{name: "server/is_watched_and_read_without_nics", run: serverWatched},
		{name: "server/that_differs_is_a_mismatch", run: serverMismatch},
		{name: "server/gets_allowed_addresses_once_active", run: serverCompleted},
		{name: "server/gains_a_group_a_name_and_metadata", run: serverConverges},
		{name: "server/leaves_what_it_was_given", run: serverLeavesParts},
		{name: "server/is_not_ready_while_it_comes_or_goes", run: serverNotReady},
		{name: "server/missing_reference", run: serverMissingReference},
	}
}

func serverAsSpecified(t *scope) {
	m := t.sharedServer()
	assert.True(t, m.Ready())
	assert.NoError(t, m.Err())
	listed := must(t.client.ListServers(t.ctx, stackit.ServerFilter{Labels: m.spec.Identity}))
	require.Len(t, listed, 1)
	for _, server := range []*stackit.Server{servers.read(t, m.ID), listed[0]} {
		assert.Equal(t, m.spec.Name, server.Name)
		assert.Equal(t, stackit.ServerStatusActive, server.Status)
		assert.Equal(t, "RUNNING", server.PowerStatus)
		assert.Equal(t, m.spec.Zone, server.Zone)
		assert.Equal(t, m.spec.MachineType, server.MachineType)
		assert.False(t, server.CreatedAt.IsZero())
		assert.False(t, server.LaunchedAt.IsZero())
		require.Len(t, server.NICs, 1)
		assert.Equal(t, m.spec.NetworkID, server.NICs[0].NetworkID)
		assert.Equal(t, t.sharedNetwork().Name, server.NICs[0].NetworkName)
		assert.True(t, t.sharedNetwork().Prefixes[0].Contains(server.NICs[0].IPv4), "%v is outside its network", server.NICs[0].IPv4)
	}
	assert.Equal(t, new(true), servers.read(t, m.ID).ConfigDrive, "it reports its config drive")
	assert.Equal(t, bootGB, volumes.read(t, m.BootVolumeID).SizeGB)
}

func serverFound(t *scope) {
	m := t.sharedServer()
	assert.Equal(t, m.ID, must(t.freshClient.FindServer(t.ctx, m.spec.Identity)).ID)
	t.fails(errOf(t.client.FindServer(t.ctx, with(m.spec.Identity, "other", "x"))), stackit.ErrServerNotFound)
	t.fails(errOf(t.client.FindServer(t.ctx, nil)), stackit.ErrInvalid)

	// A bootstrap token differs from one call to the next.
	m.spec.UserData = []byte(userData + "# again\n")
	assert.Equal(t, m.ID, ensureUnchanged(t, t.client.EnsureServer, m.spec).ID)
}

func serverWatched(t *scope) {
	m := t.sharedServer()
	bare := must(t.client.GetServerWithoutNICs(t.ctx, m.ID))
	assert.True(t, bare.Ready())
	assert.Empty(t, bare.NICs)
	t.eventually("the server is listed", func() bool {
		return len(must(t.client.ListServers(t.ctx, stackit.ServerFilter{Labels: m.spec.Identity, OmitNICs: true}))) > 0
	})
	for event, err := range t.client.WatchServers(t.ctx, stackit.WatchSpec{Labels: m.spec.Identity}) {
		require.NoError(t, err)
		assert.Equal(t, m.ID, event.Server.ID)
		return
	}
	require.NoError(t, t.ctx.Err())
}

func serverMismatch(t *scope) {
	m := t.sharedServer()
	spec := m.spec
	spec.MachineType = "other.1"
	spec.Zone = t.otherZone()
	spec.NetworkID = unusedID()
	err := ensureFails(t, t.client.EnsureServer, spec, stackit.ErrSpecMismatch)
	for _, part := range []string{m.ID, "MachineType", "Zone", "NetworkID"} {
		assert.ErrorContains(t, err, part)
	}

	spec = m.spec
	spec.ID = m.ID
	spec.ImageID = unusedID()
	t.writesNothing(func() {
		want := []stackit.Difference{{Field: "ImageID", Have: m.spec.ImageID, Want: spec.ImageID}}
		assert.Equal(t, want, must(t.freshClient.DiffServer(t.ctx, spec)), "the boot volume reports its image")
	})
}

func serverCompleted(t *scope) {
	m := t.sharedServer()
	spec := m.spec
	spec.AllowedAddresses = prefixes("100.64.0.0/24")
	assert.False(t, servers.read(t, m.ID).Satisfies(spec))
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return changeOf(t.client.EnsureServer(t.ctx, spec)) },
		func() bool { return servers.read(t, m.ID).Satisfies(spec) })

	spec.AllowedAddresses = prefixes("100.64.0.0/24", "100.64.1.0/24")
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return changeOf(t.client.ProvisionServer(t.ctx, spec)) },
		func() bool { return servers.read(t, m.ID).Satisfies(spec) })
}

func serverConverges(t *scope) {
	m := t.sharedServer()
	group := groups.ready(t, "group")
	hasGroup := func() bool { return t.nicHasGroup(m.NICs[0].ID, group.ID) }
	spec := m.spec
	apply := func() (stackit.Change, error) { return changeOf(t.client.EnsureServer(t.ctx, spec)) }

	spec.Name = t.named("renamed")
	spec.Metadata = map[string]any{"added": "later"}
	spec.SecurityGroups = []string{group.ID}
	t.converges(stackit.Updated, apply, func() bool {
		server := servers.read(t, m.ID)
		return server.Name == spec.Name && server.Metadata["added"] == "later" && hasGroup()
	})
	assert.Subset(t, servers.read(t, m.ID).Metadata, m.spec.Metadata, "it keeps its other metadata")

	// The next case expects the first name, and no group of this one.
	spec = m.spec
	t.converges(stackit.Updated, apply, func() bool { return servers.read(t, m.ID).Name == m.spec.Name })
	assert.True(t, hasGroup(), "Ensure takes no group away")
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return t.client.DetachSecurityGroup(t.ctx, m.ID, group.ID) },
		func() bool { return !hasGroup() })
}

func serverLeavesParts(t *scope) {
	t.reserveBoot()
	bootSpec := volumes.spec(t, t.fields("boot"))
	bootSpec.ImageID = t.ImageID
	bootSpec.SizeGB = bootGB
	boot := volumes.create(t, bootSpec)
	nic := nics.ready(t, "nic")
	data := volumes.ready(t, "data")
	group := groups.ready(t, "group")
	keyPair := t.newKeyPair()
	volumes.await(t, boot)

	spec := t.serverSpec("server")
	spec.ImageID = ""
	spec.BootVolume = stackit.BootVolume{VolumeID: boot.ID}
	spec.VolumeIDs = []string{data.ID}
	spec.NetworkID = ""
	spec.NICIDs = []string{nic.ID}
	spec.SecurityGroups = []string{group.ID}
	spec.KeyPairName = keyPair.Name
	server := servers.await(t, servers.create(t, spec))
	assert.Equal(t, keyPair.Name, server.KeyPairName, "it reports its key pair")
	assert.Equal(t, boot.ID, server.BootVolumeID)
	assert.Contains(t, server.VolumeIDs, data.ID)
	require.Len(t, server.NICs, 1)
	assert.Equal(t, nic.ID, server.NICs[0].ID)
	assert.Contains(t, server.NICs[0].SecurityGroupIDs, group.ID)

	servers.remove(t, server.ID)
	t.eventually("its NIC and volumes are free", func() bool {
		return nics.read(t, nic.ID).ServerID+volumes.read(t, boot.ID).ServerID+volumes.read(t, data.ID).ServerID == ""
	})
	assert.NoError(t, errOf(t.client.GetKeyPair(t.ctx, keyPair.Name)))
	require.NoError(t, t.client.DeleteKeyPair(t.ctx, keyPair.Name))
	t.keyPairNames.Delete(keyPair.Name)
}

// stopsAndStarts is for an active server that the case is about to delete. It does not wait for the
// second boot, which would make the whole run longer.
func (t *scope) stopsAndStarts(id string) {
	start := func() (stackit.Change, error) { return t.client.StartServer(t.ctx, id) }
	stop := func() (stackit.Change, error) { return t.client.StopServer(t.ctx, id) }

	t.unchanged(start)
	t.converges(stackit.Updated, stop, func() bool { return !servers.read(t, id).Ready() })
	require.NoError(t, t.client.WaitServerStopped(t.ctx, id))
	assert.Equal(t, stackit.ServerStatusInactive, servers.read(t, id).Status)
	t.unchanged(stop)

	t.converges(stackit.Updated, start, func() bool { return servers.read(t, id).Status != stackit.ServerStatusInactive })
	t.fails(errOf(t.client.StopServer(t.ctx, unusedID())), stackit.ErrServerNotFound)
}

func serverNotReady(t *scope) {
	t.reserveServers(1)
	group := groups.ready(t, "group")
	ip := publicIPs.ready(t, "ip")
	spec := t.serverSpec("server")
	spec.BootVolume = stackit.BootVolume{} // No other case sends the default size.
	id := servers.create(t, spec).ID
	t.eventually("it can be read", func() bool { return servers.exists(t, id) })

	// If the server has no NIC after these calls, it had none during them.
	groupErr := errOf(t.client.AttachSecurityGroup(t.ctx, id, group.ID))
	ipErr := errOf(t.client.AttachPublicIP(t.ctx, id, ip.ID))
	server := servers.read(t, id)
	seen := len(server.NICs) == 0
	if seen {
		assert.False(t, server.Ready())
		t.fails(groupErr, stackit.ErrNotReady)
		t.fails(ipErr, stackit.ErrNotReady)
	}

	require.NoError(t, t.client.DeleteServer(t.ctx, id))
	spec.ID = id
	err := ensureErr(t.client.EnsureServer(t.ctx, spec))
	if !errors.Is(err, stackit.ErrServerNotFound) {
		t.fails(err, stackit.ErrNotReady)
		assert.True(t, stackit.IsRetryable(err))
	} else if !seen {
		t.skip(tooFast)
	}
}

// tooFast is why a case about a transient state is skipped.
const tooFast = "the backend was past that state before it could be seen"

func serverMissingReference(t *scope) {
	t.reserveServers(1)
	spec := t.serverSpec("server")
	spec.NetworkID = unusedID()
	t.fails(ensureErr(t.client.EnsureServer(t.ctx, spec)), stackit.ErrMissingReference)
	assert.Empty(t, servers.listed(t, stackit.Filter{Labels: t.labels()}))
}

// hasNIC reports whether a server shows the NIC.
func (t *scope) hasNIC(serverID, nicID string) bool {
	return slices.ContainsFunc(servers.read(t, serverID).NICs, func(n stackit.NIC) bool { return n.ID == nicID })
}
