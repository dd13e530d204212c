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
