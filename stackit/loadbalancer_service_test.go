package stackit_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var newProject = fake.Options{LoadBalancerServiceOnDemand: true, LoadBalancerDeleteTime: time.Minute}

func TestAProjectWithoutTheBalancerServiceHasNoBalancers(t *testing.T) {
	simulate(t, newProject, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		listed, err := w.client.ListLoadBalancers(w.ctx, stackit.Filter{All: true})
		require.NoError(t, err)
		assert.Empty(t, listed)
		assert.Equal(t, http.StatusForbidden, w.Calls(fake.OpListLoadBalancers)[0].Status)
		for _, err := range []error{
			errOf(w.client.GetLoadBalancer(w.ctx, "lb")), errOf(w.client.UpdateLoadBalancer(w.ctx, spec)),
			errOf(w.client.GetTargets(w.ctx, pool)), errOf(w.client.SetTargets(w.ctx, pool, set(target("a", 1)))),
		} {
			assert.ErrorIs(t, err, stackit.ErrLoadBalancerNotFound)
			assert.NotErrorIs(t, err, stackit.ErrProjectUnavailable)
		}
		assert.NoError(t, w.client.DeleteLoadBalancer(w.ctx, "lb"))
		assert.NoError(t, errOf(w.client.GetQuotas(w.ctx)))

		w.SeedServer(w.spec("a"))
		w.SeedServer(w.spec("b"))
		assert.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a"), Pools: []stackit.PoolRef{pool}}))
		assert.NoError(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("b")})))
		assert.Empty(t, w.Servers())
	})
}

func TestAProjectsFirstBalancerComesAndGoes(t *testing.T) {
	simulate(t, newProject, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		for _, want := range []stackit.Change{stackit.Created, stackit.Unchanged} {
			_, change, err := w.client.EnsureLoadBalancer(w.ctx, spec)
			changes(t, want)(change, err)
		}
		require.NoError(t, w.client.TeardownLoadBalancer(w.ctx, spec.Name, spec.Identity))
		assert.Empty(t, w.LoadBalancers())
	})
}

func TestServiceNotEnabledIsNoAbsenceUnlessTheProjectIsConfirmed(t *testing.T) {
	type doubt struct {
		arrange func(*world)
		want    error
	}
	simulateEach(t, newProject, map[string]doubt{
		"wrong project": {func(w *world) { w.reconfigure(func(c *stackit.Config) { c.ProjectID = absentID }) }, stackit.ErrProjectUnavailable},
		"wrong region":  {func(w *world) { w.reconfigure(func(c *stackit.Config) { c.Region = "eu02" }) }, stackit.ErrProjectUnavailable},
		"no rights in IaaS": {func(w *world) {
			w.Inject(fake.Fault{Op: fake.OpListServers, Effect: fake.APIError(403, "")})
		}, stackit.ErrProjectUnavailable},
		"IaaS is down": {func(w *world) {
			w.Inject(fake.Fault{Op: fake.OpListServers, Effect: fake.GatewayHTML(404)})
		}, stackit.ErrUnavailable},
	}, func(t *testing.T, w *world, c doubt) {
		c.arrange(w)
		spec := w.balancerSpec(target("a", 1))
		for i, err := range []error{
			errOf(w.client.GetLoadBalancer(w.ctx, "lb")), errOf(w.client.ListLoadBalancers(w.ctx, stackit.Filter{All: true})),
			errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), errOf(w.client.AdvanceLoadBalancerTeardown(w.ctx, "lb", spec.Identity)),
		} {
			assert.ErrorIs(t, err, c.want, "call %d", i)
			assert.NotErrorIs(t, err, stackit.ErrNotFound, "call %d", i)
			assert.Equal(t, stackit.IsRetryable(c.want), stackit.IsRetryable(err), "call %d", i)
		}
		assert.Empty(t, w.Writes())
	})
}

func TestAListThatIsRefusedHalfwayIsNotEmpty(t *testing.T) {
	simulate(t, fake.Options{PageSize: 1}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		for _, spec.Name = range []string{"a", "b"} {
			w.SeedLoadBalancer(spec)
		}
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Skip: 1, Effect: fake.APIError(403, "Service not enabled")})
		assert.ErrorIs(t, errOf(w.client.ListLoadBalancers(w.ctx, stackit.Filter{All: true})), stackit.ErrProjectUnavailable)
	})
}
