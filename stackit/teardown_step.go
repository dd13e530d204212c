package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"

	"github.com/stackit-machinery/machinery/internal/labels"
	"github.com/stackit-machinery/machinery/internal/nlb"
	"github.com/stackit-machinery/machinery/internal/pools"
	"github.com/stackit-machinery/machinery/internal/sentinel"
)

// A teardownStep is one pass over a Teardown, under its lock.
type teardownStep struct {
	teardownRunner
	Teardown
	*teardownRecord
	// incomplete is whether a search was made while a create was uncertain. That
	// the create is settled a moment later does not complete the search.
	incomplete bool
	// undecided is whether a server cannot be judged until it shows its NICs.
	undecided bool
}

// advance makes one pass, knowing some servers to be gone. It returns those that are on
// their way.
func (r teardownRunner) advance(ctx context.Context, t Teardown, gone []string) (progress TeardownProgress, going []string, err error) {
	name := fmt.Sprint(t.ServerID, "?", labels.String(t.Identity), "?", t.Name, "?", t.Migrated, "?", t.NetworkID, "?", t.Pools)
	unlock, err := r.book.Lock(ctx, name)
	if err != nil {
		return progress, nil, err
	}
	defer unlock()
	step := &teardownStep{teardownRunner: r, Teardown: t, teardownRecord: r.records.Open(r.book.Key(name), newTeardownRecord)}
	for _, id := range gone {
		step.gone[id] = true
	}

	going, err = step.removeServers(ctx)
	if err == nil && len(going) == 0 && !step.undecided {
		progress.Done, err = step.removeLeftovers(ctx)
	}
	if err == nil && step.uncertain() {
		progress.Done, err = false, errCreatePending
	}
	progress.LastTargetKept = slices.Clone(step.lastTargetKept)
	if progress.Done {
		r.records.Close(r.book.Key(name))
	}
	return progress, going, err
}

// uncertain reports whether a create of the machine's server or NIC may still appear.
func (s *teardownStep) uncertain() bool {
	return s.incomplete || s.servers.book.HasPending("", s.Identity) || s.NetworkID != "" && s.nics.book.HasPending(s.NetworkID, s.Identity)
}

// removeServers returns the servers that are not gone yet.
func (s *teardownStep) removeServers(ctx context.Context) (going []string, err error) {
	servers, err := s.findServers(ctx)
	if err != nil {
		return nil, err
	}
	for _, server := range servers {
		if err := s.revealNICs(ctx, server); err != nil {
			return nil, err
		}
		s.remember(server)
	}
	if err := s.removeTargets(ctx, servers); err != nil {
		return nil, err
	}
	var failures []error
	for _, server := range servers {
		going, s.deleted[server.ID] = append(going, server.ID), true
		if server.Status != ServerStatusDeleting {
			failures = append(failures, withResource(KindServer, server.ID, s.servers.delete(ctx, server.ID)))
		}
	}
	return going, errors.Join(failures...)
}

// revealNICs finds the NICs that a booting server was given. It does not show
// them yet, but they have their addresses, and may be targets and leftovers.
func (s *teardownStep) revealNICs(ctx context.Context, server *Server) error {
	if len(server.NICs) > 0 || s.NetworkID == "" || s.deleted[server.ID] {
		return nil
	}
	nics, err := s.nicStore.listBy(ctx, NICFilter{NetworkID: s.NetworkID})
	for _, nic := range nics {
		if nic.ServerID == server.ID {
			server.NICs = append(server.NICs, *nic)
		}
	}
	return ignoreNotFound(err)
}

// findServers returns the servers that are to go and still exist, with their NICs.
func (s *teardownStep) findServers(ctx context.Context) (servers []*Server, err error) {
	// Servers met earlier are read by ID: absence from a list proves nothing.
	ids := slices.Sorted(maps.Keys(s.gone))
	if s.ServerID != "" {
		ids = []string{s.ServerID}
	} else if servers, s.incomplete, err = s.servers.find(ctx, query{labels: s.Identity}); err != nil {
		return nil, err
	} else if s.Migrated {
		all, err := s.reader.list(ctx, nil, withoutNICs)
		if err != nil {
			return nil, err
		}
		for _, server := range all {
			if s.inherits(server.summary()) {
				ids = append(ids, server.ID)
			}
		}
	}
	servers = slices.DeleteFunc(servers, func(server *Server) bool { return s.gone[server.ID] })
	for _, id := range ids {
		if s.gone[id] || slices.ContainsFunc(servers, func(server *Server) bool { return server.ID == id }) {
			continue
		}
		server, err := s.servers.get(ctx, id)
		gone, err := isGone(s.servers.book, id, err)
		_, known := s.gone[id]
		if err == nil && !gone && s.awaitsNICs(server) {
			err = s.revealNICs(ctx, server)
		}
		switch {
		case err != nil:
			return nil, err
		case gone && known:
			s.gone[id] = true
		case !gone && !known && s.awaitsNICs(server):
			s.undecided = true
		case !gone && (s.condemns(server) || known && server.Status == ServerStatusDeleting):
			servers = append(servers, server)
		}
	}
	return servers, nil
}

func (s *teardownStep) removeTargets(ctx context.Context, servers []*Server) error {
	// The address of a server that is going may be another's by the time of the
	// write, so its targets are not removed a second time.
	edit := withdrawal(slices.DeleteFunc(slices.Clone(servers), func(server *Server) bool {
		return server.Status == ServerStatusDeleting && s.deleted[server.ID]
	}))
	if len(edit.Remove) == 0 {
		return nil
	}
	var failures []error
	for _, pool := range s.Pools {
		outcome, err := s.pools.Edit(ctx, pools.Ref(pool), edit)
		if err != nil && !sentinel.IsAny(err, ErrNotFound, nlb.ErrTerminating) {
			failures = append(failures, fmt.Errorf("%s: %w", pool.describe(), err))
			continue
		}
		s.lastTargetKept = slices.DeleteFunc(s.lastTargetKept, func(p PoolRef) bool { return p == pool })
		if outcome.KeptLast {
			s.lastTargetKept = append(s.lastTargetKept, pool)
		}
	}
	return errors.Join(failures...)
}

// withdrawal is the edit that takes servers out of a pool.
func withdrawal(servers []*Server) pools.Edit {
	e := pools.Edit{Remove: addressesOf(servers), KeepLast: true, Networks: map[netip.Addr][]string{}}
	for _, server := range servers {
		for _, nic := range server.NICs {
			for _, addr := range nic.addresses() {
				e.Networks[addr] = append(e.Networks[addr], nic.NetworkID)
			}
		}
	}
	return e
}
