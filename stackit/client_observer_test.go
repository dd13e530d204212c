package stackit_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

type spanKey struct{}

func startSpan(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, spanKey{}, name)
}

// A recording is what an Observer was told.
type recording struct {
	mu         sync.Mutex
	operations []stackit.Operation
	attempts   []stackit.Attempt
	spans      []any
}

func (w *world) record() *recording {
	r := &recording{}
	w.reconfigure(func(c *stackit.Config) {
		c.Observer = stackit.Observer{
			OperationStart: startSpan,
			OperationEnd: func(_ context.Context, op stackit.Operation) {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.operations = append(r.operations, op)
			},
			AttemptEnd: func(ctx context.Context, a stackit.Attempt) {
				r.mu.Lock()
				defer r.mu.Unlock()
				r.attempts, r.spans = append(r.attempts, a), append(r.spans, ctx.Value(spanKey{}))
			},
		}
	})
	return r
}

func TestOperationsAndAttemptsAreReportedApart(t *testing.T) {
	simulate(t, fake.Options{Latency: time.Second}, func(t *testing.T, w *world) {
		r := w.record()
		w.Inject(fake.Fault{Count: 1, Effect: fake.RateLimit(7 * time.Second)})
		err := errOf(w.client.GetServer(w.ctx, absentID))
		assert.Equal(t, []stackit.Operation{{
			Name: "GetServer", Resource: "server " + absentID, Duration: 9 * time.Second,
			Attempts: 2, Retries: 1, Throttled: 7 * time.Second, Err: err, ErrorClass: "not_found",
		}}, r.operations)

		var got []string
		for _, a := range r.attempts {
			got = append(got, fmt.Sprintln(a.Service, a.Name, a.StatusCode, a.ErrorClass, a.Duration, a.Retries, a.Throttled, a.BytesReceived > 0))
		}
		assert.Equal(t, []string{"iaas GetServer 429 rate_limited 1s 0 0s true\n", "iaas GetServer 404 not_found 1s 1 7s true\n"}, got)
		assert.Equal(t, []any{"GetServer", "GetServer"}, r.spans)

		require.Error(t, w.client.DeleteServer(w.ctx, "x"))
		assert.Equal(t, "invalid", r.operations[1].ErrorClass)
	})
}

func TestASharedRequestIsReportedOnceAndCountsForEachCaller(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec())
		r := w.record()
		concurrently(5, func(i int) {
			assert.NoError(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("t", i)})))
		})
		assert.Equal(t, []any{"AddTargets", "AddTargets"}, r.spans)
		require.Len(t, r.operations, 5)
		for _, op := range r.operations {
			assert.Equal(t, 2, op.Attempts)
		}
	})
}

func TestNoSecretReachesALogAnErrorOrAPrintedValue(t *testing.T) {
	const userData = "#cloud-config\ntoken: abcdef.0123456789abcdef"
	simulate(t, withAuth, func(t *testing.T, w *world) {
		config, spec := w.Config(), w.spec("a")
		spec.UserData = []byte(userData)
		_, config.PrivateKey = splitKey(t, config.ServiceAccountKey)
		secrets := []string{userData[20:], base64.StdEncoding.EncodeToString(spec.UserData), string(config.PrivateKey[40:80])}

		var out bytes.Buffer
		debug := &slog.HandlerOptions{Level: slog.LevelDebug}
		config.Logger = slog.New(slog.NewMultiHandler(slog.NewTextHandler(&out, debug), slog.NewJSONHandler(&out, debug)))
		// The worst of servers: it answers a request by repeating it.
		var echoes string
		var format func(string) any
		config.Transport = roundTripper(func(req *http.Request) (*http.Response, error) {
			if req.Method != http.MethodPost || !strings.HasSuffix(req.URL.Path, echoes) {
				return w.RoundTrip(req)
			}
			said := drain(t, req.Body) + " " + req.Header.Get("Authorization")
			secrets = append(secrets, said[len(said)-40:len(said)-1])
			if echoes == "/servers" {
				said += userData
			}
			body, err := json.Marshal(format(said))
			return reply(http.StatusBadRequest, string(body)), err
		})
		for _, echoes = range []string{"/servers", "/token"} {
			for _, format = range []func(string) any{
				func(s string) any { return map[string]any{"code": 400, "msg": s, "error": s} },
				func(s string) any { return s },
			} {
				client, err := stackit.New(config)
				require.NoError(t, err)
				_, _, err = client.EnsureServer(w.ctx, spec)
				require.Error(t, err)
				for _, v := range []any{err, config, &config, spec, &spec, client, &stackit.ClientCache{Base: config}} {
					fmt.Fprintf(&out, "%v %+v %#v %s %q\n", v, v, v, v, v)
					config.Logger.Info("printed", "value", v)
				}
			}
		}

		require.Contains(t, out.String(), `msg="stackit request"`)
		require.Contains(t, out.String(), config.ProjectID)
		for _, secret := range secrets {
			for _, spelling := range []string{secret, strings.Trim(fmt.Sprintf("%d", []byte(secret)), "[]")} {
				assert.NotContains(t, out.String(), spelling)
			}
		}
		assert.NotContains(t, out.String(), base64.StdEncoding.EncodeToString(config.ServiceAccountKey)[:60])
	})
}
