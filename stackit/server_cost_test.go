package stackit_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// countPaths returns how many calls of an operation have, or lack, some text in their path.
func (w *world) countPaths(op fake.Op, text string, has bool) int {
	return len(slices.DeleteFunc(w.Calls(op), func(c fake.Call) bool { return strings.Contains(c.Path, text) != has }))
}

func (w *world) seedStrangers(n int) {
	for i := range n {
		w.SeedServer(stackit.ServerSpec{Name: fmt.Sprint("stranger", i), NetworkID: w.network})
	}
}

func TestGetServerWithoutNICsFetchesNoUserData(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		want := w.SeedServer(w.spec("a"))
		got, err := w.client.GetServerWithoutNICs(w.ctx, want.ID)
		require.NoError(t, err)
		want.NICs = nil
		assert.Equal(t, want, got)
		assert.Equal(t, 1, w.countPaths(fake.OpGetServer, "details", false))
		assert.ErrorIs(t, errOf(w.client.GetServerWithoutNICs(w.ctx, absentID)), stackit.ErrServerNotFound)
	})
}

func TestACrowdedProjectIsListedOnce(t *testing.T) {
	for name, c := range map[string]struct{ classes, maxRequests int }{
		"two classes are listed apart": {2, 4 * 20},
		"with no label shared, by ID":  {20, 20 * 20},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, fake.Options{DeleteTime: time.Minute, Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
				w.seedStrangers(2000)
				concurrently(20, func(i int) {
					spec := w.spec(fmt.Sprint("m", i))
					spec.Labels = stackit.Labels{"class": fmt.Sprint(i % c.classes)}
					assert.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: w.SeedServer(spec).ID}))
				})
				assert.Equal(t, 1, w.countPaths(fake.OpListServers, "label_selector", false))
				assert.Len(t, w.Calls(fake.OpGetVolume), 20, "one read of each boot volume")
				assert.LessOrEqual(t, len(w.Calls())-20, c.maxRequests+20)
			})
		})
	}
}

func TestLookupsStopListingACrowdedProjectForAWhile(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		w.seedStrangers(2000)
		for _, step := range []struct {
			pause time.Duration
			lists int
		}{{0, 1}, {time.Minute, 1}, {time.Hour, 2}} {
			time.Sleep(step.pause)
			concurrently(20, func(i int) {
				time.Sleep(time.Duration(i) * time.Millisecond)
				assert.ErrorIs(t, errOf(w.client.FindServer(w.ctx, identity(fmt.Sprint("m", i)))), stackit.ErrServerNotFound)
			})
			assert.Equal(t, step.lists, w.countPaths(fake.OpListServers, "label_selector", false))
		}
	})
}

func TestTeardownsShareTheirListsAndStillNoticeAnIgnoredDelete(t *testing.T) {
	simulate(t, fake.Options{DeleteTime: 16 * time.Second, VolumeTime: 5 * time.Second, Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		var machines []fake.MigratedMachine
		for i := range 100 {
			machines = append(machines, w.SeedMigratedMachine(fmt.Sprint("m", i), w.network))
		}
		for _, op := range []fake.Op{fake.OpDeleteNic, fake.OpDeleteVolume} {
			w.Inject(fake.Fault{Op: op, Skip: 50, Count: 1, Effect: fake.APIError(http.StatusNotFound, "")})
		}
		concurrently(len(machines), func(i int) {
			time.Sleep(time.Duration(i) * time.Millisecond)
			server := machines[i].Server
			assert.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{
				ServerID: server.ID, Name: server.Name, Identity: identity(server.Name), NetworkID: w.network, Migrated: true,
			}))
		})
		assert.Empty(t, w.Volumes())
		assert.False(t, slices.ContainsFunc(w.NICs(), func(nic *stackit.NIC) bool { return strings.HasPrefix(nic.Name, "m") && nic.Name != "metadata" }))
		// Alone, each teardown lists each kind at least once.
		for _, op := range []fake.Op{fake.OpListNics, fake.OpListVolumes} {
			assert.LessOrEqual(t, len(w.Calls(op)), len(machines)/5, op)
		}
		assert.Zero(t, w.countPaths(fake.OpGetServer, "details", true))
	})
}

func TestATeardownFindsItsTargetsInARoleThatCannotListNICs(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		servers := w.seedFleet(2)
		targets := []stackit.Target{{Name: "a", IP: servers[0].NICs[0].IPv4}, {Name: "b", IP: servers[1].NICs[0].IPv4}}
		w.SeedLoadBalancer(stackit.LoadBalancerSpec{
			Name: "lb", NetworkID: w.network, Listeners: []stackit.Listener{{Port: 443, Pool: "api"}},
			Pools: []stackit.TargetPool{{Name: "api", Port: 443, Targets: targets}},
		})
		w.AllowOnly(fake.OpGetServer, fake.OpDeleteServer, fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: servers[0].ID, Pools: []stackit.PoolRef{{LoadBalancer: "lb", Pool: "api"}}}))
		assert.Equal(t, targets[1:], w.LoadBalancers()[0].Pools[0].Targets)
	})
}

func TestProvisionReadsANewNICOnceUnlessItWasWritten(t *testing.T) {
	pods, other := netip.MustParsePrefix("100.64.0.0/16"), netip.MustParsePrefix("192.0.2.0/24")
	simulateEach(t, fake.Options{BootTime: time.Minute}, map[string]bool{"alone": false, "with another writer": true}, func(t *testing.T, w *world, interferes bool) {
		spec, want, reads := w.spec("a"), []netip.Prefix{pods}, 0
		spec.AllowedAddresses = want
		w.rewriteReplies(func(req *http.Request, body string) string {
			if strings.Contains(req.URL.Path, "/servers/") && strings.HasSuffix(req.URL.Path, "/nics") {
				if reads++; interferes && reads == 1 {
					want = append(want, other)
					_, _, err := w.client.EnsureAllowedAddresses(w.ctx, w.Servers()[0].NICs[0].ID, []netip.Prefix{other})
					assert.NoError(t, err)
				}
			}
			return body
		})
		_, _, err := w.client.ProvisionServer(w.ctx, spec)
		require.NoError(t, err)
		assert.ElementsMatch(t, want, w.Servers()[0].NICs[0].AllowedAddresses)
		assert.Equal(t, len(want), reads)
	})
}

func TestProvisionKeepsAddressesThatANewNICAlreadyHas(t *testing.T) {
	simulate(t, fake.Options{BootTime: 52 * time.Second}, func(t *testing.T, w *world) {
		spec, other := w.spec("a"), netip.MustParsePrefix("192.0.2.0/24")
		spec.AllowedAddresses = []netip.Prefix{netip.MustParsePrefix("100.64.0.0/16")}
		time.AfterFunc(53*time.Second, func() {
			_, _, err := w.Client().EnsureAllowedAddresses(w.ctx, w.NICs()[0].ID, []netip.Prefix{other})
			assert.NoError(t, err)
		})
		_, _, err := w.client.ProvisionServer(w.ctx, spec)
		require.NoError(t, err)
		assert.ElementsMatch(t, append(spec.AllowedAddresses, other), w.NICs()[0].AllowedAddresses)
	})
}
