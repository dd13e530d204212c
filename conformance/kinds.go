package conformance

import (
	"context"
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

const (
	bootGB   = 32
	userData = "#cloud-config\n"
	poolName = "pool"
	poolPort = 6443
)

// commonFields are the fields that the specs and resources of every kind have.
type commonFields struct {
	id, name string
	// identity is set only for a spec.
	identity, labels stackit.Labels
}

// A kind is an IaaS resource R with its spec S, as the common cases need it.
type kind[S, R any] struct {
	name         string
	resourceKind stackit.ResourceKind
	errNotFound  error
	// isServer is whether it counts against the budget, and is slow to be ready.
	isServer bool
	// uncheckedDelete names the API call that Delete sends without reading first, if any.
	uncheckedDelete string

	spec   func(*scope, commonFields) S
	fields func(*R) commonFields

	ensure func(*stackit.Client, context.Context, S) (*R, stackit.Change, error)
	get    func(*stackit.Client, context.Context, string) (*R, error)
	list   func(*stackit.Client, context.Context, stackit.Filter) ([]*R, error)
	delete func(*stackit.Client, context.Context, string) error
	// waitReady and waitDeleted are nil where the change takes effect immediately.
	waitReady   func(*stackit.Client, context.Context, string) (*R, error)
	waitDeleted func(*stackit.Client, context.Context, string) error
}

var networks = kind[stackit.NetworkSpec, stackit.Network]{
	name: "network", resourceKind: stackit.KindNetwork, errNotFound: stackit.ErrNetworkNotFound, uncheckedDelete: "DeleteNetwork",
	spec: func(_ *scope, h commonFields) stackit.NetworkSpec {
		// The cloud picks the range, since a project's network area may limit it.
		return stackit.NetworkSpec{ID: h.id, Name: h.name, Identity: h.identity, Labels: h.labels, PrefixLength: 25, Routed: new(true)}
	},
	fields: func(n *stackit.Network) commonFields { return commonFields{id: n.ID, name: n.Name, labels: n.Labels} },
	ensure: (*stackit.Client).EnsureNetwork, get: (*stackit.Client).GetNetwork,
	list: (*stackit.Client).ListNetworks, delete: (*stackit.Client).DeleteNetwork,
	waitReady: (*stackit.Client).WaitNetworkReady, waitDeleted: (*stackit.Client).WaitNetworkDeleted,
}

var nics = kind[stackit.NICSpec, stackit.NIC]{
	name: "nic", resourceKind: stackit.KindNIC, errNotFound: stackit.ErrNicNotFound,
	spec: func(t *scope, h commonFields) stackit.NICSpec {
		return stackit.NICSpec{ID: h.id, Name: h.name, Identity: h.identity, Labels: h.labels, NetworkID: t.sharedNetwork().ID}
	},
	fields: func(n *stackit.NIC) commonFields { return commonFields{id: n.ID, name: n.Name, labels: n.Labels} },
	ensure: (*stackit.Client).EnsureNIC, get: (*stackit.Client).GetNIC, delete: (*stackit.Client).DeleteNIC,
	list: func(c *stackit.Client, ctx context.Context, f stackit.Filter) ([]*stackit.NIC, error) {
		return c.ListNICs(ctx, stackit.NICFilter{Labels: f.Labels, Name: f.Name})
	},
}

var volumes = kind[stackit.VolumeSpec, stackit.Volume]{
	name: "volume", resourceKind: stackit.KindVolume, errNotFound: stackit.ErrVolumeNotFound,
	spec: func(t *scope, h commonFields) stackit.VolumeSpec {
		return stackit.VolumeSpec{ID: h.id, Name: h.name, Identity: h.identity, Labels: h.labels, Zone: t.Zone, SizeGB: 1}
	},
	fields: func(v *stackit.Volume) commonFields { return commonFields{id: v.ID, name: v.Name, labels: v.Labels} },
	ensure: (*stackit.Client).EnsureVolume, get: (*stackit.Client).GetVolume,
	list: (*stackit.Client).ListVolumes, delete: (*stackit.Client).DeleteVolume,
	waitReady: (*stackit.Client).WaitVolumeReady, waitDeleted: (*stackit.Client).WaitVolumeDeleted,
}

var groups = kind[stackit.SecurityGroupSpec, stackit.SecurityGroup]{
	name: "group", resourceKind: stackit.KindSecurityGroup, errNotFound: stackit.ErrSecurityGroupNotFound, uncheckedDelete: "DeleteSecurityGroup",
	spec: func(_ *scope, h commonFields) stackit.SecurityGroupSpec {
		return stackit.SecurityGroupSpec{ID: h.id, Name: h.name, Identity: h.identity, Labels: h.labels, Description: "conformance test"}
	},
	fields: func(g *stackit.SecurityGroup) commonFields {
		return commonFields{id: g.ID, name: g.Name, labels: g.Labels}
	},
	ensure: (*stackit.Client).EnsureSecurityGroup, get: (*stackit.Client).GetSecurityGroup,
	list: (*stackit.Client).ListSecurityGroups, delete: (*stackit.Client).DeleteSecurityGroup,
}

var publicIPs = kind[stackit.PublicIPSpec, stackit.PublicIP]{
	name: "publicip", resourceKind: stackit.KindPublicIP, errNotFound: stackit.ErrPublicIPNotFound,
	spec: func(_ *scope, h commonFields) stackit.PublicIPSpec {
		return stackit.PublicIPSpec{ID: h.id, Identity: h.identity, Labels: h.labels}
	},
	fields: func(ip *stackit.PublicIP) commonFields { return commonFields{id: ip.ID, labels: ip.Labels} },
	ensure: (*stackit.Client).EnsurePublicIP, get: (*stackit.Client).GetPublicIP,
	list: (*stackit.Client).ListPublicIPs, delete: (*stackit.Client).DeletePublicIP,
}

var servers = kind[stackit.ServerSpec, stackit.Server]{
	name: "server", resourceKind: stackit.KindServer, errNotFound: stackit.ErrServerNotFound, isServer: true, uncheckedDelete: "DeleteServer",
	spec: func(t *scope, h commonFields) stackit.ServerSpec {
		return stackit.ServerSpec{
			ID: h.id, Name: h.name, Identity: h.identity, Labels: h.labels,
			MachineType: t.MachineType, ImageID: t.ImageID, Zone: t.Zone,
			BootVolume: stackit.BootVolume{SizeGB: bootGB}, NetworkID: t.sharedNetwork().ID,
		}
	},
	fields: func(s *stackit.Server) commonFields { return commonFields{id: s.ID, name: s.Name, labels: s.Labels} },
	ensure: (*stackit.Client).EnsureServer, get: (*stackit.Client).GetServer, delete: (*stackit.Client).DeleteServer,
	list: func(c *stackit.Client, ctx context.Context, f stackit.Filter) ([]*stackit.Server, error) {
		return c.ListServers(ctx, stackit.ServerFilter{Labels: f.Labels, Name: f.Name, OmitNICs: true})
	},
	waitReady: (*stackit.Client).WaitServerActive, waitDeleted: (*stackit.Client).WaitServerDeleted,
}

func (t *scope) fields(name string) commonFields {
	return commonFields{name: t.named(name), identity: t.identity(name)}
}

func (t *scope) serverSpec(name string) stackit.ServerSpec { return servers.spec(t, t.fields(name)) }

// balancerSpec returns a spec that allows traffic only from a range that is
// reserved for documentation.
func (t *scope) balancerSpec(name, networkID string) stackit.LoadBalancerSpec {
	return stackit.LoadBalancerSpec{
		Name: t.named(name), Identity: t.identity(name), NetworkID: networkID,
		SourceRanges: prefixes("192.0.2.0/24"),
		Listeners:    []stackit.Listener{{Port: poolPort, Pool: poolName}},
		Pools:        []stackit.TargetPool{{Name: poolName, Port: poolPort}},
	}
}

// ensureWith returns the kind's Ensure method on a client.
func (k kind[S, R]) ensureWith(c *stackit.Client) func(context.Context, S) (*R, stackit.Change, error) {
	return func(ctx context.Context, spec S) (*R, stackit.Change, error) { return k.ensure(c, ctx, spec) }
}

// create makes a resource, and does not wait for it.
func (k kind[S, R]) create(t *scope, spec S) *R {
	return ensure(t, k.ensureWith(t.client), spec, stackit.Created)
}

// await returns a new resource once it can be used.
func (k kind[S, R]) await(t *scope, r *R) *R {
	if k.waitReady == nil {
		return r
	}
	return must(k.waitReady(t.client, t.ctx, k.fields(r).id))
}

// ready makes a plain resource, and waits for it.
func (k kind[S, R]) ready(t *scope, name string) *R {
	return k.await(t, k.create(t, k.spec(t, t.fields(name))))
}

func (k kind[S, R]) read(t *scope, id string) *R { return must(k.get(t.client, t.ctx, id)) }

// exists reports whether a read by ID finds the resource.
func (k kind[S, R]) exists(t *scope, id string) bool {
	err := errOf(k.get(t.client, t.ctx, id))
	if err != nil {
		t.fails(err, k.errNotFound)
	}
	return err == nil
}

// listed returns the IDs that match.
func (k kind[S, R]) listed(t *scope, filter stackit.Filter) (ids []string) {
	for _, r := range must(k.list(t.client, t.ctx, filter)) {
		ids = append(ids, k.fields(r).id)
	}
	return ids
}

// awaitListed waits until the filter matches exactly these IDs, in order.
func (k kind[S, R]) awaitListed(t *scope, filter stackit.Filter, ids ...string) {
	want := slices.Sorted(slices.Values(ids))
	if !t.poll(func() bool { return slices.Equal(want, k.listed(t, filter)) }) {
		require.Equal(t, want, k.listed(t, filter), "each %s that matches %+v", k.name, filter)
	}
}

// remove deletes a resource and waits until it is gone. It repeats the delete
// both before and after that.
func (k kind[S, R]) remove(t *scope, id string) {
	t.retry(func() error { return k.delete(t.client, t.ctx, id) })
	k.deleteAgain(t, id)
	if k.waitDeleted != nil {
		t.writesNothing(func() { require.NoError(t, k.waitDeleted(t.client, t.ctx, id)) })
	}
	t.fails(errOf(k.get(t.client, t.ctx, id)), k.errNotFound)
	k.deleteAgain(t, id)
}

// deleteAgain deletes a resource that does not exist or is already being
// deleted, and checks that no write is sent other than the kind's
// uncheckedDelete, which changes nothing.
func (k kind[S, R]) deleteAgain(t *scope, id string) {
	writes := t.writesOf(func() { require.NoError(t, k.delete(t.client, t.ctx, id)) })
	assert.Empty(t, slices.DeleteFunc(writes, func(name string) bool { return name == k.uncheckedDelete }), unwantedWrites)
}
