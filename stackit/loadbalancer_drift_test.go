package stackit_test

import (
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestSatisfiesTellsWhatEnsureWouldWrite(t *testing.T) {
	type spec = stackit.LoadBalancerSpec
	simulateEach(t, fake.Options{}, map[string]func(*spec){
		"other ranges": func(s *spec) { s.SourceRanges = prefixes("192.0.2.0/24") },
		"no ranges":    func(s *spec) { s.SourceRanges, _ = stackit.ParsePrefixes([]string{}) },
		"plan":         func(s *spec) { s.Plan = "p50" },
		"labels":       func(s *spec) { s.Labels = stackit.Labels{"a/b": "c"} },
		"listener":     func(s *spec) { s.Listeners[0].Port = 8443 },
		"new pool":     func(s *spec) { s.Pools = append(s.Pools, stackit.TargetPool{Name: "more", Port: 1}) },
		"port":         func(s *spec) { s.Pools[0].Port = 1 },
		"health check": func(s *spec) { s.Pools[0].HealthCheck.Interval = time.Minute },
		"no check":     func(s *spec) { s.Pools[0].HealthCheck.Disabled = true },
	}, func(t *testing.T, w *world, change func(*spec)) {
		original := w.balancerSpec()
		original.SourceRanges = prefixes("198.51.100.7/24")
		lb, _, err := w.client.EnsureLoadBalancer(w.ctx, original)
		require.NoError(t, err)
		assert.True(t, lb.Satisfies(original))

		want := w.balancerSpec()
		want.SourceRanges, _ = stackit.ParsePrefixes(nil)
		assert.True(t, lb.Satisfies(want))
		change(&want)
		assert.False(t, lb.Satisfies(want))

		changes(t, stackit.Updated)(changeOf(w.client.EnsureLoadBalancer(w.ctx, want)))
		lb, err = w.client.GetLoadBalancer(w.ctx, "lb")
		require.NoError(t, err)
		assert.True(t, lb.Satisfies(want))

		assert.False(t, lb.Satisfies(spec{Name: "lb", Identity: identity("another")}))
		assert.False(t, lb.Satisfies(spec{Name: "lb"}))
		lb.Status = "PENDING"
		assert.False(t, lb.Satisfies(want))
	})
}

func TestAnAdoptedPoolGetsAHealthCheckThroughThePoolEndpoint(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		defaults := stackit.HealthCheck{Interval: 5 * time.Second, Timeout: 3 * time.Second, HealthyAfter: 2, UnhealthyAfter: 2}
		for _, c := range [][2]stackit.HealthCheck{{{}, defaults}, {{Disabled: true}, {Disabled: true}}} {
			changes(t, stackit.Updated)(w.client.SetHealthCheck(w.ctx, pool, c[0]))
			changes(t, stackit.Unchanged)(w.client.SetHealthCheck(w.ctx, pool, c[0]))
			assert.Equal(t, stackit.TargetPool{Name: "api", Port: 6443, Targets: []stackit.Target{target("a", 1)}, HealthCheck: c[1]}, w.LoadBalancers()[0].Pools[0])
		}
		assert.ErrorIs(t, errOf(w.client.SetHealthCheck(w.ctx, pool, stackit.HealthCheck{Timeout: -1})), stackit.ErrInvalid)
		assert.Len(t, w.Calls(fake.OpUpdateTargetPool), 2)
	})
}

func TestAHealthChecksOtherSettingsSurvive(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec())
		w.raw(http.MethodPut, "/load-balancers/lb/target-pools/api", map[string]any{
			"targetPort": 6443, "targets": []any{map[string]any{"ip": "10.0.0.5"}},
			"activeHealthCheck": map[string]any{"interval": "9s", "intervalJitter": "7s", "altPort": 8080},
		})
		changes(t, stackit.Updated)(w.client.SetHealthCheck(w.ctx, pool, stackit.HealthCheck{Interval: time.Second}))
		assert.Equal(t, map[string]any{
			"interval": "1s", "timeout": "1s", "healthyThreshold": 2.0, "unhealthyThreshold": 2.0, "intervalJitter": "7s", "altPort": 8080.0,
		}, first(w.raw(http.MethodGet, "/load-balancers/lb", nil), "targetPools")["activeHealthCheck"])
	})
}

func TestARealTargetWinsThePlaceholdersAddress(t *testing.T) {
	addr := netip.MustParseAddr("10.0.0.10")
	placeholder, machine := stackit.Target{Name: stackit.PlaceholderTarget, IP: addr}, stackit.Target{Name: "prod-cp-0", IP: addr}
	simulateEach(t, fake.Options{}, map[string][][]stackit.Target{
		"added later": {{machine}}, "placeholder added again": {{machine}, {placeholder}}, "given together": {{placeholder, machine}},
	}, func(t *testing.T, w *world, additions [][]stackit.Target) {
		require.NoError(t, errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec())))
		for _, targets := range additions {
			require.NoError(t, errOf(w.client.AddTargets(w.ctx, pool, targets)))
		}
		assert.Equal(t, []stackit.Target{machine}, w.targets())
		changes(t, stackit.Unchanged)(w.client.SetTargets(w.ctx, pool, set(placeholder, machine)))
	})
}
