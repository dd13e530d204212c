package sim

import (
	"cmp"
	"net/http"
	"slices"
)

func (p *Project) listServerNICs(id string) ([]NIC, error) {
	s, err := p.liveServer(id)
	if err != nil {
		return nil, err
	}
	return each(p.shuffledPorts(s), viewNIC), nil
}

func (p *Project) attachNIC(serverID, nicID string) error {
	s, serverErr := p.liveServer(serverID)
	n, err := p.nics.get(nicID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	if !s.plugged || s.deleting {
		return conflict("cannot attach a nic while server %s is %s", s.id, s.status)
	}
	if err := n.checkAttachable(); err != nil {
		return err
	}
	n.attach(s)
	return nil
}

func (p *Project) detachNIC(serverID, nicID string) error {
	s, serverErr := p.liveServer(serverID)
	n, err := p.nics.get(nicID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	if !slices.Contains(s.ports(), n) {
		return refuse(http.StatusNotFound, "nic %s is not attached to server %s", n.id, s.id)
	}
	n.detach()
	return nil
}

// errNoPorts is a 404 although the server exists.
func errNoPorts(s *server) error {
	return refuse(http.StatusNotFound, "instance_id %s could not be found as device id on any ports", s.id)
}

func (p *Project) addGroupToServer(serverID, groupID string) error {
	s, serverErr := p.liveServer(serverID)
	g, err := p.groups.get(groupID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	ports := s.ports()
	if len(ports) == 0 {
		return errNoPorts(s)
	}
	if !slices.ContainsFunc(ports, func(n *nic) bool { return !g.covers(n) }) {
		status := http.StatusBadRequest
		if p.cloud.cfg.DuplicateGroupConflicts {
			status = http.StatusConflict
		}
		return refuse(status, "Invalid input for security_groups. Reason: Duplicate items in the list: '%s'.", g.id)
	}
	for _, n := range ports {
		n.groups = with(n.groups, g)
	}
	return nil
}

func (p *Project) removeGroupFromServer(serverID, groupID string) error {
	s, serverErr := p.liveServer(serverID)
	g, err := p.groups.get(groupID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.ports(), g.covers) {
		return refuse(http.StatusNotFound, "security group %s is not associated with server %s", g.id, s.id)
	}
	for _, n := range s.ports() {
		n.groups = without(n.groups, g)
	}
	return nil
}

func (p *Project) addPublicIPToServer(serverID, ipID string) error {
	s, serverErr := p.liveServer(serverID)
	ip, err := p.publicIPs.get(ipID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	ports := s.ports()
	switch {
	case len(ports) == 0:
		return errNoPorts(s)
	case slices.Contains(ports, ip.nic):
		return nil
	case ip.nic != nil:
		return conflict("public ip %s is in use by nic %s", ip.id, ip.nic.id)
	}
	if err := checkBindable(ports[0]); err != nil {
		return err
	}
	ip.bind(ports[0])
	return nil
}

func (p *Project) removePublicIPFromServer(serverID, ipID string) error {
	s, serverErr := p.liveServer(serverID)
	ip, err := p.publicIPs.get(ipID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	if !slices.Contains(s.ports(), ip.nic) {
		return refuse(http.StatusNotFound, "public ip %s is not associated with server %s", ip.id, s.id)
	}
	ip.unbind()
	return nil
}
