package stackit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

func checkListener(in *check.Input, field string, l Listener, earlier []Listener) Listener {
	l.Protocol = cmp.Or(l.Protocol, ListenerTCP)
	if !slices.Contains([]ListenerProtocol{ListenerTCP, ListenerUDP, ListenerTCPProxy, ListenerTLSPassthrough}, l.Protocol) {
		in.Fail(field+".Protocol", "%s is not one of the Listener constants", check.Quote(string(l.Protocol)))
	}
	// TLS listeners can share a port, told apart by server names set elsewhere.
	clashes := func(other Listener) bool { return l.sharesSocket(other) && !l.areBothTLS(other) }
	if l.Port == 0 {
		in.Fail(field+".Port", "is required")
	} else if slices.ContainsFunc(earlier, clashes) {
		in.Fail(field+".Port", "%d is used twice", l.Port)
	}
	in.Name(field+".Pool", l.Pool, balancerName)
	limit := maxTCPIdleTimeout
	if l.Protocol == ListenerUDP {
		limit = maxUDPIdleTimeout
	}
	if l.IdleTimeout != 0 && (l.IdleTimeout < time.Second || l.IdleTimeout > limit) {
		in.Fail(field+".IdleTimeout", "must be from 1s to %s", limit)
	}
	l.IdleTimeout = l.IdleTimeout.Truncate(time.Millisecond)
	return l
}

func (l Listener) sharesSocket(other Listener) bool {
	return l.Port == other.Port && l.sharesTransport(other)
}

// sharesTransport reports whether both listeners use UDP, or both TCP.
func (l Listener) sharesTransport(other Listener) bool {
	return (l.Protocol == ListenerUDP) == (other.Protocol == ListenerUDP)
}

func (l Listener) areBothTLS(other Listener) bool {
	return l.Protocol == ListenerTLSPassthrough && other.Protocol == ListenerTLSPassthrough
}

// isMetBy reports whether have has each field that l sets.
func (l Listener) isMetBy(have Listener) bool {
	l.Name = cmp.Or(l.Name, have.Name)
	l.IdleTimeout = cmp.Or(l.IdleTimeout, have.IdleTimeout)
	return l == have
}

// applyTo returns base with the fields that l sets.
func (l Listener) applyTo(base nlb.Listener) nlb.Listener {
	if l.Name != "" {
		base.SetDisplayName(l.Name)
	}
	base.SetPort(int32(l.Port))
	base.SetProtocol(nlb.Protocol(protocolPrefix + l.Protocol))
	base.SetTargetPool(l.Pool)
	if l.Protocol != ListenerTLSPassthrough {
		base.ServerNameIndicators = nil
	}
	if l.IdleTimeout == 0 {
		return base
	}
	timeout := nlb.FormatDuration(l.IdleTimeout)
	if l.Protocol == ListenerUDP {
		udp := base.GetUdp()
		udp.SetIdleTimeout(timeout)
		base.SetUdp(udp)
	} else {
		tcp := base.GetTcp()
		tcp.SetIdleTimeout(timeout)
		base.SetTcp(tcp)
	}
	return base
}

// successorRules say which wanted listener continues an existing one, from the surest to the least
// sure. A listener has settings that a spec cannot state, above all a TLS listener's server names.
func successorRules(existing []Listener) []func(want, have Listener) bool {
	listenersOfPool := map[string]int{}
	for _, l := range existing {
		listenersOfPool[l.Pool]++
	}
	return []func(want, have Listener) bool{
		func(want, have Listener) bool { return want.Name != "" && want.isMetBy(have) },
		func(want, have Listener) bool {
			return want.hasNameOf(have) && (want.sharesSocket(have) || want.areBothTLS(have))
		},
		Listener.isMetBy,
		func(want, have Listener) bool { return want.sharesSocket(have) && want.Pool == have.Pool },
		func(want, have Listener) bool { return want.areBothTLS(have) && want.Pool == have.Pool },
		Listener.sharesSocket,
		Listener.hasNameOf,
		func(want, have Listener) bool { return want.Pool == have.Pool && listenersOfPool[have.Pool] == 1 },
	}
}

func (l Listener) hasNameOf(other Listener) bool { return l.Name != "" && l.Name == other.Name }

// noPredecessor marks a listener that is new.
const noPredecessor = -1

// matchListeners returns, for each wanted listener, the index of the one that it continues. isClear
// is false if a TLS listener could as well have continued another, with other server names.
func matchListeners(have, want []Listener) (predecessors []int, isClear bool) {
	predecessors = slices.Repeat([]int{noPredecessor}, len(want))
	alternatives := make([][]int, len(want))
	for _, continues := range successorRules(have) {
		for i, wanted := range want {
			if predecessors[i] != noPredecessor {
				continue
			}
			for j, existing := range have {
				switch {
				case slices.Contains(predecessors, j) || !continues(wanted, existing):
				case predecessors[i] == noPredecessor:
					predecessors[i] = j
				case wanted.areBothTLS(existing):
					alternatives[i] = append(alternatives[i], j)
				}
			}
		}
	}
	for i := range want {
		for _, j := range alternatives[i] {
			// The choice does not matter if an equal listener continues the other one.
			other := slices.Index(predecessors, j)
			if other < 0 || want[other] != want[i] {
				return predecessors, false
			}
		}
	}
	return predecessors, true
}

// meetListeners reports whether a balancer's listeners are just the wanted ones.
func meetListeners(have, want []Listener) bool {
	predecessors, _ := matchListeners(have, want)
	for i, j := range predecessors {
		if j == noPredecessor || !want[i].isMetBy(have[j]) {
			return false
		}
	}
	return len(have) == len(want)
}

func compareListeners(have, want []Listener) comparison {
	if meetListeners(have, want) {
		return comparison{}
	}
	return comparison{differs: true, have: describeListeners(have), want: describeListeners(want)}
}

func describeListeners(listeners []Listener) string {
	texts := make([]string, len(listeners))
	for i, l := range listeners {
		texts[i] = fmt.Sprintf("%s %d to %s", l.Protocol, l.Port, l.Pool)
	}
	return join(texts)
}

// hasOtherListeners reports whether a balancer has a listener that no wanted one continues.
func hasOtherListeners(have, want []Listener) bool {
	predecessors, _ := matchListeners(have, want)
	for j := range have {
		if !slices.Contains(predecessors, j) {
			return true
		}
	}
	return false
}

// mergeListeners returns the wanted listeners, each with the other settings of the one that it continues.
func mergeListeners(existing []nlb.Listener, want []Listener) (merged []nlb.Listener) {
	have := make([]Listener, len(existing))
	for i, w := range existing {
		have[i] = newListener(w)
	}
	predecessors, _ := matchListeners(have, want)
	for i, j := range predecessors {
		switch {
		case j == noPredecessor || !want[i].sharesTransport(have[j]):
			merged = append(merged, want[i].applyTo(nlb.Listener{}))
		case want[i].isMetBy(have[j]):
			merged = append(merged, existing[j])
		default:
			merged = append(merged, want[i].applyTo(existing[j]))
		}
	}
	return merged
}
