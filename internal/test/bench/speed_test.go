package bench

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const listed = 1000

// canned answers every request with one reply, which it takes from next the first time.
type canned struct {
	next http.RoundTripper
	body []byte
}

func (c *canned) RoundTrip(req *http.Request) (*http.Response, error) {
	if c.body == nil {
		resp, err := c.next.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		if c.body, err = io.ReadAll(resp.Body); err != nil {
			return nil, err
		}
		if err := resp.Body.Close(); err != nil {
			return nil, err
		}
	}
	return &http.Response{StatusCode: http.StatusOK, ContentLength: int64(len(c.body)), Body: io.NopCloser(bytes.NewReader(c.body))}, nil
}

// cannedList returns a call of ListServers and its reply. The servers have five
// labels, a group and an allowed address, and no user data, which would only
// make the comparison with json.Valid look better.
func cannedList(tb testing.TB) (list func(), body []byte) {
	cloud := fake.New(fake.Options{})
	network, group := cloud.SeedNetwork(stackit.NetworkSpec{}), cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{})
	for i := range listed {
		spec := machine(fmt.Sprint("machine-", i), network.ID)
		spec.Labels["cluster"], spec.Labels["namespace"], spec.Labels["role"] = "production", "default", "worker"
		spec.UserData, spec.SecurityGroups = nil, []string{group.ID}
		spec.AllowedAddresses = []netip.Prefix{netip.MustParsePrefix("100.64.0.0/16")}
		cloud.SeedServer(spec)
	}
	config, reply := cloud.Config(), &canned{next: cloud}
	config.Transport = reply
	client, err := stackit.New(config)
	require.NoError(tb, err)
	list = func() {
		servers, err := client.ListServers(tb.Context(), stackit.ServerFilter{All: true})
		require.NoError(tb, err)
		require.Len(tb, servers, listed)
		require.Len(tb, servers[0].NICs, 1)
	}
	list()
	return list, reply.body
}

func listAllocations(t *testing.T) float64 {
	list, _ := cannedList(t)
	return testing.AllocsPerRun(3, list) / listed
}

func BenchmarkListServers(b *testing.B) {
	list, _ := cannedList(b)
	b.ReportAllocs()
	for b.Loop() {
		list()
	}
}

func BenchmarkJSONValid(b *testing.B) {
	_, body := cannedList(b)
	for b.Loop() {
		require.True(b, json.Valid(body))
	}
}

func BenchmarkNewFakeAndClient(b *testing.B) {
	for b.Loop() {
		fake.New(fake.Options{}).Client()
	}
}

func BenchmarkServerLife(b *testing.B) {
	cloud := fake.New(fake.Options{})
	l, spec := library{cloud.Client()}, machine("machine", cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	spec.UserData = nil
	for b.Loop() {
		id, err := l.create(b.Context(), spec)
		require.NoError(b, err)
		require.NoError(b, l.delete(b.Context(), id))
	}
}

// fill makes servers through the client, without user data.
func fill(tb testing.TB, servers int) *fake.Cloud {
	cloud := fake.New(fake.Options{})
	client, network := cloud.Client(), cloud.SeedNetwork(stackit.NetworkSpec{}).ID
	for i := range servers {
		spec := machine(fmt.Sprint("machine-", i), network)
		spec.UserData = nil
		_, _, err := client.EnsureServer(tb.Context(), spec)
		require.NoError(tb, err)
	}
	return cloud
}

func benchmarkFill(servers int) func(*testing.B) {
	return func(b *testing.B) {
		for b.Loop() {
			fill(b, servers)
		}
	}
}

func BenchmarkFill(b *testing.B) {
	b.Run("1000", benchmarkFill(1000))
	b.Run("10000", benchmarkFill(10_000))
}

// heldPerServer is the heap that a filled cloud keeps, its record of calls included.
func heldPerServer(t *testing.T, servers int) float64 {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := heap()
	defer runtime.KeepAlive(fill(t, servers))
	return (heap() - before) / float64(servers)
}

func TestTheFakeHoldsUnder10KBAServer(t *testing.T) {
	require.Less(t, heldPerServer(t, 500), 10_000.0)
}
