package sim_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func TestOnlyAMissingResourceOrProjectIs404(t *testing.T) {
	a := newAPI(t, sim.Options{})
	elsewhere := "/v2/projects/" + projectID + "/regions/eu02"
	assert.JSONEq(t, `{"code":404,"msg":"resource not found: server"}`, a.do("GET /servers/"+missingID).body)
	a.refuses(404, "resource not found: project", "GET "+elsewhere+"/servers")
	a.refuses(403, `"message":"Service not enabled"`, "GET "+elsewhere+"/load-balancers")
	a.refuses(400, "invalid uuid", "GET /servers/AAAAAAAA-3333-4333-8333-333333333333")
	a.refuses(400, "invalid uuid", "GET /servers/a%2Fnics")
	for _, line := range []string{"POST /servers/" + missingID + "/rescue", "PUT /servers", "GET /servers/", "POST /images", "GET /machine-types?filter=x", "GET /v1/anything"} {
		a.refuses(501, "does not implement", line)
	}
	a.refuses(501, `"code":12,"message":"the fake does not implement GET `+projectPath+"/plans", "GET /plans")
}

func TestProjectsAndRegionsAreApart(t *testing.T) {
	a := newAPI(t, sim.Options{})
	_, err := a.AddProject(projectID, "eu02")
	require.NoError(t, err)
	a.gone("/v2/projects/" + projectID + "/regions/eu02/networks/" + a.network())
	assert.Equal(t, list("eu02-1", "eu02-2", "eu02-3", "eu02-m"), a.ok("GET /v2/regions/eu02/availability-zones").at("items"))
}

func TestRepliesCarryARequestID(t *testing.T) {
	a := newAPI(t, sim.Options{})
	good, bad := a.do("GET /servers").header, a.do("GET /servers/x").header
	assert.NotEmpty(t, bad.Get("X-Trace-Id"))
	assert.NotEmpty(t, bad.Get("X-Request-Id"))
	assert.NotEqual(t, good.Get("X-Request-Id"), bad.Get("X-Request-Id"))
}

type closeSpy struct {
	io.Reader
	closed bool
}

func (c *closeSpy) Close() error { c.closed = true; return nil }

func TestRoundTripOfACancelledRequestOnlyClosesItsBody(t *testing.T) {
	a := newAPI(t, sim.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	body := &closeSpy{Reader: strings.NewReader(`{"name":"net"}`)}
	req := a.request("POST /networks", "").WithContext(ctx)
	req.Body = body

	_, err := send(a, req)
	assert.ErrorIs(t, err, context.Canceled)
	assert.True(t, body.closed)
	assert.Empty(t, a.Calls())
}

func TestTheCloudActsHalfwayThroughTheLatency(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, sim.Options{Latency: 10 * time.Second})
		for patience, committed := range map[time.Duration]bool{4 * time.Second: false, 6 * time.Second: true} {
			a.ClearCalls()
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			start := time.Now()
			_, err := send(a, a.request("POST /networks", `{"name":"net"}`).WithContext(ctx))
			cancel()
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, patience, time.Since(start))
			assert.Equal(t, committed, a.Calls()[0].Committed)
		}
		assert.Equal(t, "1", a.ok("GET /networks").at("items.#"))
	})
}

func TestConcurrentRequestsWaitSideBySide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, sim.Options{Latency: time.Second})
		net := a.network()
		start := time.Now()
		var wg sync.WaitGroup
		for range 50 {
			req := a.request("POST /servers", serverBody(net))
			wg.Go(func() {
				_, err := send(a, req)
				assert.NoError(t, err)
			})
		}
		wg.Wait()
		assert.Equal(t, time.Second, time.Since(start))
		assert.Equal(t, "10.1.0.52", a.ok("GET /nics").at("items.51.ipv4"))
	})
}

func TestEffectsLookAlikeInProcessAndOverTCP(t *testing.T) {
	for name, tt := range map[string]struct {
		effect sim.Effect
		status int
		text   string
		broken bool
	}{
		"API error":  {effect: sim.Effect{Kind: sim.APIError, Status: 500, Message: "boom"}, status: 500, text: `{"code":500,"msg":"boom"}`},
		"text":       {effect: sim.Effect{Kind: sim.GatewayText, Status: 503}, status: 503, text: "upstream"},
		"HTML":       {effect: sim.Effect{Kind: sim.GatewayHTML, Status: 403}, status: 403, text: "<html>"},
		"rate limit": {effect: sim.Effect{Kind: sim.RateLimit}, status: 429, text: "rate limit on IP level exceeded"},
		"reset":      {effect: sim.Effect{Kind: sim.ConnReset}, broken: true},
		"cut off":    {effect: sim.Effect{Kind: sim.CutOff}, status: 202, text: `{"id":"`, broken: true},
	} {
		t.Run(name, func(t *testing.T) {
			a := newAPI(t, sim.Options{})
			server := httptest.NewServer(a)
			defer server.Close()
			for _, rt := range []http.RoundTripper{a, server.Client().Transport} {
				for afterCommit, made := range map[bool]string{false: "0", true: "1"} {
					a.Reset()
					_, err := a.Inject(sim.Fault{Count: 1, AfterCommit: afterCommit, Effect: tt.effect})
					require.NoError(t, err)
					req := a.request("POST /networks", `{"name":"net"}`)
					req.URL.Scheme, req.URL.Host = "http", server.Listener.Addr().String()

					got, err := send(rt, req)
					assert.Equal(t, tt.broken, err != nil, "error: %v", err)
					if afterCommit || !tt.broken {
						assert.Equal(t, tt.status, got.status)
						assert.Contains(t, got.body, tt.text)
					}
					assert.Equal(t, made, a.ok("GET /networks").at("items.#"))
				}
			}
		})
	}
}
