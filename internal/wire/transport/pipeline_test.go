package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// A script answers the nth request, counting from 1.
type script struct {
	answer func(n int64, req *http.Request) (*http.Response, error)
	sent   atomic.Int64
}

func (s *script) RoundTrip(req *http.Request) (*http.Response, error) {
	return s.answer(s.sent.Add(1), req)
}

func respond(status int, body string, header ...string) (*http.Response, error) {
	resp := &http.Response{StatusCode: status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}
	for i := 0; i < len(header); i += 2 {
		resp.Header.Set(header[i], header[i+1])
	}
	return resp, nil
}

func scripted(answer func(int64, *http.Request) (*http.Response, error), change ...func(*Options)) (*Pipeline, *script) {
	s := &script{answer: answer}
	o := Options{Transport: s, RequestTimeout: 30 * time.Second, RetryTimeout: time.Minute, MaxInFlight: 32}
	for _, change := range change {
		change(&o)
	}
	return New(o), s
}

var read = Request{Service: IaaS, Method: http.MethodGet, URL: "https://api.invalid/x"}

func sendOnce(ctx context.Context, p *Pipeline, req Request) error {
	return p.Retry(ctx, func(try *Try) error {
		try.Stop()
		return try.Send(ctx, req)
	})
}

func TestRetryStartsOverOnlyForItsOwnSendOrWhenAsked(t *testing.T) {
	other := errors.New("other")
	for name, c := range map[string]struct {
		status int
		after  func(try *Try, sendErr error) error
		tries  int
	}{
		"transient":          {503, func(_ *Try, err error) error { return err }, maxAttempts},
		"transient, wrapped": {503, func(_ *Try, err error) error { return errors.Join(other, err) }, maxAttempts},
		"transient, stopped": {503, func(try *Try, err error) error { try.Stop(); return err }, 1},
		"another error":      {503, func(*Try, error) error { return sentinel.ErrUnavailable }, 1},
		"refused":            {409, func(_ *Try, err error) error { return err }, 1},
		"refused, again":     {409, func(try *Try, _ error) error { try.Again(); return other }, maxAttempts},
	} {
		synctest.Test(t, func(t *testing.T) {
			p, s := scripted(func(int64, *http.Request) (*http.Response, error) { return respond(c.status, `{"code":1,"msg":"no"}`) })
			assert.Error(t, p.Retry(t.Context(), func(try *Try) error { return c.after(try, try.Send(t.Context(), read)) }))
			assert.EqualValues(t, c.tries, s.sent.Load(), name)
		})
	}
}

func TestASlotIsFreedWhenTheLimiterGivesUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := scripted(func(int64, *http.Request) (*http.Response, error) { return respond(204, "") },
			func(o *Options) { o.MaxInFlight, o.RequestsPerSecond = 1, 0.1 })
		within := func(d time.Duration) error {
			ctx, cancel := context.WithTimeout(t.Context(), d)
			defer cancel()
			return p.Do(ctx, read)
		}
		require.NoError(t, within(time.Second))
		require.ErrorIs(t, within(time.Second), context.DeadlineExceeded)
		assert.NoError(t, within(time.Minute))
	})
}

func TestRetryStopsAtItsLimits(t *testing.T) {
	down := func(int64, *http.Request) (*http.Response, error) { return respond(503, "down") }
	synctest.Test(t, func(t *testing.T) {
		p, s := scripted(down)
		nested := p.Retry(t.Context(), func(*Try) error { return p.Do(t.Context(), read) })
		assert.ErrorIs(t, nested, sentinel.ErrUnavailable)
		assert.EqualValues(t, maxAttempts, s.sent.Load(), "nested retries do not multiply")

		p, s = scripted(down)
		assert.True(t, MayHaveApplied(sendOnce(t.Context(), p, read)))
		assert.EqualValues(t, 1, s.sent.Load())

		p, _ = scripted(down)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, p.Do(ctx, read), sentinel.ErrUnavailable)
		assert.NoError(t, ctx.Err(), "no pause is begun that would outlast the deadline")
	})
}

func TestRetryAfterHoldsEveryCaller(t *testing.T) {
	for name, header := range map[string]func() string{
		"seconds": func() string { return "20" },
		"date":    func() string { return time.Now().Add(20 * time.Second).UTC().Format(http.TimeFormat) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				p, _ := scripted(func(n int64, _ *http.Request) (*http.Response, error) {
					if n == 1 {
						return respond(429, "", "Retry-After", header())
					}
					assert.GreaterOrEqual(t, time.Since(start), 20*time.Second)
					return respond(204, "")
				})
				var wg sync.WaitGroup
				wg.Go(func() { assert.NoError(t, p.Do(t.Context(), read)) })
				synctest.Wait()

				ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
				defer cancel()
				hurried, ok := errors.AsType[*Error](p.Do(ctx, read))
				require.True(t, ok)
				assert.ErrorIs(t, hurried, sentinel.ErrRateLimited)
				assert.Equal(t, 20*time.Second, hurried.RetryAfter)

				assert.NoError(t, p.Do(t.Context(), read))
				wg.Wait()
			})
		})
	}
}

func TestARetryAfterDateIsByTheSendersClock(t *testing.T) {
	header := http.Header{"Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}, "Retry-After": {"Mon, 01 Jan 2001 00:00:07 GMT"}}
	assert.Equal(t, 7*time.Second, parseRetryAfter(header))
}

func TestOneServiceBeingDownDoesNotHoldTheOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, _ := scripted(func(_ int64, req *http.Request) (*http.Response, error) {
			if req.URL.Host == "api.invalid" {
				return respond(503, "down")
			}
			return respond(204, "")
		})
		require.Error(t, p.Do(t.Context(), read))
		start := time.Now()
		require.NoError(t, p.Do(t.Context(), Request{Service: LoadBalancer, Method: http.MethodGet, URL: "https://lb.invalid/x"}))
		assert.Zero(t, time.Since(start))
	})
}

func TestThrottleBoundsConcurrencyAndRate(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Options)
		took   time.Duration
	}{
		"in flight": {func(o *Options) { o.MaxInFlight = 2 }, 5 * time.Second},
		"rate":      {func(o *Options) { o.RequestsPerSecond = 0.1 }, 91 * time.Second},
		"neither":   {func(*Options) {}, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				p, _ := scripted(func(int64, *http.Request) (*http.Response, error) {
					time.Sleep(time.Second)
					return respond(204, "")
				}, c.change)
				start := time.Now()
				var wg sync.WaitGroup
				for range 10 {
					wg.Go(func() { assert.NoError(t, p.Do(t.Context(), read)) })
				}
				wg.Wait()
				assert.InDelta(t, c.took.Seconds(), time.Since(start).Seconds(), 0.01)
			})
		})
	}
}

func TestOnlyWhatMayHaveArrivedIsUncertain(t *testing.T) {
	create := Request{Service: IaaS, Method: http.MethodPost, URL: read.URL}
	local := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 54321}
	for name, c := range map[string]struct {
		status    int
		body      string
		err       error
		uncertain bool
	}{
		"refused connection": {err: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}},
		"reset":              {err: &net.OpError{Op: "read", Source: local, Err: syscall.ECONNRESET}, uncertain: true},
		"rate limit":         {status: 429},
		"refusal":            {status: 400, body: `{"code":400,"msg":"no"}`},
		"server error":       {status: 500, body: `{"code":500,"msg":"oops"}`, uncertain: true},
		"gateway's 403":      {status: 403, body: "<html>", uncertain: true},
		"gateway's 200":      {status: 200, body: "<html>", uncertain: true},
		"empty 200":          {status: 200, uncertain: true},
	} {
		p, _ := scripted(func(int64, *http.Request) (*http.Response, error) {
			if c.err != nil {
				return nil, c.err
			}
			return respond(c.status, c.body)
		})
		err := sendOnce(t.Context(), p, create)
		require.Error(t, err, name)
		assert.Equal(t, c.uncertain, MayHaveApplied(err), name)
		assert.NotContains(t, err.Error(), "54321", "the text must not change from one request to the next")
	}
}

func TestAForbiddenRequestThatIsNotSentUsesUpNoProbe(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		forbidden := Request{Service: IaaS, Name: "Forbidden", Method: http.MethodGet, URL: "https://api.invalid/forbidden"}
		p, s := scripted(func(_ int64, req *http.Request) (*http.Response, error) {
			if req.URL.String() == forbidden.URL {
				return respond(403, `{"code": 403, "msg": "no"}`, "Content-Type", "application/json")
			}
			return respond(503, "down")
		})
		for range forbiddenPolicy.MinRequests {
			require.ErrorIs(t, p.Do(t.Context(), forbidden), sentinel.ErrForbidden)
		}
		for range 5 {
			require.ErrorIs(t, sendOnce(t.Context(), p, read), sentinel.ErrUnavailable)
		}
		time.Sleep(time.Second) // A probe is due.
		sent, start := s.sent.Load(), time.Now()
		require.ErrorIs(t, p.Do(t.Context(), forbidden), errWithheld)
		require.Error(t, sendOnce(t.Context(), p, read))
		assert.Equal(t, sent+1, s.sent.Load())
		assert.Zero(t, time.Since(start))
	})
}
