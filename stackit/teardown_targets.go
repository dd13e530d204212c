package stackit

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// removeTargets takes the servers out of the teardown's pools. It returns false while an earlier
// write may still bring one back.
func (p *teardownPass) removeTargets(ctx context.Context, servers []*Server) (areOut bool, _ error) {
	check := targetCheck{backend: p.backend, machine: servers, owner: p.owner(), staleAt: p.staleAt}
	edit := pools.Edit{KeepLast: true, Confirm: check.confirm}
	for _, server := range servers {
		edit.Remove = append(edit.Remove, addressesOf(server.NICs)...)
	}
	if len(edit.Remove) == 0 {
		return true, nil
	}
	areOut = true
	var failures []error
	for _, pool := range p.Pools {
		result, err := p.pools.Edit(ctx, pools.Ref(pool), edit)
		if errors.Is(err, pools.ErrMayBeUndone) {
			areOut = false
			continue
		}
		if err != nil && !sentinel.IsAny(err, ErrLoadBalancerNotFound, ErrTargetPoolNotFound, nlb.ErrTerminating) {
			failures = append(failures, fmt.Errorf("%s: %w", pool.describe(), err))
			continue
		}
		p.lastTargetKept = slices.DeleteFunc(p.lastTargetKept, func(kept PoolRef) bool { return kept == pool })
		if result.KeptLast {
			p.lastTargetKept = append(p.lastTargetKept, pool)
		}
	}
	return areOut, errors.Join(failures...)
}

// A targetCheck confirms, just before a pool is written, that targets are still those of some
// servers. Once a server is gone, its address can pass to one that is added to the same pool.
type targetCheck struct {
	*backend
	machine []*Server
	owner   owner
	// staleAt is when the servers' labels and names must be read again.
	staleAt time.Time
}

// confirm is a [pools.Edit.Confirm].
func (c targetCheck) confirm(ctx context.Context, balancerNetworkID string, addrs []netip.Addr) (confirmed []netip.Addr, err error) {
	search := c.searchNICs(c.owner.networkID)
	for _, was := range c.machine {
		server, err := c.reread(ctx, was)
		if errors.Is(err, ErrServerNotFound) {
			continue
		}
		if err != nil {
			return nil, err
		}
		nics, complete, err := search.nicsOf(ctx, server)
		if err != nil {
			return nil, err
		}
		if !complete && len(missing(addressesOf(nics), addressesOf(was.NICs))) > 0 {
			return nil, errNICsUnknown(server)
		}
		for _, nic := range nics {
			held := slices.DeleteFunc(nic.addresses(), func(addr netip.Addr) bool { return !slices.Contains(addrs, addr) })
			if len(held) > 0 && balancerNetworkID != "" && nic.NetworkID != balancerNetworkID {
				// Ranges can overlap, and the target is then the neighbour's.
				neighbours, err := c.attachedNICs(ctx, balancerNetworkID)
				if err != nil {
					return nil, err
				}
				held = missing(addressesOf(neighbours), held)
			}
			confirmed = append(confirmed, held...)
		}
	}
	return confirmed, nil
}

// reread returns the server with no NICs but those that it shows now, if it is still the owner's.
func (c targetCheck) reread(ctx context.Context, was *Server) (*Server, error) {
	servers := c.servers
	switch {
	case c.owner.serverID == "" && !time.Now().Before(c.staleAt):
		// One request shows both the labels and the NICs. In an overload two seldom pass in a row.
		servers = c.serversWithNICs
	case was.hasBooted():
		// The read of its NICs will prove that it still exists.
		return &Server{ID: was.ID, Name: was.Name, Status: was.Status}, nil
	}
	now, err := servers.Get(ctx, was.ID)
	if err != nil {
		return nil, err
	}
	return now, withResource(kind.Server, was.ID, c.owner.requireStillOwned(was.summary(), now.summary()))
}

// attachedNICs returns the NICs in a network that have a server.
func (c targetCheck) attachedNICs(ctx context.Context, networkID string) ([]NIC, error) {
	nics, err := c.nicsInNetwork(ctx, networkID)
	return slices.DeleteFunc(nics, func(nic NIC) bool { return nic.ServerID == "" }), err
}
