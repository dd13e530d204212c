package nlb

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// An answerFunc is an API that returns a status and a body.
type answerFunc func(*http.Request) (int, string)

func (f answerFunc) RoundTrip(req *http.Request) (*http.Response, error) {
	status, body := f(req)
	header := http.Header{"Content-Type": {"application/json"}}
	return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
}

// trusting believes every 404.
type trusting struct{}

func (trusting) Recheck(_ context.Context, _ *kind.Kind, _ string, read func() error) error {
	return read()
}

func (trusting) Doubts(*kind.Kind, string) bool { return false }

// newClient returns a Client whose project is confirmed with the given result.
func newClient(confirmation error, api answerFunc) *Client {
	pipeline := transport.New(transport.Options{Transport: api, RequestTimeout: time.Minute, RetryTimeout: time.Minute, MaxInFlight: 1})
	return New(pipeline, trusting{}, "https://api.invalid", "project", "eu01", func(context.Context) error { return confirmation })
}

func parse(t *testing.T, text string) *Balancer {
	var lb Balancer
	require.NoError(t, json.Unmarshal([]byte(text), &lb))
	return &lb
}

func TestAnUpdateWritesBackAllButWhatTheCloudOwns(t *testing.T) {
	for name, c := range map[string]struct{ read, written string }{
		"a static address is kept": {`"externalAddress":"192.0.2.1"`, `"externalAddress":"192.0.2.1"`},
		"an ephemeral one is not made static": {
			`"externalAddress":"192.0.2.1","options":{"ephemeralAddress":true}`, `"options":{"ephemeralAddress":true}`,
		},
		"an unknown field is kept":  {`"future":1,"status":"STATUS_READY"`, `"future":1`},
		"a listener's name is left": {`"listeners":[{"name":"x","port":1}]`, `"listeners":[{"port":1}]`},
	} {
		const head = `{"name":"lb","version":"1",`
		client := newClient(nil, func(req *http.Request) (int, string) {
			body, err := io.ReadAll(req.Body)
			require.NoError(t, err)
			assert.JSONEq(t, head+c.written+"}", string(body), name)
			return http.StatusOK, `{"name":"lb"}`
		})
		require.NoError(t, client.pipeline.Retry(t.Context(), func(try *transport.Try) error {
			_, err := client.Replace(t.Context(), try, parse(t, head+c.read+"}"))
			return err
		}))
	}
}

func TestABalancerThatWouldNotSurviveIsNotWritten(t *testing.T) {
	for _, text := range []string{
		`{"name":"lb"}`,
		`{"name":"lb","version":"1","listeners":[{"protocol":"PROTOCOL_QUIC"}]}`,
		`{"name":"lb","version":"1","networks":[{"role":"ROLE_FUTURE"}]}`,
	} {
		_, err := writable(parse(t, text))
		assert.ErrorIs(t, err, errors.ErrUnsupported, text)
	}
}

func TestServiceNotEnabledIsAbsenceOnlyInAConfirmedProject(t *testing.T) {
	notEnabled := func(*http.Request) (int, string) { return http.StatusForbidden, `{"message":"Service not enabled"}` }
	confirmed := newClient(nil, notEnabled)
	_, err := confirmed.Get(t.Context(), "lb")
	assert.ErrorIs(t, err, kind.LoadBalancer.NotFound)
	all, err := confirmed.List(t.Context())
	require.NoError(t, err)
	assert.Empty(t, all)

	for confirmation, want := range map[error]error{
		sentinel.ErrForbidden: sentinel.ErrProjectUnavailable, sentinel.ErrUnavailable: sentinel.ErrUnavailable,
	} {
		_, err := newClient(confirmation, notEnabled).Get(t.Context(), "lb")
		assert.ErrorIs(t, err, want)
		assert.NotErrorIs(t, err, sentinel.ErrNotFound)
		_, err = newClient(confirmation, notEnabled).List(t.Context())
		assert.ErrorIs(t, err, want)
	}
}

func TestListFollowsPagesAndStartsOverIfOneHasExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expired := true
		all, err := newClient(nil, func(req *http.Request) (int, string) {
			switch {
			case req.URL.Query().Get("pageId") == "":
				return http.StatusOK, `{"loadBalancers":[{"name":"a"}],"nextPageId":"2"}`
			case expired:
				expired = false
				return http.StatusGone, `{"message":"page expired"}`
			}
			return http.StatusOK, `{"loadBalancers":[{"name":"b"}]}`
		}).List(t.Context())
		require.NoError(t, err)
		require.Len(t, all, 2)
		assert.Equal(t, "a b", all[0].GetName()+" "+all[1].GetName())
	})
}

func TestAForeignOrLoopingReplyIsNoList(t *testing.T) {
	for _, body := range []string{``, `null`, `[]`, `{"message":"hello"}`, `{"items":[]}`, `{"loadBalancers":[{}]}`, `{"nextPageId":"again"}`} {
		synctest.Test(t, func(t *testing.T) {
			_, err := newClient(nil, func(*http.Request) (int, string) { return http.StatusOK, body }).List(t.Context())
			assert.ErrorIs(t, err, sentinel.ErrUnavailable, body)
		})
	}
}

func TestEndlessPagesEnd(t *testing.T) {
	for want, padding := range map[string]int{"more than 1000 pages": 1, "larger than 8 MiB": 1 << 20} {
		pages := 0
		_, err := newClient(nil, func(*http.Request) (int, string) {
			pages++
			return http.StatusOK, fmt.Sprintf(`{"loadBalancers":[{"name":%q}],"nextPageId":"%d"}`, strings.Repeat("a", padding), pages)
		}).List(t.Context())
		assert.ErrorContains(t, err, want)
		assert.Equal(t, min(maxPages, maxReplyBytes/padding), pages, "it is not retried")
	}
}

func TestPagesShareOneAllowanceOfObjects(t *testing.T) {
	pages := 0
	_, err := newClient(nil, func(*http.Request) (int, string) {
		pages++
		return http.StatusOK, fmt.Sprintf(`{"loadBalancers":[{"name":"a","listeners":[%s{}]}],"nextPageId":"%d"}`, strings.Repeat("{},", 1500), pages)
	}).List(t.Context())
	assert.ErrorContains(t, err, "objects in")
	assert.Equal(t, 2, pages)
}
