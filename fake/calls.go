package fake

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// Call is one HTTP request to the cloud. It holds no body or header, and so no
// user data or credentials.
type Call struct {
	// Time is when the request arrived.
	Time time.Time
	// Op is the API operation. It is empty for a route that the fake does not
	// implement.
	Op Op
	// Method is the HTTP method.
	Method string
	// Path is the URL's path, including the query string.
	Path string
	// Resource is the ID of the resource that the request addressed or created. For
	// a load balancer or one of its pools, it is the load balancer's name. It is
	// empty for a project-wide list, and for a create that created nothing.
	Resource string
	// Status is the HTTP status sent to the caller. It is 0 if the connection was
	// reset, or if the request was cancelled before the response.
	Status int
	// Write is true if the method is not GET, whether or not the request succeeded.
	// It is false for token requests.
	Write bool
	// Committed is true for a write that the cloud accepted, even if the caller
	// received an error or no response.
	Committed bool
	// Faulted is true if a [Fault] was applied to the request.
	Faulted bool
	// RequestBytes is the size of the request body.
	RequestBytes int
	// ResponseBytes is the size of the response body that was sent.
	ResponseBytes int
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
// they finished. If ops are given, it returns only the requests for those
// operations.
func (c *Cloud) Calls(ops ...Op) []Call {
	return slices.DeleteFunc(mapSlice(c.sim.Calls(), callOf), func(call Call) bool {
		return len(ops) > 0 && !slices.Contains(ops, call.Op)
	})
}

// Writes returns the entries of [Cloud.Calls] for which [Call.Write] is true.
func (c *Cloud) Writes() []Call {
	return slices.DeleteFunc(c.Calls(), func(call Call) bool { return !call.Write })
}

// ClearCalls discards the calls and bodies recorded so far.
func (c *Cloud) ClearCalls() { c.sim.ClearCalls() }

// BeforeCall runs hook as each request arrives, before faults are applied and
// the request is handled, until remove is called. The fields of the Call that
// describe the outcome are not set yet.
//
// The hook runs on the request's goroutine, so several may run at once. It may
// block, and may use the cloud; a request that it makes runs the hook again.
func (c *Cloud) BeforeCall(hook func(Call)) (remove func()) {
	return c.sim.BeforeCall(func(call sim.Call) { hook(callOf(call)) })
}

// AfterCall is like [Cloud.BeforeCall], but runs hook after the outcome is
// recorded and before the caller receives the response.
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
