package conformance

import (
	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/stackit"
)

func volumeCases() []testCase {
	return []testCase{
		{name: "volume/is_as_specified", run: volumeAsSpecified},
		{name: "volume/attached_is_in_use", run: volumeInUse},
		{name: "volume/is_attached_grown_and_detached", run: volumeAttached},
	}
}

func volumeAsSpecified(t *scope) {
	spec := volumes.spec(t, t.fields("data"))
	spec.SizeGB = 2
	volume := volumes.await(t, volumes.create(t, spec))
	assert.True(t, volume.Ready())
	assert.NoError(t, volume.Err())
	assert.Equal(t, spec.Name, volume.Name)
	assert.Equal(t, spec.Zone, volume.Zone)
	assert.Equal(t, spec.SizeGB, volume.SizeGB)
	assert.Empty(t, volume.ServerID)

	spec.Zone = t.otherZone()
	assert.ErrorContains(t, ensureFails(t, t.client.EnsureVolume, spec, stackit.ErrSpecMismatch), "Zone")
}

func volumeInUse(t *scope) {
	server := t.sharedServer()
	assert.Equal(t, server.ID, volumes.read(t, server.BootVolumeID).ServerID)
	t.writesNothing(func() { t.fails(t.client.DeleteVolume(t.ctx, server.BootVolumeID), stackit.ErrInUse) })
}

func volumeAttached(t *scope) {
	server := t.sharedServer()
	id := volumes.ready(t, "data").ID
	shows := func(serverID string, sizeGB int) func() bool {
		return func() bool {
			v := volumes.read(t, id)
			return v.Ready() && v.ServerID == serverID && v.SizeGB == sizeGB
		}
	}
	t.converges(stackit.Updated, func() (stackit.Change, error) { return t.client.AttachVolume(t.ctx, server.ID, id) }, shows(server.ID, 1))
	t.converges(stackit.Updated, func() (stackit.Change, error) { return t.client.GrowVolume(t.ctx, id, 2) }, shows(server.ID, 2))
	t.converges(stackit.Updated, func() (stackit.Change, error) { return t.client.DetachVolume(t.ctx, server.ID, id) }, shows("", 2))
}
