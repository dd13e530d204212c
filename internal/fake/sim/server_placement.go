package sim

// A hostPool is the hosts of a zone for one machine type, or for any if that is empty.
type hostPool struct{ zone, machineType string }

func (s *server) hostPools() []hostPool {
	return []hostPool{{zone: s.zone}, {zone: s.zone, machineType: s.machineType}}
}

func (c *Cloud) resetCapacity() {
	c.capacity = map[hostPool]int{}
	c.placed = map[hostPool]int{}
	for zone, servers := range c.opts.ZoneCapacity {
		c.capacity[hostPool{zone: zone}] = servers
	}
	for zone, byType := range c.opts.MachineTypeCapacity {
		for machineType, servers := range byType {
			c.capacity[hostPool{zone, machineType}] = servers
		}
	}
}

// SetCapacity limits the servers of a machine type in a zone, or all its servers if the
// type is empty. A negative count removes the limit.
func (c *Cloud) SetCapacity(zone, machineType string, servers int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.capacity[hostPool{zone, machineType}] = servers
}

func (c *Cloud) hasRoom(pool hostPool) bool {
	limit, isLimited := c.capacity[pool]
	return c.direct || !isLimited || limit < 0 || c.placed[pool] < limit
}

// place finds a host for a server that has none. It leaves s.placed false if there
// is no room, or the server's affinity group rules the zone out.
func (p *Project) place(s *server) {
	if s.placed || !p.affinityAllows(s) {
		return
	}
	for _, pool := range s.hostPools() {
		if !p.cloud.hasRoom(pool) {
			return
		}
	}
	s.placed = true
	p.cloud.countPlaced(s, 1)
}

// unplace frees a server's host, if it has one.
func (p *Project) unplace(s *server) {
	if s.placed {
		p.cloud.countPlaced(s, -1)
		s.placed = false
	}
}

func (c *Cloud) countPlaced(s *server, sign int) {
	if !s.placed {
		return
	}
	for _, pool := range s.hostPools() {
		c.placed[pool] += sign
	}
}
