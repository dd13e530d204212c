package stackit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/nlb"
)

// PlaceholderTarget names the target that fills a pool made without any. Its
// address is the network's first plus ten. Name and address are the ones that
// the Cluster API provider's existing clusters have. A real target with that
// address replaces it.
const PlaceholderTarget = "capi-bootstrap-placeholder"

const placeholderOffset = 10

// A LoadBalancerSpec describes a balancer. To create one it needs a Name, an
// Identity, a NetworkID, a listener and a pool.
type LoadBalancerSpec struct {
	// Name is unique in the project and region, and is the balancer's ID.
	Name string
	// MustExist is for a balancer that is known to have existed. If it is gone,
	// Ensure gives [ErrLoadBalancerNotFound] rather than make one with a new address.
	MustExist bool
	// Identity and Labels may have "/" in their keys, which a balancer refuses
	// and so gets as ".". Two keys that differ only in that are [ErrInvalid].
	Identity, Labels Labels
	NetworkID        string
	// StaticIP is the address of one of the project's public IPs. Private is no
	// external address. With neither, the balancer gets an ephemeral one.
	StaticIP netip.Addr
	Private  bool
	// Plan is such as "p10". Empty leaves it to the cloud.
	Plan string
	// SourceRanges are who may connect; none is everyone. In an update, nil keeps
	// the ranges and an empty slice clears them.
	SourceRanges []netip.Prefix
	Listeners    []Listener
	Pools        []TargetPool
}

// The API's limits for a balancer.
const (
	maxListeners = 20
	maxPools     = 20
)

// Validate returns [ErrInvalid], naming each offending field, if [Client.EnsureLoadBalancer]
// would refuse the spec without asking the cloud.
func (s LoadBalancerSpec) Validate() error { return validate(s.checked(true)) }

// checked returns the spec with its defaults, and its labels as a balancer
// spells them. An update may leave out what a create needs.
func (s LoadBalancerSpec) checked(create bool) (LoadBalancerSpec, error) {
	var k check
	k.name("Name", s.Name, balancerName)
	k.specLabels(s.Identity, s.Labels)
	s.Labels = k.balancerLabels("Identity and Labels", s.Labels.with(s.Identity))
	s.Identity = s.Identity.onBalancer()
	if len(s.Labels) > maxBalancerLabels {
		k.add("Labels", "a load balancer can have at most %d", maxBalancerLabels)
	}
	if create || s.NetworkID != "" {
		s.NetworkID = k.id("NetworkID", s.NetworkID)
	}
	if s.StaticIP = k.optionalAddr("StaticIP", s.StaticIP); s.StaticIP.IsValid() && s.Private {
		k.add("StaticIP", "cannot be set together with Private")
	}
	k.optionalName("Plan", s.Plan, resourceName)
	if s.SourceRanges != nil {
		s.SourceRanges = k.prefixes("SourceRanges", s.SourceRanges)
	}
	if len(s.Pools) > maxPools || create && len(s.Pools) == 0 {
		k.add("Pools", "must have 1 to %d pools", maxPools)
	}
	s.Pools = slices.Clone(s.Pools)
	for i, pool := range s.Pools {
		s.Pools[i] = k.pool(item("Pools", i), pool, s.Pools[:i])
	}
	if len(s.Listeners) > maxListeners || (create || s.Listeners != nil) && len(s.Listeners) == 0 {
		k.add("Listeners", "must have 1 to %d listeners", maxListeners)
	}
	s.Listeners = slices.Clone(s.Listeners)
	for i, listener := range s.Listeners {
		s.Listeners[i] = k.listener(item("Listeners", i), listener, s.Listeners[:i])
		if create && listener.Pool != "" && !hasPool(s.Pools, listener.Pool) {
			k.add(item("Listeners", i)+".Pool", "%s is not among Pools", quote(listener.Pool))
		}
	}
	return s, k.err()
}

func hasPool(pools []TargetPool, name string) bool {
	return slices.ContainsFunc(pools, func(p TargetPool) bool { return p.Name == name })
}

func (k *check) pool(field string, p TargetPool, earlier []TargetPool) TargetPool {
	k.name(field+".Name", p.Name, balancerName)
	if hasPool(earlier, p.Name) {
		k.add(field+".Name", "%s is used twice", quote(p.Name))
	}
	if p.Port == 0 {
		k.add(field+".Port", "is required")
	}
	p.Targets = k.targets(field+".Targets", p.Targets)
	p.HealthCheck = k.healthCheck(field+".HealthCheck", p.HealthCheck)
	return p
}

func (k *check) listener(field string, l Listener, earlier []Listener) Listener {
	l.Protocol = cmp.Or(l.Protocol, ListenerTCP)
	if !slices.Contains([]ListenerProtocol{ListenerTCP, ListenerUDP, ListenerTCPProxy, ListenerTLSPassthrough}, l.Protocol) {
		k.add(field+".Protocol", "%s is not one of the Listener constants", quote(string(l.Protocol)))
	}
	if l.Port == 0 {
		k.add(field+".Port", "is required")
	} else if slices.ContainsFunc(earlier, func(e Listener) bool {
		// TLS listeners can share a port, told apart by server names set elsewhere.
		return e.sharesSocket(l) && (e.Protocol != ListenerTLSPassthrough || l.Protocol != ListenerTLSPassthrough)
	}) {
		k.add(field+".Port", "%d is used twice", l.Port)
	}
	k.name(field+".Pool", l.Pool, balancerName)
	return l
}

func (l Listener) sharesSocket(other Listener) bool {
	return l.Port == other.Port && (l.Protocol == ListenerUDP) == (other.Protocol == ListenerUDP)
}

// onto returns base with the fields that l states.
func (l Listener) onto(base nlb.Listener) nlb.Listener {
	if l.Name != "" {
		base.SetDisplayName(l.Name)
	}
	base.SetPort(int32(l.Port))
	base.SetProtocol(nlb.Protocol(protocolPrefix + l.Protocol))
	base.SetTargetPool(l.Pool)
	if l.Protocol != ListenerTLSPassthrough {
		base.ServerNameIndicators = nil
	}
	return base
}

func (s LoadBalancerSpec) compare(lb *LoadBalancer, d *differences) {
	if lacking := lb.Labels.lacking(s.Identity); len(lacking) > 0 {
		*d = append(*d, "Identity: it does not carry "+lacking.text())
	}
	note(d, "Name", lb.Name, s.Name)
	note(d, "NetworkID", lb.NetworkID, s.NetworkID)
	note(d, "StaticIP", lb.ExternalIP, s.StaticIP)
	if s.Private && !lb.Private || s.StaticIP.IsValid() && lb.Private {
		*d = append(*d, fmt.Sprintf("Private is %t, not %t", lb.Private, s.Private))
	}
}

func (s LoadBalancerSpec) payload(labels Labels, pools []nlb.Pool) nlb.NewBalancer {
	p := nlb.NewBalancer{
		Name:        &s.Name,
		Networks:    []nlb.Network{{NetworkId: &s.NetworkID, Role: nlb.RoleListenersAndTargets.Ptr()}},
		Listeners:   listenerPayloads(s.Listeners),
		TargetPools: pools,
		Options:     &nlb.Options{},
	}
	p.SetLabels(maps.Clone(labels))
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
	if len(s.SourceRanges) > 0 {
		p.Options.AccessControl = &nlb.AccessControl{AllowedSourceRanges: formatPrefixes(s.SourceRanges)}
	}
	return p
}

func listenerPayloads(listeners []Listener) (payloads []nlb.Listener) {
	for _, listener := range listeners {
		payloads = append(payloads, listener.onto(nlb.Listener{}))
	}
	return payloads
}

// newPools returns the pools to create, with a placeholder in each empty one.
func (c *Client) newPools(ctx context.Context, networkID string, specs []TargetPool) (pools []nlb.Pool, err error) {
	var placeholder netip.Addr
	for _, spec := range specs {
		if len(spec.Targets) == 0 {
			if !placeholder.IsValid() {
				if placeholder, err = c.placeholderIP(ctx, networkID); err != nil {
					return nil, err
				}
			}
			spec.Targets = []Target{{PlaceholderTarget, placeholder}}
		}
		pools = append(pools, spec.payload())
	}
	return pools, nil
}

func (c *Client) placeholderIP(ctx context.Context, networkID string) (netip.Addr, error) {
	network, err := c.getNetwork(ctx, networkID)
	if err != nil {
		return netip.Addr{}, asReference(err, KindNetwork, networkID)
	}
	if len(network.Prefixes) == 0 {
		return netip.Addr{}, fmt.Errorf("%w: network %s has no address range yet", ErrNotReady, networkID)
	}
	// In a tiny network, it stops short of the broadcast address.
	prefix := network.Prefixes[0]
	addr := prefix.Addr()
	for i := 0; i < placeholderOffset && prefix.Contains(addr.Next().Next()); i++ {
		addr = addr.Next()
	}
	return addr, nil
}

func (p TargetPool) payload() nlb.Pool {
	pool := nlb.Pool{Name: &p.Name, TargetPort: new(int32(p.Port)), ActiveHealthCheck: p.HealthCheck.onto(nil)}
	for _, target := range p.Targets {
		pool.Targets = append(pool.Targets, target.onto(nlb.Target{}))
	}
	return pool
}
