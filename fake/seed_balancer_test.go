package fake_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// oddTimeout is 1.1400000000000001 as the result of [time.Duration.Seconds].
const oddTimeout = 1140 * time.Millisecond

func TestEnsureSendsAnIdleTimeoutWithItsExactDigits(t *testing.T) {
	cloud := fake.New(fake.Options{})
	spec := balancerSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	spec.Listeners[0].IdleTimeout = oddTimeout
	balancer, _, err := cloud.Client().EnsureLoadBalancer(t.Context(), spec)
	require.NoError(t, err)
	assert.Equal(t, oddTimeout, balancer.Listeners[0].IdleTimeout)
}

func TestSeededDurationsKeepTheirExactDigits(t *testing.T) {
	cloud := fake.New(fake.Options{})
	spec := balancerSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	spec.Listeners[0].IdleTimeout = oddTimeout
	spec.Pools[0].HealthCheck.Interval = oddTimeout
	require.NotPanics(t, func() { cloud.SeedLoadBalancer(spec) })
	balancer := cloud.LoadBalancers()[0]
	assert.Equal(t, oddTimeout, balancer.Listeners[0].IdleTimeout)
	assert.Equal(t, oddTimeout, balancer.Pools[0].HealthCheck.Interval)
}

func TestSeededTLSListenersCanShareAPort(t *testing.T) {
	cloud := fake.New(fake.Options{})
	spec := balancerSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	spec.Listeners = []stackit.Listener{
		{Name: "a", Port: 443, Protocol: stackit.ListenerTLSPassthrough, Pool: "api"},
		{Name: "b", Port: 443, Protocol: stackit.ListenerTLSPassthrough, Pool: "api"},
		{Name: "c", Port: 443, Protocol: stackit.ListenerTLSPassthrough, Pool: "api"},
		{Name: "d", Port: 8443, Protocol: stackit.ListenerTLSPassthrough, Pool: "api"},
	}
	require.NotPanics(t, func() { cloud.SeedLoadBalancer(spec) })

	spec.Plan = "p50"
	balancer, change, err := cloud.Client().EnsureLoadBalancer(t.Context(), spec)
	require.NoError(t, err)
	assert.Equal(t, stackit.Updated, change)
	assert.Equal(t, spec.Listeners, balancer.Listeners)
}
