package sim

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// ProjectOf returns the model behind a *fake.Project. Package fake sets it, so
// that the referee can reach the model without a public name for it.
var ProjectOf func(project any) *Project

// Fact is the true state of one resource, whatever the API shows of it. Its
// maps and slices must not be changed.
type Fact struct {
	// Kind is such as "server" or "security group".
	Kind     string
	ID, Name string
	Labels   Labels
	// CreatedAt is exact, and ListedAt is when lists begin to show the resource.
	CreatedAt, ListedAt time.Time
	// Deleting is also set for a NIC or volume that will go with its server.
	Deleting bool
	// Failed is set for a resource that is broken, such as a server in ERROR.
	Failed bool
	// Holder is the server of a NIC or volume, or the NIC of a public IP.
	Holder string
	// Uses holds the IDs of what the resource needs, or will need once it has
	// booted. A load balancer uses the NICs and servers that are its targets.
	Uses []string
	// Pools holds a load balancer's targets, by pool.
	Pools map[string][]netip.Addr
	// Settings differs after a write has changed anything else.
	Settings string
}

// Truth is a project's existing resources, oldest first within each kind. It
// leaves out those that the cloud created for its own use.
type Truth []Fact

// Find returns the resource with this ID.
func (t Truth) Find(id string) (Fact, bool) {
	for i := range t {
		if t[i].ID == id {
			return t[i], true
		}
	}
	return Fact{}, false
}

// Write is a write request that has reached the API.
type Write struct {
	// Call has no Status yet. It is not Committed if the API refused the request.
	Call          Call
	Body          []byte
	Before, After Truth
}

// OnWrite runs hook as each write to the project takes effect or is refused. The
// cloud's mutex is held, so the hook must not use the cloud. Unlike the other
// methods, OnWrite is called outside [Project.Direct].
func (p *Project) OnWrite(hook func(Write)) (remove func()) {
	return register(p.cloud, &p.writeHooks, hook)
}

// observeWrite is called before a write. Call its result afterwards.
func (p *Project) observeWrite(r *request, call *Call) (done func()) {
	before := p.Truth()
	return func() {
		w := Write{Call: *call, Body: r.body, Before: before, After: before}
		if call.Committed {
			w.After = p.Truth()
		}
		for _, hook := range p.writeHooks {
			(*hook)(w)
		}
	}
}

// Truth returns the project's true state.
func (p *Project) Truth() Truth {
	t := make(Truth, 0, len(p.servers.byID)+len(p.nics.byID)+len(p.volumes.byID)+len(p.groups.byID))
	t = appendFacts(t, &p.servers, (*server).fillFact)
	t = appendFacts(t, &p.nics, (*nic).fillFact)
	t = appendFacts(t, &p.volumes, (*volume).fillFact)
	t = appendFacts(t, &p.snapshots, (*snapshot).fillFact)
	t = appendFacts(t, &p.backups, (*backup).fillFact)
	t = appendFacts(t, &p.publicIPs, (*publicIP).fillFact)
	t = appendFacts(t, &p.groups, (*group).fillFact)
	t = appendFacts(t, &p.affinityGroups, (*affinityGroup).fillFact)
	t = appendFacts(t, &p.networks, (*network).fillFact)
	return appendFacts(t, &p.balancers, (*balancer).fillFact)
}

// appendFacts appends a table's resources. fill adds what is particular to the
// kind, and reports whether the resource exists.
func appendFacts[T row](t Truth, from *table[T], fill func(T, *Fact) bool) Truth {
	for _, v := range userResources(from) {
		r := v.base()
		t = append(t, Fact{Kind: from.kind, ID: r.id, Name: r.name, Labels: r.labels, CreatedAt: r.created, ListedAt: r.listedAt, Deleting: r.deleting})
		if !fill(v, &t[len(t)-1]) {
			t = t[:len(t)-1]
		}
	}
	return t
}

func (s *server) fillFact(f *Fact) bool {
	f.Uses = slices.Concat(idsOf(s.nics), idsOf(s.volumes), idsOf(s.pendingGroups))
	if s.pendingNetwork != nil {
		f.Uses = append(f.Uses, s.pendingNetwork.id)
	}
	if s.affinityGroup != "" {
		f.Uses = append(f.Uses, s.affinityGroup)
	}
	if len(s.metadata) > 0 {
		f.Settings = fmt.Sprint(s.metadata)
	}
	hasCrashed := s.forcedPower.status == s.status && s.forcedPower.power != powerStatus[s.status]
	f.Failed = s.status == statusError || hasCrashed
	return s.status != statusDeleted
}

func (n *nic) fillFact(f *Fact) bool {
	f.Uses = []string{n.network.id}
	for _, g := range n.groups {
		// A load balancer adds and removes its own group by itself.
		if !g.internal {
			f.Uses = append(f.Uses, g.id)
		}
	}
	if n.publicIP != nil {
		f.Uses = append(f.Uses, n.publicIP.id)
	}
	if n.server != nil {
		f.Holder = n.server.id
		f.Deleting = n.deleteWithServer && n.server.deleting
	}
	f.Settings = n.description
	if len(n.allowed) > 0 || !n.security {
		f.Settings = fmt.Sprint(n.description, n.allowed, n.security)
	}
	return true
}

func (v *volume) fillFact(f *Fact) bool {
	s := v.server
	if s != nil {
		f.Holder = s.id
		f.Deleting = s.deleting && v.goesWithServer() && len(v.snapshots) == 0
	}
	f.Settings = fmt.Sprint(v.description, v.bootable, v.quotaSize, v.goesWithServer(), v.status == statusDetaching)
	f.Failed = strings.HasPrefix(v.status, statusError)
	return v.status != statusDeleted
}

func (s *snapshot) fillFact(f *Fact) bool {
	f.Uses = []string{s.volumeID}
	f.Settings = s.description
	return true
}

func (b *backup) fillFact(f *Fact) bool {
	f.Settings = b.description
	return true
}

func (ip *publicIP) fillFact(f *Fact) bool {
	if ip.nic != nil {
		f.Holder = ip.nic.id
	}
	return true
}

func (g *group) fillFact(f *Fact) bool {
	f.Settings = g.description
	for _, rule := range g.rules {
		f.Settings += rule.ID
		if rule.RemoteSecurityGroupID != "" {
			f.Uses = append(f.Uses, rule.RemoteSecurityGroupID)
		}
	}
	return true
}

func (g *affinityGroup) fillFact(f *Fact) bool {
	f.Settings = g.policy
	return true
}

func (n *network) fillFact(f *Fact) bool {
	f.Settings = fmt.Sprint(n.edits)
	f.Failed = n.status == "FAILED"
	return true
}

func (b *balancer) fillFact(f *Fact) bool {
	f.Labels = b.spec.Labels
	f.Settings = fmt.Sprint(b.writes)
	f.Failed = b.forced.status == balancerError || len(b.forced.problems) > 0 || len(b.infraProblems()) > 0
	f.Uses = []string{b.network.id}
	f.Pools = make(map[string][]netip.Addr, len(b.spec.TargetPools))
	front := b.frontNIC()
	if front != nil && front.publicIP != nil {
		f.Uses = append(f.Uses, front.publicIP.id)
	}
	for _, pool := range b.spec.TargetPools {
		f.Pools[pool.Name] = mapSlice(pool.Targets, func(t Target) netip.Addr { return t.IP })
		for _, t := range pool.Targets {
			n := b.network.nicAt[t.IP]
			if n != nil && n.server != nil {
				f.Uses = append(f.Uses, n.id, n.server.id)
			}
		}
	}
	return true
}
