package capi_test

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/stackit-machinery/machinery/examples/providers/internal/capitest"
	"github.com/stackit-machinery/machinery/examples/providers/internal/killtest"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// oneMachine is the machine "m".
type oneMachine struct{ cluster *capitest.Cluster }

func (o oneMachine) Run(ctx context.Context, config stackit.Config) {
	stop := o.cluster.Run(&stackit.ClientCache{Base: config}, 1, nil)
	<-ctx.Done()
	stop()
}

func (o oneMachine) ServerID() string {
	m := o.cluster.Machine("m")
	if m == nil {
		return ""
	}
	return strings.TrimPrefix(m.Spec.ProviderID, "stackit://")
}

func (o oneMachine) Delete() { o.cluster.DeleteMachine("m") }

func (o oneMachine) IsGone() bool { return o.cluster.Machine("m") == nil }

func TestKillsAndReplicasLeaveOneServerAndThenNone(t *testing.T) {
	t.Parallel()
	killtest.Explore(t, killtest.Provider{Seed: func(t *testing.T, cloud *fake.Cloud) killtest.Machine {
		cloud.AllowOnly(fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs)
		return oneMachine{seedMachine(t, cloud)}
	}})
}

// seedTwin adds a server with the identity of the machine "m".
func (f fleet) seedTwin() *stackit.Server {
	return f.cloud.SeedServer(stackit.ServerSpec{
		Name: "m", BootVolume: stackit.BootVolume{SizeGB: 50}, Zone: "eu01-1", NetworkID: f.cloud.Networks()[0].ID, ConfigDrive: true,
		Labels: stackit.Labels{
			"cluster.x-k8s.io/cluster-name": "prod", "cluster.x-k8s.io/cluster-namespace": "default", "cluster.x-k8s.io/machine-uid": "uid-of-m",
		},
	})
}

func (f fleet) assertOnlyServer(t *testing.T, id string) {
	t.Helper()
	assert.Equal(t, "stackit://"+id, f.Machine("m").Spec.ProviderID)
	require.Len(t, f.cloud.Servers(), 1)
	assert.Equal(t, id, f.cloud.Servers()[0].ID)
}

func TestATwinOfAReadyMachineIsRemoved(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(time.Hour)
		f.seedTwin()
		lift := f.cloud.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.GatewayHTML(http.StatusBadGateway)})
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(5*time.Minute))
		lift()
		assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(5*time.Minute))
		f.assertOnlyServer(t, f.serverID)
	})
}

func TestAStoredServerIsNeverTakenForATwin(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(time.Hour)
		m := f.Machine("m")
		m.Spec.ProviderID = "stackit://" + strings.ToUpper(f.serverID)
		require.NoError(t, f.Kube.Update(t.Context(), m))
		// A copy of the manifest has the same annotations, and is given a server of its own.
		other := f.cloud.SeedServer(stackit.ServerSpec{NetworkID: f.cloud.Networks()[0].ID})
		m.Name = "copy"
		m.ResourceVersion = ""
		m.Spec.ProviderID = "stackit://" + other.ID
		require.NoError(t, f.Kube.Create(t.Context(), m))

		time.Sleep(5 * time.Minute)
		assert.Empty(t, f.cloud.Calls(fake.OpDeleteServer))
	})
}

func TestAnIDThatAnotherReplicaHasJustStoredStays(t *testing.T) {
	// The reconcile that is overtaken finds the older server alone, or both as abandoned twins.
	for name, areBothListed := range map[string]bool{"it is not replaced": false, "its server is not removed": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := fake.New(fake.Realistic())
				f := fleet{Cluster: seedMachine(t, cloud), cloud: cloud}
				f.seedTwin()
				time.Sleep(time.Minute)
				var younger *stackit.Server
				if areBothListed {
					younger = f.seedTwin()
				}
				time.Sleep(time.Hour)
				var isStored atomic.Bool
				cloud.AfterCall(func(fake.Call) {
					if isStored.Swap(true) {
						return
					}
					if younger == nil {
						younger = f.seedTwin()
					}
					m := f.Machine("m")
					m.Spec.ProviderID = "stackit://" + younger.ID
					assert.NoError(t, f.Kube.Update(t.Context(), m))
				})
				defer f.Run(&stackit.ClientCache{Base: cloud.Config()}, 1, nil)()

				assert.Equal(t, clusterv1.ReadyReason, f.reasonAfter(5*time.Minute))
				f.assertOnlyServer(t, younger.ID)
			})
		})
	}
}

func TestAnOrdinaryDeletionWaitsForNothingElse(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(3 * time.Minute)
		f.cloud.ClearCalls()
		f.DeleteMachine("m")
		time.Sleep(45 * time.Second)
		assert.Nil(t, f.Machine("m"))
		for _, call := range f.cloud.Calls(fake.OpListServers) {
			assert.NotContains(t, call.Path, "uid-of-m", "only the watch lists")
		}
	})
}

func TestADeletionTakesTheTwinOfAStoredServer(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(time.Hour)
		f.DeleteMachine("m")
		f.seedTwin()
		time.Sleep(2 * time.Minute)
		assert.Nil(t, f.Machine("m"))
		assert.Empty(t, f.cloud.Servers())
	})
}

func TestReplicasThatDisagreeDoNotTakeTurnsWithoutAPause(t *testing.T) {
	runFleet(t, fake.Realistic(), func(t *testing.T, f fleet) {
		time.Sleep(time.Hour)
		// This replica's cloud lacks the server.
		elsewhere := fake.New(fake.Options{})
		var reconciles atomic.Int32
		defer f.Run(&stackit.ClientCache{Base: elsewhere.Config()}, 1, func(string) {
			if reconciles.Add(1) > 100 {
				time.Sleep(time.Second) // Otherwise virtual time would stand still.
			}
		})()
		time.Sleep(time.Minute)
		assert.Less(t, reconciles.Load(), int32(100))
	})
}
