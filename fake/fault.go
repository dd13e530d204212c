package fake

import (
	"time"

	"github.com/stackit-machinery/machinery/internal/sim"
)

// Fault is a rule that spoils requests. With only an Effect it hits every
// request to every project, token requests included.
type Fault struct {
	// Op, if set, limits the rule to one operation.
	Op Op
	// Resource, if set, limits the rule to requests whose path has this ID,
	// load balancer name or pool name, and to creates that ask for this name.
	Resource string
	// WritesOnly limits the rule to requests for which [Call.Write] is true.
	WritesOnly bool

	// Skip is how many matching requests pass first.
	Skip int
	// Count, if set, is how many requests the rule hits before it is spent.
	Count int
	// Probability, if set, is the chance up to 1 that a request is hit. It is
	// drawn from [Options.Seed].
	Probability float64

	// AfterCommit lets the cloud act on the request, and spoils only the reply.
	// Without it a failed request changes nothing.
	AfterCommit bool
	// Effect is what happens to a request that is hit. It is required.
	Effect Effect
}

// Validate reports why [Cloud.Inject] would panic, for rules that come from
// outside the program.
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
// A request meets the rules in the order of injection. Delays add up. The first
// other effect decides, and later rules neither see nor count that request.
func (c *Cloud) Inject(f Fault) (remove func()) {
	remove, err := c.sim.Inject(f.rule())
	check("Inject", err)
	return remove
}

// ClearFaults removes every rule.
func (c *Cloud) ClearFaults() { c.sim.ClearFaults() }

// Effect is what a [Fault] does to a request.
type Effect struct{ effect sim.Effect }

// APIError answers with a well-formed error of the API that was called. An
// empty message stands for the status text.
func APIError(status int, message string) Effect {
	return Effect{sim.Effect{Kind: sim.APIError, Status: status, Message: message}}
}

// GatewayText answers in plain text, as a proxy in front of the API does.
func GatewayText(status int) Effect { return Effect{sim.Effect{Kind: sim.GatewayText, Status: status}} }

// GatewayHTML answers with a web page, as a proxy in front of the API does.
func GatewayHTML(status int) Effect { return Effect{sim.Effect{Kind: sim.GatewayHTML, Status: status}} }

// RateLimit answers with the gateway's 429. Unless retryAfter is zero it is
// sent as Retry-After, rounded up to whole seconds.
func RateLimit(retryAfter time.Duration) Effect {
	return Effect{sim.Effect{Kind: sim.RateLimit, Duration: retryAfter}}
}

// Delay holds the request for d, or with [Fault.AfterCommit] its reply, and then
// lets it go on. A request whose caller gives up while it is held is dropped.
func Delay(d time.Duration) Effect { return Effect{sim.Effect{Kind: sim.Delay, Duration: d}} }

// ConnReset breaks the connection in place of a reply. In process, the error
// matches [syscall.ECONNRESET].
func ConnReset() Effect { return Effect{sim.Effect{Kind: sim.ConnReset}} }

// CutOff sends the true status and half of the body, after which reading fails
// with [io.ErrUnexpectedEOF]. It acts as [ConnReset] where there is no body: for
// a 204, say, or a write without [Fault.AfterCommit].
func CutOff() Effect { return Effect{sim.Effect{Kind: sim.CutOff}} }
