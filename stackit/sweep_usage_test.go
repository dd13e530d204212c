package stackit_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A stranger uses a network and, unless it is a balancer, a group.
type stranger struct {
	seed   func(w *world, groupID string)
	spared []string
}

func seedStrangeServer(w *world, groupID string) {
	w.SeedServer(stackit.ServerSpec{Name: "stranger", NetworkID: w.network, SecurityGroups: []string{groupID}})
}

func TestAPlanSparesWhatAStrangerUses(t *testing.T) {
	both := []string{"group", "net"}
	simulateEach(t, fake.Options{}, map[string]stranger{
		"server": {seedStrangeServer, both},
		"server, in a role that cannot list NICs": {func(w *world, groupID string) {
			seedStrangeServer(w, groupID)
			w.Inject(fake.Fault{Op: fake.OpListProjectNICs, Effect: fake.APIError(http.StatusForbidden, "")})
		}, both},
		"NIC": {func(w *world, groupID string) {
			w.SeedNIC(stackit.NICSpec{Name: "stranger", NetworkID: w.network, SecurityGroupIDs: []string{groupID}})
		}, both},
		"balancer": {func(w *world, _ string) {
			spec := w.balancerSpec()
			spec.Name = "stranger"
			spec.Identity = identity("stranger")
			w.SeedLoadBalancer(spec)
		}, []string{"net"}},
	}, func(t *testing.T, w *world, s stranger) {
		w.network = w.SeedNetwork(stackit.NetworkSpec{Name: "net", Identity: cluster}).ID
		w.volume("data", cluster)
		s.seed(w, w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "group", Identity: cluster}).ID)
		spec := stackit.SweepSpec{Labels: cluster, Kinds: []stackit.ResourceKind{stackit.KindVolume, stackit.KindSecurityGroup, stackit.KindNetwork}}

		plan, err := w.client.PlanSweep(w.ctx, spec)
		require.NoError(t, err)
		require.Equal(t, s.spared, names(plan.Spare))
		assert.Contains(t, plan.Spare[0].Reason, "stranger")

		followed, err := w.client.Sweep(w.ctx, spec)
		assert.Equal(t, plan, followed)
		assert.Len(t, w.Writes(), len(plan.Delete))
		// A finalizer must not let go of a network that is still there.
		assert.ErrorIs(t, err, stackit.ErrInUse)
		assert.ErrorContains(t, err, "stranger")
	})
}

func TestAStrangerThatIsBeingDeletedSparesNothing(t *testing.T) {
	simulate(t, fake.Options{DeleteTime: 16 * time.Second}, func(t *testing.T, w *world) {
		seedStrangeServer(w, w.SeedSecurityGroup(stackit.SecurityGroupSpec{Identity: cluster}).ID)
		require.NoError(t, w.client.DeleteServer(w.ctx, w.Servers()[0].ID))
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})))
		assert.Empty(t, w.SecurityGroups())
	})
}

func TestUsersThatComeAfterThePlanAreNamedFromOneList(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		var groupIDs []string
		for i := range 20 {
			groupIDs = append(groupIDs, w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: fmt.Sprint("g", i), Labels: cluster}).ID)
		}
		w.volume("first to go", cluster)
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteVolume {
				w.SeedNIC(stackit.NICSpec{Name: "latecomer", NetworkID: w.network, SecurityGroupIDs: groupIDs})
				w.ClearCalls()
			}
		})
		err := errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster}))
		assert.ErrorIs(t, err, stackit.ErrInUse)
		assert.ErrorContains(t, err, "latecomer")
		assert.Len(t, w.Calls(fake.OpListProjectNICs), 1)
	})
}

func TestAPlanSparesWhatTheClientWouldRefuseToDelete(t *testing.T) {
	simulateEach(t, fake.Options{BootTime: time.Hour}, map[string]func(*world){
		"a reserved volume": func(w *world) {
			require.NoError(w.t, w.SetVolumeStatus(w.volume("held", cluster), "RESERVED"))
		},
		"the group of a booting server": func(w *world) {
			spec := w.spec("stranger")
			spec.SecurityGroups = []string{w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "held", Identity: cluster}).ID}
			w.ensure(spec, stackit.Created)
		},
	}, func(t *testing.T, w *world, hold func(*world)) {
		hold(w)
		w.SeedNetwork(stackit.NetworkSpec{Name: "free", Identity: cluster})
		plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})
		assert.ErrorIs(t, err, stackit.ErrInUse)
		assert.Equal(t, []string{"held"}, names(plan.Spare))
		assert.Len(t, w.Calls(fake.OpDeleteNetwork), 1)
	})
}

func TestASweepTakesWhatItsOwnServersHold(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.spec("booting")
		spec.Labels = cluster
		spec.SecurityGroups = []string{w.SeedSecurityGroup(stackit.SecurityGroupSpec{Identity: cluster}).ID}
		w.ensure(spec, stackit.Created)
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster})))
		assert.Empty(t, w.SecurityGroups())
	})
}

func TestOnlyAKeptStrangersRuleSparesTheGroupThatItNames(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		named := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "named", Identity: cluster})
		stranger := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "stranger"})
		w.raw(http.MethodPost, "/security-groups/"+stranger.ID+"/rules", map[string]any{"direction": "ingress", "remoteSecurityGroupId": named.ID})
		for _, kept := range []string{stranger.Name, stranger.ID} {
			plan, err := w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{kept}})
			require.NoError(t, err)
			require.Equal(t, []string{"named"}, names(plan.Spare))
		}
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{"other"}})))
		assert.Len(t, w.SecurityGroups(), 1)
	})
}
