package stackit_test

import (
	"context"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const publicKey = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"

// A namedKind is a kind of resource that can be found by its name.
type namedKind struct {
	create fake.Op
	ensure func(w *world, name string) (stackit.Change, error)
	// seed is nil where names are unique.
	seed func(w *world, name string)
}

func changeOf[R any](_ R, change stackit.Change, err error) (stackit.Change, error) {
	return change, err
}

func (w *world) serviceBalancer(name string) stackit.LoadBalancerSpec {
	return stackit.LoadBalancerSpec{
		Name: name, IdentityByName: true, Labels: clusterA, NetworkID: w.network,
		Listeners: []stackit.Listener{{Port: 80, Pool: "http"}},
		Pools:     []stackit.TargetPool{{Name: "http", Port: 30080, Targets: []stackit.Target{{Name: "a", IP: netip.MustParseAddr("10.0.0.50")}}}},
	}
}

func credentialSpec(name string) stackit.LoadBalancerCredentialSpec {
	return stackit.LoadBalancerCredentialSpec{Name: name, Username: "pusher", Password: "a password of some length"}
}

var namedKinds = map[string]namedKind{
	"network": {fake.OpCreateIsolatedNetwork, func(w *world, name string) (stackit.Change, error) {
		return changeOf(w.client.EnsureNetwork(w.ctx, stackit.NetworkSpec{Name: name, IdentityByName: true, Isolated: true, PrefixLength: 24}))
	}, func(w *world, name string) { w.SeedNetwork(stackit.NetworkSpec{Name: name, PrefixLength: 24}) }},
	"group": {fake.OpCreateSecurityGroup, func(w *world, name string) (stackit.Change, error) {
		return changeOf(w.client.EnsureSecurityGroup(w.ctx, stackit.SecurityGroupSpec{Name: name, IdentityByName: true}))
	}, func(w *world, name string) { w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: name}) }},
	"volume": {fake.OpCreateVolume, func(w *world, name string) (stackit.Change, error) {
		return changeOf(w.client.EnsureVolume(w.ctx, stackit.VolumeSpec{Name: name, IdentityByName: true, Zone: "eu01-m", SizeGB: 1}))
	}, func(w *world, name string) { w.SeedVolume(stackit.VolumeSpec{Name: name, SizeGB: 1}) }},
	"credential": {fake.OpCreateCredentials, func(w *world, name string) (stackit.Change, error) {
		return changeOf(w.client.EnsureLoadBalancerCredential(w.ctx, credentialSpec(name)))
	}, func(w *world, name string) { w.SeedLoadBalancerCredential(credentialSpec(name)) }},
	"balancer": {fake.OpCreateLoadBalancer, func(w *world, name string) (stackit.Change, error) {
		return changeOf(w.client.EnsureLoadBalancer(w.ctx, w.serviceBalancer(name)))
	}, nil},
	"key pair": {fake.OpCreateKeyPair, func(w *world, name string) (stackit.Change, error) {
		return changeOf(w.client.EnsureKeyPair(w.ctx, stackit.KeyPairSpec{Name: name, PublicKey: publicKey}))
	}, nil},
}

func TestANameMakesOneResourceThoughRepliesAreLostAndListsLag(t *testing.T) {
	simulateEach(t, fake.Options{ListLag: time.Minute, Latency: time.Second}, namedKinds, func(t *testing.T, w *world, k namedKind) {
		w.Inject(fake.Fault{Op: k.create, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		concurrently(10, func(i int) {
			name := []string{"a", "b"}[i%2]
			for start := time.Now(); errOf(k.ensure(w, name)) != nil && assert.Less(t, time.Since(start), 70*time.Second); {
				time.Sleep(time.Second)
			}
		})
		assert.Len(t, w.Calls(k.create), 2)

		time.Sleep(time.Hour)
		w.reconfigure(func(*stackit.Config) {})
		w.ClearCalls()
		change, err := k.ensure(w, "a")
		require.NoError(t, err)
		assert.Equal(t, stackit.Unchanged, change)
		assert.Len(t, w.Calls(), 1)
	})
}

func TestAnotherNameDoesNotResolveAPendingCreate(t *testing.T) {
	simulateEach(t, fake.Options{}, namedKinds, func(t *testing.T, w *world, k namedKind) {
		w.Inject(fake.Fault{Op: k.create, Count: 1, Effect: fake.LandLate(time.Minute)})
		require.ErrorIs(t, errOf(k.ensure(w, "a")), stackit.ErrOutcomeUnknown)
		if k.seed != nil {
			k.seed(w, "b")
		}
		require.NoError(t, errOf(k.ensure(w, "b")))
		assert.ErrorIs(t, errOf(k.ensure(w, "a")), stackit.ErrOutcomeUnknown)
	})
}

func TestTwoNamesakesAreAmbiguous(t *testing.T) {
	simulateEach(t, fake.Options{}, namedKinds, func(t *testing.T, w *world, k namedKind) {
		if k.seed == nil {
			t.Skip("its names are unique")
		}
		k.seed(w, "a")
		k.seed(w, "a")
		assert.ErrorIs(t, errOf(k.ensure(w, "a")), stackit.ErrAmbiguous)
		assert.Empty(t, w.Writes())
	})
}

func TestIdentityByNameMustBeChosen(t *testing.T) {
	assert.ErrorContains(t, stackit.NetworkSpec{Name: "a"}.Validate(), "Identity: must hold")
	assert.ErrorContains(t, stackit.NetworkSpec{Name: "a", IdentityByName: true, Identity: clusterA}.Validate(), "together with IdentityByName")
	assert.ErrorContains(t, stackit.VolumeSpec{IdentityByName: true, Zone: "eu01-1", SizeGB: 1}.Validate(), "Name")
}

func TestANetworkOfAnotherNameThatIsGivenByIDIsNotLabelled(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		change, err := changeOf(w.client.EnsureNetwork(w.ctx, stackit.NetworkSpec{ID: w.network, Name: "mine", IdentityByName: true, Labels: clusterA}))
		require.NoError(t, err)
		assert.Equal(t, stackit.Unchanged, change)
	})
}

func TestWhatIsFoundAfterALostCreateIsComparedWithTheSpec(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		other := publicKey[:len(publicKey)-1] + "g"
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPost {
				_, _, err := w.Client().EnsureKeyPair(w.ctx, stackit.KeyPairSpec{Name: "a", PublicKey: other})
				require.NoError(t, err)
				return reply(504, "timeout"), nil
			}
			return w.RoundTrip(req)
		})
		k, change, err := w.client.EnsureKeyPair(w.ctx, stackit.KeyPairSpec{Name: "a", PublicKey: publicKey})
		assert.ErrorIs(t, err, stackit.ErrSpecMismatch, "%v %+v", change, k)
	})
}

func TestANameIsNotReportedGoneWhileItsCreateIsPending(t *testing.T) {
	type deletion struct {
		namedKind
		call func(*stackit.Client, context.Context, string) error
	}
	simulateEach(t, fake.Options{}, map[string]deletion{
		"DeleteLoadBalancer":      {namedKinds["balancer"], (*stackit.Client).DeleteLoadBalancer},
		"WaitLoadBalancerDeleted": {namedKinds["balancer"], (*stackit.Client).WaitLoadBalancerDeleted},
		"DeleteKeyPair":           {namedKinds["key pair"], (*stackit.Client).DeleteKeyPair},
	}, func(t *testing.T, w *world, d deletion) {
		w.Inject(fake.Fault{Op: d.create, Count: 1, Effect: fake.LandLate(30 * time.Second)})
		require.ErrorIs(t, errOf(d.ensure(w, "a")), stackit.ErrOutcomeUnknown)
		require.ErrorIs(t, d.call(w.client, w.ctx, "a"), stackit.ErrOutcomeUnknown)
		require.NoError(t, d.call(w.client, w.ctx, "b"))

		time.Sleep(time.Minute)
		require.NoError(t, w.client.DeleteKeyPair(w.ctx, "a"))
		require.NoError(t, w.client.DeleteLoadBalancer(w.ctx, "a"))
		require.NoError(t, w.client.WaitLoadBalancerDeleted(w.ctx, "a"))
		assert.Empty(t, w.LoadBalancers())
		assert.Empty(t, w.KeyPairs())
	})
}

func TestABalancersTeardownIgnoresAPendingCreateOfAnotherName(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.serviceBalancer("old"))
		w.Inject(fake.Fault{Op: fake.OpCreateLoadBalancer, Count: 1, Effect: fake.LandLate(time.Minute)})
		require.ErrorIs(t, errOf(namedKinds["balancer"].ensure(w, "new")), stackit.ErrOutcomeUnknown)
		assert.NoError(t, w.client.TeardownLoadBalancer(w.ctx, "old", clusterA))
		assert.ErrorIs(t, w.client.TeardownLoadBalancer(w.ctx, "new", clusterA), stackit.ErrOutcomeUnknown)
	})
}

func TestARenamedGroupIsNotFoundByItsOldName(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Minute}, func(t *testing.T, w *world) {
		spec := stackit.SecurityGroupSpec{Name: "a", IdentityByName: true}
		g, _, err := w.client.EnsureSecurityGroup(w.ctx, spec)
		require.NoError(t, err)
		w.raw(http.MethodPatch, "/security-groups/"+g.ID, map[string]any{"name": "b"})
		again, _, err := w.client.EnsureSecurityGroup(w.ctx, spec)
		require.NoError(t, err)
		assert.NotEqual(t, g.ID, again.ID)
	})
}

func TestARelabelledGroupIsNotFoundByItsOldIdentity(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.SecurityGroupSpec{Name: "g", Identity: clusterA}
		g, _, err := w.client.EnsureSecurityGroup(w.ctx, spec)
		require.NoError(t, err)
		w.raw(http.MethodPatch, "/security-groups/"+g.ID, map[string]any{"labels": map[string]string{"cluster": "b"}})
		changes(t, stackit.Created)(changeOf(w.client.EnsureSecurityGroup(w.ctx, spec)))
	})
}

func TestAllEgressIsWrittenAsANewGroupHasIt(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "g"}).ID
		changes(t, stackit.Updated)(w.client.SetSecurityGroupRules(w.ctx, id, stackit.RuleSet{RemoveDefaultEgress: true}))
		body := w.recordBodies()
		all := []stackit.Rule{{Direction: stackit.Egress, Remote: prefixes("0.0.0.0/0")[0]}}
		changes(t, stackit.Updated)(w.client.AddSecurityGroupRules(w.ctx, id, all))
		assert.JSONEq(t, `{"direction": "egress", "ethertype": "IPv4"}`, *body)
		changes(t, stackit.Unchanged)(w.client.AddSecurityGroupRules(w.ctx, id, all))
	})
}

func TestARenamedVolumeIsNotFoundByItsOldName(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.VolumeSpec{Name: "a", IdentityByName: true, Zone: "eu01-1", SizeGB: 1}
		v, _, err := w.client.EnsureVolume(w.ctx, spec)
		require.NoError(t, err)
		w.raw(http.MethodPatch, "/volumes/"+v.ID, map[string]any{"name": "b"})
		again, _, err := w.client.EnsureVolume(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, "a", again.Name)
	})
}
