package capi_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"

	"github.com/stackit-machinery/machinery/examples/providers/internal/capitest"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A fleet is a running controller with the machine "m", whose server has just been created.
type fleet struct {
	*capitest.Cluster
	cloud    *fake.Cloud
	serverID string
}

func runFleet(t *testing.T, opts fake.Options, test func(*testing.T, fleet)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(opts)
		cluster := capitest.NewCluster(t, cloud.Config(), cloud.SeedNetwork(stackit.NetworkSpec{}).ID, []byte("bootstrap"))
		defer cluster.Run(&stackit.ClientCache{Base: cloud.Config()}, 1, nil)()
		cluster.AddMachine("m")
		time.Sleep(time.Second)
		test(t, fleet{cluster, cloud, cloud.Servers()[0].ID})
	})
}

func (f fleet) reasonAfter(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	return conditions.GetReason(f.Machine("m"), clusterv1.ReadyCondition)
}

func TestAServerThatFailsLaterIsNoticed(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(time.Hour))
		require.NoError(t, f.cloud.SetServerStatus(f.serverID, stackit.ServerStatusError, "the host has failed"))
		assert.Equal(t, "Failed", f.reasonAfter(30*time.Second))
		assert.Empty(t, f.cloud.Calls(fake.OpGetServer))
	})
}

func TestAServerThatVanishesBeforeItIsListedIsNoticed(t *testing.T) {
	runFleet(t, fake.Options{ListLag: time.Minute}, func(t *testing.T, f fleet) {
		require.NoError(t, f.cloud.Remove(f.serverID))
		assert.Equal(t, "Gone", f.reasonAfter(31*time.Second))
	})
}

func TestAServerThatVanishesBeforeItIsReadyIsMadeAgain(t *testing.T) {
	for _, lag := range []time.Duration{0, time.Minute} {
		runFleet(t, fake.Options{BootTime: 2 * time.Minute, ListLag: lag}, func(t *testing.T, f fleet) {
			time.Sleep(20 * time.Second)
			assert.Empty(t, f.Machine("m").Spec.ProviderID)
			require.NoError(t, f.cloud.Remove(f.serverID))
			assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(5*time.Minute))
			assert.Len(t, f.cloud.Servers(), 1)
		})
	}
}

func TestAMachineComesUpWhileTheWatchFails(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(time.Minute)
		f.cloud.Inject(fake.Fault{Op: fake.OpListServers, Effect: fake.APIError(http.StatusForbidden, "no")})
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(2*time.Minute))
	})
}

func TestAnIgnoredDeleteIsSentAgain(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(time.Hour)
		f.cloud.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.APIError(http.StatusNotFound, "")})
		f.DeleteMachine("m")
		time.Sleep(2 * time.Minute)
		assert.Nil(t, f.Machine("m"))
		assert.Empty(t, f.cloud.Servers())
	})
}

func TestTheWatchFollowsARotatedKey(t *testing.T) {
	opts := fake.Realistic()
	opts.RequireAuth = true
	runFleet(t, opts, func(t *testing.T, f fleet) {
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(time.Hour))
		var secret corev1.Secret
		require.NoError(t, f.Kube.Get(t.Context(), capitest.Key("cloud"), &secret))
		require.NoError(t, f.cloud.RevokeKey(secret.Data["serviceaccount.json"]))
		f.cloud.RevokeTokens()
		secret.Data["serviceaccount.json"] = f.cloud.IssueKey()
		require.NoError(t, f.Kube.Update(t.Context(), &secret))

		require.NoError(t, f.cloud.Remove(f.serverID))
		assert.Equal(t, "Gone", f.reasonAfter(2*time.Minute))
	})
}

func TestAnOutageMarksNoReadyMachine(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(10 * time.Minute)
		f.cloud.Inject(fake.Fault{Effect: fake.GatewayHTML(http.StatusBadGateway)})
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(time.Hour))
		assert.Empty(t, f.cloud.Calls(fake.OpGetServer))
	})
}

func TestARestartDuringAnOutageMarksNoReadyMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Realistic())
		f := fleet{Cluster: capitest.NewCluster(t, cloud.Config(), cloud.SeedNetwork(stackit.NetworkSpec{}).ID, []byte("bootstrap"))}
		stop := f.Run(&stackit.ClientCache{Base: cloud.Config()}, 1, nil)
		f.AddMachine("m")
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(time.Hour))
		stop()

		cloud.Inject(fake.Fault{Effect: fake.GatewayHTML(http.StatusBadGateway)})
		defer f.Run(&stackit.ClientCache{Base: cloud.Config()}, 1, nil)()
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(10*time.Minute))
		require.NoError(t, cloud.Remove(cloud.Servers()[0].ID))
		cloud.ClearFaults()
		assert.Equal(t, "Gone", f.reasonAfter(2*time.Minute))
	})
}

func TestAMachineWaitsForAnAddressThatComesLate(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		f.cloud.Inject(fake.Fault{Op: fake.OpListServerNICs, Count: 10, Effect: fake.GatewayHTML(http.StatusBadGateway)})
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(10*time.Minute))
	})
}

func TestAServerThatLosesTheClustersLabelsIsStillFollowed(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(10 * time.Minute)
		_, _, err := f.cloud.Client().EnsureServer(t.Context(), stackit.ServerSpec{
			Name: "m", Identity: stackit.Labels{"cluster.x-k8s.io/machine-name": "m"}, Labels: stackit.Labels{"cluster.x-k8s.io/cluster-name": "other"},
			MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: f.cloud.Networks()[0].ID,
		})
		require.NoError(t, err)
		time.Sleep(time.Minute)
		require.NoError(t, f.cloud.Remove(f.serverID))
		assert.Equal(t, "Gone", f.reasonAfter(30*time.Second))
	})
}

// A restore from a backup can make a second StackitMachine with the same provider ID.
func TestTheWatchOutlivesACopyOfAMachine(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(10 * time.Minute)
		twin := f.Machine("m")
		twin.Name, twin.ResourceVersion, twin.UID = "twin", "", ""
		require.NoError(t, f.Kube.Create(t.Context(), twin))
		time.Sleep(time.Minute)
		twin = f.Machine("twin")
		twin.Finalizers = nil
		require.NoError(t, f.Kube.Update(t.Context(), twin))
		f.DeleteMachine("twin")
		time.Sleep(time.Minute)
		require.NoError(t, f.cloud.Remove(f.serverID))
		assert.Equal(t, "Gone", f.reasonAfter(30*time.Second))
	})
}

func TestAnotherClientDoesNotRestartAWatchThatWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		cluster := capitest.NewCluster(t, cloud.Config(), cloud.SeedNetwork(stackit.NetworkSpec{}).ID, []byte("bootstrap"))
		clients := &stackit.ClientCache{Base: cloud.Config(), Size: 1}
		reconciles := 0
		defer cluster.Run(clients, 1, func(string) {
			if reconciles++; reconciles < 1000 {
				_, err := clients.Get(cloud.Config().ProjectID, "eu02", nil) // It evicts the cluster's.
				assert.NoError(t, err)
			}
		})()
		cluster.AddMachine("m")
		cluster.AddMachine("n")
		time.Sleep(time.Minute)
		assert.Less(t, reconciles, 50)
	})
}
