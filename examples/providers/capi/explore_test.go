package capi_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/examples/providers/internal/capitest"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// runUntil runs the whole controller, with its work queue and its watch. The step only waits.
func runUntil(isDone func(*capi.StackitMachine) bool) func(context.Context, stackit.Config, *capitest.Cluster) (faketest.Step, error) {
	return func(ctx context.Context, config stackit.Config, cluster *capitest.Cluster) (faketest.Step, error) {
		context.AfterFunc(ctx, cluster.Run(&stackit.ClientCache{Base: config}, 1, nil))
		return func(context.Context) (bool, error) {
			for ctx.Err() == nil && !isDone(cluster.Machine("m")) {
				select {
				case <-time.After(10 * time.Second):
				case <-ctx.Done():
				}
			}
			return true, ctx.Err()
		}, nil
	}
}

func seedMachine(t *testing.T, cloud *fake.Cloud) *capitest.Cluster {
	cluster := capitest.NewCluster(t, cloud.Config(), cloud.SeedNetwork(stackit.NetworkSpec{}).ID, []byte("bootstrap"))
	cluster.AddMachine("m")
	return cluster
}

var furtherFaults = map[string]fake.Effect{"late": fake.LandLate(5 * time.Second), "ignored": fake.IgnoreDelete()}

func TestAMachineComesUpWhateverFails(t *testing.T) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[*capitest.Cluster]{
		Lag: time.Minute, Faults: furtherFaults, RandomRuns: 20,
		Seed:  seedMachine,
		Start: runUntil(func(m *capi.StackitMachine) bool { return m.Status.Initialization.Provisioned }),
		Check: func(cloud *fake.Cloud, cluster *capitest.Cluster) error {
			if got := cluster.Machine("m").Spec.ProviderID; got != stackit.ClusterAPIProviderID(cloud.Servers()[0].ID) {
				return fmt.Errorf("the provider ID is %q", got)
			}
			return nil
		},
	})
}

func TestAMachineGoesWhateverFails(t *testing.T) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[*capitest.Cluster]{
		Lag: time.Minute, Faults: furtherFaults, RandomRuns: 20,
		Seed: func(t *testing.T, cloud *fake.Cloud) *capitest.Cluster {
			cluster := seedMachine(t, cloud)
			stop := cluster.Run(&stackit.ClientCache{Base: cloud.Config()}, 1, nil)
			time.Sleep(5 * time.Minute)
			stop()
			cluster.DeleteMachine("m")
			return cluster
		},
		Start: runUntil(func(m *capi.StackitMachine) bool { return m == nil }),
		Check: func(cloud *fake.Cloud, _ *capitest.Cluster) error {
			return faketest.CheckNothingLeft(cloud.Project, cloud.Networks()[0].ID)
		},
	})
}
