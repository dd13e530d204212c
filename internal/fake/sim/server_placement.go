package sim

// place finds a host for a server that has none. It leaves s.placed false if the
// zone is full or the server's affinity group rules the zone out.
func (p *Project) place(s *server) {
	if !s.placed && p.cloud.hasCapacity(s.zone) && p.affinityAllows(s) {
		s.placed = true
		p.cloud.zoneUse[s.zone]++
	}
}

// unplace frees a server's host, if it has one.
func (p *Project) unplace(s *server) {
	if s.placed {
		s.placed = false
		p.cloud.zoneUse[s.zone]--
	}
}
