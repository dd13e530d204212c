package sim_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// assertServed checks that the calls so far, all of which succeeded, are of exactly these 26 operations.
func (a api) assertServed(ops string) {
	a.t.Helper()
	served := map[string]bool{}
	for _, call := range a.Calls() {
		served[call.Op] = true
	}
	assert.Len(a.t, strings.Fields(ops), 26)
	assert.ElementsMatch(a.t, strings.Fields(ops), slices.Collect(maps.Keys(served)))
}

func TestServesTheCloudControllerManagerAndTheCSIDriver(t *testing.T) {
	a := newAPI(t, sim.Options{})
	network := a.network()
	server := a.server(network)
	a.ClearCalls()

	a.details(server)
	a.ok("GET /servers?details=true")
	volume := a.volume()
	a.ok("PUT "+attachment(server, volume), `{"deleteOnTermination":false}`)
	a.ok("POST /volumes/"+volume+"/resize", `{"size":20}`)
	snapshot := a.snapshot(volume)
	backup := a.backup("snapshot", snapshot)
	a.ok("DELETE " + attachment(server, volume))
	for _, r := range [][2]string{{"/snapshots", snapshot}, {"/backups", backup}, {"/volumes", volume}} {
		assert.Equal(t, list(r[1]), a.ok("GET "+r[0]).at("items.*.id"))
		assert.Equal(t, "AVAILABLE", a.status(r[0]+"/"+r[1]))
		a.ok("DELETE " + r[0] + "/" + r[1])
	}

	ref := a.credentials()
	a.ok("POST /load-balancers", balancerBody(network, observedWith("metrics", ref)))
	a.ok("PUT /credentials/"+ref, credentialsBody)
	a.ok(putPool, pool("10.1.0.11"))
	a.ok("PUT "+balancerPath, balancerBody(network, `"version":"`+a.ok("GET "+balancerPath).at("version")+`"`))
	a.ok("GET /credentials")
	a.ok("DELETE /credentials/" + ref)
	a.ok("DELETE " + balancerPath)

	a.assertServed(`GetServer ListServers
		CreateVolume GetVolume ListVolumes DeleteVolume AddVolumeToServer RemoveVolumeFromServer ResizeVolume
		CreateSnapshot GetSnapshot ListSnapshotsInProject DeleteSnapshot CreateBackup GetBackup ListBackups DeleteBackup
		CreateLoadBalancer GetLoadBalancer UpdateLoadBalancer UpdateTargetPool DeleteLoadBalancer
		CreateCredentials ListCredentials UpdateCredentials DeleteCredentials`)
}

func TestServesGardenersExtension(t *testing.T) {
	a := newAPI(t, sim.Options{Catalogue: sim.Catalogue{KeyPairs: []string{}}})
	network := a.create("/isolated-network", `{"name":"shoot","dhcp":true,"ipv4":{"prefix":"10.1.0.0/24"}}`)
	a.ok("PATCH /networks/"+network, `{"name":"shoot","dhcp":true,"ipv4":{"nameservers":["192.0.2.53"]}}`)
	assert.NotEmpty(t, a.ok("GET /networks/"+network).at("ipv4.publicIp"))
	group := "/security-groups/" + a.create("/security-groups", `{"name":"shoot"}`)
	rule := a.create(group+"/rules", `{"direction":"ingress"}`)
	a.ok("POST /v2/keypairs", keyPairBody("shoot"))
	server, ip := a.server(network, `"keypairName":"shoot"`), a.create("/public-ips", `{}`)
	a.ok("PUT /servers/" + server + "/public-ips/" + ip)
	a.ok("POST /load-balancers", balancerBody(network))
	a.ok("PUT "+balancerPath, balancerBody(network, `"version":"1"`))

	for _, path := range []string{"/networks", "/security-groups", group, "/v2/keypairs/shoot", "/servers", "/public-ips", "/load-balancers", balancerPath} {
		a.ok("GET " + path)
	}
	for _, path := range []string{balancerPath, "/public-ips/" + ip, "/servers/" + server, "/v2/keypairs/shoot", group + "/rules/" + rule, group, "/networks/" + network} {
		a.ok("DELETE " + path)
	}

	a.assertServed(`CreateIsolatedNetwork GetNetwork ListNetworks PartialUpdateNetwork DeleteNetwork
		CreateSecurityGroup GetSecurityGroup ListSecurityGroups DeleteSecurityGroup CreateSecurityGroupRule DeleteSecurityGroupRule
		CreateServer ListServers DeleteServer CreatePublicIP ListPublicIPs AddPublicIpToServer DeletePublicIP
		CreateKeyPair GetKeyPair DeleteKeyPair
		CreateLoadBalancer GetLoadBalancer ListLoadBalancers UpdateLoadBalancer DeleteLoadBalancer`)
}

func TestEgressAddressIsNoPublicIPOfTheProject(t *testing.T) {
	a := newAPI(t, sim.Options{})
	first := "/networks/" + a.create("/isolated-network", `{"name":"a","dhcp":false,"ipv4":{"prefixLength":24,"nameservers":["192.0.2.53"]}}`)
	got := a.ok("GET " + first)
	egress := got.at("ipv4.publicIp")
	assert.Equal(t, "false "+list("192.0.2.53"), got.at("dhcp")+" "+got.at("ipv4.nameservers"))
	assert.Contains(t, a.Dump(), "isolated=true")
	assert.NotContains(t, []string{"", egress}, a.ok("GET /networks/"+a.network()).at("ipv4.publicIp"))
	assert.Equal(t, "0 0", a.ok("GET /public-ips").at("items.#")+" "+a.usage("publicIps"))
	assert.Equal(t, "198.18.0.1", a.ok("POST /public-ips", `{}`).at("ip"))

	a.ok("PATCH "+first, `{"routed":false}`)
	assert.Empty(t, a.ok("GET "+first).at("ipv4.publicIp"))
	a.ok("DELETE " + first)
	assert.Equal(t, egress, a.ok("GET /networks/"+a.network()).at("ipv4.publicIp"))
}
