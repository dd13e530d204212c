package sim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// listeners returns a balancer's member with a listener on port 443 for each set of members.
func listeners(each ...string) string {
	var all []string
	for _, members := range each {
		all = append(all, object(`"port":443,"targetPool":"api"`, []string{members}))
	}
	return `"listeners":[` + strings.Join(all, ",") + `]`
}

const (
	udp         = `"protocol":"PROTOCOL_UDP"`
	passthrough = `"protocol":"PROTOCOL_TLS_PASSTHROUGH"`
)

func serving(name string) string {
	return passthrough + `,"serverNameIndicators":[{"name":"` + name + `"}]`
}

func httpCheck(members string) string {
	return `"activeHealthCheck":{"httpHealthChecks":{` + members + `}}`
}

func poolWith(members string) string {
	return object(`"name":"api","targetPort":1,"targets":[{"ip":"10.1.0.9"}]`, []string{members})
}

// numbered returns count items between commas, each with its number in place of %d.
func numbered(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = fmt.Sprintf(format, i+1)
	}
	return strings.Join(items, ",")
}

func TestBalancerIsValidated(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	a.ok("POST /load-balancers", balancerBody(net))
	before := a.Dump()
	for _, c := range []struct{ text, member string }{
		{"name", `"name":"Upper"`},
		{"label key", `"labels":{"a/b":"c"}`},
		{"more than 64", `"labels":{` + numbered(65, `"k%d":""`) + `}`},
		{"read-only", `"status":"STATUS_READY"`},
		{"planId", `"planId":"large"`},
		{"exclude each other", `"externalAddress":"198.18.9.9"`},
		{"excludes a public address", `"options":{"ephemeralAddress":true,"privateNetworkOnly":true}`},
		{"one of externalAddress", `"options":{}`},
		{"empty entry", `"options":{"ephemeralAddress":true,"accessControl":{"allowedSourceRanges":[""]}}`},
		{"pushUrl cannot be", `"options":{"ephemeralAddress":true,"observability":{"logs":{"pushUrl":1}}}`},
		{"exactly one", `"networks":[]`},
		{"role", `"networks":[{"networkId":"` + net + `","role":"ROLE_TARGETS"}]`},
		{"more than 20", `"targetPools":[` + numbered(21, poolWith(`"name":"p%d"`)) + `]`},
		{"used twice", `"targetPools":[` + poolWith("") + "," + poolWith("") + `]`},
		{"more than 20", `"listeners":[` + numbered(21, `{"port":%d,"targetPool":"api"}`) + `]`},
		{"port must be", listeners(`"port":0`)},
		{"not among", listeners(`"targetPool":"other"`)},
		{"protocol", listeners(`"protocol":"PROTOCOL_HTTP"`)},
		{"at most 3600s", listeners(`"tcp":{"idleTimeout":"3600.001s"}`)},
		{"at most 3600s", listeners(`"tcp":{"idleTimeout":"999999999999s"}`)},
		{"at most 120s", listeners(udp + `,"udp":{"idleTimeout":"121s"}`)},
		{"in seconds", listeners(`"tcp":{"idleTimeout":"5m"}`)},
		{"in seconds", listeners(`"tcp":{"idleTimeout":""}`)},
		{"idleTimeout cannot be", listeners(`"tcp":{"idleTimeout":300}`)},
		{"used twice", listeners("", "")},
		{"used twice", listeners(udp, udp)},
		{"used twice", listeners("", serving("a.example"))},
		{"without a server name", listeners(passthrough, serving("a.example"), passthrough)},
		{"for the server name", listeners(serving("a.example"), serving("A.example"))},
		{"different tcp options", listeners(passthrough, serving("a.example")+`,"tcp":{"idleTimeout":"9s"}`)},
	} {
		a.refuses(400, c.text, "POST /load-balancers", balancerBody(net, `"name":"new"`, c.member))
		a.refuses(400, c.text, "PUT "+balancerPath, balancerBody(net, `"version":"1"`, c.member))
	}
	a.refuses(400, "version", "POST /load-balancers", balancerBody(net, `"name":"new","version":"1"`))
	a.refuses(400, "not found: network", "POST /load-balancers", balancerBody(missingID, `"name":"new"`))
	assert.Equal(t, before, a.Dump())
}

func TestPoolIsValidatedInEveryWrite(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	a.ok("POST /load-balancers", balancerBody(net))
	for _, c := range []struct{ text, member string }{
		{"pool name", `"name":"a_b"`},
		{"targetPort", `"targetPort":0`},
		{"from 1 to 250 targets", `"targets":[]`},
		{"from 1 to 250 targets", `"targets":[` + numbered(251, `{"ip":"10.2.0.%d"}`) + `]`},
		{"used twice", `"targets":[{"ip":"10.1.0.9"},{"ip":"10.1.0.9"}]`},
		{"displayName", `"targets":[{"ip":"10.1.0.9","displayName":"a.b"}]`},
		{"useSourceIpAddress cannot be", `"sessionPersistence":{"useSourceIpAddress":"yes"}`},
		{"in seconds", `"activeHealthCheck":{"timeout":"1m"}`},
		{"threshold", `"activeHealthCheck":{"healthyThreshold":0}`},
		{"threshold", `"activeHealthCheck":{"unhealthyThreshold":1000001}`},
		{"altPort cannot be", `"activeHealthCheck":{"altPort":"80"}`},
		{"from 200 to 299", httpCheck(`"okStatuses":["200","301"]`)},
		{"okStatuses", httpCheck(`"okStatuses":[200]`)},
		{"customCa needs", httpCheck(`"tls":{"customCa":"ca"}`)},
		{"customCa needs", httpCheck(`"tls":{"customCa":"ca","enabled":true,"skipCertificateValidation":true}`)},
		{"Validation needs enabled", httpCheck(`"tls":{"skipCertificateValidation":true}`)},
	} {
		pools := `"targetPools":[` + poolWith(c.member) + `]`
		a.refuses(400, c.text, "POST /load-balancers", balancerBody(net, `"name":"new"`, pools))
		a.refuses(400, c.text, "PUT "+balancerPath, balancerBody(net, `"version":"1"`, pools))
		a.refuses(400, c.text, putPool, poolWith(c.member))
	}
}

func TestBalancersAtTheLimitsAreAccepted(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	for i, member := range []string{
		listeners(`"tcp":{"idleTimeout":"3600s"}`, udp+`,"udp":{"idleTimeout":"120s"}`),
		listeners(passthrough, serving("a.example"), serving("b.example")+`,"tcp":{"idleTimeout":"300s"}`),
		listeners(serving("a.example"), serving("a.example")+`,"port":8443`),
		`"targetPools":[` + poolWith(`"targets":[`+numbered(250, `{"ip":"10.2.0.%d","displayName":"same"}`)+`]`) + `]`,
		`"targetPools":[` + poolWith(httpCheck(`"okStatuses":["200","299"],"tls":{"enabled":true,"customCa":"ca"}`)) + `]`,
		`"targetPools":[` + poolWith(httpCheck(`"tls":{"enabled":true,"skipCertificateValidation":true}`)) + `]`,
	} {
		a.ok("POST /load-balancers", balancerBody(net, fmt.Sprintf(`"name":"lb%d"`, i), member))
	}
}
