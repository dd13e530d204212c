package sim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// volumeTime is long enough that only Advance ends an operation.
const volumeTime = time.Hour

const withKey = `"encryptionParameters":{"kekKeyId":"` + missingID + `","kekKeyringId":"` + missingID +
	`","kekKeyVersion":1,"serviceAccount":"robot@example.com"}`

func volumeBody(members ...string) string { return object(`"availabilityZone":"eu01-1"`, members) }

func source(kind, id string) string { return fmt.Sprintf(`"source":{"type":%q,"id":%q}`, kind, id) }

func attachment(server, volume string) string {
	return "/servers/" + server + "/volume-attachments/" + volume
}

// ready creates a resource, and lets volumeTime pass.
func (a api) ready(path, body string) string {
	a.t.Helper()
	id := a.create(path, body)
	a.Advance(volumeTime)
	return id
}

func (a api) volume(members ...string) string {
	return a.ready("/volumes", volumeBody(append(members, `"size":10`)...))
}
func (a api) snapshot(volume string) string {
	return a.ready("/snapshots", `{"volumeId":"`+volume+`"}`)
}
func (a api) backup(kind, id string) string { return a.ready("/backups", "{"+source(kind, id)+"}") }
func (a api) status(path string) string     { return a.ok("GET " + path).at("status") }
func (a api) usage(quota string) string     { return a.ok("GET /quotas").at("quotas." + quota + ".usage") }

// shows checks the values at pairs of field and value.
func (a api) shows(path string, pairs ...string) {
	a.t.Helper()
	got := a.ok("GET " + path)
	for i := 0; i < len(pairs); i += 2 {
		assert.Equal(a.t, pairs[i+1], got.at(pairs[i]), "%s of %s", pairs[i], got.body)
	}
}

func TestAttachAndDetachTakeTime(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime})
	network := a.network()
	server, other, volume := a.server(network), a.server(network), a.volume()
	link, path := attachment(server, volume), "/volumes/"+volume

	a.refuses(404, "not attached", "DELETE "+link)
	a.ok("PUT " + link)
	a.shows(path, "status", "ATTACHING", "serverId", "")
	a.refuses(409, "ATTACHING", "DELETE "+link)
	a.refuses(409, "in use", "PUT "+attachment(other, volume))
	a.Advance(volumeTime)
	a.shows(path, "status", "ATTACHED", "serverId", server)
	a.shows("/servers/"+server, "volumes", list(volume))
	a.shows("/servers/"+server+"/volume-attachments", "items.*.volumeId", list(volume))
	a.refuses(404, "not attached", "GET "+attachment(other, volume))

	a.ok("DELETE " + link)
	a.shows(path, "status", "DETACHING", "serverId", server)
	a.Advance(volumeTime)
	a.shows(path, "status", "AVAILABLE", "serverId", "")
	a.shows("/servers/"+server, "volumes", "")
}

func TestAttachRefusals(t *testing.T) {
	a := newAPI(t, sim.Options{BootTime: 2 * volumeTime})
	volume := a.volume()
	server := a.server(a.network(), `"bootVolume":{"size":10}`)
	a.refuses(409, "CREATING", "PUT "+attachment(server, volume))
	a.Advance(2 * volumeTime)
	a.refuses(400, "boot volume", "DELETE "+attachment(server, a.details(server).at("bootVolume.id")))
	for range 25 {
		a.ok("PUT " + attachment(server, a.volume()))
	}
	a.refuses(403, "maximum allowed number of disk devices", "PUT "+attachment(server, volume))
}

func TestDeletedServerReleasesItsVolumes(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime})
	server := a.server(a.network())
	marked, markedLater, snapshotted, attaching := a.volume(), a.volume(), a.volume(), a.volume()
	a.snapshot(snapshotted)
	const mark = `{"deleteOnTermination":true}`
	a.ok("PUT "+attachment(server, marked), mark)
	a.ok("PUT "+attachment(server, snapshotted), mark)
	a.ok("PUT " + attachment(server, markedLater))
	a.Advance(volumeTime)
	a.ok("PATCH "+attachment(server, markedLater), mark)
	a.ok("PUT " + attachment(server, attaching))
	a.ok("DELETE /servers/" + server)
	a.shows("/volumes", "items.*.id", list(snapshotted, attaching), "items.*.status", list("AVAILABLE", "AVAILABLE"))
	assert.Equal(t, "20", a.usage("gigabytes"))
}

func TestResizeVolume(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime, Quotas: map[sim.Quota]int{sim.QuotaGigabytes: 30}})
	volume := a.volume()
	path := "/volumes/" + volume
	resize := "POST " + path + "/resize"
	a.refuses(400, "larger", resize, `{"size":10}`)
	a.refuses(403, "Quota exceeded", resize, `{"size":31}`)
	a.ok(resize, `{"size":20}`)
	assert.Equal(t, volume, a.Calls()[len(a.Calls())-1].Resource)
	a.shows(path, "status", "RESIZING", "size", "10")
	assert.Equal(t, "20", a.usage("gigabytes"))
	a.refuses(409, "RESIZING", resize, `{"size":30}`)
	a.refuses(409, "RESIZING", "DELETE "+path)
	a.Advance(volumeTime)
	a.shows(path, "status", "AVAILABLE", "size", "20")

	// A volume that a test has left stuck can be deleted, and frees all that it had reserved.
	a.ok(resize, `{"size":30}`)
	p, err := a.AddProject(projectID, "eu01")
	require.NoError(t, err)
	p.Direct(func() { require.NoError(t, p.SetVolumeStatus(volume, "RESIZING")) })
	a.ok("DELETE " + path)
	a.Advance(volumeTime)
	assert.Equal(t, "0", a.usage("gigabytes"))
}

func TestSnapshotHoldsItsVolume(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime, Quotas: map[sim.Quota]int{sim.QuotaSnapshots: 1}})
	volume := a.create("/volumes", volumeBody(`"size":10`))
	body := `{"name":"s","volumeId":"` + volume + `"}`
	a.refuses(409, "CREATING", "POST /snapshots", body)
	a.Advance(volumeTime)
	snapshot := a.create("/snapshots", body)
	path := "/snapshots/" + snapshot
	a.shows(path, "status", "CREATING", "size", "10", "volumeId", volume, "availabilityZone", "eu01-1")
	a.refuses(400, "CREATING", "DELETE "+path)
	a.refuses(400, "CREATING", "POST /volumes", volumeBody(source("snapshot", snapshot)))
	a.refuses(409, "cannot be deleted yet", "DELETE /volumes/"+volume+"?cascade=true")
	a.refuses(413, "Quota exceeded", "POST /snapshots", body)
	a.Advance(volumeTime)
	assert.Contains(t, a.Dump(), "snapshot "+snapshot)

	a.refuses(409, "has snapshots", "DELETE /volumes/"+volume)
	a.ok("DELETE /volumes/" + volume + "?cascade=true")
	a.shows(path, "status", "DELETING")
	a.Advance(volumeTime)
	a.gone(path)
	assert.Equal(t, "0", a.usage("snapshots"))
}

func TestBackupOutlivesItsSources(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime, Quotas: map[sim.Quota]int{sim.QuotaBackupGigabytes: 15}})
	volume := a.volume()
	snapshot := a.snapshot(volume)
	backup := a.create("/backups", "{"+source("snapshot", snapshot)+"}")
	path := "/backups/" + backup
	a.shows(path, "status", "CREATING", "size", "10", "volumeId", volume, "snapshotId", snapshot)
	a.refuses(400, "BACKING-UP", "DELETE /snapshots/"+snapshot)
	a.refuses(400, "force", "DELETE "+path)
	a.refuses(413, "Quota exceeded", "POST /backups", "{"+source("volume", volume)+"}")
	a.Advance(volumeTime)

	a.ok("POST " + path + "/restore")
	a.shows("/volumes/"+volume, "status", "RESTORING-BACKUP")
	a.Advance(volumeTime)
	a.ok("DELETE /volumes/" + volume + "?cascade=true")
	a.Advance(volumeTime)
	a.shows(path, "status", "AVAILABLE")
	a.refuses(404, "volume", "POST "+path+"/restore")
	assert.Contains(t, a.Dump(), "backup "+backup)
	a.ok("DELETE " + path)
	a.Advance(volumeTime)
	assert.Equal(t, "0 0", a.usage("backups")+" "+a.usage("backupGigabytes"))

	a.ok("DELETE /backups/" + a.create("/backups", "{"+source("volume", a.volume())+"}") + "?force=true")
	a.shows("/volumes", "items.*.status", list("BACKING-UP"))
}

func TestVolumeInheritsFromItsSource(t *testing.T) {
	a := newAPI(t, sim.Options{})
	volume := a.volume(`"performanceClass":"fast"`, withKey)
	snapshot, backup := a.snapshot(volume), a.backup("volume", a.volume())
	for kind, id := range map[string]string{"volume": volume, "snapshot": snapshot} {
		a.shows("/volumes/"+a.create("/volumes", volumeBody(source(kind, id))),
			"size", "10", "performanceClass", "fast", "encrypted", "true", "encryptionParameters", "", "source.id", id)
	}
	a.refuses(400, "at least", "POST /volumes", volumeBody(source("backup", backup), `"size":9`))
	a.refuses(400, "availabilityZone", "POST /volumes", volumeBody(source("snapshot", snapshot), `"availabilityZone":"eu01-2"`))
	a.ok("POST /volumes", volumeBody(source("backup", backup), `"availabilityZone":"eu01-2"`))
	a.refuses(404, "snapshot", "POST /volumes", volumeBody(source("snapshot", backup)))
	a.ok("DELETE /snapshots/" + snapshot)
	a.refuses(404, "snapshot", "POST /volumes", volumeBody(source("snapshot", snapshot)))
	a.shows("/volumes/"+a.create("/volumes", volumeBody(source("snapshot", missingID))), "encrypted", "false")
}

func TestRestoreOfSnapshotKeepsClassAndKey(t *testing.T) {
	a := newAPI(t, sim.Options{})
	from := source("snapshot", a.snapshot(a.volume(`"performanceClass":"fast"`)))
	a.refuses(400, "performanceClass", "POST /volumes", volumeBody(from, `"performanceClass":"slow"`))
	a.refuses(400, "encryptionParameters", "POST /volumes", volumeBody(from, withKey))
	a.refuses(400, "encryptionParameters", "POST /volumes", volumeBody(from, `"encryptionParameters":{}`))
	a.ok("POST /volumes", volumeBody(from, `"performanceClass":"fast"`))
}

func TestRestoreOfBackupNeedsItsOwnKey(t *testing.T) {
	a := newAPI(t, sim.Options{})
	encrypted, plain := source("backup", a.backup("volume", a.volume(withKey))), source("backup", a.backup("volume", a.volume()))
	a.refuses(400, "encryptionParameters", "POST /volumes", volumeBody(encrypted))
	a.refuses(400, "kekKeyId", "POST /volumes", volumeBody(plain, `"encryptionParameters":{}`))
	a.shows("/volumes/"+a.volume(encrypted, withKey, `"performanceClass":"slow"`), "encrypted", "true", "performanceClass", "slow")
	a.shows("/volumes/"+a.volume(plain), "encrypted", "false")
}

// Users' tests may rely on these, so refusing them would need an option.
func TestClonesAndNewVolumesAreCheckedLeniently(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime})
	a.volume(`"encryptionParameters":{}`)
	volume := a.volume()
	a.ok("DELETE /volumes/" + volume)
	clone := a.volume(source("volume", volume), withKey, `"performanceClass":"slow"`)
	a.shows("/volumes/"+clone, "encrypted", "false", "performanceClass", "slow")
}

func TestTruthSeesStorageWrites(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime})
	p, err := a.AddProject(projectID, "eu01")
	require.NoError(t, err)
	server, volume := a.server(a.network()), a.volume()
	p.OnWrite(func(w sim.Write) { assert.NotEqual(t, w.Before, w.After, w.Call.Op) })
	a.backup("snapshot", a.snapshot(volume))
	for _, line := range []string{"PUT " + attachment(server, volume), "POST /volumes/" + volume + "/resize", "DELETE " + attachment(server, volume)} {
		a.ok(line, `{"size":20}`)
		a.Advance(volumeTime)
	}
}

func TestCopyStaysWhileAVolumeIsMadeFromIt(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime})
	volume := a.volume()
	for kind, id := range map[string]string{"snapshot": a.snapshot(volume), "backup": a.backup("volume", volume)} {
		path, body := "/"+kind+"s/"+id, volumeBody(source(kind, id))
		first, second := a.create("/volumes", body), a.create("/volumes", body)
		a.ok("DELETE /volumes/" + second)
		a.refuses(400, first, "DELETE "+path)
		if kind == "snapshot" {
			a.refuses(409, "cannot be deleted yet", "DELETE /volumes/"+volume+"?cascade=true")
		}
		a.Advance(volumeTime)

		// Neither a finished volume nor one that a test has left stuck reads the copy.
		stuck := a.create("/volumes", body)
		p, err := a.AddProject(projectID, "eu01")
		require.NoError(t, err)
		p.Direct(func() { require.NoError(t, p.SetVolumeStatus(stuck, "CREATING")) })
		a.ok("DELETE " + path)
	}
}
