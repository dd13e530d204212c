package fake_test

import (
	"fmt"
	"net/http"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func BenchmarkNewAndClient(b *testing.B) {
	for b.Loop() {
		fake.New(fake.Options{}).Client()
	}
}

func BenchmarkServerLife(b *testing.B) {
	cloud := fake.New(fake.Options{})
	client, ctx := cloud.Client(), b.Context()
	spec := serverSpec("node", cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	for b.Loop() {
		server, _, err := client.EnsureServer(ctx, spec)
		require.NoError(b, err)
		_, err = client.WaitServerActive(ctx, server.ID)
		require.NoError(b, err)
		require.NoError(b, client.DeleteServer(ctx, server.ID))
		require.NoError(b, client.WaitServerDeleted(ctx, server.ID))
	}
}

// fill makes servers as a provider does: a look-up by label, then a create.
func fill(tb testing.TB, servers int) *fake.Cloud {
	tb.Helper()
	cloud := fake.New(fake.Options{})
	client, networkID := cloud.Client(), cloud.SeedNetwork(stackit.NetworkSpec{}).ID
	for i := range servers {
		spec := serverSpec(fmt.Sprint("node-", i), networkID)
		spec.Labels = stackit.Labels{"class": "workers"}
		_, _, err := client.EnsureServer(tb.Context(), spec)
		require.NoError(tb, err)
	}
	return cloud
}

// bytesPerServer is what a filled cloud holds on to, its record of calls included.
func bytesPerServer(tb testing.TB, servers int) float64 {
	tb.Helper()
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	cloud := fill(tb, servers)
	defer runtime.KeepAlive(cloud)
	return (heap() - before) / float64(servers)
}

func TestAServerTakesUnder10KB(t *testing.T) {
	require.Less(t, bytesPerServer(t, 500), 10_000.0)
}

func BenchmarkFill(b *testing.B) {
	for _, servers := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(servers), func(b *testing.B) {
			for b.Loop() {
				fill(b, servers)
			}
			b.ReportMetric(bytesPerServer(b, servers), "held-B/server")
		})
	}
}

func BenchmarkListOf5000(b *testing.B) {
	cloud := fill(b, 5000)
	for _, list := range []struct{ name, query string }{
		{"one", "?label_selector=class=workers,machine=node-7"},
		{"all", ""},
		{"details", "?details=true"},
	} {
		b.Run(list.name, func(b *testing.B) {
			for b.Loop() {
				status, _ := raw(b, cloud, http.MethodGet, "/servers"+list.query, "")
				require.Equal(b, http.StatusOK, status)
			}
		})
	}
}
