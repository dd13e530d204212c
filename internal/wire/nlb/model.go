package nlb

import (
	"errors"
	"fmt"
	"slices"

	"github.com/stackitcloud/stackit-sdk-go/services/loadbalancer/v2api"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// The SDK's models. They keep the fields that they do not know, so what is read
// can be edited and written back whole.
//
//nolint:revive // One comment covers them all.
type (
	Balancer      = v2api.LoadBalancer
	NewBalancer   = v2api.CreateLoadBalancerPayload
	Listener      = v2api.Listener
	Protocol      = v2api.ListenerProtocol
	Network       = v2api.Network
	Options       = v2api.LoadBalancerOptions
	AccessControl = v2api.LoadbalancerOptionAccessControl
	Pool          = v2api.TargetPool
	HealthCheck   = v2api.ActiveHealthCheck
	Target        = v2api.Target
	Observability = v2api.LoadbalancerOptionObservability
)

// RoleListenersAndTargets is the only role that the API supports for a network.
const RoleListenersAndTargets = v2api.NETWORKROLE_ROLE_LISTENERS_AND_TARGETS

// unknown is what the SDK puts in place of an enum value that it does not know.
const unknown = "unknown_default_open_api"

// Enum returns an enum value as text, or the empty string if it was not understood.
func Enum[E ~string](value E) string {
	if value == unknown {
		return ""
	}
	return string(value)
}

// writable turns a balancer that was read into the body of an update.
func writable(lb *Balancer) (v2api.UpdateLoadBalancerPayload, error) {
	payload := v2api.UpdateLoadBalancerPayload{
		Name:                                 lb.Name,
		Version:                              lb.Version,
		Labels:                               lb.Labels,
		PlanId:                               lb.PlanId,
		Networks:                             lb.Networks,
		Listeners:                            slices.Clone(lb.Listeners),
		TargetPools:                          lb.TargetPools,
		Options:                              lb.Options,
		DisableTargetSecurityGroupAssignment: lb.DisableTargetSecurityGroupAssignment,
		AdditionalProperties:                 lb.AdditionalProperties,
	}
	// Sending an ephemeral address back may make it static for good.
	if !lb.Options.GetEphemeralAddress() && lb.GetExternalAddress() != "" {
		payload.ExternalAddress = lb.ExternalAddress
	}
	if lb.GetVersion() == "" {
		return payload, cannotWriteBack("it has no version, so a concurrent change would be lost")
	}
	for i := range payload.Listeners {
		listener := &payload.Listeners[i]
		listener.Name = nil // read-only
		if listener.GetProtocol() == unknown {
			return payload, cannotWriteBack(fmt.Sprintf("the listener on port %d has a protocol that this library does not know", listener.GetPort()))
		}
	}
	for _, network := range payload.Networks {
		if network.GetRole() == unknown {
			return payload, cannotWriteBack("its network has a role that this library does not know")
		}
	}
	return payload, nil
}

func cannotWriteBack(why string) error {
	return fmt.Errorf("%w: the load balancer cannot be written back: %s", errors.ErrUnsupported, why)
}

// IsTerminating reports whether the balancer is being deleted.
func IsTerminating(lb *Balancer) bool {
	return lb.GetStatus() == v2api.LOADBALANCERSTATUS_STATUS_TERMINATING
}

// ErrTerminating refuses a change to a balancer that is being deleted.
var ErrTerminating = fmt.Errorf("%w: the load balancer is being deleted", sentinel.ErrNotReady)

// NetworkID returns the ID of the balancer's network, or "" if it reports none.
func NetworkID(lb *Balancer) string {
	if len(lb.Networks) == 0 {
		return ""
	}
	return lb.Networks[0].GetNetworkId()
}
