package main

import (
	"net/netip"

	"github.com/stackit-machinery/machinery/stackit"
)

// The types here mirror the specs of package stackit, with names where those have IDs.

// projectConfig lists its kinds in the order in which they are seeded.
type projectConfig struct {
	ID     resourceID `json:"id"`
	Region string
	Quotas quotas

	Networks         []networkConfig
	SecurityGroups   []securityGroupConfig
	PublicIPs        []publicIPConfig
	Volumes          []volumeConfig
	NICs             []nicConfig `json:"nics"`
	Servers          []serverConfig
	MigratedMachines []migratedMachineConfig
	LoadBalancers    []loadBalancerConfig
}

type networkConfig struct {
	ID           resourceID `json:"id"`
	Name         string
	Labels       stackit.Labels
	Prefix       netip.Prefix
	PrefixLength int
	Nameservers  []netip.Addr
	Routed       *bool
	DualStack    bool
	IPv6Prefix   netip.Prefix `json:"ipv6Prefix"`
}

type securityGroupConfig struct {
	ID          resourceID `json:"id"`
	Name        string
	Labels      stackit.Labels
	Description string
}

type publicIPConfig struct {
	ID resourceID `json:"id"`
	// Name is only for references in the file: the cloud's public IPs have none.
	Name   string
	Labels stackit.Labels
}

type volumeConfig struct {
	ID               resourceID `json:"id"`
	Name             string
	Labels           stackit.Labels
	Zone             string
	SizeGB           int
	PerformanceClass string
	ImageID          resourceID
}

type nicConfig struct {
	ID             resourceID `json:"id"`
	Name           string
	Labels         stackit.Labels
	Network        string
	IP             netip.Addr `json:"ip"`
	SecurityGroups []string
}

type serverConfig struct {
	ID                  resourceID `json:"id"`
	Name                string
	Labels              stackit.Labels
	MachineType         string
	ImageID             resourceID
	BootVolume          bootVolumeConfig
	Volumes             []string
	Zone                string
	AffinityGroupID     resourceID
	Network             string
	NICs                []string `json:"nics"`
	SecurityGroups      []string
	AllowedAddresses    []netip.Prefix
	UserData            string
	ConfigDrive         bool
	KeyPairName         string
	ServiceAccountMails []string
	ProvisionAgent      *bool
	Metadata            map[string]string
}

type bootVolumeConfig struct {
	SizeGB           int
	PerformanceClass string
	Volume           string
	DeleteWithServer *bool
	Ephemeral        bool
}

type migratedMachineConfig struct {
	Name    string
	Network string
}

type loadBalancerConfig struct {
	Name         string
	Labels       stackit.Labels
	Network      string
	PublicIP     string
	Private      bool
	Plan         string
	SourceRanges []netip.Prefix
	Listeners    []listenerConfig
	Pools        []poolConfig
}

type poolConfig struct {
	Name        string
	Port        uint16
	Targets     []targetConfig
	HealthCheck stackit.HealthCheck
}

type targetConfig struct {
	Name   string
	Server string
	IP     netip.Addr `json:"ip"`
}

type listenerConfig struct {
	Name     string
	Port     uint16
	Protocol stackit.ListenerProtocol
	Pool     string
}
