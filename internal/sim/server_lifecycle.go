package sim

import (
	"net/netip"
	"slices"
	"time"
)

const noValidHost = "No valid host was found. There are not enough hosts available."

// boot schedules a new server's way to ACTIVE or ERROR.
func (p *Project) boot(s *server) {
	c := p.cloud
	total := c.cfg.BootTime
	if spread := c.span(c.cfg.BootSpread); spread > 0 {
		total += time.Duration(c.boots.Int64N(int64(spread)))
	}
	if !s.placed {
		c.step(&s.resource, total, func() { s.fail(noValidHost) })
		return
	}
	// Ports have been seen to take 60 s of a 75 s boot.
	running := total / 5
	c.step(&s.resource, total-running, func() {
		if err := p.plug(s); err != nil {
			s.fail("Failed to allocate the network: " + err.Error())
			return
		}
		c.step(&s.resource, running, func() { s.status, s.launched = statusActive, c.now })
	})
}

func (s *server) fail(message string) {
	s.status, s.failure = statusError, message
	s.stopAwaiting()
}

func (s *server) stopAwaiting() {
	if s.awaited != nil {
		s.awaited.users--
	}
	s.awaited, s.groups = nil, nil
}

// plug gives a server its ports.
func (p *Project) plug(s *server) error {
	if s.awaited != nil {
		n, err := p.addNIC(p.newResource("", nil), s.awaited, netip.Addr{}, netip.Addr{})
		if err != nil {
			return err
		}
		n.internal, n.diesWithServer = s.internal, true
		n.attach(s)
	}
	for _, n := range s.nics {
		if !n.diesWithServer && !p.cloud.cfg.ApplyGroupsToGivenNICs {
			continue
		}
		for _, g := range s.groups {
			if p.groups.has(g.id) {
				n.groups = with(n.groups, g)
			}
		}
	}
	s.plugged = true
	s.stopAwaiting()
	return nil
}

func (p *Project) deleteServer(id string) error {
	s, err := p.liveServer(id)
	if err != nil {
		return err
	}
	if p.cloud.beginDelete(&s.resource) {
		s.status = statusDeleting
		p.cloud.step(&s.resource, p.cloud.cfg.DeleteTime, func() { p.endServer(s) })
	}
	return nil
}

// endServer completes a server's deletion.
func (p *Project) endServer(s *server) {
	c := p.cloud
	s.status = statusDeleted
	s.stopAwaiting()
	p.chargeCompute(s, -1)
	if s.placed {
		c.zoneUse[s.zone]--
	}
	c.in(c.cfg.ReleaseLag, func() { p.release(s) })
	c.in(c.cfg.DeletedLag, func() { p.servers.remove(s) })
}

// release lets go of a deleted server's NICs and volumes, and deletes those
// that die with it.
func (p *Project) release(s *server) {
	for _, n := range slices.Clone(s.nics) {
		if n.diesWithServer {
			p.removeNIC(n)
		} else {
			n.detach()
		}
	}
	for _, v := range s.volumes {
		v.server = nil
	}
	if s.deleteBootDisk {
		p.removeVolume(s.volumes[0])
	}
}
