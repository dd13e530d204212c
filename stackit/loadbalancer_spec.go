package stackit

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// A LoadBalancerSpec describes a balancer. To create one it needs a Name, an Identity, a
// NetworkID, a listener and a pool.
//
// Labels, Plan, SourceRanges, Listeners, Pools and Observability are applied to a balancer that
// exists, unless they are left nil or empty. Another Name, Identity, NetworkID, StaticIP, Private
// or NoTargetSecurityGroup is [ErrSpecMismatch].
type LoadBalancerSpec struct {
	// Name is unique in the project and region, and is the balancer's ID.
	Name string
	// MustExist is for a balancer that is known to have existed. If it is gone, Ensure
	// returns [ErrLoadBalancerNotFound] and does not make one with a new address.
	MustExist bool
	// Identity is the labels that prove the named balancer to be the caller's. They must
	// match no other balancer, and must never change: see [Labels]. A balancer refuses "/"
	// in a key, so that is written as ".". Two keys that differ only in this are [ErrInvalid].
	Identity Labels
	// IdentityByName takes the balancer with the Name for yours, in place of an Identity, which
	// must then be empty. Labels may then be the same on many balancers.
	IdentityByName bool
	// Labels only describe the balancer. Their keys are written like those of Identity.
	Labels Labels
	// NetworkID is the network of its targets.
	NetworkID string
	// StaticIP is the address of one of the project's public IPs. Without it and Private,
	// the balancer gets an ephemeral address, which is lost when the balancer is deleted.
	// A spec that names that address makes it static, for good: every later spec that is
	// complete enough for a create must name it too.
	StaticIP netip.Addr
	// Private makes a balancer without an external address.
	Private bool
	// Plan is the size, such as "p10". Empty leaves it to the cloud.
	Plan string
	// SourceRanges are the addresses that may connect. If there are none, all may. Nil keeps
	// the ranges of a balancer that exists, and an empty slice clears them.
	SourceRanges []netip.Prefix
	// Listeners are at most 20. [Client.UpdateLoadBalancer] removes a balancer's other listeners. For
	// [Client.EnsureLoadBalancer] they are [ErrSpecMismatch], unless ExactPools is set. A listener
	// that keeps its Name, or is the only one of its pool, can be given another port by either.
	Listeners []Listener
	// Pools are at most 20. A balancer that exists keeps its other pools, and each pool its other
	// targets and the settings that the spec leaves zero. So leave out the targets of a pool that
	// [Client.SetTargets] maintains, or they are added again.
	Pools []TargetPool
	// ExactPools also removes the other pools and listeners, and gives the pools that stay the spec's
	// port, health check and session persistence, and its targets unless there are none.
	ExactPools bool
	// NoTargetSecurityGroup keeps the cloud from adding a group of its own to the targets' NICs.
	// Their groups must then admit the balancer. It cannot be changed.
	NoTargetSecurityGroup bool
	// Observability is where to push metrics and logs. Nil keeps that as it is.
	Observability *Observability
}

// balancerName is the rule for the names of balancers and pools.
var balancerName = check.NewNameRule(`^[a-z0-9]+(?:-+[a-z0-9]+)*$`, 63, "lower-case letters and digits, joined by hyphens")

// The API's limits for a balancer.
const (
	maxBalancerLabels = 64
	maxListeners      = 20
	maxPools          = 20
	maxTCPIdleTimeout = time.Hour
	maxUDPIdleTimeout = 2 * time.Minute
)

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureLoadBalancer]
// would refuse the spec without asking the cloud.
func (s LoadBalancerSpec) Validate() error { return validate(s.checked(true)) }

// checked returns the spec with its listeners' defaults, and its labels as a balancer
// spells them. An update may leave out what a create needs.
func (s LoadBalancerSpec) checked(create bool) (LoadBalancerSpec, error) {
	var in check.Input
	in.Name("Name", s.Name, balancerName)
	labels.CheckSpec(&in, s.IdentityByName, s.Identity, s.Labels)
	s.Labels = labels.CheckForBalancer(&in, "Identity and Labels", labels.Merge(s.Labels, s.Identity))
	s.Identity = labels.ForBalancer(s.Identity)
	if len(s.Labels) > maxBalancerLabels {
		in.Fail("Labels", "a load balancer can have at most %d", maxBalancerLabels)
	}
	if create || s.NetworkID != "" {
		s.NetworkID = in.ID("NetworkID", s.NetworkID)
	}
	s.StaticIP = in.OptionalAddr("StaticIP", s.StaticIP)
	if s.StaticIP.IsValid() && s.Private {
		in.Fail("StaticIP", "cannot be set together with Private")
	}
	in.OptionalName("Plan", s.Plan, check.GenericName)
	if s.SourceRanges != nil {
		s.SourceRanges = in.Prefixes("SourceRanges", s.SourceRanges)
	}
	if s.Observability != nil {
		s.Observability.Metrics.check(&in, "Observability.Metrics")
		s.Observability.Logs.check(&in, "Observability.Logs")
	}
	if len(s.Pools) > maxPools || (create || s.ExactPools) && len(s.Pools) == 0 {
		in.Fail("Pools", "must have 1 to %d pools", maxPools)
	}
	s.Pools = slices.Clone(s.Pools)
	for i, p := range s.Pools {
		s.Pools[i] = checkPool(&in, check.Item("Pools", i), p, s.Pools[:i])
	}
	if len(s.Listeners) > maxListeners || (create || s.Listeners != nil) && len(s.Listeners) == 0 {
		in.Fail("Listeners", "must have 1 to %d listeners", maxListeners)
	}
	s.Listeners = slices.Clone(s.Listeners)
	for i, listener := range s.Listeners {
		s.Listeners[i] = checkListener(&in, check.Item("Listeners", i), listener, s.Listeners[:i])
		if (create || s.ExactPools) && listener.Pool != "" && !hasPool(s.Pools, listener.Pool) {
			in.Fail(check.Item("Listeners", i)+".Pool", "%s is not among Pools", check.Quote(listener.Pool))
		}
	}
	return s, in.Err()
}

func checkPool(in *check.Input, field string, p TargetPool, earlier []TargetPool) TargetPool {
	in.Name(field+".Name", p.Name, balancerName)
	if hasPool(earlier, p.Name) {
		in.Fail(field+".Name", "%s is used twice", check.Quote(p.Name))
	}
	if p.Port == 0 {
		in.Fail(field+".Port", "is required")
	}
	p.Targets = publicTargets(checkTargets(in, field+".Targets", p.Targets))
	checkHealthCheck(in, field+".HealthCheck", p.HealthCheck)
	return p
}

func (s LoadBalancerSpec) payload(set Labels, targetPools []nlb.Pool) nlb.NewBalancer {
	p := nlb.NewBalancer{
		Name:        &s.Name,
		Networks:    []nlb.Network{{NetworkId: &s.NetworkID, Role: nlb.RoleListenersAndTargets.Ptr()}},
		Listeners:   mergeListeners(nil, s.Listeners),
		TargetPools: targetPools,
		Options:     &nlb.Options{},
	}
	p.SetLabels(maps.Clone(set))
	switch {
	case s.Private:
		p.Options.SetPrivateNetworkOnly(true)
	case s.StaticIP.IsValid():
		p.SetExternalAddress(s.StaticIP.String())
	default:
		p.Options.SetEphemeralAddress(true)
	}
	if s.Plan != "" {
		p.SetPlanId(s.Plan)
	}
	if s.NoTargetSecurityGroup {
		p.SetDisableTargetSecurityGroupAssignment(true)
	}
	if s.Observability != nil {
		s.Observability.applyTo(p.Options)
	}
	if len(s.SourceRanges) > 0 {
		p.Options.AccessControl = &nlb.AccessControl{AllowedSourceRanges: netaddr.Format(s.SourceRanges)}
	}
	return p
}
