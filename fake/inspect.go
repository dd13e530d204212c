package fake

import (
	"fmt"
	"slices"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// Servers returns the project's servers, oldest first, including those still
// being deleted. It leaves out the two servers that each load balancer runs on,
// although the API lists them.
func (p *Project) Servers() []*stackit.Server { return snapshot(p, p.sim.Servers, serverOf) }

// Networks returns the project's networks, oldest first.
func (p *Project) Networks() []*stackit.Network { return snapshot(p, p.sim.Networks, networkOf) }

// NICs returns the project's NICs, oldest first. It leaves out gateway and
// metadata NICs and those of load balancers, although the API lists them.
func (p *Project) NICs() []*stackit.NIC { return snapshot(p, p.sim.NICs, nicOf) }

// Volumes returns the project's volumes, oldest first. It includes the boot
// volumes of [Project.Servers], and leaves out those of load balancers.
func (p *Project) Volumes() []*stackit.Volume { return snapshot(p, p.sim.Volumes, volumeOf) }

// SecurityGroups returns the project's security groups and their rules, both
// oldest first. It leaves out the three groups of each load balancer, although
// the API lists them.
func (p *Project) SecurityGroups() []*stackit.SecurityGroup {
	return snapshot(p, p.sim.Groups, groupOf)
}

// PublicIPs returns the project's public IPs, oldest first.
func (p *Project) PublicIPs() []*stackit.PublicIP { return snapshot(p, p.sim.PublicIPs, publicIPOf) }

// LoadBalancers returns the project's load balancers, oldest first. Listeners,
// pools and targets are in the order in which they were written.
func (p *Project) LoadBalancers() []*stackit.LoadBalancer {
	return snapshot(p, p.sim.Balancers, balancerOf)
}

// LoadBalancerCredentials returns the project's credentials, oldest first.
func (p *Project) LoadBalancerCredentials() []*stackit.LoadBalancerCredential {
	return snapshot(p, p.sim.Credentials, credentialOf)
}

// KeyPairs returns the key pairs, oldest first. All projects share them.
func (p *Project) KeyPairs() []*stackit.KeyPair { return snapshot(p, p.sim.KeyPairs, keyPairOf) }

// UserData returns a server's user data, decoded, or an error if the server
// does not exist.
func (p *Project) UserData(serverID string) (data []byte, err error) {
	err = p.runDirect("UserData", serverID, func() error {
		server, err := p.sim.Server(serverID)
		data = slices.Clone(server.UserData)
		return err
	})
	return data, err
}

// SetServerStatus sets a server's status, which it keeps until it is set again
// or the server is deleted. Any status except DELETED is allowed, even one that
// the API does not define. message becomes the server's error message. A
// booting server that is set to ACTIVE gets its NIC immediately. It returns an
// error if the server does not exist.
func (p *Project) SetServerStatus(id string, status stackit.ServerStatus, message string) error {
	return p.runDirect("SetServerStatus", id, func() error { return p.sim.SetServerStatus(id, string(status), message) })
}

// SetServerPowerStatus sets a server's power status, such as "CRASHED", and leaves
// its status as it is. The server keeps it until its status changes or is set. It
// returns an error if the server does not exist.
func (p *Project) SetServerPowerStatus(id, powerStatus string) error {
	return p.runDirect("SetServerPowerStatus", id, func() error { return p.sim.SetServerPowerStatus(id, powerStatus) })
}

// SetNetworkStatus is [Project.SetServerStatus] for a network, with a status
// such as "FAILED".
func (p *Project) SetNetworkStatus(id, status string) error {
	return p.runDirect("SetNetworkStatus", id, func() error { return p.sim.SetNetworkStatus(id, status) })
}

// SetVolumeStatus is [Project.SetServerStatus] for a volume, with a status such
// as "ERROR".
func (p *Project) SetVolumeStatus(id, status string) error {
	return p.runDirect("SetVolumeStatus", id, func() error { return p.sim.SetVolumeStatus(id, status) })
}

// SetLoadBalancerStatus sets a load balancer's status, such as "ERROR", which
// it keeps until the next accepted write to it. It returns an error if the load
// balancer does not exist.
func (p *Project) SetLoadBalancerStatus(name, status string, problems ...stackit.LoadBalancerProblem) error {
	wire := mapSlice(problems, func(e stackit.LoadBalancerProblem) sim.BalancerProblem {
		return sim.BalancerProblem{Type: e.Type, Description: e.Description}
	})
	return p.runDirect("SetLoadBalancerStatus", name, func() error { return p.sim.SetBalancerStatus(name, statusPrefix+status, wire) })
}

// Remove deletes a resource immediately, without going through the API. id is
// the ID of a resource of any kind, or the name of one that has no ID. Whatever
// the API would delete along with it is deleted too. It returns an error if the
// resource does not exist, or is a network, volume or security group in use.
func (p *Project) Remove(id string) error {
	return p.runDirect("Remove", id, func() error { return p.sim.Remove(id) })
}

// runDirect calls f inside Direct, and adds the method's name and subject to
// its error.
func (p *Project) runDirect(function, subject string, f func() error) (err error) {
	p.sim.Direct(func() { err = f() })
	if err != nil {
		return fmt.Errorf("fake: %s %s: %w", function, subject, err)
	}
	return nil
}

// snapshot returns converted copies of the listed resources. It converts inside
// Direct, because what list returns shares memory with the model.
func snapshot[W, T any](p *Project, list func() []W, of func(W) T) (all []T) {
	p.sim.Direct(func() { all = mapSlice(list(), of) })
	return all
}
