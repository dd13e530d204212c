package fake_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAWriteLandsLate(t *testing.T) {
	cloud := fake.New(fake.Options{})
	cloud.Inject(fake.Fault{Effect: fake.LandLate(time.Minute)})
	_, _, err := cloud.Client().EnsurePublicIP(t.Context(), stackit.PublicIPSpec{Identity: stackit.Labels{"a": "b"}})
	require.ErrorIs(t, err, stackit.ErrOutcomeUnknown)
	assert.Empty(t, cloud.PublicIPs())

	cloud.Advance(time.Minute)
	assert.Len(t, cloud.PublicIPs(), 1)
	require.Len(t, cloud.Writes(), 1)
	assert.False(t, cloud.Writes()[0].Committed)
}

func TestADeleteIsIgnored(t *testing.T) {
	cloud := fake.New(fake.Options{})
	network := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
	server := cloud.SeedServer(serverSpec(network))
	cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
		Name: "api", NetworkID: network, Listeners: []stackit.Listener{{Port: 1, Pool: "p"}}, Pools: []stackit.TargetPool{{Name: "p", Port: 1}},
	})
	cloud.Inject(fake.Fault{Count: 2, Effect: fake.IgnoreDelete()})

	raw(t, cloud, http.MethodGet, "/servers", "")
	assert.Empty(t, raw(t, cloud, http.MethodDelete, "/servers/"+server.ID, ""))
	assert.JSONEq(t, "{}", raw(t, cloud, http.MethodDelete, "/load-balancers/api", ""))
	assert.Equal(t, []*stackit.Server{server}, cloud.Servers())
	assert.Len(t, cloud.LoadBalancers(), 1)

	raw(t, cloud, http.MethodDelete, "/servers/"+server.ID, "")
	assert.Empty(t, cloud.Servers())
}

func TestADeleteFailsAndTheNextWorks(t *testing.T) {
	cloud := fake.New(fake.Options{DeleteTime: time.Minute, VolumeTime: time.Minute})
	volume := cloud.SeedVolume(stackit.VolumeSpec{})
	server := cloud.SeedServer(serverSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID))
	deleteBoth := func() {
		raw(t, cloud, http.MethodDelete, "/servers/"+server.ID, "")
		raw(t, cloud, http.MethodDelete, "/volumes/"+volume.ID, "")
		assert.Equal(t, stackit.ServerStatusDeleting, cloud.Servers()[0].Status)
		assert.Equal(t, "DELETING", cloud.Volumes()[0].Status)
		cloud.Advance(time.Minute)
	}
	cloud.Inject(fake.Fault{Count: 2, Effect: fake.FailDelete("the host did not answer")})

	deleteBoth()
	assert.Equal(t, stackit.ServerStatusError, cloud.Servers()[0].Status)
	assert.Equal(t, "the host did not answer", cloud.Servers()[0].ErrorMessage)
	assert.Equal(t, "ERROR", cloud.Volumes()[0].Status)

	deleteBoth()
	assert.Empty(t, cloud.Servers())
	assert.Empty(t, cloud.Volumes())
}

func TestAnEffectThatCannotApplyIsInvalid(t *testing.T) {
	assert.ErrorContains(t, fake.Fault{AfterCommit: true, Effect: fake.IgnoreDelete()}.Validate(), "after the commit")
	assert.ErrorContains(t, fake.Fault{Op: fake.OpDeleteNic, Effect: fake.FailDelete("")}.Validate(), "does not apply")
}

func TestUnfilledNICs(t *testing.T) {
	cloud := fake.New(fake.Options{BootTime: 100 * time.Minute, UnfilledNICs: true})
	network := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
	server, _, err := cloud.Client().EnsureServer(t.Context(), serverSpec(network))
	require.NoError(t, err)
	read := func() string { return raw(t, cloud, http.MethodGet, "/servers/"+server.ID+"?details=true", "") }

	assert.Contains(t, read(), `"nics":[{"nicId":"","networkId":"",`)
	cloud.Advance(40 * time.Minute)
	assert.Contains(t, read(), `"nics":[{"nicId":"","networkId":"`+network)
	assert.NotContains(t, read(), "ipv4")
	cloud.Advance(40 * time.Minute)
	assert.Contains(t, read(), "ipv4")
}

func TestTheGatewayRefusesInJSON(t *testing.T) {
	cloud := fake.New(fake.Options{})
	cloud.Inject(fake.Fault{Effect: fake.GatewayJSON(http.StatusForbidden)})
	assert.JSONEq(t, `{"status":403,"message":"Forbidden"}`, raw(t, cloud, http.MethodGet, "/servers", ""))
	_, err := cloud.Client().ListNetworks(t.Context(), stackit.Filter{All: true})
	assert.ErrorIs(t, err, stackit.ErrForbidden)
}
