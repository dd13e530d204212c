package stackit_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// othersUseTheLimit makes the gateway refuse a share of all requests, whatever this process does.
func (w *world) othersUseTheLimit(share float64) (lift func()) {
	return w.Inject(fake.Fault{Probability: share, Effect: fake.RateLimit(0)})
}

// An api is a read that a test can have refused, to make one API pause.
type api struct {
	op   fake.Op
	read func(*world) error
}

var (
	iaasAPI     = api{fake.OpListAvailabilityZones, func(w *world) error { return errOf(w.client.ListZones(w.ctx)) }}
	balancerAPI = api{fake.OpListLoadBalancers, func(w *world) error { return errOf(w.client.ListLoadBalancers(w.ctx, stackit.Filter{All: true})) }}
)

// makePause returns once the API's pause has grown long.
func (w *world) makePause(a api) {
	w.Inject(fake.Fault{Op: a.op, Effect: fake.RateLimit(0)})
	assert.ErrorIs(w.t, a.read(w), stackit.ErrRateLimited)
}

func TestAProcessYieldsWhileOthersUseUpTheLimit(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusInactive, ""))
		w.othersUseTheLimit(0.5)
		ctx, cancel := context.WithTimeout(w.ctx, 30*time.Minute)
		defer cancel()
		assert.ErrorIs(t, errOf(w.client.WaitServerActive(ctx, id)), context.DeadlineExceeded)
		assert.Less(t, len(w.Calls()), 90, "without a limit it makes 360")
	})
}

func TestBlockingCallsRideOutARateLimit(t *testing.T) {
	simulateEach(t, fake.Realistic(), map[string]func(w *world) error{
		"ProvisionServer": func(w *world) error {
			spec := w.spec("new")
			spec.AllowedAddresses = prefixes("100.64.0.0/16")
			return errOf(w.client.ProvisionServer(w.ctx, spec))
		},
		"TeardownServer": func(w *world) error {
			return w.client.TeardownServer(w.ctx, stackit.Teardown{Identity: identity("a"), Pools: []stackit.PoolRef{pool}})
		},
		"TeardownLoadBalancer": func(w *world) error {
			return w.client.TeardownLoadBalancer(w.ctx, pool.LoadBalancer, w.balancerSpec().Identity)
		},
		"Sweep": func(w *world) error {
			return errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: identity("a")}))
		},
	}, func(t *testing.T, w *world, call func(*world) error) {
		w.SeedLoadBalancer(w.balancerSpec(targetOf(w.SeedServer(w.spec("a"))), target("b", 1)))
		// Each operation is refused for three minutes from its first request.
		var seen sync.Map
		w.BeforeCall(func(c fake.Call) {
			_, wasSeen := seen.LoadOrStore(c.Op, true)
			if !wasSeen {
				time.AfterFunc(3*time.Minute, w.Inject(fake.Fault{Op: c.Op, Effect: fake.RateLimit(0)}))
			}
		})
		assert.NoError(t, call(w))
		time.Sleep(3 * time.Minute)
	})
}

func TestACallThatDoesNotBlockReturnsThePause(t *testing.T) {
	for seed := range uint64(20) {
		simulate(t, fake.Options{Seed: seed}, func(t *testing.T, w *world) {
			w.othersUseTheLimit(0.7)
			for i := range 20 {
				var err error
				took := elapsed(func() { err = errOf(w.client.EnsureServer(w.ctx, w.spec(fmt.Sprint("m", i)))) })
				require.LessOrEqual(t, took, time.Minute, "seed %d", seed)
				if err == nil {
					continue
				}
				require.ErrorIs(t, err, stackit.ErrRateLimited)
				failure, _ := errors.AsType[*stackit.Error](err)
				require.Positive(t, failure.RetryAfter, "seed %d: %v", seed, err)
				time.Sleep(failure.RetryAfter)
			}
		})
	}
}

func TestAWriteThatALongPauseHasHeldReadsAgain(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		nic := w.nic("", nil)
		// While the NIC's first read is under way, another call meets four refusals.
		w.Inject(fake.Fault{Op: fake.OpListAvailabilityZones, Count: 4, Effect: fake.RateLimit(0)})
		paused := make(chan struct{})
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpListAvailabilityZones && len(w.Calls(call.Op)) == 4 {
				time.AfterFunc(time.Millisecond, func() { close(paused) })
			}
		})
		w.intercept(func(req *http.Request) (*http.Response, error) {
			resp, err := w.RoundTrip(req)
			if strings.HasSuffix(req.URL.Path, nic) {
				<-paused
			}
			return resp, err
		})
		concurrently(2, func(i int) {
			if i == 0 {
				assert.NoError(t, w.client.DeleteNIC(w.ctx, nic))
				return
			}
			time.Sleep(time.Second)
			assert.NoError(t, errOf(w.client.ListZones(w.ctx)))
		})
		assert.Len(t, w.Calls(fake.OpGetProjectNIC), 2)
	})
}

func TestWorkResumesSoonAfterAnOutageThatFollowsAPause(t *testing.T) {
	type history struct {
		refusedShare float64
		outage       time.Duration
	}
	for name, before := range map[string]history{"a stray 429": {0, time.Minute}, "an overload": {0.5, 5 * time.Minute}} {
		for seed := range uint64(10) {
			simulate(t, fake.Options{Seed: seed}, func(t *testing.T, w *world) {
				w.Inject(fake.Fault{Count: 1, Effect: fake.RateLimit(0)})
				require.NoError(t, errOf(w.client.ListZones(w.ctx)))
				if before.refusedShare > 0 {
					lift := w.othersUseTheLimit(before.refusedShare)
					w.boot("a")
					w.boot("b")
					w.boot("c")
					lift()
				}
				time.AfterFunc(before.outage, w.Inject(fake.Fault{Effect: fake.RateLimit(0)}))
				took := elapsed(func() { w.boot("d") })
				assert.LessOrEqual(t, took, before.outage+30*time.Second, "after %s, seed %d", name, seed)
			})
		}
	}
}

func TestOneProjects429sPauseNoOther(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		cache := w.cacheVia(func(req *http.Request) (*http.Response, error) {
			if strings.Contains(req.URL.Path, numberedID(0)) {
				return reply(http.StatusTooManyRequests, "slow down"), nil
			}
			return w.RoundTrip(req)
		})
		refused := w.tenant(cache, 0, nil)
		healthy := w.cached(cache, nil)
		stop := w.keepCalling(3, func(ctx context.Context, _ int) { _, _ = refused.ListNetworks(ctx, stackit.Filter{All: true}) })
		defer stop()
		for i := range 30 {
			time.Sleep(40 * time.Second)
			took := elapsed(func() { assert.NoError(t, errOf(healthy.ListNetworks(w.ctx, stackit.Filter{All: true}))) })
			// The first success shows that the limit is not the address's.
			if i > 1 {
				assert.LessOrEqual(t, took, 5*time.Second, "call %d", i)
			}
		}
	})
}

func TestAPauseThatIsOverDoesNotUseUpADeadline(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusInactive, ""))
		lift := w.othersUseTheLimit(1)
		require.Error(t, errOf(w.client.ListZones(w.ctx)))
		lift()
		time.Sleep(time.Minute)

		time.AfterFunc(time.Second, func() { assert.NoError(t, w.SetServerStatus(id, stackit.ServerStatusActive, "")) })
		ctx, cancel := context.WithTimeout(w.ctx, 12*time.Second)
		defer cancel()
		assert.NoError(t, errOf(w.client.WaitServerActive(ctx, id)))
	})
}

func TestACallThatDoesNotBlockReturnsInTimeBesideThoseThatDo(t *testing.T) {
	for seed := range uint64(10) {
		options := fake.Realistic()
		options.Seed = seed
		simulate(t, options, func(t *testing.T, w *world) {
			w.othersUseTheLimit(0.7)
			ctx, cancel := context.WithTimeout(w.ctx, 10*time.Minute)
			defer cancel()
			concurrently(8, func(i int) {
				time.Sleep(time.Duration(i) * 20 * time.Second)
				// Some of the calls are for the same machine.
				spec := w.spec(fmt.Sprint("m", i%6))
				if i < 4 {
					_, _, _ = w.client.ProvisionServer(ctx, spec)
					return
				}
				for ctx.Err() == nil {
					took := elapsed(func() { _, _, _ = w.client.EnsureServer(ctx, spec) })
					assert.LessOrEqual(t, took, time.Minute+time.Second, "seed %d, caller %d", seed, i)
					time.Sleep(20 * time.Second)
				}
			})
		})
	}
}

func TestProvisionServerKeepsItsProgressUnderARateLimit(t *testing.T) {
	type start struct {
		options fake.Options
		want    stackit.Change
	}
	// provision returns how many reads have fetched the user data.
	provision := func(t *testing.T, from start, faults ...fake.Fault) (downloads int) {
		simulate(t, from.options, func(t *testing.T, w *world) {
			spec := w.spec("a")
			spec.UserData = make([]byte, 10_000)
			if from.want == stackit.Updated {
				w.SeedServer(spec)
			}
			spec.AllowedAddresses = prefixes("100.64.0.0/16")
			for _, fault := range faults {
				w.Inject(fault)
			}
			_, change, err := w.client.ProvisionServer(w.ctx, spec)
			require.NoError(t, err)
			assert.Equal(t, from.want, change)
			for _, call := range w.Calls() {
				if !call.Write && call.ResponseBytes > len(spec.UserData) {
					downloads++
				}
			}
		})
		return downloads
	}
	for name, from := range map[string]start{
		"a boot": {fake.Realistic(), stackit.Created}, "no boot": {fake.Options{}, stackit.Created}, "an adoption": {fake.Realistic(), stackit.Updated},
	} {
		for _, op := range []fake.Op{fake.OpCreateServer, fake.OpListServerNICs, fake.OpUpdateNic} {
			t.Run(fmt.Sprint(name, "/", op), func(t *testing.T) {
				assert.Equal(t, provision(t, from), provision(t, from, fake.Fault{Op: op, Count: 8, Effect: fake.RateLimit(0)}))
			})
		}
	}
}

func TestProvisionServerAppliesAnEditThatARateLimitHasRefused(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		w.SeedServer(spec)
		spec.Name = "renamed"
		spec.Labels = stackit.Labels{"edited": "yes"}
		spec.Metadata = map[string]any{"edited": true}
		w.Inject(fake.Fault{Op: fake.OpUpdateServer, Count: 8, Effect: fake.RateLimit(0)})
		_, change, err := w.client.ProvisionServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, stackit.Updated, change)
		assert.True(t, w.Servers()[0].Satisfies(spec))
	})
}

func TestACallDoesNotSitOutAPauseThatLeavesItNoTime(t *testing.T) {
	simulate(t, fake.Options{Latency: latency}, func(t *testing.T, w *world) {
		lift := w.othersUseTheLimit(1)
		failure, _ := errors.AsType[*stackit.Error](errOf(w.client.ListZones(w.ctx)))
		lift()
		// The deadline would cut the create short, and so leave its outcome unknown.
		ctx, cancel := context.WithTimeout(w.ctx, failure.RetryAfter+latency+latency/4)
		defer cancel()
		w.ClearCalls()
		assert.ErrorIs(t, errOf(w.client.EnsureServer(ctx, w.spec("a"))), stackit.ErrRateLimited)
		assert.Empty(t, w.Calls())
	})
}

func TestARefusedWithdrawalReadsTheTwinAgain(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute, ListLag: 10 * time.Second}, func(t *testing.T, w *world) {
		older, _, err := w.process().EnsureServer(w.ctx, w.spec("a"))
		require.NoError(t, err)
		time.Sleep(2 * time.Second)
		// The older twin goes while the delete of the younger one is being refused.
		w.Inject(fake.Fault{Op: fake.OpDeleteServer, Count: 1, Effect: fake.RateLimit(0)})
		w.AfterCall(func(call fake.Call) {
			if call.Status == http.StatusTooManyRequests {
				assert.NoError(t, w.Remove(older.ID))
			}
		})
		w.boot("a")
		assert.Len(t, w.Calls(fake.OpDeleteServer), 1)
		assert.Len(t, w.Servers(), 1)
	})
}

func TestThePauseShrinksWithSpeed(t *testing.T) {
	const speed = 100
	simulate(t, fake.Options{Speed: speed}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusInactive, ""))
		w.othersUseTheLimit(0.5)
		assert.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, id)), context.DeadlineExceeded)
		calls := w.Calls()
		require.Greater(t, len(calls), 20)
		assert.Less(t, len(calls), 150, "it yields")
		for i := 1; i < len(calls); i++ {
			assert.LessOrEqual(t, speed*calls[i].Time.Sub(calls[i-1].Time), 3*time.Minute, "a pause, and a poll that it has stretched")
		}
	})
}

func TestACallThatDoesNotBlockReturnsInTimeBehindADelete(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]api{"IaaS": iaasAPI, "balancers": balancerAPI}, func(t *testing.T, w *world, paused api) {
		w.reconfigure(func(c *stackit.Config) { c.RequestTimeout = 5 * time.Minute })
		spec := w.spec("a")
		spec.SecurityGroups = []string{w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"}).Name}
		old := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "old"})
		w.Inject(fake.Fault{Op: fake.OpDeleteSecurityGroup, Effect: fake.Delay(4 * time.Minute)})
		concurrently(3, func(i int) {
			time.Sleep(time.Duration(i) * time.Second)
			switch i {
			case 0:
				assert.NoError(t, w.client.DeleteSecurityGroup(w.ctx, old.ID))
			case 1:
				took := elapsed(func() { assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrRateLimited) })
				assert.Equal(t, time.Minute, took)
			case 2:
				w.makePause(paused)
			}
		})
	})
}

func TestAPauseDoesNotCutShortAWriteThatHasBeenSent(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.SeedLoadBalancer(w.balancerSpec(target("x", 1)))
		w.reconfigure(func(c *stackit.Config) { c.RequestTimeout = 5 * time.Minute })
		w.makePause(iaasAPI)
		time.Sleep(10 * time.Second) // The pacer's next turn is then free.
		// The write is under way when the call's minute is over.
		w.Inject(fake.Fault{Op: fake.OpGetLoadBalancer, Count: 1, Effect: fake.Delay(59 * time.Second)})
		w.Inject(fake.Fault{Op: fake.OpUpdateLoadBalancer, AfterCommit: true, Effect: fake.Delay(2200 * time.Millisecond)})
		assert.NoError(t, errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("y", 2)})))
	})
}
