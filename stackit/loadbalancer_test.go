package stackit_test

import (
	"context"
	"errors"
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

func TestANewBalancerGetsItsDefaults(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		body := w.recordBodies()
		require.NoError(t, errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec())))
		assert.JSONEq(t, fmt.Sprintf(`{
			"name": "lb", "labels": {"x.io.cluster": "a"}, "options": {"ephemeralAddress": true},
			"networks": [{"networkId": %q, "role": "ROLE_LISTENERS_AND_TARGETS"}],
			"listeners": [{"displayName": "api", "port": 443, "protocol": "PROTOCOL_TCP", "targetPool": "api"}],
			"targetPools": [{"name": "api", "targetPort": 6443,
				"targets": [{"displayName": "capi-bootstrap-placeholder", "ip": "10.0.0.10"}],
				"activeHealthCheck": {"interval": "5s", "intervalJitter": "1s", "timeout": "3s", "healthyThreshold": 2, "unhealthyThreshold": 2}}]
		}`, w.network), *body)
	})
}

func TestAnotherBalancerIsNeverAdoptedOrUpdated(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]func(*stackit.LoadBalancerSpec){
		"Identity":  func(s *stackit.LoadBalancerSpec) { s.Identity = stackit.Labels{"x.io/cluster": "b"} },
		"NetworkID": func(s *stackit.LoadBalancerSpec) { s.NetworkID = absentID },
		"Private":   func(s *stackit.LoadBalancerSpec) { s.Private = true },
		"StaticIP":  func(s *stackit.LoadBalancerSpec) { s.StaticIP = netip.MustParseAddr("192.0.2.99") },
	}, func(t *testing.T, w *world, change func(*stackit.LoadBalancerSpec)) {
		w.SeedLoadBalancer(w.balancerSpec())
		spec := w.balancerSpec()
		spec.Plan = "p50"
		change(&spec)
		for _, err := range []error{errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), errOf(w.client.UpdateLoadBalancer(w.ctx, spec))} {
			assert.ErrorIs(t, err, stackit.ErrSpecMismatch)
			assert.ErrorContains(t, err, t.Name()[strings.Index(t.Name(), "/")+1:])
		}
		assert.Empty(t, w.Writes())
	})
}

func TestARenamedSpecMakesNoSecondBalancer(t *testing.T) {
	simulate(t, fake.Options{PageSize: 1}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(stackit.LoadBalancerSpec{Name: "another", NetworkID: w.network, Pools: w.balancerSpec().Pools, Listeners: w.balancerSpec().Listeners})
		w.SeedLoadBalancer(w.balancerSpec())
		w.Inject(fake.Fault{Op: fake.OpListLoadBalancers, Skip: 1, Count: 1, Effect: fake.APIError(http.StatusGone, "page expired")})
		spec := w.balancerSpec()
		spec.Name = "renamed"
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), stackit.ErrSpecMismatch)
	})
}

func TestUpdateChangesOnlyWhatItNames(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		before := w.seedElaborateBalancer()
		body := w.recordBodies()
		spec := stackit.LoadBalancerSpec{
			Name: "lb", Identity: w.balancerSpec().Identity, Labels: stackit.Labels{"y.io/new": "1"}, Plan: "p50",
			SourceRanges: prefixes("192.0.2.7/24"),
			Listeners:    []stackit.Listener{{Port: 443, Protocol: stackit.ListenerTCPProxy, Pool: "api"}, {Port: 8132, Pool: "tunnel"}},
			Pools:        []stackit.TargetPool{{Name: "api", Port: 6443}, {Name: "tunnel", Port: 8132}},
		}
		for _, want := range []stackit.Change{stackit.Updated, stackit.Unchanged} {
			lb, change, err := w.client.UpdateLoadBalancer(w.ctx, spec)
			changes(t, want)(change, err)
			assert.Equal(t, stackit.Labels{"x.io.cluster": "a", "y.io.new": "1", "theirs": "x"}, lb.Labels)
			assert.Equal(t, "p50", lb.Plan)
			assert.Equal(t, prefixes("192.0.2.0/24"), lb.SourceRanges)
			assert.Len(t, lb.Listeners, 2)
		}
		assert.Len(t, w.Calls(fake.OpUpdateLoadBalancer), 1)
		assert.NotRegexp(t, `externalAddress|privateAddress|"status"`, *body)
		after := w.raw(http.MethodGet, "/load-balancers/lb", nil)
		for _, field := range []string{"future", "externalAddress", "disableTargetSecurityGroupAssignment"} {
			assert.Equal(t, before[field], after[field], field)
		}
		assert.Equal(t, first(before, "targetPools"), first(after, "targetPools"))
		assert.Equal(t, first(before, "listeners")["tcp"], first(after, "listeners")["tcp"])

		lb, _, err := w.client.UpdateLoadBalancer(w.ctx, stackit.LoadBalancerSpec{Name: "lb", Identity: spec.Identity, SourceRanges: []netip.Prefix{}})
		require.NoError(t, err)
		assert.Empty(t, lb.SourceRanges)
		assert.Len(t, lb.Listeners, 2)
	})
}

func TestUpdateStartsOverAfterAnotherWriter(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		var remove func()
		remove = w.BeforeCall(func(call fake.Call) {
			if call.Write {
				remove()
				assert.NoError(t, errOf(w.Client().AddTargets(w.ctx, pool, []stackit.Target{target("rival", 9)})))
			}
		})
		spec := w.balancerSpec()
		spec.Plan = "p50"
		require.NoError(t, errOf(w.client.UpdateLoadBalancer(w.ctx, spec)))
		assert.Len(t, w.targets(), 2)
		assert.Equal(t, "p50", w.LoadBalancers()[0].Plan)
	})
}

func TestUpdateRefusesToWriteBackWhatItDidNotUnderstand(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]string{
		"protocol": "PROTOCOL_TCP", "role": "ROLE_LISTENERS_AND_TARGETS", "version": `"version`,
	}, func(t *testing.T, w *world, text string) {
		w.SeedLoadBalancer(w.balancerSpec())
		w.rewriteReplies(func(_ *http.Request, body string) string { return strings.ReplaceAll(body, text, text+"_2") })
		spec := stackit.LoadBalancerSpec{Name: "lb", Identity: w.balancerSpec().Identity}
		require.NoError(t, errOf(w.client.UpdateLoadBalancer(w.ctx, spec)), "there is nothing to write")
		spec.Plan = "p50"
		assert.ErrorIs(t, errOf(w.client.UpdateLoadBalancer(w.ctx, spec)), errors.ErrUnsupported)
		assert.Empty(t, w.Writes())
	})
}

func TestWaitsEndAtOnceOnFailureButNotOnBootingTargets(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec())
		inactive := stackit.LoadBalancerProblem{Type: "TYPE_TARGET_NOT_ACTIVE"}
		require.NoError(t, w.SetLoadBalancerStatus("lb", "ERROR", inactive))
		require.NoError(t, errOf(w.client.WaitLoadBalancerReady(w.ctx, "lb")))

		volume := w.SeedVolume(stackit.VolumeSpec{})
		require.NoError(t, errors.Join(
			w.SetLoadBalancerStatus("lb", "ERROR", inactive, stackit.LoadBalancerProblem{Type: "TYPE_QUOTA_SECGROUP_EXCEEDED"}),
			w.SetNetworkStatus(w.network, "FAILED"), w.SetVolumeStatus(volume.ID, "ERROR_RESIZING"),
		))
		start := time.Now()
		assert.ErrorIs(t, errOf(w.client.WaitLoadBalancerReady(w.ctx, "lb")), stackit.ErrQuotaExceeded)
		assert.ErrorIs(t, errOf(w.client.WaitNetworkReady(w.ctx, w.network)), stackit.ErrFailed)
		assert.ErrorIs(t, errOf(w.client.WaitVolumeReady(w.ctx, volume.ID)), stackit.ErrFailed)
		assert.Zero(t, time.Since(start))
	})
}

func TestABalancerIsTornDownOnlyByItsOwnerAndNotRemade(t *testing.T) {
	simulate(t, fake.Options{LoadBalancerDeleteTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		w.SeedLoadBalancer(spec)
		advance := func(identity stackit.Labels) bool {
			progress, err := w.client.AdvanceLoadBalancerTeardown(w.ctx, "lb", identity)
			require.NoError(t, err)
			return progress.Done
		}
		assert.True(t, advance(stackit.Labels{"x.io/cluster": "b"}))
		assert.Empty(t, w.Writes())
		assert.False(t, advance(spec.Identity))
		assert.False(t, advance(spec.Identity))
		time.Sleep(time.Minute)
		assert.True(t, advance(spec.Identity))

		spec.MustExist = true
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec)), stackit.ErrLoadBalancerNotFound)
		assert.Len(t, w.Writes(), 1)

		w.Inject(fake.Fault{WritesOnly: true, Effect: fake.ConnReset()})
		require.ErrorIs(t, errOf(w.client.EnsureLoadBalancer(w.ctx, w.balancerSpec())), stackit.ErrOutcomeUnknown)
		assert.ErrorIs(t, errOf(w.client.AdvanceLoadBalancerTeardown(w.ctx, "lb", spec.Identity)), stackit.ErrOutcomeUnknown)
	})
}

func TestABalancersTeardownMissesNoCreateInFlight(t *testing.T) {
	simulate(t, fake.Options{LoadBalancerDeleteTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.balancerSpec()
		w.Inject(fake.Fault{Op: fake.OpCreateLoadBalancer, Effect: fake.Delay(2 * time.Second)})
		go func() { assert.NoError(t, errOf(w.client.EnsureLoadBalancer(w.ctx, spec))) }()
		time.Sleep(time.Second)
		w.Inject(fake.Fault{Op: fake.OpGetLoadBalancer, Count: 1, AfterCommit: true, Effect: fake.Delay(2 * time.Second)})
		assert.ErrorIs(t, w.client.TeardownLoadBalancer(w.ctx, spec.Name, spec.Identity), stackit.ErrOutcomeUnknown)
		assert.NoError(t, w.client.TeardownLoadBalancer(w.ctx, spec.Name, spec.Identity))
		assert.Empty(t, w.LoadBalancers())
	})
}

func TestALostUpdateCannotUndoALaterCall(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]string{"AddTargets": "add", "UpdateLoadBalancer": "update"}, func(t *testing.T, w *world, how string) {
		w.reconfigure(func(c *stackit.Config) { c.VersionedTargets = true })
		a, b := target("a", 1), target("b", 2)
		both, one := w.balancerSpec(a, b), w.balancerSpec(a)
		both.ExactPools, one.ExactPools = true, true
		w.SeedLoadBalancer(both)
		_, _, err := w.client.UpdateLoadBalancer(w.ctx, both)
		require.NoError(t, err)
		w.Inject(fake.Fault{WritesOnly: true, Count: 1, Effect: fake.LandLate(30 * time.Second)})
		ctx, cancel := context.WithTimeout(w.ctx, time.Millisecond)
		defer cancel()
		_, _, err = w.client.UpdateLoadBalancer(ctx, one)
		require.Error(t, err)
		time.Sleep(time.Second)
		if how == "update" {
			_, _, err = w.client.UpdateLoadBalancer(w.ctx, both)
		} else {
			_, err = w.client.AddTargets(w.ctx, pool, []stackit.Target{b})
		}
		require.NoError(t, err)
		time.Sleep(time.Minute)
		assert.Len(t, w.targets(), 2)

		w.ClearCalls()
		require.NoError(t, errOf(changeOf(w.client.UpdateLoadBalancer(w.ctx, both))))
		assert.Empty(t, w.Writes())
	})
}
