package speccheck

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const uuid = "00000000-0000-4000-8000-000000000001"

// problemsOf checks an exchange in which "ID" stands for a UUID.
func problemsOf(t *testing.T, call, body string, status int, replyBody string) (problems []string) {
	withID := strings.NewReplacer("ID", uuid).Replace
	method, path, _ := strings.Cut(withID(call), " ")
	req := httptest.NewRequestWithContext(t.Context(), method, "/v2/projects/"+uuid+"/regions/eu01"+path, http.NoBody)
	req.Header.Set("Content-Type", "application/json")
	_, violations := stackitAPI.check(exchange{req, []byte(withID(body)), status, "application/json", []byte(withID(replyBody))})
	for _, v := range violations {
		problems = append(problems, v.problem)
	}
	return problems
}

func TestRequests(t *testing.T) {
	const server = `"name": "a", "machineType": "c2i.2", "networking": {"networkId": "ID"}`
	for _, c := range []struct{ call, body, problem string }{
		{"POST /servers", `{` + server + `, "metadata": {"any": 1}, "labels": {"a.b": "", "gone": null}}`, ""},
		{"GET /servers?details=true&label_selector=a%3Db", "", ""},

		{"GET /machines", "", "no such route"},
		{"PUT /servers/ID", "{}", "no such route"},
		{"GET /servers/one", "", "missing or malformed parameter serverId"},
		{"GET /servers?details=perhaps", "", "missing or malformed parameter details"},
		{"GET /servers?name=a", "", "unknown query parameter name"},
		{"DELETE /servers/ID", "{}", "a body where none is declared"},
		{"POST /servers", "", "no body"},
		{"POST /servers", "{", "a body that is not JSON"},
		{"POST /servers", `{"name": "a", "networking": {"networkId": "ID"}}`, `machineType: fails "required"`},
		{"POST /servers", `{` + server + `, "configDrive": "yes"}`, `configDrive: fails "type"`},
		{"POST /servers", `{` + server + `, "flavor": "x"}`, "flavor: is unknown"},
		{"POST /servers", `{` + server + `, "bootVolume": {"sizeGB": 1}}`, "bootVolume.sizeGB: is unknown"},
		{"POST /servers", `{` + server + `, "status": "ACTIVE"}`, "status: is read-only"},
		{"POST /servers", `{` + server + `, "bootVolume": {"id": "ID"}}`, "bootVolume.id: is read-only"},
		{"POST /networks", `{"name": "a", "ipv4": {"prefixLength": 24, "dns": []}}`, "ipv4.dns: is unknown"},
		{"PATCH /servers/ID", `{"labels": {"a,b": "c"}}`, `labels: has the bad key "a,b"`},
		{"PATCH /servers/ID", `{"labels": {"stackit-a": "c"}}`, `labels: has the bad key "stackit-a"`},
		{"PATCH /servers/ID", `{"labels": {"a": "-"}}`, `labels: has a bad value for "a"`},
		{"PATCH /servers/ID", `{"labels": {"a/b": "c"}}`, "labels: has a key with a slash"},
		{"PUT /load-balancers/a", `{"listeners": [{"name": "a"}]}`, "listeners[].name: is read-only"},
		{"PUT /load-balancers/a", `{"listeners": [{"protocol": "TCP"}]}`, `listeners[].protocol: fails "enum"`},
	} {
		assert.Equal(t, c.problem, strings.Join(problemsOf(t, c.call, c.body, 0, ""), "; "), "%s %s", c.call, c.body)
	}
}

func TestReplies(t *testing.T) {
	const server = `"id": "ID", "name": "a", "machineType": "c2i.2"`
	for _, c := range []struct {
		call          string
		status        int
		body, problem string
	}{
		{"GET /servers/ID", 200, `{` + server + `}`, ""},
		{"GET /servers/ID", 404, `{"code": 404, "msg": "gone"}`, ""},
		{"DELETE /servers/ID", 204, "", ""},

		{"GET /servers/ID", 418, `{"code": 418, "msg": "tea"}`, "undeclared status 418"},
		{"GET /load-balancers/a", 201, `{}`, "undeclared status 201"},
		{"GET /servers/ID", 200, "", "no body"},
		{"DELETE /servers/ID", 204, "{}", "a body where none is declared"},
		{"GET /servers/ID", 404, `{"code": 404}`, `msg: fails "required"`},
		{"GET /load-balancers/a", 404, `{"msg": "gone"}`, "msg: is unknown"},
		{"GET /servers", 200, `{}`, `items: fails "required"`},
		{"GET /servers", 200, `{"items": [{"id": "ID", "name": "a"}]}`, `items[].machineType: fails "required"`},
		{"GET /servers/ID", 200, `{` + server + `, "colour": "red"}`, "colour: is unknown"},
		{"GET /servers/ID", 200, `{` + server + `, "bootVolume": {"size": 1}}`, "bootVolume.size: is write-only"},
		{"GET /servers/ID", 200, `{` + server + `, "labels": {"a": null}}`, `labels: has a bad value for "a"`},
	} {
		assert.Equal(t, c.problem, strings.Join(problemsOf(t, c.call, "", c.status, c.body), "; "), "%s: %d %s", c.call, c.status, c.body)
	}
}

func TestSlashIsForgivenOnlyInIaaS(t *testing.T) {
	const problem = "labels: has a key with a slash"
	assert.GreaterOrEqual(t, departureOf(violation{"CreateServer", request, problem}), 0)
	assert.Equal(t, -1, departureOf(violation{"CreateLoadBalancer", request, problem}))
}
