package speccheck

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
)

// A session sends raw requests to an instant fake. Each must succeed, and both it
// and its reply must keep to the OpenAPI files.
type session struct {
	t         *testing.T
	cloud     *fake.Cloud
	recorder  *recorder
	transport http.RoundTripper
}

func newSession(t *testing.T) *session {
	s := &session{t: t, cloud: fake.New(fake.Options{}), recorder: newRecorder()}
	s.transport = s.recorder.tap(s.cloud)
	return s
}

// A result is a successful exchange, with its bodies decoded.
type result struct {
	method, path string
	requestID    string
	sent, reply  any
}

// text returns the reply's first value at a path such as "items[].id", or "".
func (r result) text(path string) string {
	for _, v := range valuesAt(r.reply, path) {
		return fmt.Sprint(v)
	}
	return ""
}

// send sends "METHOD /path", with the body if there is one. A path that does not
// begin with /v2 is within the project.
func (s *session) send(line string, body ...string) result {
	s.t.Helper()
	method, path, _ := strings.Cut(line, " ")
	if config := s.cloud.Config(); !strings.HasPrefix(path, "/v2/") {
		path = "/v2/projects/" + config.ProjectID + "/regions/" + config.Region + path
	}
	req, err := http.NewRequestWithContext(s.t.Context(), method, "https://api.invalid"+path, strings.NewReader(strings.Join(body, "")))
	require.NoError(s.t, err)
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.transport.RoundTrip(req)
	require.NoError(s.t, err)
	require.NoError(s.t, resp.Body.Close())

	x := s.recorder.exchanges[len(s.recorder.exchanges)-1]
	require.Less(s.t, x.status, 300, "%s: %s", line, x.replyBody)
	_, violations := stackitAPI.check(x)
	assert.Empty(s.t, violations, line)

	r := result{method: method, path: req.URL.Path, requestID: resp.Header.Get("X-Request-Id")}
	_ = json.Unmarshal(x.requestBody, &r.sent) // The check has reported a body that is missing or malformed.
	_ = json.Unmarshal(x.replyBody, &r.reply)
	return r
}

// newID posts a body, and returns the new resource's ID.
func (s *session) newID(collection, body string) string {
	s.t.Helper()
	return s.send("POST "+collection, body).text("id")
}

func (s *session) newNetwork() string {
	s.t.Helper()
	return s.newID("/networks", `{"name": "net", "ipv4": {"prefixLength": 24}}`)
}

func (s *session) newServer(networkID string) string {
	s.t.Helper()
	return s.newID("/servers", `{"name": "node", "machineType": "g1.1", "availabilityZone": "eu01-1",
		"bootVolume": {"size": 64, "source": {"type": "image", "id": "`+fake.ImageID+`"}}, "networking": {"networkId": "`+networkID+`"}}`)
}
