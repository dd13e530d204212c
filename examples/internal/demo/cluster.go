package demo

import (
	"context"
	"net/netip"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/stackit-machinery/machinery/stackit"
)

var podCIDR = netip.MustParsePrefix("100.64.0.0/16")

// A Cluster is the machines that a Kubernetes cluster is to have.
type Cluster struct {
	*Demo
	ControlPlane, Workers []string
	// NetworkID is known after the first Reconcile.
	NetworkID string
}

func (c *Cluster) pool() stackit.PoolRef {
	return stackit.PoolRef{LoadBalancer: c.Name + "-apiserver", Pool: "apiserver"}
}

// Reconcile makes whatever is missing. It can be repeated at any point.
func (c *Cluster) Reconcile(ctx context.Context) error {
	network, change, err := c.Client.EnsureNetwork(ctx, stackit.NetworkSpec{
		Name: c.Name, Identity: c.Identity("network"), PrefixLength: 24,
	})
	if err != nil {
		return err
	}
	network, err = c.Client.WaitNetworkReady(ctx, network.ID)
	if err != nil {
		return err
	}
	c.NetworkID = network.ID
	c.Report(change, "network %v", network.Prefixes)

	pool := c.pool()
	_, change, err = c.Client.EnsureLoadBalancer(ctx, stackit.LoadBalancerSpec{
		Name: pool.LoadBalancer, Identity: c.Identity("apiserver"), NetworkID: network.ID,
		Listeners: []stackit.Listener{{Name: pool.Pool, Port: 6443, Pool: pool.Pool}},
		Pools:     []stackit.TargetPool{{Name: pool.Pool, Port: 6443}},
	})
	if err != nil {
		return err
	}
	c.Report(change, "load balancer %s", pool.LoadBalancer)

	names := slices.Concat(c.ControlPlane, c.Workers)
	nodes := make([]stackit.Target, len(names))
	changes := make([]stackit.Change, len(names))
	var machines errgroup.Group
	for i, name := range names {
		machines.Go(func() error {
			spec := c.ServerSpec(name)
			spec.AllowedAddresses = []netip.Prefix{podCIDR}
			server, change, err := c.Client.ProvisionServer(ctx, spec)
			if err == nil {
				nic, _ := server.NICIn(network.ID) // A provisioned server has it.
				nodes[i] = stackit.Target{Name: name, IP: nic.IPv4}
				changes[i] = change
			}
			return err
		})
	}
	if err := machines.Wait(); err != nil {
		return err
	}
	for i, node := range nodes {
		c.Report(changes[i], "server %s at %s", node.Name, node.IP)
	}

	change, err = c.Client.SetTargets(ctx, pool, stackit.TargetSet{Targets: nodes[:len(c.ControlPlane)]})
	if err != nil {
		return err
	}
	c.Report(change, "pool %v", c.ControlPlane)
	return nil
}

// ServerSpec describes a server in the cluster's network.
func (c *Cluster) ServerSpec(name string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: name, Identity: c.Identity(name), NetworkID: c.NetworkID,
		MachineType: c.MachineType, ImageID: c.ImageID, Zone: c.Zone,
		BootVolume: stackit.BootVolume{SizeGB: 50},
	}
}

// Remove tears machines down, taking them out of the pool first.
func (c *Cluster) Remove(ctx context.Context, names ...string) error {
	var machines errgroup.Group
	for _, name := range names {
		machines.Go(func() error {
			return c.Client.TeardownServer(ctx, stackit.Teardown{
				Identity: c.Identity(name), NetworkID: c.NetworkID, Pools: []stackit.PoolRef{c.pool()},
			})
		})
	}
	if err := machines.Wait(); err != nil {
		return err
	}
	c.Printf("  deleted    servers %v", names)
	return nil
}

// PrintPool prints the API server pool as the cloud has it.
func (c *Cluster) PrintPool(ctx context.Context) error {
	set, err := c.Client.GetTargets(ctx, c.pool())
	if err == nil {
		c.Printf("  the pool is now %v", set.Targets)
	}
	return err
}

// Sweep deletes all that is left of the run, and prints what that was.
func (c *Cluster) Sweep(ctx context.Context) error {
	plan, err := c.Client.Sweep(ctx, stackit.SweepSpec{Labels: c.Labels})
	if err != nil {
		return err
	}
	for _, item := range plan.Delete {
		c.Printf("  deleted    %s %s", item.Kind, item.Name)
	}
	return nil
}
