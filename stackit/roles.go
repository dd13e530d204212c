package stackit

import (
	"context"
	"iter"
	"net/netip"
)

// The role interfaces let code name just the part of a [Client] that it uses.
// They never gain methods. Package mock has a mock of each.

// Servers is the part of a [Client] that manages servers.
type Servers interface {
	EnsureServer(ctx context.Context, spec ServerSpec) (*Server, Change, error)
	GetServer(ctx context.Context, id string) (*Server, error)
	FindServer(ctx context.Context, identity Labels) (*Server, error)
	ListServers(ctx context.Context, filter ServerFilter) ([]*Server, error)
	DeleteServer(ctx context.Context, id string) error
	WaitServerActive(ctx context.Context, id string) (*Server, error)
	WaitServerDeleted(ctx context.Context, id string) error
}

// Provisioner is the part of a [Client] that makes a server and waits for it.
type Provisioner interface {
	ProvisionServer(ctx context.Context, spec ServerSpec) (*Server, Change, error)
}

// Watcher is the part of a [Client] that follows servers without fetching their user data.
type Watcher interface {
	WatchServers(ctx context.Context, spec WatchSpec) iter.Seq2[ServerEvent, error]
	GetServerWithoutNICs(ctx context.Context, id string) (*Server, error)
}

// Teardowns is the part of a [Client] that removes whole machines.
type Teardowns interface {
	TeardownServer(ctx context.Context, t Teardown) error
	AdvanceServerTeardown(ctx context.Context, t Teardown) (TeardownProgress, error)
}

// NICs is the part of a [Client] that manages NICs.
type NICs interface {
	EnsureNIC(ctx context.Context, spec NICSpec) (*NIC, Change, error)
	GetNIC(ctx context.Context, id string) (*NIC, error)
	ListNICs(ctx context.Context, filter NICFilter) ([]*NIC, error)
	DeleteNIC(ctx context.Context, id string) error
	AttachNIC(ctx context.Context, serverID, nicID string) (Change, error)
	DetachNIC(ctx context.Context, serverID, nicID string) (Change, error)
	EnsureAllowedAddresses(ctx context.Context, nicID string, add []netip.Prefix) (*NIC, Change, error)
	SetAllowedAddresses(ctx context.Context, nicID string, set []netip.Prefix) (*NIC, Change, error)
}

// Networks is the part of a [Client] that manages networks.
type Networks interface {
	EnsureNetwork(ctx context.Context, spec NetworkSpec) (*Network, Change, error)
	GetNetwork(ctx context.Context, id string) (*Network, error)
	ListNetworks(ctx context.Context, filter Filter) ([]*Network, error)
	DeleteNetwork(ctx context.Context, id string) error
	WaitNetworkReady(ctx context.Context, id string) (*Network, error)
	WaitNetworkDeleted(ctx context.Context, id string) error
}

// Volumes is the part of a [Client] that manages volumes.
type Volumes interface {
	EnsureVolume(ctx context.Context, spec VolumeSpec) (*Volume, Change, error)
	GetVolume(ctx context.Context, id string) (*Volume, error)
	ListVolumes(ctx context.Context, filter Filter) ([]*Volume, error)
	DeleteVolume(ctx context.Context, id string) error
	WaitVolumeReady(ctx context.Context, id string) (*Volume, error)
	WaitVolumeDeleted(ctx context.Context, id string) error
}

// SecurityGroups is the part of a [Client] that manages security groups.
type SecurityGroups interface {
	EnsureSecurityGroup(ctx context.Context, spec SecurityGroupSpec) (*SecurityGroup, Change, error)
	GetSecurityGroup(ctx context.Context, id string) (*SecurityGroup, error)
	ListSecurityGroups(ctx context.Context, filter Filter) ([]*SecurityGroup, error)
	DeleteSecurityGroup(ctx context.Context, id string) error
	SetSecurityGroupRules(ctx context.Context, groupID string, set RuleSet) (Change, error)
	AttachSecurityGroup(ctx context.Context, serverID, groupID string) (Change, error)
	DetachSecurityGroup(ctx context.Context, serverID, groupID string) (Change, error)
}

// PublicIPs is the part of a [Client] that manages public IPs.
type PublicIPs interface {
	EnsurePublicIP(ctx context.Context, spec PublicIPSpec) (*PublicIP, Change, error)
	GetPublicIP(ctx context.Context, id string) (*PublicIP, error)
	ListPublicIPs(ctx context.Context, filter Filter) ([]*PublicIP, error)
	DeletePublicIP(ctx context.Context, id string) error
	AttachPublicIP(ctx context.Context, serverID, publicIPID string) (Change, error)
	DetachPublicIP(ctx context.Context, serverID, publicIPID string) (Change, error)
}

// LoadBalancers is the part of a [Client] that manages load balancers.
type LoadBalancers interface {
	EnsureLoadBalancer(ctx context.Context, spec LoadBalancerSpec) (*LoadBalancer, Change, error)
	UpdateLoadBalancer(ctx context.Context, spec LoadBalancerSpec) (*LoadBalancer, Change, error)
	GetLoadBalancer(ctx context.Context, name string) (*LoadBalancer, error)
	ListLoadBalancers(ctx context.Context, filter Filter) ([]*LoadBalancer, error)
	DeleteLoadBalancer(ctx context.Context, name string) error
	TeardownLoadBalancer(ctx context.Context, name string, identity Labels) error
	AdvanceLoadBalancerTeardown(ctx context.Context, name string, identity Labels) (TeardownProgress, error)
	WaitLoadBalancerReady(ctx context.Context, name string) (*LoadBalancer, error)
	WaitLoadBalancerDeleted(ctx context.Context, name string) error
}

// TargetSets is the part of a [Client] that manages the targets of pools.
type TargetSets interface {
	GetTargets(ctx context.Context, pool PoolRef) (TargetSet, error)
	SetTargets(ctx context.Context, pool PoolRef, set TargetSet) (Change, error)
	AddTargets(ctx context.Context, pool PoolRef, targets []Target) (Change, error)
	RemoveTargets(ctx context.Context, pool PoolRef, addrs []netip.Addr) (Change, error)
	AuditTargets(ctx context.Context, pool PoolRef, servers Labels) ([]Target, error)
}

// HealthChecks is the part of a [Client] that manages the health checks of pools.
type HealthChecks interface {
	SetHealthCheck(ctx context.Context, pool PoolRef, health HealthCheck) (Change, error)
}

// Sweeps is the part of a [Client] that deletes by label.
type Sweeps interface {
	PlanSweep(ctx context.Context, spec SweepSpec) (*SweepPlan, error)
	Sweep(ctx context.Context, spec SweepSpec) (*SweepPlan, error)
}

// SweepAdvancer is the part of a [Client] that deletes by label without waiting.
type SweepAdvancer interface {
	AdvanceSweep(ctx context.Context, spec SweepSpec) (TeardownProgress, error)
}

// ServerDiffer is the part of a [Client] that checks a server for drift.
type ServerDiffer interface {
	DiffServer(ctx context.Context, spec ServerSpec) ([]Difference, error)
}

// LabelUpdater is the part of a [Client] that sets and removes labels.
type LabelUpdater interface {
	UpdateLabels(ctx context.Context, kind ResourceKind, id string, edit LabelEdit) (Change, error)
}

// Nameservers is the part of a [Client] that changes a network's nameservers.
type Nameservers interface {
	SetNameservers(ctx context.Context, networkID string, nameservers []netip.Addr) (Change, error)
}

// VolumeAttachments is the part of a [Client] that attaches, detaches and grows volumes.
type VolumeAttachments interface {
	AttachVolume(ctx context.Context, serverID, volumeID string) (Change, error)
	DetachVolume(ctx context.Context, serverID, volumeID string) (Change, error)
	GrowVolume(ctx context.Context, id string, sizeGB int) (Change, error)
}

// SharedRules is the part of a [Client] that edits a security group which has several writers.
type SharedRules interface {
	AddSecurityGroupRules(ctx context.Context, groupID string, rules []Rule) (Change, error)
	RemoveSecurityGroupRules(ctx context.Context, groupID string, rules []Rule) (Change, error)
}

// KeyPairs is the part of a [Client] that manages key pairs.
type KeyPairs interface {
	EnsureKeyPair(ctx context.Context, spec KeyPairSpec) (*KeyPair, Change, error)
	GetKeyPair(ctx context.Context, name string) (*KeyPair, error)
	ListKeyPairs(ctx context.Context, filter Filter) ([]*KeyPair, error)
	DeleteKeyPair(ctx context.Context, name string) error
}

// LoadBalancerCredentials is the part of a [Client] that manages the credentials for [Observability].
type LoadBalancerCredentials interface {
	EnsureLoadBalancerCredential(ctx context.Context, spec LoadBalancerCredentialSpec) (*LoadBalancerCredential, Change, error)
	UpdateLoadBalancerCredential(ctx context.Context, spec LoadBalancerCredentialSpec) (*LoadBalancerCredential, Change, error)
	GetLoadBalancerCredential(ctx context.Context, id string) (*LoadBalancerCredential, error)
	ListLoadBalancerCredentials(ctx context.Context, filter Filter) ([]*LoadBalancerCredential, error)
	DeleteLoadBalancerCredential(ctx context.Context, id string) error
}

// ProjectInfo is the part of a [Client] that describes the project.
type ProjectInfo interface {
	ListZones(ctx context.Context) ([]Zone, error)
	GetQuotas(ctx context.Context) (*Quotas, error)
}

// Catalogue is the part of a [Client] that lists what servers can be made of.
type Catalogue interface {
	ListMachineTypes(ctx context.Context) ([]*MachineType, error)
	GetImage(ctx context.Context, id string) (*Image, error)
	ListImages(ctx context.Context, filter Filter) ([]*Image, error)
}

// ServerPower is the part of a [Client] that starts and stops servers.
type ServerPower interface {
	StartServer(ctx context.Context, id string) (Change, error)
	StopServer(ctx context.Context, id string) (Change, error)
	WaitServerStopped(ctx context.Context, id string) error
}

// Requester is the part of a [Client] that sends the requests for which it has no method.
type Requester interface {
	Do(ctx context.Context, req Request, reply any) error
}

var _ interface {
	Servers
	Provisioner
	Watcher
	Teardowns
	NICs
	Networks
	Volumes
	SecurityGroups
	PublicIPs
	LoadBalancers
	TargetSets
	HealthChecks
	Sweeps
	SweepAdvancer
	ServerDiffer
	LabelUpdater
	Nameservers
	VolumeAttachments
	SharedRules
	KeyPairs
	LoadBalancerCredentials
	ProjectInfo
	Catalogue
	ServerPower
	Requester
} = (*Client)(nil)
