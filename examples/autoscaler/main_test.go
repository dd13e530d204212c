package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

func Example() {
	main()
	// Output:
	// Ubuntu 24.04 runs on a g2i.2 in eu01-2, and there is 1 server
	// Debian 13 runs on a g2i.2 in eu01-2, and there is 1 server
}

// The smallest type is full in both zones, so the third choice is the first with room.
func TestAFallbackSurvivesEveryFault(t *testing.T) {
	faketest.Explore(t, faketest.Scenario[*node]{
		Options: &fake.Options{
			BootTime: 12 * time.Second, NoCapacityTime: 3 * time.Second, DeleteTime: 3 * time.Second, Latency: 50 * time.Millisecond,
			MachineTypeCapacity: map[string]map[string]int{"eu01-1": {"c2i.2": 0}, "eu01-2": {"c2i.2": 0}},
		},
		Seed: func(_ *testing.T, cloud *fake.Cloud) *node {
			return &node{
				name: "worker-1", networkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID, imageName: "Ubuntu 24.04",
				vCPUs: 2, ramMiB: 4096, zones: []string{"eu01-1", "eu01-2"},
			}
		},
		Start: func(_ context.Context, config stackit.Config, n *node) (faketest.Step, error) {
			client, err := stackit.New(config)
			return func(ctx context.Context) (bool, error) {
				wanted := *n
				_, err := wanted.reconcile(ctx, client)
				return true, err
			}, err
		},
		Events: map[string]faketest.Event[*node]{
			"vanishes": faketest.ServerVanishes[*node]("worker-1"),
			"new-image": func(_ *fake.Cloud, n *node) bool {
				n.imageName = "Debian 13"
				return true
			},
		},
		Check: func(cloud *fake.Cloud, n *node) error {
			server := cloud.Servers()[0]
			image, err := n.findImage(context.Background(), cloud.Client())
			if err != nil {
				return err
			}
			bootedFrom := cloud.Volumes()[0].SourceID
			if server.MachineType != "g2i.2" || server.Zone != "eu01-1" || bootedFrom != image.ID {
				return fmt.Errorf("it is a %s in %s, from the image %s", server.MachineType, server.Zone, bootedFrom)
			}
			return nil
		},
		Lag:        20 * time.Second,
		RandomRuns: 10,
	})
}
