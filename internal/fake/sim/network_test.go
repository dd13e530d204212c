package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func TestNetworkLifecycle(t *testing.T) {
	a := newAPI(t, sim.Options{NetworkTime: time.Hour})
	net := a.network()
	path := "/networks/" + net
	assert.Equal(t, "CREATING", a.ok("GET "+path).at("status"))
	a.Advance(time.Hour)
	a.ok("PATCH "+path, `{"name":"renamed","labels":{"a":"b"},"ipv4":{"gateway":"10.1.0.254"}}`)
	got := a.ok("GET /networks?label_selector=a=b")
	assert.Equal(t, "CREATED renamed", got.at("items.0.status")+" "+got.at("items.0.name"))

	nics := a.ok("GET " + path + "/nics")
	assert.Equal(t, list("gateway", "metadata"), nics.at("items.*.type"))
	assert.Equal(t, "10.1.0.254", nics.at("items.0.ipv4"))
	a.refuses(400, "gateway", "DELETE "+path+"/nics/"+nics.at("items.0.id"))

	nic := a.create(path+"/nics", `{}`)
	a.refuses(409, "in use", "DELETE "+path)
	a.ok("DELETE " + path + "/nics/" + nic)
	a.ok("DELETE " + path)
	a.refuses(409, "being deleted", "POST "+path+"/nics", `{}`)
	a.Advance(time.Hour)
	a.gone(path)
	assert.Equal(t, "[]", a.ok("GET /nics").at("items"))
}

func TestNetworkPrefixes(t *testing.T) {
	a := newAPI(t, sim.Options{})
	for _, tt := range []struct{ member, v4, v6 string }{
		{`"ipv4":{"prefixLength":24}`, "10.0.0.0/24", ""},
		{`"dhcp":true`, "10.1.0.0/16", ""},
		{`"ipv4":{"prefixLength":29}`, "10.0.1.0/29", ""},
		{`"ipv4":{"prefixLength":8}`, "10.0.0.0/8", ""},
		{`"ipv4":{"prefix":"192.168.3.9/24"},"ipv6":{"prefixLength":64}`, "192.168.3.0/24", "fd00::/64"},
		{`"ipv6":{"prefixLength":128}`, "", "fd00:0:0:1::/128"},
	} {
		got := a.ok("POST /networks", `{"name":"n",`+tt.member+`}`)
		assert.Equal(t, []string{tt.v4, tt.v6}, []string{got.at("ipv4.prefixes.0"), got.at("ipv6.prefixes.0")}, tt.member)
	}
	for _, bad := range []string{`{"prefixLength":30}`, `{"prefix":"10.0.0.0/7"}`, `{"prefix":"fd00::/16"}`, `{"prefix":"10.0.0.0/24","gateway":"10.9.0.1"}`} {
		a.refuses(400, "ipv4", "POST /networks", `{"name":"n","ipv4":`+bad+`}`)
	}
}

func TestAddressesRunOutAndComeBack(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.create("/networks", `{"name":"tiny","ipv4":{"prefix":"10.0.0.0/29"}}`)
	nics := "/networks/" + net + "/nics"
	fixed := a.create(nics, `{"ipv4":"10.0.0.4"}`)
	a.refuses(409, "already allocated", "POST "+nics, `{"ipv4":"10.0.0.4"}`)
	for _, outside := range []string{"10.0.0.0", "10.0.0.7", "10.0.0.8"} {
		a.refuses(400, "not a host address", "POST "+nics, `{"ipv4":"`+outside+`"}`)
	}
	for _, want := range []string{"10.0.0.3", "10.0.0.5", "10.0.0.6"} {
		assert.Equal(t, want, a.ok("POST "+nics, `{}`).at("ipv4"))
	}
	a.refuses(409, "No more IP addresses available on network", "POST "+nics, `{}`)
	assert.Equal(t, "ERROR", a.details(a.server(net)).at("status"))

	a.ok("DELETE " + nics + "/" + fixed)
	assert.Equal(t, "10.0.0.4", a.ok("POST "+nics, `{}`).at("ipv4"))
}

func TestAllowedAddressesAreReplacedWhole(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	id := a.create("/networks/"+net+"/nics", `{"allowedAddresses":["10.9.0.0/16"]}`)
	patch := "PATCH /networks/" + net + "/nics/" + id

	assert.Equal(t, list("10.9.0.0/16"), a.ok(patch, `{"name":"other"}`).at("allowedAddresses"))
	assert.Equal(t, list("10.8.0.1"), a.ok(patch, `{"allowedAddresses":["10.8.0.1"]}`).at("allowedAddresses"))
	assert.Empty(t, a.ok(patch, `{"allowedAddresses":[]}`).at("allowedAddresses"))
	a.refuses(400, "allowedAddresses", patch, `{"allowedAddresses":["pods"]}`)
	assert.Equal(t, "other", a.ok("GET /networks/"+net+"/nics/"+id).at("name"))
	a.gone("/networks/" + a.network() + "/nics/" + id)
}

func TestDeletingAnAttachedNIC(t *testing.T) {
	for refused, want := range map[bool]struct {
		status int
		nics   string
	}{false: {204, "0"}, true: {409, "1"}} {
		a := newAPI(t, sim.Options{Assume: sim.Assumptions{RefuseAttachedNICDelete: refused}})
		net := a.network()
		id := a.server(net)
		assert.Equal(t, want.status, a.do("DELETE /networks/"+net+"/nics/"+a.details(id).at("nics.0.nicId")).status)
		assert.Equal(t, want.nics, a.details(id).at("nics.#"))
	}
}

func TestVolumeLifecycle(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: time.Hour})
	net := a.network()
	a.refuses(400, "availability zone", "POST /volumes", `{}`)
	id := a.create("/volumes", `{"availabilityZone":"eu01-1","size":5}`)
	boot := `"imageId":null,"bootVolume":{"source":{"type":"volume","id":"` + id + `"}}`
	a.refuses(409, "CREATING", "POST /servers", serverBody(net, boot))

	a.Advance(time.Hour)
	server := a.server(net, boot)
	assert.Equal(t, id, a.details(server).at("bootVolume.id"))
	got := a.ok("PATCH /volumes/"+id, `{"name":"root"}`)
	assert.Equal(t, []string{"root", "ATTACHED", server}, []string{got.at("name"), got.at("status"), got.at("serverId")})

	a.ok("DELETE /servers/" + server)
	a.ok("DELETE /volumes/" + id)
	assert.Equal(t, "DELETING", a.ok("GET /volumes/"+id).at("status"))
	a.Advance(time.Hour)
	a.gone("/volumes/" + id)
}
