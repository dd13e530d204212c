package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type served struct {
	t        *testing.T
	world    *world
	handler  http.Handler
	networks string
}

func newServed(t *testing.T, config string) served {
	w, err := newWorld(writeConfig(t, config), overrides{noAuth: true})
	require.NoError(t, err)
	return served{t, w, newHandler(w), "/v2/projects/" + w.cloud.Config().ProjectID + "/regions/eu01/networks"}
}

// expect sends a request, checks the status and returns the body.
func (s served) expect(status int, method, path, body string) string {
	s.t.Helper()
	rec := httptest.NewRecorder()
	s.handler.ServeHTTP(rec, httptest.NewRequestWithContext(s.t.Context(), method, path, strings.NewReader(body)))
	assert.Equal(s.t, status, rec.Code, "%s %s: %s", method, path, rec.Body)
	return rec.Body.String()
}

func TestControlRoutesDumpAdvanceAndReset(t *testing.T) {
	s := newServed(t, v1(`"timings":{"networkTime":"1h"}`))
	s.expect(200, "GET", "/fake/health", "")
	s.expect(202, "POST", s.networks, `{"name":"net"}`)
	assert.Contains(t, s.expect(200, "GET", "/fake/dump", ""), `"net" status=CREATING`)

	s.expect(400, "POST", "/fake/advance?by=-1h", "")
	s.expect(204, "POST", "/fake/advance?by=1h", "")
	assert.Contains(t, s.expect(200, "GET", "/fake/dump", ""), `"net" status=CREATED`)

	s.expect(204, "POST", "/fake/reset", "")
	assert.NotContains(t, s.expect(200, "GET", "/fake/dump", ""), "network")
}

func TestFaultsOverHTTP(t *testing.T) {
	s := newServed(t, bare)
	s.expect(204, "POST", "/fake/faults", `{"op":"ListNetworks","skip":1,"effect":"apiError","status":500,"message":"boom"}`)
	s.expect(200, "GET", s.networks, "")
	assert.Contains(t, s.expect(500, "GET", s.networks, ""), "boom")
	s.expect(204, "POST", "/fake/faults", `{"effect":"delay"}`)
	s.expect(204, "DELETE", "/fake/faults", "")

	for body, want := range map[string]string{
		`{"effect":"landLate","op":"GetServer","duration":"1s"}`: "does not apply",
		`{"effect":"landLate"}`:                                  "needs a duration",
		`{"effect":"ignoreDelete","op":"GetNic"}`:                "does not apply",
		`{"effect":"failDelete","op":"DeleteNic"}`:               "does not apply",
		`{"effect":"explode"}`:                                   "is none of",
		`{"effect":"delay","duration":"soon"}`:                   "invalid duration",
		`{"effect":"gatewayHTML"}`:                               "status 0",
		`{"effect":"cutOff","op":"Reboot"}`:                      "unknown operation",
		`{"effect":"connReset","times":1}`:                       "unknown field",
	} {
		assert.Contains(t, s.expect(400, "POST", "/fake/faults", body), want)
	}
	s.expect(200, "GET", s.networks, "")
}

func TestOversizedRequestIsRefused(t *testing.T) {
	s := newServed(t, bare)
	s.expect(413, "POST", s.networks, strings.Repeat(" ", maxBodyBytes)+`{"name":"net"}`)
	s.expect(413, "POST", s.networks, `{"name":"net","x":[`+strings.Repeat("{},", 50_000)+`{}]}`)
}

func TestLargeRequestsAreServedOneAtATime(t *testing.T) {
	for padding, took := range map[int]time.Duration{0: time.Second, largeBodyBytes: 3 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s, start := newServed(t, v1(`"timings":{"latency":"1s"}`)), time.Now()
			var wg sync.WaitGroup
			for range 3 {
				wg.Go(func() { s.expect(202, "POST", s.networks, strings.Repeat(" ", padding)+`{"name":"net"}`) })
			}
			wg.Wait()
			assert.Equal(t, took, time.Since(start))
		})
	}
}

func TestABrowsersCrossOriginWritesAreRefused(t *testing.T) {
	s := newServed(t, v1(`"timings":{}`))
	for header, value := range map[string]string{"Sec-Fetch-Site": "cross-site", "Origin": "https://elsewhere.invalid"} {
		for _, path := range []string{"/fake/reset", s.networks} {
			req := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader(`{"name":"n"}`))
			req.Header.Set(header, value)
			rec := httptest.NewRecorder()
			s.handler.ServeHTTP(rec, req)
			assert.Equal(t, http.StatusForbidden, rec.Code, "%s to %s", header, path)
		}
	}
	assert.Empty(t, s.world.cloud.Calls())
}
