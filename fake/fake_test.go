package fake_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const otherID = "99999999-9999-4999-8999-999999999999"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serverSpec(networkID string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: "node", Identity: stackit.Labels{"machine": "node"},
		MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: networkID,
	}
}

// raw sends one request for a path within the default project, without the
// client's retries.
func raw(tb testing.TB, cloud *fake.Cloud, method, path, body string) (reply string) {
	tb.Helper()
	cfg := cloud.Config()
	url := cfg.Endpoints.IaaS + "/v2/projects/" + cfg.ProjectID + "/regions/" + cfg.Region + path
	req, err := http.NewRequestWithContext(tb.Context(), method, url, strings.NewReader(body))
	require.NoError(tb, err)
	resp, err := cloud.RoundTrip(req)
	require.NoError(tb, err)
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(resp.Body)
	require.NoError(tb, err)
	return string(data)
}

func listServers(ctx context.Context, client *stackit.Client) error {
	_, err := client.ListServers(ctx, stackit.ServerFilter{All: true})
	return err
}

func TestConfigReachesNothingButTheFake(t *testing.T) {
	t.Setenv("STACKIT_SERVICE_ACCOUNT_TOKEN", "ambient")
	t.Setenv("STACKIT_IAAS_ENDPOINT", "https://ambient.invalid")
	cloud := fake.New(fake.Options{})
	cfg := cloud.Config()
	for _, url := range []string{cfg.Endpoints.IaaS, cfg.Endpoints.LoadBalancer, cfg.Endpoints.Token} {
		assert.Regexp(t, `^https://[^/]+\.invalid(/|$)`, url)
	}
	assert.True(t, cfg.NoAuth)
	assert.False(t, cfg.DefaultCredentials)
	assert.Zero(t, cfg.PollInterval)

	require.NoError(t, listServers(t.Context(), cloud.Client()))
	assert.Len(t, cloud.Calls(), 1)
}

func TestRealisticBootInVirtualTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Realistic())
		client, start := cloud.Client(), time.Now()
		server, _, err := client.EnsureServer(t.Context(), serverSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID))
		require.NoError(t, err)
		assert.Equal(t, stackit.ServerStatusCreating, server.Status)

		_, err = client.WaitServerActive(t.Context(), server.ID)
		require.NoError(t, err)
		assert.WithinRange(t, time.Now(), start.Add(75*time.Second), start.Add(151*time.Second))
	})
}

func TestAdvanceAgesResources(t *testing.T) {
	cloud := fake.New(fake.Options{BootTime: time.Hour})
	server, _, err := cloud.Client().EnsureServer(t.Context(), serverSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID))
	require.NoError(t, err)

	cloud.Advance(time.Hour)
	assert.Equal(t, stackit.ServerStatusActive, cloud.Servers()[0].Status)
	assert.Equal(t, server.CreatedAt.Add(-time.Hour), cloud.Servers()[0].CreatedAt)
}

func TestProjectsAreApart(t *testing.T) {
	cloud := fake.New(fake.Options{})
	other := cloud.AddProject(otherID, "eu02")
	server := other.SeedServer(stackit.ServerSpec{NetworkID: other.SeedNetwork(stackit.NetworkSpec{}).ID})

	_, err := other.Client().GetServer(t.Context(), server.ID)
	assert.NoError(t, err)
	_, err = cloud.Client().GetServer(t.Context(), server.ID)
	assert.ErrorIs(t, err, stackit.ErrServerNotFound)
	assert.Len(t, cloud.AddProject(otherID, "eu02").Servers(), 1)

	cloud.Reset()
	assert.Empty(t, other.Servers())
	assert.Empty(t, cloud.Calls())
	assert.NoError(t, listServers(t.Context(), other.Client()))
}

func TestLimitsCanChange(t *testing.T) {
	cloud := fake.New(fake.Options{Quotas: map[fake.Quota]int{fake.QuotaVCPUs: 1}, Catalogue: fake.Catalogue{KeyPairs: []string{}}})
	client, spec := cloud.Client(), serverSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	_, _, err := client.EnsureServer(t.Context(), spec)
	assert.ErrorIs(t, err, stackit.ErrQuotaExceeded)

	cloud.SetQuota(fake.QuotaVCPUs, -1)
	cloud.SetZoneCapacity("eu01-m", 0)
	server, _, err := client.EnsureServer(t.Context(), spec)
	require.NoError(t, err)
	assert.ErrorIs(t, server.Err(), stackit.ErrNoCapacity)

	spec.Identity, spec.KeyPairName = stackit.Labels{"machine": "other"}, "mine"
	_, _, err = client.EnsureServer(t.Context(), spec)
	assert.ErrorIs(t, err, stackit.ErrMissingReference)
}

func TestCallsAreRecorded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		cloud.Inject(fake.Fault{Op: fake.OpDeleteNetwork, AfterCommit: true, Effect: fake.GatewayText(503)})
		const body = `{"name":"net"}`
		reply := raw(t, cloud, http.MethodPost, "/networks", body)
		id := cloud.Networks()[0].ID
		raw(t, cloud, http.MethodGet, "/networks?label_selector=a=b", "")
		raw(t, cloud, http.MethodDelete, "/networks/"+id, "")
		raw(t, cloud, http.MethodDelete, "/servers/"+id, "")

		calls := cloud.Calls()
		require.Len(t, calls, 4)
		assert.Equal(t, fake.Call{
			Time: time.Now(), Op: fake.OpCreateNetwork, Method: "POST", Resource: id, Status: 202,
			Path:  "/v2/projects/" + cloud.Config().ProjectID + "/regions/eu01/networks",
			Write: true, Committed: true, RequestBytes: len(body), ResponseBytes: len(reply),
		}, calls[0])
		assert.Equal(t, "ListNetworks: 200", calls[1].String())
		assert.Equal(t, "DeleteNetwork "+id+": 503 (fault, committed)", calls[2].String())
		assert.False(t, calls[3].Committed)
		assert.Equal(t, []fake.Call{calls[0], calls[2], calls[3]}, cloud.Writes())
		assert.Equal(t, calls[1:2], cloud.Calls(fake.OpListNetworks))

		cloud.ClearCalls()
		assert.Empty(t, cloud.Calls())
	})
}

func TestHooksCanUseTheCloud(t *testing.T) {
	cloud := fake.New(fake.Options{})
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	var statuses []int
	cloud.AfterCall(func(call fake.Call) { statuses = append(statuses, call.Status, len(cloud.Calls())) })
	remove := cloud.BeforeCall(func(call fake.Call) { assert.NoError(t, cloud.Remove(call.Resource)) })

	raw(t, cloud, http.MethodGet, "/networks/"+network.ID, "")
	remove()
	raw(t, cloud, http.MethodGet, "/networks", "")
	assert.Equal(t, []int{404, 1, 200, 2}, statuses)
}

func TestMistakesPanicWithTheReason(t *testing.T) {
	cloud := fake.New(fake.Options{})
	network := cloud.SeedNetwork(stackit.NetworkSpec{})
	for want, mistake := range map[string]func(){
		"New: field BootTime is negative\nunknown quota \"cpus\"": func() {
			fake.New(fake.Options{BootTime: -1, Quotas: map[fake.Quota]int{"cpus": 1}})
		},
		`AddProject: project ID "p" is not a lower-case UUID`: func() { cloud.AddProject("p", "eu01") },
		`AddProject: region "eu01-1" is not of the form eu01`: func() { cloud.AddProject(otherID, "eu01-1") },
		"Advance: duration -1s is negative":                   func() { cloud.Advance(-time.Second) },
		"Inject: the fault has no effect":                     func() { cloud.Inject(fake.Fault{Op: fake.OpGetServer}) },
		"Inject: status 0 is not from 200 to 599":             func() { cloud.Inject(fake.Fault{Effect: fake.GatewayHTML(0)}) },
		"Inject: probability 50 is not from 0 to 1":           func() { cloud.Inject(fake.Fault{Probability: 50, Effect: fake.CutOff()}) },
		`AllowOnly: unknown operation "Reboot"`:               func() { cloud.AllowOnly("Reboot") },
		"SeedServer: resource not found: network":             func() { cloud.SeedServer(stackit.ServerSpec{NetworkID: otherID}) },
		"SeedVolume: ID " + network.ID + " is taken":          func() { cloud.SeedVolume(stackit.VolumeSpec{ID: network.ID}) },
	} {
		assert.PanicsWithError(t, "fake: "+want, mistake)
	}
	assert.Len(t, cloud.Networks(), 1, "the cloud is still usable")
}

func TestTheTokenBucketRefusesWhatExceedsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{RequestsPerSecond: 2, RequestBurst: 3})
		var statuses []int
		for _, pause := range []time.Duration{0, 0, 0, 0, 499 * time.Millisecond, time.Millisecond, time.Hour, 0, 0, 0} {
			time.Sleep(pause)
			req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, cloud.Config().Endpoints.IaaS+"/v2/regions/eu01/availability-zones", nil)
			require.NoError(t, err)
			resp, err := cloud.RoundTrip(req)
			require.NoError(t, err)
			require.NoError(t, resp.Body.Close())
			statuses = append(statuses, resp.StatusCode)
		}
		assert.Equal(t, []int{200, 200, 200, 429, 429, 200, 200, 200, 200, 429}, statuses)
	})
}
