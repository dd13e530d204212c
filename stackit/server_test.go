package stackit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestEveryFieldOfTheSpecIsSent(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		volume := w.SeedVolume(stackit.VolumeSpec{Zone: "eu01-1"})
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		spec := w.spec("a")
		spec.BootVolume = stackit.BootVolume{SizeGB: 50, PerformanceClass: "storage_premium_perf1"}
		spec.VolumeIDs, spec.Zone, spec.AffinityGroupID = []string{volume.ID}, "eu01-1", absentID
		spec.SecurityGroups, spec.UserData, spec.ConfigDrive = []string{"nodes"}, []byte("#!"), true
		spec.KeyPairName, spec.ServiceAccountMails = "me@host", []string{"a@sa.example.com"}
		spec.ProvisionAgent, spec.Metadata = new(false), map[string]any{"k": "v"}
		body := w.recordBodies()
		w.ensure(spec, stackit.Created)
		assert.JSONEq(t, fmt.Sprintf(`{
			"name": "a", "labels": {"kubernetes.io/machine": "a", "cluster": "a"}, "machineType": %q,
			"bootVolume": {"deleteOnTermination": true, "size": 50, "performanceClass": "storage_premium_perf1",
				"source": {"type": "image", "id": %q}},
			"volumes": [%q], "availabilityZone": "eu01-1", "affinityGroup": %q, "networking": {"networkId": %q},
			"securityGroups": ["nodes"], "userData": "IyE=", "configDrive": true, "keypairName": "me@host",
			"serviceAccountMails": ["a@sa.example.com"], "agent": {"provisioned": false}, "metadata": {"k": "v"}
		}`, fake.MachineType, fake.ImageID, volume.ID, absentID, w.network), *body)
	})
}

func TestTheBootVolumeGoesOnlyIfItWasMadeForTheServer(t *testing.T) {
	type boot struct {
		existing bool
		delete   *bool
		left     int
	}
	simulateEach(t, fake.Options{}, map[string]boot{
		"new": {false, nil, 0}, "new, kept": {false, new(false), 1}, "existing": {true, nil, 1}, "existing, deleted": {true, new(true), 0},
	}, func(t *testing.T, w *world, c boot) {
		spec := w.spec("a")
		spec.BootVolume.DeleteWithServer = c.delete
		if c.existing {
			spec.ImageID, spec.BootVolume.VolumeID = "", w.SeedVolume(stackit.VolumeSpec{ImageID: fake.ImageID}).ID
		}
		require.NoError(t, w.client.DeleteServer(w.ctx, w.ensure(spec, stackit.Created).ID))
		assert.Len(t, w.Volumes(), c.left)
	})
}

func TestEnsureAdoptsWithoutAWriteAndKeepsOthersLabels(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		seed := w.spec("a")
		seed.Labels["theirs"] = "x"
		w.SeedServer(seed)
		spec := w.spec("a")
		spec.UserData = []byte("another token")
		assert.Len(t, w.ensure(spec, stackit.Unchanged).NICs, 1)
		assert.Len(t, w.Calls(), 2, "the list, and once the boot volume for its image")
		w.ensure(spec, stackit.Unchanged)
		assert.Len(t, w.Calls(), 3)

		spec.Labels = stackit.Labels{"cluster": "b"}
		want := stackit.Labels{"kubernetes.io/machine": "a", "cluster": "b", "theirs": "x"}
		assert.Equal(t, want, w.ensure(spec, stackit.Updated).Labels)
		assert.Equal(t, want, w.Servers()[0].Labels)
	})
}

func TestEnsureReportsWhatItCannotAdopt(t *testing.T) {
	simulate(t, fake.Options{DeleteTime: time.Minute}, func(t *testing.T, w *world) {
		first := w.SeedServer(w.spec("a"))
		spec := w.spec("a")
		spec.MachineType, spec.Zone, spec.ImageID, spec.NetworkID = "g1.1", "eu01-3", absentID, absentID
		err := errOf(w.client.EnsureServer(w.ctx, spec))
		require.ErrorIs(t, err, stackit.ErrSpecMismatch)
		assert.Regexp(t, first.ID+".*MachineType.*ImageID.*Zone.*NetworkID", err.Error())

		second := w.SeedServer(w.spec("a"))
		err = errOf(w.client.EnsureServer(w.ctx, w.spec("a")))
		require.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.ErrorContains(t, err, first.ID)
		assert.ErrorContains(t, err, second.ID)

		require.NoError(t, w.client.DeleteServer(w.ctx, first.ID))
		assert.Equal(t, second.ID, w.ensure(w.spec("a"), stackit.Unchanged).ID)
		require.NoError(t, w.client.DeleteServer(w.ctx, second.ID))
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrNotReady)
		assert.Empty(t, w.Calls(fake.OpCreateServer))
	})
}

func TestEnsureByIDNeitherCreatesNorLabelsAStranger(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("old")
		spec.ID = w.SeedServer(stackit.ServerSpec{Name: "old", NetworkID: w.network}).ID
		assert.Empty(t, w.ensure(spec, stackit.Unchanged).Labels)
		require.NoError(t, w.Remove(spec.ID))
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrServerNotFound)
		assert.Empty(t, w.Writes())
	})
}

func TestAFailedServerIsReturnedAndEndsTheWait(t *testing.T) {
	simulate(t, fake.Options{BootTime: 90 * time.Second, ZoneCapacity: map[string]int{"eu01-m": 0}}, func(t *testing.T, w *world) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		var waited error
		assert.Equal(t, 90*time.Second, elapsed(func() { waited = errOf(w.client.WaitServerActive(w.ctx, id)) }))
		for _, err := range []error{waited, w.ensure(w.spec("a"), stackit.Unchanged).Err()} {
			assert.ErrorIs(t, err, stackit.ErrServerFailed)
			assert.ErrorIs(t, err, stackit.ErrNoCapacity)
			assert.ErrorContains(t, err, "No valid host")
		}
	})
}

func TestASecondEnsureCompletesTheServer(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.AllowedAddresses = prefixes("100.64.0.1/10")
		server, err := w.client.WaitServerActive(w.ctx, w.ensure(spec, stackit.Created).ID)
		require.NoError(t, err)
		assert.False(t, server.Satisfies(spec))
		assert.True(t, w.ensure(spec, stackit.Updated).Satisfies(spec))
		assert.Equal(t, prefixes("100.64.0.0/10"), w.ensure(spec, stackit.Unchanged).NICs[0].AllowedAddresses)
	})
}

func TestSuppliedNICsGetTheSpecsGroups(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs = "", []string{w.SeedNIC(stackit.NICSpec{NetworkID: w.network}).ID}
		spec.SecurityGroups = []string{"absent"}
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrMissingReference)
		spec.SecurityGroups = []string{"nodes"}
		w.ensure(spec, stackit.Created)
		assert.Contains(t, w.NICs()[0].SecurityGroupIDs, group.ID)

		spec.Identity = identity("b")
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrInUse)
	})
}

func TestNICsComeInAStableOrder(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.ServerSpec{}
		for range 5 {
			spec.NICIDs = append(spec.NICIDs, w.SeedNIC(stackit.NICSpec{NetworkID: w.network}).ID)
		}
		id := w.SeedServer(spec).ID
		got, err := w.client.GetServer(w.ctx, id)
		require.NoError(t, err)
		waited, err := w.client.WaitServerActive(w.ctx, id)
		require.NoError(t, err)
		require.Len(t, got.NICs, 5)
		assert.Equal(t, got.NICs, waited.NICs)
		assert.True(t, slices.IsSortedFunc(got.NICs, func(a, b stackit.NIC) int { return strings.Compare(a.ID, b.ID) }))
	})
}

func TestAnInstantServerComesComplete(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.AllowedAddresses = prefixes("100.64.0.0/10")
		assert.True(t, w.ensure(spec, stackit.Created).Satisfies(spec))
		w.ensure(spec, stackit.Unchanged)
		assert.False(t, (&stackit.Server{Status: stackit.ServerStatusActive}).Satisfies(w.spec("a")), "it has no NIC")
	})
}
