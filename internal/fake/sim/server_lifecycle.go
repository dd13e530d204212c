package sim

import (
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// The error messages of a failed server.
const (
	noValidHost  = "No valid host was found. There are not enough hosts available."
	deleteFailed = "The server could not be deleted."
)

// boot schedules a new server's transition to ACTIVE or ERROR.
func (p *Project) boot(s *server) {
	c := p.cloud
	total := c.opts.BootTime
	spread := c.effectiveDuration(c.opts.BootSpread)
	if spread > 0 {
		total += time.Duration(c.bootRand.Int64N(int64(spread)))
	}
	s.nicsNamedAt = c.now.Add(total * 2 / 5)
	if !s.placed {
		c.scheduleStep(&s.resource, cmp.Or(c.opts.NoCapacityTime, total), func() { s.fail(noValidHost) })
		return
	}
	// NICs have been observed to appear 60 s into a 75 s boot.
	running := total / 5
	c.scheduleStep(&s.resource, total-running, func() {
		if err := p.setUpNICs(s); err != nil {
			s.fail("Failed to allocate the network(s): " + err.Error())
			return
		}
		c.scheduleStep(&s.resource, running, func() {
			s.status = statusActive
			s.launched = c.now
		})
	})
}

func (s *server) fail(message string) {
	s.status = statusError
	s.failure = message
	s.clearPending()
}

func (s *server) clearPending() {
	if s.pendingNetwork != nil {
		s.pendingNetwork.users--
	}
	s.pendingNetwork = nil
	s.pendingGroups = nil
	s.contestedNICs = nil
}

// setUpNICs creates the server's NIC if it needs one, and applies its initial
// security groups.
func (p *Project) setUpNICs(s *server) error {
	for _, n := range s.contestedNICs {
		if n.server != nil || !p.nics.has(n.id) {
			return conflict("port %s is still in use, or is gone", n.id)
		}
	}
	for _, n := range s.contestedNICs {
		n.attach(s)
	}
	if s.pendingNetwork != nil {
		n, err := p.addNIC(p.newResource("", nil), s.pendingNetwork, netip.Addr{}, netip.Addr{})
		if err != nil {
			return err
		}
		n.internal = s.internal
		n.deleteWithServer = true
		n.attach(s)
	}
	for _, n := range s.nics {
		if !n.deleteWithServer && !p.cloud.opts.Assume.ApplyGroupsToGivenNICs {
			continue
		}
		for _, g := range s.pendingGroups {
			if p.groups.has(g.id) {
				n.groups = with(n.groups, g)
			}
		}
	}
	s.nicsReady = true
	s.clearPending()
	return nil
}

func (p *Project) deleteServer(id string) error { return p.startServerDelete(id, p.finishServerDelete) }

// startServerDelete makes a server DELETING, and calls end after DeleteTime.
func (p *Project) startServerDelete(id string, end func(*server)) error {
	s, err := p.liveServer(id)
	if err != nil {
		return err
	}
	if p.cloud.beginDelete(&s.resource) {
		s.status = statusDeleting
		p.cloud.scheduleStep(&s.resource, p.cloud.opts.DeleteTime, func() { end(s) })
	}
	return nil
}

// finishServerDelete completes a server's deletion.
func (p *Project) finishServerDelete(s *server) {
	c := p.cloud
	s.status = statusDeleted
	s.clearPending()
	p.addComputeUsage(s, -1)
	p.unplace(s)
	c.schedule(c.opts.ReleaseLag, func() { p.releaseAttachments(s) })
	c.schedule(c.opts.DeletedLag, func() { p.servers.remove(s) })
}

// releaseAttachments detaches a deleted server's NICs and volumes, and deletes
// those that are marked for deletion with it.
func (p *Project) releaseAttachments(s *server) {
	for _, n := range slices.Clone(s.nics) {
		if n.deleteWithServer {
			p.removeNIC(n)
		} else {
			n.detach()
		}
	}
	p.releaseVolumes(s)
}
