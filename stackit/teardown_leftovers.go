package stackit

import (
	"context"
	"errors"
	"slices"
	"sync"
)

// removeLeftovers runs once the machine's servers are gone.
func (p *teardownPass) removeLeftovers(ctx context.Context) error {
	nics, nicErr := p.leftoverNICs(ctx)
	volumes, volumeErr := p.leftoverVolumes(ctx)
	failures := []error{nicErr, volumeErr}

	// Holders come first, since one may turn out to be a namesake that no list shows.
	var free []leftover
	for _, l := range slices.Concat(nics, volumes) {
		if l.holder == "" {
			free = append(free, l)
		} else {
			failures = append(failures, withResource(l.kind, l.summary().ID, p.awaitRelease(ctx, l)))
		}
	}
	// Namesakes are looked for once, and only if a leftover depends on them.
	hasNamesake := sync.OnceValues(func() (bool, error) { return p.hasNamesake(ctx) })
	var deleted []leftover
	for _, l := range free {
		isDeleted, err := p.removeLeftover(ctx, l, hasNamesake)
		if failures = append(failures, withResource(l.kind, l.summary().ID, err)); isDeleted {
			deleted = append(deleted, l)
		}
	}
	// Once there is to be another pass, its lists show the rest. Volumes are the slowest to go.
	for _, l := range slices.Backward(deleted) {
		if !p.waiting {
			err := l.read(ctx)
			p.waiting, failures = err == nil, append(failures, withResource(l.kind, l.summary().ID, ignoreNotFound(err)))
		}
	}
	return errors.Join(failures...)
}

// A leftover is a NIC or volume that matches a teardown.
type leftover struct {
	resource
	kind ResourceKind
	// holder is the device that it is attached to, if any.
	holder string
	delete func(ctx context.Context, id string) error
	// read returns ErrNotFound once it is gone.
	read func(context.Context) error
}

// A leftoverSource finds the leftovers of one kind, in lists that teardowns share.
type leftoverSource[R resource] struct {
	collection[R]
	shared *lookup[R]
}

func newLeftoverSource[R resource](c collection[R], lists *listStats) leftoverSource[R] {
	return leftoverSource[R]{c, newLookup(lookupSource[R]{direct: c.list, stats: lists})}
}

// leftover describes a resource that was found with q.
func (s leftoverSource[R]) leftover(q query, r R, holder string) leftover {
	return leftover{r, s.kind, holder, s.delete, func(ctx context.Context) error { return s.readBack(ctx, q, r.summary().ID) }}
}

// readBack returns ErrNotFound if a resource whose deletion was accepted is gone. While many
// teardowns share a list, that which has shown the resource is asked first.
func (s leftoverSource[R]) readBack(ctx context.Context, q query, id string) error {
	if _, _, mayBeUnlisted := s.book.Recent(id); !mayBeUnlisted && s.shared.wasShared.Load() {
		listed, err := s.shared.list(ctx, q)
		i := slices.IndexFunc(listed, func(r R) bool { return r.summary().ID == id })
		if err == nil && i < 0 {
			return ErrNotFound
		} else if err == nil && listed[i].summary().Deleting {
			return nil
		}
	}
	_, err := s.get(ctx, id)
	return forgetIfGone(s.book, id, err)
}

// removeLeftover reports whether the cloud has accepted the leftover's deletion, now or earlier.
func (p *teardownPass) removeLeftover(ctx context.Context, l leftover, hasNamesake func() (bool, error)) (isDeleted bool, _ error) {
	id := l.summary().ID
	if !p.parts[id] {
		if spared, err := hasNamesake(); spared || err != nil {
			return false, err
		}
	}
	err := p.deletionOf(id).advance(l.resource, p.began, func() error { return l.delete(ctx, id) })
	if errors.Is(err, ErrInUse) && p.mayWaitFor(id) {
		// It has just been attached or claimed, or is not released yet. The next pass sees which.
		p.waiting = true
		return false, nil
	}
	return err == nil, ignoreNotFound(err)
}

// awaitRelease keeps the teardown waiting for an attached leftover, unless another server has it.
func (p *teardownPass) awaitRelease(ctx context.Context, l leftover) error {
	id := l.summary().ID
	if p.tracked[l.holder] == serverGone || l.holder == p.ServerID {
		p.parts[id] = true
	} else if holder, verdict, err := p.owner().judgeHolder(ctx, p.search, l.holder); err != nil {
		return err
	} else if holder != nil {
		// The next pass reads a server of the machine's by ID, though no list shows it.
		if p.owner().matchesByName(holder.summary()) || verdict != foreign {
			p.waiting = p.track(holder, verdict) == owned || p.waiting
		}
		return nil
	}
	if !p.mayWaitFor(id) {
		return errAttached(l.kind, id, l.holder+", which is no server or is gone")
	}
	p.waiting = true
	return nil
}

// hasNamesake reports whether another server has the Identity or the Name, or may be about to.
func (p *teardownPass) hasNamesake(ctx context.Context) (bool, error) {
	for _, state := range p.tracked {
		if state != serverGone {
			return true, nil
		}
	}
	others, pending, err := p.servers.find(ctx, query{labels: p.Identity})
	if err == nil && p.Name != "" {
		var named []*Server
		named, err = p.serversNamed(ctx)
		others = append(others, named...)
	}
	if err != nil {
		return false, err
	}
	p.sawPending = p.sawPending || pending
	return p.sawPending || slices.ContainsFunc(others, func(s *Server) bool { return p.tracked[s.ID] != serverGone && s.ID != p.ServerID }), nil
}

func (p *teardownPass) leftoverNICs(ctx context.Context) (found []leftover, err error) {
	if p.NetworkID == "" || len(p.Identity) == 0 {
		return nil, nil
	}
	byIdentity := query{labels: p.Identity, parent: p.NetworkID}
	listed := byIdentity
	if p.Migrated {
		listed.labels = nil // One list serves both the Identity and the name.
	}
	nics, pending, err := p.nics.findWith(ctx, byIdentity, func(ctx context.Context, _ query) ([]*NIC, error) {
		return p.nics.shared.list(ctx, listed)
	})
	p.sawPending = p.sawPending || pending
	for _, nic := range nics {
		if s := nic.summary(); !nic.belongsToNetwork() && (p.owner().matchesByLabels(s) || p.owner().matchesByName(s)) {
			found = append(found, p.nics.leftover(listed, nic, nic.ServerID))
		}
	}
	return found, ignoreNotFound(err)
}

func (p *teardownPass) leftoverVolumes(ctx context.Context) (found []leftover, err error) {
	if !p.Migrated {
		return nil, nil
	}
	volumes, err := p.volumes.shared.list(ctx, query{})
	for _, volume := range volumes {
		if p.owner().matchesByName(volume.summary()) {
			found = append(found, p.volumes.leftover(query{}, volume, volume.ServerID))
		}
	}
	return found, err
}
