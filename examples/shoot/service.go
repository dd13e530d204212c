package main

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

// A service is a Kubernetes Service of the type LoadBalancer.
type service struct {
	balancer string
	ports    []servicePort
	// staticIP is zero for an ephemeral address. Once it is set, it must stay.
	staticIP      netip.Addr
	pushesMetrics bool
}

type servicePort struct {
	name           string
	protocol       stackit.ListenerProtocol
	port, nodePort uint16
}

// ensure does what the cloud controller manager does.
func (s service) ensure(ctx context.Context, c *stackit.Client, networkID string) error {
	targets, err := nodeTargets(ctx, c, networkID)
	if err != nil {
		return err
	}
	spec := s.balancerSpec(networkID, targets)
	credentialSpec := stackit.LoadBalancerCredentialSpec{Name: s.balancer, Username: "pusher", Password: "example"}

	existing, err := c.GetLoadBalancer(ctx, s.balancer)
	switch {
	case err == nil:
		// This cannot be changed, and an older balancer was made without it.
		spec.NoTargetSecurityGroup = existing.NoTargetSecurityGroup
		// Several credentials can have the name. The balancer says which one counts.
		credentialSpec.ID = existing.Observability.Metrics.CredentialID
	case !errors.Is(err, stackit.ErrLoadBalancerNotFound):
		return err
	}

	if s.pushesMetrics {
		credential, _, err := c.EnsureLoadBalancerCredential(ctx, credentialSpec)
		if err != nil {
			return err
		}
		spec.Observability.Metrics = stackit.PushEndpoint{URL: pushURL, CredentialID: credential.ID}
	}
	_, _, err = c.EnsureLoadBalancer(ctx, spec)
	return err
}

func nodeTargets(ctx context.Context, c *stackit.Client, networkID string) ([]stackit.Target, error) {
	nodes, err := c.ListServers(ctx, stackit.ServerFilter{Labels: nodeLabels})
	if err != nil {
		return nil, err
	}
	var targets []stackit.Target
	for _, node := range nodes {
		if nic, ok := node.NICIn(networkID); ok {
			targets = append(targets, stackit.Target{Name: node.Name, IP: nic.IPv4})
		}
	}
	return targets, nil
}

// balancerSpec describes a new balancer that pushes no metrics.
func (s service) balancerSpec(networkID string, targets []stackit.Target) stackit.LoadBalancerSpec {
	spec := stackit.LoadBalancerSpec{
		Name: s.balancer, IdentityByName: true, Labels: stackit.Labels{clusterLabel: shoot},
		NetworkID: networkID, StaticIP: s.staticIP, Plan: "p10",
		ExactPools: true, NoTargetSecurityGroup: true, Observability: &stackit.Observability{},
	}
	for _, p := range s.ports {
		idle := time.Hour
		if p.protocol == stackit.ListenerUDP {
			idle = 2 * time.Minute
		}
		spec.Listeners = append(spec.Listeners, stackit.Listener{Name: p.name, Port: p.port, Protocol: p.protocol, Pool: p.name, IdleTimeout: idle})
		spec.Pools = append(spec.Pools, stackit.TargetPool{Name: p.name, Port: p.nodePort, Targets: targets, HealthCheck: stackit.HealthCheck{Disabled: true}})
	}
	return spec
}

// finalize stands in for Kubernetes' service controller, which asks for a deletion only while the
// balancer exists. After a nil error the Service is gone.
func (s service) finalize(ctx context.Context, c *stackit.Client) error {
	lb, err := c.GetLoadBalancer(ctx, s.balancer)
	if errors.Is(err, stackit.ErrLoadBalancerNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return s.remove(ctx, c, lb)
}

// remove deletes the balancer last, since nothing would come back for a credential that outlives it.
func (s service) remove(ctx context.Context, c *stackit.Client, lb *stackit.LoadBalancer) error {
	if lb.Observability != (stackit.Observability{}) {
		// A credential cannot be deleted while the balancer refers to it.
		unlinked := stackit.LoadBalancerSpec{Name: s.balancer, IdentityByName: true, Observability: &stackit.Observability{}}
		if _, _, err := c.UpdateLoadBalancer(ctx, unlinked); err != nil {
			return err
		}
	}
	credentials, err := c.ListLoadBalancerCredentials(ctx, stackit.Filter{Name: s.balancer})
	if err != nil {
		return err
	}
	for _, credential := range credentials {
		if err := c.DeleteLoadBalancerCredential(ctx, credential.ID); err != nil {
			return err
		}
	}
	if err := c.DeleteLoadBalancer(ctx, s.balancer); err != nil {
		return err
	}
	return c.WaitLoadBalancerDeleted(ctx, s.balancer)
}
