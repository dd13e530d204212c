package sim

import (
	"cmp"
	"encoding/json"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"time"
)

var ethertypes = []string{"IPv4", "IPv6"}

// protocolNumbers holds IANA's number for each name that the API knows.
var protocolNumbers = map[string]int{
	"icmp": 1, "igmp": 2, "ipip": 4, "tcp": 6, "egp": 8, "udp": 17, "dccp": 33,
	"ipv6-encap": 41, "ipv6-route": 43, "ipv6-frag": 44, "rsvp": 46, "gre": 47, "esp": 50, "ah": 51,
	"ipv6-icmp": 58, "ipv6-nonxt": 59, "ipv6-opts": 60, "ospf": 89, "vrrp": 112, "pgm": 113,
	"sctp": 132, "udplite": 136,
}

var (
	protocolsWithPorts = []string{"tcp", "udp", "udplite", "sctp", "dccp"}
	protocolsWithTypes = []string{"icmp", "ipv6-icmp"}
)

// Rule is a security group rule on the wire, in both directions.
type Rule struct {
	ID                    string       `json:"id"`
	SecurityGroupID       string       `json:"securityGroupId"`
	Description           string       `json:"description,omitempty"`
	Direction             string       `json:"direction"`
	Ethertype             string       `json:"ethertype"`
	Protocol              *Protocol    `json:"protocol,omitempty"`
	PortRange             *PortRange   `json:"portRange,omitempty"`
	ICMP                  *ICMP        `json:"icmpParameters,omitempty"`
	IPRange               netip.Prefix `json:"ipRange,omitzero"`
	RemoteSecurityGroupID string       `json:"remoteSecurityGroupId,omitempty"`
	CreatedAt             time.Time    `json:"createdAt"`
	UpdatedAt             time.Time    `json:"updatedAt"`
}

// PortRange includes both ends.
type PortRange struct {
	Min uint16 `json:"min"`
	Max uint16 `json:"max"`
}

// ICMP narrows a rule to one kind of ICMP message.
type ICMP struct {
	Type uint8 `json:"type"`
	Code uint8 `json:"code"`
}

// Protocol arrives as a name or a number, and is sent back as an object.
type Protocol struct {
	Name   string `json:"name,omitempty"`
	Number int    `json:"number"`
}

// UnmarshalJSON implements [json.Unmarshaler].
func (p *Protocol) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, &p.Name) == nil {
		number, ok := protocolNumbers[p.Name]
		if !ok {
			return invalid("protocol %q is not known", p.Name)
		}
		p.Number = number
		return nil
	}
	if json.Unmarshal(data, &p.Number) != nil || p.Number < 0 || p.Number > math.MaxUint8 {
		return invalid("protocol must be a name or a number from 0 to 255")
	}
	for name, number := range protocolNumbers {
		if number == p.Number {
			p.Name = name
		}
	}
	return nil
}

// normalized returns the rule as the cloud stores it.
func (r Rule) normalized() Rule {
	r.Ethertype = cmp.Or(r.Ethertype, ethertypes[0])
	r.IPRange = r.IPRange.Masked()
	ports := r.PortRange
	if ports != nil && ports.Min <= 1 && ports.Max == math.MaxUint16 {
		r.PortRange = nil
	}
	return r
}

func (r Rule) check() error {
	protocol := valueOr(r.Protocol, Protocol{}).Name
	switch {
	case r.Direction != "ingress" && r.Direction != "egress":
		return invalid("direction must be ingress or egress")
	case !slices.Contains(ethertypes, r.Ethertype):
		return invalid("ethertype must be IPv4 or IPv6")
	case r.IPRange.IsValid() && r.RemoteSecurityGroupID != "":
		return invalid("a rule takes ipRange or remoteSecurityGroupId, not both")
	case r.IPRange.IsValid() && r.IPRange.Addr().Is4() != (r.Ethertype == "IPv4"):
		return invalid("ipRange %s conflicts with ethertype %s", r.IPRange, r.Ethertype)
	case r.PortRange != nil && r.PortRange.Min > r.PortRange.Max:
		return invalid("portRange.min is above portRange.max")
	case r.PortRange != nil && !slices.Contains(protocolsWithPorts, protocol):
		return invalid("portRange needs a protocol that has ports")
	case r.ICMP != nil && !slices.Contains(protocolsWithTypes, protocol):
		return invalid("icmpParameters needs an ICMP protocol")
	}
	return checkDescription(&r.Description)
}

// sameTraffic reports whether two normalized rules allow the same traffic.
func (r Rule) sameTraffic(o Rule) bool {
	// Bits is -1 without a range and 0 for the whole address space.
	sameRange := r.IPRange == o.IPRange || r.IPRange.Bits() <= 0 && o.IPRange.Bits() <= 0
	return sameRange && r.Direction == o.Direction && r.Ethertype == o.Ethertype &&
		r.RemoteSecurityGroupID == o.RemoteSecurityGroupID &&
		sameValue(r.Protocol, o.Protocol) && sameValue(r.PortRange, o.PortRange) && sameValue(r.ICMP, o.ICMP)
}

func sameValue[T comparable](a, b *T) bool {
	return a == b || a != nil && b != nil && *a == *b
}

func (p *Project) createRule(groupID string, req Rule) (Rule, error) {
	r := req.normalized()
	g, err := p.groups.get(groupID)
	if err := cmp.Or(err, r.check()); err != nil {
		return Rule{}, err
	}
	if r.RemoteSecurityGroupID != "" {
		if _, err := p.groups.get(r.RemoteSecurityGroupID); err != nil {
			return Rule{}, err
		}
	}
	i := slices.IndexFunc(g.rules, r.sameTraffic)
	if i >= 0 {
		return Rule{}, conflict("security group rule already exists: %s", g.rules[i].ID)
	}
	if err := p.checkQuota(http.StatusForbidden, quotaDemand{QuotaRules: 1}); err != nil {
		return Rule{}, err
	}
	return p.viewRule(p.addRule(g, r)), nil
}

func (p *Project) addRule(g *group, r Rule) Rule {
	r.ID = p.cloud.newID()
	r.SecurityGroupID = g.id
	r.CreatedAt = p.cloud.now
	g.rules = append(g.rules, r)
	p.usage[QuotaRules]++
	return r
}

func (p *Project) listRules(groupID string) ([]Rule, error) {
	g, err := p.groups.get(groupID)
	if err != nil {
		return nil, err
	}
	return mapSlice(g.rules, p.viewRule), nil
}

func (p *Project) getRule(groupID, id string) (Rule, error) {
	g, err := p.groups.get(groupID)
	if err != nil {
		return Rule{}, err
	}
	if !isUUID(id) {
		return Rule{}, errInvalidUUID
	}
	i := slices.IndexFunc(g.rules, func(r Rule) bool { return r.ID == id })
	if i < 0 {
		return Rule{}, notFound("security group rule")
	}
	return p.viewRule(g.rules[i]), nil
}

func (p *Project) deleteRule(groupID, id string) error {
	if _, err := p.getRule(groupID, id); err != nil {
		return err
	}
	p.removeRules(p.groups.byID[groupID], func(r Rule) bool { return r.ID == id })
	return nil
}

func (p *Project) removeRules(g *group, match func(Rule) bool) {
	before := len(g.rules)
	g.rules = slices.DeleteFunc(g.rules, match)
	p.usage[QuotaRules] -= before - len(g.rules)
}

func (p *Project) viewRule(r Rule) Rule {
	r.CreatedAt = p.cloud.timestamp(r.CreatedAt)
	r.UpdatedAt = r.CreatedAt // a rule cannot be changed
	return r
}
