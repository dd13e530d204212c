package main

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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

func newNode(_ *testing.T, cloud *fake.Cloud) *node {
	return &node{
		name: "worker-1", networkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID, imageName: "Ubuntu 24.04",
		vCPUs: 2, ramMiB: 4096, zones: []string{"eu01-1", "eu01-2"},
	}
}

func TestOnlyADriftCostsAServer(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*testing.T, *fake.Cloud, *node)
		stays  bool
	}{
		"its type is no longer listed": {func(t *testing.T, cloud *fake.Cloud, _ *node) { require.NoError(t, cloud.Remove("c2i.2")) }, true},
		"another zone comes first":     {func(_ *testing.T, _ *fake.Cloud, n *node) { n.zones = []string{"eu01-2", "eu01-1"} }, true},
		"its zone is not wanted":       {func(_ *testing.T, _ *fake.Cloud, n *node) { n.zones = []string{"eu01-2"} }, false},
		"its type is too small":        {func(_ *testing.T, _ *fake.Cloud, n *node) { n.vCPUs = 4 }, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			cloud := fake.New(fake.Options{})
			n := newNode(t, cloud)
			before, err := n.reconcile(t.Context(), cloud.Client())
			require.NoError(t, err)
			c.change(t, cloud, n)
			after, err := n.reconcile(t.Context(), cloud.Client())
			require.NoError(t, err)
			assert.Equal(t, c.stays, before.ID == after.ID, name)
		})
	}
}

func TestAFailedServerIsReplacedByTheNextCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		n := newNode(t, cloud)
		server, err := n.reconcile(t.Context(), cloud.Client())
		require.NoError(t, err)
		require.NoError(t, cloud.SetServerStatus(server.ID, stackit.ServerStatusError, "the disk is broken"))
		_, err = n.reconcile(t.Context(), cloud.Client())
		require.ErrorIs(t, err, stackit.ErrServerFailed)
		_, err = n.reconcile(t.Context(), cloud.Client())
		assert.NoError(t, err)
	})
}

func TestTwoVersionsDoNotReplaceEachOthersServerWithoutEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		n := newNode(t, cloud)
		seedOthers := func() {
			cloud.SeedServer(stackit.ServerSpec{Name: n.name, Identity: n.identity(), NetworkID: n.networkID, Zone: "eu01-3"})
		}
		seedOthers()
		cloud.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer && len(cloud.Calls(fake.OpDeleteServer)) < 10 {
				seedOthers()
			}
		})
		_, err := n.reconcile(t.Context(), cloud.Client())
		assert.ErrorIs(t, err, stackit.ErrSpecMismatch)
		assert.Len(t, cloud.Calls(fake.OpDeleteServer), 1)
	})
}

func TestAServerHasWhatItsImageNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		image := fake.CatalogueImage{ID: fake.ImageID, Name: "Ubuntu 24.04", MinDiskGB: 50, MinRAMMiB: 8192}
		cloud := fake.New(fake.Options{Catalogue: fake.Catalogue{Images: []fake.CatalogueImage{image}}})
		server, err := newNode(t, cloud).reconcile(t.Context(), cloud.Client())
		require.NoError(t, err)
		assert.Equal(t, "g2i.2", server.MachineType)
		assert.Equal(t, 50, cloud.Volumes()[0].SizeGB)
	})
}

// The smallest type is full in both zones, so the third choice is the first with room.
func TestAFallbackSurvivesEveryFault(t *testing.T) {
	faketest.Explore(t, faketest.Scenario[*node]{
		Options: &fake.Options{
			BootTime: 12 * time.Second, NoCapacityTime: 3 * time.Second, DeleteTime: 3 * time.Second, Latency: 50 * time.Millisecond,
			MachineTypeCapacity: map[string]map[string]int{"eu01-1": {"c2i.2": 0}, "eu01-2": {"c2i.2": 0}},
		},
		Seed: newNode,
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
