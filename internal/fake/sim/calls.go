package sim

import (
	"slices"
	"time"
)

// Call is the record of one request. Package fake documents each field.
type Call struct {
	Time                        time.Time
	Op, Method, Path, Resource  string
	Status                      int
	Write, Committed, Faulted   bool
	RequestBytes, ResponseBytes int
}

func (c *Cloud) record(call Call) {
	c.mu.Lock()
	c.calls = append(c.calls, call)
	hooks := c.after
	c.mu.Unlock()
	for _, hook := range hooks {
		(*hook)(call)
	}
}

// Calls returns the finished calls in the order in which they finished.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// ClearCalls discards the calls and bodies recorded so far.
func (c *Cloud) ClearCalls() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = nil
	c.bodies = bodyLog{}
}

// BeforeCall runs hook, with no lock held, as each request arrives.
func (c *Cloud) BeforeCall(hook func(Call)) (remove func()) { return register(c, &c.before, hook) }

// AfterCall runs hook, with no lock held, as each request is recorded.
func (c *Cloud) AfterCall(hook func(Call)) (remove func()) { return register(c, &c.after, hook) }
