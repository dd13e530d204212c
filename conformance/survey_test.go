package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// surveyReal is the run of -real -read-only.
func surveyReal(t *testing.T, config stackit.Config, reportPath string, log io.Writer) {
	report, err := runSurvey(t.Context(), config)
	fmt.Fprintln(log, report.summary())
	assert.NoError(t, err)
	if reportPath != "" {
		text, err := json.MarshalIndent(report, "", "  ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(reportPath, append(text, '\n'), 0o600))
	}
}

// private is in every value that the surveyed project's user has chosen.
const private = "private"

// surveyedCloud has each kind of resource, some of them in a passing state.
func surveyedCloud(t *testing.T) *fake.Cloud {
	opts := fake.Realistic()
	opts.RequireAuth = true
	cloud := fake.New(opts)
	sim.ProjectOf(cloud.Project).ReuseKeyPair()
	labels := stackit.Labels{private: private}
	network := cloud.SeedNetwork(stackit.NetworkSpec{Name: private, Labels: labels}).ID
	spec := stackit.ServerSpec{
		Name: private, Labels: labels, NetworkID: network, UserData: []byte(private), Metadata: map[string]any{private: 1},
		MachineType: fake.MachineType, ImageID: fake.ImageID, AllowedAddresses: []netip.Prefix{netip.MustParsePrefix("100.64.0.0/16")},
	}
	server := cloud.SeedServer(spec)
	cloud.SeedNIC(stackit.NICSpec{Name: private, NetworkID: network})
	cloud.SeedVolume(stackit.VolumeSpec{Name: private, SizeGB: 1})
	cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: private})
	cloud.SeedKeyPair(stackit.KeyPairSpec{Name: private, PublicKey: unusablePublicKey})
	cloud.SeedLoadBalancerCredential(stackit.LoadBalancerCredentialSpec{Name: private, Username: private})
	cloud.SeedPublicIP(stackit.PublicIPSpec{Labels: labels})
	cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
		Name: private, NetworkID: network, Listeners: []stackit.Listener{{Port: 443, Pool: private}},
		Pools: []stackit.TargetPool{{Name: private, Port: 443, Targets: []stackit.Target{{Name: private, IP: server.NICs[0].IPv4}}}},
	})
	spec.Identity = stackit.Labels{"booting": "true"}
	_, _, err := cloud.Client().EnsureServer(t.Context(), spec)
	require.NoError(t, err)
	cloud.ClearCalls()
	return cloud
}

type editedReplies struct {
	next http.RoundTripper
	edit *strings.Replacer
}

func (e editedReplies) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := e.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	body, err := readReply(resp)
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewBufferString(e.edit.Replace(string(body)))), -1
	return resp, err
}

func TestASurveyOfTheFakeReadsEveryKindAndFindsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, start := surveyedCloud(t), time.Now()
		for range 100 {
			cloud.SeedVolume(stackit.VolumeSpec{SizeGB: 1})
		}
		report, err := runSurvey(t.Context(), cloud.Config())
		require.NoError(t, err)
		assert.Empty(t, report.Findings)
		assert.Empty(t, cloud.Writes())
		for _, op := range []fake.Op{
			fake.OpGetServer, fake.OpListServerNICs, fake.OpGetProjectNIC, fake.OpGetNetwork, fake.OpGetSecurityGroup,
			fake.OpGetPublicIP, fake.OpGetLoadBalancer, fake.OpListAvailabilityZones, fake.OpListQuotas, fake.OpGetQuota,
			fake.OpGetKeyPair, fake.OpGetCredentials, fake.OpGetImage, fake.OpListMachineTypes,
		} {
			assert.NotEmpty(t, cloud.Calls(op), op)
		}
		assert.Len(t, cloud.Calls(fake.OpGetVolume), maxSamples)
		assert.Less(t, time.Since(start), time.Minute)
	})
}

func TestASurveyNamesFieldsAndNoValues(t *testing.T) {
	for name, c := range map[string]struct {
		from, to string
		want     finding
		fails    bool
	}{
		"a new field":      {`"machineType"`, `"rack":{"private":1},"machineType"`, finding{"server.rack", "the fake lacks this field, which is an object"}, false},
		"an odd field":     {`"machineType"`, `"my private":1,"machineType"`, finding{"server.(an odd name)", "the fake lacks this field, which is a number"}, false},
		"a new status":     {`"CREATING"`, `"REBUILDING"`, finding{"server.status", "the fake never sends REBUILDING"}, false},
		"an odd status":    {`"CREATED"`, `"my private"`, finding{"network.status", "the fake never sends such a string"}, false},
		"a null":           {`"configDrive":false`, `"configDrive":null`, finding{"server.configDrive", "the fake never sends null"}, false},
		"a lost field":     {`"configDrive":false,`, ``, finding{"server.configDrive", "it is missing, and the fake always sends it"}, false},
		"another time":     {`"createdAt":"2000-`, `"createdAt":"private `, finding{"volume.createdAt", "the fake never sends such a string"}, false},
		"deep inside":      {`"displayName":"private"`, `"weight":1,"displayName":"private"`, finding{"load balancer.targetPools[].targets[].weight", "the fake lacks this field, which is a number"}, false},
		"another type":     {`"size":1`, `"size":"private"`, finding{"volume.size", "the client cannot read it"}, true},
		"a new protocol":   {`"PROTOCOL_TCP"`, `"PROTOCOL_QUIC"`, finding{"load balancer.listeners[].protocol", "the fake never sends PROTOCOL_QUIC"}, false},
		"a new direction":  {`"egress"`, `"both"`, finding{"security group.rules[].direction", "the fake never sends both"}, false},
		"an empty address": {`"mac":`, `"ipv6":"","mac":`, finding{"NIC.ipv6", "it is empty, and the fake leaves it out instead"}, false},
		"not an address":   {`"100.64.0.0/16"`, `"private"`, finding{"NIC.allowedAddresses[]", "the fake never sends such a string"}, false},
		"in a label":       {`{"private":"private"}`, `{"private":["private"]}`, finding{"server.labels{}", "the fake never sends such a list"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config := surveyedCloud(t).Config()
				config.Transport = editedReplies{config.Transport, strings.NewReplacer(c.from, c.to)}
				report, err := runSurvey(t.Context(), config)
				assert.Equal(t, c.fails, err != nil, "%v", err)
				var found []finding
				for _, f := range report.Findings {
					found = append(found, f.finding)
				}
				assert.Contains(t, found, c.want)
				assert.NotContains(t, fmt.Sprint(string(must(json.Marshal(report))), report.summary(), err), private)
			})
		})
	}
}

func TestASurveySaysWhatToChange(t *testing.T) {
	for want, spoil := range map[string]func(*fake.Cloud, *stackit.Config){
		"check the service account key": func(cloud *fake.Cloud, c *stackit.Config) { require.NoError(t, cloud.RevokeKey(c.ServiceAccountKey)) },
		"check STACKIT_PROJECT_ID":      func(_ *fake.Cloud, c *stackit.Config) { c.ProjectID = unusedID() },
		"does not answer":               func(cloud *fake.Cloud, _ *stackit.Config) { cloud.Inject(fake.Fault{Effect: fake.ConnReset()}) },
		"give it a role":                func(cloud *fake.Cloud, _ *stackit.Config) { cloud.AllowOnly() },
		"":                              func(cloud *fake.Cloud, _ *stackit.Config) { cloud.AllowOnly(fake.OpListServers) },
	} {
		synctest.Test(t, func(t *testing.T) {
			cloud := surveyedCloud(t)
			config := cloud.Config()
			spoil(cloud, &config)
			if report, err := runSurvey(t.Context(), config); want != "" {
				assert.ErrorContains(t, err, want)
			} else if assert.NoError(t, err, "a narrow role only narrows the survey") {
				assert.Contains(t, report.summary(), "forbidden, HTTP 403")
			}
		})
	}
}

func TestASurveyGivesAFieldOnePathInAListAndOnItsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := surveyedCloud(t).Config()
		config.Transport = editedReplies{config.Transport, strings.NewReplacer(`"port":443`, `"port":"private"`)}
		report, err := runSurvey(t.Context(), config)
		require.Error(t, err)
		assert.Regexp(t, `load balancer\.listeners\.port +\d+ +the client cannot read it`, report.summary())
		assert.NotContains(t, report.summary(), ".loadBalancers.")
	})
}

func TestASurveyFailsIfAReadNeverFindsAnything(t *testing.T) {
	notFound := fake.APIError(http.StatusNotFound, "not found")
	for _, op := range []fake.Op{fake.OpGetProjectNIC, fake.OpGetVolume, fake.OpListServerNICs, fake.OpListKeyPairs, fake.OpListVolumes} {
		t.Run(string(op), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				cloud := surveyedCloud(t)
				cloud.Inject(fake.Fault{Op: op, Effect: notFound})
				report, err := runSurvey(t.Context(), cloud.Config())
				assert.Error(t, err)
				assert.Contains(t, report.summary(), "HTTP 404")
			})
		})
	}
	synctest.Test(t, func(t *testing.T) {
		cloud := surveyedCloud(t)
		cloud.Inject(fake.Fault{Op: fake.OpGetVolume, Count: 1, Effect: notFound})
		assert.NoError(t, errOf(runSurvey(t.Context(), cloud.Config())), "one of several may go after it was listed")
	})
}
