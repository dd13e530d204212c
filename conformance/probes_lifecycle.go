package conformance

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

// A boot takes minutes, so the probes of a server's lifecycle share two
// servers. Each is created and deleted once, and the answers are recorded along
// the way.

// maxBoot is what Gardener allows a server under load.
const maxBoot = 45 * time.Minute

const noPortsYet = "as device id on any ports"

func (t *scope) serverBody() object {
	return object{
		"name": t.named("raw"), "machineType": t.MachineType, "availabilityZone": t.Zone,
		"networking": object{"networkId": t.sharedNetwork().ID},
		"bootVolume": object{"deleteOnTermination": true, "size": bootGB, "source": object{"type": "image", "id": t.ImageID}},
	}
}

// awaitBoot returns the server's details once it is no longer CREATING, and
// records how long a boot that began at start took.
func (t *scope) awaitBoot(path string, start time.Time) (server reply) {
	require.True(t, t.pollFor(maxBoot, func() bool {
		server = t.get(path + "?details=true")
		return server.accepted() && server.text("status") != "CREATING"
	}), "the server is still being created after %v", maxBoot)
	if server.text("status") == "ACTIVE" {
		t.timings.add(profile.BootTime, time.Since(start).Truncate(time.Second))
	}
	return server
}

func (t *scope) awaitGone(path string) {
	t.eventually(path+" is gone", func() bool { return t.isGone(path) })
}

func (t *scope) goneOrKept(path string) string {
	return ifElse(t.poll(func() bool { return t.isGone(path) }), "gone", "kept")
}

func (t *scope) nicHasGroup(nicID, groupID string) bool {
	return slices.Contains(t.get("/nics/"+nicID).ok(t).list("securityGroups"), value{groupID})
}

// plainAnswers are about a server that gets its NIC and boot volume from the cloud.
type plainAnswers struct {
	listedAtOnce, readAtOnce, nicsAtFirst, earlyGroup string
	addressAtFirst, launchedAtFirst                   string
	booted, writeOnly, image                          string
	whileDeleting, afterDeleting                      string
	ownNIC, bootVolume, address, target               string
	bootTime, deleteTime                              time.Duration
}

func plainServerAnswers(t *scope) plainAnswers {
	return fixture(t, "plain", func(t *scope) (a plainAnswers) {
		t.reserveBoot()
		body := t.serverBody()
		body["securityGroups"] = []string{groups.ready(t, "given").ID}
		late := groups.ready(t, "late").ID
		start := time.Now()
		id := t.post("/servers", t.labelled(body)).ok(t).id()
		a.observeCreate(t, id, late)

		server := t.awaitBoot("/servers/"+id, start)
		a.booted = strings.TrimSpace(server.text("status") + " " + server.text("errorMessage"))
		a.bootTime = time.Since(start).Round(time.Second)
		a.writeOnly = server.presentFields("securityGroups", "bootVolume.size", "bootVolume.performanceClass", "bootVolume.source")
		a.image = server.presentFields("imageId")
		require.NotEmpty(t, server.list("nics"), "the server is %s, and has no NIC", a.booted)
		a.observeDelete(t, server)
		return a
	})
}

func (a *plainAnswers) observeCreate(t *scope, id, groupID string) {
	path := "/servers/" + id
	listed := t.startStopwatch(profile.ListLag)
	readable := t.startStopwatch(profile.ReadLag)
	t.eventually("the server is listed and can be read", func() bool {
		isListed := t.isListed("/servers", id)
		read := t.get(path)
		a.listedAtOnce = cmp.Or(a.listedAtOnce, ifElse(isListed, "listed", "missing"))
		a.readAtOnce = cmp.Or(a.readAtOnce, read.outcome())
		listed.stopIf(isListed)
		readable.stopIf(read.accepted())
		return isListed && read.accepted()
	})

	added := t.put(path+"/security-groups/"+groupID, nil)
	server := t.get(path + "?details=true").ok(t)
	if server.text("status") != "CREATING" {
		return
	}
	hasAddress := slices.ContainsFunc(server.list("nics"), func(nic value) bool { return nic.text("ipv4") != "" })
	a.nicsAtFirst = ifElse(len(server.list("nics")) == 0, "no NIC", "a NIC")
	a.addressAtFirst = ifElse(hasAddress, "an address", "no address")
	a.launchedAtFirst = server.presentFields("launchedAt")
	if !hasAddress {
		a.earlyGroup = added.outcomeWithMessage(noPortsYet)
	}
}

func (a *plainAnswers) observeDelete(t *scope, server reply) {
	path := "/servers/" + server.id()
	nic := server.list("nics")[0]
	b := t.sharedBalancer()
	t.putPool(b, poolBody(nic.text("ipv4"))).ok(t)

	t.delete(path).ok(t)
	listed := t.isListed("/servers", server.id())
	if t.get(path).text("status") == "DELETING" {
		a.whileDeleting = ifElse(listed, "listed", "missing")
	}
	a.deleteTime = t.measure(profile.DeleteTime, pollTimeout, func() bool { return t.isGone(path) })
	last := t.get(path)
	a.afterDeleting = cmp.Or(last.text("status"), last.outcome())
	// A DELETED server may be shown for good, so the end of the poll is no failure.
	shown := t.startStopwatch(profile.DeletedLag)
	t.poll(func() bool { return shown.stopIf(t.get(path).status == http.StatusNotFound) })
	shown.stopIf(true)

	a.ownNIC = t.goneOrKept("/nics/" + nic.text("nicId"))
	a.bootVolume = t.goneOrKept("/volumes/" + server.text("bootVolume", "id"))
	a.target = ifElse(slices.Contains(targetIPs(t.rawPool(b)), nic.text("ipv4")), "stays", "removed")
	a.address = ifElse(t.poll(func() bool { return t.canReuse(nic) }), "reused", "held back")
}

// canReuse reports whether another NIC can get, or has got, a deleted NIC's
// address.
func (t *scope) canReuse(deleted value) bool {
	collection := nicsPath(deleted.text("networkId"))
	addr := deleted.text("ipv4")
	return t.create(collection, object{"ipv4": addr}).accepted() ||
		slices.ContainsFunc(t.get(collection).ok(t).list("items"), func(nic value) bool {
			return nic.text("ipv4") == addr && nic.text("id") != deleted.text("nicId")
		})
}

// suppliedAnswers are about a server that is given two NICs, a volume and a public IP.
type suppliedAnswers struct{ groupApplied, groupOnOneNIC, volumeDelete, nicDelete, released, survivors string }

func suppliedServerAnswers(t *scope) suppliedAnswers {
	return fixture(t, "supplied", func(t *scope) (a suppliedAnswers) {
		t.reserveBoot()
		kept := nics.ready(t, "kept").ID
		cut := nics.ready(t, "cut").ID
		volume := volumes.ready(t, "data").ID
		ip := publicIPs.ready(t, "ip").ID
		group := groups.ready(t, "group").ID
		body := t.serverBody()
		body["networking"] = object{"nicIds": []string{kept, cut}}
		body["volumes"] = []string{volume}
		body["securityGroups"] = []string{group}
		start := time.Now()
		path := "/servers/" + t.create("/servers", body).ok(t).id()
		require.Equal(t, "ACTIVE", t.awaitBoot(path, start).text("status"))
		t.attachPublicIP(ip, kept).ok(t)

		a.groupApplied = ifElse(t.nicHasGroup(kept, group), "yes", "no")
		a.groupOnOneNIC = t.addGroupThatOneNICHas(path, group, kept, cut)
		a.volumeDelete = t.delete("/volumes/" + volume).outcome()
		a.nicDelete = t.delete(nicsPath(t.sharedNetwork().ID) + "/" + cut).outcome()

		t.delete(path).ok(t)
		t.awaitGone(path)
		free := func() bool {
			return t.get("/nics/"+kept).text("device")+t.get("/volumes/"+volume).text("serverId") == ""
		}
		a.released = ifElse(free(), "free", "still bound")
		t.measure(profile.ReleaseLag, pollTimeout, free)

		var survivors []string
		for _, part := range [][2]string{{"NIC", "/nics/" + kept}, {"volume", "/volumes/" + volume}, {"public IP", "/public-ips/" + ip}} {
			if t.get(part[1]).status == http.StatusOK {
				survivors = append(survivors, part[0])
			}
		}
		a.survivors = cmp.Or(strings.Join(survivors, ", "), "none")
		return a
	})
}

// groupSpreadTime is how long a group may take to show on a NIC after a refused add.
const groupSpreadTime = 15 * time.Second

// addGroupThatOneNICHas answers whether the other NIC gets the group. It tries each NIC as the one
// that has it, since the order in which the API visits them is not known.
func (t *scope) addGroupThatOneNICHas(serverPath, group, first, second string) string {
	nicPath := nicsPath(t.sharedNetwork().ID) + "/"
	for _, pair := range [][2]string{{first, second}, {second, first}} {
		with := pair[0]
		without := pair[1]
		t.patch(nicPath+with, object{"securityGroups": []string{group}}).ok(t)
		t.patch(nicPath+without, object{"securityGroups": []string{}}).ok(t)
		t.put(serverPath+"/security-groups/"+group, nil)
		if !t.pollFor(groupSpreadTime, func() bool { return t.nicHasGroup(without, group) }) {
			return "no"
		}
	}
	return "yes"
}
