package stackit_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

const absentID = "99999999-9999-4999-8999-999999999999"

// A world is a fake cloud with one network, and a client for it.
type world struct {
	*fake.Cloud
	t       *testing.T
	ctx     context.Context
	client  *stackit.Client
	network string
}

// simulate runs a test in a new world, in virtual time. The bubble also fails
// the test if a goroutine is left.
func simulate(t *testing.T, opts fake.Options, test func(*testing.T, *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(opts)
		sim.ProjectOf(cloud.Project).ReuseKeyPair()
		network := cloud.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.0.0.0/16")})
		w := &world{Cloud: cloud, t: t, ctx: t.Context(), network: network.ID}
		w.reconfigure(func(*stackit.Config) {})
		test(t, w)
	})
}

// simulateEach runs each named case in a world of its own.
func simulateEach[C any](t *testing.T, opts fake.Options, cases map[string]C, test func(*testing.T, *world, C)) {
	t.Helper()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { simulate(t, opts, func(t *testing.T, w *world) { test(t, w, c) }) })
	}
}

// reconfigure replaces the client.
func (w *world) reconfigure(change func(*stackit.Config)) {
	config := w.Config()
	config.Observer = onlyDocumentedCalls(w.t)
	change(&config)
	var err error
	w.client, err = stackit.New(config)
	require.NoError(w.t, err)
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// intercept replaces the client with one whose requests go to f.
func (w *world) intercept(f roundTripper) {
	w.reconfigure(func(c *stackit.Config) { c.Transport = f })
}

// rewriteReplies replaces the client with one that receives edited replies.
func (w *world) rewriteReplies(edit func(req *http.Request, body string) string) {
	w.intercept(func(req *http.Request) (*http.Response, error) {
		resp, err := w.RoundTrip(req)
		if err != nil {
			return nil, err
		}
		return reply(resp.StatusCode, edit(req, drain(w.t, resp.Body))), nil
	})
}

// recordBodies replaces the client, and returns the last body that it has written.
func (w *world) recordBodies() (last *string) {
	last = new(string)
	w.intercept(func(req *http.Request) (*http.Response, error) {
		if req.Method != http.MethodGet {
			*last = drain(w.t, req.Body)
			req = req.Clone(req.Context())
			req.Body = io.NopCloser(strings.NewReader(*last))
		}
		return w.RoundTrip(req)
	})
	return last
}

func reply(status int, body string) *http.Response {
	return &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
}

func drain(t *testing.T, body io.ReadCloser) string {
	text, err := io.ReadAll(body)
	require.NoError(t, err)
	require.NoError(t, body.Close())
	return string(text)
}

// raw calls the cloud as another program would, with a path below the project.
func (w *world) raw(method, path string, body any) map[string]any {
	config := w.Config()
	payload, err := json.Marshal(body)
	require.NoError(w.t, err)
	url := config.Endpoints.IaaS + "/v2/projects/" + config.ProjectID + "/regions/" + config.Region + path
	req, err := http.NewRequestWithContext(w.ctx, method, url, bytes.NewReader(payload))
	require.NoError(w.t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := w.RoundTrip(req) //nolint:bodyclose // drain closes it.
	require.NoError(w.t, err)
	text := drain(w.t, resp.Body)
	require.Less(w.t, resp.StatusCode, 300, text)
	var decoded map[string]any
	require.NoError(w.t, json.Unmarshal([]byte(text), &decoded))
	return decoded
}

func identity(name string) stackit.Labels { return stackit.Labels{"kubernetes.io/machine": name} }

func (w *world) spec(name string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: name, Identity: identity(name), Labels: stackit.Labels{"cluster": "a"},
		MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: w.network,
	}
}

// ensure returns the server of a spec, which must have had the given change.
func (w *world) ensure(spec stackit.ServerSpec, want stackit.Change) *stackit.Server {
	w.t.Helper()
	server, change, err := w.client.EnsureServer(w.ctx, spec)
	require.NoError(w.t, err)
	require.Equal(w.t, want, change)
	return server
}

var pool = stackit.PoolRef{LoadBalancer: "lb", Pool: "api"}

func (w *world) balancerSpec(targets ...stackit.Target) stackit.LoadBalancerSpec {
	return stackit.LoadBalancerSpec{
		Name: pool.LoadBalancer, Identity: stackit.Labels{"x.io/cluster": "a"}, NetworkID: w.network,
		Listeners: []stackit.Listener{{Name: "api", Port: 443, Pool: pool.Pool}},
		Pools:     []stackit.TargetPool{{Name: pool.Pool, Port: 6443, Targets: targets}},
	}
}

func (w *world) targets() []stackit.Target { return w.LoadBalancers()[0].Pools[0].Targets }

// target returns one at the nth address of a range that no server gets.
func target(name string, n int) stackit.Target {
	return stackit.Target{Name: name, IP: netip.AddrFrom4([4]byte{10, 0, byte(200 + n/256), byte(n)})}
}

func targetOf(s *stackit.Server) stackit.Target {
	return stackit.Target{Name: s.Name, IP: s.NICs[0].IPv4}
}

func prefixes(texts ...string) (parsed []netip.Prefix) {
	for _, text := range texts {
		parsed = append(parsed, netip.MustParsePrefix(text))
	}
	return parsed
}

func concurrently(n int, f func(i int)) {
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { f(i) })
	}
	wg.Wait()
}

func elapsed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

// errOf returns the last of a call's results.
func errOf(results ...any) error {
	err, _ := results[len(results)-1].(error)
	return err
}
