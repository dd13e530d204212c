package stackit

import (
	"context"
	"errors"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// nicsInNetwork returns the NICs in a network, even those that this process has made too recently
// for a list. With an error it returns those that it has found.
func (b *backend) nicsInNetwork(ctx context.Context, networkID string) (inNetwork []NIC, _ error) {
	recent := b.networks.Scope.Users(networkID, "")
	found, err := b.visibleNICs(ctx, networkID)
	for _, created := range recent {
		isListed := slices.ContainsFunc(found, func(nic *NIC) bool { return nic.ID == created.ID || nic.ServerID == created.ID })
		if err != nil || isListed || created.ID == "" {
			continue
		}
		unlisted, readErr := b.nicsOfCreated(ctx, created)
		if !errors.Is(readErr, created.Kind.NotFound) {
			err = readErr
		}
		found = append(found, unlisted...)
	}
	for _, nic := range found {
		if nic.NetworkID == networkID {
			inNetwork = append(inNetwork, *nic)
		}
	}
	return inNetwork, err
}

func (b *backend) nicsOfCreated(ctx context.Context, created ledger.User) ([]*NIC, error) {
	switch created.Kind {
	case kind.Server:
		return b.listNICs(ctx, NICFilter{ServerID: created.ID})
	case kind.NIC:
		nic, err := b.nics.Get(ctx, created.ID)
		if err != nil {
			return nil, err
		}
		return []*NIC{nic}, nil
	}
	return nil, nil
}

// visibleNICs returns at least a network's NICs or, if the role cannot list those, all that servers show.
func (b *backend) visibleNICs(ctx context.Context, networkID string) ([]*NIC, error) {
	nics, isAllowed, err := b.nics.ListIfAllowed(ctx, engine.Query{Parent: networkID})
	if isAllowed {
		return nics, b.networks.IgnoreNotFound(err)
	}
	servers, err := b.serversWithNICs.List(ctx, engine.Query{})
	return nicsShownBy(servers...), err
}
