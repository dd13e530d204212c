package stackit_test

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// These tests are about what the clients of a ClientCache share, and what they must not.

const latency = 50 * time.Millisecond

// cacheVia returns a cache whose requests go to f.
func (w *world) cacheVia(f roundTripper) *stackit.ClientCache {
	cache := &stackit.ClientCache{Base: w.Config(), Size: 200}
	cache.Base.Transport = f
	return cache
}

// tenant adds the nth project, and returns its client for a key.
func (w *world) tenant(cache *stackit.ClientCache, n int, key []byte) *stackit.Client {
	project := w.AddProject(numberedID(n), "eu01").Config()
	client, err := cache.Get(project.ProjectID, project.Region, key)
	require.NoError(w.t, err)
	return client
}

// variantOf returns what the client takes for another key. Issuing hundreds would be slow.
func variantOf(key []byte, n int) []byte {
	return fmt.Appendf(nil, `{"variant":%d,%s`, n, key[1:])
}

func numberedID(n int) string { return fmt.Sprintf("%s%06d", absentID[:30], n) }

// keepCalling has callers call f, with a second's pause, until stop is called.
func (w *world) keepCalling(callers int, f func(ctx context.Context, caller int)) (stop func()) {
	ctx, cancel := context.WithCancel(w.ctx)
	var wg sync.WaitGroup
	for i := range callers {
		wg.Go(func() {
			for ctx.Err() == nil {
				f(ctx, i)
				time.Sleep(time.Second)
			}
		})
	}
	return func() {
		cancel()
		wg.Wait()
	}
}

// A badAnswer stands in for the cloud.
type badAnswer = roundTripper

func always(status int, body, retryAfter string) badAnswer {
	return func(*http.Request) (*http.Response, error) {
		time.Sleep(latency)
		resp := reply(status, body)
		resp.Header.Set("Retry-After", retryAfter)
		return resp, nil
	}
}

func hanging(req *http.Request) (*http.Response, error) {
	<-req.Context().Done()
	return nil, req.Context().Err()
}

func TestTheClientsOfACacheProbeAnOutageTogether(t *testing.T) {
	t.Parallel()
	type outage struct {
		projects, keys int
		// The requests whose path has this part get the answer.
		path   string
		answer badAnswer
	}
	down := always(503, "down", "")
	simulateEach(t, withAuth, map[string]outage{
		"2 projects":             {projects: 2, keys: 2, path: "/v2/", answer: down},
		"20 projects":            {projects: 20, keys: 1, path: "/v2/", answer: down},
		"200 projects":           {projects: 200, keys: 1, path: "/v2/", answer: down},
		"200 keys":               {projects: 200, keys: 200, path: "/v2/", answer: down},
		"200 keys, silence":      {projects: 200, keys: 200, path: "/v2/", answer: hanging},
		"200 keys, 429":          {projects: 200, keys: 200, path: "/v2/", answer: always(429, "", "")},
		"200 keys, Retry-After":  {projects: 200, keys: 200, path: "/v2/", answer: always(503, "", "5")},
		"token service":          {projects: 200, keys: 200, path: "/token", answer: down},
		"silent token service":   {projects: 200, keys: 200, path: "/token", answer: hanging},
		"token service, one key": {projects: 200, keys: 1, path: "/token", answer: down},
	}, func(t *testing.T, w *world, o outage) {
		recovery := time.Now().Add(5 * time.Minute)
		var sent atomic.Int64
		var lastFailure atomic.Pointer[time.Time]
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			if time.Now().Before(recovery) {
				sent.Add(1)
				if strings.Contains(req.URL.Path, o.path) {
					defer func() { lastFailure.Store(new(time.Now())) }()
					return o.answer(req)
				}
			}
			return w.RoundTrip(req)
		})
		key := w.IssueKey()
		var clients []*stackit.Client
		for i := range o.projects {
			clients = append(clients, w.tenant(cache, i, variantOf(key, i%o.keys)))
		}

		concurrently(200, func(i int) {
			for !callsBothAPIs(w.ctx, clients[i%o.projects], i) {
				time.Sleep(time.Second)
			}
		})
		t.Logf("%d requests in the outage; all were served after %s", sent.Load(), time.Since(recovery))
		assert.LessOrEqual(t, sent.Load(), int64(150))
		// A request from the outage's last moment may hang for the whole RequestTimeout. Its caller then sleeps a second.
		lastCallerIsBack := lastFailure.Load().Sub(recovery) + 2*time.Second
		assert.LessOrEqual(t, time.Since(recovery), max(30*time.Second, lastCallerIsBack))
	})
}

// callsBothAPIs makes one call, which depends on the caller, and reports whether it succeeded.
func callsBothAPIs(ctx context.Context, client *stackit.Client, caller int) bool {
	switch caller % 7 {
	case 0:
		return errOf(client.ListLoadBalancers(ctx, stackit.Filter{All: true})) == nil
	case 1:
		return client.DeleteNetwork(ctx, numberedID(caller)) == nil
	}
	return errOf(client.ListNetworks(ctx, stackit.Filter{All: true})) == nil
}

// assertUndelayed checks, for two minutes, that a client's calls take little more than their latency.
func (w *world) assertUndelayed(client *stackit.Client) {
	for range 12 {
		time.Sleep(10 * time.Second)
		took := elapsed(func() {
			concurrently(10, func(i int) { assert.True(w.t, callsBothAPIs(w.ctx, client, i)) })
		})
		require.Less(w.t, took, time.Second)
	}
}

func TestABrokenProjectHoldsUpNoOther(t *testing.T) {
	simulateEach(t, withAuth, map[string]badAnswer{
		"500":              always(500, `{"code":500,"msg":"oops"}`, ""),
		"silence":          hanging,
		"503, Retry-After": always(503, "", "20"),
		"429, Retry-After": always(429, "", "1"),
		"a revoked role":   always(403, `{"code":403,"msg":"no"}`, ""),
	}, func(_ *testing.T, w *world, answer badAnswer) {
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.Path, "/projects/"+numberedID(0)) {
				return answer(req)
			}
			return w.RoundTrip(req)
		})
		key := w.IssueKey()
		broken := w.tenant(cache, 0, key)
		var urls atomic.Int64
		defer w.keepCalling(60, func(ctx context.Context, caller int) {
			if caller%2 == 0 {
				callsBothAPIs(ctx, broken, caller)
			} else {
				_, _ = broken.GetServer(ctx, numberedID(int(urls.Add(1))))
			}
		})()
		w.assertUndelayed(w.tenant(cache, 1, key))
	})
}

func TestABrokenKeyHoldsUpNoOther(t *testing.T) {
	simulateEach(t, withAuth, map[string]badAnswer{
		"revoked":          always(400, `{"error":"invalid_grant"}`, ""),
		"503":              always(503, "", ""),
		"429, Retry-After": always(429, "", "600"),
		"silence":          hanging,
		"useless tokens":   always(200, `{"access_token":"e30.e30.e30","expires_in":3600}`, ""),
	}, func(t *testing.T, w *world, answer badAnswer) {
		var fetches atomic.Int64
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/broken" {
				fetches.Add(1)
				return answer(req)
			}
			return w.RoundTrip(req)
		})
		cache.Base.Endpoints.Token = ""
		key := w.keyNaming(cache.Base.Endpoints.IaaS + "/broken")
		var broken []*stackit.Client
		for i := range 60 {
			broken = append(broken, w.tenant(cache, i, key))
		}
		defer w.keepCalling(60, func(ctx context.Context, i int) { callsBothAPIs(ctx, broken[i], i) })()

		// The healthy key is for a project that the broken one names too.
		healthy, err := cache.Get(numberedID(0), "eu01", w.IssueKey())
		require.NoError(t, err)
		w.assertUndelayed(healthy)
		assert.LessOrEqual(t, fetches.Load(), int64(50))
	})
}

func TestAKeyWithoutATokenHoldsNoLock(t *testing.T) {
	calls := map[string]func(ctx context.Context, w *world, client *stackit.Client) error{
		"ensure": func(ctx context.Context, w *world, client *stackit.Client) error {
			return errOf(client.EnsureServer(ctx, w.spec("a")))
		},
		"delete": func(ctx context.Context, _ *world, client *stackit.Client) error {
			return client.DeleteVolume(ctx, absentID)
		},
		"teardown": func(ctx context.Context, _ *world, client *stackit.Client) error {
			return client.TeardownServer(ctx, stackit.Teardown{ServerID: absentID})
		},
		"pool": func(ctx context.Context, _ *world, client *stackit.Client) error {
			return errOf(client.AddTargets(ctx, pool, []stackit.Target{target("a", 1)}))
		},
	}
	for name, call := range calls {
		simulateEach(t, withAuth, map[string]badAnswer{
			name + ", 503":     always(503, "", ""),
			name + ", silence": hanging,
		}, func(t *testing.T, w *world, answer badAnswer) {
			w.SeedLoadBalancer(w.balancerSpec())
			cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
				if req.URL.Path == "/broken" {
					return answer(req)
				}
				return w.RoundTrip(req)
			})
			cache.Base.Endpoints.Token = ""
			broken := w.cached(cache, w.keyNaming(cache.Base.Endpoints.IaaS+"/broken"))
			defer w.keepCalling(3, func(ctx context.Context, _ int) { assert.Error(t, call(ctx, w, broken)) })()

			time.Sleep(time.Second)
			healthy := w.cached(cache, w.IssueKey())
			for range 12 {
				require.Less(t, elapsed(func() { assert.NoError(t, call(w.ctx, w, healthy)) }), time.Second)
				time.Sleep(10 * time.Second)
			}
		})
	}
}

func TestAKeyWithoutATokenClaimsNothing(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "a"})
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path == "/broken" {
				return hanging(req)
			}
			return w.RoundTrip(req)
		})
		cache.Base.Endpoints.Token = ""
		broken := w.cached(cache, w.keyNaming(cache.Base.Endpoints.IaaS+"/broken"))
		defer time.Sleep(time.Minute) // The token's fetch outlives its caller.
		defer w.keepCalling(1, func(ctx context.Context, _ int) {
			assert.Error(t, errOf(broken.AttachSecurityGroup(ctx, server.ID, group.ID)))
		})()

		time.Sleep(time.Second)
		assert.NoError(t, w.cached(cache, w.IssueKey()).DeleteSecurityGroup(w.ctx, group.ID))
	})
}

func TestATokenThatOneAPIRefusesStillTakesTheOthersLocks(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		require.NoError(t, errOf(w.client.ListZones(w.ctx)))
		w.Inject(fake.Fault{Op: fake.OpCreateToken, Effect: fake.GatewayText(503)})
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Effect: fake.GatewayText(401)})
		require.Error(t, errOf(w.client.ListLoadBalancers(w.ctx, stackit.Filter{All: true})))
		w.ensure(w.spec("a"), stackit.Created)
	})
}

// Ensure gets its token before it takes a lock, and so before it sends anything.
func TestAnOutageDoesNotCostATokenForEveryKey(t *testing.T) {
	t.Parallel()
	simulateEach(t, withAuth, map[string]badAnswer{"503": always(503, "", ""), "silence": hanging}, func(t *testing.T, w *world, answer badAnswer) {
		recovery := time.Now().Add(5 * time.Minute)
		var sent atomic.Int64
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			if time.Now().Before(recovery) {
				sent.Add(1)
				if strings.Contains(req.URL.Path, "/v2/") {
					return answer(req)
				}
			}
			return w.RoundTrip(req)
		})
		key := w.IssueKey()
		var clients []*stackit.Client
		for i := range 200 {
			clients = append(clients, w.tenant(cache, i, variantOf(key, i)))
		}
		spec := stackit.SecurityGroupSpec{Name: "a", Identity: identity("a")}
		concurrently(200, func(i int) {
			for errOf(clients[i].EnsureSecurityGroup(w.ctx, spec)) != nil && time.Since(recovery) < time.Minute {
				time.Sleep(time.Second)
			}
		})
		t.Logf("%d requests in the outage; all were served after %s", sent.Load(), time.Since(recovery))
		assert.LessOrEqual(t, sent.Load(), int64(150))
		assert.LessOrEqual(t, time.Since(recovery), 30*time.Second)
	})
}

// No breaker for refusals is shared by all: it could not tell a mended key or role from the rest.
func TestRefusalsAreLimitedForEachKeyOrProject(t *testing.T) {
	const projects = 10
	type refusal struct {
		answer badAnswer
		limit  int64
	}
	simulateEach(t, withAuth, map[string]refusal{
		"401": {answer: always(401, "", ""), limit: 50},
		"403": {answer: always(403, `{"code":403,"msg":"no"}`, ""), limit: 25},
	}, func(t *testing.T, w *world, r refusal) {
		var sent atomic.Int64
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.Path, numberedID(projects)) {
				return w.RoundTrip(req)
			}
			sent.Add(1)
			if strings.Contains(req.URL.Path, "/v2/") {
				return r.answer(req)
			}
			return w.RoundTrip(req)
		})
		key := w.IssueKey()
		var refused []*stackit.Client
		for i := range projects {
			refused = append(refused, w.tenant(cache, i, variantOf(key, i)))
		}
		defer w.keepCalling(projects, func(ctx context.Context, i int) { _, _ = refused[i].ListZones(ctx) })()
		time.Sleep(5 * time.Minute)
		assert.LessOrEqual(t, sent.Load(), projects*r.limit)
		w.assertUndelayed(w.tenant(cache, projects, key))
	})
}

func TestAnErrorDoesNotQuoteAnotherTenantsReply(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		cache := w.cacheVia(always(503, "trouble in a secret project", ""))
		var clients []*stackit.Client
		for i := range 20 {
			clients = append(clients, w.tenant(cache, i, nil))
		}
		concurrently(20, func(i int) { assert.Error(t, errOf(clients[i].ListZones(w.ctx))) })
		withheld := 0
		for i := range 20 {
			late := w.tenant(cache, 20+i, nil)
			err := callWithin(w.ctx, 10*time.Millisecond, func(ctx context.Context) error { return errOf(late.ListZones(ctx)) })
			if strings.Contains(err.Error(), "nothing was sent") {
				withheld++
				assert.NotContains(t, err.Error(), "secret")
			}
		}
		assert.Positive(t, withheld)
	})
}

func TestRequestsThatHangLeaveSlotsForTheRest(t *testing.T) {
	for _, projects := range []int{1, 40} {
		simulateEach(t, fake.Options{}, map[string]bool{"an API": false, "its writes": true}, func(t *testing.T, w *world, onlyWrites bool) {
			cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
				if strings.Contains(req.URL.Path, "/networks/") {
					return hanging(req)
				}
				return w.RoundTrip(req)
			})
			var clients []*stackit.Client
			for i := range projects {
				clients = append(clients, w.tenant(cache, i, nil))
			}
			defer w.keepCalling(80, func(ctx context.Context, i int) {
				client := clients[i%projects]
				if onlyWrites || i%2 == 0 {
					_ = client.DeleteNetwork(ctx, numberedID(i))
				} else {
					_, _ = client.GetNetwork(ctx, numberedID(i))
				}
			})()
			time.Sleep(time.Second)
			assert.Zero(t, elapsed(func() {
				assert.NoError(t, errOf(clients[0].ListLoadBalancers(w.ctx, stackit.Filter{All: true})))
				if onlyWrites {
					assert.NoError(t, errOf(clients[0].ListZones(w.ctx)))
				}
			}))
		})
	}
}

func TestTheClientsOfACacheShareMaxInFlightAndOneCanUseMostOfIt(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]int{"one project": 1, "many": 50}, func(t *testing.T, w *world, projects int) {
		var sent atomic.Int64
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			sent.Add(1)
			return hanging(req)
		})
		var clients []*stackit.Client
		for i := range projects {
			clients = append(clients, w.tenant(cache, i, nil))
		}
		defer w.keepCalling(100, func(ctx context.Context, i int) {
			_, _ = clients[i%projects].ListLoadBalancers(ctx, stackit.Filter{All: true})
		})()
		time.Sleep(time.Second)
		assert.GreaterOrEqual(t, sent.Load(), int64(27))
		assert.LessOrEqual(t, sent.Load(), int64(32))
	})
}

func TestTheClientsOfACacheShareRequestsPerSecond(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		cache := w.cacheVia(w.RoundTrip)
		cache.Base.RequestsPerSecond = 1
		assert.Equal(t, 9*time.Second, elapsed(func() {
			for i := range 10 {
				assert.NoError(t, errOf(w.tenant(cache, i, nil).ListZones(w.ctx)))
			}
		}))
	})
}

func TestAnAPIsOwn429LimitsOnlyItsOperation(t *testing.T) {
	simulate(t, fake.Options{Latency: latency}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpGetNetwork, Effect: fake.APIError(429, "Too Many Requests")})
		defer w.keepCalling(60, func(ctx context.Context, _ int) { _, _ = w.client.GetNetwork(ctx, w.network) })()
		w.assertUndelayed(w.client)
		assert.LessOrEqual(t, len(w.Calls(fake.OpGetNetwork)), 50)
	})
}

func TestARateLimitThatSendsRetryAfterIsLearned(t *testing.T) {
	simulate(t, fake.Options{RequestsPerSecond: 5, RequestBurst: 5, Latency: latency}, func(t *testing.T, w *world) {
		w.intercept(func(req *http.Request) (*http.Response, error) {
			resp, err := w.RoundTrip(req)
			if err == nil && resp.StatusCode == http.StatusTooManyRequests {
				resp.Header.Set("Retry-After", "1")
			}
			return resp, err
		})
		concurrently(500, func(int) { assert.NoError(t, errOf(w.client.ListZones(w.ctx))) })
		assert.Less(t, len(w.Calls()), 650)
	})
}

func TestAMissingPermissionIsLimitedThoughOtherCallsSucceed(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpGetNetwork, Effect: fake.APIError(403, "no")})
		for range 100 {
			assert.ErrorIs(t, errOf(w.client.GetNetwork(w.ctx, w.network)), stackit.ErrForbidden)
			assert.NoError(t, errOf(w.client.ListZones(w.ctx)))
		}
		assert.Len(t, w.Calls(fake.OpGetNetwork), 11)
	})
}

func TestAForbiddenResourceHoldsUpNoBurstOfAllowedOnes(t *testing.T) {
	simulate(t, fake.Options{Latency: latency}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Resource: absentID, Effect: fake.APIError(403, "not for you")})
		for range 20 {
			require.ErrorIs(t, errOf(w.client.GetServer(w.ctx, absentID)), stackit.ErrForbidden)
		}
		concurrently(50, func(i int) {
			assert.NoError(t, errOf(w.client.GetServer(w.ctx, w.SeedServer(w.spec(fmt.Sprint("m", i))).ID)))
		})
	})
}
