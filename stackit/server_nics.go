package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/client/engine"
)

// A nicSearch finds the NICs of servers, and with them their addresses. A booting or failed server may
// hold a NIC and yet show none, or show an entry without a network or an address. A search keeps the lists
// that it has read, so make a new one for each decision.
type nicSearch struct {
	*backend
	// networkID, if set, is listed if the role does not allow listing the project.
	networkID string
	// isForManyServers makes the first list fetch the NICs of all servers.
	isForManyServers bool

	// lists holds the lists that have been read, by server ID. The list for all servers has the key "".
	lists map[string]nicList
}

type nicList struct {
	all      []*NIC
	byServer map[string][]*NIC
	// isOfProject is whether it covers every network.
	isOfProject bool
}

// searchNICs returns a search for a machine or two, whose lists concurrent callers share.
func (b *backend) searchNICs(networkID string) *nicSearch {
	return &nicSearch{backend: b, networkID: networkID, lists: map[string]nicList{}}
}

// searchAllNICs returns a search for any number of servers.
func (b *backend) searchAllNICs() *nicSearch {
	return &nicSearch{backend: b, isForManyServers: true, lists: map[string]nicList{}}
}

// errNICsUnknown is the error for a decision that needs all of a server's NICs.
func errNICsUnknown(server *Server) error {
	return fmt.Errorf("%w: server %s is %s and does not show its NICs, and lists cannot be relied on for them", ErrNotReady, server.summary(), server.Status)
}

// nicsOf returns the NICs that the server has now, and false if it may have others that the
// role cannot see yet. It makes no request for a server that has booted and shows its NICs.
func (s *nicSearch) nicsOf(ctx context.Context, server *Server) (_ []NIC, isComplete bool, _ error) {
	if server.hasBooted() && areFilledIn(server.NICs) {
		return server.NICs, true, nil
	}
	found := nicSet{serverID: server.ID, byID: map[string]NIC{}}
	found.add(nicsShownBy(server)...)
	shown, err := s.shownNICs(ctx, server.ID)
	if errors.Is(err, ErrServerNotFound) && server.hasBooted() {
		return nil, true, nil
	}
	if s.servers.IgnoreNotFound(err) != nil {
		return nil, false, err
	}
	found.add(shown...)
	if server.hasBooted() && areFilledIn(found.sorted()) {
		return found.sorted(), true, nil
	}
	showsNICs := len(found.byID) > 0

	// A NIC shows its server's ID even before the server shows the NIC.
	list, err := s.list(ctx, server.ID)
	if err != nil {
		return nil, false, err
	}
	found.add(list.byServer[server.ID]...)

	// A NIC may be too new for the list. Read by ID those that the server was given or shows in part.
	supplied, isOurCreate := s.servers.Scope.Uses(server.ID, s.nics.Scope)
	for _, id := range slices.AppendSeq(slices.Clone(supplied), maps.Keys(found.byID)) {
		if areFilledIn([]NIC{found.byID[id]}) {
			continue
		}
		nic, isAllowed, err := s.nics.GetIfAllowed(ctx, id)
		switch {
		case !isAllowed:
			return found.sorted(), false, nil
		case err == nil:
			found.add(nic)
		case !errors.Is(err, ErrNicNotFound):
			return nil, false, err
		}
	}
	nics := found.sorted()
	hasSeenAll := areFilledIn(nics) && (showsNICs || isOurCreate)
	// Nobody can know the address of a NIC that the cloud has made, until its server has booted.
	wasGivenNone := isOurCreate && len(supplied) == 0 && server.mayBeBooting()
	// A NIC that was made just before its server may not be listed yet.
	isListComplete := list.isOfProject && (len(nics) > 0 || !server.mayBeBooting() || time.Since(server.CreatedAt) >= s.engine.Timing.ListLag)
	return nics, isListComplete || hasSeenAll || wasGivenNone, nil
}

// shownNICs returns the NICs that a server shows. If the role forbids listing them, it reads the server
// with its details, which also transfers the user data.
func (b *backend) shownNICs(ctx context.Context, serverID string) ([]*NIC, error) {
	nics, isAllowed, err := engine.IfAllowed(ctx, func(ctx context.Context) ([]*NIC, error) {
		return b.listNICs(ctx, NICFilter{ServerID: serverID})
	})
	if isAllowed {
		return nics, err
	}
	server, isAllowed, err := b.serversWithNICs.GetIfAllowed(ctx, serverID)
	if !isAllowed || err != nil {
		return nil, err
	}
	return nicsShownBy(server), nil
}

func nicsShownBy(servers ...*Server) (nics []*NIC) {
	for _, server := range servers {
		for i := range server.NICs {
			nics = append(nics, &server.NICs[i])
		}
	}
	return nics
}

// list returns the NICs that name the server, as far as the role can see them.
func (s *nicSearch) list(ctx context.Context, serverID string) (nicList, error) {
	if s.isForManyServers {
		serverID = ""
	}
	list, ok := s.lists[serverID]
	if ok {
		return list, nil
	}
	nics, isOfProject, err := s.nics.ListIfAllowed(ctx, engine.Query{Holder: serverID})
	if !isOfProject && s.networkID != "" {
		nics, _, err = s.nics.ListIfAllowed(ctx, engine.Query{Holder: serverID, Parent: s.networkID})
	}
	if s.networks.IgnoreNotFound(err) != nil {
		return nicList{}, err
	}
	list = nicList{all: nics, byServer: map[string][]*NIC{}, isOfProject: isOfProject}
	for _, nic := range nics {
		list.byServer[nic.ServerID] = append(list.byServer[nic.ServerID], nic)
	}
	s.lists[serverID] = list
	return list, nil
}

// A nicSet merges what several reads say about one server's NICs.
type nicSet struct {
	serverID string
	byID     map[string]NIC
}

// add keeps, for each NIC, the read that shows the most addresses.
func (s nicSet) add(nics ...*NIC) {
	for _, nic := range nics {
		known := s.byID[nic.ID]
		if nic.ServerID == s.serverID && nic.ID != "" && len(nic.addresses()) >= len(known.addresses()) {
			s.byID[nic.ID] = *nic
		}
	}
}

func (s nicSet) sorted() []NIC { return slices.SortedFunc(maps.Values(s.byID), compareNICs) }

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
