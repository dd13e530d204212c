package fake

import (
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// Fault is a rule that makes requests fail or delays them. If only Effect is
// set, it applies to every request to every project, including token requests.
type Fault struct {
	// Op, if set, limits the rule to one operation.
	Op Op
	// Resource, if set, limits the rule to requests whose path has this ID, load
	// balancer name or pool name, and to create requests with this name in their
	// body.
	Resource string
	// WritesOnly limits the rule to requests for which [Call.Write] is true.
	WritesOnly bool

	// Skip is how many matching requests are let through before the rule applies.
	Skip int
	// Count, if set, is the most requests that the rule applies to. Zero means no
	// limit.
	Count int
	// Probability, if set, is the chance, from 0 to 1, that the rule applies to a
	// matching request. Zero means always. The random numbers are seeded by
	// [Options.Seed].
	Probability float64

	// AfterCommit lets the request take effect, and applies Effect only to the
	// response. Without it, a request that fails changes nothing.
	AfterCommit bool
	// Effect is what happens to a request that the rule applies to. It is required.
	Effect Effect
}

// Validate returns the error that [Cloud.Inject] would panic with, or nil. Use
// it for rules that come from outside the program.
func (f Fault) Validate() error { return f.rule().Check() }

func (f Fault) rule() sim.Fault {
	return sim.Fault{
		Op: string(f.Op), Resource: f.Resource, WritesOnly: f.WritesOnly,
		Skip: f.Skip, Count: f.Count, Probability: f.Probability,
		AfterCommit: f.AfterCommit, Effect: f.Effect.effect,
	}
}

// Inject applies f to requests that arrive from now on, until remove is called.
// It panics if f is invalid.
//
// Rules are checked in the order in which they were injected. Delays add up.
// The first rule that applies with any other effect determines the response,
// and later rules neither see nor count that request.
func (c *Cloud) Inject(f Fault) (remove func()) {
	rule := f.rule()
	if rule.Effect.Kind == sim.LandLate {
		rule.Effect.Duration = c.speed.Real(rule.Effect.Duration)
	}
	remove, err := c.sim.Inject(rule)
	panicOnError("Inject", err)
	return remove
}

// ClearFaults removes every rule.
func (c *Cloud) ClearFaults() { c.sim.ClearFaults() }

// Effect is what a [Fault] does to a request.
type Effect struct{ effect sim.Effect }

// APIError responds with an error in the format of the API that was called. An
// empty message defaults to the HTTP status text.
func APIError(status int, message string) Effect {
	return Effect{sim.Effect{Kind: sim.APIError, Status: status, Message: message}}
}

// GatewayText responds with a plain-text error, as a proxy in front of the API
// does.
func GatewayText(status int) Effect { return Effect{sim.Effect{Kind: sim.GatewayText, Status: status}} }

// GatewayHTML responds with an HTML error page, as a proxy in front of the API
// does.
func GatewayHTML(status int) Effect { return Effect{sim.Effect{Kind: sim.GatewayHTML, Status: status}} }

// GatewayJSON responds with the gateway's own JSON, which has a status and a
// message. With 403 it is the gateway's answer to a missing permission.
func GatewayJSON(status int) Effect { return Effect{sim.Effect{Kind: sim.GatewayJSON, Status: status}} }

// RateLimit responds with the gateway's 429. Unless retryAfter is zero it is
// sent as Retry-After, rounded up to whole seconds.
func RateLimit(retryAfter time.Duration) Effect {
	return Effect{sim.Effect{Kind: sim.RateLimit, Duration: retryAfter}}
}

// Delay delays the request by d, or with [Fault.AfterCommit] its response. A
// request that is cancelled during the delay is dropped, but with AfterCommit it
// has taken effect by then.
func Delay(d time.Duration) Effect { return Effect{sim.Effect{Kind: sim.Delay, Duration: d}} }

// ConnReset resets the connection instead of responding. In process, the error
// matches [syscall.ECONNRESET].
func ConnReset() Effect { return Effect{sim.Effect{Kind: sim.ConnReset}} }

// CutOff sends the real status and half of the body, after which reading fails
// with [io.ErrUnexpectedEOF]. It acts as [ConnReset] where there is no body:
// for a 204, say, or a write without [Fault.AfterCommit].
func CutOff() Effect { return Effect{sim.Effect{Kind: sim.CutOff}} }

// LandLate resets the connection, and lets the write take effect d later, as if
// it had waited in a queue. Its [Call] is recorded at the reset, and so is not
// Committed. It applies only to writes, and excludes [Fault.AfterCommit].
func LandLate(d time.Duration) Effect { return Effect{sim.Effect{Kind: sim.LandLate, Duration: d}} }

// IgnoreDelete responds to a delete with success, and deletes nothing. It applies
// only to the operations named Delete, and excludes [Fault.AfterCommit].
func IgnoreDelete() Effect { return Effect{sim.Effect{Kind: sim.IgnoreDelete}} }

// FailDelete accepts the delete of a server or volume, which is DELETING for the
// usual time and then has the status ERROR. It can be deleted again. A server
// reports message, or a default if that is empty. It applies to no other
// operation, and excludes [Fault.AfterCommit].
func FailDelete(message string) Effect {
	return Effect{sim.Effect{Kind: sim.FailDelete, Message: message}}
}
