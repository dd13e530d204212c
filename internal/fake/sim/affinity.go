package sim

import "slices"

// Specified: an affinity group lists its servers.
//
// Assumed: with hard-affinity, a server in a second zone ends in ERROR. A group with members can be
// deleted. They leave it, and a create that names it is 404. The fake has no hosts, so anti-affinity always
// holds.

const hardAffinity = "hard-affinity"

var affinityPolicies = []string{hardAffinity, "soft-affinity", "hard-anti-affinity", "soft-anti-affinity"}

// AffinityGroup is an affinity group on the wire.
type AffinityGroup struct {
	ID      string   `json:"id"`
	Name    string   `json:"name"`
	Policy  string   `json:"policy"`
	Members []string `json:"members,omitempty"`
}

type affinityGroup struct {
	resource
	policy string
}

func (p *Project) createAffinityGroup(req AffinityGroup) (AffinityGroup, error) {
	if err := checkName("name", &req.Name); err != nil {
		return AffinityGroup{}, err
	}
	if !slices.Contains(affinityPolicies, req.Policy) {
		return AffinityGroup{}, invalid("policy %q is not valid", req.Policy)
	}
	g := &affinityGroup{resource: p.newRequestedResource(req.Name, nil), policy: req.Policy}
	p.affinityGroups.add(g)
	return p.viewAffinityGroup(g), nil
}

// deleteAffinityGroup deletes a group. Its members keep running, in no group.
func (p *Project) deleteAffinityGroup(id string) error {
	g, err := p.affinityGroups.get(id)
	if err != nil {
		return err
	}
	for _, s := range p.membersOf(g) {
		s.affinityGroup = ""
	}
	p.affinityGroups.remove(g)
	p.deletedAffinityGroups[id] = true
	return nil
}

// checkAffinityGroup checks the group that a server's create names. Only a
// deleted one is refused, so that a test need not create the group first.
func (p *Project) checkAffinityGroup(id string) error {
	if p.deletedAffinityGroups[id] {
		return notFound(p.affinityGroups.kind)
	}
	return nil
}

// affinityAllows reports whether a server can run in its zone. The model has no
// hosts, but servers that must share one cannot be in two zones.
func (p *Project) affinityAllows(s *server) bool {
	g := p.affinityGroups.byID[s.affinityGroup]
	return g == nil || g.policy != hardAffinity ||
		!slices.ContainsFunc(p.membersOf(g), func(other *server) bool { return other.placed && other.zone != s.zone })
}

func (p *Project) membersOf(g *affinityGroup) []*server {
	return slices.DeleteFunc(p.servers.all(), func(s *server) bool { return s.affinityGroup != g.id || s.status == statusDeleted })
}

func (p *Project) viewAffinityGroup(g *affinityGroup) AffinityGroup {
	return AffinityGroup{ID: g.id, Name: g.name, Policy: g.policy, Members: idsOf(p.membersOf(g))}
}

func (g *affinityGroup) describe(p *Project, e *Entry) {
	addDetail(e, Compared, "policy", g.policy)
	addDetail(e, OnlyShown, "members", idsOf(p.membersOf(g))...)
}

func (g *affinityGroup) fillFact(f *Fact) bool {
	f.Settings = g.policy
	return true
}
