// Package sim is the model behind package fake: STACKIT's IaaS and load
// balancer APIs, held in memory and served as an http.RoundTripper or
// http.Handler.
//
// It shares no code or wire type with the client, so that a mistake in one is
// not mirrored in the other.
//
// A request passes through three layers. The transport (http.go) turns it into
// an exchange (exchange.go), which applies latency, hooks, faults and access
// checks and records the call. A route (routes.go) then calls one method of a
// [Project], which holds the resources, one file for each kind. kinds.go lists those.
//
// One mutex guards all state and is never held while sleeping or while a hook
// runs. There are no goroutines: whatever takes time is a queued event, run by
// the next caller to take the mutex after it is due (clock.go).
package sim
