package fake_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func balancerSpec(networkID string) stackit.LoadBalancerSpec {
	return stackit.LoadBalancerSpec{
		Name: "lb", NetworkID: networkID, Identity: stackit.Labels{"example.com/cluster": "c"},
		SourceRanges: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")},
		Listeners:    []stackit.Listener{{Name: "api", Port: 443, Pool: "api"}},
		Pools: []stackit.TargetPool{{Name: "api", Port: 6443, HealthCheck: stackit.HealthCheck{
			Interval: 1500 * time.Millisecond, Timeout: time.Second, HealthyAfter: 2, UnhealthyAfter: 3,
		}}},
	}
}

// readsBack checks that inspection and the client, which share no code, agree
// on a resource.
func readsBack[T any](t *testing.T, seeded *T, inspected []*T) func(*T, error) {
	return func(read *T, err error) {
		t.Helper()
		require.NoError(t, err)
		assert.Contains(t, inspected, seeded)
		assert.Equal(t, asText(t, read), asText(t, seeded))
	}
}

// asText makes nil and empty equal, and follows pointers.
func asText[T any](t *testing.T, resource *T) string {
	encoded, err := json.Marshal(resource)
	require.NoError(t, err)
	return strings.NewReplacer("[]", "null", "{}", "null").Replace(string(encoded))
}

func TestSeededResourcesReadTheSameThroughTheClient(t *testing.T) {
	cloud := fake.New(fake.Options{})
	client, ctx, labels := cloud.Client(), t.Context(), stackit.Labels{"a": "b"}

	network := cloud.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.7.0.0/24"), Labels: labels})
	readsBack(t, network, cloud.Networks())(client.GetNetwork(ctx, network.ID))
	group := cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{Identity: labels})
	readsBack(t, group, cloud.SecurityGroups())(client.GetSecurityGroup(ctx, group.ID))
	nic := cloud.SeedNIC(stackit.NICSpec{Name: "nic", NetworkID: network.ID, IP: netip.MustParseAddr("10.7.0.77"), Labels: labels})
	readsBack(t, nic, cloud.NICs())(client.GetNIC(ctx, nic.ID))
	volume := cloud.SeedVolume(stackit.VolumeSpec{Name: "data", SizeGB: 7, Labels: labels})
	readsBack(t, volume, cloud.Volumes())(client.GetVolume(ctx, volume.ID))
	ip := cloud.SeedPublicIP(stackit.PublicIPSpec{Labels: labels})
	readsBack(t, ip, cloud.PublicIPs())(client.GetPublicIP(ctx, ip.ID))
	lb := cloud.SeedLoadBalancer(balancerSpec(network.ID))
	readsBack(t, lb, cloud.LoadBalancers())(client.GetLoadBalancer(ctx, lb.Name))
	pods := []netip.Prefix{netip.MustParsePrefix("100.64.0.0/16")}
	server := cloud.SeedServer(stackit.ServerSpec{
		ID: otherID, Identity: labels, NICIDs: []string{nic.ID}, VolumeIDs: []string{volume.ID},
		SecurityGroups: []string{group.Name}, AllowedAddresses: pods,
	})
	readsBack(t, server, cloud.Servers())(client.GetServer(ctx, otherID))

	assert.Equal(t, []stackit.NIC{{
		ID: nic.ID, NetworkID: network.ID, ServerID: otherID, IPv4: netip.MustParseAddr("10.7.0.77"),
		AllowedAddresses: pods, SecurityGroupIDs: []string{group.ID}, NetworkName: network.Name,
	}}, server.NICs)
	assert.Equal(t, stackit.Labels{"example.com.cluster": "c"}, lb.Labels)
	assert.Equal(t, []stackit.Target{{Name: stackit.PlaceholderTarget, IP: netip.MustParseAddr("10.7.0.10")}}, lb.Pools[0].Targets)
}

func TestInspectionShowsRules(t *testing.T) {
	cloud := fake.New(fake.Options{})
	id := cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID
	rules := []stackit.Rule{
		{Direction: stackit.Ingress, Protocol: "tcp", Ports: stackit.PortRange{Min: 22, Max: 22}, Remote: netip.MustParsePrefix("192.0.2.0/24")},
		{Direction: stackit.Ingress, Protocol: "icmp", ICMP: &stackit.ICMPMessage{Type: 8}, RemoteGroupID: id},
	}
	_, err := cloud.Client().SetSecurityGroupRules(t.Context(), id, stackit.RuleSet{Rules: rules, RemoveDefaultEgress: true})
	require.NoError(t, err)
	assert.ElementsMatch(t, rules, cloud.SecurityGroups()[0].Rules)
}

func TestSeedingIsBehindTheAPI(t *testing.T) {
	cloud := fake.New(fake.Options{
		BootTime: time.Hour, BootSpread: time.Hour, NetworkTime: time.Hour, LoadBalancerTime: time.Hour, ListLag: time.Hour,
		Quotas: map[fake.Quota]int{fake.QuotaVCPUs: 0}, ZoneCapacity: map[string]int{"eu01-m": 0},
		Catalogue: fake.Catalogue{ImageIDs: []string{}},
	})
	remove := cloud.Inject(fake.Fault{Effect: fake.ConnReset()})
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	server := cloud.SeedServer(stackit.ServerSpec{NetworkID: network.ID})
	assert.True(t, network.Ready())
	assert.True(t, server.Ready())
	assert.True(t, cloud.SeedLoadBalancer(balancerSpec(network.ID)).Ready())
	assert.Empty(t, cloud.Calls())

	remove()
	listed := raw(t, cloud, http.MethodGet, "/servers", "")
	assert.Contains(t, listed, server.ID)
}

func TestInspectionLeavesOutTheCloudsOwnResources(t *testing.T) {
	cloud := fake.New(fake.Options{})
	cloud.SeedLoadBalancer(balancerSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID))
	assert.Empty(t, cloud.Servers())
	assert.Empty(t, cloud.NICs())
	assert.Empty(t, cloud.Volumes())
	assert.Empty(t, cloud.SecurityGroups())
	assert.Regexp(t, `server \S+ "loadbalancer-.*\(the cloud's own\)`, cloud.Dump())
}

func TestNothingIsSharedWithTheCaller(t *testing.T) {
	cloud := fake.New(fake.Options{})
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	spec, lbSpec := stackit.ServerSpec{NetworkID: network.ID, Labels: stackit.Labels{"a": "b"}, UserData: []byte("secret")}, balancerSpec(network.ID)
	server := cloud.SeedServer(spec)
	cloud.SeedLoadBalancer(lbSpec)
	data, err := cloud.UserData(server.ID)
	require.NoError(t, err)

	spec.Labels["a"], server.Labels["a"], cloud.Servers()[0].Labels["a"] = "x", "x", "x"
	spec.UserData[0], data[1] = 'x', 'x'
	lbSpec.SourceRanges[0], cloud.LoadBalancers()[0].SourceRanges[0] = netip.Prefix{}, netip.Prefix{}

	data, err = cloud.UserData(server.ID)
	require.NoError(t, err)
	assert.Equal(t, "secret", string(data))
	assert.Equal(t, stackit.Labels{"a": "b"}, cloud.Servers()[0].Labels)
	assert.Equal(t, "192.0.2.0/24", cloud.LoadBalancers()[0].SourceRanges[0].String())
}

func TestUserDataStaysOutOfTheDumpAndTheRecord(t *testing.T) {
	cloud := fake.New(fake.Options{})
	spec := serverSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	spec.UserData = []byte("bootstrap-token")
	_, _, err := cloud.Client().EnsureServer(t.Context(), spec)
	require.NoError(t, err)

	told := fmt.Sprintf("%s %#v", cloud.Dump(), cloud.Calls())
	assert.Contains(t, told, `"node" status=ACTIVE type=c2i.2 zone=eu01-m ips=10.0.0.3 image=`+fake.ImageID+` {machine=node}`)
	assert.NotContains(t, told, string(spec.UserData))
	assert.NotContains(t, told, base64.StdEncoding.EncodeToString(spec.UserData))
}

func TestMigratedMachineLeavesItsNICAndVolume(t *testing.T) {
	cloud := fake.New(fake.Options{DeleteTime: time.Hour})
	m := cloud.SeedMigratedMachine("old", cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	assert.Empty(t, m.Server.Labels)
	assert.Equal(t, []string{m.Server.ID, m.Server.ID}, []string{m.NIC.ServerID, m.Volume.ServerID})
	assert.ErrorContains(t, cloud.Remove(m.Volume.ID), "in use")

	require.NoError(t, cloud.Remove(m.Server.ID))
	assert.Empty(t, cloud.Servers())
	assert.Equal(t, []string{"old", "old"}, []string{cloud.NICs()[0].Name, cloud.Volumes()[0].Name})
}

func TestRemoveTakesAnyKind(t *testing.T) {
	opts := fake.Realistic()
	opts.Latency = 0
	cloud := fake.New(opts)
	empty := cloud.Dump()
	network := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
	deleting := cloud.SeedServer(stackit.ServerSpec{NetworkID: network}).ID
	raw(t, cloud, http.MethodDelete, "/servers/"+deleting, "")
	for _, id := range []string{
		deleting,
		cloud.SeedLoadBalancer(balancerSpec(network)).Name,
		cloud.SeedNIC(stackit.NICSpec{NetworkID: network}).ID,
		cloud.SeedVolume(stackit.VolumeSpec{}).ID,
		cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID,
		cloud.SeedPublicIP(stackit.PublicIPSpec{}).ID,
		network,
	} {
		assert.NoError(t, cloud.Remove(id))
		assert.ErrorContains(t, cloud.Remove(id), "no such resource")
	}
	cloud.Advance(time.Hour)
	assert.Equal(t, empty, cloud.Dump())
}

func TestSetStatusHolds(t *testing.T) {
	cloud := fake.New(fake.Options{BootTime: time.Hour})
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	volume, lb := cloud.SeedVolume(stackit.VolumeSpec{}), cloud.SeedLoadBalancer(balancerSpec(network.ID))
	server, _, err := cloud.Client().EnsureServer(t.Context(), serverSpec(network.ID))
	require.NoError(t, err)
	problem := stackit.LoadBalancerProblem{Type: "TYPE_INTERNAL", Description: "broken"}

	require.NoError(t, cloud.SetServerStatus(server.ID, stackit.ServerStatusError, "disk on fire"))
	require.NoError(t, cloud.SetNetworkStatus(network.ID, "FAILED"))
	require.NoError(t, cloud.SetVolumeStatus(volume.ID, "ERROR"))
	require.NoError(t, cloud.SetLoadBalancerStatus(lb.Name, "ERROR", problem))
	cloud.Advance(2 * time.Hour)

	assert.ErrorContains(t, cloud.Servers()[0].Err(), "disk on fire")
	assert.Equal(t, "FAILED", cloud.Networks()[0].Status)
	assert.Equal(t, "ERROR", cloud.Volumes()[0].Status)
	assert.Equal(t, []stackit.LoadBalancerProblem{problem}, cloud.LoadBalancers()[0].Problems)

	require.NoError(t, cloud.SetServerStatus(server.ID, stackit.ServerStatusActive, ""))
	assert.Len(t, cloud.Servers()[0].NICs, 1)
	assert.ErrorContains(t, cloud.SetServerStatus(server.ID, "DELETED", ""), "remove the resource")
	assert.ErrorContains(t, cloud.SetServerStatus(otherID, stackit.ServerStatusActive, ""), "not found")
}
