// Consumer is a small reconciler in a module outside this one.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// reconcile returns the machine's provider ID once its server is ready.
func reconcile(ctx context.Context, servers stackit.Servers, name, networkID string) (string, error) {
	server, _, err := servers.EnsureServer(ctx, stackit.ServerSpec{
		Name: name, Identity: stackit.Labels{"example.com/machine": name},
		MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: networkID,
	})
	if err != nil {
		return "", err
	}
	if !server.Ready() {
		return "", server.Err()
	}
	return stackit.ClusterAPIProviderID(server.ID), nil
}

func main() {
	cloud := fake.New(fake.Options{})
	id, err := reconcile(context.Background(), cloud.Client(), "worker-1", cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(id)
}
