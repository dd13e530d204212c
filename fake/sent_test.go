package fake_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestServerSpecIsWhatTheCreateAskedFor(t *testing.T) {
	cloud := fake.New(fake.Options{})
	network, volume := cloud.SeedNetwork(stackit.NetworkSpec{}).ID, func() string { return cloud.SeedVolume(stackit.VolumeSpec{ImageID: fake.ImageID}).ID }
	for name, want := range map[string]stackit.ServerSpec{
		"ephemeral": {ImageID: fake.ImageID, NetworkID: network, BootVolume: stackit.BootVolume{Ephemeral: true}},
		"existing": {
			NICIDs: []string{cloud.SeedNIC(stackit.NICSpec{NetworkID: network}).ID}, VolumeIDs: []string{volume()},
			BootVolume: stackit.BootVolume{VolumeID: volume(), DeleteWithServer: new(false)},
		},
		"full": {
			ImageID: fake.ImageID, NetworkID: network, Zone: "eu01-2", AffinityGroupID: fake.ImageID,
			BootVolume:     stackit.BootVolume{SizeGB: 50, PerformanceClass: "storage_premium_perf4", DeleteWithServer: new(true)},
			SecurityGroups: []string{cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "ssh"}).Name},
			UserData:       []byte("#cloud-config"), ConfigDrive: true, KeyPairName: "admin", ProvisionAgent: new(false),
			ServiceAccountMails: []string{"a@sa.example"}, Metadata: map[string]any{"rack": "r1"},
		},
	} {
		want.Name, want.MachineType = name, fake.MachineType
		spec := want
		spec.Identity, want.Labels = stackit.Labels{"name": name}, stackit.Labels{"name": name}
		server, _, err := cloud.Client().EnsureServer(t.Context(), spec)
		require.NoError(t, err)
		spec.Labels = stackit.Labels{"added": "later"}
		_, _, err = cloud.Client().EnsureServer(t.Context(), spec)
		require.NoError(t, err)

		got, err := cloud.ServerSpec(server.ID)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
	_, err := cloud.ServerSpec(fake.ImageID)
	assert.ErrorContains(t, err, "ServerSpec")
}

func TestBodiesAreKeptApartAndBounded(t *testing.T) {
	cloud := fake.New(fake.Options{RequireAuth: true})
	cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Skip: 1, Effect: fake.APIError(http.StatusBadRequest, "")})
	spec, client := workerSpec(cloud), cloud.Client()
	spec.UserData = bytes.Repeat([]byte("secret"), 8000)
	create := func(i int) {
		spec.Identity = stackit.Labels{"n": fmt.Sprint("server", i)}
		_, _, err := client.EnsureServer(t.Context(), spec)
		assert.Equal(t, i == 0, err == nil)
	}
	create(0)
	encoded := base64.StdEncoding.EncodeToString([]byte("secretsecret"))
	require.Len(t, cloud.Bodies(), 1, "the token request is left out")
	assert.Contains(t, string(cloud.Bodies(fake.OpCreateServer)[0]), encoded)
	assert.Empty(t, cloud.Bodies(fake.OpCreateNetwork))
	assert.NotContains(t, fmt.Sprintf("%s %#v", cloud.Dump(), cloud.Calls()), encoded)

	for i := 1; i < 300; i++ {
		create(i)
	}
	bodies := cloud.Bodies()
	assert.InDelta(t, 16<<20-40_000, len(bytes.Join(bodies, nil)), 40_000)
	assert.Contains(t, string(bodies[len(bodies)-1]), "server299", "a refused request counts")
	cloud.ClearCalls()
	assert.Empty(t, cloud.Bodies())
}
