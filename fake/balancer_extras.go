package fake

import (
	"encoding/json"
	"errors"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// The model keeps these settings of a load balancer as they were sent, without a field for each.
// They are moved in and out through JSON.
type (
	listenerExtras struct {
		TCP idleTimeout `json:"tcp,omitzero"`
		UDP idleTimeout `json:"udp,omitzero"`

		ServerNames []serverName `json:"serverNameIndicators,omitzero"`
	}
	serverName struct {
		Name string `json:"name"`
	}
	idleTimeout struct {
		Value string `json:"idleTimeout"`
	}
	poolExtras struct {
		SessionPersistence struct {
			On bool `json:"useSourceIpAddress"`
		} `json:"sessionPersistence,omitzero"`
	}
	optionExtras struct {
		Observability struct {
			Metrics pushEndpoint `json:"metrics,omitzero"`
			Logs    pushEndpoint `json:"logs,omitzero"`
		} `json:"observability,omitzero"`
	}
	pushEndpoint struct {
		URL          string `json:"pushUrl"`
		CredentialID string `json:"credentialsRef"`
	}
)

// extrasOf reads settings from a part of a load balancer. One of another type stays zero.
func extrasOf[Extras, Wire any](wire Wire) (extras Extras) {
	data, _ := json.Marshal(wire)
	_ = json.Unmarshal(data, &extras)
	return extras
}

// withExtras returns a part of a load balancer with settings added.
func withExtras[Wire, Extras any](wire Wire, extras Extras) Wire {
	data, err := json.Marshal(extras)
	panicOnError("SeedLoadBalancer", errors.Join(err, json.Unmarshal(data, &wire)))
	return wire
}

func idleTimeoutOf(l sim.Listener) time.Duration {
	extras := extrasOf[listenerExtras](l)
	timeout := extras.TCP
	if l.Protocol == protocolPrefix+string(stackit.ListenerUDP) {
		timeout = extras.UDP
	}
	d, _ := time.ParseDuration(timeout.Value) // One that was left out stays zero.
	return d
}

func withIdleTimeout(l sim.Listener, d time.Duration) sim.Listener {
	if l.Protocol == protocolPrefix+string(stackit.ListenerUDP) {
		return withExtras(l, listenerExtras{UDP: idleTimeout{seconds(d)}})
	}
	return withExtras(l, listenerExtras{TCP: idleTimeout{seconds(d)}})
}

func observabilityOf(options sim.BalancerOptions) stackit.Observability {
	o := extrasOf[optionExtras](options).Observability
	return stackit.Observability{Metrics: stackit.PushEndpoint(o.Metrics), Logs: stackit.PushEndpoint(o.Logs)}
}

func withObservability(options sim.BalancerOptions, o stackit.Observability) sim.BalancerOptions {
	var extras optionExtras
	extras.Observability.Metrics = pushEndpoint(o.Metrics)
	extras.Observability.Logs = pushEndpoint(o.Logs)
	return withExtras(options, extras)
}
