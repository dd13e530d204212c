package conformance

import (
	"net/http"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func faultCases() []testCase {
	return []testCase{
		faultCase("fault/lost_reply_makes_no_duplicate", "a lost reply", lostReply),
		faultCase("fault/lost_create_is_unknown_until_forgotten", "a lost request", lostCreate),
		faultCase("fault/gateway_page_is_not_absence", "a failing gateway", gatewayPage),
		faultCase("fault/rate_limit", "a rate limit", rateLimit),
		faultCase("fault/forbidden", "a credential without a permission", forbidden),
		faultCase("fault/revoked_key", "a key that it may revoke", revokedKey),
		faultCase("fault/quota", "an exhausted quota", quotaExceeded),
		faultCase("fault/no_capacity", "a full zone", noCapacity),
		faultCase("fault/failed_network", "a network that fails", failedNetwork),
		faultCase("fault/region_not_enabled", "a region in which the project is not enabled", regionNotEnabled),
		faultCase("fault/ephemeral_address_made_static", "a project in which a public IP may be left", addressMadeStatic),
	}
}

const (
	// faultRegion is a separate region, so that a fault case's full zone does not
	// affect the other cases' servers.
	faultRegion = "zz01"
	// faultCreateMemory shortens the wait for a lost create to expire, which a run
	// in real time cannot skip.
	faultCreateMemory = 30 * time.Second
)

// A faultScope is a scope with its own project in the fake and its own client,
// because faults trigger a client's back-off, which would hold up other cases.
type faultScope struct {
	*scope
	project *fake.Project
	config  stackit.Config
}

func faultCase(name, needs string, run func(faultScope)) testCase {
	return testCase{name: name, run: func(t *scope) {
		if t.Cloud == nil {
			t.skip("it needs " + needs + ", which this backend cannot be told to give")
		}
		config := t.Config
		config.ProjectID = unusedID()
		config.Region = faultRegion
		config.CreateMemory = faultCreateMemory
		project := t.Cloud.AddProject(config.ProjectID, config.Region)
		t.client = must(stackit.New(config))
		t.hasBudget = true
		run(faultScope{scope: t, project: project, config: config})
	}}
}

func (t faultScope) serverSpec(zone string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: t.named("server"), Identity: t.identity("server"), MachineType: t.MachineType, ImageID: t.ImageID,
		Zone: faultRegion + zone, NetworkID: t.project.SeedNetwork(stackit.NetworkSpec{Identity: t.identity("network")}).ID,
	}
}

// getWithFault returns the error of reading a server while the effect is
// applied to every request for it.
func (t faultScope) getWithFault(effect fake.Effect) error {
	id := unusedID()
	defer t.Cloud.Inject(fake.Fault{Resource: id, Effect: effect})()
	return errOf(t.client.GetServer(t.ctx, id))
}

func lostReply(t faultScope) {
	spec := t.serverSpec("-1")
	defer t.Cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Resource: spec.Name, AfterCommit: true, Effect: fake.ConnReset()})()
	writes := t.writesOf(func() {
		t.eventually("the server is found", func() bool {
			err := ensureErr(t.client.EnsureServer(t.ctx, spec))
			if err != nil {
				t.fails(err, stackit.ErrOutcomeUnknown)
			}
			return err == nil
		})
	})
	assert.Len(t, writes, 1)
	assert.Len(t, t.project.Servers(), 1)
}

func lostCreate(t faultScope) {
	spec := t.serverSpec("-1")
	defer t.Cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Resource: spec.Name, Count: 1, Effect: fake.ConnReset()})()
	err := ensureErr(t.client.EnsureServer(t.ctx, spec))
	t.fails(err, stackit.ErrOutcomeUnknown, stackit.ErrUnavailable)
	assert.True(t, stackit.IsRetryable(err))
	_ = ensureFails(t.scope, t.client.EnsureServer, spec, stackit.ErrOutcomeUnknown)
	t.fails(errOf(t.client.FindServer(t.ctx, spec.Identity)), stackit.ErrOutcomeUnknown)
	t.fails(t.client.TeardownServer(t.ctx, stackit.Teardown{Identity: spec.Identity}), stackit.ErrOutcomeUnknown)

	t.eventually("the server is made after all", func() bool { return ensureErr(t.client.EnsureServer(t.ctx, spec)) == nil })
	assert.Len(t, t.project.Servers(), 1)
}

func gatewayPage(t faultScope) {
	err := t.getWithFault(fake.GatewayHTML(http.StatusNotFound))
	t.fails(err, stackit.ErrUnavailable)
	assert.True(t, stackit.IsRetryable(err))
}

func rateLimit(t faultScope) {
	err := t.getWithFault(fake.RateLimit(time.Second))
	t.fails(err, stackit.ErrRateLimited)
	assert.True(t, stackit.IsRetryable(err))
}

func forbidden(t faultScope) {
	err := t.getWithFault(fake.APIError(http.StatusForbidden, "permission denied"))
	t.fails(err, stackit.ErrForbidden)
	assert.False(t, stackit.IsRetryable(err))
}

func revokedKey(t faultScope) {
	t.config.NoAuth = false
	t.config.ServiceAccountKey = t.Cloud.IssueKey()
	t.config.PrivateKey = nil
	client := must(stackit.New(t.config))
	require.NoError(t, errOf(client.ListZones(t.ctx)))
	require.NoError(t, t.Cloud.RevokeKey(t.config.ServiceAccountKey))
	err := errOf(client.ListZones(t.ctx))
	t.fails(err, stackit.ErrUnauthenticated)
	assert.False(t, stackit.IsRetryable(err))
}

// quotaExceeded asks for kinds whose quota errors come with different statuses.
func quotaExceeded(t faultScope) {
	server := t.serverSpec("-1")
	for _, quota := range []fake.Quota{fake.QuotaVCPUs, fake.QuotaPublicIPs, fake.QuotaVolumes, fake.QuotaLoadBalancers} {
		t.project.SetQuota(quota, 0)
	}
	var errs []error
	writes := t.writesOf(func() {
		errs = []error{
			ensureErr(t.client.EnsureServer(t.ctx, server)),
			ensureErr(t.client.EnsurePublicIP(t.ctx, stackit.PublicIPSpec{Identity: t.identity("ip")})),
			ensureErr(t.client.EnsureVolume(t.ctx, stackit.VolumeSpec{Identity: t.identity("volume"), Zone: server.Zone, SizeGB: 1})),
			ensureErr(t.client.EnsureLoadBalancer(t.ctx, t.balancerSpec("balancer", server.NetworkID))),
		}
	})
	for _, err := range errs {
		t.fails(err, stackit.ErrQuotaExceeded, stackit.ErrResourceExhausted)
		assert.False(t, stackit.IsRetryable(err))
	}
	assert.Len(t, writes, len(errs), "none is retried")
}

func noCapacity(t faultScope) {
	spec := t.serverSpec("-2")
	t.Cloud.SetZoneCapacity(spec.Zone, 0)
	id := servers.create(t.scope, spec).ID
	t.fails(errOf(t.client.WaitServerActive(t.ctx, id)),
		stackit.ErrServerFailed, stackit.ErrFailed, stackit.ErrNoCapacity, stackit.ErrResourceExhausted)

	server := ensureUnchanged(t.scope, t.client.EnsureServer, spec)
	assert.Equal(t, id, server.ID, "a failed server is not replaced")
	assert.ErrorIs(t, server.Err(), stackit.ErrNoCapacity)
}

func failedNetwork(t faultScope) {
	id := t.project.SeedNetwork(stackit.NetworkSpec{Identity: t.identity("network")}).ID
	require.NoError(t, t.project.SetNetworkStatus(id, "FAILED"))
	t.fails(errOf(t.client.WaitNetworkReady(t.ctx, id)), stackit.ErrFailed)
}

func regionNotEnabled(t faultScope) {
	t.config.Region = t.Config.Region
	client := must(stackit.New(t.config))
	t.fails(errOf(client.GetServer(t.ctx, unusedID())), stackit.ErrProjectUnavailable)
	t.fails(client.DeleteServer(t.ctx, unusedID()), stackit.ErrProjectUnavailable)
}

// addressMadeStatic needs no fault, but its public IP has no labels by which a stopped run could find it.
func addressMadeStatic(t faultScope) {
	spec := t.balancerSpec("static", t.project.SeedNetwork(stackit.NetworkSpec{Identity: t.identity("network")}).ID)
	spec.StaticIP = t.project.SeedLoadBalancer(spec).ExternalIP
	lb, change, err := t.client.UpdateLoadBalancer(t.ctx, spec)
	require.NoError(t, err)
	assert.Equal(t, stackit.Updated, change)
	assert.False(t, lb.EphemeralIP)
	t.writesNothing(func() { assert.NoError(t, ensureErr(t.client.UpdateLoadBalancer(t.ctx, spec))) })

	require.NoError(t, t.client.TeardownLoadBalancer(t.ctx, spec.Name, spec.Identity))
	ips := t.project.PublicIPs()
	require.Len(t, ips, 1, "the address outlives its load balancer")
	assert.Equal(t, spec.StaticIP, ips[0].IP)
	t.eventually("the address is released", func() bool { return t.client.DeletePublicIP(t.ctx, ips[0].ID) == nil })
}
