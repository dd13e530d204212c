package proof

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// leastPrivilege is the role that the Cluster API provider documents.
var leastPrivilege = []fake.Op{
	fake.OpCreateNetwork, fake.OpGetNetwork, fake.OpDeleteNetwork,
	fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs,
	fake.OpAddSecurityGroupToServer, fake.OpRemoveSecurityGroupFromServer, fake.OpAddPublicIpToServer, fake.OpRemovePublicIpFromServer,
	fake.OpCreatePublicIP, fake.OpGetPublicIP, fake.OpListPublicIPs, fake.OpDeletePublicIP,
	fake.OpCreateSecurityGroup, fake.OpListSecurityGroups, fake.OpDeleteSecurityGroup,
	fake.OpCreateSecurityGroupRule, fake.OpListSecurityGroupRules, fake.OpDeleteSecurityGroupRule,
	fake.OpCreateLoadBalancer, fake.OpGetLoadBalancer, fake.OpListLoadBalancers, fake.OpDeleteLoadBalancer, fake.OpUpdateTargetPool,
}

// requeue repeats a reconcile that never blocks until it reports that it is done.
func requeue(t *testing.T, reconcile func(context.Context) (done bool, err error)) {
	for range 100 {
		done, err := reconcile(t.Context())
		if done && err == nil || !assert.True(t, err == nil || stackit.IsRetryable(err), err) {
			return
		}
		time.Sleep(10 * time.Second)
	}
	t.Error("never done")
}

func TestClusterAPIFlowsFitTheLeastPrivilegeRole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := fake.Realistic()
		opts.ListLag, opts.ReleaseLag = 30*time.Second, 10*time.Second
		cloud := fake.New(opts)
		network := cloud.SeedNetwork(stackit.NetworkSpec{Name: "nodes", Identity: cluster}).ID
		cloud.AllowOnly(leastPrivilege...)
		c := cloud.Client()
		const machines = 12
		eachMachine := func(reconcile func(ctx context.Context, i int, name string) (bool, error)) {
			var wg sync.WaitGroup
			for i := range machines {
				wg.Go(func() {
					requeue(t, func(ctx context.Context) (bool, error) { return reconcile(ctx, i, fmt.Sprint("m", i)) })
				})
			}
			wg.Wait()
		}

		require.NoError(t, errOf(c.EnsureNetwork(t.Context(), stackit.NetworkSpec{ID: network, Name: "nodes", Identity: cluster})))
		requeue(t, func(ctx context.Context) (bool, error) {
			lb, _, err := c.EnsureLoadBalancer(ctx, balancerSpec(network))
			return err == nil && lb.Ready(), err
		})
		ids, targets := make([]string, machines), make([]stackit.Target, machines)
		eachMachine(func(ctx context.Context, i int, name string) (bool, error) {
			server, _, err := c.EnsureServer(ctx, serverSpec(name, network))
			if err != nil || !server.Ready() {
				return false, err
			}
			ids[i], targets[i] = server.ID, stackit.Target{Name: name, IP: server.NICs[0].IPv4}
			return true, nil
		})
		require.NoError(t, errOf(c.SetTargets(t.Context(), pool, stackit.TargetSet{Targets: targets[:3]})))
		var group, ip string
		for range 2 { // The second pass falls within the list lag.
			var err error
			group, ip, err = expose(t.Context(), c, ids[0])
			require.NoError(t, err)
		}

		require.NoError(t, errOf(c.DetachPublicIP(t.Context(), ids[0], ip)))
		require.NoError(t, errOf(c.DetachSecurityGroup(t.Context(), ids[0], group)))
		eachMachine(func(ctx context.Context, _ int, name string) (bool, error) {
			progress, err := c.AdvanceServerTeardown(ctx, teardown(name, ""))
			return progress.Done, err
		})
		requeue(t, func(ctx context.Context) (bool, error) {
			progress, err := c.AdvanceLoadBalancerTeardown(ctx, pool.LoadBalancer, cluster)
			return progress.Done, err
		})
		groups, err := c.ListSecurityGroups(t.Context(), stackit.Filter{Labels: cluster})
		require.NoError(t, err)
		require.Len(t, groups, 1)
		require.NoError(t, c.DeleteSecurityGroup(t.Context(), groups[0].ID))
		require.NoError(t, c.DeletePublicIP(t.Context(), ip))
		requeue(t, func(ctx context.Context) (bool, error) { return true, c.DeleteNetwork(ctx, network) })
		require.NoError(t, c.WaitNetworkDeleted(t.Context(), network))

		assert.Empty(t, describe(cloud))
		assert.Len(t, cloud.Calls(fake.OpGetVolume), machines+3, "each teardown asks for its boot volume, and one confirms the refusal")
		assert.Len(t, cloud.Calls(fake.OpListNics), 1)
		assert.Len(t, cloud.Calls(fake.OpListNetworks), 4)
		assert.Len(t, cloud.Calls(fake.OpUpdateLoadBalancer), 4, "the refusal is confirmed, and then remembered")
		doneWithout := []fake.Op{fake.OpGetVolume, fake.OpListNics, fake.OpListNetworks, fake.OpUpdateLoadBalancer}
		for _, call := range cloud.Calls() {
			assert.Equal(t, slices.Contains(doneWithout, call.Op), call.Status == http.StatusForbidden, call)
		}
	})
}

// These are the extra permissions that docs/api-calls.md names.
func TestWhereTheLeastPrivilegeRoleFallsShort(t *testing.T) {
	for name, c := range map[string]struct {
		extra []fake.Op
		call  func(ctx context.Context, c *stackit.Client, networkID string) error
	}{
		"a network by labels": {[]fake.Op{fake.OpListNetworks}, func(ctx context.Context, c *stackit.Client, _ string) error {
			return errOf(ensureNetwork(ctx, c))
		}},
		"new labels": {[]fake.Op{fake.OpUpdateServer}, func(ctx context.Context, c *stackit.Client, networkID string) error {
			return errOf(c.EnsureServer(ctx, serverSpec("unlabelled", networkID)))
		}},
		"a sweep": {[]fake.Op{fake.OpListNetworks, fake.OpListProjectNICs, fake.OpListVolumes}, func(ctx context.Context, c *stackit.Client, _ string) error {
			return errOf(c.Sweep(ctx, stackit.SweepSpec{Labels: identity("unlabelled")}))
		}},
	} {
		for withheld := range len(c.extra) + 1 {
			cloud := fake.New(fake.Options{})
			network := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
			cloud.SeedServer(stackit.ServerSpec{Identity: identity("unlabelled"), NetworkID: network, Zone: "eu01-1"})
			cloud.AllowOnly(slices.Concat(leastPrivilege, c.extra[:withheld], c.extra[min(withheld+1, len(c.extra)):])...)
			if err := c.call(t.Context(), cloud.Client(), network); withheld < len(c.extra) {
				assert.ErrorIs(t, err, stackit.ErrForbidden, "%s without %s", name, c.extra[withheld])
			} else {
				assert.NoError(t, err, name)
			}
		}
	}
}

// errOf returns the last of a call's results.
func errOf(results ...any) error {
	err, _ := results[len(results)-1].(error)
	return err
}
