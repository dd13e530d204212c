package stackit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// A leftover is a NIC or volume that matches a teardown.
type leftover struct {
	kind ResourceKind
	id   string
	// holder is the server that it is attached to, if any.
	holder string
	// failure is set for a volume in an error state.
	failure error
}

// removeLeftovers runs once the servers are gone, and reports whether the
// leftovers are gone too.
func (s *teardownStep) removeLeftovers(ctx context.Context) (done bool, err error) {
	nics, nicErr := s.leftoverNICs(ctx)
	volumes, volumeErr := s.leftoverVolumes(ctx)
	failures := []error{nicErr, volumeErr}

	// Namesakes are looked for once, and only if a leftover depends on them.
	shared := sync.OnceValues(func() (bool, error) { return s.hasNamesake(ctx) })
	done = true
	for _, l := range slices.Concat(nics, volumes) {
		settled, err := s.removeLeftover(ctx, l, shared)
		done, failures = done && settled, append(failures, withResource(l.kind, l.id, err))
	}
	err = errors.Join(failures...)
	return done && err == nil, err
}

// removeLeftover reports whether the leftover is gone, or is not to go.
func (s *teardownStep) removeLeftover(ctx context.Context, l leftover, shared func() (bool, error)) (settled bool, err error) {
	if l.holder != "" {
		return s.heldByAnother(ctx, l)
	}
	if !s.seen[l.id] {
		if spared, err := shared(); spared || err != nil {
			return spared, err
		}
	}
	if l.failure != nil && s.deleted[l.id] {
		// The next call may try again.
		delete(s.deleted, l.id)
		return false, l.failure
	}
	if l.kind == KindNIC {
		err = s.nics.delete(ctx, l.id)
	} else if err = s.volumes.delete(ctx, l.id); err == nil {
		s.deleted[l.id] = true
		_, err = s.volumes.get(ctx, l.id)
		return isGone(s.volumes.book, l.id, err)
	}
	if errors.Is(err, ErrInUse) {
		// It was attached, or not yet released; the next pass sees which.
		return false, nil
	}
	return err == nil, err
}

const unknownHolderPatience = 5 * time.Minute

// heldByAnother tells another server's attachment from one that is yet to be
// released: the cloud can show an attachment for a while after the server is gone.
func (s *teardownStep) heldByAnother(ctx context.Context, l leftover) (bool, error) {
	if s.gone[l.holder] || l.holder == s.ServerID {
		s.seen[l.id] = true
		return false, nil
	}
	holder, err := s.servers.get(ctx, l.holder)
	if errors.Is(err, ErrNotFound) {
		// The holder is a server that is gone, or no server at all.
		s.heldSince[l.id] = cmp.Or(s.heldSince[l.id], time.Now())
		if time.Since(s.heldSince[l.id]) > unknownHolderPatience {
			return false, errAttached(l.kind, l.id, l.holder+", which is no server")
		}
		return false, nil
	}
	if err != nil {
		return false, err
	}
	if s.condemns(holder) {
		// The list did not show it. The next pass reads it by ID.
		s.remember(holder)
		return false, nil
	}
	return true, nil
}

// hasNamesake reports whether another server has the Identity or the Name, or
// may be about to.
func (s *teardownStep) hasNamesake(ctx context.Context) (bool, error) {
	others, uncertain, err := s.servers.find(ctx, query{labels: s.Identity})
	if err == nil && s.Name != "" {
		var all []*Server
		all, err = s.reader.list(ctx, nil, withoutNICs)
		others = append(others, keepNamed(all, s.Name)...)
	}
	if err != nil {
		return false, err
	}
	s.incomplete = s.incomplete || uncertain
	return uncertain || slices.ContainsFunc(others, func(o *Server) bool { return !s.gone[o.ID] && o.ID != s.ServerID }), nil
}

func (s *teardownStep) leftoverNICs(ctx context.Context) (found []leftover, err error) {
	if s.NetworkID == "" || len(s.Identity) == 0 {
		return nil, nil
	}
	nics, uncertain, err := s.nics.findWith(ctx, query{s.Identity, s.NetworkID}, func(ctx context.Context, q query) ([]*NIC, error) {
		if s.Migrated {
			q.labels = nil // One list serves both the Identity and the name.
		}
		return s.nics.list(ctx, q)
	})
	s.incomplete = s.incomplete || uncertain
	for _, nic := range nics {
		if !nic.belongsToNetwork() && (s.identifies(nic.summary()) || s.inherits(nic.summary())) {
			found = append(found, leftover{KindNIC, nic.ID, nic.ServerID, nil})
		}
	}
	return found, ignoreNotFound(err)
}

func (s *teardownStep) leftoverVolumes(ctx context.Context) (found []leftover, err error) {
	if !s.Migrated {
		return nil, nil
	}
	volumes, err := s.volumes.list(ctx, query{})
	for _, volume := range volumes {
		if s.inherits(volume.summary()) {
			found = append(found, leftover{KindVolume, volume.ID, volume.ServerID, volume.failure()})
		}
	}
	return found, err
}
