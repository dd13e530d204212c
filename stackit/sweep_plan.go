package stackit

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/pasted"
)

func (c sweeper) plan(ctx context.Context, spec SweepSpec) (_ *SweepPlan, uncertain bool, _ error) {
	if _, err := spec.checked(); err != nil {
		return nil, false, err
	}

	g := sweepGraph{byID: map[string]*SweepItem{}, uses: map[string][]string{}, reached: map[string]bool{}}
	var selected []resource
	for _, stage := range c.sweepStages(spec.Labels) {
		found, unknown, err := stage.find(ctx)
		if err != nil {
			return nil, false, fmt.Errorf("listing each %s: %w", stage.kind, err)
		}
		for _, r := range found {
			g.add(stage.kind, r)
		}
		selected, uncertain = append(selected, found...), uncertain || unknown
	}
	for _, r := range selected {
		reason, err := c.reasonToSpare(ctx, spec, r, selected)
		if err != nil {
			return nil, false, err
		}
		if reason != "" {
			g.spare(r.summary().ID, reason)
		}
	}

	plan := g.plan()
	if spec.MaxDeletes > 0 && len(plan.Delete) > spec.MaxDeletes {
		return plan, false, fmt.Errorf("%w: MaxDeletes: is %d, and the plan deletes %d", ErrInvalid, spec.MaxDeletes, len(plan.Delete))
	}
	return plan, uncertain, nil
}

func (spec SweepSpec) keeps(idsAndNames ...string) bool {
	return slices.ContainsFunc(spec.Keep, func(kept string) bool {
		kept = pasted.Clean(kept)
		return kept != "" && slices.ContainsFunc(idsAndNames, func(s string) bool { return strings.EqualFold(s, kept) })
	})
}

// reasonToSpare returns a resource's own reason to stay, or "".
func (c sweeper) reasonToSpare(ctx context.Context, spec SweepSpec, r resource, selected []resource) (string, error) {
	s := r.summary()
	ip, isIP := r.(*PublicIP)
	switch {
	case spec.keeps(s.ID, s.Name), isIP && spec.keeps(ip.IP.String()):
		return "on the keep list", nil
	case spec.MinAge > 0 && s.CreatedAt.IsZero():
		return "of unknown age", nil
	case spec.MinAge > 0 && time.Since(s.CreatedAt) < spec.MinAge:
		return "younger than " + spec.MinAge.String(), nil
	}
	switch r := r.(type) {
	case *Server:
		// Deleting it might take the NIC or the volume along.
		if len(spec.Keep) > 0 && spec.keeps(partsOf(r, selected)...) {
			return "holds something on the keep list", nil
		}
	case *NIC:
		if r.belongsToNetwork() {
			return "part of its network", nil
		}
		return c.heldOutside(ctx, r.ServerID, selected)
	case *Volume:
		return c.heldOutside(ctx, r.ServerID, selected)
	case *PublicIP:
		return c.addressHeldOutside(ctx, r, selected)
	}
	return "", nil
}

// partsOf returns the IDs, and the known names, of a server's NICs and volumes.
func partsOf(server *Server, selected []resource) []string {
	parts := append([]string{server.BootVolumeID}, server.VolumeIDs...)
	for _, nic := range server.NICs {
		parts = append(parts, nic.ID)
	}
	for _, r := range selected {
		if s := r.summary(); slices.Contains(parts, s.ID) {
			parts = append(parts, s.Name)
		}
	}
	return parts
}

func isSelected(id string, selected []resource) bool {
	return slices.ContainsFunc(selected, func(r resource) bool { return r.summary().ID == id })
}

// heldOutside gives a reason if the server exists, stays and is not selected.
func (c sweeper) heldOutside(ctx context.Context, serverID string, selected []resource) (string, error) {
	if serverID == "" || isSelected(serverID, selected) {
		return "", nil
	}
	server, err := c.reader.get(ctx, serverID, withoutNICs)
	if err != nil || server.Status == ServerStatusDeleting {
		return "", ignoreNotFound(err)
	}
	return "attached to " + KindServer.describe(server.Name) + ", which is not selected", nil
}

// addressHeldOutside gives a reason if nothing selected has the public IP's NIC.
func (c sweeper) addressHeldOutside(ctx context.Context, ip *PublicIP, selected []resource) (string, error) {
	held := slices.ContainsFunc(selected, func(r resource) bool {
		switch r := r.(type) {
		case *LoadBalancer:
			return r.ExternalIP == ip.IP
		case *Server:
			return slices.ContainsFunc(r.NICs, func(n NIC) bool { return n.ID == ip.NICID })
		}
		return r.summary().ID == ip.NICID
	})
	if held || ip.NICID == "" {
		return "", nil
	}
	nic, err := c.nics.get(ctx, ip.NICID)
	switch {
	case err != nil:
		return "", ignoreNotFound(err)
	case nic.ServerID != "":
		return c.heldOutside(ctx, nic.ServerID, selected)
	}
	return "attached to " + KindNIC.describe(nic.ID) + ", which is not selected", nil
}
