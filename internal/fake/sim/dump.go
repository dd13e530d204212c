package sim

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

// Dump describes every resource, one to a line. It holds no user data or password.
func (c *Cloud) Dump() string {
	c.lock()
	defer c.mu.Unlock()
	var d dump
	for _, p := range c.projects {
		fmt.Fprintf(&d, "project %s in %s\n", p.ID, p.Region)
		d.networking(p)
		d.compute(p)
		d.balancers(p)
	}
	d.keyPairs(c)
	return d.String()
}

type dump struct{ strings.Builder }

// line writes a resource, followed by those name and value pairs that have a value.
func (d *dump) line(kind string, r *resource, pairs ...string) {
	fmt.Fprintf(d, "  %s %s", kind, r.id)
	if r.name != "" && r.name != r.id {
		fmt.Fprintf(d, " %q", r.name)
	}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			fmt.Fprintf(d, " %s=%s", pair[0], pair[1])
		}
	}
	if len(r.labels) > 0 {
		terms := mapSlice(slices.Sorted(maps.Keys(r.labels)), func(key string) string { return key + "=" + r.labels[key] })
		fmt.Fprintf(d, " {%s}", commas(terms))
	}
	if r.internal {
		d.WriteString(" (the cloud's own)")
	}
	d.WriteByte('\n')
}

func (d *dump) networking(p *Project) {
	for _, n := range p.networks.all() {
		d.line("network", &n.resource, "status", n.status, "ipv4", prefixText(n.v4), "ipv6", prefixText(n.v6), "isolated", flagText(n.isolated))
	}
	for _, n := range p.nics.all() {
		v := viewNIC(n)
		d.line("nic", &n.resource, "type", n.kind, "ipv4", addrText(v.IPv4), "ipv6", addrText(v.IPv6), "network", v.NetworkID,
			"server", v.Device, "allowed", commas(v.AllowedAddresses), "groups", commas(v.SecurityGroups))
	}
	for _, g := range p.groups.all() {
		d.line("security-group", &g.resource, "rules", strconv.Itoa(len(g.rules)))
	}
	for _, ip := range p.publicIPs.all() {
		d.line("public-ip", &ip.resource, "ip", ip.addr.String(), "nic", viewPublicIP(ip).NetworkInterface)
	}
}

func (d *dump) compute(p *Project) {
	for _, g := range p.affinityGroups.all() {
		d.line("affinity-group", &g.resource, "policy", g.policy, "members", commas(idsOf(p.membersOf(g))))
	}
	for _, s := range p.servers.all() {
		var failure string
		if s.failure != "" {
			failure = strconv.Quote(s.failure)
		}
		ips := mapSlice(s.visibleNICs(), func(n *nic) string { return addrText(cmp.Or(n.v4, n.v6)) })
		d.line("server", &s.resource, "status", s.status, "error", failure, "type", s.machineType, "zone", s.zone, "ips", commas(ips))
	}
	for _, vol := range p.volumes.all() {
		v := p.viewVolume(vol)
		d.line("volume", &vol.resource, "status", v.Status, "gigabytes", strconv.Itoa(v.Size), "server", v.ServerID, "encrypted", flagText(v.Encrypted))
	}
	for _, s := range p.snapshots.all() {
		d.line("snapshot", &s.resource, "status", s.status, "gigabytes", strconv.Itoa(s.size), "volume", s.volumeID)
	}
	for _, b := range p.backups.all() {
		d.line("backup", &b.resource, "status", b.status, "gigabytes", strconv.Itoa(b.size), "volume", b.volumeID, "snapshot", b.snapshotID)
	}
}

func (d *dump) balancers(p *Project) {
	for _, b := range p.balancers.all() {
		v := p.viewBalancer(b)
		d.line("load-balancer", &resource{id: v.Name, labels: v.Labels}, "status", v.Status,
			"errors", commas(mapSlice(v.Errors, func(e BalancerProblem) string { return e.Type })),
			"external", addrText(v.ExternalAddress), "private", addrText(v.PrivateAddress))
		for _, pool := range v.TargetPools {
			targets := mapSlice(pool.Targets, func(t Target) string { return t.DisplayName + "@" + t.IP.String() })
			fmt.Fprintf(d, "    pool %s port=%d targets=%s\n", pool.Name, pool.TargetPort, commas(targets))
		}
	}
	for _, c := range p.credentials.all() {
		d.line("credentials", &c.resource)
	}
}

func (d *dump) keyPairs(c *Cloud) {
	if len(c.keyPairs.byID) > 0 {
		d.WriteString("account\n")
	}
	for _, k := range c.keyPairs.all() {
		d.line("key-pair", &k.resource, "fingerprint", k.fingerprint)
	}
}

func flagText(set bool) string {
	if !set {
		return ""
	}
	return "true"
}

func commas(s []string) string { return strings.Join(s, ",") }

func addrText(a netip.Addr) string {
	if !a.IsValid() {
		return ""
	}
	return a.String()
}

func prefixText(s *subnet) string {
	if s == nil {
		return ""
	}
	return s.pool.prefix.String()
}
