package sim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func inAffinityGroup(id string) string { return `"affinityGroup":"` + id + `"` }

func TestAffinityGroupMembers(t *testing.T) {
	a := newAPI(t, sim.Options{})
	a.refuses(400, "policy", "POST /affinity-groups", `{"name":"g","policy":"near"}`)
	a.refuses(400, "name", "POST /affinity-groups", `{"policy":"soft-affinity"}`)
	net, group := a.network(), a.create("/affinity-groups", `{"name":"g","policy":"hard-anti-affinity"}`)
	path := "/affinity-groups/" + group
	one, two := a.server(net, inAffinityGroup(group)), a.server(net, inAffinityGroup(group))
	assert.Equal(t, missingID, a.details(a.server(net, inAffinityGroup(missingID))).at("affinityGroup"))
	assert.Equal(t, list(one, two), a.ok("GET "+path).at("members"))

	a.ok("DELETE /servers/" + one)
	assert.Equal(t, list(two), a.ok("GET /affinity-groups").at("items.0.members"))

	a.ok("DELETE " + path)
	a.gone(path)
	assert.Empty(t, a.details(two).at("affinityGroup"))
	a.refuses(404, "affinity group", "POST /servers", serverBody(net, inAffinityGroup(group)))
}

func TestOnlyHardAffinityKeepsToOneZone(t *testing.T) {
	for policy, want := range map[string]string{"hard-affinity": "ERROR", "soft-affinity": "ACTIVE"} {
		a := newAPI(t, sim.Options{})
		net, group := a.network(), inAffinityGroup(a.create("/affinity-groups", `{"name":"g","policy":"`+policy+`"}`))
		statusIn := func(zone string) string {
			return a.details(a.server(net, group, `"availabilityZone":"`+zone+`"`)).at("status")
		}
		assert.Equal(t, list("ACTIVE", want, "ACTIVE"), list(statusIn("eu01-1"), statusIn("eu01-2"), statusIn("eu01-1")), policy)
	}
}
