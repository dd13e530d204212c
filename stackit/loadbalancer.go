package stackit

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// A LoadBalancer is a network load balancer, as it was when it was read.
type LoadBalancer struct {
	// Name is also its ID.
	Name string
	// Status is "PENDING", "READY", "ERROR" or "TERMINATING", or is empty if this library
	// does not know it. Any write returns a balancer to "PENDING".
	Status string
	// Problems are what the cloud finds wrong with it, in any status.
	Problems []LoadBalancerProblem
	// Labels have "." in their keys where the spec had "/".
	Labels Labels
	// NetworkID is the network of its targets.
	NetworkID string
	// Plan is its size, such as "p10".
	Plan string
	// Private is whether it can be reached only from its network.
	Private bool
	// ExternalIP is its public address. It is zero until that is assigned.
	ExternalIP netip.Addr
	// EphemeralIP is whether ExternalIP is lost when the balancer is deleted.
	EphemeralIP bool
	// PrivateIP is its address in its network. It is zero until that is assigned, and can change.
	PrivateIP netip.Addr
	// SourceRanges are the addresses that may connect. If there are none, all may. One that
	// this library cannot read is the zero Prefix.
	SourceRanges []netip.Prefix
	// Listeners are ordered by port.
	Listeners []Listener
	// Pools are ordered by name.
	Pools []TargetPool
	// NoTargetSecurityGroup is whether the cloud leaves the security groups of its targets alone.
	NoTargetSecurityGroup bool
	// TargetSecurityGroupID is the group that admits the balancer to its targets. The cloud adds it
	// to their NICs, unless NoTargetSecurityGroup is set. It may be empty at first.
	TargetSecurityGroupID string
	// Observability is where it pushes its metrics and logs.
	Observability Observability
}

// A ListenerProtocol is what a listener speaks.
type ListenerProtocol string

// The protocols.
const (
	ListenerTCP            ListenerProtocol = "TCP"
	ListenerUDP            ListenerProtocol = "UDP"
	ListenerTCPProxy       ListenerProtocol = "TCP_PROXY"
	ListenerTLSPassthrough ListenerProtocol = "TLS_PASSTHROUGH"
)

// A Listener forwards one port to a pool.
type Listener struct {
	// Name is optional.
	Name string
	// Port is the port that clients connect to.
	Port uint16
	// Protocol defaults to TCP in a spec. When it is read, one that this library does not
	// know is "UNKNOWN", which no spec accepts.
	Protocol ListenerProtocol
	// Pool is the name of the pool that gets the connections.
	Pool string
	// IdleTimeout is how long an idle connection lasts: at most 2 min for UDP, and otherwise 1 h.
	// Zero leaves it to the cloud, and in an update as it is.
	IdleTimeout time.Duration
}

const protocolPrefix = "PROTOCOL_"

func newLoadBalancer(w *nlb.Balancer) *LoadBalancer {
	access := w.Options.GetAccessControl()
	lb := &LoadBalancer{
		Name: w.GetName(), Status: strings.TrimPrefix(nlb.Enum(w.GetStatus()), "STATUS_"), Labels: w.GetLabels(), Plan: w.GetPlanId(),
		NetworkID: nlb.NetworkID(w), Private: w.Options.GetPrivateNetworkOnly(),
		ExternalIP: netaddr.ParseAddr(w.GetExternalAddress()), PrivateIP: netaddr.ParseAddr(w.GetPrivateAddress()),
		SourceRanges: newSourceRanges(access.AllowedSourceRanges), EphemeralIP: w.Options.GetEphemeralAddress(),
		NoTargetSecurityGroup: w.GetDisableTargetSecurityGroupAssignment(), Observability: newObservability(w.Options.GetObservability()),
		TargetSecurityGroupID: w.TargetSecurityGroup.GetId(),
	}
	for _, e := range w.Errors {
		lb.Problems = append(lb.Problems, LoadBalancerProblem{nlb.Enum(e.GetType()), e.GetDescription()})
	}
	for _, l := range w.Listeners {
		lb.Listeners = append(lb.Listeners, newListener(l))
	}
	slices.SortStableFunc(lb.Listeners, func(a, b Listener) int {
		return cmp.Or(cmp.Compare(a.Port, b.Port), cmp.Compare(a.Protocol, b.Protocol))
	})
	for _, p := range w.TargetPools {
		lb.Pools = append(lb.Pools, newTargetPool(p))
	}
	slices.SortFunc(lb.Pools, func(a, b TargetPool) int { return cmp.Compare(a.Name, b.Name) })
	return lb
}

func newListener(w nlb.Listener) Listener {
	protocol := cmp.Or(strings.TrimPrefix(nlb.Enum(w.GetProtocol()), protocolPrefix), "UNKNOWN")
	l := Listener{Name: w.GetDisplayName(), Port: uint16(w.GetPort()), Protocol: ListenerProtocol(protocol), Pool: w.GetTargetPool()}
	timeout := w.Tcp.GetIdleTimeout()
	if l.Protocol == ListenerUDP {
		timeout = w.Udp.GetIdleTimeout()
	}
	l.IdleTimeout, _ = time.ParseDuration(timeout) // One that is left out stays zero.
	return l
}

// newSourceRanges drops no entry, since one that cannot be read may admit anyone.
func newSourceRanges(texts []string) (ranges []netip.Prefix) {
	for _, text := range texts {
		ranges = append(ranges, netaddr.ParsePrefix(text))
	}
	return netaddr.Set(ranges)
}
