package stackit

import (
	"context"
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
)

// An ownership says whether a teardown or a sweep may delete a server and what it holds.
type ownership int

const (
	// undecided means that there is no evidence either way yet, so nothing may be deleted.
	undecided ownership = iota
	owned
	foreign
)

// An owner decides what belongs to one teardown or sweep.
type owner struct {
	// serverID, if set, limits the owner to that one server.
	serverID string
	// labels, if there are any, select the resources that carry them all.
	labels Labels
	// name, if set, also selects a resource of that name, unless it has one of the labels' keys.
	name string
	// networkID, if set, is where a server that matches by name must have a NIC.
	networkID string
}

func (o owner) matchesByLabels(s ledger.Summary) bool {
	return len(o.labels) > 0 && labels.Contain(s.Labels, o.labels)
}

func (o owner) matchesByName(s ledger.Summary) bool {
	return o.name != "" && s.Name == o.name && !labels.ShareKey(s.Labels, o.labels)
}

// requireStillOwned returns ErrConflict if a resource has lost the labels or the name that made it the owner's.
func (o owner) requireStillOwned(was, now ledger.Summary) error {
	if now.ID == o.serverID || o.matchesByLabels(now) || o.matchesByName(was) && o.matchesByName(now) {
		return nil
	}
	return errChangedSinceFound("it no longer has the identity or the name")
}

func errChangedSinceFound(reason string) error {
	return fmt.Errorf("%w: it has changed since it was found: %s", ErrConflict, reason)
}

// judge decides whether a server belongs to the owner. If that depends on the server's NICs, it searches
// for them and stores them in server.NICs.
func (o owner) judge(ctx context.Context, search *nicSearch, server *Server) (ownership, error) {
	s := server.summary()
	switch {
	case s.ID == o.serverID, o.serverID == "" && o.matchesByLabels(s):
		return owned, nil
	case o.serverID != "", !o.matchesByName(s):
		return foreign, nil
	case o.networkID == "":
		return owned, nil
	}
	nics, _, err := search.nicsOf(ctx, server)
	server.NICs = nics
	switch {
	case err != nil:
		return undecided, err
	case slices.ContainsFunc(nics, func(n NIC) bool { return n.NetworkID == o.networkID }):
		return owned, nil
	case len(nics) == 0, slices.ContainsFunc(nics, func(n NIC) bool { return n.NetworkID == "" }):
		return undecided, nil
	}
	return foreign, nil
}

// judgeHolder is judge for the device that a resource is attached to. If that cannot be found,
// the server is nil and the result is undecided: the cloud can show an attachment for a while
// after its server is gone, and not every device is a server.
func (o owner) judgeHolder(ctx context.Context, search *nicSearch, id string) (*Server, ownership, error) {
	server, err := search.servers.Get(ctx, id)
	if err != nil {
		return nil, undecided, search.servers.IgnoreNotFound(err)
	}
	verdict, err := o.judge(ctx, search, server)
	return server, verdict, err
}
