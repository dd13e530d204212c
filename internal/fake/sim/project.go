package sim

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"

	"github.com/google/uuid"
)

// Project holds the resources of one project in one region.
//
// Call its other methods only from within [Project.Direct]. Their arguments and
// results may share maps and slices with the model.
type Project struct {
	ID, Region string

	cloud   *Cloud
	lastSeq uint64
	// chosenID is set by UseID.
	chosenID string

	servers   table[*server]
	networks  table[*network]
	nics      table[*nic]
	volumes   table[*volume]
	groups    table[*group]
	publicIPs table[*publicIP]
	balancers table[*balancer]

	credentials table[*credentials]
	snapshots   table[*snapshot]
	backups     table[*backup]
	// copyIDs holds the ID of every snapshot and backup that was made, deleted ones too.
	copyIDs map[string]bool

	limits, usage map[Quota]int

	affinityGroups        table[*affinityGroup]
	deletedAffinityGroups map[string]bool
	// requests holds the latest IaaS writes, oldest first.
	requests []*trackedRequest

	writeHooks registry[func(Write)]
}

func (p *Project) reset() {
	for _, k := range kinds {
		if k.scope == InProject {
			k.clear(p)
		}
	}
	p.copyIDs = map[string]bool{}
	p.limits = map[Quota]int{}
	p.usage = map[Quota]int{}
	maps.Copy(p.limits, p.cloud.opts.Quotas)
	p.deletedAffinityGroups = map[string]bool{}
	p.requests = nil
}

// Direct runs f with the cloud's mutex held, bypassing the API: nothing is
// recorded, takes time or lags, and no fault, quota, capacity or catalogue
// applies. Validation and cascading deletes still apply.
func (p *Project) Direct(f func()) {
	c := p.cloud
	c.lock()
	defer c.mu.Unlock()
	c.direct = true
	defer func() {
		c.direct = false
		p.chosenID = ""
	}()
	f()
}

// newResource returns the common fields of a new resource that lists show
// immediately.
func (p *Project) newResource(name string, labels Labels) resource {
	p.lastSeq++
	now := p.cloud.now
	return resource{id: p.cloud.newID(), seq: p.lastSeq, name: name, labels: labels, created: now, updated: now}
}

// newRequestedResource is like newResource, for a resource that a caller asked
// for. Lists leave it out until ListLag has passed.
func (p *Project) newRequestedResource(name string, labels Labels) resource {
	r := p.newResource(name, labels)
	r.id = cmp.Or(p.chosenID, r.id)
	r.listedAt = r.created.Add(p.cloud.effectiveDuration(p.cloud.opts.ListLag))
	return r
}

// UseID sets the ID of the one resource that the current call of Direct goes on
// to create. If id is empty, an ID is generated as usual.
func (p *Project) UseID(id string) error {
	if p.copyIDs[id] || slices.ContainsFunc(kinds, func(k kind) bool { return k.scope == InProject && k.has(p, id) }) {
		return conflict("ID %s is taken", id)
	}
	p.chosenID = id
	return checkUUID("ID", id)
}

func (c *Cloud) newID() string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], c.idRand.Uint64())
	binary.BigEndian.PutUint64(id[8:], c.idRand.Uint64())
	id[6] = id[6]&0x0f | 0x40 // version 4
	id[8] = id[8]&0x3f | 0x80 // RFC 9562 variant
	return id.String()
}

func zonesOf(region string) []string {
	return []string{region + "-1", region + "-2", region + "-3", metroZone(region)}
}

func metroZone(region string) string { return region + "-m" }

func (p *Project) checkZone(zone string) error {
	if !slices.Contains(zonesOf(p.Region), zone) {
		return invalid("availability zone %q does not exist in region %s", zone, p.Region)
	}
	return nil
}
