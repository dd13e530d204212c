package stackit

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/stackit-machinery/machinery/internal/nlb"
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
// lacks. Otherwise it is as [Client.AddTargets].
func (c *Client) SetHealthCheck(ctx context.Context, pool PoolRef, health HealthCheck) (Change, error) {
	var input check
	health = input.healthCheck("health", health)
	return c.changeTargets(ctx, "SetHealthCheck", pool, input, poolEdit{health: &health})
}

// maxThreshold is the API's limit for HealthyAfter and UnhealthyAfter.
const maxThreshold = 1_000_000

// healthCheck returns h with its defaults.
func (k *check) healthCheck(field string, h HealthCheck) HealthCheck {
	field += "."
	h.Interval = orDefault(k, field+"Interval", h.Interval, 5*time.Second)
	h.Timeout = orDefault(k, field+"Timeout", h.Timeout, min(3*time.Second, h.Interval))
	h.HealthyAfter = orDefault(k, field+"HealthyAfter", h.HealthyAfter, 2)
	h.UnhealthyAfter = orDefault(k, field+"UnhealthyAfter", h.UnhealthyAfter, 2)
	if max(h.HealthyAfter, h.UnhealthyAfter) > maxThreshold {
		k.add(field+"HealthyAfter and UnhealthyAfter", "must be at most %d", maxThreshold)
	}
	return h
}

func newHealthCheck(w *nlb.HealthCheck) HealthCheck {
	// A duration that is absent or unreadable stays zero.
	interval, _ := time.ParseDuration(w.GetInterval())
	timeout, _ := time.ParseDuration(w.GetTimeout())
	return HealthCheck{
		Disabled: w == nil, Interval: interval, Timeout: timeout,
		HealthyAfter: int(w.GetHealthyThreshold()), UnhealthyAfter: int(w.GetUnhealthyThreshold()),
	}
}

// onto returns a copy of base, which may be nil, with the fields of h.
func (h HealthCheck) onto(base *nlb.HealthCheck) *nlb.HealthCheck {
	if h.Disabled {
		return nil
	}
	w := *cmp.Or(base, &nlb.HealthCheck{IntervalJitter: seconds(h.Interval / 5)})
	w.Interval, w.Timeout = seconds(h.Interval), seconds(h.Timeout)
	w.HealthyThreshold, w.UnhealthyThreshold = new(int32(h.HealthyAfter)), new(int32(h.UnhealthyAfter))
	return &w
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

// seconds writes a duration in the only unit that the API takes.
func seconds(d time.Duration) *string {
	return new(strconv.FormatFloat(float64(d.Milliseconds())/1000, 'f', -1, 64) + "s")
}
