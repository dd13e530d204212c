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
// Call its other methods only from within [Project.Direct]. What they return
// may share maps and slices with the model, and so may what they are given.
type Project struct {
	ID, Region string

	cloud *Cloud
	made  uint64
	// chosenID is set by UseID.
	chosenID string

	servers   table[*server]
	networks  table[*network]
	nics      table[*nic]
	volumes   table[*volume]
	groups    table[*group]
	publicIPs table[*publicIP]
	balancers table[*balancer]

	limits, usage map[Quota]int
}

func (p *Project) reset() {
	p.servers = newTable[*server]("server")
	p.networks = newTable[*network]("network")
	p.nics = newTable[*nic]("nic")
	p.volumes = newTable[*volume]("volume")
	p.groups = newTable[*group]("security group")
	p.publicIPs = newTable[*publicIP]("public ip")
	p.balancers = newTable[*balancer]("load balancer")
	p.limits, p.usage = map[Quota]int{}, map[Quota]int{}
	maps.Copy(p.limits, p.cloud.cfg.Quotas)
}

// Direct runs f with the cloud to itself and outside the API: nothing is
// recorded, takes time or lags, and no fault, quota, capacity or catalogue
// applies. Validation and cascades do.
func (p *Project) Direct(f func()) {
	c := p.cloud
	c.lock()
	defer c.mu.Unlock()
	c.direct = true
	defer func() { c.direct, p.chosenID = false, "" }()
	f()
}

// newResource starts a resource that lists show at once.
func (p *Project) newResource(name string, labels Labels) resource {
	p.made++
	now := p.cloud.now
	return resource{id: p.cloud.newID(), seq: p.made, name: name, labels: labels, created: now, updated: now}
}

// newRequested starts a resource that a caller asked for, which lists may miss
// for a while.
func (p *Project) newRequested(name string, labels Labels) resource {
	r := p.newResource(name, labels)
	r.id = cmp.Or(p.chosenID, r.id)
	r.listed = r.created.Add(p.cloud.span(p.cloud.cfg.ListLag))
	return r
}

// UseID gives this ID, unless it is empty, to the one resource that the present
// call of Direct goes on to create.
func (p *Project) UseID(id string) error {
	if p.servers.has(id) || p.networks.has(id) || p.nics.has(id) || p.volumes.has(id) || p.groups.has(id) || p.publicIPs.has(id) {
		return conflict("ID %s is taken", id)
	}
	p.chosenID = id
	return checkUUID("ID", id)
}

func (c *Cloud) newID() string {
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:8], c.ids.Uint64())
	binary.BigEndian.PutUint64(id[8:], c.ids.Uint64())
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
