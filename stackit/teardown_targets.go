package stackit

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// removeTargets takes the servers out of the teardown's pools.
func (p *teardownPass) removeTargets(ctx context.Context, servers []*Server) error {
	edit := pools.Edit{KeepLast: true, Confirm: targetCheck{p.inspector, p.networks, servers, p.NetworkID}.confirm}
	for _, server := range servers {
		edit.Remove = append(edit.Remove, addressesOf(server.NICs)...)
	}
	if len(edit.Remove) == 0 {
		return nil
	}
	var failures []error
	for _, pool := range p.Pools {
		result, err := p.pools.Edit(ctx, pools.Ref(pool), edit)
		if err != nil && !sentinel.IsAny(err, ErrLoadBalancerNotFound, ErrTargetPoolNotFound, nlb.ErrTerminating) {
			failures = append(failures, fmt.Errorf("%s: %w", pool.describe(), err))
			continue
		}
		p.lastTargetKept = slices.DeleteFunc(p.lastTargetKept, func(kept PoolRef) bool { return kept == pool })
		if result.KeptLast {
			p.lastTargetKept = append(p.lastTargetKept, pool)
		}
	}
	return errors.Join(failures...)
}

// A targetCheck confirms, just before a pool is written, that targets are still those of some
// servers. Once a server is gone, its address can pass to one that is added to the same pool.
type targetCheck struct {
	inspector
	// networks is the Book in which creates claim their network.
	networks  ledger.Book
	machine   []*Server
	networkID string
}

// confirm is a [pools.Edit.Confirm].
func (c targetCheck) confirm(ctx context.Context, balancerNetworkID string, addrs []netip.Addr) (confirmed []netip.Addr, err error) {
	search := c.searchNICs(c.networkID)
	for _, was := range c.machine {
		server, err := c.reread(ctx, was)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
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

// reread returns the server without NICs, so that a search reads them anew. That read proves
// that a server which had booted still exists, so it needs no other.
func (c targetCheck) reread(ctx context.Context, was *Server) (*Server, error) {
	if !was.hasBooted() {
		return c.servers.getWithoutNICs(ctx, was.ID)
	}
	return &Server{ID: was.ID, Name: was.Name, Status: was.Status}, nil
}

// attachedNICs returns the NICs in a network that have a server, even those too new to be listed.
func (c targetCheck) attachedNICs(ctx context.Context, networkID string) (found []NIC, err error) {
	add := func(nics []*NIC, err error) error {
		for _, nic := range nics {
			found = append(found, *nic)
		}
		return ignoreNotFound(err)
	}
	recent := c.networks.Users(networkID)
	if err = add(c.nics.list(ctx, query{parent: networkID})); errors.Is(err, ErrForbidden) {
		var servers []*Server
		servers, err = c.servers.list(ctx, nil, withNICs)
		for _, server := range servers {
			found = append(found, server.NICs...)
		}
	}
	for _, created := range recent {
		_, _, isServer := c.servers.book.Recent(created.ID)
		switch {
		case err != nil || created.ID == "":
		case slices.ContainsFunc(found, func(nic NIC) bool { return nic.ID == created.ID || nic.ServerID == created.ID }):
		case isServer:
			err = add(c.nics.listBy(ctx, NICFilter{ServerID: created.ID}))
		case created.Parent == networkID:
			var nic *NIC
			if nic, err = c.nics.get(ctx, created.ID); err == nil {
				found = append(found, *nic)
			}
			err = ignoreNotFound(err)
		}
	}
	return slices.DeleteFunc(found, func(nic NIC) bool { return nic.NetworkID != networkID || nic.ServerID == "" }), err
}
