package transport

import (
	"context"
	"fmt"
	"net/http"
	"strings"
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

// refusedTenant returns a Pipeline whose replies all have the status, and name its project.
func refusedTenant(gate *Gate, project string, status int) *Pipeline {
	refuse := func(int64, *http.Request) (*http.Response, error) {
		body := fmt.Sprintf(`{"code":%d,"msg":"reason of %s"}`, status, project)
		return respond(status, body, "X-Request-Id", "request-"+project, "X-Trace-Id", "trace-"+project)
	}
	p, _ := scripted(refuse, func(o *Options) {
		o.Gate = gate
		o.Project = project
	})
	return p
}

// firstWithheld sends requests until the client refuses one.
func firstWithheld(t *testing.T, p *Pipeline) *Error {
	for range 100 {
		err := p.Do(WithTimeSpent(t.Context(), time.Hour), read)
		if WasWithheld(err) {
			return asError(err)
		}
	}
	require.FailNow(t, "no request was withheld")
	return nil
}

func TestAWithheldRequestQuotesOnlyItsOwnTenantsReply(t *testing.T) {
	for _, status := range []int{503, 429, 403, 401} {
		synctest.Test(t, func(t *testing.T) {
			gate := &Gate{}
			first := refusedTenant(gate, "first", status)
			require.Error(t, sendOnce(t.Context(), first, read))
			for i := range 20 {
				project := fmt.Sprint("other", i)
				err := firstWithheld(t, refusedTenant(gate, project, status))
				assert.Contains(t, []string{"", "reason of " + project}, err.Message, status)
				assert.Contains(t, []string{"", "request-" + project}, err.RequestID, status)
				assert.Contains(t, []string{"", "trace-" + project}, err.TraceID, status)
			}

			err := firstWithheld(t, first)
			assert.Equal(t, "reason of first", err.Message, status)
			assert.Equal(t, "request-first", err.RequestID, status)
			assert.Equal(t, "trace-first", err.TraceID, status)
			assert.Equal(t, 1, strings.Count(err.Error(), "reason of"), err.Error())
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

func TestASharedRequestHasTheBestTermsAmongItsCallers(t *testing.T) {
	first := WithTimeSpent(t.Context(), time.Hour)
	second := WithOptionalAccess(WithTimeSpent(t.Context(), time.Second))

	both := OnBehalfOf(first, []context.Context{first, second})
	assert.Equal(t, time.Second, timeSpent(both))
	assert.True(t, HasOptionalAccess(both))

	// A round's context has the values of the caller who opened it, who may have left.
	remaining := OnBehalfOf(second, []context.Context{first})
	assert.Equal(t, time.Hour, timeSpent(remaining))
	assert.False(t, HasOptionalAccess(remaining))
}
