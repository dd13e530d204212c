package stackit_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// seedTargetOfOtherBalancer seeds a server of the cluster, and returns the name of a balancer outside it.
func (w *world) seedTargetOfOtherBalancer() string {
	spec := w.spec("a")
	spec.Labels = cluster
	balancer := w.balancerSpec(targetOf(w.SeedServer(spec)))
	balancer.Identity = stackit.Labels{"other": "b"}
	return w.SeedLoadBalancer(balancer).Name
}

func TestOneRefusalDoesNotDeleteAKeptBalancersTarget(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.SweepSpec{Labels: cluster, Kinds: []stackit.ResourceKind{stackit.KindServer}, Keep: []string{w.seedTargetOfOtherBalancer()}}
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Count: 1, Effect: fake.APIError(http.StatusForbidden, "")})
		require.NoError(t, errOf(w.client.Sweep(w.ctx, spec)))
		assert.Len(t, w.Servers(), 1)
	})
}

func TestASweepOfBalancersTakesNoRefusalOfTheirListForTheRole(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.SweepSpec{Labels: cluster, Keep: []string{w.seedTargetOfOtherBalancer()}}
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Skip: 1, Effect: fake.APIError(http.StatusForbidden, "")})
		require.ErrorIs(t, errOf(w.client.Sweep(w.ctx, spec)), stackit.ErrForbidden)
		assert.Len(t, w.Servers(), 1)
	})
}

func TestOneRefusalDoesNotDeleteAGroupThatWasRenamedToAKeptName(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.Labels = cluster
		w.SeedServer(spec)
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "g", Identity: cluster})
		refusal := fake.APIError(http.StatusForbidden, "")
		w.Inject(fake.Fault{Op: fake.OpGetSecurityGroup, Effect: refusal}) // As under a least-privilege role.
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpDeleteServer {
				w.raw(http.MethodPatch, "/security-groups/"+group.ID, map[string]any{"name": "kept"})
				w.Inject(fake.Fault{Op: fake.OpListSecurityGroups, Count: 1, Effect: refusal})
			}
		})
		require.ErrorContains(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{"kept"}})), "keep list")
		assert.Empty(t, w.Calls(fake.OpDeleteSecurityGroup))
	})
}

func TestRefusalsDoNotDeleteAGroupThatAKeptGroupNames(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		named := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "named", Identity: cluster})
		kept := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "kept"})
		w.raw(http.MethodPost, "/security-groups/"+kept.ID+"/rules", map[string]any{"direction": "ingress", "remoteSecurityGroupId": named.ID})
		w.Inject(fake.Fault{Op: fake.OpListSecurityGroups, Skip: 1, Effect: fake.APIError(http.StatusForbidden, "")})
		require.ErrorIs(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{kept.Name}})), stackit.ErrForbidden)
		assert.Empty(t, w.Calls(fake.OpDeleteSecurityGroup))
	})
}
