package stackit_test

import (
	"context"
	"net/netip"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A fixture is a world with one resource of each kind. Its client has just created them all, and
// has read none. They carry the label "swept".
type fixture struct {
	*world
	serverID, nicID, networkID, volumeID, groupID, credentialID string
	ip                                                          *stackit.PublicIP
}

var swept = stackit.Labels{"swept": "yes"}

func newFixture(w *world) *fixture {
	f := &fixture{world: w}
	c := w.client
	server := w.spec("server")
	server.Labels = swept
	server.Zone = "eu01-1"
	balancer := w.balancerSpec(target("a", 1), target("b", 2))
	balancer.Labels = swept

	f.serverID = made(c.EnsureServer(w.ctx, server)).ID
	f.nicID = made(c.EnsureNIC(w.ctx, stackit.NICSpec{Identity: swept, NetworkID: w.network})).ID
	f.networkID = made(c.EnsureNetwork(w.ctx, stackit.NetworkSpec{Name: "network", Identity: swept})).ID
	f.volumeID = made(c.EnsureVolume(w.ctx, stackit.VolumeSpec{Identity: swept, Zone: "eu01-1", SizeGB: 1})).ID
	f.groupID = made(c.EnsureSecurityGroup(w.ctx, stackit.SecurityGroupSpec{Name: "the-group", Identity: swept})).ID
	f.ip = made(c.EnsurePublicIP(w.ctx, stackit.PublicIPSpec{Identity: swept}))
	f.credentialID = made(c.EnsureLoadBalancerCredential(w.ctx, credentialSpec("credential"))).ID
	made(c.EnsureKeyPair(w.ctx, stackit.KeyPairSpec{Name: "the-key", PublicKey: publicKey}))
	made(c.EnsureLoadBalancer(w.ctx, balancer))
	return f
}

func made[R any](r R, _ stackit.Change, err error) R {
	if err != nil {
		panic(err)
	}
	return r
}

// ids returns the ID of each resource, by its "not found".
func (f *fixture) ids() map[error]string {
	return map[error]string{
		stackit.ErrServerNotFound: f.serverID, stackit.ErrNicNotFound: f.nicID, stackit.ErrNetworkNotFound: f.networkID,
		stackit.ErrVolumeNotFound: f.volumeID, stackit.ErrSecurityGroupNotFound: f.groupID, stackit.ErrPublicIPNotFound: f.ip.ID,
		stackit.ErrLoadBalancerNotFound: pool.LoadBalancer, stackit.ErrKeyPairNotFound: "the-key",
		stackit.ErrLoadBalancerCredentialNotFound: f.credentialID,
	}
}

// newServer returns a spec that refers to all that a server can.
func (f *fixture) newServer() stackit.ServerSpec {
	spec := f.spec("new")
	spec.NetworkID = f.networkID
	spec.VolumeIDs = []string{f.volumeID}
	spec.SecurityGroups = []string{"the-group"}
	spec.KeyPairName = "the-key"
	return spec
}

// editedServer returns a spec for which more than the server must be read.
func (f *fixture) editedServer() stackit.ServerSpec {
	spec := f.spec("server")
	spec.ID = f.serverID
	spec.SecurityGroups = []string{"the-group"}
	return spec
}

func (f *fixture) newServerOnNIC() stackit.ServerSpec {
	spec := f.spec("new")
	spec.NetworkID = ""
	spec.NICIDs = []string{f.nicID}
	spec.SecurityGroups = []string{f.groupID}
	spec.AllowedAddresses = pods
	return spec
}

func (f *fixture) observed(spec stackit.LoadBalancerSpec) stackit.LoadBalancerSpec {
	spec.Observability = &stackit.Observability{Logs: stackit.PushEndpoint{URL: "https://logs.invalid", CredentialID: f.credentialID}}
	return spec
}

func (f *fixture) newBalancer() stackit.LoadBalancerSpec {
	spec := f.observed(f.balancerSpec())
	spec.Name = "new"
	spec.Identity = identity("new")
	spec.NetworkID = f.networkID
	spec.StaticIP = f.ip.IP
	return spec
}

func (f *fixture) teardown() stackit.Teardown {
	return stackit.Teardown{ServerID: f.serverID, Identity: swept, NetworkID: f.network, Pools: []stackit.PoolRef{pool}}
}

func (f *fixture) rules() []stackit.Rule {
	return []stackit.Rule{{Direction: stackit.Ingress, RemoteGroupID: f.groupID}}
}

var (
	pods       = prefixes("100.64.0.0/16")
	everything = stackit.Filter{All: true}
)

// A methodCall says how to call one method of the Client so that it does its work.
type methodCall struct {
	// args are those after the context.
	args []any
	// after, if set, is a method that another client calls first, with the same arguments.
	after string
	// prepare, if set, is called first.
	prepare func()
}

func with(args ...any) methodCall { return methodCall{args: args} }

func (c methodCall) following(method string) methodCall {
	c.after = method
	return c
}

func (c methodCall) preparedBy(prepare func()) methodCall {
	c.prepare = prepare
	return c
}

// stopServerIfUp leaves a server that is still booting as it is.
func (f *fixture) stopServerIfUp() { _, _ = f.Client().StopServer(f.ctx, f.serverID) }

// calls has an entry for each method that takes a context.
func (f *fixture) calls() map[string]methodCall {
	otherGroup := f.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID
	sweep := stackit.SweepSpec{Labels: swept, Keep: []string{"nothing"}}
	lb := pool.LoadBalancer
	return map[string]methodCall{
		"EnsureServer":          with(f.newServer()),
		"ProvisionServer":       with(f.newServerOnNIC()),
		"GetServer":             with(f.serverID),
		"GetServerWithoutNICs":  with(f.serverID),
		"FindServer":            with(identity("server")),
		"DiffServer":            with(f.editedServer()),
		"UpdateLabels":          with(stackit.KindVolume, f.volumeID, stackit.LabelEdit{Remove: []string{"swept"}}),
		"ListServers":           with(stackit.ServerFilter{All: true}),
		"WatchServers":          with(stackit.WatchSpec{Labels: swept}),
		"DeleteServer":          with(f.serverID),
		"WaitServerActive":      with(f.serverID),
		"WaitServerDeleted":     with(f.serverID).following("DeleteServer"),
		"StartServer":           with(f.serverID).following("StopServer"),
		"StopServer":            with(f.serverID),
		"WaitServerStopped":     with(f.serverID).preparedBy(f.stopServerIfUp),
		"TeardownServer":        with(f.teardown()),
		"AdvanceServerTeardown": with(f.teardown()),

		"EnsureNIC":              with(stackit.NICSpec{Identity: identity("new"), NetworkID: f.networkID, SecurityGroupIDs: []string{f.groupID}}),
		"GetNIC":                 with(f.nicID),
		"ListNICs":               with(stackit.NICFilter{NetworkID: f.networkID}),
		"DeleteNIC":              with(f.nicID),
		"AttachNIC":              with(f.serverID, f.nicID),
		"DetachNIC":              with(f.serverID, f.nicID).following("AttachNIC"),
		"EnsureAllowedAddresses": with(f.nicID, pods),
		"SetAllowedAddresses":    with(f.nicID, pods),

		"EnsureNetwork":      with(stackit.NetworkSpec{Name: "new", Identity: identity("new")}),
		"GetNetwork":         with(f.networkID),
		"ListNetworks":       with(everything),
		"SetNameservers":     with(f.networkID, []netip.Addr{netip.MustParseAddr("192.0.2.1")}),
		"DeleteNetwork":      with(f.networkID),
		"WaitNetworkReady":   with(f.networkID),
		"WaitNetworkDeleted": with(f.networkID).following("DeleteNetwork"),

		"EnsureVolume":      with(stackit.VolumeSpec{Identity: identity("new"), Zone: "eu01-1", SizeGB: 1}),
		"GetVolume":         with(f.volumeID),
		"ListVolumes":       with(everything),
		"GrowVolume":        with(f.volumeID, 2),
		"AttachVolume":      with(f.serverID, f.volumeID),
		"DetachVolume":      with(f.serverID, f.volumeID).following("AttachVolume"),
		"DeleteVolume":      with(f.volumeID),
		"WaitVolumeReady":   with(f.volumeID),
		"WaitVolumeDeleted": with(f.volumeID).following("DeleteVolume"),

		"EnsureSecurityGroup":      with(stackit.SecurityGroupSpec{Name: "new", Identity: identity("new")}),
		"GetSecurityGroup":         with(f.groupID),
		"ListSecurityGroups":       with(everything),
		"DeleteSecurityGroup":      with(f.groupID),
		"SetSecurityGroupRules":    with(f.groupID, stackit.RuleSet{Rules: f.rules()}),
		"AddSecurityGroupRules":    with(otherGroup, f.rules()),
		"RemoveSecurityGroupRules": with(f.groupID, f.rules()).following("AddSecurityGroupRules"),
		"AttachSecurityGroup":      with(f.serverID, f.groupID),
		"DetachSecurityGroup":      with(f.serverID, f.groupID).following("AttachSecurityGroup"),

		"EnsurePublicIP": with(stackit.PublicIPSpec{Identity: identity("new")}),
		"GetPublicIP":    with(f.ip.ID),
		"ListPublicIPs":  with(everything),
		"DeletePublicIP": with(f.ip.ID),
		"AttachPublicIP": with(f.serverID, f.ip.ID),
		"DetachPublicIP": with(f.serverID, f.ip.ID).following("AttachPublicIP"),

		"EnsureKeyPair": with(stackit.KeyPairSpec{Name: "new", PublicKey: publicKey}),
		"GetKeyPair":    with("the-key"),
		"ListKeyPairs":  with(everything),
		"DeleteKeyPair": with("the-key"),

		"EnsureLoadBalancer":          with(f.newBalancer()),
		"UpdateLoadBalancer":          with(f.observed(f.balancerSpec())),
		"GetLoadBalancer":             with(lb),
		"ListLoadBalancers":           with(everything),
		"DeleteLoadBalancer":          with(lb),
		"TeardownLoadBalancer":        with(lb, cluster),
		"AdvanceLoadBalancerTeardown": with(lb, cluster),
		"WaitLoadBalancerReady":       with(lb),
		"WaitLoadBalancerDeleted":     with(lb).following("DeleteLoadBalancer"),

		"GetTargets":     with(pool),
		"SetTargets":     with(pool, set(target("c", 3))),
		"AddTargets":     with(pool, []stackit.Target{target("c", 3)}),
		"RemoveTargets":  with(pool, []netip.Addr{target("a", 1).IP}),
		"AuditTargets":   with(pool, swept),
		"SetHealthCheck": with(pool, stackit.HealthCheck{HealthyAfter: 5}),

		"EnsureLoadBalancerCredential": with(credentialSpec("new")),
		"UpdateLoadBalancerCredential": with(credentialSpec("credential")),
		"GetLoadBalancerCredential":    with(f.credentialID),
		"ListLoadBalancerCredentials":  with(everything),
		"DeleteLoadBalancerCredential": with(f.credentialID),

		"ListMachineTypes": with(),
		"GetImage":         with(fake.ImageID),
		"ListImages":       with(everything),
		"Do":               with(stackit.Request{Path: "/servers/" + f.serverID}, new(any)),

		"ListZones":    with(),
		"GetQuotas":    with(),
		"PlanSweep":    with(sweep),
		"Sweep":        with(sweep),
		"AdvanceSweep": with(sweep),
	}
}

// invoke calls a method by its name, and returns its error. Of a watch it takes the first event.
func invoke(ctx context.Context, client *stackit.Client, method string, args []any) error {
	in := []reflect.Value{reflect.ValueOf(ctx)}
	for _, arg := range args {
		in = append(in, reflect.ValueOf(arg))
	}
	results := reflect.ValueOf(client).MethodByName(method).Call(in)
	last := results[len(results)-1]
	if last.Kind() != reflect.Func {
		return errOf(last.Interface())
	}
	for _, err := range last.Seq2() {
		return errOf(err.Interface())
	}
	return ctx.Err()
}

// A trial is one method, ready to be called in a fixture of its own.
type trial struct {
	*fixture
	method string
	args   []any
}

func (tr trial) call(ctx context.Context) error { return invoke(ctx, tr.client, tr.method, tr.args) }

// try runs a test on a new trial of the method.
func try(t *testing.T, opts fake.Options, method string, test func(*testing.T, trial)) {
	t.Helper()
	simulate(t, opts, func(t *testing.T, w *world) {
		f := newFixture(w)
		call, ok := f.calls()[method]
		require.True(t, ok, "add %s to fixture.calls", method)
		if call.after != "" {
			require.NoError(t, invoke(w.ctx, w.Client(), call.after, call.args))
		}
		if call.prepare != nil {
			call.prepare()
		}
		w.ClearCalls()
		test(t, trial{fixture: f, method: method, args: call.args})
	})
}
