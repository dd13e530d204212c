package sim_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func TestServerGetsItsPortLateInItsBoot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, sim.Options{BootTime: 75 * time.Second, DeleteTime: 16 * time.Second})
		id := a.server(a.network())

		time.Sleep(59 * time.Second)
		assert.Equal(t, list("CREATING"), a.ok("GET /servers").at("items.*.status"))
		assert.Empty(t, a.details(id).at("nics"))
		assert.Equal(t, "[]", a.ok("GET /servers/"+id+"/nics").at("items"))

		time.Sleep(time.Second)
		assert.Equal(t, "10.1.0.3", a.details(id).at("nics.0.ipv4"))
		assert.Equal(t, "CREATING", a.details(id).at("status"))

		time.Sleep(time.Hour)
		assert.Equal(t, "ACTIVE", a.details(id).at("status"))
		assert.Equal(t, "2000-01-01T00:01:15Z", a.details(id).at("launchedAt"), "whenever it is first looked at")

		a.ok("DELETE /servers/" + id)
		time.Sleep(15 * time.Second)
		a.ok("DELETE /servers/" + id)
		assert.Equal(t, list("DELETING"), a.ok("GET /servers").at("items.*.status"))
		time.Sleep(time.Second)
		a.gone("/servers/" + id)
	})
}

func TestInstantCreateRepliesWithTheFinalState(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.ok("POST /networks", `{"name":"net"}`)
	assert.Equal(t, 202, net.status)
	assert.Equal(t, "CREATED", net.at("status"))

	server := a.ok("POST /servers", serverBody(net.at("id")))
	assert.Equal(t, 201, server.status)
	assert.Equal(t, "ACTIVE", server.at("status"))
	assert.Equal(t, "RUNNING", server.at("powerStatus"))
	assert.Equal(t, "eu01-m", server.at("availabilityZone"))
	assert.Regexp(t, `^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`, server.at("id"))

	assert.NotEqual(t, server.at("id"), a.server(net.at("id")), "the same create makes a second server")
}

func TestSeedDecidesIDsAndBootTimes(t *testing.T) {
	run := func(seed uint64) (launches string) {
		synctest.Test(t, func(t *testing.T) {
			a := newAPI(t, sim.Options{Seed: seed, BootTime: 75 * time.Second, BootSpread: 70 * time.Second})
			net := a.network()
			for range 20 {
				a.server(net)
			}
			time.Sleep(74 * time.Second)
			assert.NotContains(t, a.ok("GET /servers").body, "ACTIVE")
			time.Sleep(36 * time.Second)
			assert.Contains(t, a.ok("GET /servers").body, "ACTIVE")
			assert.Contains(t, a.ok("GET /servers").body, "CREATING")
			time.Sleep(35 * time.Second)
			launches = a.ok("GET /servers").body
			assert.NotContains(t, launches, "CREATING")
		})
		return launches
	}
	first := run(1)
	assert.Equal(t, first, run(1))
	assert.NotEqual(t, first, run(2))
}

func TestServerHidesWhatTheAPIHides(t *testing.T) {
	a := newAPI(t, sim.Options{})
	a.create("/security-groups", `{"name":"ssh"}`)
	id := a.server(a.network(), `"userData":"c2VjcmV0","labels":{"a":"b"},"securityGroups":["ssh"],"imageId":null`,
		`"bootVolume":{"size":50,"performanceClass":"fast","source":{"type":"image","id":"`+imageID+`"}}`)

	plain, full := a.ok("GET /servers/"+id), a.details(id)
	assert.Equal(t, "b", plain.at("labels.a"))
	assert.Empty(t, plain.at("nics")+plain.at("userData"))
	assert.Equal(t, "c2VjcmV0", full.at("userData"))
	assert.Equal(t, "1", full.at("nics.0.securityGroups.#"))
	for _, hidden := range []string{"securityGroups", "imageId", "bootVolume.size", "bootVolume.performanceClass", "bootVolume.source"} {
		assert.Empty(t, full.at(hidden), hidden)
	}
	assert.Equal(t, "50", a.ok("GET /volumes/"+full.at("bootVolume.id")).at("size"))
}

func TestServerCreateIsValidated(t *testing.T) {
	a := newAPI(t, sim.Options{Catalogue: sim.Catalogue{ImageIDs: []string{imageID}, MachineTypes: []string{"c2i.2"}, KeyPairs: []string{}}})
	net := a.network()
	for _, tt := range []struct {
		member string
		status int
		text   string
	}{
		{`"name":"under_score"`, 400, "host name"},
		{`"name":"` + strings.Repeat("a", 64) + `"`, 400, "host name"},
		{`"name":7`, 400, "request body has an error"},
		{`"machineType":"c9.9"`, 400, "machine type"},
		{`"imageId":null`, 400, "imageId or bootVolume.source"},
		{`"imageId":"` + missingID + `"`, 404, "resource not found: image"},
		{`"keypairName":"mine"`, 404, "resource not found: keypair"},
		{`"networking":{}`, 400, "networking"},
		{`"networking":{"networkId":"` + missingID + `"}`, 404, "resource not found: network"},
		{`"networking":{"nicIds":["` + missingID + `"]}`, 404, "resource not found: nic"},
		{`"volumes":["` + missingID + `"]`, 404, "resource not found: volume"},
		{`"securityGroups":["none"]`, 404, "resource not found: security group"},
		{`"availabilityZone":"eu02-1"`, 400, "availability zone"},
		{`"userData":"not base64!"`, 400, "base64"},
		{`"bootVolume":{"size":0}`, 400, "bootVolume.size"},
		{`"labels":{"stackit-x":"y"}`, 400, "reserved"},
		{`"labels":{"k":"a/b"}`, 400, "not valid"},
		{`"metadata":{"a/b":"c"}`, 400, "metadata key"},
	} {
		a.refuses(tt.status, tt.text, "POST /servers", serverBody(net, tt.member))
	}
	assert.Equal(t, "[]", a.ok("GET /servers").at("items"))
	assert.Equal(t, "[]", a.ok("GET /volumes").at("items"))
}

func TestDeletedServerTakesOnlyWhatIsItsOwn(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	nic := a.create("/networks/"+net+"/nics", `{}`)
	data := a.create("/volumes", `{"availabilityZone":"eu01-2"}`)
	ip := a.create("/public-ips", `{}`)

	keeps := a.details(a.server(net, `"networking":{"nicIds":["`+nic+`"]},"volumes":["`+data+`"],"bootVolume":{"size":30}`))
	takes := a.details(a.server(net, `"bootVolume":{"deleteOnTermination":true}`))
	a.ok("PUT /servers/" + takes.at("id") + "/public-ips/" + ip)
	assert.Equal(t, "eu01-2", keeps.at("availabilityZone"), "a server follows its volume")
	a.refuses(409, "in use", "DELETE /volumes/"+data)
	a.refuses(409, "in use", "POST /servers", serverBody(net, `"networking":{"nicIds":["`+nic+`"]}`))

	a.ok("DELETE /servers/" + keeps.at("id"))
	a.ok("DELETE /servers/" + takes.at("id"))

	a.gone("/nics/" + takes.at("nics.0.nicId"))
	assert.Empty(t, a.ok("GET /nics/"+nic).at("device"))
	assert.Empty(t, a.ok("GET /public-ips/"+ip).at("networkInterface"))
	volumes := a.ok("GET /volumes")
	assert.Equal(t, list(data, keeps.at("bootVolume.id")), volumes.at("items.*.id"))
	assert.Equal(t, list("AVAILABLE", "AVAILABLE"), volumes.at("items.*.status"))
	assert.Equal(t, takes.at("nics.0.ipv4"), a.details(a.server(net)).at("nics.0.ipv4"), "the address is used again")
}

func TestServerDeletedWhileBootingLeavesNothing(t *testing.T) {
	a := newAPI(t, sim.Options{BootTime: time.Hour})
	net := a.network()
	id := a.server(net, `"bootVolume":{"deleteOnTermination":true}`)
	a.refuses(409, "in use", "DELETE /networks/"+net)

	a.ok("DELETE /servers/" + id)
	a.Advance(2 * time.Hour)
	a.ok("DELETE /networks/" + net)
	assert.Equal(t, "project "+projectID+" in eu01\n", a.Dump())
	assert.NotRegexp(t, `"usage":[^0]`, a.ok("GET /quotas").body)
}

func TestAnImageIDAloneMakesNoVolume(t *testing.T) {
	a := newAPI(t, sim.Options{Quotas: map[sim.Quota]int{sim.QuotaVolumes: 0}})
	server := a.details(a.server(a.network()))
	assert.Empty(t, server.at("bootVolume"))
	assert.Equal(t, "[]", a.ok("GET /volumes").at("items"))
	a.ok("DELETE /servers/" + server.at("id"))
}

func TestLags(t *testing.T) {
	a := newAPI(t, sim.Options{ListLag: 2 * time.Hour, ReadLag: time.Hour, ReleaseLag: time.Hour, DeletedLag: 2 * time.Hour})
	net := a.network()
	nic := a.create("/networks/"+net+"/nics", `{}`)
	id := a.server(net, `"networking":{"nicIds":["`+nic+`"]},"bootVolume":{"size":30}`)
	a.gone("/servers/" + id)
	a.Advance(time.Hour)
	boot := a.details(id).at("bootVolume.id")
	assert.Equal(t, "[]", a.ok("GET /servers").at("items"))
	a.Advance(time.Hour)
	assert.Equal(t, list(id), a.ok("GET /servers").at("items.*.id"))

	a.ok("DELETE /servers/" + id)
	assert.Equal(t, "DELETED", a.details(id).at("status"))
	a.refuses(404, "server", "DELETE /servers/"+id)
	assert.Equal(t, id, a.ok("GET /nics/"+nic).at("device"))
	a.refuses(409, "in use", "DELETE /volumes/"+boot)
	a.Advance(time.Hour)
	assert.Empty(t, a.ok("GET /nics/"+nic).at("device"))
	a.ok("DELETE /volumes/" + boot)
	assert.Equal(t, "DELETED", a.ok("GET /volumes/"+boot).at("status"))
	a.Advance(time.Hour)
	a.gone("/servers/" + id)
}

func TestFullZoneAcceptsAServerAndFailsItLater(t *testing.T) {
	a := newAPI(t, sim.Options{BootTime: time.Hour, ZoneCapacity: map[string]int{"eu01-m": 1}})
	net := a.network()
	first, second := a.server(net), a.server(net)
	a.server(net, `"availabilityZone":"eu01-1"`)
	assert.Equal(t, "CREATING", a.details(second).at("status"))
	a.Advance(time.Hour)
	assert.Contains(t, a.details(second).at("errorMessage"), "No valid host was found")

	a.ok("DELETE /servers/" + first)
	a.server(net)
	a.Advance(time.Hour)
	assert.Equal(t, list("ERROR", "ACTIVE", "ACTIVE"), a.ok("GET /servers").at("items.*.status"))
}

func TestNICsAttachDetachAndVaryInOrder(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	id, nic := a.server(net), a.create("/networks/"+net+"/nics", `{}`)
	link := " /servers/" + id + "/nics/" + nic
	a.ok("PUT" + link)
	a.refuses(409, "in use", "PUT"+link)

	orders := map[string]bool{}
	for range 20 {
		orders[a.details(id).at("nics.*.nicId")] = true
	}
	assert.Len(t, orders, 2)

	a.ok("DELETE" + link)
	a.refuses(404, "not attached", "DELETE"+link)
	assert.Equal(t, "1", a.details(id).at("nics.#"))
}

func TestGroupsReachGivenNICsOnlyIfAssumed(t *testing.T) {
	for applied, want := range map[bool]string{false: "0", true: "1"} {
		a := newAPI(t, sim.Options{Assume: sim.Assumptions{ApplyGroupsToGivenNICs: applied}})
		net := a.network()
		nic, group := a.create("/networks/"+net+"/nics", `{}`), a.create("/security-groups", `{"name":"g"}`)
		a.server(net, `"networking":{"nicIds":["`+nic+`"]},"securityGroups":["`+group+`"]`)
		assert.Equal(t, want, a.ok("GET /nics/"+nic).at("securityGroups.#"))
	}
}

func TestLabelsMergeAndSelect(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	one := a.server(net, `"labels":{"k8s.io/role":"worker","pool":"a","old":"x"}`)
	two := a.server(net, `"labels":{"k8s.io/role":"worker","pool":"b"}`)
	patched := a.ok("PATCH /servers/"+one, `{"labels":{"old":null,"new":""}}`)
	assert.JSONEq(t, `{"k8s.io/role":"worker","pool":"a","new":""}`, patched.at("labels"))

	for selector, want := range map[string]string{
		"k8s.io/role=worker":        list(one, two),
		"k8s.io/role=worker,pool=b": list(two),
		"new=":                      list(one),
		"new=,pool=b":               "[]",
		"old=x":                     "[]",
	} {
		assert.Equal(t, want, a.ok("GET /servers?label_selector="+selector).at("items.*.id"), selector)
	}
	for _, selector := range []string{"pool=a,", "pool", "pool!=a", "pool==a"} {
		a.refuses(400, "label selector", "GET /servers?label_selector="+selector)
	}
}

func TestQuotas(t *testing.T) {
	for _, tt := range []struct {
		quota  sim.Quota
		limit  int
		path   string
		status int
	}{
		{sim.QuotaVCPU, 3, "/servers", 403},
		{sim.QuotaRAM, 4096, "/servers", 403},
		{sim.QuotaVolumes, 1, "/volumes", 413},
		{sim.QuotaGigabytes, 15, "/volumes", 413},
		{sim.QuotaPublicIPs, 1, "/public-ips", 429},
		{sim.QuotaNICs, 1, "/networks/NET/nics", 429},
		{sim.QuotaNetworks, 2, "/networks", 403},
		{sim.QuotaGroups, 1, "/security-groups", 403},
		{sim.QuotaRules, 3, "/security-groups", 403},
	} {
		t.Run(string(tt.quota), func(t *testing.T) {
			a := newAPI(t, sim.Options{Quotas: map[sim.Quota]int{tt.quota: tt.limit}})
			net := a.network()
			path, body := strings.Replace(tt.path, "NET", net, 1), serverBody(net, `"availabilityZone":"eu01-1","size":10`)
			id := a.create(path, body)
			a.refuses(tt.status, "Quota exceeded for "+string(tt.quota), "POST "+path, body)
			assert.Equal(t, encode(tt.limit), a.ok("GET /quotas").at("quotas."+string(tt.quota)+".limit"))

			a.ok("DELETE " + path + "/" + id)
			a.create(path, body)
		})
	}
	a := newAPI(t, sim.Options{Quotas: map[sim.Quota]int{sim.QuotaPublicIPs: 0}, Assume: sim.Assumptions{QuotaStatus: 400}})
	a.refuses(400, "Quota exceeded", "POST /public-ips", `{}`)
}
