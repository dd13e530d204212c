package sim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// A reading returns what the API shows of one assumption.
type reading func(a api, networkID string) string

const step = 10 * time.Minute

func TestEachSwitchChangesItsReading(t *testing.T) {
	for name, c := range map[string]struct {
		assume  sim.Assumptions
		read    reading
		off, on string
	}{
		"late address":        {sim.Assumptions{LateEphemeralAddress: true}, readAddress, "STATUS_READY true true", "STATUS_READY false true"},
		"NIC given twice":     {sim.Assumptions{AcceptNICOfBootingServer: true}, readSharedNIC, "409", "ACTIVE ERROR"},
		"NIC freed in time":   {sim.Assumptions{AcceptNICOfBootingServer: true}, readFreedNIC, "409", "ACTIVE 1"},
		"user data":           {sim.Assumptions{LimitUserData: true}, readUserData, "201 201", "201 400"},
		"project label":       {sim.Assumptions{LabelServersWithProject: true}, readProjectLabel, "", projectID},
		"boot volume":         {sim.Assumptions{KeepBootVolumes: true}, readBootVolume, "[]", `["AVAILABLE"]`},
		"reserved volume":     {sim.Assumptions{ReserveVolumes: true}, readReserved, "ATTACHING ATTACHING ATTACHED+ ATTACHED+ ATTACHED+", "RESERVED ATTACHING ATTACHED+ RESERVED ATTACHED+"},
		"blocked delete":      {sim.Assumptions{BlockedVolumeDeleteIsInvalid: true}, readBlockedDeletes, "409 409 409", "400 400 400"},
		"network update":      {sim.Assumptions{LateNetworkUpdates: true}, readNetworkUpdate, "CREATED new, CREATED new", "UPDATING net, CREATED new"},
		"order of nameserver": {sim.Assumptions{ReorderNameservers: true}, readNameservers, list("192.0.2.1", "192.0.2.2"), list("192.0.2.2", "192.0.2.1")},
	} {
		t.Run(name, func(t *testing.T) {
			for want, assume := range map[string]sim.Assumptions{c.off: {}, c.on: c.assume} {
				a := newAPI(t, sim.Options{BootTime: step, NetworkTime: step, VolumeTime: step, LoadBalancerTime: step, Assume: assume})
				net := a.network()
				a.Advance(step)
				assert.Equal(t, want, c.read(a, net))
			}
		})
	}
}

func readAddress(a api, net string) string {
	a.ok("POST /load-balancers", balancerBody(net))
	a.Advance(step)
	ready := a.ok("GET " + balancerPath)
	a.Advance(step / 5)
	later := a.ok("GET " + balancerPath)
	return fmt.Sprintf("%s %t %t", ready.at("status"), ready.at("externalAddress") != "", later.at("externalAddress") != "")
}

// createTwice gives one NIC to two servers.
func createTwice(a api, net string) (firstID string, second answer) {
	onNIC := `"networking":{"nicIds":["` + a.create("/networks/"+net+"/nics", `{}`) + `"]}`
	firstID = a.server(net, onNIC)
	return firstID, a.do("POST /servers", serverBody(net, onNIC))
}

func readSharedNIC(a api, net string) string {
	first, second := createTwice(a, net)
	if second.status >= 300 {
		return fmt.Sprint(second.status)
	}
	a.Advance(step)
	a.refuses(409, "in use", "POST /servers", serverBody(net, `"networking":{"nicIds":`+a.details(first).at("nics.*.nicId")+`}`))
	return a.details(first).at("status") + " " + a.details(second.at("id")).at("status")
}

func readFreedNIC(a api, net string) string {
	first, second := createTwice(a, net)
	if second.status >= 300 {
		return fmt.Sprint(second.status)
	}
	a.ok("DELETE /servers/" + first)
	a.Advance(step)
	server := a.details(second.at("id"))
	return server.at("status") + " " + server.at("nics.#")
}

func readUserData(a api, net string) string {
	status := func(length int) int {
		return a.do("POST /servers", serverBody(net, `"userData":"`+strings.Repeat("A", length)+`"`)).status
	}
	return fmt.Sprint(status(65_532), status(65_536))
}

func readProjectLabel(a api, net string) string {
	return a.details(a.server(net)).at("labels.stackit_project_id")
}

func readBootVolume(a api, net string) string {
	a.ok("DELETE /servers/" + a.server(net, `"bootVolume":{"deleteOnTermination":true}`))
	return a.ok("GET /volumes").at("items.*.status")
}

// readyParts returns the path of an ACTIVE server, and the ID of an AVAILABLE volume.
func readyParts(a api, net string) (serverPath, volumeID string) {
	serverPath = "/servers/" + a.server(net)
	volumeID = a.create("/volumes", `{"availabilityZone":"eu01-1","size":1}`)
	a.Advance(step)
	return serverPath, volumeID
}

// readReserved marks with + each status at which the volume names its server.
func readReserved(a api, net string) string {
	server, id := readyParts(a, net)
	var seen []string
	lookAfter := func(d time.Duration) {
		a.Advance(d)
		volume := a.ok("GET /volumes/" + id)
		status := volume.at("status")
		if volume.at("serverId") != "" {
			status += "+"
		}
		seen = append(seen, status)
	}
	a.ok("PUT " + server + "/volume-attachments/" + id)
	lookAfter(0)
	lookAfter(step / 2)
	lookAfter(step / 2)
	a.ok("POST " + server + "/deallocate")
	lookAfter(0)
	a.ok("POST " + server + "/start")
	lookAfter(step)
	return strings.Join(seen, " ")
}

func readBlockedDeletes(a api, net string) string {
	server, id := readyParts(a, net)
	a.ok("POST /volumes/"+id+"/resize", `{"size":2}`)
	busy := a.do("DELETE /volumes/" + id)
	a.Advance(step)
	a.create("/snapshots", `{"volumeId":"`+id+`"}`)
	a.Advance(step)
	copied := a.do("DELETE /volumes/" + id)
	a.ok("PUT " + server + "/volume-attachments/" + id)
	attached := a.do("DELETE /volumes/" + id)
	return fmt.Sprint(busy.status, copied.status, attached.status)
}

func readNetworkUpdate(a api, net string) string {
	a.ok("PATCH /networks/"+net, `{"name":"new"}`)
	meanwhile := a.ok("GET /networks/" + net)
	a.Advance(step)
	after := a.ok("GET /networks/" + net)
	return meanwhile.at("status") + " " + meanwhile.at("name") + ", " + after.at("status") + " " + after.at("name")
}

func readNameservers(a api, _ string) string {
	id := a.create("/networks", `{"name":"dns","ipv4":{"nameservers":["192.0.2.1","192.0.2.2"]}}`)
	return a.ok("GET /networks/" + id).at("ipv4.nameservers")
}

func TestVolumeFromABackupIsLabelledWithIt(t *testing.T) {
	a := newAPI(t, sim.Options{})
	from := func(kind string) answer {
		return a.ok("POST /volumes", `{"availabilityZone":"eu01-1","source":{"type":"`+kind+`","id":"`+missingID+`"}}`)
	}
	assert.Equal(t, missingID, from("backup").at("labels.src_backup_id"))
	assert.Empty(t, from("snapshot").at("labels"))
}
