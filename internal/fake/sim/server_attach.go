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
	return mapSlice(p.shuffledNICs(s), viewNIC), nil
}

func (p *Project) attachNIC(serverID, nicID string) error {
	s, serverErr := p.liveServer(serverID)
	n, err := p.nics.get(nicID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	if !s.nicsReady || s.deleting {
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
	if !slices.Contains(s.visibleNICs(), n) {
		return newAPIError(http.StatusNotFound, "nic %s is not attached to server %s", n.id, s.id)
	}
	n.detach()
	return nil
}

// errNoPorts returns the error for a server without NICs. It is a 404 although
// the server exists.
func errNoPorts(s *server) error {
	return newAPIError(http.StatusNotFound, "instance_id %s could not be found as device id on any ports", s.id)
}

func (p *Project) addGroupToServer(serverID, groupID string) error {
	s, serverErr := p.liveServer(serverID)
	g, err := p.groups.get(groupID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	nics := s.visibleNICs()
	if len(nics) == 0 {
		return errNoPorts(s)
	}
	isDuplicate := slices.ContainsFunc(nics, g.appliesTo)
	for _, n := range nics {
		if g.appliesTo(n) && p.cloud.opts.Assume.DuplicateGroupStopsAttach {
			break
		}
		n.groups = with(n.groups, g)
	}
	if !isDuplicate {
		return nil
	}
	status := http.StatusBadRequest
	if p.cloud.opts.Assume.DuplicateGroupConflicts {
		status = http.StatusConflict
	}
	return newAPIError(status, "Invalid input for security_groups. Reason: Duplicate items in the list: '%s'.", g.id)
}

func (p *Project) removeGroupFromServer(serverID, groupID string) error {
	s, serverErr := p.liveServer(serverID)
	g, err := p.groups.get(groupID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	if !slices.ContainsFunc(s.visibleNICs(), g.appliesTo) {
		return newAPIError(http.StatusNotFound, "security group %s is not associated with server %s", g.id, s.id)
	}
	for _, n := range s.visibleNICs() {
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
	nics := s.visibleNICs()
	switch {
	case len(nics) == 0:
		return errNoPorts(s)
	case slices.Contains(nics, ip.nic):
		return nil
	case ip.nic != nil:
		return conflict("public ip %s is in use by nic %s", ip.id, ip.nic.id)
	}
	if err := checkBindable(nics[0]); err != nil {
		return err
	}
	ip.bind(nics[0])
	return nil
}

func (p *Project) removePublicIPFromServer(serverID, ipID string) error {
	s, serverErr := p.liveServer(serverID)
	ip, err := p.publicIPs.get(ipID)
	if err := cmp.Or(serverErr, err); err != nil {
		return err
	}
	if !slices.Contains(s.visibleNICs(), ip.nic) {
		return newAPIError(http.StatusNotFound, "public ip %s is not associated with server %s", ip.id, s.id)
	}
	ip.unbind()
	return nil
}
