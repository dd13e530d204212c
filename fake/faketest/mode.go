package faketest

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/fake"
)

const (
	// outageLimit exceeds the time for which clients retry.
	outageLimit = 2 * time.Minute
	// refusalLimit exceeds the time for which the blocking calls of package stackit ride out a refusal.
	refusalLimit = time.Hour
	// retryAfter is long, so that a client rides out a rate limit with few requests, which keeps a run short.
	retryAfter = 5 * time.Minute
)

const noValidHost = "No valid host was found. There are not enough hosts available."

// An action is what a run does at a point.
type action int

const (
	proceed action = iota
	fail
	crash
	lose
	serveStale
	overlap
	raiseEvent
)

// A mode is a way to disturb the controller.
type mode struct {
	name string
	// outcome ends a sentence about the point.
	outcome string
	action  action
	// effect is what happens to a request.
	effect fake.Effect
	// lasts is for how long the repeats of a request fail too, unless the step returns.
	lasts time.Duration
	// spreads is whether all other requests fail with the repeats.
	spreads bool
	// canFollowCommit is whether it can also hit a write that has taken effect.
	canFollowCommit bool
	// isOwn is whether the scenario has added it. Its name may then be that of a built-in one.
	isOwn bool
}

var (
	resetMode        = mode{name: "reset", outcome: "lost its connection", action: fail, effect: fake.ConnReset(), canFollowCommit: true}
	outageMode       = mode{name: "outage", outcome: "got 503, and so did its repeats", action: fail, effect: fake.GatewayText(http.StatusServiceUnavailable), lasts: outageLimit, canFollowCommit: true}
	crashMode        = mode{name: "crash", outcome: "was the last before the controller crashed", action: crash, effect: fake.ConnReset(), canFollowCommit: true}
	failedDeleteMode = mode{name: "failed-delete", outcome: "was accepted, and the deletion ended in ERROR", action: fail, effect: fake.FailDelete("")}
	rateLimitMode    = mode{name: "rate-limit", outcome: "got 429, and so did all requests for a while", action: fail, effect: fake.RateLimit(retryAfter), lasts: refusalLimit, spreads: true}
	quotaMode        = mode{name: "quota", outcome: "exceeded a quota, and so did its repeats", action: fail, lasts: refusalLimit}
	capacityMode     = mode{name: "no-capacity", outcome: "was refused for lack of capacity, and so were its repeats", action: fail, lasts: refusalLimit}
	overlapMode      = mode{name: "overlap", outcome: "was under way when a second controller started", action: overlap}
	errorMode        = mode{name: "error", outcome: "returned an error", action: fail, canFollowCommit: true}
	lostMode         = mode{name: "lost", outcome: "seemed to succeed, and was lost", action: lose}
	staleMode        = mode{name: "stale", outcome: "returned the result of the read before it", action: serveStale}
)

var builtInModes = []mode{
	resetMode, outageMode, crashMode, failedDeleteMode, rateLimitMode, quotaMode, capacityMode, overlapMode, errorMode, lostMode, staleMode,
}

// quotaRefusals holds what the cloud answers to each create when a quota is used up.
var quotaRefusals = map[fake.Op]fake.Effect{
	fake.OpCreateServer:            quotaExceeded(http.StatusForbidden),
	fake.OpCreateNetwork:           quotaExceeded(http.StatusForbidden),
	fake.OpCreateIsolatedNetwork:   quotaExceeded(http.StatusForbidden),
	fake.OpCreateSecurityGroup:     quotaExceeded(http.StatusForbidden),
	fake.OpCreateSecurityGroupRule: quotaExceeded(http.StatusForbidden),
	fake.OpCreateNic:               quotaExceeded(http.StatusTooManyRequests),
	fake.OpCreatePublicIP:          quotaExceeded(http.StatusTooManyRequests),
	fake.OpCreateVolume:            quotaExceeded(http.StatusRequestEntityTooLarge),
	fake.OpCreateSnapshot:          quotaExceeded(http.StatusRequestEntityTooLarge),
	fake.OpCreateBackup:            quotaExceeded(http.StatusRequestEntityTooLarge),
	fake.OpCreateLoadBalancer:      fake.APIError(http.StatusTooManyRequests, "maximum number of load balancing servers reached"),
	fake.OpCreateCredentials:       fake.APIError(http.StatusTooManyRequests, "maximum number of credentials reached"),
}

func quotaExceeded(status int) fake.Effect { return fake.APIError(status, "Quota exceeded") }

// capacityRefusals holds the answer to each create for which the zone or the network has no room.
var capacityRefusals = map[fake.Op]fake.Effect{
	fake.OpCreateServer: fake.APIError(http.StatusConflict, noValidHost),
	fake.OpCreateNic:    fake.APIError(http.StatusConflict, "no more IP addresses available"),
}

// meetsLag reports whether the mode is tried again while lists lag. Two controllers cannot avoid a
// duplicate then, and a built-in refusal would add little to an outage.
func (m mode) meetsLag() bool {
	return !m.isBuiltInAmong(overlapMode.name, rateLimitMode.name, quotaMode.name, capacityMode.name)
}

func (m mode) isBuiltInAmong(names ...string) bool { return !m.isOwn && slices.Contains(names, m.name) }

func (m mode) with(effect fake.Effect) mode {
	m.effect = effect
	return m
}

// modesAt returns the ways in which the scenario disturbs a point.
func (s Scenario[State]) modesAt(v visit) (modes []mode) {
	switch v.kind {
	case cloudRequest:
		modes = s.requestModes(fake.Op(v.name))
	case storeWrite:
		modes = []mode{errorMode, lostMode, crashMode}
	case storeRead:
		modes = []mode{errorMode}
		if v.hasChanged {
			modes = append(modes, staleMode)
		}
	}
	modes = append(modes, overlapMode)
	for _, name := range slices.Sorted(maps.Keys(s.Events)) {
		modes = append(modes, mode{name: name, outcome: "was under way at the event " + name, action: raiseEvent, isOwn: true})
	}
	return slices.DeleteFunc(modes, func(m mode) bool { return m.isBuiltInAmong(s.Skip...) })
}

func (s Scenario[State]) requestModes(op fake.Op) []mode {
	modes := []mode{
		resetMode, outageMode, crashMode, failedDeleteMode, rateLimitMode,
		quotaMode.with(quotaRefusals[op]), capacityMode.with(capacityRefusals[op]),
	}
	for _, name := range slices.Sorted(maps.Keys(s.Faults)) {
		outcome := "met the fault " + name + ", and so did its repeats"
		modes = append(modes, mode{name: name, outcome: outcome, action: fail, effect: s.Faults[name], lasts: refusalLimit, isOwn: true})
	}
	return slices.DeleteFunc(modes, func(m mode) bool { return fake.Fault{Op: op, Effect: m.effect}.Validate() != nil })
}
