package bench

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// fewAtATime is the work of shoots that no rate limit disturbs, and the most requests for a machine.
var fewAtATime = []struct {
	work string
	seed
	maxRequests float64
}{
	{"A lone machine", seed{shoots: 100, added: 1, atOnce: 1}, 16},
	{"Three machines at once, beside 20", seed{shoots: 30, running: 20, added: 3, atOnce: 3}, 10},
	{"A rolling update of 20, one at a time", seed{shoots: 4, running: 20, added: 20, removed: 20, atOnce: 1}, 23},
	{"The same, three at a time", seed{shoots: 4, running: 20, added: 20, removed: 20, atOnce: 3}, 20},
}

func TestAFewMachinesAtATimeMeetTheirTargets(t *testing.T) {
	for _, c := range fewAtATime {
		t.Run(c.work, func(t *testing.T) {
			got := c.run(t, reference)
			assertAtMost(t, got.cost, c.maxRequests, 50)
			assert.Less(t, got.slowest, learnsWithin)
			assert.Zero(t, got.failedCalls)
		})
	}
}

// An overload is shoots that want more requests than their address is allowed, and the most that this may cost.
type overload struct {
	seed
	maxSeconds, maxRequests float64
	maxFailedCalls          int
}

func threeEach(shoots, rate int) seed { return seed{shoots: shoots, added: 3, atOnce: 3, rate: rate} }

var overloads = []overload{
	{seed: threeEach(100, 10), maxSeconds: 560, maxRequests: 11, maxFailedCalls: 3},
	{seed: threeEach(250, 10), maxSeconds: 800, maxRequests: 12, maxFailedCalls: 10},
	{seed: threeEach(250, 5), maxSeconds: 1500, maxRequests: 22, maxFailedCalls: 75},
}

func (o overload) check(t *testing.T) seedCost {
	got := o.run(t, reference)
	assert.LessOrEqual(t, got.took.Seconds(), o.maxSeconds, "seconds for all")
	assert.LessOrEqual(t, got.requests, o.maxRequests, "requests a machine")
	assert.LessOrEqual(t, got.failedCalls, o.maxFailedCalls, "failed calls")
	assert.Zero(t, got.unfinished)
	return got
}

// The report checks the heavier ones.
func TestAnOverloadDoesNotFeedItself(t *testing.T) { overloads[0].check(t) }

const (
	idleClusters       = 200
	maxIdleRequests    = 130.0
	maxIdleInOneSecond = 10.0
	maxUnnoticed       = 110 * time.Second
)

func TestIdleClustersMeetTheirTargets(t *testing.T) {
	got := runIdleClusters(t, idleClusters)
	assert.LessOrEqual(t, got.requestsAMinute, maxIdleRequests)
	assert.LessOrEqual(t, got.busiestSecond, maxIdleInOneSecond)
	assert.LessOrEqual(t, got.noticed, maxUnnoticed)
}

func (c seedCost) String() string {
	s := fmt.Sprintf("%.0f / %.1f / %d", c.took.Seconds(), c.requests, c.failedCalls)
	if c.handedBack > 0 {
		s += fmt.Sprintf(", and %d handed back", c.handedBack)
	}
	if c.unfinished > 0 {
		s += fmt.Sprintf(", and %d machines given up", c.unfinished)
	}
	return s
}

func TestClustersReport(t *testing.T) {
	skipUnlessReporting(t)
	header("Work", "Measure", "Reference provider", "At most", "STACKIT's provider (modelled)", "Plain retry loop")
	// Without a 429, the plain loop makes the model's calls.
	const asModel = "The same"
	requests := func(c cost) string { return fmt.Sprintf("%.1f", c.requests) }
	var bars []chartRow
	for _, c := range fewAtATime {
		measure := "Requests for a create"
		if c.removed > 0 {
			measure += " and a delete"
		}
		ours := c.run(t, reference).cost
		theirs := c.run(t, modelled).cost
		row(c.work, measure, requests(ours), fmt.Sprint(c.maxRequests), requests(theirs), asModel)
		bars = append(bars, chartRow{c.work, []float64{ours.requests, theirs.requests}})
	}
	for _, o := range overloads {
		work := fmt.Sprintf("%d processes at %d requests a second", o.shoots, o.rate)
		ours := o.check(t)
		theirs := o.run(t, modelled)
		plain := o.run(t, plainLoop)
		row(work, "Seconds for all / requests a machine / failed calls",
			ours.String(), fmt.Sprintf("%v / %v / %d", o.maxSeconds, o.maxRequests, o.maxFailedCalls), theirs.String(), plain.String())
		bars = append(bars, chartRow{work, []float64{ours.requests, theirs.requests, plain.requests}})
	}
	idle := runIdleClusters(t, idleClusters)
	row(fmt.Sprint(idleClusters, " idle clusters in one process"), "Requests a minute / in the busiest second / seconds to notice a loss",
		fmt.Sprintf("%.0f / %.0f / %.0f", idle.requestsAMinute, idle.busiestSecond, idle.noticed.Seconds()),
		fmt.Sprintf("%v / %v / %v", maxIdleRequests, maxIdleInOneSecond, maxUnnoticed.Seconds()), "Not modelled", "Not modelled")
	ours := runMCM(t, mcmLoad, reference).create
	theirs := runMCM(t, mcmLoad, modelled).create
	row("500 machines on 50 workers", "Requests for a create",
		fmt.Sprintf("%.2f", ours.requests), fmt.Sprint(maxFleetCreate), fmt.Sprintf("%.2f", theirs.requests), asModel)
	bars = append(bars, chartRow{"500 machines on 50 workers", []float64{ours.requests, theirs.requests}})
	assert.NoError(t, os.WriteFile(chartFile, []byte(chart(bars)), 0o600))
}
