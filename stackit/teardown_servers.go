package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// removeServers takes the machine's servers out of their pools, and advances their deletion.
func (p *teardownPass) removeServers(ctx context.Context) error {
	servers, err := p.findServers(ctx)
	if err != nil {
		return err
	}
	var toUntarget []*Server
	var deletions []*engine.Deletion
	for _, server := range servers {
		d := p.newServerDeletion(server)
		// Another caller's attempts count too, but that caller may have had other pools.
		if d.WillSend() || !p.untargeted[server.ID] {
			isReady, err := p.recordParts(ctx, server)
			if err != nil {
				return err
			}
			if !isReady {
				continue
			}
			toUntarget = append(toUntarget, server)
		}
		deletions = append(deletions, d)
	}
	areOut, err := p.removeTargets(ctx, toUntarget)
	if err != nil || !areOut {
		return err
	}
	var failures []error
	for _, d := range deletions {
		p.untargeted[d.ID()] = true
		failures = append(failures, withResource(kind.Server, d.ID(), p.advance(ctx, d)))
	}
	return errors.Join(failures...)
}

func (p *teardownPass) newServerDeletion(server *Server) *engine.Deletion {
	options := engine.DeleteOptions[*Server]{Began: p.began}
	if p.ServerID == "" {
		options.ConfirmFrom = p.staleAt
		options.Confirm = func(_ context.Context, now *Server) error {
			return p.owner().requireStillOwned(server.summary(), now.summary())
		}
	}
	return p.servers.NewDeletion(server, options)
}

// maxRefusedSearches is how often a 403 is retried before a failed server's NICs count as unknown.
const maxRefusedSearches = 3

// recordParts completes the server's NICs, and records them and its volumes. It returns false
// if the server must stay until it shows its NICs, because they may be targets.
func (p *teardownPass) recordParts(ctx context.Context, server *Server) (isReady bool, err error) {
	isComplete := true
	if len(p.Pools) > 0 || p.NetworkID != "" {
		server.NICs, isComplete, err = p.search.nicsOf(ctx, server)
		if err != nil {
			return false, err
		}
	}
	for _, id := range server.partIDs() {
		p.parts[id] = true
	}
	if server.hasDisposableVolume() {
		p.bootVolumes[server.BootVolumeID] = true
	}
	switch {
	case isComplete || len(p.Pools) == 0:
		return true, nil
	case server.mayBeBooting():
		return !p.mayWaitFor(server.ID), nil
	}
	// A failed server never shows its NICs, so waiting does not help.
	p.refusedSearches++
	return p.refusedSearches >= maxRefusedSearches, nil
}

// findServers returns the machine's servers that still exist.
func (p *teardownPass) findServers(ctx context.Context) (servers []*Server, err error) {
	listed, err := p.listServers(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(p.tracked)) {
		if p.tracked[id] == serverGone {
			continue
		}
		server, ok := listed[id]
		if !ok {
			server, err = p.servers.Reread(ctx, ledger.Summary{ID: id})
			if errors.Is(err, ErrServerNotFound) {
				p.untrack(id)
				continue
			}
			if err != nil {
				return nil, err
			}
		}
		verdict, err := p.owner().judge(ctx, p.search, server)
		if err != nil {
			return nil, err
		}
		if p.track(server, verdict) == owned {
			servers = append(servers, server)
		}
	}
	return servers, nil
}

// listServers tracks the servers that may be the machine's. It returns those that it has
// found by their labels, by ID.
func (p *teardownPass) listServers(ctx context.Context) (map[string]*Server, error) {
	track := func(id string) {
		_, ok := p.tracked[id]
		if !ok {
			p.tracked[id] = serverNotOwned
		}
	}
	if p.ServerID != "" {
		track(p.ServerID)
		return nil, nil
	}
	found, err := p.findServersBy(ctx, engine.Query{Labels: p.Identity})
	listed := map[string]*Server{}
	for _, server := range found {
		track(server.ID)
		listed[server.ID] = server
	}
	if err != nil || !p.Migrated {
		return listed, err
	}
	named, err := p.findServersBy(ctx, engine.Query{Name: p.Name})
	for _, server := range named {
		if p.owner().matchesByName(server.summary()) {
			track(server.ID)
		}
	}
	return listed, err
}

func (p *teardownPass) findServersBy(ctx context.Context, q engine.Query) ([]*Server, error) {
	found, isPending, err := p.servers.Find(ctx, q)
	p.sawPending = p.sawPending || isPending
	return found, err
}

// recordGone saves the pass a read of each server that a wait has found gone.
func (p *teardownPass) recordGone(deletions []*engine.Deletion) {
	for _, d := range deletions {
		if d.IsGone() && d.Kind() == kind.Server {
			p.tracked[d.ID()] = serverGone
		}
	}
}

// untrack records that a server does not exist. What is attached to it counts as the machine's
// only if the server did.
func (p *teardownPass) untrack(id string) {
	if p.tracked[id] == serverOwned {
		p.tracked[id] = serverGone
	} else {
		delete(p.tracked, id)
	}
}

func (p *teardownPass) hasOwnedServer() bool {
	return slices.Contains(slices.Collect(maps.Values(p.tracked)), serverOwned)
}

// track records a verdict, and returns the one to act on. A server that is being deleted
// loses its NICs, so earlier evidence stands until there is some against it.
func (p *teardownPass) track(server *Server, verdict ownership) ownership {
	if verdict == owned || verdict == undecided && p.tracked[server.ID] == serverOwned {
		p.tracked[server.ID] = serverOwned
		return owned
	}
	if verdict == foreign && !p.owner().matchesByName(server.summary()) {
		// It is no namesake, though it may have been the machine's.
		delete(p.tracked, server.ID)
		delete(p.bootVolumes, server.BootVolumeID)
		return foreign
	}
	p.tracked[server.ID] = serverNotOwned
	if verdict == foreign {
		return foreign
	}
	reason := ErrAmbiguous
	if server.mayBeBooting() || server.summary().Deleting {
		if p.mayWaitFor(server.ID) {
			return undecided
		}
		reason = ErrNotReady
	}
	p.undecided[server.ID] = fmt.Errorf(
		"%w: server %s is %s and shows no NIC, so it may be another network's and is spared; give its ServerID to remove it",
		reason, server.summary(), server.Status)
	return undecided
}

// undecidedError names the servers that were spared for want of evidence.
func (p *teardownPass) undecidedError() error {
	var spared []error
	for _, id := range slices.Sorted(maps.Keys(p.undecided)) {
		spared = append(spared, p.undecided[id])
	}
	return errors.Join(spared...)
}
