package sim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func TestServerHasOneServiceAccount(t *testing.T) {
	const first, second = "a@sa.example.com", "b@sa.example.com"
	a := newAPI(t, sim.Options{})
	id := a.server(a.network(), `"serviceAccountMails":`+list(first))
	path := " /servers/" + id + "/service-accounts"
	assert.Equal(t, list(first), a.ok("GET"+path).at("items"))
	assert.Equal(t, list(first), a.ok("PUT"+path+"/"+first).at("items"))
	a.refuses(409, "already has", "PUT"+path+"/"+second)
	a.refuses(404, "service account", "DELETE"+path+"/"+second)
	a.refuses(400, "mail address", "PUT"+path+"/robot")

	assert.Equal(t, "[]", a.ok("DELETE"+path+"/"+first).at("items"))
	a.ok("PUT" + path + "/" + second)
	assert.Equal(t, list(second), a.details(id).at("serviceAccountMails"))
}
