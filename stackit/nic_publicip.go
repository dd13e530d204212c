package stackit

import (
	"context"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/engine"
)

// getNIC returns a NIC with its public IP.
func (b *backend) getNIC(ctx context.Context, id string) (*NIC, error) {
	nic, err := b.nics.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if err := b.addPublicIPs(ctx, nic); err != nil {
		return nil, err
	}
	return nic, nil
}

// addPublicIPIfAttached is addPublicIPs for the calls that a reconciler repeats. The client attaches
// public IPs only to servers, so a repeat for a NIC that no server has still costs one read.
func (b *backend) addPublicIPIfAttached(ctx context.Context, nic *NIC) error {
	if nic.ServerID == "" {
		return nil
	}
	return b.addPublicIPs(ctx, nic)
}

// addPublicIPs sets the PublicIP of NICs, which the API's calls for NICs do not report.
func (b *backend) addPublicIPs(ctx context.Context, nics ...*NIC) error {
	if len(nics) == 0 {
		return nil
	}
	addresses, isAllowed, err := engine.IfStillAllowed(ctx, &b.mayListPublicIPs, b.listedPublicIPs)
	if !isAllowed {
		addresses, err = b.publicIPsOnServers(ctx, nics)
	}
	for _, nic := range nics {
		nic.PublicIP = addresses[nic.ID]
	}
	return err
}

// listedPublicIPs returns the project's public addresses by the IDs of their NICs, even those that
// this process has made too recently for a list.
func (b *backend) listedPublicIPs(ctx context.Context) (map[string]netip.Addr, error) {
	recentIDs := b.publicIPs.Scope.RecentIDs()
	listed, err := b.publicIPs.ListShared(ctx, engine.Query{})
	if err != nil {
		return nil, err
	}
	addresses := map[string]netip.Addr{}
	var listedIDs []string
	for _, ip := range listed {
		addresses[ip.NICID] = ip.IP
		listedIDs = append(listedIDs, ip.ID)
	}
	for _, id := range missing(listedIDs, recentIDs) {
		ip, err := b.publicIPs.Get(ctx, id)
		if b.publicIPs.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil {
			addresses[ip.NICID] = ip.IP
		}
	}
	return addresses, nil
}

// publicIPsOnServers is listedPublicIPs for a role that forbids that list. It asks the servers of
// the NICs, which also transfers their user data.
func (b *backend) publicIPsOnServers(ctx context.Context, nics []*NIC) (map[string]netip.Addr, error) {
	var serverIDs []string
	for _, nic := range nics {
		if nic.ServerID != "" && !nic.belongsToNetwork() {
			serverIDs = append(serverIDs, nic.ServerID)
		}
	}
	serverIDs = slices.Compact(sorted(serverIDs))
	servers, _, err := engine.IfAllowed(ctx, func(ctx context.Context) ([]*Server, error) {
		return b.readServers(ctx, serverIDs)
	})
	addresses := map[string]netip.Addr{}
	for _, nic := range nicsShownBy(servers...) {
		addresses[nic.ID] = nic.PublicIP
	}
	return addresses, err
}

// readServers returns at least those of the servers that exist, with their NICs, in one request.
func (b *backend) readServers(ctx context.Context, ids []string) ([]*Server, error) {
	if len(ids) == 0 {
		return nil, nil
	}
	if len(ids) > 1 {
		return b.serversWithNICs.List(ctx, engine.Query{})
	}
	server, err := b.serversWithNICs.Get(ctx, ids[0])
	if err != nil {
		return nil, b.servers.IgnoreNotFound(err)
	}
	return []*Server{server}, nil
}
