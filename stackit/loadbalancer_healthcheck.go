package stackit

import (
	"cmp"
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/pools"
)

// A HealthCheck takes targets that refuse connections out of rotation. In a spec
// the zero value is a check with the defaults.
type HealthCheck struct {
	// Disabled is no check: a dead target then keeps getting connections.
	Disabled bool
	// Interval is the time between two checks of a target. The default is 5 s.
	Interval time.Duration
	// Timeout limits one check. The default is 3 s, or the Interval if that is less.
	Timeout time.Duration
	// HealthyAfter is how many checks in a row must pass to bring a target back.
	// The default is 2.
	HealthyAfter int
	// UnhealthyAfter is how many checks in a row must fail to take a target out.
	// The default is 2.
	UnhealthyAfter int
}

// SetHealthCheck makes an existing pool's health check the given one, with the
// defaults for its zero fields. It needs only the permission to replace a pool.
// The pool's targets survive, and so do settings of the check that [HealthCheck]
// lacks. In all else it works like [Client.AddTargets].
func (c *Client) SetHealthCheck(ctx context.Context, pool PoolRef, health HealthCheck) (Change, error) {
	return editOperation(ctx, c.observers, c.pools, "SetHealthCheck", pool, func(in *check.Input) pools.Edit {
		return pools.Edit{Health: new(pools.HealthCheck(checkHealthCheck(in, "health", health)))}
	})
}

// maxThreshold is the API's limit for HealthyAfter and UnhealthyAfter.
const maxThreshold = 1_000_000

// checkHealthCheck returns h with its defaults.
func checkHealthCheck(in *check.Input, field string, h HealthCheck) HealthCheck {
	field += "."
	h.Interval = check.OrDefault(in, field+"Interval", h.Interval, 5*time.Second)
	h.Timeout = check.OrDefault(in, field+"Timeout", h.Timeout, min(3*time.Second, h.Interval))
	h.HealthyAfter = check.OrDefault(in, field+"HealthyAfter", h.HealthyAfter, 2)
	h.UnhealthyAfter = check.OrDefault(in, field+"UnhealthyAfter", h.UnhealthyAfter, 2)
	if max(h.HealthyAfter, h.UnhealthyAfter) > maxThreshold {
		in.Fail(field+"HealthyAfter and UnhealthyAfter", "must be at most %d", maxThreshold)
	}
	return h
}

// meets reports whether h has each field that want states.
func (h HealthCheck) meets(want HealthCheck) bool {
	if want.Disabled || want == (HealthCheck{}) {
		return h.Disabled || !want.Disabled
	}
	return h == HealthCheck{
		Interval: cmp.Or(want.Interval.Truncate(time.Millisecond), h.Interval), Timeout: cmp.Or(want.Timeout.Truncate(time.Millisecond), h.Timeout),
		HealthyAfter: cmp.Or(want.HealthyAfter, h.HealthyAfter), UnhealthyAfter: cmp.Or(want.UnhealthyAfter, h.UnhealthyAfter),
	}
}
