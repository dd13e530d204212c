package sim

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// Limits of the load balancer API.
const (
	maxBalancerLabels = 64
	maxListeners      = 20
	maxPools          = 20
	maxTargets        = 250
	maxThreshold      = 1_000_000
)

var (
	balancerNamePattern = regexp.MustCompile(`^[0-9a-z]([0-9a-z-]{0,61}[0-9a-z])?$`)
	secondsPattern      = regexp.MustCompile(`^-?(0|[1-9]\d{0,11})(\.\d{1,9})?s$`)
	// The API reserves the right to add plans and protocols, so these accept values
	// that a client cannot know yet.
	planPattern     = regexp.MustCompile(`^p\d+$`)
	protocolPattern = regexp.MustCompile(`^PROTOCOL_[A-Z0-9_]+$`)
)

func checkBalancerName(field, name string) error {
	if !balancerNamePattern.MatchString(name) {
		return invalid("%s %q must be 1 to 63 lower-case letters, digits and inner hyphens", field, name)
	}
	return nil
}

// check validates a create or update request, without looking at the project's
// state.
func (b Balancer) check() error {
	external := b.ExternalAddress.IsValid()
	switch {
	case len(b.Labels) > maxBalancerLabels:
		return invalid("labels has more than %d entries", maxBalancerLabels)
	case len(b.Networks) != 1:
		return invalid("networks must have exactly one entry")
	case b.PlanID != "" && !planPattern.MatchString(b.PlanID):
		return invalid("planId %q is not valid", b.PlanID)
	case external && b.Options.EphemeralAddress:
		return invalid("externalAddress and options.ephemeralAddress exclude each other")
	case b.Options.PrivateNetworkOnly && (external || b.Options.EphemeralAddress):
		return invalid("options.privateNetworkOnly excludes a public address")
	}
	return cmp.Or(checkBalancerName("name", b.Name), b.checkReadOnly(),
		checkLabels(b.Labels, labelPunctuation), b.checkPools(), b.checkListeners())
}

func (b Balancer) checkReadOnly() error {
	var sent []string
	for field, present := range map[string]bool{
		"status":                    b.Status != "",
		"errors":                    len(b.Errors) > 0,
		"region":                    b.Region != "",
		"privateAddress":            b.PrivateAddress.IsValid(),
		"loadBalancerSecurityGroup": b.BalancerGroup != nil,
		"targetSecurityGroup":       b.TargetGroup != nil,
		"listeners.name":            slices.ContainsFunc(b.Listeners, func(l Listener) bool { return l.Name != "" }),
	} {
		if present {
			sent = append(sent, field)
		}
	}
	if len(sent) > 0 {
		slices.Sort(sent)
		return invalid("read-only fields must be left out: %s", strings.Join(sent, ", "))
	}
	return nil
}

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

func (b Balancer) checkListeners() error {
	if len(b.Listeners) > maxListeners {
		return invalid("listeners has more than %d entries", maxListeners)
	}
	for i, l := range b.Listeners {
		switch {
		case l.Port == 0:
			return invalid("listeners[%d].port must be from 1 to 65535", i)
		case l.Protocol != "" && !protocolPattern.MatchString(l.Protocol):
			return invalid("listeners[%d].protocol %q is not valid", i, l.Protocol)
		case b.poolIndex(l.TargetPool) < 0:
			return invalid("listeners[%d].targetPool %q is not among the target pools", i, l.TargetPool)
		case slices.ContainsFunc(b.Listeners[:i], l.conflictsWith):
			return invalid("listeners[%d].port %d is used twice", i, l.Port)
		}
	}
	return nil
}

// conflictsWith reports whether two listeners need the same socket. Those that pass
// TLS through can share one, told apart by server name.
func (l Listener) conflictsWith(o Listener) bool {
	const (
		udp         = "PROTOCOL_UDP"
		passthrough = "PROTOCOL_TLS_PASSTHROUGH"
	)
	return l.Port == o.Port && (l.Protocol == udp) == (o.Protocol == udp) &&
		(l.Protocol != passthrough || o.Protocol != passthrough)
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
	return cmp.Or(checkBalancerName("target pool name", p.Name), p.HealthCheck.check())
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
	return nil
}

// checkChange rejects an update that changes an immutable field. An ephemeral
// address is kept by sending either the flag or the address.
func (b Balancer) checkChange(to Balancer) error {
	keepsAddress := to.ExternalAddress == b.ExternalAddress
	if to.Options.EphemeralAddress {
		keepsAddress = b.Options.EphemeralAddress
	}
	var field string
	switch {
	case to.Name != b.Name:
		field = "name"
	case to.Networks[0].NetworkID != b.Networks[0].NetworkID:
		field = "networks"
	case to.Options.PrivateNetworkOnly != b.Options.PrivateNetworkOnly:
		field = "options.privateNetworkOnly"
	case to.DisableTargetGroups != b.DisableTargetGroups:
		field = "disableTargetSecurityGroupAssignment"
	case !keepsAddress:
		field = "externalAddress"
	default:
		return nil
	}
	return invalid("%s cannot be changed", field)
}
