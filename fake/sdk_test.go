package fake_test

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stackitcloud/stackit-sdk-go/core/config"
	"github.com/stackitcloud/stackit-sdk-go/core/oapierror"
	loadbalancer "github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"
	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api/wait"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// The SDK was written against the real API and knows nothing of the fake, which
// makes it an independent check.
func TestOfficialSDKCompletesABalancersLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := fake.Realistic()
		opts.RequireAuth, opts.TokenLifetime = true, time.Minute
		cloud := fake.New(opts)
		cfg, ctx := cloud.Config(), t.Context()
		project, region := cfg.ProjectID, cfg.Region
		sdk, err := loadbalancer.NewAPIClient(
			config.WithEndpoint(cfg.Endpoints.LoadBalancer),
			config.WithTokenEndpoint(cfg.Endpoints.Token),
			config.WithServiceAccountKey(string(cfg.ServiceAccountKey)),
			config.WithPrivateKey(*parseKey(t, cfg.ServiceAccountKey).Credentials.PrivateKey),
			config.WithHTTPClient(&http.Client{Transport: cloud}),
		)
		require.NoError(t, err)
		api := sdk.DefaultAPI

		poolOf := func(ip string) loadbalancer.TargetPool {
			return loadbalancer.TargetPool{
				Name: new("api"), TargetPort: new(int32(6443)),
				Targets: []loadbalancer.Target{{DisplayName: new("node"), Ip: &ip}},
			}
		}
		create := loadbalancer.CreateLoadBalancerPayload{
			Name:        new("lb"),
			Options:     &loadbalancer.LoadBalancerOptions{EphemeralAddress: new(true)},
			Networks:    []loadbalancer.Network{{NetworkId: &cloud.SeedNetwork(stackit.NetworkSpec{}).ID}},
			TargetPools: []loadbalancer.TargetPool{poolOf("10.0.0.10")},
			Listeners: []loadbalancer.Listener{{
				Port: new(int32(443)), Protocol: new(loadbalancer.LISTENERPROTOCOL_PROTOCOL_TCP), TargetPool: new("api"),
			}},
		}
		start := time.Now()
		_, err = api.CreateLoadBalancer(ctx, project, region).CreateLoadBalancerPayload(create).Execute()
		require.NoError(t, err)
		lb, err := wait.CreateLoadBalancerWaitHandler(ctx, api, project, region, "lb").WaitWithContext(ctx)
		require.NoError(t, err)
		assert.GreaterOrEqual(t, time.Since(start), opts.LoadBalancerTime)
		assert.NotEmpty(t, lb.GetExternalAddress())
		assert.Empty(t, lb.AdditionalProperties, "the reply has no field that the SDK lacks")

		_, err = api.UpdateLoadBalancer(ctx, project, region, "lb").UpdateLoadBalancerPayload(loadbalancer.UpdateLoadBalancerPayload{
			Name: create.Name, Version: lb.Version, PlanId: new("p50"), Options: create.Options,
			Networks: create.Networks, TargetPools: create.TargetPools, Listeners: create.Listeners,
		}).Execute()
		require.NoError(t, err)
		_, err = api.UpdateTargetPool(ctx, project, region, "lb", "api").
			UpdateTargetPoolPayload(loadbalancer.UpdateTargetPoolPayload(poolOf("10.0.0.11"))).Execute()
		require.NoError(t, err)
		page, err := api.ListLoadBalancers(ctx, project, region).Execute()
		require.NoError(t, err)
		require.Len(t, page.LoadBalancers, 1)
		assert.Equal(t, "p50", page.LoadBalancers[0].GetPlanId())
		assert.Equal(t, "10.0.0.11", page.LoadBalancers[0].TargetPools[0].Targets[0].GetIp())
		quota, err := api.GetQuota(ctx, project, region).Execute()
		require.NoError(t, err)
		assert.EqualValues(t, 1, quota.GetUsedLoadBalancers())

		_, err = api.DeleteLoadBalancer(ctx, project, region, "lb").Execute()
		require.NoError(t, err)
		_, err = wait.DeleteLoadBalancerWaitHandler(ctx, api, project, region, "lb").WaitWithContext(ctx)
		require.NoError(t, err)
		_, err = api.GetLoadBalancer(ctx, project, region, "lb").Execute()
		var refusal *oapierror.GenericOpenAPIError
		require.ErrorAs(t, err, &refusal)
		assert.Equal(t, http.StatusNotFound, refusal.StatusCode)
		assert.Greater(t, len(cloud.Calls(fake.OpCreateToken)), 1, "tokens expired on the way")
	})
}
