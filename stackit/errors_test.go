package stackit_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestErrorIsOneSteadyLineWithTheAPIsMessage(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(403, "Quota exceeded for cores:\r\n  used 8")})
		err := errOf(w.client.EnsureServer(w.ctx, w.spec("a")))
		assert.EqualError(t, err, "stackit: EnsureServer server a: quota exceeded: HTTP 403 Forbidden: Quota exceeded for cores: ; used 8")
		assert.ErrorIs(t, err, stackit.ErrResourceExhausted)
		assert.NotErrorIs(t, err, stackit.ErrForbidden)

		e, ok := errors.AsType[*stackit.Error](err)
		require.True(t, ok)
		assert.Equal(t, []any{"EnsureServer", "server a", 403}, []any{e.Op, e.Resource, e.StatusCode})
		assert.Contains(t, e.Message, "used 8")
		assert.NotEmpty(t, e.RequestID)
		assert.Len(t, e.TraceID, 32)
		assert.Nil(t, e.AmbiguousIDs())
	})
}

func TestEveryQuotaTextIsAQuotaInARefusalAndInAFailedServer(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("failed")).ID
		for _, text := range []string{
			"QUOTA EXCEEDED", "Quota exceeded for resources: ['port']", "Quota for cores has been exceeded", "QUOTA_EXCEEDED",
			"exceeded quota", "Quota has been met", "Maximum number of ports exceeded", "VolumeLimitExceeded",
			"Build aborted: VolumeSizeExceedsAvailableQuota", "Requested volume exceeds allowed gigabytes quota",
			"Maximum number of volumes allowed (100) exceeded",
		} {
			for _, status := range []int{400, 403, 409, 413, 429} {
				remove := w.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(status, text)})
				err := errOf(w.client.EnsureServer(w.ctx, w.spec("a")))
				assert.ErrorIs(t, err, stackit.ErrQuotaExceeded, "%d %s", status, text)
				assert.False(t, stackit.IsRetryable(err), "%d %s", status, text)
				remove()
			}
			require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusError, text))
			assert.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, id)), stackit.ErrQuotaExceeded, text)
		}

		w.Inject(fake.Fault{Op: fake.OpCreateVolume, Effect: fake.APIError(413, "Request Entity Too Large")})
		volume := stackit.VolumeSpec{Identity: identity("a"), Zone: "eu01-1", SizeGB: 50}
		assert.ErrorIs(t, errOf(w.client.EnsureVolume(w.ctx, volume)), stackit.ErrQuotaExceeded)
	})
}

func TestAReasonReachesTheErrorShortAndWithoutSecrets(t *testing.T) {
	const userData = "#cloud-config\nbootstrap-token: abcdef.0123456789abcdef"
	simulateEach(t, fake.Options{RequireAuth: true}, map[string]canned{
		"plain text":        {401, "the reason %s"},
		"a gateway's JSON":  {403, `{"status":403,"message":%q}`},
		"an outage":         {503, "the reason %s"},
		"under a 200":       {200, `{"error":%q}`},
		"with escape codes": {400, "the reason \x1b[31m %s"},
	}, func(t *testing.T, w *world, c canned) {
		var token string
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet || req.URL.Path == "/token" {
				return w.RoundTrip(req)
			}
			token = strings.TrimPrefix(req.Header.Get("Authorization"), "Bearer ")
			echo := "the reason " + base64.StdEncoding.EncodeToString([]byte(userData)) + " " + token + strings.Repeat(" more", 5000)
			return reply(c.status, fmt.Sprintf(c.body, echo)), nil
		})
		spec := w.spec("a")
		spec.UserData = []byte(userData)
		text := errOf(w.client.EnsureServer(w.ctx, spec)).Error()
		assert.Contains(t, text, fmt.Sprint(c.status, " ", http.StatusText(c.status), ": the reason"))
		for _, secret := range []string{token[:30], base64.StdEncoding.EncodeToString(spec.UserData)[:30], "\x1b"} {
			assert.NotContains(t, text, secret)
		}
		assert.Less(t, len(text), 1300)
	})
}

func TestAmbiguousIDsComeOldestFirst(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		var want []string
		for range 6 {
			want = append(want, w.SeedServer(w.spec("a")).ID)
			time.Sleep(time.Minute)
		}
		for _, err := range []error{errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), errOf(w.client.FindServer(w.ctx, identity("a")))} {
			e, ok := errors.AsType[*stackit.Error](err)
			require.True(t, ok)
			assert.ErrorIs(t, e, stackit.ErrAmbiguous)
			assert.Equal(t, want, e.AmbiguousIDs())
		}
	})
}

func TestIsRetryable(t *testing.T) {
	for _, err := range []error{
		stackit.ErrConflict, stackit.ErrInUse, stackit.ErrNotReady, stackit.ErrRateLimited,
		stackit.ErrUnavailable, stackit.ErrOutcomeUnknown, context.DeadlineExceeded,
	} {
		assert.True(t, stackit.IsRetryable(&stackit.Error{Err: err}), err)
	}
	for _, err := range []error{
		nil, errors.New("other"), stackit.ErrServerNotFound, stackit.ErrInvalid, stackit.ErrQuotaExceeded,
		stackit.ErrForbidden, stackit.ErrAmbiguous, errors.Join(stackit.ErrOutcomeUnknown, context.Canceled),
	} {
		assert.False(t, stackit.IsRetryable(err), err)
	}
}

type canned struct {
	status int
	body   string
}

func TestAbsenceNeedsProof(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]canned{
		"empty 404":        {404, ""},
		"gateway 404":      {404, "<html>Not Found</html>"},
		"foreign 404":      {404, `{"message":"no route"}`},
		"gateway 403":      {403, "<html>Forbidden</html>"},
		"empty 200":        {200, ""},
		"null":             {200, "null"},
		"login page":       {200, "<html>Sign in</html>"},
		"cut off":          {200, `{"items":[{"id":"a`},
		"status under 200": {200, `{"status":"maintenance"}`},
		"error under 200":  {200, `{"error":"busy"}`},
		"another subject":  {200, `{"id":"other","name":"other","status":"DELETED","items":[{}],"loadBalancers":[{}]}`},
	}, func(t *testing.T, w *world, c canned) {
		w.intercept(func(req *http.Request) (*http.Response, error) {
			assert.Equal(t, http.MethodGet, req.Method, "nothing acts on such a reply")
			return reply(c.status, c.body), nil
		})
		all := stackit.Filter{All: true}
		for i, err := range []error{
			errOf(w.client.GetServer(w.ctx, absentID)),
			errOf(w.client.FindServer(w.ctx, identity("a"))),
			errOf(w.client.EnsureServer(w.ctx, w.spec("a"))),
			errOf(w.client.ListServers(w.ctx, stackit.ServerFilter{All: true})),
			errOf(w.client.ListVolumes(w.ctx, all)),
			errOf(w.client.ListLoadBalancers(w.ctx, all)),
			errOf(w.client.GetTargets(w.ctx, pool)),
			errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec())),
			w.client.DeleteNIC(w.ctx, absentID),
			w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: absentID}),
		} {
			assert.ErrorIs(t, err, stackit.ErrUnavailable, "call %d", i)
			assert.NotErrorIs(t, err, stackit.ErrNotFound, "call %d", i)
		}
	})
}

func TestOnlyTheAPIConfirmsAWrite(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]canned{
		"page": {200, "<html>"}, "404 page": {404, "<html>"}, "empty": {200, ""}, "null": {200, "null"},
		"a notice": {202, `{"message":"maintenance"}`}, "a request ID": {201, `{"id":"req-1","code":0}`},
	}, func(t *testing.T, w *world, c canned) {
		server, nic := w.SeedServer(stackit.ServerSpec{Identity: identity("a"), NetworkID: w.network}), w.nic("", nil)
		w.SeedLoadBalancer(w.balancerSpec())
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodGet {
				return w.RoundTrip(req)
			}
			return reply(c.status, c.body), nil
		})
		for i, err := range []error{
			errOf(w.client.EnsureAllowedAddresses(w.ctx, nic, prefixes("10.1.0.0/16"))),
			w.client.DeleteServer(w.ctx, server.ID), w.client.DeleteNIC(w.ctx, nic), w.client.DeleteLoadBalancer(w.ctx, "lb"),
			errOf(w.client.SetTargets(w.ctx, pool, set(target("a", 1)))),
			errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), errOf(w.client.EnsureServer(w.ctx, w.spec("new"))),
		} {
			assert.ErrorIs(t, err, stackit.ErrUnavailable, "call %d", i)
		}
	})
}

func TestAWrongProjectIsNotAMissingServer(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) { c.ProjectID = absentID })
		for _, err := range []error{
			errOf(w.client.GetServer(w.ctx, absentID)), w.client.DeleteServer(w.ctx, absentID),
			w.client.WaitServerDeleted(w.ctx, absentID), w.client.DeleteLoadBalancer(w.ctx, "lb"),
			errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("a")})),
		} {
			assert.ErrorIs(t, err, stackit.ErrProjectUnavailable)
			assert.NotErrorIs(t, err, stackit.ErrNotFound)
		}
	})
}

func TestResultsAreCheckedAgainstTheFilter(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedServer(w.spec("bystander"))
		w.intercept(func(req *http.Request) (*http.Response, error) {
			req = req.Clone(req.Context())
			req.URL.RawQuery = "details=true"
			if req.Method != http.MethodGet {
				req.URL.RawQuery = ""
			}
			return w.RoundTrip(req)
		})
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a")}))
		w.ensure(w.spec("a"), stackit.Created)
		assert.Len(t, w.Servers(), 2)
	})
}

func TestUnknownFieldsAndStatesAreTolerated(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		seeded := w.SeedServer(w.spec("a"))
		w.SeedLoadBalancer(w.balancerSpec())
		w.rewriteReplies(func(_ *http.Request, body string) string {
			return strings.NewReplacer(`"ACTIVE"`, `"HIBERNATING","future":{"a":[1]}`, `"STATUS_READY"`, `"STATUS_NEW"`,
				`"createdAt":"`, `"createdAt":"on `).Replace(body)
		})
		server, err := w.client.GetServer(w.ctx, seeded.ID)
		require.NoError(t, err)
		assert.EqualValues(t, "HIBERNATING", server.Status)
		assert.Zero(t, server.CreatedAt)
		assert.False(t, server.Ready())
		assert.NoError(t, server.Err())
		assert.NoError(t, errOf(w.client.SetTargets(w.ctx, pool, stackit.TargetSet{Targets: []stackit.Target{target("a", 1)}})))
	})
}

func TestAnOversizedReplyIsRefusedWithoutARetry(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		requests := 0
		w.intercept(func(*http.Request) (*http.Response, error) {
			requests++
			return reply(200, `{"items":[]`+strings.Repeat(" ", 65<<20)+"}"), nil
		})
		assert.ErrorContains(t, errOf(w.client.ListServers(w.ctx, stackit.ServerFilter{All: true})), "larger than 64 MiB")
		assert.Equal(t, 1, requests)
	})
}

func TestAnEscapedPasswordReachesNoError(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPost {
				body, _ := io.ReadAll(req.Body)
				text, _ := json.Marshal(map[string]any{"code": 3, "message": "cannot use " + string(body)})
				return reply(400, string(text)), nil
			}
			return w.RoundTrip(req)
		})
		spec := credentialSpec("a")
		for _, spec.Password = range []string{"Tr0ub4dor&3xKq9Lm", `Tr0ub4dor"3xKq9Lm`, "Tr0ub4dor-and-more<3xKq9Lm"} {
			err := errOf(changeOf(w.client.EnsureLoadBalancerCredential(w.ctx, spec)))
			require.ErrorContains(t, err, "cannot use")
			assert.NotRegexp(t, "Tr0ub4dor|3xKq9Lm", err.Error())
		}
	})
}

func TestAPushURLReachesNoError(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]bool{"read-only": true, "refused": false}, func(t *testing.T, w *world, readOnly bool) {
		w.SeedLoadBalancer(w.serviceBalancer("old"))
		const logs, metrics = "https://logs.example?token=verysecret", "https://metrics.example/verysecret"
		if readOnly {
			w.reconfigure(func(c *stackit.Config) { c.ReadOnly = true })
		} else {
			w.intercept(func(req *http.Request) (*http.Response, error) {
				if req.Method != http.MethodGet {
					return reply(400, `{"code":3,"message":"cannot use `+logs+` or `+metrics+`"}`), nil
				}
				return w.RoundTrip(req)
			})
		}
		created, updated := w.serviceBalancer("new"), w.serviceBalancer("old")
		created.Observability = &stackit.Observability{
			Logs:    stackit.PushEndpoint{URL: logs, CredentialID: "c"},
			Metrics: stackit.PushEndpoint{URL: metrics, CredentialID: "c"},
		}
		updated.Observability = created.Observability
		for _, err := range []error{
			errOf(changeOf(w.client.EnsureLoadBalancer(w.ctx, created))),
			errOf(changeOf(w.client.UpdateLoadBalancer(w.ctx, updated))),
		} {
			require.ErrorContains(t, err, "(redacted)")
			assert.NotContains(t, err.Error(), "verysecret")
		}
	})
}
