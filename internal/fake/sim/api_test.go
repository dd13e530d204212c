package sim_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

const (
	projectID   = "11111111-1111-4111-8111-111111111111"
	imageID     = "22222222-2222-4222-8222-222222222222"
	missingID   = "33333333-3333-4333-8333-333333333333"
	projectPath = "/v2/projects/" + projectID + "/regions/eu01"
)

// api speaks raw HTTP to a cloud, so the tests see what any client would.
type api struct {
	*sim.Cloud
	t testing.TB
}

func newAPI(t testing.TB, opts sim.Options) api {
	t.Helper()
	c := sim.New(opts)
	_, err := c.AddProject(projectID, "eu01")
	require.NoError(t, err)
	return api{c, t}
}

// request builds "METHOD /path". A path without a version is within the project.
func (a api) request(line, body string) *http.Request {
	a.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	if !strings.HasPrefix(path, "/v") && path != sim.TokenPath || strings.HasPrefix(path, "/volumes") {
		path = projectPath + path
	}
	req, err := http.NewRequestWithContext(a.t.Context(), method, "https://api.invalid"+path, strings.NewReader(body))
	require.NoError(a.t, err)
	return req
}

type answer struct {
	status int
	header http.Header
	body   string
}

func send(rt http.RoundTripper, req *http.Request) (answer, error) {
	resp, err := rt.RoundTrip(req)
	if err != nil {
		return answer{}, err
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return answer{resp.StatusCode, resp.Header, string(body)}, err
}

func (a api) do(line string, body ...string) answer {
	a.t.Helper()
	ans, err := send(a, a.request(line, strings.Join(body, "")))
	require.NoError(a.t, err)
	return ans
}

func (a api) ok(line string, body ...string) answer {
	a.t.Helper()
	ans := a.do(line, body...)
	require.Less(a.t, ans.status, 300, "%s: %s", line, ans.body)
	return ans
}

func (a api) refuses(status int, text, line string, body ...string) {
	a.t.Helper()
	ans := a.do(line, body...)
	assert.Equal(a.t, status, ans.status, "%s: %s", line, ans.body)
	assert.Contains(a.t, ans.body, text, line)
}

func (a api) gone(path string) {
	a.t.Helper()
	a.refuses(http.StatusNotFound, "not found", "GET "+path)
}

// create posts body and returns the new resource's ID.
func (a api) create(path, body string) string {
	a.t.Helper()
	return a.ok("POST "+path, body).at("id")
}

func (a api) network() string {
	a.t.Helper()
	return a.create("/networks", `{"name":"net","ipv4":{"prefix":"10.1.0.0/24"}}`)
}

// serverBody is a valid create. Each of members is added to it, and overrides
// a member of the same name.
func serverBody(networkID string, members ...string) string {
	return object(fmt.Sprintf(`"name":"node","machineType":"c2i.2","imageId":%q,"networking":{"networkId":%q}`, imageID, networkID), members)
}

func object(base string, members []string) string {
	merged := map[string]json.RawMessage{}
	for _, m := range append([]string{base}, members...) {
		if err := json.Unmarshal([]byte("{"+m+"}"), &merged); err != nil {
			panic(err)
		}
	}
	return encode(merged)
}

func (a api) server(networkID string, members ...string) string {
	a.t.Helper()
	return a.create("/servers", serverBody(networkID, members...))
}

func (a api) details(serverID string) answer {
	a.t.Helper()
	return a.ok("GET /servers/" + serverID + "?details=true")
}

// at returns the value at a dotted path: a string as it is, an absent value as
// "", and anything else as JSON. In a list, "#" is its length and "*" each item.
func (a answer) at(path string) string {
	var doc any
	if err := json.Unmarshal([]byte(a.body), &doc); err != nil {
		return "not JSON: " + a.body
	}
	switch v := descend(doc, strings.Split(path, ".")).(type) {
	case nil:
		return ""
	case string:
		return v
	default:
		return encode(v)
	}
}

func descend(doc any, path []string) any {
	if len(path) == 0 {
		return doc
	}
	if members, ok := doc.(map[string]any); ok {
		return descend(members[path[0]], path[1:])
	}
	items, _ := doc.([]any)
	switch i, err := strconv.Atoi(path[0]); {
	case path[0] == "#":
		return len(items)
	case path[0] == "*":
		all := make([]any, len(items))
		for i, item := range items {
			all[i] = descend(item, path[1:])
		}
		return all
	case err == nil && i < len(items):
		return descend(items[i], path[1:])
	}
	return nil
}

func encode[T any](v T) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func list(items ...string) string { return encode(items) }
