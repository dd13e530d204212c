package faketest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

func ExampleExplore() {
	// func TestCreateSurvivesEveryFault(t *testing.T)
	_ = func(t *testing.T) {
		faketest.Explore(t, faketest.Scenario[*stackit.ServerSpec]{
			Seed: func(_ *testing.T, cloud *fake.Cloud) *stackit.ServerSpec {
				return &stackit.ServerSpec{
					Name: "worker-1", Identity: stackit.Labels{"machine": "worker-1"},
					MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
				}
			},
			Start: func(_ context.Context, config stackit.Config, spec *stackit.ServerSpec) (faketest.Step, error) {
				client, err := stackit.New(config)
				return func(ctx context.Context) (bool, error) {
					server, _, err := client.EnsureServer(ctx, *spec)
					return err == nil && server.Satisfies(*spec), err
				}, err
			},
		})
	}
}

func ExampleCheckNothingLeft() {
	cloud := fake.New(fake.Options{})
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	machine := cloud.SeedMigratedMachine("worker-1", network.ID)

	// A migrated machine's NIC and volume outlive its server.
	_ = cloud.Client().DeleteServer(context.Background(), machine.Server.ID)
	fmt.Println(faketest.CheckNothingLeft(cloud.Project, network.ID) != nil)
	// Output: true
}
