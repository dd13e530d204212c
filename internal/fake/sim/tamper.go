package sim

import (
	"cmp"
	"errors"
	"fmt"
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

// SetNetworkStatus puts a network into a state and cancels its creation or deletion.
func (p *Project) SetNetworkStatus(id, status string) error {
	n, err := p.networks.get(id)
	if err != nil {
		return err
	}
	n.cancelSteps()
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

// Remove deletes the resource of any kind that has this ID, the load balancer or
// key pair that has this name, or the credentials that have this reference.
func (p *Project) Remove(id string) error {
	switch {
	case p.servers.has(id):
		return p.deleteServer(id)
	case p.affinityGroups.has(id):
		return p.deleteAffinityGroup(id)
	case p.networks.has(id):
		return p.deleteNetwork(id)
	case p.nics.has(id):
		return p.deleteNIC(p.nics.byID[id].network.id, id)
	case p.volumes.has(id):
		return p.deleteVolume(id, true)
	case p.snapshots.has(id):
		return p.deleteSnapshot(id)
	case p.backups.has(id):
		return p.deleteBackup(id, true)
	case p.groups.has(id):
		return p.deleteGroup(id)
	case p.publicIPs.has(id):
		return p.deletePublicIP(id)
	case p.balancers.has(id):
		return p.deleteBalancer(id)
	case p.credentials.has(id):
		return p.deleteCredentials(id)
	case p.cloud.keyPairs.has(id):
		return p.cloud.deleteKeyPair(id)
	}
	for groupID := range p.groups.byID {
		if p.deleteRule(groupID, id) == nil {
			return nil
		}
	}
	return fmt.Errorf("project %s in %s holds no such resource", p.ID, p.Region)
}
