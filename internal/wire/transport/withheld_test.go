package transport

import (
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// answering returns a Pipeline whose requests all get the same reply.
func answering(status int, body string, change ...func(*Options)) (*Pipeline, *script) {
	return scripted(func(int64, *http.Request) (*http.Response, error) { return respond(status, body) }, change...)
}

func TestTheClientsOwnRefusalDoesNotPassForAnAnswer(t *testing.T) {
	const own = `{"code":1,"msg":"no"}`
	remove := Request{Service: IaaS, Method: http.MethodDelete, URL: "https://api.invalid/v2/x"}
	stray := Request{Service: IaaS, Method: http.MethodDelete, URL: "https://api.invalid/v2/.."}
	for name, c := range map[string]struct {
		req      Request
		status   int
		readOnly bool
		want     error
	}{
		"outage":     {req: remove, status: 503, want: sentinel.ErrUnavailable},
		"credential": {req: remove, status: 401, want: sentinel.ErrUnauthenticated},
		"role":       {req: remove, status: 403, want: sentinel.ErrForbidden},
		"own 429":    {req: remove, status: 429, want: sentinel.ErrRateLimited},
		"read-only":  {req: remove, readOnly: true, want: sentinel.ErrReadOnly},
		"stray path": {req: stray, want: sentinel.ErrUnavailable},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, s := answering(c.status, own, func(o *Options) { o.ReadOnly = c.readOnly })
			ctx := WithTimeSpent(t.Context(), time.Hour)
			for range 20 {
				_ = p.Do(ctx, c.req)
			}
			sent := s.sent.Load()
			err := p.Do(ctx, c.req)
			require.Equal(t, sent, s.sent.Load(), name)
			assert.ErrorIs(t, err, c.want, name)
			assert.True(t, WasWithheld(err), name)
			assert.False(t, MayHaveApplied(err), name)
			assert.ErrorContains(t, err, "nothing was sent", name)
			assert.Zero(t, asError(err).Status, name)
		})
	}
}

func TestARequestWhoseRepeatIsWithheldWasStillSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := answering(503, "down", func(o *Options) { o.RetryTimeout = 300 * time.Millisecond })
		for range failurePolicy.TripAfter - 1 {
			require.Error(t, sendOnce(t.Context(), p, read))
		}
		err := p.Do(t.Context(), read)
		assert.False(t, WasWithheld(err))
		assert.True(t, MayHaveApplied(err))
	})
}

func TestOptionalAccessIsNeverWithheldForEarlier403s(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := answering(403, `{"code":403,"msg":"no"}`)
		for range 100 {
			require.False(t, WasWithheld(p.Do(WithOptionalAccess(t.Context()), read)))
		}
		assert.EqualValues(t, 100, s.sent.Load())
	})
}

func TestACallerWhoseTimeIsSpentGetsOneAttemptOrFailsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := answering(503, "down")
		ctx := WithTimeSpent(t.Context(), time.Hour)
		start := time.Now()
		for i := range 10 {
			assert.Equal(t, i >= failurePolicy.TripAfter, WasWithheld(p.Do(ctx, read)))
		}
		assert.EqualValues(t, failurePolicy.TripAfter, s.sent.Load())
		assert.Zero(t, time.Since(start))
	})
}
