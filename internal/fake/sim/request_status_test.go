package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func (a answer) requestPath() string { return "/requests/" + a.header.Get("X-Request-Id") }

// progressOf returns the type, action and status of the request that got this answer.
func (a api) progressOf(write answer) string {
	a.t.Helper()
	got := a.ok("GET " + write.requestPath())
	return got.at("requestType") + " " + got.at("requestAction") + " " + got.at("status")
}

func TestRequestStatusFollowsTheResource(t *testing.T) {
	a := newAPI(t, slow)
	create := a.ok("POST /servers", serverBody(a.network()))
	path := "/servers/" + create.at("id")
	assert.Equal(t, list(create.at("id")), a.ok("GET "+create.requestPath()).at("resources.*.id"))
	assert.Equal(t, "SERVER UPDATE UPDATED", a.progressOf(a.ok("PATCH "+path, `{}`)))
	a.Advance(55 * time.Minute) // past the first of the boot's two steps
	assert.Equal(t, "SERVER CREATE CREATING", a.progressOf(create))
	a.Advance(time.Hour)

	stop := a.ok("POST " + path + "/stop")
	assert.Equal(t, "SERVER UPDATE UPDATING", a.progressOf(stop))
	first, repeat := a.ok("DELETE "+path), a.ok("DELETE "+path)
	assert.Equal(t, "SERVER DELETE DELETING", a.progressOf(repeat))
	a.Advance(time.Hour)
	assert.Equal(t, "SERVER CREATE CREATED", a.progressOf(create))
	assert.Equal(t, "SERVER UPDATE FAILED", a.progressOf(stop))
	assert.Equal(t, "SERVER DELETE DELETED", a.progressOf(first))
	assert.Equal(t, "SERVER DELETE DELETED", a.progressOf(repeat))
}

func TestRequestStatusReportsFailure(t *testing.T) {
	a := newAPI(t, sim.Options{ZoneCapacity: map[string]int{"eu01-1": 0}})
	net := a.network()
	assert.Equal(t, "SERVER CREATE FAILED", a.progressOf(a.ok("POST /servers", serverBody(net, `"availabilityZone":"eu01-1"`))))
	assert.Equal(t, "NIC CREATE FAILED", a.progressOf(a.do("POST /networks/"+missingID+"/nics", `{}`)))

	_, err := a.Inject(sim.Fault{Effect: sim.Effect{Kind: sim.FailDelete}})
	require.NoError(t, err)
	assert.Equal(t, "SERVER DELETE FAILED", a.progressOf(a.ok("DELETE /servers/"+a.server(net))))
}

func TestCascadeDeleteAndSnapshotDeleteEndSeparately(t *testing.T) {
	a := newAPI(t, sim.Options{VolumeTime: volumeTime})
	volume := a.volume()
	one, two := a.snapshot(volume), a.snapshot(volume)
	_, err := a.Inject(sim.Fault{Effect: sim.Effect{Kind: sim.FailDelete}})
	require.NoError(t, err)
	before := a.ok("DELETE /snapshots/" + one)
	cascade := a.ok("DELETE /volumes/" + volume + "?cascade=true")
	after := a.ok("DELETE /snapshots/" + two)
	assert.Equal(t, "SNAPSHOT DELETE DELETING", a.progressOf(after))
	a.Advance(volumeTime)
	assert.Equal(t, "SNAPSHOT DELETE DELETED", a.progressOf(before))
	assert.Equal(t, "VOLUME DELETE FAILED", a.progressOf(cascade))
	assert.Equal(t, "SNAPSHOT DELETE DELETED", a.progressOf(after))
}

func TestOnlyAProjectsLatestWritesHaveAStatus(t *testing.T) {
	a := newAPI(t, sim.Options{})
	a.refuses(400, "invalid request id", "GET /requests/"+missingID)
	a.gone(a.ok("GET /servers").requestPath())

	oldest := a.ok("POST /public-ips", `{}`)
	_, err := a.AddProject(missingID, "eu01")
	require.NoError(t, err)
	a.gone("/v2/projects/" + missingID + "/regions/eu01" + oldest.requestPath())

	for range 4095 {
		a.ok("PATCH /public-ips/"+oldest.at("id"), `{}`)
	}
	assert.Equal(t, "PROJECT CREATE CREATED", a.progressOf(oldest))
	a.network()
	a.gone(oldest.requestPath())
}
