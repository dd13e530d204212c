package sim_test

import (
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

func failWith(status int) sim.Effect { return sim.Effect{Kind: sim.APIError, Status: status} }

func (a api) inject(f sim.Fault) (remove func()) {
	a.t.Helper()
	remove, err := a.Inject(f)
	require.NoError(a.t, err)
	return remove
}

func (a api) statuses(n int, line string) []int {
	statuses := make([]int, n)
	for i := range statuses {
		statuses[i] = a.do(line).status
	}
	return statuses
}

func TestRulesSkipCountAndTakeTurns(t *testing.T) {
	a := newAPI(t, sim.Options{})
	a.inject(sim.Fault{Op: "ListServers", Skip: 1, Count: 2, Effect: failWith(500)})
	remove := a.inject(sim.Fault{Op: "ListServers", Skip: 2, Effect: failWith(503)})
	a.ok("GET /networks")
	assert.Equal(t, []int{200, 500, 500, 200, 503, 503}, a.statuses(6, "GET /servers"))
	remove()
	a.ok("GET /servers")
}

func TestRulesMatchByResourceAndByWrite(t *testing.T) {
	a := newAPI(t, sim.Options{})
	net := a.network()
	hit, spared := a.server(net), a.server(net)
	a.inject(sim.Fault{Resource: hit, WritesOnly: true, Effect: failWith(500)})
	a.inject(sim.Fault{Resource: "doomed", Effect: failWith(500)})

	a.ok("GET /servers/" + hit)
	a.refuses(500, "Internal Server Error", "DELETE /servers/"+hit)
	a.ok("DELETE /servers/" + spared)
	a.refuses(500, `"msg"`, "POST /servers", serverBody(net, `"name":"doomed"`))
	a.refuses(500, `"code":13`, "GET /load-balancers/doomed")
	a.server(net)
}

func TestProbabilityFollowsTheSeed(t *testing.T) {
	run := func(seed uint64) string {
		a := newAPI(t, sim.Options{Seed: seed})
		a.inject(sim.Fault{Probability: 0.25, Effect: failWith(500)})
		return encode(a.statuses(400, "GET /servers"))
	}
	first := run(1)
	assert.InDelta(t, 100, strings.Count(first, "500"), 30)
	assert.Equal(t, first, run(1))
	assert.NotEqual(t, first, run(2))
}

func TestDelaysAddUpAroundTheCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAPI(t, sim.Options{})
		delay := sim.Effect{Kind: sim.Delay, Duration: time.Minute}
		a.inject(sim.Fault{Effect: delay})
		a.inject(sim.Fault{Effect: delay})
		a.inject(sim.Fault{Effect: delay, AfterCommit: true})
		start := time.Now()
		assert.Equal(t, "2000-01-01T00:02:00Z", a.ok("POST /networks", `{"name":"net"}`).at("createdAt"))
		assert.Equal(t, 3*time.Minute, time.Since(start))
	})
}

func TestRetryAfterIsOptionalAndRoundedUp(t *testing.T) {
	a := newAPI(t, sim.Options{})
	for d, want := range map[time.Duration]string{0: "", 1500 * time.Millisecond: "2", 3 * time.Second: "3"} {
		a.inject(sim.Fault{Count: 1, Effect: sim.Effect{Kind: sim.RateLimit, Duration: d}})
		assert.Equal(t, want, a.do("GET /servers").header.Get("Retry-After"))
	}
}

func TestCutOffReadGivesHalfOfTheTrueReply(t *testing.T) {
	a := newAPI(t, sim.Options{})
	a.inject(sim.Fault{Effect: sim.Effect{Kind: sim.CutOff}})
	got, err := send(a, a.request("GET /servers", ""))
	assert.ErrorIs(t, err, io.ErrUnexpectedEOF)
	assert.Equal(t, `{"item`, got.body)
}
