// Autoscaler makes a node as an autoscaler would. It picks the smallest machine type that fits, finds
// the image by name, falls back across zones and types while they are full, and replaces a server
// that has drifted. It stores nothing, so it can be killed at any moment.
//
// It runs on the fake.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func main() {
	cloud := fake.New(fake.Options{MachineTypeCapacity: map[string]map[string]int{
		"eu01-1": {"c2i.2": 0, "g2i.2": 0},
		"eu01-2": {"c2i.2": 0},
	}})
	n := &node{
		name:      "worker-1",
		networkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
		vCPUs:     2,
		ramMiB:    4096,
		zones:     []string{"eu01-1", "eu01-2"},
	}
	for _, image := range []string{"Ubuntu 24.04", "Debian 13"} {
		n.imageName = image
		server, err := n.reconcile(context.Background(), cloud.Client())
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s runs on a %s in %s, and there is %d server\n", image, server.MachineType, server.Zone, len(cloud.Servers()))
	}
}
