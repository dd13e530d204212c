package stackit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestWhatALostDeleteCanStillTakeIsNotReturnedAsReady(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		server := w.SeedServer(spec)
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.LandLate(100 * time.Second)})
		require.Error(t, w.client.DeleteServer(w.ctx, server.ID))

		_, _, err := w.client.EnsureServer(w.ctx, spec)
		assert.ErrorIs(t, err, stackit.ErrNotReady)
		_, _, err = w.client.ProvisionServer(w.ctx, spec)
		assert.Error(t, err)
		assert.Empty(t, w.Servers(), "it has waited for the outcome")
	})
}

func TestALostDeleteCountsAfterItsRepeatIsIgnored(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		server := w.SeedServer(spec)
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.LandLate(100 * time.Second)})
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.IgnoreDelete()})
		require.NoError(t, w.client.DeleteServer(w.ctx, server.ID))

		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrNotReady)
	})
}

func TestALostDeleteTakesNoNewResourceWithItsName(t *testing.T) {
	type namedKind struct {
		op             fake.Op
		ensure, remove func(*world) error
		count          func(*world) int
	}
	kinds := map[string]namedKind{
		"load balancer": {
			op:     fake.OpDeleteLoadBalancer,
			ensure: func(w *world) error { return errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec(target("a", 1)))) },
			remove: func(w *world) error { return w.client.DeleteLoadBalancer(w.ctx, w.balancerSpec().Name) },
			count:  func(w *world) int { return len(w.LoadBalancers()) },
		},
		"key pair": {
			op: fake.OpDeleteKeyPair,
			ensure: func(w *world) error {
				return errOf(w.client.EnsureKeyPair(w.ctx, stackit.KeyPairSpec{Name: "key", PublicKey: publicKey}))
			},
			remove: func(w *world) error { return w.client.DeleteKeyPair(w.ctx, "key") },
			count:  func(w *world) int { return len(w.KeyPairs()) },
		},
	}
	simulateEach(t, fake.Options{}, kinds, func(t *testing.T, w *world, k namedKind) {
		require.NoError(t, k.ensure(w))
		w.Inject(fake.Fault{Op: k.op, Count: 1, Effect: fake.LandLate(100 * time.Second)})
		require.NoError(t, k.remove(w))

		require.ErrorIs(t, k.ensure(w), stackit.ErrNotReady)
		assert.Zero(t, k.count(w), "nothing is made that the delete would take")
		time.Sleep(2 * time.Minute)
		require.NoError(t, k.ensure(w))
		assert.Equal(t, 1, k.count(w))
	})
}

func TestARuleThatALostDeleteCanStillTakeDoesNotCount(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "g", Identity: cluster})
		rules := []stackit.Rule{{Direction: stackit.Ingress, Protocol: "tcp", Remote: prefixes("10.0.0.0/8")[0]}}
		add := func() error { return errOf(w.client.AddSecurityGroupRules(w.ctx, group.ID, rules)) }
		require.NoError(t, add())
		want := len(w.SecurityGroups()[0].Rules)
		lift := w.Inject(fake.Fault{Op: fake.OpDeleteSecurityGroupRule, Effect: fake.LandLate(100 * time.Second)})
		require.Error(t, errOf(w.client.RemoveSecurityGroupRules(w.ctx, group.ID, rules)))
		lift()

		require.ErrorIs(t, add(), stackit.ErrNotReady)
		require.NoError(t, untilDone(add))
		time.Sleep(3 * time.Minute)
		assert.Len(t, w.SecurityGroups()[0].Rules, want)
	})
}

func TestALostDeleteOfARuleCountsAfterItsRepeatIsIgnored(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "g", Identity: cluster})
		rules := []stackit.Rule{{Direction: stackit.Ingress, Protocol: "tcp", Remote: prefixes("10.0.0.0/8")[0]}}
		require.NoError(t, errOf(w.client.AddSecurityGroupRules(w.ctx, group.ID, rules)))
		w.Inject(fake.Fault{Op: fake.OpDeleteSecurityGroupRule, Count: 1, Effect: fake.LandLate(100 * time.Second)})
		w.Inject(fake.Fault{Op: fake.OpDeleteSecurityGroupRule, Count: 1, Effect: fake.IgnoreDelete()})
		require.NoError(t, errOf(w.client.RemoveSecurityGroupRules(w.ctx, group.ID, rules)))

		assert.ErrorIs(t, errOf(w.client.AddSecurityGroupRules(w.ctx, group.ID, rules)), stackit.ErrNotReady)
	})
}

func TestALostDeleteOfWhatHasGoneHoldsUpNoWrite(t *testing.T) {
	roles := map[string]bool{"a full role": true, "a role that may not read a group": false}
	simulateEach(t, fake.Options{}, roles, func(t *testing.T, w *world, mayRead bool) {
		if !mayRead {
			w.Inject(fake.Fault{Op: fake.OpGetSecurityGroup, Effect: fake.APIError(http.StatusForbidden, "")})
		}
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		server := w.SeedServer(w.spec("a"))
		deletedGroup := func() string {
			id := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "old"}).ID
			w.Inject(fake.Fault{Op: fake.OpDeleteSecurityGroup, Count: 1, Effect: fake.APIError(http.StatusServiceUnavailable, "")})
			require.NoError(t, w.client.DeleteSecurityGroup(w.ctx, id))
			return id
		}

		assert.NoError(t, errOf(w.client.DetachSecurityGroup(w.ctx, server.ID, deletedGroup())))
		assert.ErrorIs(t, errOf(w.client.SetSecurityGroupRules(w.ctx, deletedGroup(), stackit.RuleSet{})), stackit.ErrSecurityGroupNotFound)
		deletedGroup()
		spec := w.spec("b")
		spec.SecurityGroups = []string{"nodes"}
		w.ensure(spec, stackit.Created)
	})
}
