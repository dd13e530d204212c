package faketest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
)

// A plan is what disturbs one run.
type plan struct {
	// name is that of the subtest.
	name   string
	faults []fault
	lags   bool
	// event names the run's event, if any. Without a fault, it comes once the controller is done.
	// After a crash, it comes before the controller starts again.
	event string
}

type pointKind int

const (
	cloudRequest pointKind = iota
	storeRead
	storeWrite
)

// A visit is a request, a [Read] or a [Write].
type visit struct {
	kind pointKind
	// name is the operation of a request.
	name    string
	isWrite bool
	// hasChanged is whether a Read's result differs from the previous one.
	hasChanged bool
}

// A point is a visit, known by its number among those of its name. Unlike its place among all, that
// stays the same if concurrent requests change their order.
type point struct {
	kind   pointKind
	name   string
	number int
}

// A counter numbers visits. Its keys have no number.
type counter map[point]int

func (c counter) next(v visit) point {
	p := point{kind: v.kind, name: v.name}
	c[p]++
	p.number = c[p]
	return p
}

// A fault is one disturbance at one point. The zero value is none.
type fault struct {
	at point
	mode
	afterCommit bool
}

// prevents reports whether the fault keeps a write from taking effect.
func (f fault) prevents() bool {
	return slices.Contains([]action{fail, crash, lose}, f.action) && !f.afterCommit
}

// singleFaults returns a plan for each way to disturb each visit.
func (s Scenario[State]) singleFaults(visits []visit, lags bool) (plans []plan) {
	counts := counter{}
	for _, v := range visits {
		at := counts.next(v)
		if v.kind == cloudRequest && v.name == "" {
			continue // The fake does not serve it.
		}
		for _, m := range s.modesAt(v) {
			if lags && !m.meetsLag() {
				continue
			}
			if m.action == overlap && s.options().ListLag > 0 {
				continue // Two controllers cannot avoid a duplicate then.
			}
			plans = append(plans, fault{at: at, mode: m}.plan(lags))
			// To a read, before and after are the same.
			if v.isWrite && m.canFollowCommit {
				plans = append(plans, fault{at: at, mode: m, afterCommit: true}.plan(lags))
			}
			if v.isWrite && m.action == crash {
				plans = append(plans, s.eventsAfter(fault{at: at, mode: m, afterCommit: true}.plan(lags))...)
			}
		}
	}
	return plans
}

// eventsAfter returns a plan for each event that comes while the controller is down. Its successor
// then meets a changed world, and a write of which it has no record.
func (s Scenario[State]) eventsAfter(crash plan) (plans []plan) {
	for _, event := range slices.Sorted(maps.Keys(s.Events)) {
		p := crash
		p.name += "_" + event
		p.event = event
		plans = append(plans, p)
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
	byName := map[string][]plan{}
	for _, p := range singles {
		for _, f := range p.faults {
			// An event has its own reference. A fault during an overlap can leave twins that nobody may withdraw.
			if p.event == "" && f.action != overlap {
				byName[f.at.name] = append(byName[f.at.name], p)
			}
		}
	}
	names := slices.Sorted(maps.Keys(byName))
	for i := 0; i < n && len(names) > 0; i++ {
		random := rand.New(rand.NewPCG(seed, uint64(i)))
		p := plan{name: fmt.Sprint("random-", i)}
		for range fewest + random.IntN(most-fewest+1) {
			choices := byName[names[random.IntN(len(names))]]
			single := choices[random.IntN(len(choices))]
			f := single.faults[0]
			// During a longer refusal, a step that an earlier crash has left waiting would wake at its deadline.
			f.lasts = min(f.lasts, outageLimit)
			// A request that has failed is sent again, and that can fail too.
			for slices.ContainsFunc(p.faults, func(other fault) bool { return other.at == f.at }) {
				f.at.number++
			}
			p.faults = append(p.faults, f)
			p.lags = single.lags
		}
		plans = append(plans, p)
	}
	return plans
}

// plan returns the plan that has only this fault.
func (f fault) plan(lags bool) plan {
	p := plan{name: fmt.Sprintf("%s-%d_%s", f.at.name, f.at.number, f.name), faults: []fault{f}, lags: lags}
	if f.afterCommit {
		p.name += "_after"
	}
	if lags {
		p.name += "_lag"
	}
	if f.action == raiseEvent {
		p.event = f.name
	}
	return p
}

// describe returns a sentence for each disturbance.
func (p plan) describe() string {
	var sentences []string
	if p.lags {
		sentences = append(sentences, "Lists lagged.")
	}
	if p.endsWithEvent() {
		sentences = append(sentences, "The event "+p.event+" came when the controller was done.")
	}
	for _, f := range p.faults {
		acted := ""
		if f.afterCommit {
			acted = "took effect, but "
		}
		sentences = append(sentences, fmt.Sprintf("%s number %d %s%s.", f.at.name, f.at.number, acted, f.outcome))
	}
	if p.hasEventAfterCrash() {
		sentences = append(sentences, "The event "+p.event+" came before it started again.")
	}
	return strings.Join(sentences, "\n")
}

func (p plan) endsWithEvent() bool { return p.event != "" && len(p.faults) == 0 }

func (p plan) hasEventAfterCrash() bool {
	return p.event != "" && len(p.faults) > 0 && p.faults[0].action == crash
}
