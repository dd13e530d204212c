package capi_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const otherImageID = "99999999-9999-4999-8999-999999999999"

// adopt starts a controller whose machine "m" has no provider ID, and a server as STACKIT's
// provider makes it from the image.
func adopt(t *testing.T, imageID string, test func(*testing.T, fleet)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Realistic())
		cluster := seedMachine(t, cloud)
		server := cloud.SeedServer(stackit.ServerSpec{
			Name: "m", ImageID: imageID, BootVolume: stackit.BootVolume{SizeGB: 50},
			Zone: "eu01-1", NetworkID: cloud.Networks()[0].ID, ConfigDrive: true,
			Labels: stackit.Labels{
				"cluster.x-k8s.io/cluster-name": "prod", "cluster.x-k8s.io/cluster-namespace": "default",
				"cluster.x-k8s.io/machine-name": "m", "cluster.x-k8s.io/machine-uid": "uid-of-m",
				"cluster.x-k8s.io/managed-by": "cluster-api-provider-stackit",
			},
		})
		defer cluster.Run(&stackit.ClientCache{Base: cloud.Config()}, 1, nil)()
		test(t, fleet{Cluster: cluster, cloud: cloud, serverID: server.ID})
	})
}

func (f fleet) assertServerIsRecorded(t *testing.T) {
	t.Helper()
	m := f.Machine("m")
	assert.Equal(t, "stackit://"+f.serverID, m.Spec.ProviderID)
	want := clusterv1.MachineAddress{Type: clusterv1.MachineInternalIP, Address: f.cloud.NICs()[0].IPv4.String()}
	assert.Equal(t, []clusterv1.MachineAddress{want}, m.Status.Addresses)
	assert.True(t, m.Status.Initialization.Provisioned)
	assert.Empty(t, f.cloud.Writes())
}

func TestWhatSTACKITsProviderMadeIsAdoptedWithoutAWrite(t *testing.T) {
	adopt(t, fake.ImageID, func(t *testing.T, f fleet) {
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(time.Minute))
		assert.False(t, conditions.Has(f.Machine("m"), capi.SpecMatchedCondition))
		f.assertServerIsRecorded(t)
	})
}

func TestAMismatchShowsUntilTheSpecIsMended(t *testing.T) {
	adopt(t, otherImageID, func(t *testing.T, f fleet) {
		assert.Equal(t, "SpecMismatch", f.reasonAfter(time.Minute))
		assert.Contains(t, conditions.GetMessage(f.Machine("m"), capi.SpecMatchedCondition), "ImageID is "+otherImageID)
		f.assertServerIsRecorded(t)

		lift := f.cloud.Inject(fake.Fault{Effect: fake.APIError(http.StatusServiceUnavailable, "")})
		assert.Equal(t, "Retrying", f.reasonAfter(time.Hour))
		lift()
		assert.Equal(t, "SpecMismatch", f.reasonAfter(time.Hour), "an outage does not make it forget")
		f.assertServerIsRecorded(t)

		m := f.Machine("m")
		m.Spec.ImageID = otherImageID
		require.NoError(t, f.Kube.Update(t.Context(), m))
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(time.Hour))
		assert.False(t, conditions.Has(f.Machine("m"), capi.SpecMatchedCondition))
		f.assertServerIsRecorded(t)

		require.NoError(t, f.cloud.Remove(f.serverID))
		assert.Equal(t, "Gone", f.reasonAfter(time.Minute))
	})
}

func TestAMachineWithAMismatchCanBeDeleted(t *testing.T) {
	adopt(t, otherImageID, func(t *testing.T, f fleet) {
		require.Equal(t, "SpecMismatch", f.reasonAfter(time.Minute))
		f.DeleteMachine("m")
		time.Sleep(5 * time.Minute)
		assert.Nil(t, f.Machine("m"))
		assert.Empty(t, f.cloud.Servers())
	})
}
