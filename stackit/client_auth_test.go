package stackit_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var withAuth = fake.Options{RequireAuth: true, Latency: 50 * time.Millisecond}

func TestConcurrentCallersShareOneTokenFetch(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		assert.Empty(t, w.Calls(), "New sends nothing")
		for fetches := 1; fetches <= 2; fetches++ {
			concurrently(50, func(int) { assert.NoError(t, errOf(w.client.ListZones(w.ctx))) })
			assert.Len(t, w.Calls(fake.OpCreateToken), fetches)
			time.Sleep(time.Hour)
		}
		assert.Len(t, w.Calls(fake.OpListAvailabilityZones), 100, "an expired token is not tried")
	})
}

func TestCancellationDuringATokenFetchAffectsOnlyThatCaller(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateToken, Effect: fake.Delay(10 * time.Second)})
		ctx, cancel := context.WithCancel(w.ctx)
		time.AfterFunc(time.Second, cancel)
		go func() {
			var err error
			assert.Equal(t, time.Second, elapsed(func() { err = errOf(w.client.EnsureServer(ctx, w.spec("a"))) }))
			assert.ErrorIs(t, err, context.Canceled)
			assert.NotErrorIs(t, err, stackit.ErrOutcomeUnknown)
			assert.False(t, stackit.IsRetryable(err))
		}()
		synctest.Wait()
		require.NoError(t, errOf(w.client.ListZones(w.ctx)))
		assert.Len(t, w.Calls(fake.OpCreateToken), 1)
	})
}

func TestARevokedTokenIsReplacedEvenBeforeACreate(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		var remove func()
		remove = w.BeforeCall(func(call fake.Call) {
			if call.Op == fake.OpCreateServer {
				w.RevokeTokens()
				remove()
			}
		})
		w.ensure(w.spec("a"), stackit.Created)
		assert.Len(t, w.Servers(), 1)
		assert.Len(t, w.Calls(fake.OpCreateToken), 2)
	})
}

func TestARevokedKeyIsNotRetried(t *testing.T) {
	simulate(t, withAuth, func(t *testing.T, w *world) {
		require.NoError(t, w.RevokeKey(w.Config().ServiceAccountKey))
		err := errOf(w.client.WaitServerActive(w.ctx, absentID))
		assert.ErrorIs(t, err, stackit.ErrUnauthenticated)
		assert.False(t, stackit.IsRetryable(err))
		assert.Len(t, w.Calls(), 1)
	})
}

func TestATokenEndpointsFailureIsNotTheAPIsAnswer(t *testing.T) {
	simulateEach(t, withAuth, map[string]fake.Effect{
		"404": fake.APIError(404, "not found"), "page": fake.GatewayHTML(200), "reset": fake.ConnReset(),
	}, func(t *testing.T, w *world, effect fake.Effect) {
		w.Inject(fake.Fault{Op: fake.OpCreateToken, Effect: effect})
		err := w.client.DeleteServer(w.ctx, absentID)
		require.Error(t, err)
		assert.NotErrorIs(t, err, stackit.ErrNotFound)
	})
}

func TestNoRedirectIsFollowed(t *testing.T) {
	simulateEach(t, withAuth, map[string]string{"API": "/v2/", "token": "/token"}, func(t *testing.T, w *world, path string) {
		w.intercept(func(req *http.Request) (*http.Response, error) {
			assert.NotEqual(t, "elsewhere.invalid", req.URL.Host)
			if !strings.HasPrefix(req.URL.Path, path) {
				return w.RoundTrip(req)
			}
			resp := reply(http.StatusTemporaryRedirect, "")
			resp.Header.Set("Location", "https://elsewhere.invalid"+req.URL.Path)
			return resp, nil
		})
		assert.ErrorIs(t, errOf(w.client.ListZones(w.ctx)), stackit.ErrUnavailable)
		assert.ErrorIs(t, errOf(w.client.GetLoadBalancer(w.ctx, "lb")), stackit.ErrUnavailable)
	})
}
