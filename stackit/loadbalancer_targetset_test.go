package stackit_test

import (
	"context"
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

func set(targets ...stackit.Target) stackit.TargetSet { return stackit.TargetSet{Targets: targets} }

// changes returns a function that checks the results of a call.
func changes(t *testing.T, want stackit.Change) func(stackit.Change, error) {
	return func(got stackit.Change, err error) {
		t.Helper()
		assert.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

// The names are stored data, so the expected values are spelled out.
func TestTargetNamesAreThoseOfExistingClusters(t *testing.T) {
	for name, want := range map[string]string{
		"Control-Plane-0":               "Control-Plane-0",
		strings.Repeat("a", 63):         strings.Repeat("a", 63),
		strings.Repeat("a", 64):         strings.Repeat("a", 55) + "-ffe054f",
		"cp.example.com":                "cp-example-com-7564433",
		strings.Repeat("a", 54) + ".bc": strings.Repeat("a", 54) + "-78b4d2c",
		"-né-":                          "n-2d369b1",
		"...":                           "ab5df62",
	} {
		assert.Equal(t, want, stackit.TargetName(name), name)
	}
}

func TestAnEqualSetWritesNothing(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("b", 2), target(stackit.TargetName("a.x"), 1)))
		mapped := stackit.Target{Name: "z", IP: netip.AddrFrom16(target("", 2).IP.As16())}
		changes(t, stackit.Unchanged)(w.client.SetTargets(w.ctx, pool, set(target("a.x", 1), mapped, target("b", 2))))
		assert.Len(t, w.Calls(), 1)
		changes(t, stackit.Unchanged)(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("c", 2)}))
		changes(t, stackit.Unchanged)(w.client.AddTargets(w.ctx, pool, nil))
		changes(t, stackit.Unchanged)(w.client.RemoveTargets(w.ctx, pool, []netip.Addr{target("", 3).IP}))
		assert.Empty(t, w.Writes())

		changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, stackit.TargetSet{Port: 1, Targets: w.targets()}))
		changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, set(target("renamed", 2))))
		got, err := w.client.GetTargets(w.ctx, pool)
		require.NoError(t, err)
		assert.Equal(t, stackit.TargetSet{Port: 1, Targets: []stackit.Target{target("renamed", 2)}}, got)
	})
}

func TestAPoolIsNeverEmptied(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0), target("b", 1)))
		assert.ErrorIs(t, errOf(w.client.SetTargets(w.ctx, pool, set())), stackit.ErrEmptyTargetSet)
		both := []netip.Addr{target("", 0).IP, target("", 1).IP}
		assert.ErrorIs(t, errOf(w.client.RemoveTargets(w.ctx, pool, both)), stackit.ErrEmptyTargetSet)
		assert.Empty(t, w.Writes())

		errs := make([]error, 2)
		concurrently(2, func(i int) { errs[i] = errOf(w.client.RemoveTargets(w.ctx, pool, both[i:i+1])) })
		require.Len(t, w.targets(), 1)
		stayed := w.targets()[0].IP.As4()[3]
		assert.ErrorIs(t, errs[stayed], stackit.ErrEmptyTargetSet)
		assert.NoError(t, errs[1-stayed])
	})
}

// seedElaborateBalancer makes one with settings that the library has no field for.
func (w *world) seedElaborateBalancer() map[string]any {
	type object = map[string]any
	return w.raw(http.MethodPost, "/load-balancers", object{
		"name": "lb", "labels": object{"x.io.cluster": "a", "theirs": "x"}, "future": object{"a": 1},
		"networks": []object{{"networkId": w.network, "role": "ROLE_LISTENERS_AND_TARGETS"}},
		"options":  object{"ephemeralAddress": true}, "disableTargetSecurityGroupAssignment": true,
		"listeners": []object{{
			"displayName": "api", "port": 443, "protocol": "PROTOCOL_TCP", "targetPool": "api", "tcp": object{"idleTimeout": "90s"},
		}},
		"targetPools": []object{{
			"name": "api", "targetPort": 6443, "sessionPersistence": object{"useSourceIpAddress": true}, "future": "pool",
			"activeHealthCheck": object{"interval": "7s", "altPort": 8080, "future": true},
			"targets":           []object{{"displayName": "a", "ip": target("", 1).IP, "weight": 3}},
		}},
	})
}

func first(object map[string]any, list string) map[string]any {
	return object[list].([]any)[0].(map[string]any)
}

func TestAPoolsOtherSettingsSurvive(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		want := first(w.seedElaborateBalancer(), "targetPools")
		changes(t, stackit.Updated)(w.client.SetTargets(w.ctx, pool, set(target("a", 1), target("b", 2))))
		want["targets"] = append(want["targets"].([]any), map[string]any{"displayName": "b", "ip": "10.0.200.2"})
		assert.Equal(t, want, first(w.raw(http.MethodGet, "/load-balancers/lb", nil), "targetPools"))
		assert.Empty(t, w.Calls(fake.OpUpdateLoadBalancer))
	})
}

func TestAddAndRemoveRepairAnOverwrittenWrite(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.AllowOnly(fake.OpGetLoadBalancer, fake.OpUpdateTargetPool)
		rival, overwrites, busy := w.Client(), 0, false
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpUpdateTargetPool && !busy && overwrites > 0 {
				busy, overwrites = true, overwrites-1
				assert.NoError(t, errOf(rival.SetTargets(w.ctx, pool, set(target("a", 1), target("rival", 9)))))
				busy = false
			}
		})
		overwrites = 2
		changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)}))
		assert.Equal(t, []stackit.Target{target("a", 1), target("b", 2), target("rival", 9)}, w.targets())

		overwrites = 1
		changes(t, stackit.Updated)(w.client.RemoveTargets(w.ctx, pool, []netip.Addr{target("", 1).IP}))
		assert.Equal(t, []stackit.Target{target("rival", 9)}, w.targets())

		overwrites = 100
		assert.ErrorIs(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)})), stackit.ErrConflict)
	})
}

func TestAFailedPoolWriteStartsOverFromTheRead(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, Count: 1, Effect: fake.GatewayText(503)})
		w.AfterCall(func(call fake.Call) {
			if call.Faulted {
				assert.NoError(t, errOf(w.Client().AddTargets(w.ctx, pool, []stackit.Target{target("rival", 9)})))
			}
		})
		changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("b", 2)}))
		assert.Len(t, w.targets(), 3)
	})
}

func TestOneCallersEditDoesNotFailOrOutliveAnothers(t *testing.T) {
	simulate(t, fake.Options{Latency: time.Second}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		var tooMany []stackit.Target
		for i := range 1000 {
			tooMany = append(tooMany, target(fmt.Sprint("x", i), 100+i))
		}
		concurrently(6, func(i int) {
			ctx, cancel := context.WithTimeout(w.ctx, time.Second/2)
			defer cancel()
			switch add := []stackit.Target{target(fmt.Sprint("t", i), i+1)}; i {
			case 0:
				assert.ErrorIs(t, errOf(w.client.AddTargets(ctx, pool, add)), context.DeadlineExceeded)
			case 1:
				assert.ErrorIs(t, errOf(w.client.AddTargets(w.ctx, pool, tooMany)), stackit.ErrInvalid)
			default:
				changes(t, stackit.Updated)(w.client.AddTargets(w.ctx, pool, add))
			}
		})
		assert.Equal(t, []stackit.Target{target("a", 0), target("t2", 3), target("t3", 4), target("t4", 5), target("t5", 6)}, w.targets())
	})
}

func TestABalancerThatVanishesMidWriteIsNamed(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec())
		assert.ErrorIs(t, errOf(w.client.GetTargets(w.ctx, stackit.PoolRef{LoadBalancer: "lb", Pool: "other"})), stackit.ErrTargetPoolNotFound)
		w.BeforeCall(func(call fake.Call) {
			if call.Write {
				assert.NoError(t, w.Remove("lb"))
			}
		})
		assert.ErrorIs(t, errOf(w.client.SetTargets(w.ctx, pool, set(target("b", 2)))), stackit.ErrLoadBalancerNotFound)
	})
}

func TestAuditReportsAddressesOutsideTheCluster(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		live, old := w.SeedServer(w.spec("live")), w.SeedServer(w.spec("old"))
		w.SeedLoadBalancer(w.balancerSpec(targetOf(live), targetOf(old)))
		require.NoError(t, w.Remove(old.ID))
		stranger := w.SeedServer(stackit.ServerSpec{Name: "old", NetworkID: w.network})
		require.Equal(t, targetOf(old), targetOf(stranger))
		stale, err := w.client.AuditTargets(w.ctx, pool, stackit.Labels{"cluster": "a"})
		require.NoError(t, err)
		assert.Equal(t, []stackit.Target{targetOf(old)}, stale)
	})
}

func TestAPoolThatVanishesMidWriteIsNamed(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec())
		w.BeforeCall(func(call fake.Call) {
			if call.Write && assert.NoError(t, w.Remove("lb")) {
				spec := w.balancerSpec()
				spec.Pools[0].Name, spec.Listeners[0].Pool = "other", "other"
				w.SeedLoadBalancer(spec)
			}
		})
		assert.ErrorIs(t, errOf(w.client.SetTargets(w.ctx, pool, set(target("b", 2)))), stackit.ErrTargetPoolNotFound)
	})
}

func TestARefusedPoolWriteDoesNotFanOut(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 0)))
		w.Inject(fake.Fault{WritesOnly: true, Effect: fake.APIError(400, "invalid health check")})
		concurrently(200, func(i int) {
			assert.ErrorIs(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("t", i+1)})), stackit.ErrInvalid)
		})
		// The round is split 16 times. Each part must try both endpoints, as only one may be at fault.
		const parts = 1 + 2*16
		assert.Len(t, w.Calls(fake.OpUpdateTargetPool), parts)
		assert.Len(t, w.Calls(fake.OpUpdateLoadBalancer), parts+refusalsToBelieve-1)
	})
}
