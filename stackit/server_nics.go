package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

// An inspector makes the reads by which a server is judged.
type inspector struct {
	servers serverReader
	nics    nicStore
}

// A nicSearch answers which NICs, and so which addresses, servers have. A booting or failed
// server may show none, or an entry that is not filled in, although it holds a NIC that it was
// given. A search lists the project's NICs at most once, so it serves one decision.
type nicSearch struct {
	inspector
	// networkID, if set, is listed if the role does not allow listing the project.
	networkID string

	listed  []*NIC
	listErr error
	hasList bool
	// isProjectList is whether listed holds the NICs of every network.
	isProjectList bool
}

func (i inspector) searchNICs(networkID string) *nicSearch {
	return &nicSearch{inspector: i, networkID: networkID}
}

// errNICsUnknown is the error for a decision that needs all of a server's NICs.
func errNICsUnknown(server *Server) error {
	return fmt.Errorf("%w: server %s is %s and does not show its NICs, and the role does not allow listing them", ErrNotReady, server.summary(), server.Status)
}

// nicsOf returns the NICs that the server has now, and false if it may have others that the
// role cannot see yet. It makes no request for a server that has booted and shows its NICs.
func (s *nicSearch) nicsOf(ctx context.Context, server *Server) (_ []NIC, complete bool, _ error) {
	booted := server.hasBooted()
	if booted && areFilledIn(server.NICs) {
		return server.NICs, true, nil
	}
	found := map[string]NIC{}
	add := func(nics ...*NIC) {
		for _, nic := range nics {
			if nic.ServerID == server.ID && nic.ID != "" && len(nic.addresses()) >= len(new(found[nic.ID]).addresses()) {
				found[nic.ID] = *nic
			}
		}
	}
	all := func() []NIC {
		return slices.SortedFunc(maps.Values(found), func(a, b NIC) int { return compareIDs(&a, &b) })
	}
	for _, nic := range server.NICs {
		add(&nic)
	}

	own, err := s.shownNICs(ctx, server.ID)
	if errors.Is(err, ErrNotFound) && booted {
		return nil, true, nil
	}
	if err := ignoreHidden(err); err != nil {
		return nil, false, err
	}
	if add(own...); booted && areFilledIn(all()) {
		return all(), true, nil
	}

	showsNICs := len(found) > 0

	// A NIC names its server from the start.
	listed, err := s.list(ctx)
	if err := ignoreHidden(err); err != nil {
		return nil, false, err
	}
	add(listed...)

	// It may be too new for the list.
	supplied, isOurCreate := s.servers.book.Uses(server.ID, s.nics.book)
	for _, id := range slices.Concat(supplied, slices.Collect(maps.Keys(found))) {
		if areFilledIn([]NIC{found[id]}) {
			continue
		}
		nic, err := s.nics.get(ctx, id)
		switch {
		case err == nil:
			add(nic)
		case errors.Is(err, ErrForbidden):
			return all(), false, nil
		case !errors.Is(err, ErrNotFound):
			return nil, false, err
		}
	}
	return all(), s.isProjectList || areFilledIn(all()) && (showsNICs || isOurCreate) || isOurCreate && len(supplied) == 0, nil
}

// shownNICs returns the NICs that a server shows. They come with its user data only if the role
// forbids listing them, which neither provider's does.
func (i inspector) shownNICs(ctx context.Context, serverID string) ([]*NIC, error) {
	nics, err := i.nics.listBy(ctx, NICFilter{ServerID: serverID})
	if !errors.Is(err, ErrForbidden) {
		return nics, err
	}
	server, err := i.servers.get(ctx, serverID, withNICs)
	if err != nil {
		return nil, err
	}
	for i := range server.NICs {
		nics = append(nics, &server.NICs[i])
	}
	return nics, nil
}

func (s *nicSearch) list(ctx context.Context) ([]*NIC, error) {
	if !s.hasList {
		s.listed, s.listErr = s.nics.list(ctx, query{})
		if s.isProjectList = !errors.Is(s.listErr, ErrForbidden); !s.isProjectList && s.networkID != "" {
			s.listed, s.listErr = s.nics.list(ctx, query{parent: s.networkID})
		}
		s.hasList = true
	}
	return s.listed, s.listErr
}

// ignoreHidden returns nil if a read failed because there is nothing for the role to see.
func ignoreHidden(err error) error {
	if sentinel.IsAny(err, ErrNotFound, ErrForbidden) {
		return nil
	}
	return err
}

// areFilledIn reports whether there are NICs, and each has its network and an address.
func areFilledIn(nics []NIC) bool {
	return len(nics) > 0 && !slices.ContainsFunc(nics, func(n NIC) bool { return n.NetworkID == "" || len(n.addresses()) == 0 })
}

func addressesOf(nics []NIC) (addrs []netip.Addr) {
	for _, nic := range nics {
		addrs = append(addrs, nic.addresses()...)
	}
	return addrs
}
