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
