package fake_test

import (
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func realisticCloud(assume fake.Assumptions) *fake.Cloud {
	opts := fake.Realistic()
	opts.Assume = assume
	return fake.New(opts)
}

func TestVolumeThatIsTakenJustBeforeItsDeleteIsInUse(t *testing.T) {
	for _, isInvalid := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			cloud := realisticCloud(fake.Assumptions{BlockedVolumeDeleteIsInvalid: isInvalid})
			network := cloud.SeedNetwork(stackit.NetworkSpec{})
			volume := cloud.SeedVolume(stackit.VolumeSpec{})
			cloud.BeforeCall(func(call fake.Call) {
				if call.Op == fake.OpDeleteVolume {
					cloud.SeedServer(stackit.ServerSpec{NetworkID: network.ID, VolumeIDs: []string{volume.ID}})
				}
			})
			err := cloud.Client().DeleteVolume(t.Context(), volume.ID)
			assert.ErrorIs(t, err, stackit.ErrInUse)
			assert.NotErrorIs(t, err, stackit.ErrInvalid)
		})
	}
}

func TestRevokedKeyIsUnauthenticatedInEitherForm(t *testing.T) {
	for text, isBadRequest := range map[string]bool{"invalid_grant": false, "Bad Request": true} {
		synctest.Test(t, func(t *testing.T) {
			cloud := fake.New(fake.Options{RequireAuth: true, Assume: fake.Assumptions{RevokedKeyIsBadRequest: isBadRequest}})
			client := cloud.Client()
			require.NoError(t, cloud.RevokeKey(cloud.Config().ServiceAccountKey))
			_, err := client.ListNetworks(t.Context(), stackit.Filter{All: true})
			assert.ErrorIs(t, err, stackit.ErrUnauthenticated)
			assert.ErrorContains(t, err, text)
		})
	}
}

func TestWaitForABalancerOutlastsALateAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := realisticCloud(fake.Assumptions{LateEphemeralAddress: true})
		client := cloud.Client()
		_, _, err := client.EnsureLoadBalancer(t.Context(), stackit.LoadBalancerSpec{
			Name: "lb", Identity: stackit.Labels{"cluster": "a"}, NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
			Listeners: []stackit.Listener{{Port: 443, Pool: "pool"}},
			Pools:     []stackit.TargetPool{{Name: "pool", Port: 443}},
		})
		require.NoError(t, err)
		balancer, err := client.WaitLoadBalancerReady(t.Context(), "lb")
		require.NoError(t, err)
		assert.True(t, balancer.ExternalIP.IsValid())
	})
}

func TestNameserversAreWrittenOnceWhereTheyComeLateAndReordered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := realisticCloud(fake.Assumptions{LateNetworkUpdates: true, ReorderNameservers: true})
		client := cloud.Client()
		id := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
		nameservers := []netip.Addr{netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")}
		_, err := client.SetNameservers(t.Context(), id, nameservers)
		require.NoError(t, err)
		_, err = client.SetNameservers(t.Context(), id, nameservers)
		require.ErrorIs(t, err, stackit.ErrNotReady)
		_, err = client.WaitNetworkReady(t.Context(), id)
		require.NoError(t, err)
		_, err = client.SetNameservers(t.Context(), id, nameservers)
		require.NoError(t, err)
		assert.Len(t, cloud.Writes(), 1)
		assert.Equal(t, nameservers, cloud.Networks()[0].Nameservers)
	})
}

func TestSetStatusHoldsDuringALateNetworkUpdate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := realisticCloud(fake.Assumptions{LateNetworkUpdates: true})
		id := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
		_, err := cloud.Client().SetNameservers(t.Context(), id, []netip.Addr{netip.MustParseAddr("192.0.2.1")})
		require.NoError(t, err)
		require.NoError(t, cloud.SetNetworkStatus(id, "CREATED"))
		assert.Equal(t, "CREATED", cloud.Networks()[0].Status)
	})
}

func TestAHealthCheckMayCutOffAPoolThatServesOnlyUDP(t *testing.T) {
	udp := stackit.Listener{Port: 53, Pool: "pool", Protocol: stackit.ListenerUDP}
	tcp := stackit.Listener{Port: 53, Pool: "pool"}
	check := stackit.HealthCheck{HealthyAfter: 3}
	for name, c := range map[string]struct {
		isAssumed bool
		listeners []stackit.Listener
		check     stackit.HealthCheck
		problems  int
	}{
		"with the option":        {isAssumed: true, listeners: []stackit.Listener{udp}, check: check, problems: 1},
		"without the option":     {listeners: []stackit.Listener{udp}, check: check},
		"the client's default":   {isAssumed: true, listeners: []stackit.Listener{udp}},
		"TCP on the same target": {isAssumed: true, listeners: []stackit.Listener{udp, tcp}, check: check},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := fake.New(fake.Options{Assume: fake.Assumptions{HealthCheckCutsOffUDP: c.isAssumed}})
			network := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
			server := cloud.SeedServer(stackit.ServerSpec{NetworkID: network})
			targets := []stackit.Target{{Name: "dns", IP: server.NICs[0].IPv4}}
			_, _, err := cloud.Client().EnsureLoadBalancer(t.Context(), stackit.LoadBalancerSpec{
				Name: "lb", Identity: stackit.Labels{"cluster": "a"}, NetworkID: network, Listeners: c.listeners,
				Pools: []stackit.TargetPool{{Name: "pool", Port: 53, Targets: targets, HealthCheck: c.check}},
			})
			require.NoError(t, err)
			assert.Len(t, cloud.LoadBalancers()[0].Problems, c.problems)
		})
	}
}
