package fake

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stackit-machinery/machinery/internal/sim"
)

// Call is one HTTP request to the cloud. It holds no body or header, and so no
// user data or credentials.
type Call struct {
	// Time is when the request arrived.
	Time time.Time
	// Op is empty for a route that the fake lacks.
	Op     Op
	Method string
	// Path includes the query.
	Path string
	// Resource is the ID of what was addressed or created; for a load balancer
	// or its pool, the balancer's name. It is empty for a list of the project
	// and for a create that made nothing.
	Resource string
	// Status is what the caller was sent, or 0 if the connection was reset or
	// the caller left first.
	Status int
	// Write is true for every request to an API but a GET, whatever came of it.
	Write bool
	// Committed is true for a write that the cloud accepted, whatever the
	// caller was told.
	Committed bool
	// Faulted is true if a [Fault] hit the request.
	Faulted bool
	// RequestBytes and ResponseBytes are the sizes of the bodies.
	RequestBytes, ResponseBytes int
}

// String describes the call in one line, in a format that may change.
func (c Call) String() string {
	outcome := "no reply"
	if c.Status != 0 {
		outcome = strconv.Itoa(c.Status)
	}
	switch {
	case c.Faulted && c.Committed:
		outcome += " (fault, committed)"
	case c.Faulted:
		outcome += " (fault)"
	}
	switch {
	case c.Op == "":
		return fmt.Sprintf("%s %s: %s", c.Method, c.Path, outcome)
	case c.Resource == "":
		return fmt.Sprintf("%s: %s", c.Op, outcome)
	}
	return fmt.Sprintf("%s %s: %s", c.Op, c.Resource, outcome)
}

// Calls returns the finished requests to all projects, in the order in which
// they finished. Given ops, it returns only requests for those.
func (c *Cloud) Calls(ops ...Op) []Call {
	return slices.DeleteFunc(convert(c.sim.Calls(), callOf), func(call Call) bool {
		return len(ops) > 0 && !slices.Contains(ops, call.Op)
	})
}

// Writes returns those of [Cloud.Calls] that asked for a change.
func (c *Cloud) Writes() []Call {
	return slices.DeleteFunc(c.Calls(), func(call Call) bool { return !call.Write })
}

// ClearCalls forgets the calls so far.
func (c *Cloud) ClearCalls() { c.sim.ClearCalls() }

// BeforeCall runs hook as each request arrives, before faults and the cloud see
// it, until remove is called. The Call has no outcome yet.
//
// The hook runs on the request's goroutine, so several may run at once. It may
// block, and may use the cloud; a request that it makes runs the hook again.
func (c *Cloud) BeforeCall(hook func(Call)) (remove func()) {
	return c.sim.BeforeCall(func(call sim.Call) { hook(callOf(call)) })
}

// AfterCall is like [Cloud.BeforeCall], but runs hook when the outcome is
// recorded and the caller has yet to get it.
func (c *Cloud) AfterCall(hook func(Call)) (remove func()) {
	return c.sim.AfterCall(func(call sim.Call) { hook(callOf(call)) })
}

func callOf(c sim.Call) Call {
	return Call{
		Time: c.Time, Op: Op(c.Op), Method: c.Method, Path: c.Path, Resource: c.Resource, Status: c.Status,
		Write: c.Write, Committed: c.Committed, Faulted: c.Faulted,
		RequestBytes: c.RequestBytes, ResponseBytes: c.ResponseBytes,
	}
}
