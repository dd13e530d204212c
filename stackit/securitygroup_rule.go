package stackit

import (
	"cmp"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/iaas"
)

// A Direction is the way that traffic goes, seen from the server.
type Direction string

// The directions.
const (
	Ingress Direction = "ingress"
	Egress  Direction = "egress"
)

// A Rule allows some traffic. It needs a Direction and one of Remote and
// RemoteGroupID, so it is open to the world only if Remote says 0.0.0.0/0 or ::/0.
type Rule struct {
	Direction Direction
	// Protocol is a name such as "tcp", "udp" or "icmp", or a number in decimal.
	// Empty is every protocol.
	Protocol string
	// Ports is zero for every port.
	Ports PortRange
	// ICMP narrows an ICMP rule to one kind of message.
	ICMP *ICMPMessage
	// Remote is the addresses at the other end.
	Remote netip.Prefix
	// RemoteGroupID, in place of Remote, is the group whose members are the other end.
	RemoteGroupID string
	// RemoteGroupIPv6 makes a rule with a RemoteGroupID apply to IPv6, not IPv4.
	RemoteGroupIPv6 bool
	// Description is set on a new rule, and plays no part in comparing rules.
	Description string
}

// A PortRange is a range of ports that includes both ends.
type PortRange struct {
	Min uint16
	// Max is the last port. It may be zero for the single port Min.
	Max uint16
}

// An ICMPMessage is one kind of ICMP message.
type ICMPMessage struct {
	// Type is the ICMP type, such as 8 for an echo request.
	Type uint8
	// Code is the code within that type.
	Code uint8
}

// protocolNumbers holds the IANA number of each name that the API knows.
var protocolNumbers = map[string]uint8{
	"icmp": protocolICMP, "igmp": 2, "ipip": 4, "tcp": 6, "egp": 8, "udp": 17, "dccp": 33,
	"ipv6-encap": 41, "ipv6-route": 43, "ipv6-frag": 44, "rsvp": 46, "gre": 47, "esp": 50, "ah": 51,
	"ipv6-icmp": protocolICMPv6, "ipv6-nonxt": 59, "ipv6-opts": 60, "ospf": 89, "vrrp": 112, "pgm": 113,
	"sctp": 132, "udplite": 136,
}

const (
	protocolICMP   = 1
	protocolICMPv6 = 58
)

var protocolsWithPorts = []string{"tcp", "udp", "dccp", "sctp", "udplite"}

// canonicalProtocol returns one spelling for a protocol, and whether it is known.
func canonicalProtocol(protocol string, ipv6 bool) (string, bool) {
	protocol = strings.ToLower(protocol)
	number, ok := protocolNumbers[protocol]
	if !ok {
		parsed, err := strconv.ParseUint(cmp.Or(protocol, "0"), 10, 8)
		if err != nil {
			return protocol, false
		}
		number = uint8(parsed)
	}
	if number == 0 {
		return "", true
	}
	if number == protocolICMP && ipv6 {
		number = protocolICMPv6
	}
	for name, n := range protocolNumbers {
		if n == number {
			return name, true
		}
	}
	return strconv.Itoa(int(number)), true
}

func (p PortRange) canonical() PortRange {
	if p.Min <= 1 && p.Max == math.MaxUint16 {
		return PortRange{}
	}
	return PortRange{p.Min, cmp.Or(p.Max, p.Min)}
}

func (r Rule) ipv6() bool { return r.Remote.Addr().Is6() || r.RemoteGroupIPv6 }

// key is equal for canonical rules that allow the same traffic.
func (r Rule) key() string {
	return fmt.Sprint(r.Direction, "|", r.Protocol, "|", r.Ports, "|", r.ICMP, "|", r.Remote, "|", r.RemoteGroupID, "|", r.RemoteGroupIPv6)
}

// isDefaultEgress reports whether the rule is one that a new group comes with.
func (r Rule) isDefaultEgress() bool {
	return r.Direction == Egress && r.Protocol == "" && r.Remote.IsValid() && r.Remote.Bits() == 0
}

// checkRule returns a caller's rule in canonical form.
func checkRule(in *check.Input, field string, r Rule) Rule {
	if r.Direction != Ingress && r.Direction != Egress {
		in.Fail(field+".Direction", "must be Ingress or Egress")
	}
	r.RemoteGroupID = in.OptionalID(field+".RemoteGroupID", r.RemoteGroupID)
	hasRemote := r.Remote != (netip.Prefix{})
	if hasRemote == (r.RemoteGroupID != "") {
		in.Fail(field+".Remote", "set exactly one of Remote and RemoteGroupID; the whole world is 0.0.0.0/0 or ::/0")
	} else if hasRemote {
		r.Remote = in.Prefix(field+".Remote", r.Remote)
	}
	if r.RemoteGroupIPv6 && r.RemoteGroupID == "" {
		in.Fail(field+".RemoteGroupIPv6", "needs a RemoteGroupID")
	}
	var known bool
	r.Protocol, known = canonicalProtocol(r.Protocol, r.ipv6())
	if !known {
		in.Fail(field+".Protocol", "%s is neither a known name nor a number from 0 to 255", check.Quote(r.Protocol))
	}
	if r.Ports != (PortRange{}) && !slices.Contains(protocolsWithPorts, r.Protocol) {
		in.Fail(field+".Ports", `need a protocol that has ports, such as "tcp"`)
	}
	r.Ports = r.Ports.canonical()
	if r.Ports.Min > r.Ports.Max {
		in.Fail(field+".Ports", "Min is above Max")
	}
	if r.ICMP != nil && r.Protocol != "icmp" && r.Protocol != "ipv6-icmp" {
		in.Fail(field+".ICMP", `needs the protocol "icmp"`)
	}
	in.Description(field+".Description", r.Description)
	return r
}

// newRule returns a rule as read, in canonical form.
func newRule(w iaas.Rule) Rule {
	ipv6 := strings.EqualFold(w.EtherType, "IPv6")
	r := Rule{Direction: Direction(w.Direction), RemoteGroupID: w.RemoteGroupID, Description: w.Description}
	switch {
	case w.RemoteGroupID != "":
		r.RemoteGroupIPv6 = ipv6
	case w.IPRange != "":
		r.Remote = netaddr.ParsePrefix(w.IPRange)
	case ipv6:
		r.Remote = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	default:
		r.Remote = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	protocol := w.Protocol.Name
	if w.Protocol.Number != 0 {
		protocol = strconv.Itoa(int(w.Protocol.Number))
	}
	r.Protocol, _ = canonicalProtocol(protocol, r.ipv6())
	if w.Ports != nil {
		r.Ports = PortRange(*w.Ports).canonical()
	}
	r.ICMP = (*ICMPMessage)(w.ICMP)
	return r
}

func newRules(read []iaas.Rule) []Rule {
	rules := make([]Rule, len(read))
	for i, w := range read {
		rules[i] = newRule(w)
	}
	slices.SortStableFunc(rules, func(a, b Rule) int { return cmp.Compare(a.key(), b.key()) })
	return rules
}

func (r Rule) payload() iaas.NewRule {
	p := iaas.NewRule{Match: iaas.Match{
		Direction: string(r.Direction), EtherType: "IPv4", RemoteGroupID: r.RemoteGroupID,
		ICMP: (*iaas.ICMP)(r.ICMP), Description: r.Description,
	}}
	if r.ipv6() {
		p.EtherType = "IPv6"
	}
	// The cloud's own form of that rule has no range, and Gardener's extension recognises no other.
	if r.Remote.IsValid() && !r.isDefaultEgress() {
		p.IPRange = r.Remote.String()
	}
	if r.Ports != (PortRange{}) {
		p.Ports = new(iaas.PortRange(r.Ports))
	}
	number, err := strconv.Atoi(r.Protocol)
	if err == nil {
		p.Protocol = number
	} else if r.Protocol != "" {
		p.Protocol = r.Protocol
	}
	return p
}
