package stackit_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func (w *world) ensureBalancer(spec stackit.LoadBalancerSpec, want stackit.Change) *stackit.LoadBalancer {
	w.t.Helper()
	lb, change, err := w.client.EnsureLoadBalancer(w.ctx, spec)
	changes(w.t, want)(change, err)
	return lb
}

func TestEnsureKeepsTheTargetsThatOthersMaintain(t *testing.T) {
	placeholder := stackit.Target{Name: stackit.PlaceholderTarget, IP: netip.MustParseAddr("10.0.0.10")}
	simulateEach(t, fake.Options{}, map[string][]stackit.Target{
		"no target": nil, "a placeholder": {placeholder},
	}, func(t *testing.T, w *world, targets []stackit.Target) {
		spec := w.balancerSpec(targets...)
		w.ensureBalancer(spec, stackit.Created)
		changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, set(target("theirs", 1))))
		changes(t, stackit.Updated)(w.client.SetHealthCheck(w.ctx, pool, stackit.HealthCheck{HealthyAfter: 9}))
		w.ensureBalancer(spec, stackit.Unchanged)

		spec.Pools[0].HealthCheck.Interval = time.Second
		spec.Pools[0].Targets = []stackit.Target{target("ours", 2)}
		assert.Equal(t, stackit.TargetPool{
			Name: "api", Port: 6443, Targets: []stackit.Target{target("ours", 2), target("theirs", 1)},
			HealthCheck: stackit.HealthCheck{Interval: time.Second, Timeout: time.Second, HealthyAfter: 9, UnhealthyAfter: 2},
		}, w.ensureBalancer(spec, stackit.Updated).Pools[0])
	})
}

func TestEnsureReturnsTheRefusalOfItsWrite(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		w.SeedLoadBalancer(spec)
		w.AllowOnly(fake.OpGetLoadBalancer)
		w.ensureBalancer(spec, stackit.Unchanged)
		spec.SourceRanges = pods
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), stackit.ErrForbidden)
	})
}

func TestAnEditThatLandsLateDoesNotUndoALaterEnsure(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		spec.SourceRanges = pods
		w.SeedLoadBalancer(spec)
		open := spec
		open.SourceRanges = []netip.Prefix{}
		remove := w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Effect: fake.LandLate(10 * time.Minute)})
		require.Error(t, errOf(w.client.EnsureLoadBalancer(w.ctx, open)))
		remove()

		w.ensureBalancer(spec, stackit.Unchanged)
		time.Sleep(time.Hour / 2)
		assert.Equal(t, pods, w.LoadBalancers()[0].SourceRanges)
		w.ensureBalancer(spec, stackit.Unchanged)
		w.ClearCalls()
		w.ensureBalancer(spec, stackit.Unchanged)
		assert.Len(t, w.Calls(), 1)
	})
}

func TestAPoolThatServesOnlyUDPGetsNoHealthCheck(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		spec.Pools = []stackit.TargetPool{{Name: "both", Port: 53}, {Name: "udp", Port: 123}}
		spec.Listeners = []stackit.Listener{
			{Port: 53, Pool: "both"},
			{Port: 53, Protocol: stackit.ListenerUDP, Pool: "both"},
			{Port: 123, Protocol: stackit.ListenerUDP, Pool: "udp"},
		}
		lb := w.ensureBalancer(spec, stackit.Created)
		assert.False(t, lb.Pools[0].HealthCheck.Disabled)
		assert.True(t, lb.Pools[1].HealthCheck.Disabled)
		spec.ExactPools = true
		w.ensureBalancer(spec, stackit.Unchanged)
		spec.Listeners = nil
		changes(t, stackit.Unchanged)(changeOf(w.client.UpdateLoadBalancer(w.ctx, spec)))
	})
}

func TestTLSListenersKeepTheirOwnServerNames(t *testing.T) {
	tls := func(name string, port uint16, pool string) stackit.Listener {
		return stackit.Listener{Name: name, Port: port, Protocol: stackit.ListenerTLSPassthrough, Pool: pool, IdleTimeout: time.Minute}
	}
	type edit struct {
		listeners []stackit.Listener
		// want is the server name that each pool serves afterwards. It is nil if the edit is refused.
		want map[string]string
	}
	simulateEach(t, fake.Options{}, map[string]edit{
		"by pool":            {[]stackit.Listener{tls("", 443, "b"), tls("", 443, "a")}, map[string]string{"a": "a.invalid", "b": "b.invalid"}},
		"by name":            {[]stackit.Listener{tls("b", 443, "c"), tls("a", 443, "d")}, map[string]string{"c": "b.invalid", "d": "a.invalid"}},
		"another port":       {[]stackit.Listener{tls("", 8443, "b"), tls("", 8443, "a")}, map[string]string{"a": "a.invalid", "b": "b.invalid"}},
		"one is left":        {[]stackit.Listener{tls("", 443, "c"), tls("", 443, "a")}, map[string]string{"a": "a.invalid", "c": "b.invalid"}},
		"a name comes first": {[]stackit.Listener{tls("", 443, "b"), tls("b", 443, "a")}, map[string]string{"a": "b.invalid", "b": "a.invalid"}},
		"unclear":            {[]stackit.Listener{tls("", 443, "c"), tls("", 443, "d")}, nil},
	}, func(t *testing.T, w *world, c edit) {
		spec := w.balancerSpec()
		spec.Pools = []stackit.TargetPool{{Name: "a", Port: 1}, {Name: "b", Port: 1}, {Name: "c", Port: 1}, {Name: "d", Port: 1}}
		spec.Listeners = []stackit.Listener{{Port: 443, Pool: "a"}}
		w.SeedLoadBalancer(spec)
		seeded := w.raw(http.MethodGet, "/load-balancers/lb", nil)
		listener := func(name string) map[string]any {
			return map[string]any{
				"displayName": name, "port": 443, "protocol": "PROTOCOL_TLS_PASSTHROUGH", "targetPool": name,
				"serverNameIndicators": []any{map[string]any{"name": name + ".invalid"}},
			}
		}
		w.raw(http.MethodPut, "/load-balancers/lb", map[string]any{
			"name": "lb", "version": seeded["version"], "labels": seeded["labels"], "networks": seeded["networks"], "options": seeded["options"],
			"targetPools": seeded["targetPools"], "listeners": []any{listener("a"), listener("b")},
		})

		spec.Listeners = c.listeners
		err := errOf(w.client.EnsureLoadBalancer(w.ctx, spec))
		if c.want == nil {
			assert.ErrorContains(t, err, "which TLS listener")
			return
		}
		require.NoError(t, err)
		got := map[string]string{}
		listeners, _ := w.raw(http.MethodGet, "/load-balancers/lb", nil)["listeners"].([]any)
		for _, l := range listeners {
			fields, _ := l.(map[string]any)
			got[fmt.Sprint(fields["targetPool"])] = fmt.Sprint(first(fields, "serverNameIndicators")["name"])
		}
		assert.Equal(t, c.want, got)
	})
}

func TestAPlaceholderAvoidsAnAddressThatIsKnownToBeHeld(t *testing.T) {
	type role struct {
		lists []fake.Op
		want  string
	}
	simulateEach(t, fake.Options{}, map[string]role{
		"NICs can be listed":    {[]fake.Op{fake.OpListNics}, "10.0.255.254"},
		"servers can be listed": {[]fake.Op{fake.OpListServers}, "10.0.255.254"},
		"neither":               {nil, "10.0.0.10"},
	}, func(t *testing.T, w *world, c role) {
		nic := w.SeedNIC(stackit.NICSpec{NetworkID: w.network, IP: netip.MustParseAddr("10.0.0.10")})
		w.SeedServer(stackit.ServerSpec{Name: "database", NICIDs: []string{nic.ID}})
		w.AllowOnly(append(c.lists, fake.OpGetLoadBalancer, fake.OpListLoadBalancers, fake.OpCreateLoadBalancer, fake.OpGetNetwork)...)
		w.ensureBalancer(w.balancerSpec(), stackit.Created)
		assert.Equal(t, []stackit.Target{{Name: stackit.PlaceholderTarget, IP: netip.MustParseAddr(c.want)}}, w.targets())
	})
}

func TestABalancerReportsItsTargetSecurityGroup(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		lb := w.ensureBalancer(w.balancerSpec(targetOf(w.SeedServer(w.spec("a")))), stackit.Created)
		assert.Equal(t, []string{lb.TargetSecurityGroupID}, w.Servers()[0].NICs[0].SecurityGroupIDs)
	})
}

func TestAPoolLosesItsDefaultCheckWhenItTurnsToUDP(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		w.ensureBalancer(spec, stackit.Created)
		spec.Listeners[0].Protocol = stackit.ListenerUDP
		assert.True(t, w.ensureBalancer(spec, stackit.Updated).Pools[0].HealthCheck.Disabled)
		changes(t, stackit.Updated)(w.client.SetHealthCheck(w.ctx, pool, stackit.HealthCheck{}))
		w.ensureBalancer(spec, stackit.Unchanged)
	})
}

func TestAHealthCheckThatMeetsTheSpecIsLeftAlone(t *testing.T) {
	simulate(t, fake.Options{}, func(_ *testing.T, w *world) {
		spec := w.balancerSpec()
		spec.Pools[0].HealthCheck = stackit.HealthCheck{Interval: 2 * time.Second, Timeout: 5 * time.Second, HealthyAfter: 3}
		w.SeedLoadBalancer(spec)
		spec.Pools[0].HealthCheck = stackit.HealthCheck{HealthyAfter: 3}
		w.ensureBalancer(spec, stackit.Unchanged)
	})
}

func TestTheSpecsFirstTargetsReplaceThePlaceholder(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.ensureBalancer(w.balancerSpec(), stackit.Created)
		w.ensureBalancer(w.balancerSpec(target("a", 1)), stackit.Updated)
		assert.Equal(t, []stackit.Target{target("a", 1)}, w.targets())
	})
}

func TestASourceRangeThatCannotBeReadIsADifference(t *testing.T) {
	simulate(t, fake.Options{}, func(_ *testing.T, w *world) {
		spec := w.balancerSpec()
		spec.SourceRanges = pods
		w.SeedLoadBalancer(spec)
		w.rewriteReplies(func(_ *http.Request, body string) string {
			return strings.Replace(body, `"allowedSourceRanges":[`, `"allowedSourceRanges":["any",`, 1)
		})
		w.ensureBalancer(spec, stackit.Updated)
	})
}

func TestALostEditThatTheRoleForbidsDoesNotFailLaterCalls(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		w.SeedLoadBalancer(spec)
		edited := spec
		edited.Plan = "p50"
		mend := w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Effect: fake.GatewayText(503)})
		require.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, edited)), stackit.ErrUnavailable)
		mend()
		time.Sleep(time.Minute)

		w.AllowOnly(fake.OpGetLoadBalancer)
		w.ensureBalancer(spec, stackit.Unchanged)
		w.ClearCalls()
		w.ensureBalancer(spec, stackit.Unchanged)
		assert.Len(t, w.Calls(), 1)
	})
}

func TestAPlaceholderAvoidsANICThatIsNotListedYet(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Minute}, func(t *testing.T, w *world) {
		nic := made(w.client.EnsureNIC(w.ctx, stackit.NICSpec{Identity: identity("a"), NetworkID: w.network, IP: netip.MustParseAddr("10.0.0.10")}))
		w.ensureBalancer(w.balancerSpec(), stackit.Created)
		assert.NotEqual(t, nic.IPv4, w.targets()[0].IP)
	})
}

func TestEnsureNeitherRemovesNorPassesOverAnotherListener(t *testing.T) {
	api := stackit.Listener{Port: 6443, Pool: "api"}
	simulateEach(t, fake.Options{}, map[string][]stackit.Listener{
		"it is the only difference": {api},
		"the spec adds one too":     {api, {Port: 8443, Pool: "api"}},
	}, func(t *testing.T, w *world, listeners []stackit.Listener) {
		spec := w.balancerSpec()
		spec.Listeners = []stackit.Listener{api, {Port: 80, Pool: "api"}}
		w.SeedLoadBalancer(spec)
		spec.Listeners = listeners

		lb, _, err := w.client.EnsureLoadBalancer(w.ctx, spec)
		assert.ErrorIs(t, err, stackit.ErrSpecMismatch)
		assert.ErrorContains(t, err, "Listeners is TCP 80 to api, TCP 6443 to api, not TCP 6443 to api")
		assert.False(t, lb.Satisfies(spec))
		assert.Empty(t, w.Writes())

		changes(t, stackit.Updated)(changeOf(w.client.UpdateLoadBalancer(w.ctx, spec)))
		assert.Len(t, w.ensureBalancer(spec, stackit.Unchanged).Listeners, len(listeners))
	})
}

func TestEnsureRemovesAListenerThatTheSpecAccountsFor(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]func(*stackit.LoadBalancerSpec){
		"by its name": func(s *stackit.LoadBalancerSpec) { s.Listeners[1].Port = 8080 },
		"by exact pools": func(s *stackit.LoadBalancerSpec) {
			s.Listeners = s.Listeners[:1]
			s.ExactPools = true
		},
	}, func(t *testing.T, w *world, edit func(*stackit.LoadBalancerSpec)) {
		spec := w.balancerSpec()
		spec.Listeners = append(spec.Listeners, stackit.Listener{Name: "web", Port: 80, Pool: "api"})
		w.SeedLoadBalancer(spec)
		edit(&spec)
		for _, listener := range w.ensureBalancer(spec, stackit.Updated).Listeners {
			assert.NotEqual(t, uint16(80), listener.Port)
		}
	})
}

func TestAListenerKeepsItsSettingsOnAnotherPort(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]string{"by its name": "api", "by its pool": ""}, func(t *testing.T, w *world, name string) {
		spec := w.balancerSpec()
		spec.Listeners[0].IdleTimeout = 10 * time.Minute
		w.SeedLoadBalancer(spec)
		spec.Listeners = []stackit.Listener{{Name: name, Port: 8443, Pool: "api"}}
		want := stackit.Listener{Name: "api", Port: 8443, Protocol: stackit.ListenerTCP, Pool: "api", IdleTimeout: 10 * time.Minute}
		assert.Equal(t, []stackit.Listener{want}, w.ensureBalancer(spec, stackit.Updated).Listeners)

		spec.Listeners[0].Protocol = stackit.ListenerUDP
		body := w.recordBodies()
		w.ensureBalancer(spec, stackit.Updated)
		assert.NotContains(t, *body, `"tcp"`)
	})
}

func TestOneListenerDoesNotAccountForTwo(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		spec.Pools = append(spec.Pools, stackit.TargetPool{Name: "web", Port: 80})
		spec.Listeners = append(spec.Listeners, stackit.Listener{Name: "web", Port: 80, Pool: "web"})
		w.SeedLoadBalancer(spec)
		spec.Listeners = []stackit.Listener{{Name: "api", Port: 8443, Pool: "web"}}
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), stackit.ErrSpecMismatch)
		assert.Empty(t, w.Writes())
	})
}
