package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func TestRulesAreStoredNormalized(t *testing.T) {
	a := newAPI(t, sim.Options{})
	rules := "/security-groups/" + a.create("/security-groups", `{"name":"g"}`) + "/rules"
	assert.Equal(t, list("IPv4", "IPv6"), a.ok("GET "+rules).at("items.*.ethertype"))
	assert.Equal(t, list("egress", "egress"), a.ok("GET "+rules).at("items.*.direction"))

	id := a.create(rules, `{"direction":"ingress","protocol":"tcp","ipRange":"10.1.2.3/8","portRange":{"min":1,"max":65535}}`)
	rule := a.ok("GET " + rules + "/" + id)
	assert.Equal(t, "10.0.0.0/8", rule.at("ipRange"))
	assert.Empty(t, rule.at("portRange"))
	assert.JSONEq(t, `{"name":"tcp","number":6}`, rule.at("protocol"))

	a.refuses(409, id, "POST "+rules, `{"direction":"ingress","protocol":6,"ipRange":"10.0.0.0/8","description":"again"}`)
	a.refuses(409, "exists", "POST "+rules, `{"direction":"egress","ipRange":"0.0.0.0/0"}`)
	for body, text := range map[string]string{
		`{"direction":"in"}`: "direction",
		`{"direction":"ingress","protocol":{"name":"tcp"}}`:                      "protocol",
		`{"direction":"ingress","ipRange":"::/0"}`:                               "ethertype",
		`{"direction":"ingress","portRange":{"min":22,"max":22}}`:                "needs a protocol",
		`{"direction":"ingress","protocol":"tcp","portRange":{"min":2,"max":1}}`: "above",
	} {
		a.refuses(400, text, "POST "+rules, body)
	}

	a.ok("DELETE " + rules + "/" + id)
	a.gone(rules + "/" + id)
}

func TestDeletingAGroupRemovesRulesThatReferToIt(t *testing.T) {
	a := newAPI(t, sim.Options{})
	kept, dropped := a.create("/security-groups", `{"name":"a"}`), a.create("/security-groups", `{"name":"b"}`)
	a.create("/security-groups/"+kept+"/rules", `{"direction":"ingress","remoteSecurityGroupId":"`+dropped+`"}`)
	a.ok("DELETE /security-groups/" + dropped)
	assert.Equal(t, "2", a.ok("PATCH /security-groups/"+kept, `{}`).at("rules.#"))
	assert.Equal(t, "2", a.ok("GET /quotas").at("quotas.securityGroupRules.usage"))
}

func TestAddingAGroupToAServer(t *testing.T) {
	for conflicts, status := range map[bool]int{false: 400, true: 409} {
		a := newAPI(t, sim.Options{BootTime: time.Hour, Assume: sim.Assumptions{DuplicateGroupConflicts: conflicts}})
		group := a.create("/security-groups", `{"name":"g"}`)
		link := " /servers/" + a.server(a.network()) + "/security-groups/" + group

		a.refuses(404, "could not be found as device id on any ports", "PUT"+link)
		a.Advance(time.Hour)
		a.ok("PUT" + link)
		a.refuses(status, "Duplicate items in the list", "PUT"+link)
		a.refuses(409, "in use", "DELETE /security-groups/"+group)

		a.ok("DELETE" + link)
		a.refuses(404, "not associated", "DELETE"+link)
		a.ok("DELETE /security-groups/" + group)
	}
}

func TestPublicIPs(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	one, two := a.server(net), a.server(net)
	ip := a.ok("POST /public-ips", `{}`)
	path := "/public-ips/" + ip.at("id")

	a.ok("PUT /servers/" + one + path)
	a.ok("PUT /servers/" + one + path)
	a.refuses(409, "in use", "PUT /servers/"+two+path)
	a.refuses(404, "not associated", "DELETE /servers/"+two+path)
	a.ok("PATCH "+path, `{"labels":{"a":"b"}}`)
	assert.Equal(t, ip.at("ip"), a.details(one).at("nics.0.publicIp"))

	a.ok("PATCH "+path, `{"networkInterface":"`+a.details(two).at("nics.0.nicId")+`"}`)
	assert.Empty(t, a.details(one).at("nics.0.publicIp"))
	assert.Equal(t, ip.at("ip"), a.details(two).at("nics.0.publicIp"))
	assert.Empty(t, a.ok("PATCH "+path, `{"networkInterface":null}`).at("networkInterface"))

	a.ok("PUT /servers/" + one + path)
	a.ok("DELETE /servers/" + one + path)
	assert.Empty(t, a.details(one).at("nics.0.publicIp"))

	for _, closed := range []string{`"routed":false`, `"ipv4":{"prefix":"10.5.0.0/24","gateway":null}`} {
		isolated := a.server(a.create("/networks", `{"name":"n",`+closed+`}`))
		a.refuses(404, "is not reachable from subnet", "PUT /servers/"+isolated+path)
	}
}
