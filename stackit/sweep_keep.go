package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/base/trim"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

const (
	onKeepList  = "on the keep list"
	holdsKept   = "holds something on the keep list"
	mayHoldKept = "may hold something on the keep list"
)

// A keepList is a spec's Keep, cleaned and in lower case.
type keepList map[string]bool

func newKeepList(keep []string) keepList {
	list := keepList{}
	for _, kept := range keep {
		list[strings.ToLower(trim.Text(kept))] = true
	}
	delete(list, "")
	return list
}

func (l keepList) has(idsAndNames ...string) bool {
	return slices.ContainsFunc(idsAndNames, func(s string) bool { return l[strings.ToLower(s)] })
}

func (l keepList) hasNames() bool {
	for kept := range l {
		if !check.IsUUID(kept) {
			return true
		}
	}
	return false
}

// spareKeptBalancers spares what a balancer on the keep list uses, whatever its labels.
func (p *sweepPlanner) spareKeptBalancers(ctx context.Context) error {
	if len(p.keep) == 0 {
		return nil
	}
	listAll := func(ctx context.Context, _ engine.Query) ([]*LoadBalancer, error) {
		return p.balancers.List(ctx, engine.Query{})
	}
	all, err := listForSweep(ctx, p.spec.covers(KindLoadBalancer), func(ctx context.Context) ([]*LoadBalancer, error) {
		all, _, err := p.balancers.FindWith(ctx, engine.Query{Labels: labels.ForBalancer(p.spec.Labels)}, listAll)
		return all, err
	})
	if err != nil {
		return fmt.Errorf("listing each %s: %w", KindLoadBalancer, err)
	}
	for _, lb := range all {
		if p.keep.has(lb.Name) && p.graph.byID[lb.Name] == nil {
			p.graph.add(&sweepCandidate{resource: lb, SweepItem: SweepItem{Kind: KindLoadBalancer, ID: lb.Name, Name: lb.Name}})
			p.graph.spare(lb.Name, onKeepList)
		}
	}
	return nil
}

// spareWhatKeptGroupsName spares the groups that the rules of a kept group name, whatever its labels.
// The cloud would delete such a rule with the group that it names.
func (p *sweepPlanner) spareWhatKeptGroupsName(ctx context.Context) error {
	deletesGroup := slices.ContainsFunc(p.candidates, func(c *sweepCandidate) bool {
		return c.Kind == KindSecurityGroup && c.Reason == ""
	})
	if len(p.keep) == 0 || !deletesGroup {
		return nil
	}
	groups, err := p.listAllGroups(ctx)
	if err != nil {
		return fmt.Errorf("listing each %s: %w", KindSecurityGroup, err)
	}
	for _, group := range groups {
		if !p.keep.has(group.ID, group.Name) {
			continue
		}
		for _, rule := range group.Rules {
			p.graph.spare(rule.RemoteGroupID, "used by "+describe(kind.SecurityGroup, group.Name))
		}
	}
	return nil
}

// holdsKeptPart returns a reason if deleting the server might take a kept NIC or volume along.
func (p *sweepPlanner) holdsKeptPart(ctx context.Context, server *Server) (string, error) {
	// The graph also has the parts that name the server, which it may not show yet.
	parts := slices.DeleteFunc(slices.Clone(p.graph.uses[server.ID]), func(id string) bool { return id == "" || id == anyFreePart })
	switch {
	case len(p.keep) == 0:
		return "", nil
	case p.keep.has(parts...):
		return holdsKept, nil
	case p.graph.hasUnknownNICs[server.ID]:
		return mayHoldKept, nil
	case !p.keepsByName:
		return "", nil
	}
	for _, id := range parts {
		name, isAllowed, err := engine.IfAllowed(ctx, func(ctx context.Context) (string, error) { return p.nameOfPart(ctx, server, id) })
		switch {
		case !isAllowed:
			return mayHoldKept, nil
		case err != nil && !errors.Is(err, ErrNotFound):
			return "", err
		case p.keep.has(name):
			return holdsKept, nil
		}
	}
	return "", nil
}

// holdsKeptPartNow is holdsKeptPart from new reads, for a server that has gained a part.
func (p *sweepPlanner) holdsKeptPartNow(ctx context.Context, server *Server) (string, error) {
	again := &sweepPlanner{backend: p.backend, keep: p.keep, keepsByName: p.keepsByName, search: p.searchAllNICs(), graph: newSweepGraph()}
	if err := again.addToGraph(ctx, &sweepCandidate{resource: server}); err != nil {
		return "", err
	}
	return again.holdsKeptPart(ctx, server)
}

// nameOfPart returns the name of one of a server's NICs or volumes, which the server does not report.
func (p *sweepPlanner) nameOfPart(ctx context.Context, server *Server, id string) (string, error) {
	if p.partNames == nil {
		// Two lists save a read for each part, if they work.
		nics, _ := p.search.list(ctx, "")
		volumes, _ := p.volumes.List(ctx, engine.Query{})
		p.partNames = map[string]string{}
		addNames(p.partNames, nics.all)
		addNames(p.partNames, volumes)
	}
	c, ok := p.graph.byID[id]
	if ok {
		return c.Name, nil
	}
	name, ok := p.partNames[id]
	if ok {
		return name, nil
	}
	isNIC := slices.ContainsFunc(server.NICs, func(nic NIC) bool { return nic.ID == id })
	if !isNIC {
		volume, err := p.volumes.Get(ctx, id)
		return cmp.Or(volume, &Volume{}).Name, err
	}
	nics, err := p.listNICs(ctx, NICFilter{ServerID: server.ID})
	addNames(p.partNames, nics)
	name, ok = p.partNames[id]
	if ok || err != nil {
		return name, err
	}
	nic, err := p.nics.Get(ctx, id)
	return cmp.Or(nic, &NIC{}).Name, err
}

func addNames[R resource](names map[string]string, resources []R) {
	for _, r := range resources {
		names[r.summary().ID] = r.summary().Name
	}
}
