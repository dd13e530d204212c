package stackit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/internal/client/engine"
)

// A leftover is a NIC or volume that matches a teardown.
type leftover struct {
	*engine.Deletion
	// holder is the device that it is attached to, if any.
	holder string
}

func newLeftover[R resource](p *teardownPass, c *engine.Collection[R], listed R, holder string) leftover {
	d := c.NewDeletion(listed, engine.DeleteOptions[R]{
		Began:     p.began,
		WasListed: true,
		// This must make no request, or the read that shows the leftover detached would age.
		Confirm: func(_ context.Context, now R) error {
			return p.owner().requireStillOwned(listed.summary(), now.summary())
		},
	})
	return leftover{d, holder}
}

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
			failures = append(failures, withResource(l.Kind(), l.ID(), p.followAttached(ctx, l)))
		}
	}
	// Namesakes are looked for once, and only if a leftover depends on them.
	hasNamesake := sync.OnceValues(func() (bool, error) { return p.hasNamesake(ctx) })
	for _, l := range free {
		failures = append(failures, withResource(l.Kind(), l.ID(), p.removeLeftover(ctx, l, hasNamesake)))
	}
	for _, id := range slices.Sorted(maps.Keys(p.bootVolumes)) {
		forget := func() { delete(p.bootVolumes, id) }
		progress, err := p.removeBootVolume(id, engine.DeleteOptions[*Volume]{Began: p.began}, forget)(ctx)
		p.progress.Deletions = append(p.progress.Deletions, progress.Deletions...)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func (p *teardownPass) removeLeftover(ctx context.Context, l leftover, hasNamesake func() (bool, error)) error {
	if !p.parts[l.ID()] {
		isSpared, err := hasNamesake()
		if isSpared || err != nil {
			return err
		}
	}
	return p.advance(ctx, l.Deletion)
}

// followAttached keeps the teardown waiting for an attached leftover, unless another server has it.
func (p *teardownPass) followAttached(ctx context.Context, l leftover) error {
	if p.tracked[l.holder] == serverGone || l.holder == p.ServerID {
		p.parts[l.ID()] = true
	} else {
		exists, err := p.trackHolder(ctx, l.holder)
		if exists || err != nil {
			return err
		}
	}
	p.progress.NeedsAnotherPass = true
	return l.AwaitRelease(ctx, errAttached(l.Kind(), l.ID(), l.holder+", which is no server or is gone"))
}

// trackHolder makes the next pass read a server of the machine's by ID, though no list shows it.
func (p *teardownPass) trackHolder(ctx context.Context, id string) (exists bool, _ error) {
	holder, verdict, err := p.owner().judgeHolder(ctx, p.search, id)
	if holder == nil || err != nil {
		return false, err
	}
	if p.track(holder, verdict) == owned {
		p.progress.NeedsAnotherPass = true
	}
	return true, nil
}

// hasNamesake reports whether another server has the Identity or the Name, or may be about to.
func (p *teardownPass) hasNamesake(ctx context.Context) (bool, error) {
	for _, state := range p.tracked {
		if state != serverGone {
			return true, nil
		}
	}
	others, err := p.findServersBy(ctx, engine.Query{Labels: p.Identity})
	if err == nil && p.Name != "" {
		var named []*Server
		named, err = p.findServersBy(ctx, engine.Query{Name: p.Name})
		others = append(others, named...)
	}
	if err != nil {
		return false, err
	}
	isOther := func(s *Server) bool { return p.tracked[s.ID] != serverGone && s.ID != p.ServerID }
	return p.sawPending || slices.ContainsFunc(others, isOther), nil
}

func (p *teardownPass) leftoverNICs(ctx context.Context) (found []leftover, err error) {
	if p.NetworkID == "" || len(p.Identity) == 0 {
		return nil, nil
	}
	list := p.nics.ListShared
	if p.Migrated {
		list = func(ctx context.Context, byIdentity engine.Query) ([]*NIC, error) {
			return p.nics.ListShared(ctx, engine.Query{Parent: p.NetworkID, Name: p.Name, OrLabels: byIdentity.Labels})
		}
	}
	nics, isPending, err := p.nics.FindWith(ctx, engine.Query{Labels: p.Identity, Parent: p.NetworkID}, list)
	p.sawPending = p.sawPending || isPending
	for _, nic := range nics {
		matches := p.owner().matchesByLabels(nic.summary()) || p.owner().matchesByName(nic.summary())
		if matches && !nic.belongsToNetwork() {
			found = append(found, newLeftover(p, p.nics, nic, nic.ServerID))
		}
	}
	return found, p.networks.IgnoreNotFound(err)
}

func (p *teardownPass) leftoverVolumes(ctx context.Context) (found []leftover, err error) {
	if !p.Migrated {
		return nil, nil
	}
	volumes, err := p.volumes.ListShared(ctx, engine.Query{Name: p.Name})
	for _, volume := range volumes {
		if p.owner().matchesByName(volume.summary()) {
			delete(p.bootVolumes, volume.ID) // Its name finds it.
			found = append(found, newLeftover(p, p.volumes, volume, volume.ServerID))
		}
	}
	return found, err
}
