package faketest

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

var (
	uuidPattern = regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	// addressPattern matches every IP address, and some other text.
	addressPattern = regexp.MustCompile(`\b\d+(\.\d+){3}\b|\b[0-9a-f]{4}(:[0-9a-f]{0,4}){2,7}\b`)
)

// title names a resource in a way that is the same in every run. A name or a label may hold
// another resource's ID, which is not.
func title(kind, name string, labels map[string]string) string {
	text := strings.TrimSpace(kind + " " + name)
	if len(labels) > 0 {
		text += " {" + strings.Join(pairs(labels), ",") + "}"
	}
	return uuidPattern.ReplaceAllString(text, "<ID>")
}

// pairs returns key=value for each entry, in order.
func pairs[V any](entries map[string]V) (texts []string) {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		texts = append(texts, key+"="+uuidPattern.ReplaceAllString(fmt.Sprint(entries[key]), "<ID>"))
	}
	return texts
}

func truthOf(project *fake.Project) (truth sim.Truth) {
	p := sim.ProjectOf(project)
	p.Direct(func() { truth = p.Truth() })
	return truth
}

// standalone returns the key pairs and credentials, which the referee does not follow.
func standalone(project *fake.Project) (facts []sim.Fact) {
	for _, k := range project.KeyPairs() {
		facts = append(facts, sim.Fact{Kind: string(stackit.KindKeyPair), ID: k.Name, Name: k.Name, Labels: sim.Labels(k.Labels)})
	}
	for _, c := range project.LoadBalancerCredentials() {
		facts = append(facts, sim.Fact{Kind: string(stackit.KindLoadBalancerCredential), ID: c.ID, Name: c.Name})
	}
	return facts
}

// A describer writes a line for each resource and target of a project, without the IDs and
// addresses that differ between runs.
type describer struct {
	// titles and refs are by ID. A title goes once its line is written.
	// A ref is a shorter title, for other resources to refer by.
	titles, refs map[string]string
	// holders holds the ref of what has each address, in its network and in any.
	holders map[addressIn]string
	lines   []string
}

type addressIn struct {
	networkID string
	addr      netip.Addr
}

func describeProject(project *fake.Project) *describer {
	d := &describer{titles: map[string]string{}, refs: map[string]string{}, holders: map[addressIn]string{}}
	for _, f := range truthOf(project) {
		d.titles[f.ID] = title(f.Kind, f.Name, f.Labels)
		d.refs[f.ID] = title(f.Kind, f.Name, nil)
		if f.Name == "" {
			d.refs[f.ID] = d.titles[f.ID]
		}
	}
	for _, n := range project.NICs() {
		d.refs[n.ID] = cmp.Or(d.refs[n.ServerID], d.refs[n.ID])
		for _, addr := range []netip.Addr{n.IPv4, n.IPv6} {
			d.holders[addressIn{n.NetworkID, addr}] = d.refs[n.ID]
			d.holders[addressIn{addr: addr}] = d.refs[n.ID]
		}
	}
	for _, v := range project.Volumes() {
		d.add(v.ID, v.Status, fmt.Sprint(v.SizeGB, " GB"), v.Zone, v.PerformanceClass, d.refer("of", v.ServerID))
	}
	for _, n := range project.Networks() {
		var sizes []string // The cloud may choose the range.
		for _, prefix := range n.Prefixes {
			sizes = append(sizes, fmt.Sprint("/", prefix.Bits()))
		}
		d.add(n.ID, n.Status, listed("size", sizes), listed("nameservers", n.Nameservers))
	}
	for _, ip := range project.PublicIPs() {
		d.add(ip.ID, d.refer("on", ip.NICID))
		d.holders[addressIn{addr: ip.IP}] = d.refs[ip.ID]
	}
	for _, g := range project.SecurityGroups() {
		d.add(g.ID)
		for _, rule := range g.Rules {
			d.addRule(g.ID, rule)
		}
	}
	for _, lb := range project.LoadBalancers() {
		d.addBalancer(lb)
	}
	// These may name any address, so they come once its holder is known.
	for _, s := range project.Servers() {
		spec, _ := project.ServerSpec(s.ID) // It has just been listed.
		d.add(s.ID, string(s.Status), s.MachineType, s.Zone, optional("image", spec.ImageID), optional("key pair", spec.KeyPairName),
			flag("user data", len(spec.UserData) > 0), flag("config drive", spec.ConfigDrive), d.affinityGroup(spec.AffinityGroupID),
			d.nameAddresses(listed("metadata", pairs(s.Metadata))), listed("service account", spec.ServiceAccountMails))
	}
	for _, n := range project.NICs() {
		d.add(n.ID, d.refer("in", n.NetworkID), d.refer("of", n.ServerID), d.refer("with", n.SecurityGroupIDs...), listed("allows", d.rangesOf(n.AllowedAddresses)))
	}
	for _, f := range standalone(project) {
		d.addLine(title(f.Kind, f.Name, f.Labels))
	}
	// Such as snapshots, of which the client knows nothing.
	for _, id := range slices.Sorted(maps.Keys(d.titles)) {
		d.add(id)
	}
	slices.Sort(d.lines)
	return d
}

// describeState returns the lines of a user's text, with each ID and address named after its resource.
func (d *describer) describeState(text string) []string {
	text = uuidPattern.ReplaceAllStringFunc(text, func(id string) string {
		return "<ID of " + cmp.Or(d.refs[id], "no resource") + ">"
	})
	return strings.Split(d.nameAddresses(text), "\n")
}

// nameAddresses names each address in a text after its holder.
func (d *describer) nameAddresses(text string) string {
	return addressPattern.ReplaceAllStringFunc(text, func(match string) string {
		addr, err := netip.ParseAddr(match)
		holder := d.holders[addressIn{addr: addr}]
		if err != nil || holder == "" {
			return match
		}
		return "<address of " + holder + ">"
	})
}

func (d *describer) add(id string, details ...string) {
	d.addLine(d.titles[id], details...)
	delete(d.titles, id)
}

func (d *describer) addLine(subject string, details ...string) {
	details = slices.DeleteFunc(details, func(s string) bool { return s == "" })
	if len(details) > 0 {
		subject += ": " + strings.Join(details, ", ")
	}
	d.lines = append(d.lines, subject)
}

// refer names resources after a preposition. It leaves out those that the cloud made for itself.
func (d *describer) refer(preposition string, ids ...string) string {
	var refs []string
	for _, id := range ids {
		if d.refs[id] != "" {
			refs = append(refs, d.refs[id])
		}
	}
	return listed(preposition, refs)
}

// affinityGroup names the group that a server was created in. That may be gone, or never have existed.
func (d *describer) affinityGroup(id string) string {
	return flag(cmp.Or(d.refs[id], title("affinity group", id, nil)), id != "")
}

// rangeOf names a single address after its holder.
func (d *describer) rangeOf(prefix netip.Prefix) string {
	holder := d.holders[addressIn{addr: prefix.Addr()}]
	if holder != "" && prefix.IsSingleIP() {
		return holder
	}
	return prefix.String()
}

func (d *describer) rangesOf(prefixes []netip.Prefix) (ranges []string) {
	for _, prefix := range prefixes {
		ranges = append(ranges, d.rangeOf(prefix))
	}
	return ranges
}

func optional(word, value string) string { return flag(word+" "+value, value != "") }

func flag(text string, isSet bool) string {
	if isSet {
		return text
	}
	return ""
}

// listed returns a word and the values in order, or "" if there are none.
func listed[T any](word string, values []T) string {
	if len(values) == 0 {
		return ""
	}
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = fmt.Sprint(v)
	}
	slices.Sort(texts)
	return word + " " + strings.Join(texts, " and ")
}

func (d *describer) addRule(groupID string, rule stackit.Rule) {
	details := []string{string(rule.Direction), rule.Protocol, d.refer("for", rule.RemoteGroupID)}
	if rule.Ports != (stackit.PortRange{}) {
		details = append(details, fmt.Sprint("ports ", rule.Ports.Min, "-", rule.Ports.Max))
	}
	if rule.ICMP != nil {
		details = append(details, fmt.Sprintf("%+v", *rule.ICMP))
	}
	if rule.Remote.IsValid() {
		details = append(details, "for "+d.rangeOf(rule.Remote))
	}
	d.addLine("rule of "+d.refs[groupID], details...)
}

func (d *describer) addBalancer(lb *stackit.LoadBalancer) {
	front := addressIn{addr: lb.ExternalIP}
	d.holders[front] = cmp.Or(d.holders[front], d.refs[lb.Name])
	d.add(lb.Name, lb.Status, lb.Plan, d.refer("in", lb.NetworkID), listed("listeners", lb.Listeners), listed("open to", d.rangesOf(lb.SourceRanges)),
		flag("ephemeral address", lb.EphemeralIP), optional("metrics to", lb.Observability.Metrics.URL), optional("logs to", lb.Observability.Logs.URL))
	for _, pool := range lb.Pools {
		subject := title("pool", lb.Name+"/"+pool.Name, nil)
		d.addLine(subject, fmt.Sprint("port ", pool.Port), fmt.Sprint("health check ", pool.HealthCheck), flag("session persistence", pool.SessionPersistence))
		for _, target := range pool.Targets {
			at := cmp.Or(d.holders[addressIn{lb.NetworkID, target.IP}], target.IP.String()+", which nothing has")
			// A target is often named after its address.
			name := strings.NewReplacer(target.IP.String(), "<IP>", strings.ReplaceAll(target.IP.String(), ".", "-"), "<IP>").Replace(target.Name)
			d.addLine(title("target", name, nil)+" in "+subject, "at "+at)
		}
	}
}
