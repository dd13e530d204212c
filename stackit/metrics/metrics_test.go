package metrics_test

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
	"github.com/stackit-machinery/machinery/stackit/metrics"
)

func TestManyClientsFeedOneSetOfSeries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud, registry := fake.New(fake.Options{}), prometheus.NewPedanticRegistry()
		for i := range 3 {
			config := cloud.Config()
			var err error
			config.Observer, err = metrics.NewObserver(registry)
			require.NoError(t, err)
			client, err := stackit.New(config)
			require.NoError(t, err)
			cloud.Inject(fake.Fault{Count: 1, Effect: fake.RateLimit(2 * time.Second)})
			_, err = client.GetServer(t.Context(), fmt.Sprintf("00000000-0000-4000-8000-%012d", i))
			require.ErrorIs(t, err, stackit.ErrServerNotFound)
		}

		families, err := registry.Gather()
		require.NoError(t, err)
		var got []string
		for _, family := range families {
			for _, m := range family.GetMetric() {
				series := strings.TrimPrefix(family.GetName(), "stackit_")
				for _, label := range m.GetLabel() {
					series += " " + label.GetValue()
				}
				got = append(got, fmt.Sprint(series, " = ", m.GetCounter().GetValue()+float64(m.GetHistogram().GetSampleCount())))
			}
		}
		received := 0
		for _, call := range cloud.Calls() {
			received += call.ResponseBytes
		}
		assert.ElementsMatch(t, []string{
			"operation_duration_seconds GetServer not_found = 3",
			"operation_retries_total GetServer = 3",
			"operation_throttled_seconds_total GetServer = 6",
			"request_duration_seconds GetServer not_found iaas = 3",
			"request_duration_seconds GetServer rate_limited iaas = 3",
			"requests_total GetServer 404 iaas = 3",
			"requests_total GetServer 429 iaas = 3",
			"request_retries_total GetServer iaas = 3",
			"request_throttled_seconds_total GetServer iaas = 6",
			fmt.Sprint("request_received_bytes_total GetServer iaas = ", received),
		}, got)

		problems, err := testutil.GatherAndLint(registry)
		require.NoError(t, err)
		assert.Empty(t, problems)
	})
}

func TestAClashingOrMissingRegistererIsAnError(t *testing.T) {
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.NewGauge(prometheus.GaugeOpts{Name: "stackit_requests_total"}))
	_, err := metrics.NewObserver(registry)
	assert.ErrorContains(t, err, "stackit_requests_total")
	_, err = metrics.NewObserver(nil)
	assert.ErrorContains(t, err, "nil")
}
