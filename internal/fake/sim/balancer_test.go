package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

const (
	balancerPath = "/load-balancers/lb"
	putPool      = "PUT " + balancerPath + "/target-pools/api"
)

func pool(ips ...string) string {
	targets := make([]string, len(ips))
	for i, ip := range ips {
		targets[i] = fmt.Sprintf(`{"displayName":"t%d","ip":%q}`, i, ip)
	}
	return `{"name":"api","targetPort":6443,"targets":[` + strings.Join(targets, ",") + `]}`
}

func balancerBody(networkID string, members ...string) string {
	return object(`"name":"lb","networks":[{"networkId":"`+networkID+`"}],"options":{"ephemeralAddress":true},
		"listeners":[{"port":443,"protocol":"PROTOCOL_TCP","targetPool":"api"}],"targetPools":[`+pool("10.1.0.10")+`]`, members)
}

func TestBalancerLifecycle(t *testing.T) {
	a := newAPI(t, sim.Options{LoadBalancerTime: 3 * time.Hour, LoadBalancerUpdateTime: time.Hour, LoadBalancerDeleteTime: time.Hour})
	net := a.network()
	empty := a.Dump()
	status := func() string { return a.ok("GET " + balancerPath).at("status") }
	assert.JSONEq(t, `{}`, a.ok("GET /load-balancers").body)

	created := a.ok("POST /load-balancers", balancerBody(net))
	assert.Equal(t, "tcp-443", created.at("listeners.0.name"))
	assert.Equal(t, "tcp-443", created.at("listeners.0.displayName"))
	assert.Equal(t, "2", a.ok("GET /servers").at("items.#"))
	assert.Equal(t, "3", a.ok("GET /security-groups").at("items.#"))
	a.refuses(409, `"code":6`, "POST /load-balancers", balancerBody(net))
	a.refuses(409, "in use", "DELETE /networks/"+net)

	a.ok(putPool, pool("10.1.0.11"))
	a.Advance(2 * time.Hour)
	assert.Equal(t, "STATUS_PENDING", status(), "a write does not shorten the creation")
	a.Advance(time.Hour)
	assert.Equal(t, "STATUS_READY", status())
	a.ok(putPool, pool("10.1.0.11"))
	assert.Equal(t, "STATUS_PENDING", status())

	a.ok("DELETE " + balancerPath)
	assert.Equal(t, "STATUS_TERMINATING", status())
	a.refuses(409, "TERMINATING", putPool, pool("10.1.0.12"))
	a.Advance(time.Hour)
	assert.JSONEq(t, `{"code":5,"message":"load balancer not found","details":[]}`, a.do("GET "+balancerPath).body)
	a.ok("DELETE " + balancerPath)
	assert.Equal(t, empty, a.Dump())
	a.ok("DELETE /networks/" + net)
}

func TestPoolPutReplacesTheWholePool(t *testing.T) {
	a := newAPI(t, sim.Options{})
	checked := strings.Replace(pool("10.1.0.10"), "{", `{"activeHealthCheck":{"interval":"3s"},`, 1)
	a.ok("POST /load-balancers", balancerBody(a.network(), `"targetPools":[`+checked+`]`))
	assert.JSONEq(t, checked, a.ok("GET "+balancerPath).at("targetPools.0"))

	assert.JSONEq(t, pool("10.1.0.20"), a.ok(putPool, pool("10.1.0.20")).body)
	assert.JSONEq(t, pool("10.1.0.20"), a.ok("GET "+balancerPath).at("targetPools.0"))
	a.refuses(400, "targets", putPool, pool())
	a.refuses(400, "does not exist", putPool+"2", strings.Replace(pool("10.1.0.20"), "api", "api2", 1))
	a.refuses(400, "renamed", putPool, strings.Replace(pool("10.1.0.20"), "api", "api2", 1))
}

func TestBalancerKeepsFieldsItDoesNotKnow(t *testing.T) {
	a := newAPI(t, sim.Options{})
	a.ok("POST /load-balancers", balancerBody(a.network(), `"x":1,"options":{"ephemeralAddress":true,"x":2},"listeners":[{"port":1,"targetPool":"api","x":3}]`,
		`"targetPools":[{"name":"api","targetPort":1,"x":4,"activeHealthCheck":{"x":5},"targets":[{"ip":"10.1.0.9","x":6}]}]`))
	got := a.ok("GET " + balancerPath)
	for i, holder := range []string{"", "options.", "listeners.0.", "targetPools.0.", "targetPools.0.activeHealthCheck.", "targetPools.0.targets.0."} {
		assert.Equal(t, encode(i+1), got.at(holder+"x"), holder)
	}
}

func TestWholeUpdateIsVersioned(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net, put := a.network(), "PUT "+balancerPath
	created := a.ok("POST /load-balancers", balancerBody(net))
	version := func() string { return `"version":"` + a.ok("GET "+balancerPath).at("version") + `"` }
	stale := version()
	a.ok(putPool, pool("10.1.0.20"))

	a.refuses(400, "version is required", put, balancerBody(net))
	a.refuses(409, `"code":10`, put, balancerBody(net, stale))
	a.refuses(400, "networks cannot be changed", put, balancerBody(a.network(), version()))
	a.refuses(400, "externalAddress cannot be changed", put, balancerBody(net, version(), `"options":{},"externalAddress":"192.0.2.1"`))
	a.refuses(400, "privateNetworkOnly cannot be changed", put, balancerBody(net, version(), `"options":{"privateNetworkOnly":true}`))
	a.refuses(400, "Assignment cannot be changed", put, balancerBody(net, version(), `"disableTargetSecurityGroupAssignment":true`))
	a.refuses(400, "name cannot be changed", put, balancerBody(net, version(), `"name":"other"`))
	a.refuses(400, "exclude each other", put, a.ok("GET "+balancerPath).body)

	updated := a.ok(put, balancerBody(net, version(), `"planId":"p50"`))
	assert.Equal(t, "p50", updated.at("planId"))
	assert.Equal(t, created.at("externalAddress"), updated.at("externalAddress"))
}

func TestSendingAnEphemeralAddressMakesItStatic(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	address := a.ok("POST /load-balancers", balancerBody(net)).at("externalAddress")
	static := `"options":{},"externalAddress":"` + address + `"`
	a.ok("PUT "+balancerPath, balancerBody(net, `"version":"1"`, static))
	a.refuses(400, "cannot be changed", "PUT "+balancerPath, balancerBody(net, `"version":"2"`))
	a.ok("DELETE " + balancerPath)
	assert.Equal(t, list(address), a.ok("GET /public-ips").at("items.*.ip"))

	assert.Equal(t, "STATUS_READY", a.ok("POST /load-balancers", balancerBody(net, static)).at("status"))
	foreign := a.ok("POST /load-balancers", balancerBody(net, static, `"name":"other","externalAddress":"192.0.2.1"`))
	assert.Equal(t, list("TYPE_FIP_NOT_FOUND"), foreign.at("errors.*.type"))
}

func TestBalancerTakesItsAddressFromANICButNotFromABalancer(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	nic := a.create("/networks/"+net+"/nics", `{}`)
	ip := a.ok("POST /public-ips", `{"networkInterface":"`+nic+`"}`)
	static := `"options":{},"externalAddress":"` + ip.at("ip") + `"`

	assert.Equal(t, "STATUS_READY", a.ok("POST /load-balancers", balancerBody(net, static)).at("status"))
	assert.NotEqual(t, nic, a.ok("GET /public-ips/"+ip.at("id")).at("networkInterface"))
	second := a.ok("POST /load-balancers", balancerBody(net, static, `"name":"other"`))
	assert.Equal(t, list("TYPE_FIP_NOT_CONFIGURED"), second.at("errors.*.type"))
}

func TestBalancerAndItsTargets(t *testing.T) {
	a := newAPI(t, sim.Options{BootTime: time.Hour})
	net := a.network()
	nic := a.create("/networks/"+net+"/nics", `{"ipv4":"10.1.0.10"}`)
	server := a.server(net, `"networking":{"nicIds":["`+nic+`"]}`)

	created := a.ok("POST /load-balancers", balancerBody(net))
	assert.Equal(t, "STATUS_ERROR", created.at("status"))
	assert.Equal(t, list("TYPE_TARGET_NOT_ACTIVE"), created.at("errors.*.type"))
	a.ok("POST /load-balancers", balancerBody(net, `"name":"hands-off","disableTargetSecurityGroupAssignment":true`))
	assert.Equal(t, list(created.at("targetSecurityGroup.id")), a.ok("GET /nics/"+nic).at("securityGroups"))

	a.Advance(time.Hour)
	assert.Equal(t, "STATUS_READY", a.ok("GET "+balancerPath).at("status"))
	a.ok("DELETE /servers/" + server)
	assert.Equal(t, "10.1.0.10", a.ok("GET "+balancerPath).at("targetPools.0.targets.0.ip"))
	a.ok(putPool, pool("10.1.0.99"))
	assert.Empty(t, a.ok("GET /nics/"+nic).at("securityGroups"))

	a.ok("DELETE /servers/" + a.ok("GET /servers").at("items.0.id"))
	assert.Equal(t, list("TYPE_INTERNAL"), a.ok("GET "+balancerPath).at("errors.*.type"))
}

func TestOtherReadingsOfBalancers(t *testing.T) {
	a := newAPI(t, sim.Options{LoadBalancerTime: time.Hour, Assume: sim.Assumptions{RefuseWritesWhilePending: true, UnknownTargetsInactive: true}})
	a.ok("POST /load-balancers", balancerBody(a.network()))
	a.refuses(409, "PENDING", putPool, pool("10.1.0.11"))
	a.Advance(time.Hour)
	assert.Equal(t, "STATUS_ERROR", a.ok("GET "+balancerPath).at("status"))
	a.ok(putPool, pool("10.1.0.11"))
}

func TestBalancerPagesAndQuota(t *testing.T) {
	a := newAPI(t, sim.Options{PageSize: 2, Quotas: map[sim.Quota]int{sim.QuotaBalancers: 3}})
	net := a.network()
	for _, name := range []string{"a", "b", "c"} {
		a.ok("POST /load-balancers", balancerBody(net, `"name":"`+name+`"`))
	}
	a.refuses(429, "maximum number of load balancing servers reached", "POST /load-balancers", balancerBody(net))
	assert.Equal(t, "3", a.ok("GET /quota").at("usedLoadBalancers"))

	first := a.ok("GET /load-balancers?pageSize=1000")
	assert.Equal(t, list("a", "b"), first.at("loadBalancers.*.name"))
	a.ok("DELETE /load-balancers/a")
	next := "GET /load-balancers?pageId=" + first.at("nextPageId")
	assert.Equal(t, list("c"), a.ok(next).at("loadBalancers.*.name"))
	assert.Empty(t, a.ok(next).at("nextPageId"))

	a.Advance(time.Hour)
	a.refuses(410, "expired", next)
	a.refuses(400, "pageSize", "GET /load-balancers?pageSize=1001")
}
