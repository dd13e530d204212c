package stackit

import (
	"cmp"
	"context"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/pools"
)

// A HealthCheck takes targets that refuse connections out of rotation. In a spec
// the zero value gives a new pool a check with the defaults. A check connects over TCP, so a pool
// that only UDP listeners use then gets none.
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
		checkHealthCheck(in, "health", health)
		return pools.Edit{Health: new(pools.HealthCheck(health.withDefaults()))}
	})
}

// maxThreshold is the API's limit for HealthyAfter and UnhealthyAfter.
const maxThreshold = 1_000_000

func checkHealthCheck(in *check.Input, field string, h HealthCheck) {
	check.NotNegative(in, field+".Interval", h.Interval)
	check.NotNegative(in, field+".Timeout", h.Timeout)
	check.NotNegative(in, field+".HealthyAfter", h.HealthyAfter)
	check.NotNegative(in, field+".UnhealthyAfter", h.UnhealthyAfter)
	if max(h.HealthyAfter, h.UnhealthyAfter) > maxThreshold {
		in.Fail(field+".HealthyAfter and UnhealthyAfter", "must be at most %d", maxThreshold)
	}
}

var defaultHealthCheck = HealthCheck{Interval: 5 * time.Second, Timeout: 3 * time.Second, HealthyAfter: 2, UnhealthyAfter: 2}

func (h HealthCheck) withDefaults() HealthCheck { return h.filledFrom(defaultHealthCheck) }

// filledFrom returns h as the API would store it, with base's values for its zero fields.
func (h HealthCheck) filledFrom(base HealthCheck) HealthCheck {
	if h.Disabled {
		return HealthCheck{Disabled: true}
	}
	interval := cmp.Or(h.Interval.Truncate(time.Millisecond), base.Interval)
	if interval != base.Interval {
		base.Timeout = min(base.Timeout, interval)
	}
	return HealthCheck{
		Interval:       interval,
		Timeout:        cmp.Or(h.Timeout.Truncate(time.Millisecond), base.Timeout),
		HealthyAfter:   cmp.Or(h.HealthyAfter, base.HealthyAfter),
		UnhealthyAfter: cmp.Or(h.UnhealthyAfter, base.UnhealthyAfter),
	}
}

// appliedTo returns the check that a pool has once h is applied, which keeps what h leaves zero.
func (h HealthCheck) appliedTo(have HealthCheck) HealthCheck {
	if h == (HealthCheck{}) {
		return have
	}
	merged := h.filledFrom(have)
	if merged == have {
		return have
	}
	return merged.withDefaults()
}
