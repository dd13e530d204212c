package sim

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
)

const (
	maxPools     = 20
	maxTargets   = 250
	maxThreshold = 1_000_000
)

var okStatusPattern = regexp.MustCompile(`^2\d\d$`)

// These members of a pool are checked, and stored as they were sent.
type (
	poolSettings struct {
		SessionPersistence struct {
			UseSourceIP bool `json:"useSourceIpAddress"`
		} `json:"sessionPersistence"`
	}
	healthCheckSettings struct {
		AltPort int32             `json:"altPort"`
		HTTP    httpCheckSettings `json:"httpHealthChecks"`
	}
	httpCheckSettings struct {
		OKStatuses []string `json:"okStatuses"`
		Path       string   `json:"path"`
		TLS        struct {
			Enabled        bool   `json:"enabled"`
			SkipValidation bool   `json:"skipCertificateValidation"`
			CustomCA       string `json:"customCa"`
		} `json:"tls"`
	}
)

func (b Balancer) poolIndex(name string) int {
	return slices.IndexFunc(b.TargetPools, func(p Pool) bool { return p.Name == name })
}

func (b Balancer) checkPools() error {
	if len(b.TargetPools) > maxPools {
		return invalid("targetPools has more than %d entries", maxPools)
	}
	for i, pool := range b.TargetPools {
		if b.poolIndex(pool.Name) != i {
			return invalid("target pool name %q is used twice", pool.Name)
		}
		if err := pool.check(); err != nil {
			return err
		}
	}
	return nil
}

func (p Pool) check() error {
	switch {
	case p.TargetPort == 0:
		return invalid("target pool %q: targetPort must be from 1 to 65535", p.Name)
	case len(p.Targets) == 0 || len(p.Targets) > maxTargets:
		return invalid("target pool %q must have from 1 to %d targets", p.Name, maxTargets)
	}
	seen := make(map[netip.Addr]bool, len(p.Targets))
	for _, t := range p.Targets {
		switch {
		case !t.IP.IsValid():
			return invalid("target pool %q: a target has no ip", p.Name)
		case seen[t.IP]:
			return invalid("target pool %q: ip %s is used twice", p.Name, t.IP)
		case t.DisplayName != "" && !isLabelText(t.DisplayName, "-"):
			return invalid("target pool %q: displayName %q must be 1 to 63 letters, digits and inner hyphens", p.Name, t.DisplayName)
		}
		seen[t.IP] = true
	}
	_, err := decodeExtra[poolSettings](p.extra)
	return cmp.Or(err, checkBalancerName("target pool name", p.Name), p.HealthCheck.check())
}

func (h *HealthCheck) check() error {
	if h == nil {
		return nil
	}
	for _, d := range []string{h.Interval, h.IntervalJitter, h.Timeout} {
		if d != "" && !secondsPattern.MatchString(d) {
			return invalid("activeHealthCheck: %q is not a duration in seconds", d)
		}
	}
	for _, n := range []*int{h.HealthyThreshold, h.UnhealthyThreshold} {
		if n != nil && (*n < 1 || *n > maxThreshold) {
			return invalid("activeHealthCheck: a threshold must be from 1 to %d", maxThreshold)
		}
	}
	settings, err := decodeExtra[healthCheckSettings](h.extra)
	return cmp.Or(err, settings.HTTP.check())
}

func (h httpCheckSettings) check() error {
	for _, status := range h.OKStatuses {
		if !okStatusPattern.MatchString(status) {
			return invalid("httpHealthChecks.okStatuses: %q must be from 200 to 299", status)
		}
	}
	switch {
	case h.TLS.CustomCA != "" && (!h.TLS.Enabled || h.TLS.SkipValidation):
		return invalid("httpHealthChecks.tls.customCa needs enabled, and excludes skipCertificateValidation")
	case h.TLS.SkipValidation && !h.TLS.Enabled:
		return invalid("httpHealthChecks.tls.skipCertificateValidation needs enabled")
	}
	return nil
}
