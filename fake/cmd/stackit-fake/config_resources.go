package main

import (
	"net/netip"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// Each type here embeds a spec of package stackit, so the file can set what is added to that.
// Where a spec refers to another resource by its ID, the file has its name.

// projectConfig lists its kinds in the order in which they are seeded.
type projectConfig struct {
	ID     resourceID
	Region string
	Quotas map[fake.Quota]int

	KeyPairs                []stackit.KeyPairSpec
	LoadBalancerCredentials []credentialConfig
	Networks                []networkConfig
	SecurityGroups          []securityGroupConfig
	PublicIPs               []publicIPConfig
	Volumes                 []volumeConfig
	NICs                    []nicConfig
	Servers                 []serverConfig
	MigratedMachines        []migratedMachineConfig
	LoadBalancers           []loadBalancerConfig
}

type credentialConfig struct {
	stackit.LoadBalancerCredentialSpec
	Password string
	ID       noKey
}

type networkConfig struct {
	stackit.NetworkSpec
	DualStack                bool
	IPv6Prefix               netip.Prefix
	Identity, IdentityByName noKey
}

type securityGroupConfig struct {
	stackit.SecurityGroupSpec
	Identity, IdentityByName noKey
}

type publicIPConfig struct {
	stackit.PublicIPSpec
	// Name is only for references in the file: the cloud's public IPs have none.
	Name     string
	Identity noKey
}

type volumeConfig struct {
	stackit.VolumeSpec
	Identity, IdentityByName noKey
}

type nicConfig struct {
	stackit.NICSpec
	Network                               string
	SecurityGroups                        []string
	Identity, NetworkID, SecurityGroupIDs noKey
}

type serverConfig struct {
	stackit.ServerSpec
	BootVolume                             bootVolumeConfig
	Volumes                                []string
	Network                                string
	NICs                                   []string
	UserData                               string
	Identity, VolumeIDs, NetworkID, NICIDs noKey
}

type bootVolumeConfig struct {
	stackit.BootVolume
	Volume   string
	VolumeID noKey
}

type migratedMachineConfig struct {
	Name    string
	Network string
}

type loadBalancerConfig struct {
	stackit.LoadBalancerSpec
	Network       string
	PublicIP      string
	Pools         []poolConfig
	Observability *observabilityConfig

	Identity, IdentityByName, MustExist, ExactPools, NetworkID, StaticIP noKey
}

type poolConfig struct {
	stackit.TargetPool
	Targets []targetConfig
}

type targetConfig struct {
	stackit.Target
	Server string
}

type observabilityConfig struct{ Metrics, Logs pushEndpointConfig }

type pushEndpointConfig struct{ URL, Credential string }
