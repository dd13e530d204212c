package sim_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// keyPairBody has a key whose data is "abc", for which RFC 1321 gives the MD5.
func keyPairBody(name string) string {
	return `{"name":"` + name + `","publicKey":"ssh-ed25519 YWJj me@host (laptop)","labels":{"a":"1"}}`
}

func TestKeyPairs(t *testing.T) {
	a := newAPI(t, sim.Options{Catalogue: sim.Catalogue{KeyPairs: []string{}}})
	network := a.network()
	a.refuses(404, "resource not found: keypair", "POST /servers", serverBody(network, `"keypairName":"key"`))
	assert.Equal(t, "90:01:50:98:3c:d2:4f:b0:d6:96:3f:7d:28:e1:7f:72", a.ok("POST /v2/keypairs", keyPairBody("key")).at("fingerprint"))
	assert.Equal(t, "key", a.Calls()[len(a.Calls())-1].Resource)
	a.server(network, `"keypairName":"key"`)
	a.refuses(409, "already exists", "POST /v2/keypairs", keyPairBody("key"))
	a.refuses(400, "not a valid keypair name", "POST /v2/keypairs", keyPairBody("a b"))
	a.refuses(400, "publicKey", "POST /v2/keypairs", `{"publicKey":"text"}`)
	assert.Equal(t, "me@hostlaptop", a.ok("POST /v2/keypairs", keyPairBody("")).at("name"))
	assert.Equal(t, "900150983cd24fb0d6963f7d28e17f72", a.ok("POST /v2/keypairs", `{"publicKey":"ssh-rsa YWJj"}`).at("name"))

	assert.JSONEq(t, `{"b":"2"}`, a.ok("PATCH /v2/keypairs/key", `{"labels":{"a":null,"b":"2"}}`).at("labels"))
	assert.Equal(t, list("key"), a.ok("GET /v2/keypairs?label_selector=b%3D2").at("items.*.name"))
	assert.Contains(t, a.Dump(), "keypair key ")
	a.ok("DELETE /v2/keypairs/key")
	a.gone("/v2/keypairs/key")
	a.refuses(404, "keypair", "DELETE /v2/keypairs/key")
	a.Reset()
	assert.Equal(t, "0", a.ok("GET /v2/keypairs").at("items.#"))
}
