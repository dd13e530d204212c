package fake

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// placeholderOffset is the offset of a placeholder target's address from the
// start of its network.
const placeholderOffset = 10

// SeedLoadBalancer adds a load balancer that is no longer PENDING, as described
// at [Project.SeedNetwork]. The spec needs Name and NetworkID.
//
// As with Ensure, "/" in a label key becomes ".", and an empty pool gets a
// [stackit.PlaceholderTarget]. Unlike Ensure, it takes target names as they are
// and adds no default health check: a pool has only the health check fields
// that the spec sets.
//
// A spec cannot state the server names that tell TLS listeners on one port apart. The
// first of them has none, and each later one gets "listener-N.example", where N is its index.
func (p *Project) SeedLoadBalancer(spec stackit.LoadBalancerSpec) *stackit.LoadBalancer {
	return seed(p, "SeedLoadBalancer", "", balancerOf, func() (sim.Balancer, error) {
		network, err := p.sim.Network(spec.NetworkID)
		if err != nil {
			return sim.Balancer{}, fmt.Errorf("network %q: %w", spec.NetworkID, err)
		}
		placeholder := networkOf(network).Prefixes[0].Addr()
		for range placeholderOffset {
			placeholder = placeholder.Next()
		}
		return p.sim.CreateBalancer(balancerRequest(spec, placeholder))
	})
}

// SeedLoadBalancerCredential adds a credential, as described at [Project.SeedNetwork].
func (p *Project) SeedLoadBalancerCredential(spec stackit.LoadBalancerCredentialSpec) *stackit.LoadBalancerCredential {
	return seed(p, "SeedLoadBalancerCredential", "", credentialOf, func() (sim.Credentials, error) {
		return p.sim.CreateCredentials(sim.CredentialsRequest{DisplayName: spec.Name, Username: spec.Username, Password: spec.Password})
	})
}

func balancerRequest(spec stackit.LoadBalancerSpec, placeholder netip.Addr) sim.Balancer {
	req := sim.Balancer{
		Name: spec.Name, Labels: sim.Labels{}, PlanID: spec.Plan, ExternalAddress: spec.StaticIP, DisableTargetGroups: spec.NoTargetSecurityGroup,
		Networks: []sim.BalancerNetwork{{NetworkID: spec.NetworkID, Role: "ROLE_LISTENERS_AND_TARGETS"}},
		Options:  sim.BalancerOptions{PrivateNetworkOnly: spec.Private, EphemeralAddress: !spec.Private && !spec.StaticIP.IsValid()},
		Listeners: mapSlice(spec.Listeners, func(l stackit.Listener) sim.Listener {
			protocol := protocolPrefix + string(cmp.Or(l.Protocol, stackit.ListenerTCP))
			return withIdleTimeout(sim.Listener{DisplayName: l.Name, Port: l.Port, Protocol: protocol, TargetPool: l.Pool}, l.IdleTimeout)
		}),
		TargetPools: mapSlice(spec.Pools, func(pool stackit.TargetPool) sim.Pool { return poolRequest(pool, placeholder) }),
	}
	addServerNames(req.Listeners)
	for key, value := range allLabels(spec.Identity, spec.Labels) {
		req.Labels[strings.ReplaceAll(key, "/", ".")] = value
	}
	if spec.Observability != nil {
		req.Options = withObservability(req.Options, *spec.Observability)
	}
	if len(spec.SourceRanges) > 0 {
		req.Options.AccessControl = &sim.AccessControl{AllowedSourceRanges: slices.Clone(spec.SourceRanges)}
	}
	return req
}

// addServerNames gives a server name to each TLS listener that follows another on its port.
func addServerNames(listeners []sim.Listener) {
	isTaken := map[uint16]bool{}
	for i, l := range listeners {
		if l.Protocol != protocolPrefix+string(stackit.ListenerTLSPassthrough) {
			continue
		}
		if isTaken[l.Port] {
			name := serverName{fmt.Sprintf("listener-%d.example", i)}
			listeners[i] = withExtras(l, listenerExtras{ServerNames: []serverName{name}})
		}
		isTaken[l.Port] = true
	}
}

func poolRequest(pool stackit.TargetPool, placeholder netip.Addr) sim.Pool {
	if len(pool.Targets) == 0 {
		pool.Targets = []stackit.Target{{Name: stackit.PlaceholderTarget, IP: placeholder}}
	}
	req := sim.Pool{
		Name: pool.Name, TargetPort: pool.Port,
		Targets: mapSlice(pool.Targets, func(t stackit.Target) sim.Target { return sim.Target{DisplayName: t.Name, IP: t.IP} }),
	}
	h := pool.HealthCheck
	if !h.Disabled && h != (stackit.HealthCheck{}) {
		req.HealthCheck = &sim.HealthCheck{
			Interval: seconds(h.Interval), Timeout: seconds(h.Timeout),
			HealthyThreshold: optional(h.HealthyAfter), UnhealthyThreshold: optional(h.UnhealthyAfter),
		}
	}
	var extras poolExtras
	extras.SessionPersistence.On = pool.SessionPersistence
	return withExtras(req, extras)
}

// seconds formats a duration as the load balancer API does. It returns "" for
// zero.
func seconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	// Seconds can give more than the nine decimals that the API takes.
	return strconv.FormatFloat(float64(d)/float64(time.Second), 'f', -1, 64) + "s"
}
