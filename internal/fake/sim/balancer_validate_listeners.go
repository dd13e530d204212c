package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxListeners = 20

	defaultTCPIdleTimeout = 5 * time.Minute
	maxTCPIdleTimeout     = time.Hour
	maxUDPIdleTimeout     = 2 * time.Minute

	protocolUDP         = "PROTOCOL_UDP"
	protocolPassthrough = "PROTOCOL_TLS_PASSTHROUGH"
)

var protocols = []string{"PROTOCOL_UNSPECIFIED", "PROTOCOL_TCP", "PROTOCOL_TCP_PROXY", protocolUDP, protocolPassthrough}

// listenerSettings are the members of a listener that are checked, and stored as they were sent.
type listenerSettings struct {
	TCP         protocolSettings `json:"tcp"`
	UDP         protocolSettings `json:"udp"`
	ServerNames []struct {
		Name string `json:"name"`
	} `json:"serverNameIndicators"`
}

type protocolSettings struct {
	IdleTimeout *string `json:"idleTimeout"`
}

// A checkedListener is a listener that is valid by itself.
type checkedListener struct {
	Listener
	// serverNames are in lower case. A default listener has none.
	serverNames    []string
	tcpIdleTimeout time.Duration
}

func (b Balancer) checkListeners() error {
	if len(b.Listeners) > maxListeners {
		return invalid("listeners has more than %d entries", maxListeners)
	}
	var earlier []checkedListener
	for i, l := range b.Listeners {
		checked, err := b.checkListener(l)
		for _, other := range earlier {
			err = cmp.Or(err, checked.checkBeside(other))
		}
		if err != nil {
			return invalid("listeners[%d].%v", i, err)
		}
		earlier = append(earlier, checked)
	}
	return nil
}

func (b Balancer) checkListener(l Listener) (checkedListener, error) {
	checked := checkedListener{Listener: l}
	settings, err := decodeExtra[listenerSettings](l.extra)
	switch {
	case err != nil:
		return checked, err
	case l.Port == 0:
		return checked, invalid("port must be from 1 to 65535")
	case l.Protocol != "" && !slices.Contains(protocols, l.Protocol):
		return checked, invalid("protocol %q is not valid", l.Protocol)
	case b.poolIndex(l.TargetPool) < 0:
		return checked, invalid("targetPool %q is not among the target pools", l.TargetPool)
	}
	for _, server := range settings.ServerNames {
		if server.Name != "" {
			checked.serverNames = append(checked.serverNames, strings.ToLower(server.Name))
		}
	}
	tcpTimeout, tcpErr := settings.TCP.idleTimeout("tcp", maxTCPIdleTimeout)
	_, udpErr := settings.UDP.idleTimeout("udp", maxUDPIdleTimeout)
	checked.tcpIdleTimeout = cmp.Or(tcpTimeout, defaultTCPIdleTimeout)
	return checked, cmp.Or(tcpErr, udpErr)
}

// idleTimeout returns zero if there is none.
func (s protocolSettings) idleTimeout(field string, limit time.Duration) (time.Duration, error) {
	text := valueOr(s.IdleTimeout, "0s")
	if !secondsPattern.MatchString(text) {
		return 0, invalid("%s.idleTimeout %q is not a duration in seconds", field, text)
	}
	timeout, err := time.ParseDuration(text)
	if err != nil || timeout > limit {
		return 0, invalid("%s.idleTimeout must be at most %gs", field, limit.Seconds())
	}
	return timeout, nil
}

// checkBeside refuses two listeners that need the same socket. Those that pass TLS
// through can share one, told apart by server name.
func (l checkedListener) checkBeside(other checkedListener) error {
	if l.Port != other.Port || (l.Protocol == protocolUDP) != (other.Protocol == protocolUDP) {
		return nil
	}
	usedTwice := fmt.Sprintf("port %d is used twice", l.Port)
	switch {
	case l.Protocol != protocolPassthrough || other.Protocol != protocolPassthrough:
		return invalid("%s", usedTwice)
	case len(l.serverNames) == 0 && len(other.serverNames) == 0:
		return invalid("%s without a server name", usedTwice)
	case l.tcpIdleTimeout != other.tcpIdleTimeout:
		return invalid("%s with different tcp options", usedTwice)
	}
	for _, name := range l.serverNames {
		if slices.Contains(other.serverNames, name) {
			return invalid("%s for the server name %q", usedTwice, name)
		}
	}
	return nil
}
