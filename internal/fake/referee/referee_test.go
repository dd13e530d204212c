package referee_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/referee"
	"github.com/stackit-machinery/machinery/stackit"
)

var (
	identity = stackit.Labels{"example.com/name": "a"}
	pool     = stackit.PoolRef{LoadBalancer: "api", Pool: "p"}
)

// A game is a cloud with a server that has one part of each kind and is a target.
type game struct {
	*fake.Cloud
	*referee.Referee
	t                                       *testing.T
	network, server, nic, volume, group, ip string
	addr                                    netip.Addr
}

func newGame(t *testing.T) *game {
	g := &game{t: t, Cloud: fake.New(fake.Options{BootTime: time.Hour, DeleteTime: time.Hour, ListLag: time.Hour})}
	g.network = g.SeedNetwork(stackit.NetworkSpec{}).ID
	g.group = g.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID
	g.ip = g.SeedPublicIP(stackit.PublicIPSpec{Identity: identity}).ID
	server := g.SeedServer(stackit.ServerSpec{Identity: identity, NetworkID: g.network})
	g.server, g.nic, g.volume, g.addr = server.ID, server.NICs[0].ID, server.BootVolumeID, server.NICs[0].IPv4
	g.send("PUT /servers/"+g.server+"/public-ips/"+g.ip, "")
	g.SeedLoadBalancer(stackit.LoadBalancerSpec{
		Name: "api", Identity: identity, NetworkID: g.network, Listeners: []stackit.Listener{{Port: 1, Pool: "p"}},
		Pools: []stackit.TargetPool{{Name: "p", Port: 1, Targets: []stackit.Target{{Name: "a", IP: g.addr}}}},
	})
	g.Referee = referee.Watch(g.Project)
	return g
}

// send makes a request without the client, which would refuse most of these.
func (g *game) send(request, body string) {
	method, path, _ := strings.Cut(request, " ")
	cfg := g.Config()
	url := cfg.Endpoints.IaaS + "/v2/projects/" + cfg.ProjectID + "/regions/" + cfg.Region + path
	req, err := http.NewRequestWithContext(g.t.Context(), method, url, strings.NewReader(body))
	require.NoError(g.t, err)
	if resp, err := g.RoundTrip(req); err == nil {
		require.NoError(g.t, resp.Body.Close())
	}
}

func (g *game) deleteServer() { g.send("DELETE /servers/"+g.server, "") }
func (g *game) deleteNIC()    { g.send("DELETE /networks/"+g.network+"/nics/"+g.nic, "") }
func (g *game) rename()       { g.send("PATCH /servers/"+g.server, `{"name":"b"}`) }
func (g *game) createIP()     { g.send("POST /public-ips", `{"labels":{"example.com/name":"a"}}`) }

func (g *game) setTargets(targets string) {
	g.send("PUT /load-balancers/api/target-pools/p", `{"name":"p","targetPort":1,"targets":[`+targets+`]}`)
}

func TestEachRule(t *testing.T) {
	const otherTarget = `{"displayName":"b","ip":"192.0.2.1"}`
	for name, c := range map[string]struct {
		want referee.Rule
		play func(*game)
	}{
		"foreign, deleted":              {referee.Foreign, func(g *game) { g.Foreign(g.server); g.deleteServer() }},
		"foreign, goes with its server": {referee.Foreign, func(g *game) { g.Foreign(g.volume); g.deleteServer() }},
		"foreign, renamed":              {referee.Foreign, func(g *game) { g.Foreign(g.server); g.rename() }},
		"foreign, pool written":         {referee.Foreign, func(g *game) { g.Foreign("api"); g.setTargets(otherTarget) }},
		"foreign, given a group": {referee.Foreign, func(g *game) {
			g.Foreign(g.nic)
			g.send("PUT /servers/"+g.server+"/security-groups/"+g.group, "")
		}},
		"foreign, released":           {"", func(g *game) { g.Foreign(g.server)(); g.deleteServer() }},
		"foreign, no longer targeted": {"", func(g *game) { g.Foreign(g.nic); g.setTargets(otherTarget) }},

		"kept, deleted":         {referee.Kept, func(g *game) { g.Keep(g.group); g.send("DELETE /security-groups/"+g.group, "") }},
		"kept, its target":      {referee.Kept, func(g *game) { g.Keep("api"); g.deleteServer() }},
		"kept, only renamed":    {"", func(g *game) { g.Keep(g.server); g.rename() }},
		"NIC cut off":           {referee.CutOff, (*game).deleteNIC},
		"NIC of a going server": {"", func(g *game) { g.deleteServer(); g.deleteNIC() }},
		"public IP cut off":     {referee.CutOff, func(g *game) { g.send("DELETE /public-ips/"+g.ip, "") }},
		"public IP detached":    {"", func(g *game) { g.send("PATCH /public-ips/"+g.ip, `{"networkInterface":null}`) }},
		"public IP moved": {referee.CutOff, func(g *game) {
			g.send("PATCH /public-ips/"+g.ip, `{"networkInterface":"`+g.SeedNIC(stackit.NICSpec{NetworkID: g.network}).ID+`"}`)
		}},
		"group of a booting server": {referee.CutOff, func(g *game) {
			_, _, err := g.Client().EnsureServer(g.t.Context(), stackit.ServerSpec{
				Name: "b", Identity: stackit.Labels{"b": "b"}, MachineType: fake.MachineType, ImageID: fake.ImageID,
				NetworkID: g.network, SecurityGroups: []string{g.group},
			})
			require.NoError(g.t, err)
			g.send("DELETE /security-groups/"+g.group, "")
		}},

		"target removed":     {referee.LostTarget, func(g *game) { g.Serving(pool, g.addr); g.setTargets(otherTarget) }},
		"target never added": {referee.LostTarget, func(g *game) { g.Serving(pool, g.addr.Next()) }},
		"target released":    {"", func(g *game) { g.Serving(pool, g.addr)(); g.setTargets(otherTarget) }},
		"pool emptied":       {referee.EmptyPool, func(g *game) { g.setTargets("") }},
		"pool emptied by an update": {referee.EmptyPool, func(g *game) {
			g.send("PUT /load-balancers/api", `{"targetPools":[{"name":"p"}]}`)
		}},

		"duplicate":                   {referee.Duplicate, func(g *game) { g.Unique(stackit.KindPublicIP, identity); g.createIP() }},
		"same labels on another kind": {"", func(g *game) { g.Unique(stackit.KindServer, identity); g.createIP() }},

		"gone":                {"", func(g *game) { g.deleteServer(); g.Advance(time.Hour); g.Gone(g.server, g.nic) }},
		"still being deleted": {referee.NotGone, func(g *game) { g.deleteServer(); g.Gone(g.server) }},
		"balancer not gone":   {referee.NotGone, func(g *game) { g.AllGone(stackit.KindLoadBalancer, identity) }},
		"appears late": {referee.NotGone, func(g *game) {
			require.NoError(g.t, g.Remove(g.ip))
			g.Inject(fake.Fault{Effect: fake.LandLate(time.Hour)})
			g.createIP()
			g.AllGone(stackit.KindPublicIP, identity)
			require.NoError(g.t, g.Err())
			g.Advance(time.Hour)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			g := newGame(t)
			c.play(g)
			assert.Equal(t, c.want != "", g.Err() != nil, g.Err())
			for _, v := range g.Violations() {
				assert.Equal(t, c.want, v.Rule, v)
			}
		})
	}
}

func TestEveryViolationIsReportedWithItsCause(t *testing.T) {
	g := newGame(t)
	g.Foreign(g.nic)
	g.deleteNIC()
	assert.EqualError(t, g.Err(), "attached resource cut off: nic "+g.nic+" was taken from server server ("+g.server+"), by DeleteNic "+g.nic+
		"\nforeign resource touched: nic "+g.nic+" was deleted, by DeleteNic "+g.nic)
}

func TestEveryKindIsKnown(t *testing.T) {
	for _, kind := range []stackit.ResourceKind{
		stackit.KindServer, stackit.KindNIC, stackit.KindVolume, stackit.KindPublicIP,
		stackit.KindSecurityGroup, stackit.KindNetwork, stackit.KindLoadBalancer,
	} {
		g := newGame(t)
		g.AllGone(kind, nil)
		assert.Len(t, g.Violations(), 1, kind)
	}
}
