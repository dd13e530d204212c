package main

import (
	"net/netip"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

const stateVersion = 1

// state is the document at /fake/state. It has types of its own, so that a change to package
// stackit can neither alter the format nor add user data to it.
type state struct {
	Version  int            `json:"version"`
	Projects []projectState `json:"projects"`
	Faults   []faultState   `json:"faults"`
}

type projectState struct {
	ID             string               `json:"id"`
	Region         string               `json:"region"`
	Servers        []serverState        `json:"servers"`
	Networks       []networkState       `json:"networks"`
	NICs           []nicState           `json:"nics"`
	Volumes        []volumeState        `json:"volumes"`
	SecurityGroups []securityGroupState `json:"securityGroups"`
	PublicIPs      []publicIPState      `json:"publicIPs"`
	LoadBalancers  []loadBalancerState  `json:"loadBalancers"`
}

// resourceState is what the kinds have in common. Each leaves out what it does not have.
type resourceState struct {
	ID        string         `json:"id,omitzero"`
	Name      string         `json:"name,omitzero"`
	Status    string         `json:"status,omitzero"`
	Labels    stackit.Labels `json:"labels,omitempty"`
	CreatedAt time.Time      `json:"createdAt,omitzero"`
}

type serverState struct {
	resourceState
	ErrorMessage string       `json:"errorMessage,omitzero"`
	Zone         string       `json:"zone"`
	MachineType  string       `json:"machineType"`
	ImageID      string       `json:"imageID,omitzero"`
	BootVolumeID string       `json:"bootVolumeID,omitzero"`
	VolumeIDs    []string     `json:"volumeIDs,omitempty"`
	NICIDs       []string     `json:"nicIDs,omitempty"`
	IPs          []netip.Addr `json:"ips,omitempty"`
}

type networkState struct {
	resourceState
	Prefixes []netip.Prefix `json:"prefixes,omitempty"`
}

type nicState struct {
	resourceState
	NetworkID        string         `json:"networkID"`
	ServerID         string         `json:"serverID,omitzero"`
	IPs              []netip.Addr   `json:"ips,omitempty"`
	AllowedAddresses []netip.Prefix `json:"allowedAddresses,omitempty"`
	SecurityGroupIDs []string       `json:"securityGroupIDs,omitempty"`
}

type volumeState struct {
	resourceState
	Zone             string `json:"zone"`
	SizeGB           int    `json:"sizeGB"`
	PerformanceClass string `json:"performanceClass,omitzero"`
	ServerID         string `json:"serverID,omitzero"`
}

type securityGroupState struct {
	resourceState
	Rules []ruleState `json:"rules,omitempty"`
}

type ruleState struct {
	Direction     stackit.Direction `json:"direction"`
	Protocol      string            `json:"protocol,omitzero"`
	MinPort       uint16            `json:"minPort,omitzero"`
	MaxPort       uint16            `json:"maxPort,omitzero"`
	Remote        netip.Prefix      `json:"remote,omitzero"`
	RemoteGroupID string            `json:"remoteGroupID,omitzero"`
	Description   string            `json:"description,omitzero"`
}

type publicIPState struct {
	resourceState
	IP    netip.Addr `json:"ip"`
	NICID string     `json:"nicID,omitzero"`
}

type loadBalancerState struct {
	resourceState
	Problems     []string        `json:"problems,omitempty"`
	NetworkID    string          `json:"networkID"`
	Plan         string          `json:"plan,omitzero"`
	ExternalIP   netip.Addr      `json:"externalIP,omitzero"`
	PrivateIP    netip.Addr      `json:"privateIP,omitzero"`
	SourceRanges []netip.Prefix  `json:"sourceRanges,omitempty"`
	Listeners    []listenerState `json:"listeners,omitempty"`
	Pools        []poolState     `json:"pools,omitempty"`
}

type listenerState struct {
	Name     string                   `json:"name,omitzero"`
	Port     uint16                   `json:"port"`
	Protocol stackit.ListenerProtocol `json:"protocol"`
	Pool     string                   `json:"pool"`
}

type poolState struct {
	Name    string        `json:"name"`
	Port    uint16        `json:"port"`
	Targets []targetState `json:"targets"`
}

type targetState struct {
	Name string     `json:"name"`
	IP   netip.Addr `json:"ip"`
}

type faultState struct {
	faultRequest
	Applied int `json:"applied"`
}

func (w *world) state() state {
	w.resetting.RLock()
	defer w.resetting.RUnlock()
	return state{Version: stateVersion, Projects: mapSlice(w.projects, projectStateOf), Faults: w.faults()}
}

func (w *world) faults() []faultState {
	var faults []sim.FaultUse
	model := sim.ProjectOf(w.cloud.Project)
	model.Direct(func() { faults = model.ActiveFaults() })
	return mapSlice(faults, faultStateOf)
}

func projectStateOf(p *fake.Project) projectState {
	model := sim.ProjectOf(p)
	return projectState{
		ID: model.ID, Region: model.Region,
		Servers:        mapSlice(p.Servers(), serverStateOf),
		Networks:       mapSlice(p.Networks(), networkStateOf),
		NICs:           mapSlice(p.NICs(), nicStateOf),
		Volumes:        mapSlice(p.Volumes(), volumeStateOf),
		SecurityGroups: mapSlice(p.SecurityGroups(), securityGroupStateOf),
		PublicIPs:      mapSlice(p.PublicIPs(), publicIPStateOf),
		LoadBalancers:  mapSlice(p.LoadBalancers(), loadBalancerStateOf),
	}
}

func serverStateOf(s *stackit.Server) serverState {
	out := serverState{
		resourceState: resourceState{ID: s.ID, Name: s.Name, Status: string(s.Status), Labels: s.Labels, CreatedAt: s.CreatedAt},
		ErrorMessage:  s.ErrorMessage, Zone: s.Zone, MachineType: s.MachineType,
		ImageID: s.ImageID, BootVolumeID: s.BootVolumeID, VolumeIDs: s.VolumeIDs,
	}
	for _, nic := range s.NICs {
		if nic.ID != "" { // an unfilled entry has none
			out.NICIDs = append(out.NICIDs, nic.ID)
			out.IPs = append(out.IPs, validAddrs(nic.IPv4, nic.IPv6)...)
		}
	}
	return out
}

func networkStateOf(n *stackit.Network) networkState {
	return networkState{resourceState{ID: n.ID, Name: n.Name, Status: n.Status, Labels: n.Labels, CreatedAt: n.CreatedAt}, n.Prefixes}
}

func nicStateOf(n *stackit.NIC) nicState {
	return nicState{
		resourceState: resourceState{ID: n.ID, Name: n.Name, Labels: n.Labels},
		NetworkID:     n.NetworkID, ServerID: n.ServerID, IPs: validAddrs(n.IPv4, n.IPv6),
		AllowedAddresses: n.AllowedAddresses, SecurityGroupIDs: n.SecurityGroupIDs,
	}
}

func volumeStateOf(v *stackit.Volume) volumeState {
	return volumeState{
		resourceState: resourceState{ID: v.ID, Name: v.Name, Status: v.Status, Labels: v.Labels, CreatedAt: v.CreatedAt},
		Zone:          v.Zone, SizeGB: v.SizeGB, PerformanceClass: v.PerformanceClass, ServerID: v.ServerID,
	}
}

func securityGroupStateOf(g *stackit.SecurityGroup) securityGroupState {
	rules := mapSlice(g.Rules, func(r stackit.Rule) ruleState {
		return ruleState{
			Direction: r.Direction, Protocol: r.Protocol, MinPort: r.Ports.Min, MaxPort: r.Ports.Max,
			Remote: r.Remote, RemoteGroupID: r.RemoteGroupID, Description: r.Description,
		}
	})
	return securityGroupState{resourceState{ID: g.ID, Name: g.Name, Labels: g.Labels, CreatedAt: g.CreatedAt}, rules}
}

func publicIPStateOf(ip *stackit.PublicIP) publicIPState {
	return publicIPState{
		resourceState: resourceState{ID: ip.ID, Labels: ip.Labels},
		IP:            ip.IP,
		NICID:         ip.NICID,
	}
}

func loadBalancerStateOf(lb *stackit.LoadBalancer) loadBalancerState {
	return loadBalancerState{
		resourceState: resourceState{Name: lb.Name, Status: lb.Status, Labels: lb.Labels},
		NetworkID:     lb.NetworkID, Plan: lb.Plan, ExternalIP: lb.ExternalIP, PrivateIP: lb.PrivateIP, SourceRanges: lb.SourceRanges,
		Problems: mapSlice(lb.Problems, func(p stackit.LoadBalancerProblem) string { return p.Type }),
		Listeners: mapSlice(lb.Listeners, func(l stackit.Listener) listenerState {
			return listenerState{Name: l.Name, Port: l.Port, Protocol: l.Protocol, Pool: l.Pool}
		}),
		Pools: mapSlice(lb.Pools, func(p stackit.TargetPool) poolState {
			return poolState{
				Name:    p.Name,
				Port:    p.Port,
				Targets: mapSlice(p.Targets, func(t stackit.Target) targetState { return targetState(t) }),
			}
		}),
	}
}

// effectNames are the names that [faultRequest.effect] reads.
var effectNames = map[sim.EffectKind]string{
	sim.APIError: "apiError", sim.GatewayText: "gatewayText", sim.GatewayHTML: "gatewayHTML", sim.GatewayJSON: "gatewayJSON",
	sim.RateLimit: "rateLimit", sim.Delay: "delay", sim.ConnReset: "connReset", sim.CutOff: "cutOff", sim.LandLate: "landLate",
	sim.IgnoreDelete: "ignoreDelete", sim.FailDelete: "failDelete",
}

func faultStateOf(f sim.FaultUse) faultState {
	rule := faultRequest{
		Op: fake.Op(f.Op), Resource: f.Resource, WritesOnly: f.WritesOnly,
		Skip: f.Skip, Count: f.Count, Probability: f.Probability, AfterCommit: f.AfterCommit,
		Effect: effectNames[f.Effect.Kind], Status: f.Effect.Status, Message: f.Effect.Message,
	}
	if f.Effect.Duration != 0 {
		rule.Duration = f.Effect.Duration.String()
	}
	return faultState{rule, f.Applied}
}

func validAddrs(addrs ...netip.Addr) (valid []netip.Addr) {
	for _, addr := range addrs {
		if addr.IsValid() {
			valid = append(valid, addr)
		}
	}
	return valid
}
