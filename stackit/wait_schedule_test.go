package stackit_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// readsAfter returns the seconds from the last write of the given kind to each later one of the reads.
func (w *world) readsAfter(write fake.Op, reads ...fake.Op) (ages []int) {
	writes := w.Calls(write)
	began := writes[len(writes)-1].Time
	for _, call := range w.Calls(reads...) {
		age := int(call.Time.Sub(began).Seconds())
		if age > 0 {
			ages = append(ages, age)
		}
	}
	return ages
}

func (w *world) boot(name string) *stackit.Server {
	w.t.Helper()
	server, _, err := w.client.ProvisionServer(w.ctx, w.spec(name))
	require.NoError(w.t, err)
	return server
}

func (w *world) bootPolls() []int {
	return w.readsAfter(fake.OpCreateServer, fake.OpListServers, fake.OpGetServer)
}

func TestWaitsPollWhenAnAnswerIsLikely(t *testing.T) {
	options := fake.Options{
		BootTime: 93 * time.Second, DeleteTime: 16 * time.Second,
		LoadBalancerTime: 88 * time.Second, LoadBalancerDeleteTime: 33 * time.Second,
	}
	simulate(t, options, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.BootVolume.Ephemeral = true
		server, _, err := w.client.ProvisionServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Subset(t, []int{5, 15, 40, 80, 85, 90, 95}, w.bootPolls())
		assert.Subset(t, w.bootPolls(), []int{5, 15, 40, 80, 85, 90, 95})

		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID}))
		assert.Equal(t, []int{5, 15, 20}, w.readsAfter(fake.OpDeleteServer, fake.OpGetServer))

		balancer := w.balancerSpec(target("a", 1))
		require.NoError(t, errOf(w.client.EnsureLoadBalancer(w.ctx, balancer)))
		require.NoError(t, errOf(w.client.WaitLoadBalancerReady(w.ctx, balancer.Name)))
		assert.Equal(t, []int{5, 15, 40, 80, 85, 90}, w.readsAfter(fake.OpCreateLoadBalancer, fake.OpGetLoadBalancer))

		require.NoError(t, w.client.TeardownLoadBalancer(w.ctx, balancer.Name, balancer.Identity))
		assert.Equal(t, []int{5, 15, 25, 30, 35}, w.readsAfter(fake.OpDeleteLoadBalancer, fake.OpGetLoadBalancer))
	})
}

func TestAFastCloudIsFollowedFromTheSecondBoot(t *testing.T) {
	simulate(t, fake.Options{BootTime: 22 * time.Second}, func(t *testing.T, w *world) {
		assert.Equal(t, 40*time.Second, elapsed(func() { w.boot("first") }))
		for i := range 5 {
			assert.Equal(t, 25*time.Second, elapsed(func() { w.boot(fmt.Sprint("m", i)) }))
		}
	})
}

func TestACloudThatNeedsNoTimeCostsNoWait(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		for i := range 3 {
			assert.Zero(t, elapsed(func() {
				id := w.boot(fmt.Sprint("m", i)).ID
				require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: id}))
			}))
		}
	})
}

func TestAnOverdueBootIsPolledLessOften(t *testing.T) {
	simulate(t, fake.Options{BootTime: 30 * time.Minute}, func(t *testing.T, w *world) {
		assert.LessOrEqual(t, elapsed(func() { w.boot("a") }), 30*time.Minute+30*time.Second)
		assert.Less(t, len(w.bootPolls()), 100)
	})
}

func TestAWaitForWorkOfUnknownAgePollsAtEachInterval(t *testing.T) {
	simulate(t, fake.Options{BootTime: 22 * time.Second}, func(t *testing.T, w *world) {
		require.NoError(t, errOf(w.process().EnsureServer(w.ctx, w.spec("a"))))
		assert.Equal(t, 25*time.Second, elapsed(func() { w.boot("a") }))
	})
}

func TestAShortPollIntervalIsHonoured(t *testing.T) {
	for _, boot := range []time.Duration{3 * time.Second, 20 * time.Second, 140 * time.Second} {
		simulate(t, fake.Options{BootTime: boot}, func(t *testing.T, w *world) {
			w.reconfigure(func(c *stackit.Config) { c.PollInterval = 100 * time.Millisecond })
			assert.LessOrEqual(t, elapsed(func() { w.boot("a") }), boot+100*time.Millisecond)
		})
	}
}

func TestALongGapDoesNotUseUpADeadline(t *testing.T) {
	for boot := 16 * time.Second; boot < 75*time.Second; boot += 7 * time.Second {
		simulate(t, fake.Options{BootTime: boot}, func(t *testing.T, w *world) {
			ctx, cancel := context.WithTimeout(w.ctx, boot+6*time.Second)
			defer cancel()
			assert.NoError(t, errOf(w.client.ProvisionServer(ctx, w.spec("a"))), boot)
		})
	}
}

func TestTwoWaitsThatAreDueShareAList(t *testing.T) {
	simulate(t, fake.Options{BootTime: 93 * time.Second}, func(t *testing.T, w *world) {
		concurrently(2, func(i int) {
			time.Sleep(time.Duration(i) * 100 * time.Millisecond)
			w.boot(fmt.Sprint("m", i))
		})
		assert.Len(t, w.readsAfter(fake.OpCreateServer, fake.OpListServers), 7)
	})
}

func TestAnEarlyLackOfCapacityIsReportedPromptly(t *testing.T) {
	for showsAfter, knownAfter := range map[time.Duration]time.Duration{3 * time.Second: 6 * time.Second, 12 * time.Second: 16 * time.Second} {
		options := fake.Realistic()
		options.NoCapacityTime = showsAfter
		simulate(t, options, func(t *testing.T, w *world) {
			// The usual boot that comes first must not teach the client to look later.
			spec := w.spec("b")
			spec.Zone = w.boot("a").Zone
			w.SetZoneCapacity(spec.Zone, 1)
			took := elapsed(func() {
				assert.ErrorIs(t, errOf(w.client.ProvisionServer(w.ctx, spec)), stackit.ErrNoCapacity)
			})
			assert.Greater(t, took, showsAfter)
			assert.Less(t, took, knownAfter)
		})
	}
}

func TestProvisionServerDoesNotPollWhatItHasJustSeenBooting(t *testing.T) {
	simulate(t, fake.Options{BootTime: 3 * time.Second}, func(t *testing.T, w *world) {
		w.boot("a")
		assert.Len(t, w.Calls(fake.OpListServers), 2, "the look-up, and the poll after 5 s")
	})
}

func TestTheScheduleShrinksWithSpeed(t *testing.T) {
	const speed = 100
	simulate(t, fake.Options{Speed: speed, BootTime: 93 * time.Second}, func(t *testing.T, w *world) {
		took := elapsed(func() { w.boot("a") })
		assert.InDelta(t, 95, (speed * took).Seconds(), 1)
		assert.Len(t, w.Calls(fake.OpListServers), 1+7, "the look-up, and the polls as in life")
	})
}

func TestALongPollIntervalStillSeesABootWithinOne(t *testing.T) {
	for _, interval := range []time.Duration{20 * time.Second, time.Minute} {
		for boot := 75 * time.Second; boot <= 145*time.Second; boot += 10 * time.Second {
			simulate(t, fake.Options{BootTime: boot}, func(t *testing.T, w *world) {
				w.reconfigure(func(c *stackit.Config) { c.PollInterval = interval })
				assert.LessOrEqual(t, elapsed(func() { w.boot("a") }), boot+interval+time.Second, "a boot of %s, polled every %s", boot, interval)
			})
		}
	}
}
