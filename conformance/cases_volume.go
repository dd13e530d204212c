package conformance

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func volumeCases() []testCase {
	return []testCase{
		{name: "volume/is_as_specified", run: volumeAsSpecified},
		{name: "volume/another_size_is_a_mismatch", run: volumeMismatch},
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

func volumeMismatch(t *scope) {
	id := volumes.ready(t, "data").ID
	spec := volumes.spec(t, t.fields("data"))
	spec.SizeGB = 2
	spec.Labels = stackit.Labels{"added": "later"} // After a mismatch, not even this is written.
	t.writesNothing(func() {
		volume, _, err := t.client.EnsureVolume(t.ctx, spec)
		t.fails(err, stackit.ErrSpecMismatch)
		require.NotNil(t, volume, "the mismatch comes with the volume")
		assert.Equal(t, id, volume.ID)
		var failure *stackit.Error
		require.ErrorAs(t, err, &failure)
		assert.Equal(t, []stackit.Difference{{Field: "SizeGB", Have: "1", Want: "2"}}, failure.Differences())
	})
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
