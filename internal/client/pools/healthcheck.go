package pools

import (
	"cmp"
	"time"

	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// A HealthCheck is the part of a pool's health check that the library manages. It
// converts to and from stackit.HealthCheck, which documents its fields.
type HealthCheck struct {
	Disabled       bool
	Interval       time.Duration
	Timeout        time.Duration
	HealthyAfter   int
	UnhealthyAfter int
}

// ReadHealthCheck converts a pool's health check, which is nil if it has none.
func ReadHealthCheck(w *nlb.HealthCheck) HealthCheck {
	// A duration that is absent or unreadable stays zero.
	interval, _ := time.ParseDuration(w.GetInterval())
	timeout, _ := time.ParseDuration(w.GetTimeout())
	return HealthCheck{
		Disabled: w == nil, Interval: interval, Timeout: timeout,
		HealthyAfter: int(w.GetHealthyThreshold()), UnhealthyAfter: int(w.GetUnhealthyThreshold()),
	}
}

// ApplyTo returns a copy of base, which may be nil, with the fields of h.
func (h HealthCheck) ApplyTo(base *nlb.HealthCheck) *nlb.HealthCheck {
	if h.Disabled {
		return nil
	}
	w := *cmp.Or(base, &nlb.HealthCheck{IntervalJitter: new(nlb.FormatDuration(h.Interval / 5))})
	w.Interval = new(nlb.FormatDuration(h.Interval))
	w.Timeout = new(nlb.FormatDuration(h.Timeout))
	w.HealthyThreshold = new(int32(h.HealthyAfter))
	w.UnhealthyThreshold = new(int32(h.UnhealthyAfter))
	return &w
}
