package stackit_test

import (
	"fmt"
	"net/http"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var cluster = stackit.Labels{"x.io/cluster": "a"}

// seedCluster makes one of each kind, all in use, and an idle server.
func (w *world) seedCluster() {
	w.network = w.SeedNetwork(stackit.NetworkSpec{Name: "net", Identity: cluster}).ID
	group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "group", Identity: cluster})
	nic := w.SeedNIC(stackit.NICSpec{Name: "nic", Identity: cluster, NetworkID: w.network, SecurityGroupIDs: []string{group.ID}})
	server := w.SeedServer(stackit.ServerSpec{
		Name: "busy", Identity: cluster, NICIDs: []string{nic.ID}, VolumeIDs: []string{w.volume("data", cluster)},
	})
	w.SeedServer(stackit.ServerSpec{Name: "idle", Identity: cluster, NetworkID: w.network})
	require.NoError(w.t, errOf(w.client.AttachPublicIP(w.ctx, server.ID, w.SeedPublicIP(stackit.PublicIPSpec{Identity: cluster}).ID)))
	spec := w.balancerSpec(targetOf(server))
	spec.StaticIP = w.SeedPublicIP(stackit.PublicIPSpec{Identity: cluster}).IP
	w.SeedLoadBalancer(spec)
	w.ClearCalls()
}

func names(items []stackit.SweepItem) (names []string) {
	for _, item := range items {
		if item.Kind == stackit.KindPublicIP {
			item.Name = "ip"
		}
		names = append(names, item.Name)
	}
	return names
}

func TestSweepDeletesInDependencyOrderAndOnlyWhatIsSelected(t *testing.T) {
	opts := fake.Realistic()
	opts.ReleaseLag = 20 * time.Second
	simulate(t, opts, func(t *testing.T, w *world) {
		w.SeedServer(w.spec("bystander"))
		before := w.Dump()
		w.seedCluster()
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		require.NoError(t, err)
		assert.Len(t, plan.Delete, 9)
		assert.Equal(t, before, w.Dump())
	})
}

func TestSweepSparesWhatASparedResourceUses(t *testing.T) {
	type sparing struct {
		spec    stackit.SweepSpec
		deleted []string
	}
	simulateEach(t, fake.Options{}, map[string]sparing{
		"a kept server":   {stackit.SweepSpec{Keep: []string{"busy"}}, []string{"lb", "idle", "ip"}},
		"a kept volume":   {stackit.SweepSpec{Keep: []string{"data\n"}}, []string{"lb", "idle", "ip"}},
		"a kept balancer": {stackit.SweepSpec{Keep: []string{"lb"}}, []string{"idle"}},
		"a kept group":    {stackit.SweepSpec{Keep: []string{"group"}}, []string{"lb", "busy", "idle", "nic", "ip", "ip", "data", "net"}},
		"too young":       {stackit.SweepSpec{MinAge: 2 * time.Hour}, nil},
		"of unknown age":  {stackit.SweepSpec{MinAge: time.Minute}, []string{"idle"}},
	}, func(t *testing.T, w *world, c sparing) {
		w.seedCluster()
		time.Sleep(time.Hour)
		c.spec.Labels = cluster
		plan, err := w.client.Sweep(w.ctx, c.spec)
		require.NoError(t, err)
		assert.ElementsMatch(t, c.deleted, names(plan.Delete), plan)

		left, err := w.client.PlanSweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		require.NoError(t, err)
		assert.Equal(t, names(plan.Spare), names(left.Delete))
	})
}

func TestSweepSparesWhatAStrangerHolds(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic, volume, ip := w.nic("nic", cluster), w.volume("data", cluster), w.SeedPublicIP(stackit.PublicIPSpec{Identity: cluster})
		w.server("stranger", nil, nic, volume)
		require.NoError(t, errOf(w.client.AttachPublicIP(w.ctx, w.SeedServer(w.spec("other")).ID, ip.ID)))
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		require.NoError(t, err)
		assert.Equal(t, []string{"nic", "ip", "data"}, names(plan.Spare))
	})
}

func TestSweepDeletesNothingUnlessItsPlanIsWholeAndAllowed(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.seedCluster()
		for _, op := range []fake.Op{
			fake.OpListLoadBalancers, fake.OpListServers, fake.OpListProjectNICs, fake.OpListPublicIPs,
			fake.OpListVolumes, fake.OpListSecurityGroups, fake.OpListNetworks,
		} {
			remove := w.Inject(fake.Fault{Op: op, Effect: fake.APIError(403, "no")})
			assert.ErrorIs(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})), stackit.ErrForbidden, op)
			remove()
		}
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, MaxDeletes: 8})
		assert.ErrorIs(t, err, stackit.ErrInvalid)
		assert.Len(t, plan.Delete, 9)
		assert.NoError(t, errOf(w.client.PlanSweep(w.ctx, stackit.SweepSpec{Labels: cluster, MaxDeletes: 9})))
		assert.Empty(t, w.Writes())
	})
}

func ExampleSweepPlan_String() {
	fmt.Print(&stackit.SweepPlan{
		Delete: []stackit.SweepItem{{Kind: stackit.KindServer, Name: "worker-1", ID: "0b1e"}},
		Spare:  []stackit.SweepItem{{Kind: stackit.KindNetwork, Name: "nodes", ID: "77c2", Reason: "on the keep list"}},
	})
	// Output:
	// delete  server   worker-1  0b1e
	// spare   network  nodes     77c2  on the keep list
	// 1 to delete, 1 spared
}

func TestSweepSparesAllThatABootingServerMayUse(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.spec("young")
		spec.Labels, spec.NetworkID = cluster, w.SeedNetwork(stackit.NetworkSpec{Labels: cluster}).ID
		spec.SecurityGroups = []string{w.SeedSecurityGroup(stackit.SecurityGroupSpec{Labels: cluster}).ID}
		w.SeedServer(stackit.ServerSpec{Name: "old", Labels: cluster, NetworkID: w.network})
		w.volume("free", cluster)
		time.Sleep(2 * time.Hour)
		w.ensure(spec, stackit.Created)
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, MinAge: time.Hour})
		require.NoError(t, err)
		assert.Equal(t, []string{"old"}, names(plan.Delete))
	})
}

func TestSweepLeavesABalancerThatTookThePlannedName(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		w.SeedLoadBalancer(spec)
		w.BeforeCall(func(call fake.Call) {
			if call.Op == fake.OpListNetworks && assert.NoError(t, w.Remove(spec.Name)) {
				spec.Identity = stackit.Labels{"x.io/cluster": "b"}
				w.SeedLoadBalancer(spec)
			}
		})
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})))
		assert.Len(t, w.LoadBalancers(), 1)
	})
}

func TestSweepWaitsForThePublicIPOfAServerThatIsGone(t *testing.T) {
	simulate(t, fake.Options{ReleaseLag: 10 * time.Second}, func(t *testing.T, w *world) {
		s := w.ensure(w.spec("m"), stackit.Created)
		ip := w.SeedPublicIP(stackit.PublicIPSpec{Labels: cluster})
		require.NoError(t, errOf(w.client.AttachPublicIP(w.ctx, s.ID, ip.ID)))
		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: s.ID}))
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		require.NoError(t, err)
		assert.Empty(t, w.PublicIPs(), plan.String())
	})
}

func TestSweepSparesAServerWhosePartIsKeptByName(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Hour}, func(t *testing.T, w *world) {
		unlisted, _, err := w.Client().EnsureVolume(w.ctx, stackit.VolumeSpec{Name: "unlisted", Identity: identity("v"), Zone: "eu01-m", SizeGB: 1})
		require.NoError(t, err)
		w.server("a", cluster, w.nic("nic", nil), w.volume("data", nil), unlisted.ID)
		for kept, spared := range map[string]int{"nic": 1, "data": 1, "unlisted": 1, "other": 0} {
			plan, err := w.client.PlanSweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{kept}})
			require.NoError(t, err)
			assert.Len(t, plan.Spare, spared, kept)
		}
		w.AllowOnly(withoutNICLists...)
		plan, err := w.client.PlanSweep(w.ctx, stackit.SweepSpec{Labels: cluster, Kinds: []stackit.ResourceKind{stackit.KindServer}, Keep: []string{"other"}})
		require.NoError(t, err)
		assert.Contains(t, plan.String(), "may hold something on the keep list")
	})
}

func TestSweepSparesWhatAPendingCreateWouldUse(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Minute, BootTime: time.Minute}, func(t *testing.T, w *world) {
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "used", Labels: cluster})
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "unused", Labels: cluster})
		spec := w.spec("a")
		spec.SecurityGroups = []string{"used"}
		w.loseCreate(spec)
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		assert.ErrorIs(t, err, stackit.ErrOutcomeUnknown)
		assert.Equal(t, []string{"unused"}, names(plan.Delete))
		assert.Len(t, w.SecurityGroups(), 1)
	})
}

func TestASweepOfSomeKindsFitsANarrowRole(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.seedCluster()
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "unused", Labels: cluster})
		spec := stackit.SweepSpec{Labels: cluster, Kinds: []stackit.ResourceKind{stackit.KindSecurityGroup, "groups"}}
		assert.ErrorContains(t, spec.Validate(), "Kinds[1]")

		w.AllowOnly(fake.OpListServers, fake.OpListSecurityGroups, fake.OpListSecurityGroupRules, fake.OpDeleteSecurityGroup)
		spec.Kinds = spec.Kinds[:1]
		plan, err := w.client.Sweep(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, []string{"unused"}, names(plan.Delete))
		assert.Equal(t, []string{"group"}, names(plan.Spare))
		assert.Len(t, w.Writes(), 1)
	})
}

func TestSweepNamesWhatBlocksADeletion(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]func(w *world, group string){
		"load balancer lb": func(w *world, _ string) {
			spec := w.balancerSpec()
			spec.Identity = nil
			w.SeedLoadBalancer(spec)
		},
		"server stranger": func(w *world, _ string) { w.SeedServer(w.spec("stranger")) },
		"NIC stray": func(w *world, group string) {
			w.SeedNIC(stackit.NICSpec{Name: "stray", NetworkID: w.network, SecurityGroupIDs: []string{group}})
		},
	}, func(t *testing.T, w *world, block func(*world, string)) {
		w.network = w.SeedNetwork(stackit.NetworkSpec{Labels: cluster}).ID
		block(w, w.SeedSecurityGroup(stackit.SecurityGroupSpec{Labels: cluster}).ID)
		err := errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster}))
		assert.ErrorIs(t, err, stackit.ErrInUse)
		assert.ErrorContains(t, err, "used by "+strings.ReplaceAll(path.Base(t.Name()), "_", " "))
	})
}

func TestASweepSparesWhatHasChangedSinceItsPlan(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]bool{"relabelled": true, "kept NIC attached": false}, func(t *testing.T, w *world, relabel bool) {
		spec := w.spec("a")
		spec.Labels = cluster
		s := w.ensure(spec, stackit.Created)
		kept := w.nic("kept", nil)
		w.SeedLoadBalancer(w.balancerSpec(target("x", 1)))
		w.Inject(fake.Fault{Op: fake.OpDeleteLoadBalancer, Count: 1, Effect: fake.IgnoreDelete()})
		concurrently(2, func(i int) {
			if i == 0 {
				_, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{kept}})
				assert.ErrorIs(t, err, stackit.ErrConflict)
				return
			}
			time.Sleep(10 * time.Second)
			if relabel {
				spec.Labels = stackit.Labels{"x.io/cluster": "b"}
				assert.NoError(t, errOf(w.client.EnsureServer(w.ctx, spec)))
				assert.Equal(t, "b", w.Servers()[0].Labels["x.io/cluster"])
			} else {
				assert.NoError(t, errOf(w.client.AttachNIC(w.ctx, s.ID, kept)))
			}
		})
		assert.Len(t, w.Servers(), 1)
	})
}

func TestASweepReportsASelectedServerThatIsNotListedYet(t *testing.T) {
	simulate(t, fake.Options{ListLag: 30 * time.Second}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.Labels, spec.VolumeIDs = cluster, []string{w.volume("data", cluster)}
		time.Sleep(time.Minute)
		w.ensure(spec, stackit.Created)
		w.reconfigure(func(*stackit.Config) {})
		assert.ErrorIs(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})), stackit.ErrNotReady)
	})
}

func TestASweepOfVolumesFitsARoleThatSeesNoServer(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.server("a", nil, w.nic("", nil), w.volume("used", cluster))
		w.volume("free", cluster)
		w.AllowOnly(fake.OpListVolumes, fake.OpGetVolume, fake.OpDeleteVolume)
		assert.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Kinds: []stackit.ResourceKind{stackit.KindVolume}})))
		require.Len(t, w.Volumes(), 2)
		assert.NotContains(t, []string{w.Volumes()[0].Name, w.Volumes()[1].Name}, "free")
	})
}

func TestAKeptBalancerSparesItsTargetsWhateverItsLabels(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.Labels = cluster
		s := w.ensure(spec, stackit.Created)
		lb := w.balancerSpec(targetOf(s))
		lb.Identity = stackit.Labels{"other": "b"}
		w.SeedLoadBalancer(lb)
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{"lb"}})
		assert.NoError(t, err)
		assert.Len(t, w.Servers(), 1, "%s", plan)
	})
}

func TestSweepSparesAGroupThatLosesItsLabelAfterThePlan(t *testing.T) {
	simulateEach(t, fake.Options{DeleteTime: time.Minute}, map[string]bool{"a full role": false, "a narrow role": true}, func(t *testing.T, w *world, narrow bool) {
		if narrow {
			w.Inject(fake.Fault{Op: fake.OpGetSecurityGroup, Effect: fake.APIError(403, "")})
		}
		w.SeedServer(w.spec("a"))
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "g", Identity: clusterA})
		time.AfterFunc(time.Second, func() {
			w.raw(http.MethodPatch, "/security-groups/"+group.ID, map[string]any{"labels": map[string]string{"cluster": "b"}})
		})
		assert.ErrorIs(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: clusterA})), stackit.ErrConflict)
		assert.Len(t, w.SecurityGroups(), 1)
	})
}
