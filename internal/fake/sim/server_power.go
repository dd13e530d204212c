package sim

import (
	"cmp"
	"net/http"
	"slices"
	"time"
)

// A stop or a deallocation takes DeleteTime. A start, a reboot or a resize takes BootTime.
//
// Specified: the states that each action passes through. A deallocated server keeps its NICs and volumes,
// but not its place in the zone.
//
// Relied on: the first read by ID after a resize says RESIZING, even on an instant cloud, because the
// official SDK waits until it has seen that.
//
// Assumed: an action from any other state is 409. A resize shows its machine type and uses the quota at
// once. One to the same type is 400, and one to a type without room 409. A deallocated server keeps its
// quota, and in a full zone its start ends in ERROR.

// The states that a server enters through a power action or a resize.
const (
	statusStopping     = "STOPPING"
	statusInactive     = "INACTIVE"
	statusDeallocating = "DEALLOCATING"
	statusDeallocated  = "DEALLOCATED"
	statusStarting     = "STARTING"
	statusRebooting    = "REBOOTING"
	statusResizing     = "RESIZING"
)

// serverIn looks up a server for an action that needs one of the given states.
func (p *Project) serverIn(id, action string, states ...string) (*server, error) {
	s, err := p.liveServer(id)
	if err == nil && !slices.Contains(states, s.status) {
		return nil, conflict("cannot %s server %s while it is %s", action, id, s.status)
	}
	return s, err
}

// transition puts a server into a transient state, and calls end after d.
func (p *Project) transition(s *server, status string, d time.Duration, end func()) {
	s.status = status
	s.forcedPower.status = ""
	s.updated = p.cloud.now
	s.resizeUnread = false
	p.cloud.scheduleStep(&s.resource, d, end)
}

func (p *Project) stopServer(id string) error {
	s, err := p.serverIn(id, "stop", statusActive)
	if err != nil {
		return err
	}
	p.transition(s, statusStopping, p.cloud.opts.DeleteTime, func() { s.status = statusInactive })
	return nil
}

// deallocateServer stops a server and gives up its place in the zone. It keeps
// its NICs, volumes and share of the quotas.
func (p *Project) deallocateServer(id string) error {
	s, err := p.serverIn(id, "deallocate", statusActive, statusInactive)
	if err != nil {
		return err
	}
	p.transition(s, statusDeallocating, p.cloud.opts.DeleteTime, func() {
		s.status = statusDeallocated
		p.unplace(s)
	})
	return nil
}

func (p *Project) startServer(id string) error {
	s, err := p.serverIn(id, "start", statusInactive, statusDeallocated)
	if err != nil {
		return err
	}
	p.place(s)
	p.transition(s, statusStarting, p.cloud.opts.BootTime, func() {
		if s.placed {
			p.resume(s)
		} else {
			s.fail(noValidHost)
		}
	})
	return nil
}

// resume makes a server ACTIVE. One that a test stopped during its boot has yet to
// get its NICs.
func (p *Project) resume(s *server) {
	if !s.nicsReady {
		if err := p.setUpNICs(s); err != nil {
			s.fail(err.Error())
			return
		}
		s.launched = p.cloud.now
	}
	s.status = statusActive
}

// rebootServer restarts a server. Only a hard reboot, which cycles the power,
// can restart one that is stopped.
func (p *Project) rebootServer(id, action string) error {
	states := []string{statusActive}
	switch action {
	case "", "soft":
	case "hard":
		states = append(states, statusInactive)
	default:
		return invalid("action must be soft or hard")
	}
	s, err := p.serverIn(id, "reboot", states...)
	if err != nil {
		return err
	}
	p.transition(s, statusRebooting, p.cloud.opts.BootTime, func() { p.resume(s) })
	return nil
}

type serverResize struct {
	MachineType string `json:"machineType"`
}

// resizeServer changes the machine type, and then returns the server to the
// state that it was in.
func (p *Project) resizeServer(id string, req serverResize) error {
	c := p.cloud
	s, err := p.serverIn(id, "resize", statusActive, statusInactive)
	if err := cmp.Or(checkName("machineType", &req.MachineType), err, p.checkMachineType(req.MachineType)); err != nil {
		return err
	}
	if req.MachineType == s.machineType {
		return invalid("server %s already has machine type %s", id, s.machineType)
	}
	size := c.sizeOf(req.MachineType)
	more := quotaDemand{QuotaVCPU: size.VCPUs - s.size.VCPUs, QuotaRAM: size.RAMMiB - s.size.RAMMiB}
	if err := p.checkQuota(http.StatusForbidden, more); err != nil {
		return err
	}
	if !c.hasRoom(hostPool{s.zone, req.MachineType}) {
		return conflict(noValidHost)
	}
	// Quota and room are taken at once, so that two resizes cannot both have the last of them.
	p.addComputeUsage(s, -1)
	c.countPlaced(s, -1)
	s.machineType = req.MachineType
	s.size = size
	p.addComputeUsage(s, 1)
	c.countPlaced(s, 1)

	before := s.status
	p.transition(s, statusResizing, c.opts.BootTime, func() { s.status = before })
	s.resizeUnread = true
	return nil
}

// showResizeOnce makes the first read after a resize say RESIZING, even if the
// resize is over. The official SDK waits until it has seen that state, and on an
// instant cloud it would wait for ever.
func (s *server) showResizeOnce(v *Server) {
	if s.resizeUnread && (s.status == statusActive || s.status == statusInactive) {
		v.Status = statusResizing
		v.PowerStatus = powerStatus[statusResizing]
	}
	s.resizeUnread = false
}
