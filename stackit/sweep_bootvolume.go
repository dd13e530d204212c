package stackit

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/labels"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
)

// A bootVolumeLog holds the boot volumes that were to go with the servers of sweeps. No list
// could find them once their servers are gone. The zero value is ready.
type bootVolumeLog struct {
	mu sync.Mutex
	// bySweep holds the ID of each volume's server, by the volume's ID.
	bySweep ledger.Records[ledger.Key, map[string]string]
}

func (l *bootVolumeLog) add(sweep ledger.Key, volumeID, serverID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	servers, ok := l.bySweep.Get(sweep)
	if !ok {
		servers = map[string]string{}
		l.bySweep.Set(sweep, servers)
	}
	servers[volumeID] = serverID
}

func (l *bootVolumeLog) remove(sweep ledger.Key, volumeID string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	servers, _ := l.bySweep.Get(sweep)
	delete(servers, volumeID)
}

func (l *bootVolumeLog) serversByVolume(sweep ledger.Key) map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	servers, _ := l.bySweep.Get(sweep)
	return maps.Clone(servers)
}

// A sweepKey is a sweep's labels.
type sweepKey string

func (p *sweepPlanner) key() ledger.Key {
	return ledger.KeyOf(p.volumes.Scope, sweepKey(labels.String(p.spec.Labels)))
}

// findLeftBootVolumes adds what the servers of earlier sweeps have left to the candidates, so
// that the plan shows it and can spare it.
func (p *sweepPlanner) findLeftBootVolumes(ctx context.Context) error {
	if !p.spec.covers(KindServer) {
		return nil
	}
	servers := p.shared.bootVolumes.serversByVolume(p.key())
	for _, id := range slices.Sorted(maps.Keys(servers)) {
		if p.graph.byID[servers[id]] != nil || p.graph.byID[id] != nil {
			continue
		}
		if err := p.addLeftBootVolume(ctx, id, servers[id]); err != nil {
			return fmt.Errorf("%s: %w", describe(kind.Volume, id), err)
		}
	}
	return nil
}

func (p *sweepPlanner) addLeftBootVolume(ctx context.Context, id, serverID string) error {
	volume, isLeft, err := p.readBootVolume(ctx, id)
	switch {
	case err != nil:
		return err
	case !isLeft && volume != nil && volume.ServerID == serverID:
		return nil // Its server is only missing from the list.
	case !isLeft:
		p.shared.bootVolumes.remove(p.key(), id)
		return nil
	case volume.ServerID != serverID:
		// The volume of a deallocated server names none.
		isGone, err := p.isServerGone(ctx, serverID)
		if err != nil || !isGone {
			return err
		}
	}
	c := &sweepCandidate{
		resource:         volume,
		SweepItem:        SweepItem{Kind: KindVolume, ID: id, Name: volume.Name},
		scope:            p.volumes.Scope,
		claimant:         claimantOf(p.volumes, volume),
		isLeftBootVolume: true,
	}
	p.candidates = append(p.candidates, c)
	p.graph.add(c)
	return nil
}

// bootVolumeOf returns the ID of the boot volume that is to go with a candidate, or "". One that is
// a candidate itself does not count, since the plan decides about it.
func (p *sweepPlanner) bootVolumeOf(c *sweepCandidate) string {
	server, isServer := c.resource.(*Server)
	if !isServer || c.Reason != "" || !server.hasDisposableVolume() || p.graph.byID[server.BootVolumeID] != nil {
		return ""
	}
	return server.BootVolumeID
}

func (p *sweepPlanner) rememberBootVolumes() {
	key := p.key()
	for _, c := range p.candidates {
		id := p.bootVolumeOf(c)
		if id != "" {
			p.shared.bootVolumes.add(key, id, c.ID)
		}
	}
}

// removeBootVolumes removes those in the plan, and those of the servers that this call has seen go.
func (p *sweepPlanner) removeBootVolumes(ctx context.Context, drive engine.Driver) (done bool, err error) {
	options := engine.DeleteOptions[*Volume]{
		Began: p.began,
		Confirm: func(_ context.Context, now *Volume) error {
			if p.keep.has(now.ID, now.Name) {
				return errChangedSinceFound(onKeepList)
			}
			return nil
		},
	}
	var passes []engine.Pass
	for _, c := range p.candidates {
		var id string
		switch {
		case c.isLeftBootVolume && c.Reason == "":
			id = c.ID
		case c.deletion != nil && c.deletion.IsGone():
			id = p.bootVolumeOf(c)
		}
		if id != "" {
			forget := func() { p.shared.bootVolumes.remove(p.key(), id) }
			passes = append(passes, p.removeBootVolume(id, options, forget))
		}
	}
	return driveAll(ctx, drive, passes)
}
