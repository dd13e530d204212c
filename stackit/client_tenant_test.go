package stackit_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// These tests are about what others can write: a key, or a reply.

// keyNaming returns a valid key with another tokenEndpoint.
func (w *world) keyNaming(tokenEndpoint string) []byte {
	var key map[string]any
	require.NoError(w.t, json.Unmarshal(w.IssueKey(), &key))
	key["credentials"].(map[string]any)["tokenEndpoint"] = tokenEndpoint
	edited, err := json.Marshal(key)
	require.NoError(w.t, err)
	return edited
}

func TestAKeyChoosesOnlyAmongTrustedTokenEndpoints(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		config := w.Config()
		config.Endpoints = stackit.Endpoints{IaaS: "http://iaas.invalid:8080", LoadBalancer: "https://nlb.invalid"}
		for endpoint, isTrusted := range map[string]bool{
			"https://service-account.api.stackit.cloud/token": true,
			"https://STACKIT.cloud/token":                     true,
			"http://iaas.invalid:8080/token":                  true,
			"https://nlb.invalid:443/token":                   true,

			"http://service-account.api.stackit.cloud/token": false,
			"https://notstackit.cloud/token":                 false,
			"https://stackit.cloud.invalid/token":            false,
			"https://stackit.cloud@other.invalid/token":      false,
			"https://other.invalid/.stackit.cloud":           false,
			"https://[::1%25.stackit.cloud]/token":           false,
			"http://iaas.invalid:8081/token":                 false,
			"http://nlb.invalid/token":                       false,
			"/token":                                         false,

			// In lower case, these hosts are trusted ones.
			"https://stack\u0130t.cloud/token": false,
			"https://stac\u212Ait.cloud/token": false,
			"https://stack%C4%B0t.cloud/token": false,
			"https://nlb.\u0130nvalid/token":   false,
		} {
			key := w.keyNaming(endpoint)
			_, fromCache := (&stackit.ClientCache{Base: config}).Get(config.ProjectID, config.Region, key)

			t.Setenv("STACKIT_SERVICE_ACCOUNT_KEY", string(key))
			chained := config
			chained.NoAuth = false
			chained.ServiceAccountKey = nil
			chained.DefaultCredentials = true
			_, fromChain := stackit.New(chained)

			for _, err := range []error{fromCache, fromChain} {
				if isTrusted {
					assert.NoError(t, err, endpoint)
					continue
				}
				assert.ErrorIs(t, err, stackit.ErrInvalid, endpoint)
				assert.ErrorContains(t, err, "Endpoints.Token", endpoint)
			}
		}
		assert.Empty(t, w.Calls())
	})
}

func TestAConfiguredTokenEndpointOverridesTheKeys(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) {
			c.ServiceAccountKey = w.keyNaming("http://other.invalid/token")
			c.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
				assert.NotEqual(t, "other.invalid", req.URL.Host)
				return w.RoundTrip(req)
			})
		})
		assert.NoError(t, errOf(w.client.ListZones(w.ctx)))
	})
}

func TestOneKeysTokenEndpointDoesNotSlowOtherKeys(t *testing.T) {
	simulate(t, fake.Options{RequireAuth: true}, func(t *testing.T, w *world) {
		cache := &stackit.ClientCache{Base: w.Config()}
		healthy := w.cached(cache, w.IssueKey())
		require.NoError(t, errOf(healthy.ListZones(w.ctx)))

		w.Inject(fake.Fault{Op: fake.OpCreateToken, Effect: fake.APIError(http.StatusTooManyRequests, "slow down")})
		require.ErrorIs(t, errOf(w.cached(cache, w.IssueKey()).ListZones(w.ctx)), stackit.ErrRateLimited)
		assert.Zero(t, elapsed(func() {
			concurrently(20, func(int) { assert.NoError(t, errOf(healthy.ListZones(w.ctx))) })
		}))
	})
}

func TestAnIDInAReplyCannotSteerARequest(t *testing.T) {
	for _, id := range []string{"..", ".", "../../other", `a\b`} {
		simulate(t, fake.Options{}, func(t *testing.T, w *world) {
			server := w.SeedServer(w.spec("a"))
			quoted, err := json.Marshal(id)
			require.NoError(t, err)
			w.rewriteReplies(func(req *http.Request, body string) string {
				assert.Equal(t, http.MethodGet, req.Method, "%s: %s", id, req.URL)
				return strings.ReplaceAll(body, `"`+server.ID+`"`, string(quoted))
			})
			spec := w.spec("a")
			spec.Labels["new"] = "label"
			assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrUnavailable, id)
		})
	}
}

func TestOnlyPlainRequestIDsReachAnError(t *testing.T) {
	for id, want := range map[string]string{"req-1": "req-1", "a\x1b[2J": "", strings.Repeat("a", 1000): ""} {
		simulate(t, fake.Options{}, func(t *testing.T, w *world) {
			w.intercept(func(*http.Request) (*http.Response, error) {
				resp := reply(http.StatusBadRequest, `{"code":400,"msg":"no"}`)
				resp.Header.Set("X-Request-Id", id)
				resp.Header.Set("X-Trace-Id", id)
				return resp, nil
			})
			var failure *stackit.Error
			require.ErrorAs(t, errOf(w.client.ListZones(w.ctx)), &failure)
			assert.Equal(t, want, failure.RequestID)
			assert.Equal(t, want, failure.TraceID)
		})
	}
}

func TestAServerErrorThatMentionsRoomMayStillHaveCreated(t *testing.T) {
	simulateEach(t, fake.Options{ListLag: 10 * time.Second}, map[string]string{
		"capacity": "No valid host was found", "quota": "Quota exceeded for cores",
	}, func(t *testing.T, w *world, message string) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.APIError(500, message)})
		for range 2 {
			assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrOutcomeUnknown)
		}
		time.Sleep(10 * time.Second)
		w.ensure(w.spec("a"), stackit.Unchanged)
		assert.Len(t, w.Servers(), 1)
	})
}
