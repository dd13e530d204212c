package stackit_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// withoutNICLists is a role that can see NICs only through their server.
var withoutNICLists = []fake.Op{
	fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs,
	fake.OpGetLoadBalancer, fake.OpListLoadBalancers, fake.OpUpdateTargetPool,
}

// bootTarget creates the server "a" on a NIC of its own, which is one of a pool's two targets.
func (w *world) bootTarget() (*stackit.Server, *stackit.NIC) {
	nic, _, err := w.client.EnsureNIC(w.ctx, stackit.NICSpec{Name: "a-nic", Identity: stackit.Labels{"nic": "a"}, NetworkID: w.network})
	require.NoError(w.t, err)
	w.SeedLoadBalancer(w.balancerSpec(stackit.Target{Name: "a", IP: nic.IPv4}, target("other", 1)))
	spec := w.spec("a")
	spec.NetworkID, spec.NICIDs, spec.Labels = "", []string{nic.ID}, cluster
	return w.ensure(spec, stackit.Created), nic
}

func TestEveryDecisionSeesTheNICThatAServerDoesNotShow(t *testing.T) {
	restart := func(w *world) { w.reconfigure(func(*stackit.Config) {}) }
	for situation, c := range map[string]struct {
		opts fake.Options
		then func(*world)
	}{
		"booting":           {booting, restart},
		"booting, unlisted": {fake.Options{BootTime: time.Minute, ListLag: time.Minute}, func(*world) {}},
		"failed":            {fake.Options{ZoneCapacity: map[string]int{"eu01-m": 0}}, restart},
		"not filled in": {fake.Options{}, func(w *world) {
			w.AllowOnly(append(slices.Clone(withoutNICLists), fake.OpListNetworks)...)
			w.rewriteReplies(func(req *http.Request, body string) string {
				if strings.HasSuffix(req.URL.Path, "/nics") {
					return body
				}
				return regexp.MustCompile(`"ipv4":"[^"]*",`).ReplaceAllString(body, "")
			})
		}},
	} {
		servers := []stackit.ResourceKind{stackit.KindServer}
		simulateEach(t, c.opts, map[string]func(*world, *stackit.Server, *stackit.NIC){
			situation + "/teardown": func(w *world, s *stackit.Server, _ *stackit.NIC) {
				require.NoError(w.t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: s.ID, Pools: []stackit.PoolRef{pool}}))
				assert.Equal(w.t, []stackit.Target{target("other", 1)}, w.targets())
			},
			situation + "/audit": func(w *world, _ *stackit.Server, _ *stackit.NIC) {
				stale, err := w.client.AuditTargets(w.ctx, pool, cluster)
				require.NoError(w.t, err)
				assert.Equal(w.t, []stackit.Target{target("other", 1)}, stale)
			},
			situation + "/sweep": func(w *world, _ *stackit.Server, nic *stackit.NIC) {
				for kept, spared := range map[string]bool{"lb": true, nic.ID: true, nic.Name: true, absentID: false} {
					plan, err := w.client.PlanSweep(w.ctx, stackit.SweepSpec{Labels: cluster, Kinds: servers, Keep: []string{kept}})
					require.NoError(w.t, err)
					assert.Equal(w.t, spared, slices.Contains(names(plan.Spare), "a"), "keeping %s:\n%s", kept, plan)
				}
			},
		}, func(_ *testing.T, w *world, check func(*world, *stackit.Server, *stackit.NIC)) {
			server, nic := w.bootTarget()
			c.then(w)
			check(w, server, nic)
		})
	}
}

func TestANarrowRoleCannotTellUntilTheServerShowsItsNICs(t *testing.T) {
	for _, c := range []struct {
		boot    time.Duration
		targets int
	}{{time.Minute, 1}, {time.Hour, 2}} {
		simulate(t, fake.Options{BootTime: c.boot}, func(t *testing.T, w *world) {
			server, nic := w.bootTarget()
			w.AllowOnly(withoutNICLists...)
			assert.ErrorIs(t, errOf(w.client.AuditTargets(w.ctx, pool, cluster)), stackit.ErrNotReady)
			plan, err := w.client.PlanSweep(w.ctx, stackit.SweepSpec{Labels: cluster, Kinds: []stackit.ResourceKind{stackit.KindServer}, Keep: []string{nic.ID}})
			require.NoError(t, err)
			assert.Empty(t, plan.Delete)

			assert.Less(t, elapsed(func() {
				require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID, Pools: []stackit.PoolRef{pool}}))
			}), 6*time.Minute)
			assert.Len(t, w.targets(), c.targets)
		})
	}
}

func TestAuditReportsNothingWhileACreateMayAppear(t *testing.T) {
	simulate(t, lagging, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.loseCreate(w.spec("a"))
		assert.ErrorIs(t, errOf(w.client.AuditTargets(w.ctx, pool, identity("a"))), stackit.ErrOutcomeUnknown)
	})
}
