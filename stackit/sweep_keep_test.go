package stackit_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestOneRefusalDoesNotDeleteAKeptBalancersTarget(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.Labels = cluster
		balancer := w.balancerSpec(targetOf(w.SeedServer(spec)))
		balancer.Identity = stackit.Labels{"other": "b"}
		w.SeedLoadBalancer(balancer)
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Skip: 1, Count: 1, Effect: fake.APIError(http.StatusForbidden, "")})
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{balancer.Name}})))
		assert.Len(t, w.Servers(), 1)
	})
}

func TestOneRefusalDoesNotDeleteAGroupThatAKeptGroupNames(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		named := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "named", Identity: cluster})
		kept := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "kept"})
		w.raw(http.MethodPost, "/security-groups/"+kept.ID+"/rules", map[string]any{"direction": "ingress", "remoteSecurityGroupId": named.ID})
		w.Inject(fake.Fault{Op: fake.OpListSecurityGroups, Skip: 1, Count: 1, Effect: fake.APIError(http.StatusForbidden, "")})
		require.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: cluster, Keep: []string{kept.Name}})))
		assert.Empty(t, w.Calls(fake.OpDeleteSecurityGroup))
	})
}
