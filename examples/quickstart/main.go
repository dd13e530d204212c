// Quickstart is the program in the README. It creates a server in the project that the
// environment names, which costs money unless that is a fake's.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/stackit-machinery/machinery/stackit"
)

type machine struct{ name, machineType, imageID, networkID, address string }

// create can be repeated after any failure, and makes one server.
func create(ctx context.Context, client *stackit.Client, m *machine) error {
	identity := stackit.Labels{"kubernetes.io/machine": m.name}
	server, _, err := client.ProvisionServer(ctx, stackit.ServerSpec{
		Name: m.name, Identity: identity, MachineType: m.machineType, ImageID: m.imageID, NetworkID: m.networkID,
	})
	if errors.Is(err, stackit.ErrServerFailed) {
		failed, findErr := client.FindServer(ctx, identity)
		if findErr == nil && failed.Err() != nil && failed.LaunchedAt.IsZero() { // it never ran, so it holds no data
			err = errors.Join(err, client.DeleteServer(ctx, failed.ID))
		}
	}
	if err != nil {
		return err // requeue if stackit.IsRetryable(err)
	}
	nic, _ := server.NICIn(m.networkID)
	m.address = nic.IPv4.String()
	return nil
}

func main() {
	client, err := stackit.NewFromEnv() // STACKIT_PROJECT_ID, STACKIT_REGION and a key
	if err != nil {
		log.Fatal(err)
	}
	m := &machine{name: "worker-1", machineType: "c2i.2", imageID: os.Getenv("IMAGE_ID"), networkID: os.Getenv("NETWORK_ID")}
	if err := create(context.Background(), client, m); err != nil {
		log.Fatal(err)
	}
	fmt.Println(m.address)
}
