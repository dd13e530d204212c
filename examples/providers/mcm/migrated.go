package mcm

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/stackit-machinery/machinery/stackit"
)

// teardownMigrated removes a machine that was made through OpenStack, with its NIC and volume.
func (m machine) teardownMigrated(ctx context.Context) error {
	t := stackit.Teardown{ServerID: m.id.ServerID(), Name: m.name, Identity: m.identity(), Migrated: true}
	// A malformed network holds no NIC, and must not keep the server alive.
	network := strings.TrimSpace(m.spec.Networking.NetworkID)
	if uuid.Validate(network) == nil {
		t.NetworkID = network
	}
	err := m.client.TeardownServer(ctx, t)
	mayHaveSpared := errors.Is(err, stackit.ErrAmbiguous) || errors.Is(err, stackit.ErrNotReady)
	if t.ServerID != "" || !mayHaveSpared {
		return err
	}

	// The library spares a server without a NIC, since its name may be used in another cluster too.
	// A Machine's name contains its shoot's technical ID, so it is not.
	unclaimed, err := m.unclaimedServers(ctx, t.NetworkID)
	if err != nil {
		return err
	}
	for _, id := range unclaimed {
		byID := t
		byID.ServerID = id
		if err := m.client.TeardownServer(ctx, byID); err != nil {
			return err
		}
	}
	return m.client.TeardownServer(ctx, t)
}

// unclaimedServers returns the IDs of the servers that have the machine's name, but neither
// a label nor a NIC in another network. It returns none if that cannot be told.
func (m machine) unclaimedServers(ctx context.Context, networkID string) ([]string, error) {
	servers, err := m.client.ListServers(ctx, stackit.ServerFilter{Name: m.name, OmitNICs: true})
	if err != nil {
		return nil, err
	}
	// What was made through OpenStack has no labels.
	servers = slices.DeleteFunc(servers, func(server *stackit.Server) bool { return len(server.Labels) > 0 })
	if len(servers) == 0 {
		return nil, nil
	}
	// One list serves all. If the role forbids it, the client might hold back a second.
	projectNICs, err := m.client.ListNICs(ctx, stackit.NICFilter{All: true, OmitPublicIPs: true})
	areNICsHidden := isDeniedByRole(err)
	if err != nil && !areNICsHidden {
		return nil, err
	}
	isElsewhere := func(nic *stackit.NIC) bool {
		return nic.NetworkID != "" && !strings.EqualFold(nic.NetworkID, networkID)
	}
	var unclaimed []string
	for _, server := range servers {
		nics, err := m.nicsOf(ctx, server.ID, projectNICs)
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(nics, isElsewhere) {
			unclaimed = append(unclaimed, server.ID)
		}
	}
	if !areNICsHidden || len(unclaimed) == 0 || networkID == "" {
		return unclaimed, nil
	}

	// Any of them may hold a NIC in another network. The machine's own server has left its NIC
	// unbound in this one, so there must be such a NIC for each.
	nics, err := m.client.ListNICs(ctx, stackit.NICFilter{NetworkID: networkID, Name: m.name, OmitPublicIPs: true})
	if err != nil {
		return nil, err
	}
	unbound := slices.DeleteFunc(nics, func(nic *stackit.NIC) bool { return nic.ServerID != "" })
	if len(unbound) < len(unclaimed) {
		return nil, nil
	}
	return unclaimed, nil
}

// nicsOf returns a server's NICs, as far as the role can see them. A booting or failed
// server may not show a NIC that names it in the project's list.
func (m machine) nicsOf(ctx context.Context, serverID string, projectNICs []*stackit.NIC) ([]*stackit.NIC, error) {
	nics, err := m.client.ListNICs(ctx, stackit.NICFilter{ServerID: serverID, OmitPublicIPs: true})
	if err != nil && !errors.Is(err, stackit.ErrServerNotFound) {
		return nil, err
	}
	for _, nic := range projectNICs {
		if nic.ServerID == serverID {
			nics = append(nics, nic)
		}
	}
	return nics, nil
}
