package sim_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// slow is a cloud in which a server's transitions last until it is advanced by an hour.
var slow = sim.Options{BootTime: time.Hour, DeleteTime: time.Hour}

func TestPowerActions(t *testing.T) {
	a := newAPI(t, slow)
	id := a.server(a.network())
	path := "/servers/" + id
	a.refuses(409, "while it is CREATING", "POST "+path+"/stop")
	a.Advance(time.Hour)
	for _, step := range []struct{ action, during, after, power, refused string }{
		{"stop", "STOPPING", "INACTIVE", "STOPPED", "reboot"},
		{"start", "STARTING", "ACTIVE", "RUNNING", "start"},
		{"reboot", "REBOOTING", "ACTIVE", "RUNNING", "start"},
		{"stop", "STOPPING", "INACTIVE", "STOPPED", "stop"},
		{"reboot?action=hard", "REBOOTING", "ACTIVE", "RUNNING", "start"},
		{"deallocate", "DEALLOCATING", "DEALLOCATED", "STOPPED", "reboot?action=hard"},
		{"start", "STARTING", "ACTIVE", "RUNNING", "start"},
	} {
		a.ok("POST " + path + "/" + step.action)
		assert.Equal(t, step.during, a.details(id).at("status"))
		a.refuses(409, "while it is "+step.during, "POST "+path+"/deallocate")
		a.Advance(time.Hour)
		got := a.details(id)
		assert.Equal(t, list(step.after, step.power, "1"), list(got.at("status"), got.at("powerStatus"), got.at("nics.#")))
		a.refuses(409, "while it is "+step.after, "POST "+path+"/"+step.refused)
	}
	a.refuses(400, "soft or hard", "POST "+path+"/reboot?action=firm")
	a.refuses(404, "not found", "POST /servers/"+missingID+"/stop")

	a.ok("POST " + path + "/stop")
	assert.Equal(t, id, a.Calls()[len(a.Calls())-1].Resource)
	a.ok("DELETE " + path)
	a.Advance(time.Hour)
	a.gone(path)
}

func TestDeallocatedServerLosesItsHost(t *testing.T) {
	a := newAPI(t, sim.Options{ZoneCapacity: map[string]int{"eu01-m": 1}})
	net := a.network()
	first := a.server(net)
	a.ok("POST /servers/" + first + "/deallocate")
	assert.Equal(t, "ACTIVE", a.details(a.server(net)).at("status"))

	a.ok("POST /servers/" + first + "/start")
	assert.Contains(t, a.details(first).at("errorMessage"), "No valid host")
	a.ok("DELETE /servers/" + first)
	assert.Equal(t, "ERROR", a.details(a.server(net)).at("status"), "the host was freed twice")
}

func TestServerStoppedDuringItsBootGetsItsNICAtStart(t *testing.T) {
	a := newAPI(t, slow)
	id := a.server(a.network())
	p, err := a.AddProject(projectID, "eu01")
	require.NoError(t, err)
	p.Direct(func() { require.NoError(t, p.SetServerStatus(id, "INACTIVE", "")) })
	a.ok("POST /servers/" + id + "/start")
	a.Advance(time.Hour)
	assert.Equal(t, "1", a.details(id).at("nics.#"))
}

func TestServerResize(t *testing.T) {
	a := newAPI(t, sim.Options{Quotas: map[sim.Quota]int{sim.QuotaVCPU: 4}, Catalogue: sim.Catalogue{MachineTypes: []string{"c2i.2", "c2i.4", "c2i.8"}}})
	id := a.server(a.network())
	resize := "POST /servers/" + id + "/resize"
	a.refuses(400, "not a valid name", resize, `{}`)
	a.refuses(400, "machine type is not valid", resize, `{"machineType":"c2i.3"}`)
	a.refuses(400, "already has", resize, `{"machineType":"c2i.2"}`)
	a.refuses(403, "Quota exceeded", resize, `{"machineType":"c2i.8"}`)

	a.ok(resize, `{"machineType":"c2i.4"}`)
	assert.Equal(t, "RESIZING", a.details(id).at("status"))
	assert.Equal(t, "ACTIVE", a.details(id).at("status"))
	assert.Equal(t, "4", a.ok("GET /quotas").at("quotas.vcpu.usage"))

	a.ok("POST /servers/" + id + "/stop")
	a.ok(resize, `{"machineType":"c2i.2"}`)
	assert.Equal(t, "c2i.2", a.details(id).at("machineType"))
	assert.Equal(t, "INACTIVE", a.details(id).at("status"))
	a.ok("DELETE /servers/" + id)
	assert.Equal(t, "0", a.ok("GET /quotas").at("quotas.vcpu.usage"))
}
