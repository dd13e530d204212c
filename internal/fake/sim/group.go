package sim

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// Group is a security group on the wire.
type Group struct {
	ID          string    `json:"id"`
	Name        string    `json:"name"`
	Description string    `json:"description,omitempty"`
	Labels      Labels    `json:"labels,omitempty"`
	Stateful    bool      `json:"stateful"`
	Rules       []Rule    `json:"rules"`
	CreatedAt   time.Time `json:"createdAt"`
	UpdatedAt   time.Time `json:"updatedAt"`
}

// GroupRequest is the body of a security group's create or update. An update
// ignores Stateful.
type GroupRequest struct {
	Name        *string    `json:"name"`
	Description *string    `json:"description"`
	Labels      LabelPatch `json:"labels"`
	Stateful    *bool      `json:"stateful"`
}

func (r GroupRequest) check() error {
	return cmp.Or(checkName("name", r.Name), checkDescription(r.Description), r.Labels.check())
}

type group struct {
	resource
	description string
	stateful    bool
	rules       []Rule
}

func (g *group) appliesTo(n *nic) bool { return slices.Contains(n.groups, g) }

// CreateGroup makes a security group that allows all egress.
func (p *Project) CreateGroup(req GroupRequest) (Group, error) {
	if req.Name == nil {
		return Group{}, invalid("name is required")
	}
	if err := cmp.Or(req.check(), p.checkQuota(http.StatusForbidden, quotaDemand{QuotaGroups: 1, QuotaRules: len(ethertypes)})); err != nil {
		return Group{}, err
	}
	g := p.addGroup(p.newRequestedResource(*req.Name, req.Labels.apply(nil)))
	assign(&g.description, req.Description)
	assign(&g.stateful, req.Stateful)
	return p.viewGroup(g), nil
}

func (p *Project) addGroup(r resource) *group {
	g := &group{resource: r, stateful: true}
	for _, ethertype := range ethertypes {
		p.addRule(g, Rule{Direction: "egress", Ethertype: ethertype})
	}
	p.groups.add(g)
	p.usage[QuotaGroups]++
	return g
}

// groupByIDOrName resolves an entry of a server's securityGroups.
func (p *Project) groupByIDOrName(ref string) (*group, error) {
	if g, ok := p.groups.byID[ref]; ok {
		return g, nil
	}
	named := sorted(p.groups.byID, func(r *resource) bool { return r.name == ref })
	switch len(named) {
	case 0:
		return nil, notFound(p.groups.kind)
	case 1:
		return named[0], nil
	}
	return nil, conflict("several security groups are named %q", ref)
}

func (p *Project) updateGroup(id string, req GroupRequest) (Group, error) {
	g, err := p.groups.get(id)
	if err := cmp.Or(err, req.check()); err != nil {
		return Group{}, err
	}
	assign(&g.description, req.Description)
	p.groups.edit(g, req.Name, req.Labels, p.cloud.now)
	return p.viewGroup(g), nil
}

func (p *Project) deleteGroup(id string) error {
	g, err := p.groups.get(id)
	if err != nil {
		return err
	}
	for _, n := range p.nics.byID {
		if g.appliesTo(n) {
			return conflict("security group %s is in use", id)
		}
	}
	p.removeGroup(g)
	return nil
}

// removeGroup also removes the rules of other groups that refer to g.
func (p *Project) removeGroup(g *group) {
	p.groups.remove(g)
	p.usage[QuotaGroups]--
	p.usage[QuotaRules] -= len(g.rules)
	for _, other := range p.groups.byID {
		p.removeRules(other, func(r Rule) bool { return r.RemoteSecurityGroupID == g.id })
	}
}

func (p *Project) viewGroup(g *group) Group {
	return Group{
		ID: g.id, Name: g.name, Description: g.description, Labels: g.labels, Stateful: g.stateful,
		Rules: mapSlice(g.rules, p.viewRule), CreatedAt: p.cloud.timestamp(g.created), UpdatedAt: p.cloud.timestamp(g.updated),
	}
}

func (g *group) describe(_ *Project, e *Entry) {
	for _, rule := range g.rules {
		part := Entry{Kind: "rule"}
		addDetail(&part, Compared, "direction", rule.Direction)
		addDetail(&part, Compared, "family", rule.Ethertype)
		addDetail(&part, Compared, "protocol", jsonOf(rule.Protocol))
		addDetail(&part, Compared, "ports", jsonOf(rule.PortRange))
		addDetail(&part, Compared, "icmp", jsonOf(rule.ICMP))
		addDetail(&part, Compared, "range", rule.IPRange)
		addDetail(&part, Compared, "group", rule.RemoteSecurityGroupID)
		e.Parts = append(e.Parts, part)
	}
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
