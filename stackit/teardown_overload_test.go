package stackit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestACallThatDoesNotBlockReturnsInTimeBehindATeardown(t *testing.T) {
	teardown := stackit.Teardown{Identity: identity("a"), Pools: []stackit.PoolRef{pool}}
	advance := func(w *world) error { return errOf(w.client.AdvanceServerTeardown(w.ctx, teardown)) }
	add := func(w *world) error { return errOf(w.client.AddTargets(w.ctx, pool, []stackit.Target{target("y", 2)})) }
	type wait struct {
		call   func(*world) error
		paused api
		// starts has a time for each call, from when the teardown began.
		starts []time.Duration
	}
	simulateEach(t, fake.Options{}, map[string]wait{
		"for the teardown's lock":           {advance, balancerAPI, []time.Duration{time.Second}},
		"for the balancer's lock":           {add, iaasAPI, []time.Duration{time.Second}},
		"for a write that it shares":        {add, balancerAPI, []time.Duration{time.Millisecond}},
		"with a caller that runs out first": {add, balancerAPI, []time.Duration{time.Second, 30 * time.Second}},
	}, func(t *testing.T, w *world, c wait) {
		w.reconfigure(func(c *stackit.Config) { c.RequestTimeout = 5 * time.Minute })
		w.SeedLoadBalancer(w.balancerSpec(targetOf(w.SeedServer(w.spec("a"))), target("x", 1)))
		w.Inject(fake.Fault{Op: fake.OpGetLoadBalancer, Count: 1, Effect: fake.Delay(4 * time.Minute)})
		time.AfterFunc(2*time.Second, func() { w.makePause(c.paused) })
		for _, start := range c.starts {
			time.AfterFunc(start, func() {
				var err error
				assert.Equal(t, time.Minute, elapsed(func() { err = c.call(w) }))
				var failure *stackit.Error
				if assert.ErrorAs(t, err, &failure) {
					assert.ErrorIs(t, failure, stackit.ErrRateLimited)
					assert.Positive(t, failure.RetryAfter)
				}
			})
		}

		assert.NoError(t, w.client.TeardownServer(w.ctx, teardown))

		assert.Equal(t, []stackit.Target{target("x", 1)}, w.targets(), "the edit of a caller that has left is dropped")
	})
}
