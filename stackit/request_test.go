package stackit_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

type object = map[string]any

// answerWith replaces the client with one that gets the same reply to each request, and returns those requests.
func (w *world) answerWith(status int, body string) *[]*http.Request {
	requests := &[]*http.Request{}
	w.intercept(func(req *http.Request) (*http.Response, error) {
		*requests = append(*requests, req)
		resp := reply(status, body)
		resp.Header.Set("Location", "https://elsewhere.invalid/")
		return resp, nil
	})
	return requests
}

func TestDoWritesAndReads(t *testing.T) {
	simulate(t, fake.Options{RequireAuth: true}, func(t *testing.T, w *world) {
		var group struct{ ID, Name string }
		create := stackit.Request{Method: "post", Path: "affinity-groups", Body: object{"name": "spread", "policy": "soft-anti-affinity"}}
		require.NoError(t, w.client.Do(w.ctx, create, &group))
		path := "/affinity-groups/" + group.ID
		require.NoError(t, w.client.Do(w.ctx, stackit.Request{Path: path}, nil))
		require.NoError(t, w.client.Do(w.ctx, stackit.Request{Method: http.MethodDelete, Path: path}, &group))
		assert.Equal(t, "spread", group.Name, "an answer without content leaves the reply as it is")
		assert.ErrorIs(t, w.client.Do(w.ctx, stackit.Request{Path: path}, nil), stackit.ErrNotFound)

		spec := w.spec("a")
		spec.UserData = bytes.Repeat([]byte("x"), 1000)
		var server struct{ UserData []byte }
		read := stackit.Request{Path: "/servers/" + w.SeedServer(spec).ID, Query: url.Values{"details": {"true"}}}
		require.NoError(t, w.client.Do(w.ctx, read, &server))
		assert.Equal(t, spec.UserData, server.UserData)
	})
}

func TestDoReachesEachBase(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		config := w.Config()
		project := "/v2/projects/" + config.ProjectID
		region := project + "/regions/" + config.Region
		for want, req := range map[string]stackit.Request{
			config.Endpoints.IaaS + region + "/a/b@c.d?k=..%2F%23": {Path: "/a/b@c.d", Query: url.Values{"k": {"../#"}}},
			config.Endpoints.LoadBalancer + region + "/quota":      {Base: stackit.BaseLoadBalancer, Path: "/quota"},
			config.Endpoints.IaaS + project:                        {Base: stackit.BaseProject},
		} {
			requests := w.answerWith(http.StatusOK, "{}")
			require.NoError(t, w.client.Do(w.ctx, req, nil))
			assert.Equal(t, want, (*requests)[0].URL.String())
		}
	})
}

func TestDoEncodesItsBody(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		for _, c := range []struct {
			body any
			want string
		}{
			{object{"a": 1}, `{"a":1}`}, {[]byte(`{"a":1}`), `{"a":1}`}, {json.RawMessage(`[1]`), `[1]`}, {nil, ""}, {object(nil), ""},
		} {
			var sent string
			w.intercept(func(req *http.Request) (*http.Response, error) {
				sent = drain(t, req.Body)
				return reply(http.StatusAccepted, ""), nil
			})
			require.NoError(t, w.client.Do(w.ctx, stackit.Request{Method: http.MethodPost, Path: "/a", Body: c.body}, nil))
			assert.Equal(t, c.want, sent)
		}
	})
}

func TestDoSendsNoBadRequest(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		requests := w.answerWith(http.StatusOK, "{}")
		bad := []stackit.Request{
			{Path: ""}, {Path: "/"}, {Path: "/a", Method: "CONNECT"}, {Path: "/a", Base: 3}, {Path: "/a", Body: object{}},
			{Base: stackit.BaseProject, Path: "/regions/eu02/servers"},
		}
		for _, path := range []string{
			"..", "/../..", "/a/./b", "/a/...", "/%2e%2e/a", "/%252e%252e", "/a%2Fb", `/a\..\b`, "/a/..;/b", "//host.invalid/a", "/a//b", "/servers/",
			"https://host.invalid/a", "/a#b", "/a?b=c", "/a\r\nHost: b", "/a\x00", "/a b", "/．．/a", "/v2/projects/other", "/a\n",
		} {
			bad = append(bad, stackit.Request{Path: path}, stackit.Request{Path: path, Base: stackit.BaseProject})
		}
		for _, body := range []any{`{"a":1}`, []byte("{"), strings.NewReader("{}"), 1, object{"a": make(chan int)}, object{"a": math.NaN()}} {
			bad = append(bad, stackit.Request{Method: http.MethodPost, Path: "/a", Body: body})
		}
		for _, req := range bad {
			assert.ErrorIs(t, w.client.Do(w.ctx, req, nil), stackit.ErrInvalid, "%+v", req)
		}
		for _, reply := range []any{object{}, struct{}{}, (*object)(nil)} {
			assert.ErrorIs(t, w.client.Do(w.ctx, stackit.Request{Path: "/a"}, reply), stackit.ErrInvalid, "%T", reply)
		}
		assert.Empty(t, *requests)
	})
}

func TestDoTakesNoForeignReplyForAnAnswer(t *testing.T) {
	for body, status := range map[string]int{
		"{}": http.StatusTemporaryRedirect, "<html>": http.StatusOK, "": http.StatusOK, "null": http.StatusOK,
		`{"error":"no route"}`: http.StatusOK, `{"code":500,"msg":"broken"}`: http.StatusOK,
		strings.Repeat("[", 40) + strings.Repeat("]", 40): http.StatusOK,
	} {
		simulate(t, fake.Options{}, func(t *testing.T, w *world) {
			requests := w.answerWith(status, body)
			assert.ErrorIs(t, w.client.Do(w.ctx, stackit.Request{Path: "/a"}, nil), stackit.ErrUnavailable, body)
			for _, req := range *requests {
				assert.True(t, strings.HasSuffix(req.URL.Path, "/a"), req.URL)
			}
		})
	}
}

func TestDoRepeatsOnlyWhatIsSafe(t *testing.T) {
	for name, c := range map[string]struct {
		method    string
		effect    fake.Effect
		isUnknown bool
	}{
		"a POST, reset":         {http.MethodPost, fake.ConnReset(), true},
		"a POST, failed":        {http.MethodPost, fake.APIError(http.StatusInternalServerError, ""), true},
		"a POST, gateway's 404": {http.MethodPost, fake.GatewayHTML(http.StatusNotFound), true},
		"a PATCH, failed":       {http.MethodPatch, fake.GatewayText(http.StatusBadGateway), true},
		"a POST, rate limited":  {http.MethodPost, fake.RateLimit(time.Second), false},
		"a GET, reset":          {http.MethodGet, fake.ConnReset(), false},
		"a DELETE, failed":      {http.MethodDelete, fake.GatewayText(http.StatusBadGateway), false},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, fake.Options{}, func(t *testing.T, w *world) {
				req := stackit.Request{Method: c.method, Path: "/servers/" + w.SeedServer(w.spec("a")).ID}
				switch c.method {
				case http.MethodPost:
					req.Path += "/reboot"
				case http.MethodPatch:
					req.Body = object{"name": "b"}
				}
				w.Inject(fake.Fault{Count: 1, Effect: c.effect})
				err := w.client.Do(w.ctx, req, nil)
				if !c.isUnknown {
					assert.NoError(t, err)
					return
				}
				assert.ErrorIs(t, err, stackit.ErrOutcomeUnknown)
				assert.False(t, stackit.IsRetryable(err))
				assert.Len(t, w.Calls(), 1)
			})
		})
	}
}

func TestDoSaysNotFoundOnlyOfWhatItsPathNames(t *testing.T) {
	own := func(message string) string { return fmt.Sprintf(`{"code":404,"msg":%q}`, message) }
	for _, c := range []struct {
		request, body string
		want          error
	}{
		{"GET /servers/a", own("Not Found"), stackit.ErrServerNotFound},
		{"GET /servers/a/log", own("server not found"), stackit.ErrServerNotFound},
		{"GET /backups/a", own("Not Found"), stackit.ErrNotFound},
		{"GET /machine-types/a", own("machine type not found"), stackit.ErrNotFound},
		{"GET /servers/a/volume-attachments/b", own("volume not found"), stackit.ErrNotFound},
		{"PATCH /backups/a", own("backup not found"), stackit.ErrNotFound},
		{"GET /backups/a", own("resource not found: project"), stackit.ErrProjectUnavailable},
		{"GET /backups", own("Not Found"), stackit.ErrProjectUnavailable},
		{"GET /backups/a", "404 page not found", stackit.ErrUnavailable},
		{"GET /backups/a", `{"status":404,"message":"Not Found"}`, stackit.ErrUnavailable},
		{"GET /backups/a", own("volume not found"), stackit.ErrMissingReference},
		{"GET /servers/a/typo", own("Not Found"), stackit.ErrMissingReference},
		{"POST /servers/a/rescue", own("image not found"), stackit.ErrMissingReference},
		{"POST /backups", own("snapshot not found"), stackit.ErrMissingReference},
		{"PATCH /volumes/a", own("snapshot not found"), stackit.ErrMissingReference},
	} {
		simulate(t, fake.Options{}, func(t *testing.T, w *world) {
			w.answerWith(http.StatusNotFound, c.body)
			var req stackit.Request
			req.Method, req.Path, _ = strings.Cut(c.request, " ")
			if req.Method != http.MethodGet {
				req.Body = object{}
			}
			err := w.client.Do(w.ctx, req, nil)
			assert.ErrorIs(t, err, c.want, c)
			assert.Equal(t, errors.Is(c.want, stackit.ErrNotFound), errors.Is(err, stackit.ErrNotFound), c)
		})
	}
}

func TestDoCallsNoResourceAbsentThatExists(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := "/servers/" + w.SeedServer(w.spec("a")).ID
		group := "/security-groups/" + w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID
		nic := "/nics/" + w.SeedNIC(stackit.NICSpec{NetworkID: w.SeedNetwork(stackit.NetworkSpec{}).ID}).ID
		ip := "/public-ips/" + w.SeedPublicIP(stackit.PublicIPSpec{}).ID
		for path, untrue := range map[string]error{
			group + "/rules/" + absentID: stackit.ErrSecurityGroupNotFound,
			server + group:               stackit.ErrSecurityGroupNotFound,
			server + nic:                 stackit.ErrNicNotFound,
			server + ip:                  stackit.ErrPublicIPNotFound,
		} {
			err := w.client.Do(w.ctx, stackit.Request{Method: http.MethodDelete, Path: path}, nil)
			assert.ErrorIs(t, err, stackit.ErrNotFound)
			assert.NotErrorIs(t, err, untrue)
		}
	})
}

func TestDoIsNotHeldUpByTheRefusalsOfAnotherOperation(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests} {
		simulate(t, fake.Options{}, func(t *testing.T, w *world) {
			w.Inject(fake.Fault{Op: fake.OpGetVolume, Effect: fake.APIError(status, "no")})
			const refused = 30
			for i := range refused {
				require.Error(t, w.client.Do(w.ctx, stackit.Request{Path: fmt.Sprint("/volumes/", i)}, nil))
			}
			if status == http.StatusForbidden {
				assert.Less(t, len(w.Calls()), refused, "the IDs do not make them different operations")
			}
			for _, path := range []string{"/volumes", "/machine-types/" + fake.MachineType} {
				assert.Zero(t, elapsed(func() { assert.NoError(t, w.client.Do(w.ctx, stackit.Request{Path: path}, nil)) }), status)
			}
		})
	}
}

func TestDoDoubtsA404BelowANewServer(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		w.Inject(fake.Fault{Effect: fake.APIError(http.StatusNotFound, "")})
		err := w.client.Do(w.ctx, stackit.Request{Path: "/servers/" + id + "/volume-attachments/" + absentID}, nil)
		assert.ErrorIs(t, err, stackit.ErrNotReady)
	})
}

func TestDoFindsNoBalancerInAProjectWithoutTheService(t *testing.T) {
	simulate(t, newProject, func(t *testing.T, w *world) {
		err := w.client.Do(w.ctx, stackit.Request{Base: stackit.BaseLoadBalancer, Path: "/load-balancers/lb"}, nil)
		assert.ErrorIs(t, err, stackit.ErrLoadBalancerNotFound)
	})
}

func TestDoReportsADuplicateAsAConflict(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.answerWith(http.StatusBadRequest, `{"code":400,"msg":"Duplicate items in the list"}`)
		assert.ErrorIs(t, w.client.Do(w.ctx, stackit.Request{Method: http.MethodPut, Path: "/a/b"}, nil), stackit.ErrConflict)
	})
}

// A tattler puts its value into the errors of its encoding.
type tattler string

func (v tattler) MarshalJSON() ([]byte, error) { return nil, errors.New(string(v)) }

func (*tattler) UnmarshalJSON(text []byte) error { return errors.New(string(text)) }

func TestDoKeepsBodiesOutOfErrorsAndLogs(t *testing.T) {
	body := object{"password": "hunter2", "pin": "k9", "number": 86420, "userData": []byte("top-secret")}
	echo := func(message string) string { return fmt.Sprintf(`{"code":400,"msg":%q}`, message) }
	for name, c := range map[string]struct {
		body, reply any
		status      int
		answer      string
		isReadOnly  bool
		shows       string
	}{
		"read-only":     {body: body, isReadOnly: true, shows: "the client is read-only"},
		"encoding":      {body: object{"a": tattler("hunter2")}, shows: "cannot be encoded"},
		"echoed values": {body: body, status: 400, answer: echo("bad pin 'k9', hunter2, 86420, top-secret"), shows: "bad pin '(redacted)'"},
		"echoed whole":  {body: body, status: 500, answer: `got {"number":86420,"password":"hunter2","pin":"k9"`, shows: "got (redacted)"},
		"decoding":      {reply: new(tattler), status: 200, answer: `{"description":"hunter2"}`, shows: "has succeeded"},
		"mismatch":      {reply: new(map[string]int8), status: 200, answer: `{"hunter2":86420}`, shows: "is no int8"},
		"not JSON":      {status: 200, answer: `hunter2`, shows: "not the API's own"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, fake.Options{}, func(t *testing.T, w *world) {
				var log bytes.Buffer
				w.reconfigure(func(config *stackit.Config) {
					config.ReadOnly = c.isReadOnly
					config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
					config.Transport = roundTripper(func(*http.Request) (*http.Response, error) { return reply(c.status, c.answer), nil })
				})
				err := w.client.Do(w.ctx, stackit.Request{Method: http.MethodPost, Path: "/a", Body: c.body}, c.reply)
				require.ErrorContains(t, err, c.shows)
				assert.NotRegexp(t, "hunter2|k9|86420|top-secret", err.Error()+log.String())
			})
		})
	}
}
