package stackit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
)

// removeServers returns how many of the machine's servers are not gone yet.
func (p *teardownPass) removeServers(ctx context.Context) (remaining int, err error) {
	servers, err := p.findServers(ctx)
	if err != nil {
		return 0, err
	}
	var due []*Server
	for _, server := range servers {
		if d := p.deletionOf(server.ID); !d.isDue(server) {
			p.deleting = append(p.deleting, serverDeletion{server, *d})
		} else if ready, err := p.recordParts(ctx, server); err != nil {
			return 0, err
		} else if ready {
			due = append(due, server)
		}
	}
	if err := p.removeTargets(ctx, due); err != nil {
		return 0, err
	}
	var failures []error
	for _, server := range due {
		d := p.deletionOf(server.ID)
		err := d.advance(server, p.began, func() error { return p.servers.delete(ctx, server.ID) })
		p.deleting, failures = append(p.deleting, serverDeletion{server, *d}), append(failures, withResource(KindServer, server.ID, err))
	}
	return len(servers), errors.Join(failures...)
}

// recordParts completes the server's NICs, and records them and its volumes. It returns false
// if the server must stay until it shows its NICs, because they may be targets.
func (p *teardownPass) recordParts(ctx context.Context, server *Server) (ready bool, err error) {
	complete := true
	if len(p.Pools) > 0 || p.NetworkID != "" {
		if server.NICs, complete, err = p.search.nicsOf(ctx, server); err != nil {
			return false, err
		}
	}
	for _, id := range server.partIDs() {
		p.parts[id] = true
	}
	switch {
	case complete || len(p.Pools) == 0:
		return true, nil
	case server.Status == ServerStatusCreating:
		return !p.mayWaitFor(server.ID), nil
	}
	// Time will not make it show them, but one refusal need not be the role's last word.
	p.refusedSearches++
	return p.refusedSearches >= maxRefusedSearches, nil
}

const maxRefusedSearches = 3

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
		server := listed[id]
		if server == nil {
			if server, err = p.servers.get(ctx, id); errors.Is(forgetIfGone(p.servers.book, id, err), ErrNotFound) {
				p.recordGone(id)
				continue
			} else if err != nil {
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
		if _, known := p.tracked[id]; !known {
			p.tracked[id] = serverNotOwned
		}
	}
	if p.ServerID != "" {
		track(p.ServerID)
		return nil, nil
	}
	found, pending, err := p.servers.find(ctx, query{labels: p.Identity})
	p.sawPending = pending
	listed := map[string]*Server{}
	for _, server := range found {
		track(server.ID)
		listed[server.ID] = server
	}
	if err != nil || !p.Migrated {
		return listed, err
	}
	named, err := p.serversNamed(ctx)
	for _, server := range named {
		if p.owner().matchesByName(server.summary()) {
			track(server.ID)
		}
	}
	return listed, err
}

// serversNamed returns the servers that have the teardown's Name, whatever their labels.
func (p *teardownPass) serversNamed(ctx context.Context) ([]*Server, error) {
	named, pending, err := p.servers.find(ctx, query{name: p.Name})
	p.sawPending = p.sawPending || pending
	return named, err
}

// recordGone records a 404. That is final only for a server that has been read before:
// a list may show one that a read by ID still denies.
func (p *teardownPass) recordGone(id string) {
	if p.tracked[id] == serverOwned {
		p.tracked[id] = serverGone
	} else {
		delete(p.tracked, id)
	}
}

// track records a verdict, and returns the one to act on. A server that is being deleted
// loses its NICs, so earlier evidence stands until there is some against it.
func (p *teardownPass) track(server *Server, verdict ownership) ownership {
	if verdict == owned || verdict == undecided && p.tracked[server.ID] == serverOwned {
		p.tracked[server.ID] = serverOwned
		return owned
	}
	p.tracked[server.ID] = serverNotOwned
	if verdict == foreign {
		return foreign
	}
	reason := ErrAmbiguous
	if server.Status == ServerStatusCreating || server.Status == ServerStatusDeleting {
		if reason = ErrNotReady; p.mayWaitFor(server.ID) {
			p.waiting = true
			return undecided
		}
	}
	p.undecided[server.ID] = fmt.Errorf(
		"%w: server %s is %s and shows no NIC, so it may be another network's and is spared; give its ServerID to remove it",
		reason, server.summary(), server.Status)
	return undecided
}

// undecidedError names the servers that were spared for want of evidence. It is nil if there are none.
func (p *teardownPass) undecidedError() error {
	var spared []error
	for _, id := range slices.Sorted(maps.Keys(p.undecided)) {
		spared = append(spared, p.undecided[id])
	}
	return errors.Join(spared...)
}
