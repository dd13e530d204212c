package fake_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func Example() {
	cloud := fake.New(fake.Options{})
	client := cloud.Client()
	spec := stackit.ServerSpec{
		Name:        "worker-1",
		Identity:    stackit.Labels{"machine": "worker-1"},
		MachineType: fake.MachineType,
		ImageID:     fake.ImageID,
		NetworkID:   cloud.SeedNetwork(stackit.NetworkSpec{Name: "nodes"}).ID,
	}

	for range 2 {
		cloud.ClearCalls()
		if _, _, err := client.EnsureServer(context.Background(), spec); err != nil {
			log.Fatal(err)
		}
		fmt.Println("servers:", len(cloud.Servers()), "writes:", len(cloud.Writes()))
	}
	// Output:
	// servers: 1 writes: 1
	// servers: 1 writes: 0
}

// The cloud creates the network, and the reply is lost.
func ExampleCloud_Inject() {
	cloud := fake.New(fake.Options{})
	cloud.Inject(fake.Fault{Op: fake.OpCreateNetwork, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})

	spec := stackit.NetworkSpec{Name: "nodes", Identity: stackit.Labels{"cluster": "demo"}}
	_, _, err := cloud.Client().EnsureNetwork(context.Background(), spec)

	create := cloud.Writes()[0]
	fmt.Println("status:", create.Status, "committed:", create.Committed)
	fmt.Println("error:", err, "networks:", len(cloud.Networks()))
	// Output:
	// status: 0 committed: true
	// error: <nil> networks: 1
}

func ExampleCloud_Advance() {
	cloud := fake.New(fake.Options{DeleteTime: time.Minute})
	server := cloud.SeedServer(stackit.ServerSpec{NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID})
	if err := cloud.Client().DeleteServer(context.Background(), server.ID); err != nil {
		log.Fatal(err)
	}

	fmt.Println(cloud.Servers()[0].Status)
	cloud.Advance(time.Minute)
	fmt.Println(len(cloud.Servers()), "left")
	// Output:
	// DELETING
	// 0 left
}

// Someone else deletes a server just as the client asks about it.
func ExampleCloud_BeforeCall() {
	cloud := fake.New(fake.Options{})
	server := cloud.SeedServer(stackit.ServerSpec{NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID})
	cloud.BeforeCall(func(call fake.Call) {
		if call.Op == fake.OpGetServer {
			fmt.Println("remove:", cloud.Remove(call.Resource))
		}
	})

	_, err := cloud.Client().GetServer(context.Background(), server.ID)
	fmt.Println("not found:", errors.Is(err, stackit.ErrServerNotFound))
	// Output:
	// remove: <nil>
	// not found: true
}

func ExampleCloud_AllowOnly() {
	cloud := fake.New(fake.Options{})
	cloud.AllowOnly(fake.OpListServers, fake.OpGetServer)

	_, err := cloud.Client().ListZones(context.Background())
	fmt.Println(errors.Is(err, stackit.ErrForbidden))
	// Output: true
}

func ExampleProject_SeedMigratedMachine() {
	cloud := fake.New(fake.Options{})
	machine := cloud.SeedMigratedMachine("worker-1", cloud.SeedNetwork(stackit.NetworkSpec{}).ID)

	if err := cloud.Client().DeleteServer(context.Background(), machine.Server.ID); err != nil {
		log.Fatal(err)
	}
	fmt.Println("left behind:", len(cloud.NICs()), "NIC and", len(cloud.Volumes()), "volume")
	// Output: left behind: 1 NIC and 1 volume
}
