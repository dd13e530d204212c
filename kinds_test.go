package machinery_test

import (
	"context"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/stackit"
	"github.com/stackit-machinery/machinery/stackit/mock"
)

// A sample shows how to use one kind of resource. A new row in package kind fails
// the tests of this file until it has a sample, and the client and the fake support it.
type sample struct {
	constant stackit.ResourceKind
	notFound error
	// mock is that of the role interface with the kind's methods.
	mock any
	// create makes one through the client, with the labels of the sweep, and returns its ID.
	create func(w *world) string
	// link is for a swept kind. It makes the resource use another, or be used by one, in a
	// way that a sweep can learn only from the resource. It returns both IDs.
	link func(w *world, id string) (user, used string)
}

var samples = map[*kind.Kind]sample{
	kind.Server: {
		constant: stackit.KindServer,
		notFound: stackit.ErrServerNotFound,
		mock:     &mock.MockServers{},
		create: func(w *world) string {
			return w.created(w.client.EnsureServer(w.ctx, w.serverSpec("sample")))
		},
		link: func(w *world, id string) (user, used string) { return id, w.attachPublicIP(id) },
	},
	kind.NIC: {
		constant: stackit.KindNIC,
		notFound: stackit.ErrNicNotFound,
		mock:     &mock.MockNICs{},
		create: func(w *world) string {
			return w.created(w.client.EnsureNIC(w.ctx, stackit.NICSpec{Name: "sample", Identity: swept, NetworkID: w.network}))
		},
		link: linkToBootingServer,
	},
	kind.Network: {
		constant: stackit.KindNetwork,
		notFound: stackit.ErrNetworkNotFound,
		mock:     &mock.MockNetworks{},
		create: func(w *world) string {
			return w.created(w.client.EnsureNetwork(w.ctx, stackit.NetworkSpec{Name: "sample", Identity: swept}))
		},
		link: linkToBootingServer,
	},
	kind.Volume: {
		constant: stackit.KindVolume,
		notFound: stackit.ErrVolumeNotFound,
		mock:     &mock.MockVolumes{},
		create: func(w *world) string {
			spec := stackit.VolumeSpec{Name: "sample", Identity: swept, Zone: "eu01-1", SizeGB: 1}
			return w.created(w.client.EnsureVolume(w.ctx, spec))
		},
		link: linkToBootingServer,
	},
	kind.SecurityGroup: {
		constant: stackit.KindSecurityGroup,
		notFound: stackit.ErrSecurityGroupNotFound,
		mock:     &mock.MockSecurityGroups{},
		create: func(w *world) string {
			return w.created(w.client.EnsureSecurityGroup(w.ctx, stackit.SecurityGroupSpec{Name: "sample", Identity: swept}))
		},
		link: linkToBootingServer,
	},
	kind.PublicIP: {
		constant: stackit.KindPublicIP,
		notFound: stackit.ErrPublicIPNotFound,
		mock:     &mock.MockPublicIPs{},
		create: func(w *world) string {
			return w.created(w.client.EnsurePublicIP(w.ctx, stackit.PublicIPSpec{Identity: swept}))
		},
		link: func(w *world, id string) (user, used string) {
			server := w.cloud.SeedServer(w.serverSpec("user"))
			_, err := w.client.AttachPublicIP(w.ctx, server.ID, id)
			require.NoError(w.t, err)
			return server.ID, id
		},
	},
	kind.LoadBalancer: {
		constant: stackit.KindLoadBalancer,
		notFound: stackit.ErrLoadBalancerNotFound,
		mock:     &mock.MockLoadBalancers{},
		create: func(w *world) string {
			lb, _, err := w.client.EnsureLoadBalancer(w.ctx, stackit.LoadBalancerSpec{
				Name: "sample", Identity: swept, NetworkID: w.network,
				Listeners: []stackit.Listener{{Name: "api", Port: 443, Pool: "api"}},
				Pools:     []stackit.TargetPool{{Name: "api", Port: 6443}},
			})
			require.NoError(w.t, err)
			return lb.Name
		},
		link: func(w *world, name string) (user, used string) {
			server := w.cloud.SeedServer(w.serverSpec("target"))
			targets := stackit.TargetSet{Targets: []stackit.Target{{Name: server.Name, IP: server.NICs[0].IPv4}}}
			_, err := w.client.SetTargets(w.ctx, stackit.PoolRef{LoadBalancer: name, Pool: "api"}, targets)
			require.NoError(w.t, err)
			return name, server.ID
		},
	},
	kind.KeyPair: {
		constant: stackit.KindKeyPair,
		notFound: stackit.ErrKeyPairNotFound,
		mock:     &mock.MockKeyPairs{},
		create: func(w *world) string {
			pair, _, err := w.client.EnsureKeyPair(w.ctx, stackit.KeyPairSpec{Name: "sample", PublicKey: "ssh-ed25519 AAAA", Labels: swept})
			require.NoError(w.t, err)
			return pair.Name
		},
	},
	kind.LoadBalancerCredential: {
		constant: stackit.KindLoadBalancerCredential,
		notFound: stackit.ErrLoadBalancerCredentialNotFound,
		mock:     &mock.MockLoadBalancerCredentials{},
		create: func(w *world) string {
			spec := stackit.LoadBalancerCredentialSpec{Name: "sample", Username: "user", Password: "secret"}
			return w.created(w.client.EnsureLoadBalancerCredential(w.ctx, spec))
		},
	},
}

// linkToBootingServer relies on the rule that such a server may be about to use any free part.
func linkToBootingServer(w *world, id string) (user, used string) {
	return w.created(w.client.EnsureServer(w.ctx, w.serverSpec("user"))), id
}

var swept = stackit.Labels{"cluster": "a"}

const bootTime = time.Hour

// A world is a fake cloud with one network, which no sweep selects.
type world struct {
	t       *testing.T
	ctx     context.Context
	cloud   *fake.Cloud
	client  *stackit.Client
	network string
}

func (w *world) serverSpec(name string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: name, Identity: stackit.Labels{"name": name}, Labels: swept,
		MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: w.network,
	}
}

// created returns the ID in the result of an Ensure.
func (w *world) created(resource any, _ stackit.Change, err error) string {
	require.NoError(w.t, err)
	return reflect.ValueOf(resource).Elem().FieldByName("ID").String()
}

func (w *world) attachPublicIP(serverID string) string {
	ip := w.cloud.SeedPublicIP(stackit.PublicIPSpec{Identity: swept})
	_, err := w.client.AttachPublicIP(w.ctx, serverID, ip.ID)
	require.NoError(w.t, err)
	return ip.ID
}

// call calls a method of the client that takes an ID, and returns its error.
func (w *world) call(method, id string) error {
	results := reflect.ValueOf(w.client).MethodByName(method).Call([]reflect.Value{reflect.ValueOf(w.ctx), reflect.ValueOf(id)})
	err, _ := reflect.TypeAssert[error](results[len(results)-1])
	return err
}

// typeName returns the name of a kind's exported type: "public IP" is PublicIP.
func typeName(k *kind.Kind) (name string) {
	for word := range strings.FieldsSeq(k.Name) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	return name
}

// forEachKind runs a test for each kind that the client makes, and that is not a part of another. Each
// run has a world of its own, in which one resource of the kind has been created and is ready.
func forEachKind(t *testing.T, test func(t *testing.T, w *world, k *kind.Kind, id string)) {
	for _, k := range kind.All() {
		if k.Parent != nil || k.IsReadOnly {
			continue
		}
		t.Run(k.Name, func(t *testing.T) {
			require.Contains(t, samples, k, "the kind needs a sample")
			synctest.Test(t, func(t *testing.T) {
				cloud := fake.New(fake.Options{BootTime: bootTime})
				network := cloud.SeedNetwork(stackit.NetworkSpec{})
				w := &world{t: t, ctx: t.Context(), cloud: cloud, client: cloud.Client(), network: network.ID}
				id := samples[k].create(w)
				time.Sleep(2 * bootTime)
				test(t, w, k, id)
			})
		})
	}
}

func TestEveryKindHasItsNames(t *testing.T) {
	forEachKind(t, func(t *testing.T, w *world, k *kind.Kind, _ string) {
		assert.EqualValues(t, k.Name, samples[k].constant)
		assert.NotEmpty(t, k.Nouns, "a 404's message cannot name it")

		name := typeName(k)
		operations := []string{"Ensure" + name, "Get" + name, "List" + name + "s", "Delete" + name}
		for typ, methods := range map[reflect.Type][]string{
			reflect.TypeOf(w.client):         operations,
			reflect.TypeOf(samples[k].mock):  operations,
			reflect.TypeFor[*fake.Project](): {"Seed" + name, name + "s"},
		} {
			for _, method := range methods {
				_, ok := typ.MethodByName(method)
				assert.True(t, ok, "%s lacks %s", typ, method)
			}
		}
	})
}

func TestTheFakeRecordsWhatEachCreateMade(t *testing.T) {
	forEachKind(t, func(t *testing.T, w *world, _ *kind.Kind, id string) {
		writes := w.cloud.Writes()
		require.Len(t, writes, 1)
		assert.Equal(t, id, writes[0].Resource)
	})
}

func TestEveryKindIsNotFoundOnceDeleted(t *testing.T) {
	forEachKind(t, func(t *testing.T, w *world, k *kind.Kind, id string) {
		require.NoError(t, w.call("Get"+typeName(k), id))
		require.NoError(t, w.call("Delete"+typeName(k), id))

		err := w.call("Get"+typeName(k), id)
		assert.ErrorIs(t, err, samples[k].notFound)
		assert.ErrorIs(t, err, k.NotFound)
		assert.ErrorIs(t, err, stackit.ErrNotFound)
	})
}

func TestASweepDeletesExactlyTheSweptKinds(t *testing.T) {
	forEachKind(t, func(t *testing.T, w *world, k *kind.Kind, id string) {
		_, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: swept})
		require.NoError(t, err)

		err = w.call("Get"+typeName(k), id)
		if k.IsSwept {
			assert.ErrorIs(t, err, k.NotFound)
		} else {
			assert.NoError(t, err)
		}
	})
}

func TestASweepFollowsTheLinksOfEverySweptKind(t *testing.T) {
	forEachKind(t, func(t *testing.T, w *world, k *kind.Kind, id string) {
		require.Equal(t, k.IsSwept, samples[k].link != nil, "exactly the swept kinds need a link")
		if !k.IsSwept {
			return
		}
		user, used := samples[k].link(w, id)

		plan, err := w.client.PlanSweep(w.ctx, stackit.SweepSpec{Labels: swept, Keep: []string{user}})
		require.NoError(t, err)
		isSpared := slices.ContainsFunc(plan.Spare, func(item stackit.SweepItem) bool { return item.ID == used })
		assert.True(t, isSpared, "%s is kept and uses %s, but the plan is:\n%s", user, used, plan)
	})
}
