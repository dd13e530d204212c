package main

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAShootIsAdoptedChangedAndRemoved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		var out strings.Builder
		require.NoError(t, run(t.Context(), cloud, &out))
		assert.Equal(t, `Adopt the shoot: 0 writes
Move the web Service to other ports: 1 writes
Reconcile again: 0 writes
Switch the bastion off: 3 writes
Remove everything: 9 writes
`, out.String())
		assert.NoError(t, faketest.CheckNothingLeft(cloud.Project))
	})
}

func TestANewShootHasOnlyTheExtensionsRules(t *testing.T) {
	cloud := fake.New(fake.Options{})
	_, err := ensureInfrastructure(t.Context(), cloud.Client())
	require.NoError(t, err)
	assert.Len(t, cloud.SecurityGroups()[0].Rules, 5)
}

// withShoot runs test on what the extension and the cloud controller manager have left.
func withShoot(t *testing.T, test func(*testing.T, *fake.Cloud)) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		require.NoError(t, seed(t.Context(), cloud))
		test(t, cloud)
	})
}

func TestANamesakeOfTheCredentialIsPassedOverAndThenDeleted(t *testing.T) {
	withShoot(t, func(t *testing.T, cloud *fake.Cloud) {
		s := &seeder{cloud: cloud}
		s.send(t.Context(), http.MethodPost, "/credentials", fmt.Sprintf(`{"displayName": %q, "username": "old", "password": "old"}`, webBalancer))
		require.NoError(t, s.err)
		cloud.ClearCalls()

		c := cloud.Client()
		web, dns := services()
		require.NoError(t, reconcile(t.Context(), c, web, dns))
		assert.Empty(t, cloud.Writes())
		require.NoError(t, removeAll(t.Context(), c, web, dns))
		assert.NoError(t, faketest.CheckNothingLeft(cloud.Project))
	})
}

func TestAStaticAddressMustStayInTheSpec(t *testing.T) {
	withShoot(t, func(t *testing.T, cloud *fake.Cloud) {
		c := cloud.Client()
		networkID := cloud.Networks()[0].ID
		before, err := c.GetLoadBalancer(t.Context(), webBalancer)
		require.NoError(t, err)
		web, _ := services()
		web.staticIP = before.ExternalIP
		require.NoError(t, web.ensure(t.Context(), c, networkID))

		after, err := c.GetLoadBalancer(t.Context(), webBalancer)
		require.NoError(t, err)
		assert.False(t, after.EphemeralIP)
		assert.Equal(t, before.ExternalIP, after.ExternalIP)

		cloud.ClearCalls()
		require.NoError(t, web.ensure(t.Context(), c, networkID))
		web.staticIP = netip.Addr{}
		assert.ErrorIs(t, web.ensure(t.Context(), c, networkID), stackit.ErrSpecMismatch)
		assert.Empty(t, cloud.Writes())
	})
}

func TestOtherNameserversAreChangedBack(t *testing.T) {
	withShoot(t, func(t *testing.T, cloud *fake.Cloud) {
		_, err := cloud.Client().SetNameservers(t.Context(), cloud.Networks()[0].ID, []netip.Addr{netip.MustParseAddr("192.0.2.54")})
		require.NoError(t, err)
		_, err = ensureInfrastructure(t.Context(), cloud.Client())
		require.NoError(t, err)
		assert.Equal(t, []netip.Addr{netip.MustParseAddr(nameserver)}, cloud.Networks()[0].Nameservers)
	})
}

type (
	seedFunc  func(context.Context, *fake.Cloud) error
	stepFunc  func(context.Context, *stackit.Client) (done bool, _ error)
	checkFunc func(*fake.Cloud) error
)

// explore runs step under every fault, and check, which may be nil, after each run.
func explore(t *testing.T, step stepFunc, check checkFunc, seeds ...seedFunc) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[struct{}]{
		Options: &fake.Options{DeleteTime: 4 * time.Second, LoadBalancerDeleteTime: 4 * time.Second},
		Skip:    []string{"rate-limit"}, // The step returns every error, so an outage shows as much.
		Seed: func(t *testing.T, cloud *fake.Cloud) struct{} {
			for _, seed := range seeds {
				require.NoError(t, seed(t.Context(), cloud))
			}
			cloud.ClearCalls()
			return struct{}{}
		},
		Start: func(_ context.Context, config stackit.Config, _ struct{}) (faketest.Step, error) {
			c, err := stackit.New(config)
			return func(ctx context.Context) (bool, error) { return step(ctx, c) }, err
		},
		Check: func(cloud *fake.Cloud, _ struct{}) error {
			if check == nil {
				return nil
			}
			return check(cloud)
		},
	})
}

func reconcileStep(ctx context.Context, c *stackit.Client) (bool, error) {
	web, dns := services()
	return true, reconcile(ctx, c, web, dns)
}

func TestAShootIsCreatedWhateverFails(t *testing.T) { explore(t, reconcileStep, nil) }

func TestAShootIsAdoptedWithoutAWriteWhateverFails(t *testing.T) {
	explore(t, reconcileStep, func(cloud *fake.Cloud) error {
		writes := cloud.Writes()
		if len(writes) > 0 {
			return fmt.Errorf("adopting wrote: %v", writes)
		}
		return nil
	}, seed)
}

func TestABalancerWithATargetGroupIsUpdatedWhateverFails(t *testing.T) {
	const nodePort = 31053
	step := func(ctx context.Context, c *stackit.Client) (bool, error) {
		web, dns := services()
		dns.ports[0].nodePort = nodePort
		return true, reconcile(ctx, c, web, dns)
	}
	explore(t, step, func(cloud *fake.Cloud) error {
		balancers := cloud.LoadBalancers()
		lb := balancers[slices.IndexFunc(balancers, func(lb *stackit.LoadBalancer) bool { return lb.Name == dnsBalancer })]
		if lb.Pools[0].Port != nodePort || lb.NoTargetSecurityGroup {
			return fmt.Errorf("the balancer is %+v", lb)
		}
		return nil
	}, seed)
}

func TestABastionIsSwitchedOffWhateverFails(t *testing.T) {
	explore(t, switchOffBastion, func(cloud *fake.Cloud) error {
		for _, group := range cloud.SecurityGroups() {
			if group.Name == shoot && len(group.Rules) != 5 {
				return fmt.Errorf("the node group has the rules %v", group.Rules)
			}
			if group.Labels["kubernetes.io/bastion"] != "" {
				return fmt.Errorf("the group %s is left", group.Name)
			}
		}
		return nil
	}, seed, seedBastion)
}

func TestAShootIsRemovedWhateverFails(t *testing.T) {
	step := func(ctx context.Context, c *stackit.Client) (bool, error) {
		web, dns := services()
		return true, removeAll(ctx, c, web, dns)
	}
	explore(t, step, func(cloud *fake.Cloud) error { return faketest.CheckNothingLeft(cloud.Project) }, seed)
}
