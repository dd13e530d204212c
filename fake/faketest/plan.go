package faketest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
)

// A plan is the faults of one run.
type plan struct {
	// name is that of the subtest.
	name   string
	faults []fault
	lags   bool
}

// A request is known by its number among those of its operation. Unlike its place among all, that
// stays the same if concurrent requests change their order.
type request struct {
	op     fake.Op
	number int
}

// A fault is one failure of one request.
type fault struct {
	request
	mode
	afterCommit bool
}

// A mode is a way to fail.
type mode struct {
	name   string
	effect fake.Effect
	// outcome ends a sentence about the request.
	outcome string
	// lasts is whether the repeats of the request fail too.
	lasts   bool
	crashes bool
	// canFollowCommit is whether it can also hit a write that has taken effect.
	canFollowCommit bool
}

var outage = mode{name: "outage", effect: fake.GatewayText(http.StatusServiceUnavailable), outcome: "got 503, and so did its repeats", lasts: true, canFollowCommit: true}

var builtInModes = []mode{
	{name: "reset", effect: fake.ConnReset(), outcome: "lost its connection", canFollowCommit: true},
	outage,
	{name: "crash", effect: fake.ConnReset(), outcome: "was the last before the controller crashed", crashes: true, canFollowCommit: true},
	{name: "failed-delete", effect: fake.FailDelete(""), outcome: "was accepted, and the deletion ended in ERROR"},
}

// singleFaults returns a plan for each way in which each request can fail.
func singleFaults(requests []fake.Call, custom map[string]fake.Effect, lags bool) (plans []plan) {
	modes := slices.Clone(builtInModes)
	for _, name := range slices.Sorted(maps.Keys(custom)) {
		modes = append(modes, mode{name: name, effect: custom[name], outcome: "met the fault " + name})
	}
	counts := map[fake.Op]int{}
	for _, call := range requests {
		counts[call.Op]++
		if call.Op == "" {
			continue // The fake does not serve it.
		}
		for _, m := range modes {
			// To a read, before and after are the same.
			for _, afterCommit := range []bool{false, true} {
				f := fault{request: request{call.Op, counts[call.Op]}, mode: m, afterCommit: afterCommit}
				if f.rule().Validate() == nil && (!afterCommit || call.Write && m.canFollowCommit) {
					plans = append(plans, plan{name: f.name(lags), faults: []fault{f}, lags: lags})
				}
			}
		}
	}
	return plans
}

// randomFaults returns n plans, each of which combines the faults of a few single ones.
func randomFaults(singles []plan, seed uint64, n int) (plans []plan) {
	const (
		fewest = 2
		most   = 5
	)
	// Most requests are polls, and most bugs are near a write. So every operation is as likely.
	byOp := map[fake.Op][]plan{}
	for _, p := range singles {
		for _, f := range p.faults {
			byOp[f.op] = append(byOp[f.op], p)
		}
	}
	ops := slices.Sorted(maps.Keys(byOp))
	for i := 0; i < n && len(ops) > 0; i++ {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		p := plan{name: fmt.Sprint("random-", i)}
		for range fewest + random.IntN(most-fewest+1) {
			choices := byOp[ops[random.IntN(len(ops))]]
			single := choices[random.IntN(len(choices))]
			f := single.faults[0]
			// A request that has failed is sent again, and that can fail too.
			for slices.ContainsFunc(p.faults, func(other fault) bool { return other.request == f.request }) {
				f.number++
			}
			p.faults = append(p.faults, f)
			p.lags = single.lags
		}
		plans = append(plans, p)
	}
	return plans
}

func (f fault) rule() fake.Fault {
	return fake.Fault{Op: f.op, Count: 1, AfterCommit: f.afterCommit, Effect: f.effect}
}

func (f fault) name(lags bool) string {
	name := fmt.Sprintf("%s-%d_%s", f.op, f.number, f.mode.name)
	if f.afterCommit {
		name += "_after"
	}
	if lags {
		name += "_lag"
	}
	return name
}

// describe returns a sentence for each fault.
func (p plan) describe() string {
	var sentences []string
	if p.lags {
		sentences = append(sentences, "Lists lagged.")
	}
	for _, f := range p.faults {
		acted := ""
		if f.afterCommit {
			acted = "took effect, but "
		}
		sentences = append(sentences, fmt.Sprintf("%s number %d %s%s.", f.op, f.number, acted, f.outcome))
	}
	return strings.Join(sentences, "\n")
}
