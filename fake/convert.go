package fake

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// This file turns the model's wire types into package stackit's. It does not go
// through the client, so that a test can check the client against the result.

// The prefixes of the load balancer API's enum values.
const (
	statusPrefix   = "STATUS_"
	protocolPrefix = "PROTOCOL_"
)

// mapSlice returns the result of f for each element of in, or nil if in is
// empty.
func mapSlice[A, B any](in []A, f func(A) B) []B {
	var out []B
	for _, v := range in {
		out = append(out, f(v))
	}
	return out
}

func labelsOf(labels sim.Labels) stackit.Labels {
	if len(labels) == 0 {
		return nil
	}
	return stackit.Labels(maps.Clone(labels))
}

func sorted(ids []string) []string { return slices.Sorted(slices.Values(ids)) }

func prefixesOf(allowed []string) []netip.Prefix {
	prefixes := mapSlice(allowed, func(text string) netip.Prefix {
		prefix, _ := sim.ParseAllowedAddress(text) // the model stores only valid addresses
		return prefix.Masked()
	})
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	return prefixes
}

func serverOf(w sim.Server) *stackit.Server {
	nics := mapSlice(w.NICs, func(n sim.ServerNIC) stackit.NIC {
		return stackit.NIC{
			ID: n.NICID, NetworkID: n.NetworkID, ServerID: w.ID, IPv4: n.IPv4, IPv6: n.IPv6,
			AllowedAddresses: prefixesOf(n.AllowedAddresses), SecurityGroupIDs: sorted(n.SecurityGroups),
			NetworkName: n.NetworkName, PublicIP: n.PublicIP,
		}
	})
	slices.SortFunc(nics, func(a, b stackit.NIC) int { return cmp.Compare(a.ID, b.ID) })
	server := &stackit.Server{
		ID: w.ID, Name: w.Name, Status: stackit.ServerStatus(w.Status), PowerStatus: w.PowerStatus,
		ErrorMessage: w.ErrorMessage, Labels: labelsOf(w.Labels), Zone: w.AvailabilityZone,
		MachineType: w.MachineType, ImageID: w.ImageID, CreatedAt: w.CreatedAt, LaunchedAt: w.LaunchedAt,
		BootVolumeID: w.BootVolume.ID, DeletesBootVolume: w.BootVolume.DeleteOnTermination, VolumeIDs: sorted(w.Volumes), NICs: nics,
		KeyPairName: w.KeypairName, AffinityGroupID: w.AffinityGroup, ServiceAccountMails: slices.Clone(w.ServiceAccountMails),
		ConfigDrive: &w.ConfigDrive, Metadata: metadataOf(w.Metadata),
	}
	if w.Agent != nil && w.Agent.Provisioned != nil {
		server.ProvisionAgent = new(*w.Agent.Provisioned)
	}
	return server
}

func metadataOf(stored map[string]json.RawMessage) map[string]any {
	if len(stored) == 0 {
		return nil
	}
	metadata := map[string]any{}
	for key, raw := range stored {
		var value any
		_ = json.Unmarshal(raw, &value) // the model stores only valid JSON
		metadata[key] = value
	}
	return metadata
}

func nicOf(w sim.NIC) *stackit.NIC {
	return &stackit.NIC{
		ID: w.ID, Name: w.Name, NetworkID: w.NetworkID, ServerID: w.Device, Type: w.Type,
		Labels: labelsOf(w.Labels), IPv4: w.IPv4, IPv6: w.IPv6, PublicIP: w.PublicIP,
		AllowedAddresses: prefixesOf(w.AllowedAddresses), SecurityGroupIDs: sorted(w.SecurityGroups),
	}
}

func networkOf(w sim.Network) *stackit.Network {
	n := &stackit.Network{ID: w.ID, Name: w.Name, Status: w.Status, Labels: labelsOf(w.Labels), Routed: w.Routed, CreatedAt: w.CreatedAt}
	if w.IPv4 != nil {
		n.Nameservers = append(n.Nameservers, w.IPv4.Nameservers...)
		n.EgressIP = w.IPv4.PublicIP
	}
	for _, subnet := range []*sim.Subnet{w.IPv4, w.IPv6} {
		if subnet != nil {
			n.Prefixes = append(n.Prefixes, subnet.Prefixes...)
		}
	}
	return n
}

func volumeOf(w sim.Volume) *stackit.Volume {
	volume := &stackit.Volume{
		ID: w.ID, Name: w.Name, Status: w.Status, Labels: labelsOf(w.Labels), Zone: w.AvailabilityZone,
		SizeGB: w.Size, PerformanceClass: w.PerformanceClass, ServerID: w.ServerID, CreatedAt: w.CreatedAt,
	}
	if w.Source != nil {
		volume.SourceID = w.Source.ID
	}
	return volume
}

func publicIPOf(w sim.PublicIP) *stackit.PublicIP {
	return &stackit.PublicIP{ID: w.ID, IP: w.IP, Labels: labelsOf(w.Labels), NICID: w.NetworkInterface}
}

func groupOf(w sim.Group) *stackit.SecurityGroup {
	return &stackit.SecurityGroup{
		ID: w.ID, Name: w.Name, Description: w.Description, Labels: labelsOf(w.Labels), Rules: mapSlice(w.Rules, ruleOf), CreatedAt: w.CreatedAt,
	}
}

func ruleOf(w sim.Rule) stackit.Rule {
	r := stackit.Rule{
		Direction: stackit.Direction(w.Direction), Remote: w.IPRange,
		RemoteGroupID: w.RemoteSecurityGroupID, Description: w.Description,
	}
	ipv6 := w.Ethertype == "IPv6"
	switch {
	case r.RemoteGroupID != "":
		r.RemoteGroupIPv6 = ipv6
	case r.Remote.IsValid():
	case ipv6:
		r.Remote = netip.PrefixFrom(netip.IPv6Unspecified(), 0)
	default:
		r.Remote = netip.PrefixFrom(netip.IPv4Unspecified(), 0)
	}
	if w.Protocol != nil {
		r.Protocol = cmp.Or(w.Protocol.Name, strconv.Itoa(w.Protocol.Number))
	}
	if w.PortRange != nil {
		r.Ports = stackit.PortRange{Min: w.PortRange.Min, Max: w.PortRange.Max}
	}
	if w.ICMP != nil {
		r.ICMP = &stackit.ICMPMessage{Type: w.ICMP.Type, Code: w.ICMP.Code}
	}
	return r
}

func keyPairOf(w sim.KeyPair) *stackit.KeyPair {
	return &stackit.KeyPair{Name: w.Name, PublicKey: w.PublicKey, Fingerprint: w.Fingerprint, Labels: labelsOf(w.Labels), CreatedAt: w.CreatedAt}
}

func credentialOf(w sim.Credentials) *stackit.LoadBalancerCredential {
	return &stackit.LoadBalancerCredential{ID: w.Ref, Name: w.DisplayName, Username: w.Username}
}

func balancerOf(w sim.Balancer) *stackit.LoadBalancer {
	lb := &stackit.LoadBalancer{
		Name: w.Name, Status: strings.TrimPrefix(w.Status, statusPrefix), Labels: labelsOf(w.Labels),
		NetworkID: w.Networks[0].NetworkID, Plan: w.PlanID, Private: w.Options.PrivateNetworkOnly,
		ExternalIP: w.ExternalAddress, PrivateIP: w.PrivateAddress, EphemeralIP: w.Options.EphemeralAddress,
		NoTargetSecurityGroup: w.DisableTargetGroups, Observability: observabilityOf(w.Options),
		Problems: mapSlice(w.Errors, func(e sim.BalancerProblem) stackit.LoadBalancerProblem {
			return stackit.LoadBalancerProblem{Type: e.Type, Description: e.Description}
		}),
		Listeners: mapSlice(w.Listeners, func(l sim.Listener) stackit.Listener {
			protocol := stackit.ListenerProtocol(strings.TrimPrefix(l.Protocol, protocolPrefix))
			return stackit.Listener{Name: l.DisplayName, Port: l.Port, Protocol: protocol, Pool: l.TargetPool, IdleTimeout: idleTimeoutOf(l)}
		}),
		Pools: mapSlice(w.TargetPools, poolOf),
	}
	access := w.Options.AccessControl
	if access != nil {
		lb.SourceRanges = slices.Clone(access.AllowedSourceRanges)
	}
	if w.TargetGroup != nil {
		lb.TargetSecurityGroupID = w.TargetGroup.ID
	}
	return lb
}

func poolOf(w sim.Pool) stackit.TargetPool {
	return stackit.TargetPool{
		Name: w.Name, Port: w.TargetPort, HealthCheck: healthCheckOf(w.HealthCheck),
		SessionPersistence: extrasOf[poolExtras](w).SessionPersistence.On,
		Targets:            mapSlice(w.Targets, func(t sim.Target) stackit.Target { return stackit.Target{Name: t.DisplayName, IP: t.IP} }),
	}
}

func healthCheckOf(w *sim.HealthCheck) stackit.HealthCheck {
	if w == nil {
		return stackit.HealthCheck{Disabled: true}
	}
	var h stackit.HealthCheck
	// A duration that was left out stays zero.
	h.Interval, _ = time.ParseDuration(w.Interval)
	h.Timeout, _ = time.ParseDuration(w.Timeout)
	if w.HealthyThreshold != nil {
		h.HealthyAfter = *w.HealthyThreshold
	}
	if w.UnhealthyThreshold != nil {
		h.UnhealthyAfter = *w.UnhealthyThreshold
	}
	return h
}
