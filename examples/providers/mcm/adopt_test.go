package mcm_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// createAsProvider makes the server of "worker-1" in plain HTTP, from fields that a providerSpec and
// the API share, and gives the class the same fields.
func (f *fixture) createAsProvider(fields object) {
	shared := object{
		"machineType": fake.MachineType, "imageId": nil, "availabilityZone": "eu01-1",
		"networking": object{"networkId": f.networkID}, "allowedAddresses": nil,
	}
	maps.Copy(shared, fields)
	f.setSpec(shared)

	maps.DeleteFunc(shared, func(_ string, value any) bool { return value == nil })
	shared["name"] = "worker-1"
	shared["labels"] = object{machineLabel: "worker-1", classLabel: "workers"}
	body, err := json.Marshal(shared)
	require.NoError(f, err)
	config := f.cloud.Config()
	url := config.Endpoints.IaaS + "/v2/projects/" + config.ProjectID + "/regions/eu01/servers"
	req, err := http.NewRequestWithContext(f.Context(), http.MethodPost, url, bytes.NewReader(body))
	require.NoError(f, err)
	resp, err := f.cloud.RoundTrip(req)
	require.NoError(f, err)
	require.NoError(f, resp.Body.Close())
	require.Equal(f, http.StatusCreated, resp.StatusCode)
	time.Sleep(10 * time.Minute)
	f.cloud.ClearCalls()
}

func TestWhatSTACKITsProviderMadeIsAdoptedWithoutAWrite(t *testing.T) {
	image := object{"type": "image", "id": fake.ImageID}
	forms := map[string]object{
		"an image alone":    {"imageId": fake.ImageID},
		"Gardener's usual":  {"bootVolume": object{"source": image, "size": 50, "performanceClass": "storage_premium_perf4", "deleteOnTermination": true}},
		"a kept volume":     {"bootVolume": object{"source": image, "size": 50, "deleteOnTermination": false}},
		"a source, no size": {"bootVolume": object{"source": image, "deleteOnTermination": true}},
		"a size, no source": {"imageId": fake.ImageID, "bootVolume": object{"size": 50, "deleteOnTermination": true}},
		"the other fields": {
			"imageId": fake.ImageID, "keypairName": "ops", "securityGroups": []string{"nodes"}, "affinityGroup": absentID,
			"serviceAccountMails": []string{"nodes@example.com"}, "agent": object{"provisioned": false},
			"metadata": object{"rack": 7, "team": "a"},
		},
	}
	for name, fields := range forms {
		for role, isNarrow := range map[string]bool{"the provider's role": true, "any role": false} {
			t.Run(name+" under "+role, func(t *testing.T) {
				run(t, func(f *fixture) {
					f.cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
					f.createAsProvider(fields)
					if isNarrow {
						f.cloud.AllowOnly(providerRole...)
					}
					created, err := f.create(machine(""))
					require.NoError(f, err)
					assert.Equal(f, f.providerID(f.cloud.Servers()[0]), created.ProviderID)
					assert.Empty(f, f.cloud.Writes())
				})
			})
		}
	}
}

func TestAnEditedImageOrKeyPairIsAlreadyExistsAndTheServerCanBeDeleted(t *testing.T) {
	for field, edit := range map[string]object{"ImageID": {"imageId": absentID}, "KeyPairName": {"keypairName": "new"}} {
		t.Run(field, func(t *testing.T) {
			run(t, func(f *fixture) {
				server := f.seed("worker-1")
				f.setSpec(edit)
				_, err := f.create(machine(""))
				f.requireCode(codes.AlreadyExists, err)
				assert.ErrorContains(f, err, field)
				assert.ErrorContains(f, err, server.ID)
				assert.Empty(f, f.cloud.Writes())

				require.NoError(f, f.delete(machine("")))
				assert.Empty(f, f.cloud.Servers())
			})
		})
	}
}

func TestNewMetadataIsAppliedOnlyIfTheRoleAllowsIt(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed("worker-1")
		f.setSpec(object{"metadata": object{"team": "a"}})
		_, err := f.create(machine(""))
		require.NoError(f, err)
		assert.Equal(f, object{"team": "a"}, f.cloud.Servers()[0].Metadata)

		f.cloud.AllowOnly(providerRole...)
		f.setSpec(object{"metadata": object{"team": "b"}})
		_, err = f.create(machine(""))
		require.NoError(f, err)
		assert.Equal(f, object{"team": "a"}, f.cloud.Servers()[0].Metadata)
	})
}

func TestARenamedServerIsAdoptedUnderTheProvidersRole(t *testing.T) {
	run(t, func(f *fixture) {
		f.cloud.SeedServer(stackit.ServerSpec{
			Name: "renamed", Labels: stackit.Labels{machineLabel: "worker-1", classLabel: "workers"},
			Zone: "eu01-1", NetworkID: f.networkID, BootVolume: ephemeralDisk,
		})
		f.cloud.AllowOnly(providerRole...)
		created, err := f.create(machine(""))
		require.NoError(f, err)
		assert.Equal(f, "worker-1", created.NodeName)
		assert.Equal(f, "renamed", f.cloud.Servers()[0].Name)
	})
}

func TestANewSecurityGroupIsNeverLeftOut(t *testing.T) {
	create := func(f *fixture, role ...fake.Op) (groupID string, _ error) {
		f.seed("worker-1")
		group := f.cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{})
		f.setSpec(object{"securityGroups": []string{group.ID}, "metadata": object{"team": "a"}})
		f.cloud.AllowOnly(role...)
		_, err := f.create(machine(""))
		return group.ID, err
	}
	run(t, func(f *fixture) {
		groupID, err := create(f, providerRole...)
		require.NoError(f, err)
		assert.Contains(f, f.cloud.NICs()[0].SecurityGroupIDs, groupID)
	})
	run(t, func(f *fixture) {
		_, err := create(f, fake.OpGetServer, fake.OpListServers, fake.OpListServerNICs)
		f.requireCode(codes.PermissionDenied, err)
	})
}
