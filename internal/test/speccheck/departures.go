package speccheck

import "regexp"

// A departure is a way in which the real API is known to differ from its files.
// The client and the fake follow the real API.
type departure struct {
	// pattern matches the whole text of a violation.
	pattern  string
	evidence string
}

// departures lists every known departure. A test fails on an entry that no
// exchange needs.
var departures = []departure{
	{
		pattern: `\w+(Server|Network|Nic|NIC|Volume|SecurityGroup|PublicIP)s? (request|reply): (items\[\]\.)?labels: has a key with a slash`,
		evidence: `relied on: STACKIT's providers for Gardener and Cluster API label their IaaS resources in production ` +
			`with keys such as kubernetes.io/machine. The load balancer does refuse a slash.`,
	},
	{
		pattern:  `CreateSecurityGroupRule reply: undeclared status 409`,
		evidence: `relied on: code of STACKIT's providers takes a 409 to mean that the rule exists.`,
	},
	{
		pattern:  `CreateServer reply: undeclared status 409`,
		evidence: `assumed: OpenStack answers so for a port that is in use. The probe servers/nic_of_a_booting_one asks.`,
	},
}

// departureOf returns the index of the departure that explains v, or -1.
func departureOf(v violation) int {
	for i, d := range departures {
		if regexp.MustCompile("^(" + d.pattern + ")$").MatchString(v.String()) {
			return i
		}
	}
	return -1
}
