package main

import (
	"context"
	"testing"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestCreateSurvivesEveryFault(t *testing.T) {
	faketest.Explore(t, faketest.Scenario[*machine]{
		Seed: func(_ *testing.T, cloud *fake.Cloud) *machine {
			network := cloud.SeedNetwork(stackit.NetworkSpec{})
			return &machine{name: "worker-1", machineType: fake.MachineType, imageID: fake.ImageID, networkID: network.ID}
		},
		Start: func(_ context.Context, config stackit.Config, m *machine) (faketest.Step, error) {
			client, err := stackit.New(config)
			return func(ctx context.Context) (done bool, err error) { return true, create(ctx, client, m) }, err
		},
		// The rest is optional.
		Describe: func(m *machine) string { return m.address },
		Events: map[string]faketest.Event[*machine]{
			"vanishes":   faketest.ServerVanishes[*machine]("worker-1"),
			"boot-fails": faketest.BootFails[*machine]("worker-1"),
		},
		Faults:     map[string]fake.Effect{"late": fake.LandLate(5 * time.Second)},
		Lag:        time.Minute,
		RandomRuns: 10,
	})
}
