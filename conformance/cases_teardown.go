package conformance

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func teardownCases() []testCase {
	return []testCase{
		{name: "teardown/removes_targets_server_and_leftovers", run: teardownEverything},
		{name: "teardown/by_id_spares_a_namesake", run: teardownByID},
		{name: "teardown/migrated_machine", run: teardownMigrated},
		{name: "teardown/without_a_server", run: teardownWithoutServer},
		{name: "teardown/needs_an_id_or_identity", run: teardownBadInput},
	}
}

// tearDown removes a machine, and checks that neither TeardownServer nor
// AdvanceServerTeardown then has anything left to do.
func (t *scope) tearDown(teardown stackit.Teardown) {
	t.retry(func() error { return t.client.TeardownServer(t.ctx, teardown) })
	t.writesNothing(func() {
		require.NoError(t, t.client.TeardownServer(t.ctx, teardown))
		assert.True(t, must(t.client.AdvanceServerTeardown(t.ctx, teardown)).Done)
	})
}

// withoutBootVolume leaves out a teardown's last write if that deletes a volume. It does
// so when the cloud has left the boot volume behind.
func withoutBootVolume(writes []string) []string {
	last := len(writes) - 1
	if last >= 0 && writes[last] == "DeleteVolume" {
		return writes[:last]
	}
	return writes
}

func teardownEverything(t *scope) {
	t.reserveBoot()
	data := volumes.ready(t, "data")
	spec := t.serverSpec("machine")
	spec.VolumeIDs = []string{data.ID}
	server := servers.create(t, spec)
	leftover := nics.ready(t, "machine")
	bystander := nics.ready(t, "bystander")
	server = servers.await(t, server)
	require.NotEmpty(t, server.NICs)

	pool := t.sharedBalancer().pool
	targets := targetsAt(server.NICs[0].IPv4, t.freeTargets(1)[0].IP)
	t.resetPool(pool, targets...)
	writes := t.writesOf(func() {
		t.tearDown(stackit.Teardown{
			Name: spec.Name, Identity: spec.Identity, NetworkID: spec.NetworkID,
			Pools: []stackit.PoolRef{pool, {LoadBalancer: t.named("absent"), Pool: poolName}},
		})
	})
	for i, name := range writes {
		if name == "UpdateTargetPool" {
			writes[i] = "UpdateLoadBalancer" // It stands in for that, once the API has refused it.
		}
	}
	assert.Equal(t, []string{"UpdateLoadBalancer", "DeleteServer", "DeleteNic"}, withoutBootVolume(slices.Compact(writes)))
	assert.Equal(t, targets[1:], must(t.client.GetTargets(t.ctx, pool)).Targets)
	assert.False(t, servers.exists(t, server.ID))
	assert.False(t, nics.exists(t, leftover.ID))
	t.eventually("its own NIC and boot volume are gone", func() bool {
		return !nics.exists(t, server.NICs[0].ID) && !volumes.exists(t, server.BootVolumeID)
	})
	assert.True(t, volumes.exists(t, data.ID))
	assert.True(t, nics.exists(t, bystander.ID))
}

func teardownByID(t *scope) {
	t.reserveServers(2)
	orphanSpec := t.serverSpec("orphan")
	liveSpec := t.serverSpec("live")
	liveSpec.Name = orphanSpec.Name
	orphan := servers.create(t, orphanSpec)
	live := servers.create(t, liveSpec)
	servers.awaitListed(t, stackit.Filter{Labels: t.labels()}, orphan.ID, live.ID)
	t.fails(errOf(t.client.FindServer(t.ctx, t.labels())), stackit.ErrAmbiguous)

	// Both servers have this name and this identity.
	teardown := stackit.Teardown{ServerID: orphan.ID, Name: orphanSpec.Name, Identity: t.labels()}
	writes := t.writesOf(func() {
		t.eventually("the teardown is done", func() bool { return must(t.client.AdvanceServerTeardown(t.ctx, teardown)).Done })
	})
	assert.Equal(t, []string{"DeleteServer"}, withoutBootVolume(writes))
	t.writesNothing(func() { assert.True(t, must(t.client.AdvanceServerTeardown(t.ctx, teardown)).Done) })
	assert.False(t, servers.exists(t, orphan.ID))
	assert.NotEqual(t, stackit.ServerStatusDeleting, servers.read(t, live.ID).Status)
}

// teardownMigrated stands in for OpenStack with resources that share one name
// and lack the identity. The name holds the run's ID, so nothing else has it.
func teardownMigrated(t *scope) {
	t.reserveServers(1)
	nic := nics.ready(t, "machine")
	volume := volumes.ready(t, "machine")
	bystander := nics.ready(t, "bystander")
	spec := t.serverSpec("machine")
	teardown := stackit.Teardown{Name: spec.Name, NetworkID: spec.NetworkID, Identity: stackit.Labels{"kubernetes.io/machine": spec.Name}}
	spec.NetworkID = ""
	spec.NICIDs = []string{nic.ID}
	server := servers.create(t, spec)
	servers.awaitListed(t, stackit.Filter{Name: spec.Name}, server.ID)

	t.writesNothing(func() { t.tearDown(teardown) })
	teardown.Migrated = true
	t.tearDown(teardown)
	assert.False(t, servers.exists(t, server.ID))
	assert.False(t, nics.exists(t, nic.ID))
	assert.False(t, volumes.exists(t, volume.ID))
	assert.True(t, nics.exists(t, bystander.ID))
}

func teardownWithoutServer(t *scope) {
	nic := nics.ready(t, "machine")
	teardown := stackit.Teardown{Identity: t.identity("machine")}
	t.writesNothing(func() { t.tearDown(teardown) })
	teardown.NetworkID = nic.NetworkID
	t.tearDown(teardown)
	assert.False(t, nics.exists(t, nic.ID))
}

func teardownBadInput(t *scope) {
	t.writesNothing(func() {
		t.fails(t.client.TeardownServer(t.ctx, stackit.Teardown{Name: t.named("machine")}), stackit.ErrInvalid)
		t.fails(errOf(t.client.AdvanceServerTeardown(t.ctx, stackit.Teardown{ServerID: unusedID(), Migrated: true})), stackit.ErrInvalid)
	})
}
