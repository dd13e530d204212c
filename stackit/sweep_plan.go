package stackit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A sweepPlanner decides what one sweep deletes.
type sweepPlanner struct {
	*backend
	spec   SweepSpec
	keep   keepList
	began  time.Time
	search *nicSearch
	graph  *sweepGraph
	// keepsByName is whether the keep list has anything but IDs.
	keepsByName bool
	// candidates are in the order of deletion. Those to spare have a Reason.
	candidates []*sweepCandidate
	// blocked holds ErrInUse for each resource that something else keeps.
	blocked []error
	// incomplete, if set, says why a later sweep may find more to delete.
	incomplete error
	// partNames holds the names of the project's NICs and volumes by ID, once they are needed.
	partNames map[string]string
}

func (b *backend) planSweep(ctx context.Context, spec SweepSpec) (*SweepPlan, *sweepPlanner, error) {
	if _, err := spec.checked(); err != nil {
		return nil, nil, err
	}
	keep := newKeepList(spec.Keep)
	p := &sweepPlanner{
		backend:     b,
		spec:        spec,
		keep:        keep,
		keepsByName: keep.hasNames(),
		began:       time.Now(),
		search:      b.searchAllNICs(),
		graph:       newSweepGraph(),
	}
	steps := []func(context.Context) error{
		p.findCandidates,
		p.findLeftBootVolumes,
		p.spareKeptBalancers,
		p.spareCandidates,
		p.spareWhatKeptGroupsName,
		p.spareWhatDeletesRefuse,
		p.spareWhatStaysInUse,
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, nil, err
		}
	}

	p.candidates = slices.DeleteFunc(p.candidates, func(c *sweepCandidate) bool { return !p.covers(c) })
	plan := &SweepPlan{}
	for _, c := range p.candidates {
		if c.Reason == "" {
			plan.Delete = append(plan.Delete, c.SweepItem)
		} else {
			plan.Spare = append(plan.Spare, c.SweepItem)
		}
	}
	if spec.MaxDeletes > 0 && len(plan.Delete) > spec.MaxDeletes {
		return plan, nil, fmt.Errorf("%w: MaxDeletes: is %d, and the plan deletes %d", ErrInvalid, spec.MaxDeletes, len(plan.Delete))
	}
	return plan, p, nil
}

// covers reports whether the spec's Kinds include a candidate. A left boot volume counts as its server.
func (p *sweepPlanner) covers(c *sweepCandidate) bool {
	return c.isLeftBootVolume || p.spec.covers(c.Kind)
}

func (p *sweepPlanner) willDelete(id string) bool {
	c, ok := p.graph.byID[id]
	return ok && c.Reason == ""
}

// listForSweep lists a kind. The role need not allow that unless the kind is swept.
func listForSweep[R any](ctx context.Context, isSwept bool, list func(context.Context) ([]R, error)) ([]R, error) {
	if isSwept {
		return list(ctx)
	}
	found, _, err := engine.IfReallyAllowed(ctx, new(engine.Permission), list)
	return found, err
}

// findCandidates lists the kinds to sweep, and servers, whose use of those the cloud does not protect.
func (p *sweepPlanner) findCandidates(ctx context.Context) error {
	for _, stage := range p.stages() {
		isSwept := p.spec.covers(ResourceKind(stage.kind.Name))
		if !isSwept && stage.kind != kind.Server {
			continue
		}
		var isPending bool
		found, err := listForSweep(ctx, isSwept, func(ctx context.Context) (found []*sweepCandidate, err error) {
			found, isPending, err = stage.find(ctx)
			return found, err
		})
		if err != nil {
			return fmt.Errorf("listing each %s: %w", stage.kind.Name, err)
		}
		if isPending && isSwept {
			p.incomplete = engine.ErrCreatePending
		}
		p.candidates = append(p.candidates, found...)
	}
	for _, c := range p.candidates {
		if err := p.addToGraph(ctx, c); err != nil {
			return fmt.Errorf("%s: %w", c.describe(c.ID), err)
		}
	}
	return nil
}

func (p *sweepPlanner) addToGraph(ctx context.Context, c *sweepCandidate) error {
	server, ok := c.resource.(*Server)
	if ok {
		nics, isComplete, err := p.search.nicsOf(ctx, server)
		if err != nil {
			return err
		}
		server.NICs = nics
		if !isComplete {
			p.graph.markNICsUnknown(server.ID)
		}
	}
	p.graph.add(c)
	return nil
}

func (p *sweepPlanner) spareCandidates(ctx context.Context) error {
	for _, c := range p.candidates {
		reason, err := p.reasonToSpare(ctx, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.describe(c.ID), err)
		}
		if reason != "" {
			p.graph.spare(c.ID, reason)
		}
	}
	return nil
}

// confirm returns ErrConflict if a resource, as it has just been read, is no longer one to
// delete. A sweep can take many minutes from its plan to a delete. It changes nothing in p.
func (p *sweepPlanner) confirm(ctx context.Context, now resource) (err error) {
	var reason string
	s := now.summary()
	server, isServer := now.(*Server)
	switch {
	case !labels.Contain(s.Labels, p.spec.Labels):
		reason = "no longer selected"
	case p.keep.has(s.Name, s.Alias):
		reason = onKeepList
	case isServer && len(p.keep) > 0 && len(missing(p.graph.uses[server.ID], server.partIDs())) > 0:
		reason, err = p.holdsKeptPartNow(ctx, server)
	}
	if reason != "" {
		return errChangedSinceFound(reason)
	}
	return err
}

// reasonToSpare returns a resource's own reason to stay, or "".
func (p *sweepPlanner) reasonToSpare(ctx context.Context, c *sweepCandidate) (string, error) {
	s := c.summary()
	isPendingCreate := func(user ledger.User) bool { return user.ID == "" && user.Kind != nil }
	switch {
	case p.keep.has(c.ID, c.Name):
		return onKeepList, nil
	case !p.covers(c):
		return "of another kind", nil
	case p.spec.MinAge > 0 && s.CreatedAt.IsZero():
		return "of unknown age", nil
	case p.spec.MinAge > 0 && time.Since(s.CreatedAt) < p.spec.MinAge:
		return "younger than " + p.spec.MinAge.String(), nil
	case slices.ContainsFunc(c.scope.Users(s.ID, s.Alias), isPendingCreate):
		p.incomplete = engine.ErrCreatePending
		return "used by a create that may still appear", nil
	}
	switch r := c.resource.(type) {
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

func attachedToUnselected(k *kind.Kind, name string) string {
	return "attached to " + describe(k, name) + ", which is not selected"
}

// heldOutside returns a reason if the server exists, stays and is not in the plan. What is
// attached to a device that cannot be found is planned, and deleted only once it is released.
func (p *sweepPlanner) heldOutside(ctx context.Context, serverID string) (string, error) {
	if serverID == "" || p.graph.byID[serverID] != nil {
		return "", nil
	}
	server, isAllowed, err := p.servers.GetIfAllowed(ctx, serverID)
	switch {
	case !isAllowed:
		return attachedToUnselected(kind.Server, serverID), nil
	case err != nil || server.summary().Deleting:
		return "", p.servers.IgnoreNotFound(err)
	case labels.Contain(server.Labels, p.spec.Labels) && p.spec.covers(KindServer):
		p.incomplete = cmp.Or(p.incomplete, fmt.Errorf("%w: server %s carries the labels, and is not listed yet", ErrNotReady, server.summary()))
		return "attached to " + describe(kind.Server, server.Name) + ", which is not listed yet", nil
	}
	return attachedToUnselected(kind.Server, server.Name), nil
}

// addressHeldOutside returns a reason if nothing in the plan has the public IP's NIC.
func (p *sweepPlanner) addressHeldOutside(ctx context.Context, ip *PublicIP) (string, error) {
	isOfBalancer := p.graph.balancerAddresses[ip.IP] && p.spec.covers(KindLoadBalancer)
	if ip.NICID == "" || isOfBalancer || p.graph.nics[ip.NICID] {
		return "", nil
	}
	nic, isAllowed, err := p.nics.GetIfAllowed(ctx, ip.NICID)
	switch {
	case err != nil:
		return "", p.nics.IgnoreNotFound(err)
	case isAllowed && nic.ServerID != "":
		return p.heldOutside(ctx, nic.ServerID)
	}
	return attachedToUnselected(kind.NIC, ip.NICID), nil
}
