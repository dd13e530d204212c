package stackit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// A sweepPlanner decides what one sweep deletes.
type sweepPlanner struct {
	sweeper
	spec   SweepSpec
	search *nicSearch
	graph  *sweepGraph
	// selection is in the order of deletion. Those to spare have a Reason.
	selection []*selected
	// incomplete, if set, says why a later sweep may find more to delete.
	incomplete error
	// names holds the names of the project's NICs and volumes by ID, once they are needed.
	names map[string]string
}

func (s sweeper) newPlanner(spec SweepSpec) *sweepPlanner {
	return &sweepPlanner{sweeper: s, spec: spec, search: s.inspector.searchNICs(""), graph: newSweepGraph()}
}

func (s sweeper) plan(ctx context.Context, spec SweepSpec) (*SweepPlan, *sweepPlanner, error) {
	if _, err := spec.checked(); err != nil {
		return nil, nil, err
	}
	p := s.newPlanner(spec)
	if err := p.selectAll(ctx); err != nil {
		return nil, nil, err
	}
	for _, r := range p.selection {
		reason, err := p.reasonToSpare(ctx, r)
		if err != nil {
			return nil, nil, withResource(r.Kind, r.ID, err)
		}
		if reason != "" {
			p.graph.spare(r.ID, reason)
		}
	}

	p.selection = slices.DeleteFunc(p.selection, func(r *selected) bool { return !spec.covers(r.Kind) })
	plan := &SweepPlan{}
	for _, r := range p.selection {
		if r.Reason == "" {
			plan.Delete = append(plan.Delete, r.SweepItem)
		} else {
			plan.Spare = append(plan.Spare, r.SweepItem)
		}
	}
	if spec.MaxDeletes > 0 && len(plan.Delete) > spec.MaxDeletes {
		return plan, nil, fmt.Errorf("%w: MaxDeletes: is %d, and the plan deletes %d", ErrInvalid, spec.MaxDeletes, len(plan.Delete))
	}
	return plan, p, nil
}

// selectAll lists the kinds to sweep, and those whose use of them the cloud does not protect.
func (p *sweepPlanner) selectAll(ctx context.Context) error {
	for _, stage := range p.sweepStages(p.spec.Labels) {
		covered := p.spec.covers(stage.kind)
		if !covered && stage.kind != KindServer {
			continue
		}
		found, pending, err := stage.find(ctx)
		if err != nil && (covered || !errors.Is(err, ErrForbidden)) {
			return fmt.Errorf("listing each %s: %w", stage.kind, err)
		}
		if p.selection = append(p.selection, found...); pending && covered {
			p.incomplete = errCreatePending
		}
	}
	for _, r := range p.selection {
		if err := p.addToGraph(ctx, r); err != nil {
			return withResource(r.Kind, r.ID, err)
		}
	}
	return p.spareKeptBalancers(ctx)
}

func (p *sweepPlanner) addToGraph(ctx context.Context, r *selected) error {
	if server, ok := r.resource.(*Server); ok {
		nics, complete, err := p.search.nicsOf(ctx, server)
		if err != nil {
			return err
		}
		if server.NICs = nics; !complete {
			p.graph.link(anyAddress, server.ID)
		}
	}
	p.graph.add(r)
	return nil
}

// spareKeptBalancers spares what a balancer on the keep list uses, whatever its labels.
func (p *sweepPlanner) spareKeptBalancers(ctx context.Context) error {
	if len(p.spec.Keep) == 0 {
		return nil
	}
	all, _, err := p.balancers.findWith(ctx, query{labels: labels.ForBalancer(p.spec.Labels)}, func(ctx context.Context, _ query) ([]*LoadBalancer, error) {
		return p.balancers.list(ctx, query{})
	})
	if err := ignoreHidden(err); err != nil {
		return fmt.Errorf("listing each %s: %w", KindLoadBalancer, err)
	}
	for _, lb := range all {
		if p.spec.keeps(lb.Name) && p.graph.byID[lb.Name] == nil {
			p.graph.add(&selected{resource: lb, SweepItem: SweepItem{Kind: KindLoadBalancer, ID: lb.Name, Name: lb.Name}})
			p.graph.spare(lb.Name, "on the keep list")
		}
	}
	return nil
}

// confirm returns ErrConflict if a resource, as it has just been read, is no longer one to
// delete. A sweep can take many minutes from its plan to a delete. It changes nothing in p.
func (p *sweepPlanner) confirm(ctx context.Context, now resource) (err error) {
	var reason string
	server, isServer := now.(*Server)
	switch {
	case !labels.Contain(now.summary().Labels, p.spec.Labels):
		reason = "no longer selected"
	case p.spec.keeps(aliasOrName(now)):
		reason = "on the keep list"
	case isServer && len(p.spec.Keep) > 0 && len(missing(p.graph.uses[server.ID], server.partIDs())) > 0:
		again := p.newPlanner(p.spec)
		if err = again.addToGraph(ctx, &selected{resource: server}); err == nil {
			reason, err = again.holdsKeptPart(ctx, server)
		}
	}
	if reason != "" {
		return fmt.Errorf("%w: it has changed since the plan was made, and stays: %s", ErrConflict, reason)
	}
	return err
}

// reasonToSpare returns a resource's own reason to stay, or "".
func (p *sweepPlanner) reasonToSpare(ctx context.Context, item *selected) (string, error) {
	createdAt := item.summary().CreatedAt
	switch {
	case p.spec.keeps(item.ID, item.Name):
		return "on the keep list", nil
	case !p.spec.covers(item.Kind):
		return "of another kind", nil
	case p.spec.MinAge > 0 && createdAt.IsZero():
		return "of unknown age", nil
	case p.spec.MinAge > 0 && time.Since(createdAt) < p.spec.MinAge:
		return "younger than " + p.spec.MinAge.String(), nil
	case slices.ContainsFunc(append(item.book.Users(item.ID), item.book.Users(item.Name)...), func(user ledger.Summary) bool { return user.ID == "" }):
		p.incomplete = errCreatePending
		return "used by a create that may still appear", nil
	}
	switch r := item.resource.(type) {
	case *Server:
		return p.holdsKeptPart(ctx, r)
	case *NIC:
		if r.belongsToNetwork() {
			return "part of its network", nil
		}
		return p.heldOutside(ctx, r.ServerID)
	case *Volume:
		return p.heldOutside(ctx, r.ServerID)
	case *PublicIP:
		return p.addressHeldOutside(ctx, r)
	}
	return "", nil
}

// holdsKeptPart returns a reason if deleting the server might take a kept NIC or volume along.
func (p *sweepPlanner) holdsKeptPart(ctx context.Context, server *Server) (string, error) {
	const holds, mayHold = "holds something on the keep list", "may hold something on the keep list"
	// The graph also has the parts that name the server, which it may not show yet.
	parts := slices.DeleteFunc(slices.Clone(p.graph.uses[server.ID]), func(id string) bool { return id == "" || id == anyFreePart })
	switch {
	case len(p.spec.Keep) == 0:
		return "", nil
	case p.spec.keeps(parts...):
		return holds, nil
	case slices.Contains(p.graph.uses[anyAddress], server.ID):
		return mayHold, nil
	case !slices.ContainsFunc(p.spec.Keep, func(kept string) bool { return check.CleanID(kept) != "" && !check.IsUUID(check.CleanID(kept)) }):
		return "", nil
	}
	for _, id := range parts {
		name, err := p.nameOfPart(ctx, server, id)
		switch {
		case errors.Is(err, ErrForbidden):
			return mayHold, nil
		case ignoreNotFound(err) != nil:
			return "", err
		case p.spec.keeps(name):
			return holds, nil
		}
	}
	return "", nil
}

// nameOfPart returns the name of one of a server's NICs or volumes, which the server does not report.
func (p *sweepPlanner) nameOfPart(ctx context.Context, server *Server, id string) (string, error) {
	if p.names == nil {
		// Two lists save a read for each part, if they work.
		nics, _ := p.search.list(ctx)
		volumes, _ := p.volumes.list(ctx, query{})
		p.names = map[string]string{}
		addNames(p.names, nics)
		addNames(p.names, volumes)
	}
	if item := p.graph.byID[id]; item != nil {
		return item.Name, nil
	}
	if name, ok := p.names[id]; ok {
		return name, nil
	}
	if !slices.ContainsFunc(server.NICs, func(nic NIC) bool { return nic.ID == id }) {
		volume, err := p.volumes.get(ctx, id)
		return cmp.Or(volume, &Volume{}).Name, err
	}
	nics, err := p.inspector.nics.listBy(ctx, NICFilter{ServerID: server.ID})
	if addNames(p.names, nics); err != nil || slices.ContainsFunc(nics, func(nic *NIC) bool { return nic.ID == id }) {
		return p.names[id], err
	}
	nic, err := p.nics.get(ctx, id)
	return cmp.Or(nic, &NIC{}).Name, err
}

func addNames[R resource](names map[string]string, resources []R) {
	for s := range summaries(resources...) {
		names[s.ID] = s.Name
	}
}

// heldOutside returns a reason if the server exists, stays and is not in the plan. What is
// attached to a device that cannot be found is planned, and deleted only once it is released.
func (p *sweepPlanner) heldOutside(ctx context.Context, serverID string) (string, error) {
	if serverID == "" || p.graph.byID[serverID] != nil {
		return "", nil
	}
	server, verdict, err := owner{labels: p.spec.Labels}.judgeHolder(ctx, p.search, serverID)
	switch {
	case errors.Is(err, ErrForbidden):
		return "attached to " + KindServer.describe(serverID) + ", which is not selected", nil
	case server == nil || server.Status == ServerStatusDeleting:
		return "", err
	case verdict == owned && p.spec.covers(KindServer):
		p.incomplete = cmp.Or(p.incomplete, fmt.Errorf("%w: server %s carries the labels, and is not listed yet", ErrNotReady, server.summary()))
		return "attached to " + KindServer.describe(server.Name) + ", which is not listed yet", nil
	}
	return "attached to " + KindServer.describe(server.Name) + ", which is not selected", err
}

// addressHeldOutside returns a reason if nothing in the plan has the public IP's NIC.
func (p *sweepPlanner) addressHeldOutside(ctx context.Context, ip *PublicIP) (string, error) {
	held := slices.ContainsFunc(p.selection, func(item *selected) bool {
		switch r := item.resource.(type) {
		case *LoadBalancer:
			return r.ExternalIP == ip.IP && p.spec.covers(KindLoadBalancer)
		case *Server:
			return slices.Contains(r.partIDs(), ip.NICID)
		}
		return item.ID == ip.NICID
	})
	if held || ip.NICID == "" {
		return "", nil
	}
	nic, err := p.nics.get(ctx, ip.NICID)
	switch {
	case err == nil && nic.ServerID != "":
		return p.heldOutside(ctx, nic.ServerID)
	case err != nil && !errors.Is(err, ErrForbidden):
		return "", ignoreNotFound(err)
	}
	return "attached to " + KindNIC.describe(ip.NICID) + ", which is not selected", nil
}
