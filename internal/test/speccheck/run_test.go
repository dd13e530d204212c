package speccheck

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/conformance"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/test/apicalls"
	"github.com/stackit-machinery/machinery/stackit"
)

// probeAgent marks the suite's raw requests. Many are wrong on purpose, so only
// their replies are checked.
const probeAgent = "stackit-machinery-probe"

func TestClientAndFakeKeepToTheFiles(t *testing.T) {
	r := newRecorder()
	// Small pages, a catalogue and lags bring out further parameters, errors and states.
	varied := fake.Realistic()
	varied.PageSize, varied.Catalogue.KeyPairs = 1, []string{}
	varied.ReleaseLag, varied.DeletedLag = 10*time.Second, 10*time.Second
	for name, opts := range map[string]fake.Options{"instant": {}, "varied": varied} {
		t.Run(name, func(t *testing.T) { conformance.Run(t, recorded(conformance.Fake(opts), r)) })
	}
	sendRemainingFields(t, r)

	found, needed, exercised := map[string]int{}, map[int]bool{}, map[string]bool{}
	for _, x := range r.exchanges {
		fromClient := x.request.UserAgent() != probeAgent
		operation, violations := stackitAPI.check(x)
		if fromClient && x.status/100 == 2 {
			exercised[operation] = true
		}
		for _, v := range violations {
			if v.side == request && !fromClient && operation != "" {
				continue
			}
			if i := departureOf(v); i >= 0 {
				needed[i] = true
			} else {
				found[v.String()]++
			}
		}
	}
	t.Logf("%d exchanges; the client used %d operations", len(r.exchanges), len(exercised))

	for _, text := range slices.Sorted(maps.Keys(found)) {
		t.Errorf("%s (%d times)", text, found[text])
	}
	for i, d := range departures {
		assert.True(t, needed[i], "no exchange needs the departure %s", d.pattern)
		t.Logf("known departure %s\n%s", d.pattern, d.evidence)
	}
	// The suite makes these two calls through Client.Do.
	documented := map[string]bool{"GetProjectDetails": true, "GetMachineType": true}
	for _, ops := range apicalls.ByMethod() {
		for _, op := range ops {
			documented[string(op)] = true
		}
	}
	assert.Equal(t, documented, exercised, "the run must see each of the client's calls succeed, and no other")
}

func recorded(h conformance.Harness, r *recorder) conformance.Harness {
	connect := h.Connect
	h.Connect = func() conformance.Backend {
		b := connect()
		b.Config.Transport = r.tap(b.Cloud)
		return b
	}
	return h
}

// sendRemainingFields sends what the suite cannot, since on a real project it
// would have to name a key pair, an affinity group and a service account.
func sendRemainingFields(t *testing.T, r *recorder) {
	cloud := fake.New(fake.Options{})
	config := cloud.Config()
	config.Transport = r.tap(cloud)
	client, err := stackit.New(config)
	require.NoError(t, err)
	server, _, err := client.EnsureServer(t.Context(), stackit.ServerSpec{
		Name: "server", Identity: stackit.Labels{"name": "server"}, MachineType: fake.MachineType, ImageID: fake.ImageID,
		NetworkID:   cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
		BootVolume:  stackit.BootVolume{SizeGB: 50, PerformanceClass: "storage_premium_perf2"},
		KeyPairName: "key", AffinityGroupID: "00000000-0000-4000-8000-00000000000a", ServiceAccountMails: []string{"robot@example.com"},
		SecurityGroups: []string{cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{}).Name},
	})
	require.NoError(t, err)
	_, err = client.GetServer(t.Context(), server.ID)
	require.NoError(t, err)
}
