package sim

import "slices"

// The lists here return the user's existing resources. They leave out DELETED
// entries and resources that the cloud created for its own use.

func userResources[T row](t *table[T]) []T {
	return sorted(t.byID, func(r *resource) bool { return !r.internal })
}

// Servers lists the servers with their details.
func (p *Project) Servers() []Server {
	live := slices.DeleteFunc(userResources(&p.servers), func(s *server) bool { return s.status == statusDeleted })
	return mapSlice(live, func(s *server) Server { return p.viewServer(s, true) })
}

// Server returns one server with its details.
func (p *Project) Server(id string) (Server, error) {
	s, err := p.liveServer(id)
	if err != nil {
		return Server{}, err
	}
	return p.viewServer(s, true), nil
}

// ServerRequest returns the create of one server.
func (p *Project) ServerRequest(id string) (ServerRequest, error) {
	s, err := p.liveServer(id)
	if err != nil {
		return ServerRequest{}, err
	}
	return s.request, nil
}

// NIC returns one NIC.
func (p *Project) NIC(id string) (NIC, error) { return viewOne(&p.nics, id, viewNIC) }

// Volume returns one volume.
func (p *Project) Volume(id string) (Volume, error) { return viewOne(&p.volumes, id, p.viewVolume) }

// Network returns one network.
func (p *Project) Network(id string) (Network, error) { return viewOne(&p.networks, id, p.viewNetwork) }

// Networks lists the networks.
func (p *Project) Networks() []Network { return mapSlice(userResources(&p.networks), p.viewNetwork) }

// NICs lists the NICs.
func (p *Project) NICs() []NIC { return mapSlice(userResources(&p.nics), viewNIC) }

// Volumes lists the volumes.
func (p *Project) Volumes() []Volume {
	live := slices.DeleteFunc(userResources(&p.volumes), func(v *volume) bool { return v.status == statusDeleted })
	return mapSlice(live, p.viewVolume)
}

// Groups lists the security groups.
func (p *Project) Groups() []Group { return mapSlice(userResources(&p.groups), p.viewGroup) }

// PublicIPs lists the public IPs.
func (p *Project) PublicIPs() []PublicIP { return mapSlice(userResources(&p.publicIPs), viewPublicIP) }

// Balancers lists the load balancers.
func (p *Project) Balancers() []Balancer {
	return mapSlice(userResources(&p.balancers), p.viewBalancer)
}
