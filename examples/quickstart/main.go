// Quickstart is the program in the README.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func main() {
	cloud := fake.New(fake.Options{})
	client := cloud.Client() // in production: stackit.NewFromEnv()
	// The cloud will make the server, and the reply will be lost.
	cloud.Inject(fake.Fault{Op: fake.OpCreateServer, AfterCommit: true, Effect: fake.ConnReset()})

	spec := stackit.ServerSpec{
		Name: "worker-1", Identity: stackit.Labels{"kubernetes.io/machine": "worker-1"},
		MachineType: fake.MachineType, ImageID: fake.ImageID,
		NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
	}
	for range 2 {
		server, change, err := client.EnsureServer(context.Background(), spec)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(change, server.Name, len(cloud.Servers())) // created worker-1 1, then unchanged worker-1 1
	}
}
