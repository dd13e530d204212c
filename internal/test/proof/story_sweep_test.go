package proof

import (
	"context"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var everyKind = []stackit.ResourceKind{
	stackit.KindLoadBalancer, stackit.KindServer, stackit.KindNIC, stackit.KindPublicIP,
	stackit.KindVolume, stackit.KindSecurityGroup, stackit.KindNetwork,
}

// A keepable is a resource that a keep list can name.
type keepable struct {
	id, name string
	// server, if set, holds the resource, and stays with it.
	server string
}

// An estate is a cluster to sweep.
type estate struct {
	network, group, server string
	keepables              []keepable
}

// sweepStory sweeps a cluster: all of it, or with a keep list, beside a stranger,
// by age while a server is being created, or only some kinds.
func sweepStory(a *actor) func() {
	e := a.seedEstate()
	spec := stackit.SweepSpec{Labels: a.cluster}
	switch a.IntN(7) {
	case 0:
		return func() {
			if a.oneIn(2) {
				// A server whose create has just been sent, with whatever result, must go too.
				_ = a.once(a.createInEstate(e))
			}
			if a.oneIn(2) {
				a.retry(advanceSweep(spec))
			}
			a.retry(func(ctx context.Context, c *stackit.Client) error {
				plan, err := c.Sweep(ctx, spec)
				if err == nil && len(plan.Spare) > 0 {
					return errNotDone // It could not judge something, and said so.
				}
				return err
			})
			for _, kind := range everyKind {
				a.referee.AllGone(kind, a.cluster)
			}
		}
	case 1:
		a.seedLodger(e)
		return func() { a.retry(allowing(stackit.ErrInUse, a.sweep(spec))) }
	case 2:
		spec.MinAge = 2 * retryLimit
		return func() {
			time.Sleep(2 * spec.MinAge)
			if a.oneIn(2) {
				a.inject(fake.Fault{Op: fake.OpCreateServer, Resource: a.name + "-young", Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
			}
			_ = a.once(a.createInEstate(e))
			for _, server := range a.cloud.Servers() {
				if server.Name == a.name+"-young" {
					a.referee.Keep(server.ID)
				}
			}
			a.retry(a.sweep(spec))
		}
	case 3:
		for _, i := range a.Perm(len(everyKind))[:1+a.IntN(4)] {
			spec.Kinds = append(spec.Kinds, everyKind[i])
		}
		if !slices.Contains(spec.Kinds, stackit.KindServer) {
			a.referee.Keep(e.server)
		}
		if !slices.Contains(spec.Kinds, stackit.KindSecurityGroup) {
			a.referee.Keep(e.group)
		}
		// What is of another kind may hold what is to go.
		return func() { a.retry(allowing(stackit.ErrInUse, a.sweep(spec))) }
	}
	for range pick(a.dice, 1, 1, 2) {
		k := pick(a.dice, e.keepables...)
		spec.Keep = append(spec.Keep, pick(a.dice, k.id, k.name))
		a.referee.Keep(k.id, k.server)
	}
	return func() {
		switch a.IntN(4) {
		case 0:
			// If this passed for an empty list, a kept load balancer would lose its targets.
			a.inject(fake.Fault{Op: fake.OpListLoadBalancers, Count: 1, Effect: fake.APIError(200, "")})
		case 1:
			a.retry(func(ctx context.Context, c *stackit.Client) error { return errOf(c.PlanSweep(ctx, spec)) })
		case 2:
			a.retry(advanceSweep(spec))
		}
		a.retry(a.sweep(spec))
	}
}

// sweep returns a flow that sweeps, and checks that what the plan deletes is gone.
func (a *actor) sweep(spec stackit.SweepSpec) flow {
	return func(ctx context.Context, c *stackit.Client) error {
		plan, err := c.Sweep(ctx, spec)
		if plan != nil && *trace {
			a.note("%+v\n%s", spec, plan)
		}
		if err != nil {
			return err
		}
		var ids []string
		for _, item := range plan.Delete {
			ids = append(ids, item.ID)
		}
		a.referee.Gone(ids...)
		return nil
	}
}

func advanceSweep(spec stackit.SweepSpec) flow {
	return func(ctx context.Context, c *stackit.Client) error {
		progress, err := c.AdvanceSweep(ctx, spec)
		if err == nil && !progress.Done {
			return errNotDone
		}
		return err
	}
}

func (a *actor) createInEstate(e estate) flow {
	spec := a.machineSpec(a.name+"-young", e.network)
	spec.SecurityGroups = []string{e.group}
	return func(ctx context.Context, c *stackit.Client) error { return errOf(c.EnsureServer(ctx, spec)) }
}

// seedEstate seeds a cluster around one server, which may be booting or failed.
// The server's NIC and boot volume may lack the cluster's labels.
func (a *actor) seedEstate() estate {
	group := a.cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: a.name + "-group", Labels: a.cluster})
	e := estate{network: a.seedNetwork("10.2.0.0/24", a.cluster), group: group.ID}
	disk := a.cloud.SeedVolume(stackit.VolumeSpec{Name: a.name + "-disk", Labels: pick(a.dice, a.cluster, nil), Zone: zone})
	// An unlabelled NIC would hold the cluster's network and group for ever.
	nicSpec := stackit.NICSpec{Name: a.name + "-nic", Labels: a.cluster, NetworkID: e.network, SecurityGroupIDs: []string{e.group}}
	if a.oneIn(3) {
		nicSpec = stackit.NICSpec{Name: nicSpec.Name, NetworkID: a.seedNetwork("10.3.0.0/24", nil)}
	}
	nic := a.cloud.SeedNIC(nicSpec)

	spec := onNIC(a.machineSpec(a.name, ""), nic.ID)
	spec.ImageID, spec.BootVolume = "", stackit.BootVolume{VolumeID: disk.ID, DeleteWithServer: new(a.oneIn(2))}
	var server string
	if a.oneIn(2) {
		server = a.cloud.SeedServer(spec).ID
	} else {
		spec.Zone = pick(a.dice, zone, zone, fullZone)
		server = a.strangerBoots(spec)
		// What another process created can be swept only once the cloud shows it.
		time.Sleep(max(a.opts.ListLag, a.opts.ReadLag))
	}
	e.server = server
	e.keepables = []keepable{{server, spec.Name, ""}, {nic.ID, nic.Name, server}, {disk.ID, disk.Name, server}, {group.ID, group.Name, ""}}

	if a.oneIn(2) {
		ip := a.cloud.SeedPublicIP(stackit.PublicIPSpec{Labels: a.cluster})
		balancer := twoPools(a.name+"-lb", nic.NetworkID, stackit.Target{Name: a.name, IP: nic.IPv4})
		balancer.Labels, balancer.StaticIP = a.cluster, ip.IP
		a.cloud.SeedLoadBalancer(balancer)
		kept := keepable{balancer.Name, balancer.Name, ""}
		e.keepables = append(e.keepables, kept, kept, keepable{ip.ID, ip.IP.String(), ""})
	}
	return e
}

// seedLodger gives a stranger a server that holds a NIC and a volume of the cluster.
func (a *actor) seedLodger(e estate) {
	nic := a.cloud.SeedNIC(stackit.NICSpec{Labels: a.cluster, NetworkID: e.network})
	volume := a.cloud.SeedVolume(stackit.VolumeSpec{Labels: a.cluster, Zone: zone})
	spec := onNIC(a.machineSpec(a.name+"-lodger", ""), nic.ID)
	spec.Labels, spec.VolumeIDs = nil, []string{volume.ID}
	a.referee.Foreign(a.strangerBoots(spec), nic.ID, volume.ID)
}
