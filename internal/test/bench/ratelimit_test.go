package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A limitedFleet is workers that make machines behind one token bucket, split among processes.
type limitedFleet struct{ processes, workers, rate, burst int }

type limitedCost struct {
	took            time.Duration
	served, refused int64
}

func (c limitedCost) refusedPercent() float64 { return 100 * float64(c.refused) / float64(c.served) }

// The ways to make a process.
var (
	plainLoop = func(_ *testing.T, config stackit.Config, _ float64) driver { return baseline{config} }
	learning  = func(t *testing.T, config stackit.Config, _ float64) driver {
		client, err := stackit.New(config)
		require.NoError(t, err)
		return library{client}
	}
	told = func(t *testing.T, config stackit.Config, share float64) driver {
		config.RequestsPerSecond = 0.9 * share
		return learning(t, config, share)
	}
)

// run makes two machines for each worker, and at least ten. Workers start within a second,
// and try again five seconds after an error.
func (f limitedFleet) run(t *testing.T, newProcess func(*testing.T, stackit.Config, float64) driver) (c limitedCost) {
	synctest.Test(t, func(t *testing.T) {
		opts := evenBoots
		opts.RequestsPerSecond, opts.RequestBurst = float64(f.rate), f.burst
		cloud := fake.New(opts)
		network := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
		var served, refused, next atomic.Int64
		cloud.AfterCall(func(call fake.Call) {
			if cloud.ClearCalls(); call.Status == http.StatusTooManyRequests {
				refused.Add(1)
			} else {
				served.Add(1)
			}
		})
		processes := make([]driver, f.processes)
		for i := range processes {
			processes[i] = newProcess(t, cloud.Config(), float64(f.rate)/float64(f.processes))
		}
		start, machines := time.Now(), max(10, 2*f.workers)
		measure(cloud, f.workers, func(i int) {
			time.Sleep(rand.N(time.Second))
			for n := next.Add(1); n <= int64(machines); n = next.Add(1) {
				spec := machine(fmt.Sprint("machine-", n), network)
				for spec.UserData = nil; ; time.Sleep(5 * time.Second) {
					_, err := processes[i%f.processes].create(t.Context(), spec)
					if err == nil || !assert.True(t, stackit.IsRetryable(err), err) {
						break
					}
				}
			}
		})
		c = limitedCost{time.Since(start), served.Load(), refused.Load()}
		assert.Len(t, cloud.Servers(), machines)
	})
	return c
}

func TestALearnedLimitCostsLittleMoreThanAKnownOne(t *testing.T) {
	for _, f := range []limitedFleet{{1, 1, 1, 1}, {1, 50, 2, 2}, {1, 200, 1, 50}, {1, 200, 20, 1}, {2, 50, 20, 10}} {
		ours := f.run(t, learning)
		assert.LessOrEqual(t, ours.refusedPercent(), 15.0, "%+v", f)
		assert.LessOrEqual(t, ours.took.Seconds(), 1.25*f.run(t, told).took.Seconds(), "%+v, in virtual time", f)
	}
}

// TestRateLimitReport prints the median and the worst cell of each part of a grid of workers, rates and bursts.
func TestRateLimitReport(t *testing.T) {
	if !*report {
		t.Skip("make bench runs this")
	}
	header("Processes", "Burst", "Time, relative to that client", "Time, relative to the plain loop", "Refused, %", "Refused for that client, %")
	for _, part := range []struct {
		processes int
		bursts    []int
	}{{1, []int{1}}, {1, []int{3, 50}}, {2, []int{1}}, {2, []int{3, 50}}} {
		var againstTold, againstPlain, refused, toldRefused []float64
		for _, workers := range []int{part.processes, 10, 50, 200} {
			for _, rate := range []int{1, 2, 5, 20} {
				for _, burst := range part.bursts {
					f := limitedFleet{part.processes, workers, rate, burst}
					ours, known := f.run(t, learning), f.run(t, told)
					againstTold = append(againstTold, ours.took.Seconds()/known.took.Seconds())
					refused, toldRefused = append(refused, ours.refusedPercent()), append(toldRefused, known.refusedPercent())
					againstPlain = append(againstPlain, ours.took.Seconds()/f.run(t, plainLoop).took.Seconds())
				}
			}
		}
		spread := func(format string, values []float64) string {
			slices.Sort(values)
			return fmt.Sprintf(format+" ("+format+")", values[len(values)/2], values[len(values)-1])
		}
		row(fmt.Sprint(part.processes), strings.Trim(strings.ReplaceAll(fmt.Sprint(part.bursts), " ", ", "), "[]"),
			spread("%.2f", againstTold), spread("%.2f", againstPlain), spread("%.0f", refused), spread("%.0f", toldRefused))
	}
}
