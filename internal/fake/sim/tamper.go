package sim

import (
	"cmp"
	"errors"
	"time"
)

var errSetDeleted = errors.New("DELETED cannot be set: remove the resource instead")

// SetServerStatus puts a server into a state and cancels its boot or deletion.
// A booting server that is set to ACTIVE gets its NICs.
func (p *Project) SetServerStatus(id, status, message string) error {
	s, err := p.liveServer(id)
	if err != nil {
		return err
	}
	switch status {
	case statusDeleted:
		return errSetDeleted
	case statusActive:
		if err := p.setUpNICs(s); err != nil {
			return err
		}
		if s.launched.IsZero() {
			s.launched = p.cloud.now
		}
	}
	s.cancelSteps()
	s.resizeUnread = false
	s.status = status
	s.forcedPower.status = ""
	s.failure = message
	s.updated = p.cloud.now
	return nil
}

// SetServerPowerStatus gives a server a power status for as long as it keeps its status.
func (p *Project) SetServerPowerStatus(id, power string) error {
	s, err := p.liveServer(id)
	if err != nil {
		return err
	}
	s.forcedPower.power = power
	s.forcedPower.status = s.status
	s.updated = p.cloud.now
	return nil
}

// SetNetworkStatus puts a network into a state and cancels its creation, update or deletion.
func (p *Project) SetNetworkStatus(id, status string) error {
	n, err := p.networks.get(id)
	if err != nil {
		return err
	}
	n.cancelSteps()
	n.updatingUntil = time.Time{}
	n.status = status
	return nil
}

// SetVolumeStatus puts a volume into a state and cancels its creation or deletion.
func (p *Project) SetVolumeStatus(id, status string) error {
	v, err := p.liveVolume(id)
	if err != nil {
		return err
	}
	if status == statusDeleted {
		return errSetDeleted
	}
	v.cancelSteps()
	v.status = status
	return nil
}

// SetBalancerStatus holds a load balancer in a state until the next write to
// it, and cancels its deletion.
func (p *Project) SetBalancerStatus(name, status string, problems []BalancerProblem) error {
	b, err := p.findBalancer(name)
	if err != nil {
		return err
	}
	b.cancelSteps()
	b.forced.status = status
	b.forced.problems = problems
	return nil
}

// ExtendNICs adds security groups, by ID or name, and allowed addresses to each
// NIC of a server.
func (p *Project) ExtendNICs(serverID string, groups, allowed []string) error {
	s, err := p.liveServer(serverID)
	if err := cmp.Or(err, NICRequest{AllowedAddresses: &allowed}.check()); err != nil {
		return err
	}
	for _, n := range s.nics {
		for _, ref := range groups {
			g, err := p.groupByIDOrName(ref)
			if err != nil {
				return err
			}
			n.groups = with(n.groups, g)
		}
		for _, address := range allowed {
			n.allowed = with(n.allowed, address)
		}
	}
	return nil
}
