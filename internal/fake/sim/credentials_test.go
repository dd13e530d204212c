package sim_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

const credentialsBody = `{"displayName":"lb","username":"user","password":"hunter2"}` //nolint:gosec // made up

func (a api) credentials() string {
	a.t.Helper()
	return a.ok("POST /credentials", credentialsBody).at("credential.credentialsRef")
}

func observedWith(signal, ref string) string {
	return fmt.Sprintf(`"options":{"ephemeralAddress":true,"observability":{%q:{"credentialsRef":%q,"pushUrl":"https://push.invalid"}}}`, signal, ref)
}

func TestCredentials(t *testing.T) {
	a := newAPI(t, sim.Options{Quotas: map[sim.Quota]int{sim.QuotaCredentials: 1}})
	assert.JSONEq(t, `{}`, a.ok("GET /credentials").body)
	a.refuses(400, "displayName", "POST /credentials", `{"displayName":"A"}`)
	ref := a.credentials()
	path := "/credentials/" + ref
	a.refuses(429, "maximum number of credentials", "POST /credentials", credentialsBody)
	assert.Equal(t, "1", a.ok("GET /quota").at("usedCredentials"))

	shown := fmt.Sprint(a.ok("PUT "+path, credentialsBody), a.ok("GET "+path), a.ok("GET /credentials"), a.Calls(), a.Dump())
	assert.NotContains(t, shown, "hunter2")
	assert.Contains(t, a.Dump(), ref)
	a.ok("PUT "+path, `{"displayName":"lb","username":"other","password":"x"}`)
	assert.Equal(t, "other", a.ok("GET "+path).at("credential.username"))

	network := a.network()
	for _, signal := range []string{"metrics", "logs"} {
		a.ok("POST /load-balancers", balancerBody(network, observedWith(signal, ref)))
		a.refuses(400, "in use by load balancer lb", "DELETE "+path)
		a.ok("DELETE " + balancerPath)
	}
	a.ok("DELETE " + path)
	a.ok("DELETE " + path)
	a.gone(path)
	a.ok("POST /load-balancers", balancerBody(network, observedWith("metrics", ref)))
}

func TestCredentialsEnableTheBalancerService(t *testing.T) {
	a := newAPI(t, sim.Options{LoadBalancerServiceOnDemand: true})
	a.refuses(403, "Service not enabled", "GET /credentials")
	a.ok("GET /credentials/" + a.credentials())
}
