package stackit_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/netip"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A controller that blocks, as Gardener's does, makes one call, and can repeat it.
func ExampleClient_ProvisionServer() {
	ctx, cloud := context.Background(), fake.New(fake.Options{})
	client := cloud.Client()
	spec := stackit.ServerSpec{
		Name:        "worker-1",
		Identity:    stackit.Labels{"kubernetes.io/machine": "worker-1"},
		MachineType: fake.MachineType,
		ImageID:     fake.ImageID,
		NetworkID:   cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
	}
	for range 2 {
		server, change, err := client.ProvisionServer(ctx, spec)
		if err != nil {
			log.Fatal(err)
		}
		nic, _ := server.NICIn(spec.NetworkID)
		fmt.Println(change, server.Status, nic.IPv4)
	}
	// Output:
	// created ACTIVE 10.0.0.3
	// unchanged ACTIVE 10.0.0.3
}

// A controller that requeues, as Cluster API's does, reads the state instead.
func ExampleServer_Err() {
	ctx := context.Background()
	cloud := fake.New(fake.Options{BootTime: time.Minute, ZoneCapacity: map[string]int{"eu01-1": 0}})
	client := cloud.Client()
	spec := stackit.ServerSpec{
		Name: "worker-1", Identity: stackit.Labels{"machine": "worker-1"}, Zone: "eu01-1",
		MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
	}
	for range 2 {
		server, _, err := client.EnsureServer(ctx, spec)
		switch {
		case err != nil:
			log.Fatal(err)
		case errors.Is(server.Err(), stackit.ErrNoCapacity):
			fmt.Println("try another zone")
		case !server.Ready():
			fmt.Println("requeue")
		}
		cloud.Advance(time.Minute)
	}
	// Output:
	// requeue
	// try another zone
}

func ExampleClient_FindServer() {
	client := fake.New(fake.Options{}).Client()
	_, err := client.FindServer(context.Background(), stackit.Labels{"machine": "worker-1"})
	fmt.Println(err)
	fmt.Println(errors.Is(err, stackit.ErrServerNotFound), stackit.IsRetryable(err))
	// Output:
	// stackit: FindServer server machine=worker-1: server not found
	// true false
}

func ExampleClient_TeardownServer() {
	cloud := fake.New(fake.Options{})
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	cloud.SeedMigratedMachine("worker-1", network.ID)

	err := cloud.Client().TeardownServer(context.Background(), stackit.Teardown{
		Name: "worker-1", Identity: stackit.Labels{"kubernetes.io/machine": "worker-1"}, NetworkID: network.ID, Migrated: true,
	})
	fmt.Println(err, len(cloud.Servers()), len(cloud.NICs()), len(cloud.Volumes()))
	// Output: <nil> 0 0 0
}

func ExampleClient_AdvanceServerTeardown() {
	cloud := fake.New(fake.Options{DeleteTime: 16 * time.Second})
	client := cloud.Client()
	server := cloud.SeedServer(stackit.ServerSpec{NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID})

	for range 3 {
		progress, err := client.AdvanceServerTeardown(context.Background(), stackit.Teardown{ServerID: server.ID})
		fmt.Println(progress.Done, err)
		cloud.Advance(10 * time.Second)
	}
	// Output:
	// false <nil>
	// false <nil>
	// true <nil>
}

func ExampleClient_EnsureAllowedAddresses() {
	cloud := fake.New(fake.Options{})
	id := cloud.SeedNIC(stackit.NICSpec{NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID}).ID
	pods, err := stackit.ParsePrefixes([]string{"100.64.0.0/16", "10.9.9.9"})
	if err != nil {
		log.Fatal(err)
	}
	nic, change, err := cloud.Client().EnsureAllowedAddresses(context.Background(), id, pods)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(change, nic.AllowedAddresses)
	// Output: updated [10.9.9.9/32 100.64.0.0/16]
}

func ExampleClient_SetTargets() {
	ctx, cloud := context.Background(), fake.New(fake.Options{})
	client := cloud.Client()
	_, _, err := client.EnsureLoadBalancer(ctx, stackit.LoadBalancerSpec{
		Name: "prod-apiserver", Identity: stackit.Labels{"cluster": "prod"},
		NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
		Listeners: []stackit.Listener{{Port: 6443, Pool: "apiserver"}},
		Pools:     []stackit.TargetPool{{Name: "apiserver", Port: 6443}},
	})
	if err != nil {
		log.Fatal(err)
	}
	pool := stackit.PoolRef{LoadBalancer: "prod-apiserver", Pool: "apiserver"}
	set := stackit.TargetSet{Targets: []stackit.Target{{Name: "control-0", IP: netip.MustParseAddr("10.0.0.5")}}}
	fmt.Println(client.SetTargets(ctx, pool, set))
	fmt.Println(client.SetTargets(ctx, pool, set))
	fmt.Println(client.SetTargets(ctx, pool, stackit.TargetSet{}))
	// Output:
	// updated <nil>
	// unchanged <nil>
	// unchanged stackit: SetTargets pool prod-apiserver/apiserver: a target pool cannot be empty
}

func ExampleClient_SetSecurityGroupRules() {
	ctx, client := context.Background(), fake.New(fake.Options{}).Client()
	group, _, err := client.EnsureSecurityGroup(ctx, stackit.SecurityGroupSpec{Name: "ssh", Identity: stackit.Labels{"role": "bastion"}})
	if err != nil {
		log.Fatal(err)
	}
	ssh := stackit.RuleSet{Rules: []stackit.Rule{{
		Direction: stackit.Ingress, Protocol: "tcp", Ports: stackit.PortRange{Min: 22}, Remote: netip.MustParsePrefix("192.0.2.0/24"),
	}}}
	fmt.Println(client.SetSecurityGroupRules(ctx, group.ID, ssh))
	fmt.Println(client.SetSecurityGroupRules(ctx, group.ID, ssh))
	// Output:
	// updated <nil>
	// unchanged <nil>
}

func ExampleClient_PlanSweep() {
	cloud, labels := fake.New(fake.Options{}), stackit.Labels{"cluster": "test"}
	network := cloud.SeedNetwork(stackit.NetworkSpec{Name: "nodes", Labels: labels})
	for _, name := range []string{"worker-1", "debugging"} {
		cloud.SeedServer(stackit.ServerSpec{Name: name, Labels: labels, NetworkID: network.ID})
	}
	plan, err := cloud.Client().PlanSweep(context.Background(), stackit.SweepSpec{Labels: labels, Keep: []string{"debugging"}})
	if err != nil {
		log.Fatal(err)
	}
	for _, item := range plan.Delete {
		fmt.Println("delete", item.Name)
	}
	for _, item := range plan.Spare {
		fmt.Printf("spare %s: %s\n", item.Name, item.Reason)
	}
	// Output:
	// delete worker-1
	// spare debugging: on the keep list
	// spare nodes: used by server debugging
}

func ExampleClientCache() {
	cloud := fake.New(fake.Options{RequireAuth: true})
	config := cloud.Config()
	cache := &stackit.ClientCache{Base: config}

	secret := map[string][]byte{"project-id": []byte(config.ProjectID + "\n"), "serviceaccount.json": cloud.IssueKey()}
	for range 3 { // reconciles
		client, err := cache.Get(string(secret["project-id"]), "eu01", secret["serviceaccount.json"])
		if err == nil {
			_, err = client.ListZones(context.Background())
		}
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println("token requests:", len(cloud.Calls(fake.OpCreateToken)))
	// Output: token requests: 1
}

func ExampleParseProviderID() {
	stored, err := stackit.ParseProviderID("openstack://RegionOne/7f9c1b0e-52d4-4c57-9d1a-3b6e8a2f4c10")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(stored.Region(), stackit.ClusterAPIProviderID(stored.ServerID()))
	// Output: eu01 stackit://7f9c1b0e-52d4-4c57-9d1a-3b6e8a2f4c10
}

// A controller runs one watch for its fleet, and queues a machine when its server changes.
func ExampleClient_WatchServers() {
	cloud := fake.New(fake.Options{Speed: 1000})
	fleet := stackit.Labels{"cluster": "prod"}
	cloud.SeedServer(stackit.ServerSpec{Name: "worker-1", Labels: fleet, NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID})

	for event, err := range cloud.Client().WatchServers(context.Background(), stackit.WatchSpec{Labels: fleet}) {
		if err != nil {
			log.Print(err) // The watch goes on.
			continue
		}
		fmt.Println(event.Server.Name, event.Server.Status, event.Deleted)
		if event.Deleted {
			break
		}
		_ = cloud.Remove(event.Server.ID) // Someone deletes it.
	}
	// Output:
	// worker-1 ACTIVE false
	// worker-1 ACTIVE true
}
