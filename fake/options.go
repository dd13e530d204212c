package fake

import (
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// "make generate" copies the types in this file into the model.

// Options configure a [Cloud]. In the zero value everything is instant, nothing
// is limited, and no authentication is needed.
type Options struct {
	// Seed determines IDs, boot times and which requests a [Fault] with a
	// Probability applies to. The same seed and order of requests produce the same
	// run.
	Seed uint64
	// Speed makes the cloud, and the clients made from [Project.Config], run this many
	// times faster than life. It is for tests that cannot use virtual time. Write every
	// duration as it would be in life: those here, those in the Config, a watch's interval
	// and [Cloud.Advance]'s. The clients' polls, back-off and memories shrink with them.
	//
	// What a busy test machine could upset stays in real time: RequestTimeout, a [Delay],
	// the lifetime of tokens, the age of resources, and of course a context's deadline.
	// Zero is the same as one.
	Speed float64

	// BootTime is how long a server is CREATING. It has no NIC or address for
	// the first four fifths of its boot.
	BootTime time.Duration
	// BootSpread is the upper limit of a random duration that is added to each
	// server's BootTime.
	BootSpread time.Duration
	// NoCapacityTime, if set, is how long a server that no host has room for is
	// CREATING before it ends in ERROR. By default that takes as long as its boot.
	NoCapacityTime time.Duration
	// DeleteTime is how long a server is DELETING.
	DeleteTime time.Duration
	// NetworkTime is how long a network takes to be created, and to be deleted.
	NetworkTime time.Duration
	// VolumeTime is how long a volume takes to be created, and to be deleted.
	VolumeTime time.Duration
	// LoadBalancerTime is how long a new load balancer is PENDING.
	LoadBalancerTime time.Duration
	// LoadBalancerUpdateTime is how long a load balancer is PENDING after an
	// update.
	LoadBalancerUpdateTime time.Duration
	// LoadBalancerDeleteTime is how long a deleted load balancer is TERMINATING.
	LoadBalancerDeleteTime time.Duration
	// Latency is how long every request takes. The request takes effect halfway
	// through.
	Latency time.Duration

	// ListLag is how long a new resource is missing from IaaS lists, and from the
	// list of load balancer credentials.
	ListLag time.Duration
	// ReadLag is how long a read of a new server by its ID returns 404.
	ReadLag time.Duration
	// ReleaseLag is how long NICs and volumes stay attached to a server after its
	// deletion has finished. Those that are deleted with the server exist for that
	// long too.
	ReleaseLag time.Duration
	// DeletedLag is how long a deleted server or volume is still reported, with the
	// status DELETED.
	DeletedLag time.Duration
	// UnfilledNICs makes a server whose NICs are not set up yet show an entry
	// without an address for each of them, instead of none. For the first two
	// fifths of the boot the entry is empty. Then it has its network, and its ID if
	// the NIC was named in the create.
	UnfilledNICs bool

	// RequestsPerSecond, if set, is the rate of a token bucket in front of all the APIs
	// and projects, as STACKIT has one for each source address. A request that finds it
	// empty gets a 429 without Retry-After, and no [Fault] sees it.
	RequestsPerSecond float64
	// RequestBurst is the size of that bucket, which starts full. The default is 1.
	RequestBurst int

	// RequireAuth makes the APIs return 401 for a request without a valid token.
	// [Project.Config] then carries a service account key.
	RequireAuth bool
	// TokenLifetime is how long an access token is valid. The default is an hour.
	TokenLifetime time.Duration

	// Catalogue replaces or limits the images, machine types and key pairs that exist.
	Catalogue Catalogue
	// Quotas are each project's limits. A quota without an entry is unlimited.
	Quotas map[Quota]int
	// ZoneCapacity is how many servers fit into a zone, such as "eu01-1", across
	// all projects. A create beyond that is accepted, and the server's boot ends in
	// ERROR: see NoCapacityTime. A zone without an entry is unlimited.
	ZoneCapacity map[string]int
	// MachineTypeCapacity is the same for the servers of one machine type, by zone
	// and then by type. A server needs room under both limits.
	MachineTypeCapacity map[string]map[string]int
	// PageSize, if set, is the maximum number of load balancers on one page of a
	// list.
	PageSize int
	// LoadBalancerServiceOnDemand makes a project without a load balancer return
	// 403 "Service not enabled" for every load balancer request except a create, as
	// a new project on STACKIT does. The service is enabled while the project has a
	// load balancer or credentials for one.
	LoadBalancerServiceOnDemand bool

	// Assume selects alternative behaviours where it is not known what the real
	// cloud does.
	Assume Assumptions
}

// Catalogue says what servers can be created from. By default the API lists a dozen
// machine types, such as [MachineType] and n1.14d.g1, and three public images, such as
// [ImageID]. A create also accepts any other well-formed value.
//
// [Project.Remove] takes a machine type or an image away, so that a create with it fails.
type Catalogue struct {
	// MachineSizes, unless nil, are listed in place of the default machine types.
	MachineSizes []MachineSize
	// Images, unless nil, are listed in place of the default images.
	Images []CatalogueImage

	// MachineTypes, unless nil, are the only ones that exist beside MachineSizes.
	// They are listed too.
	MachineTypes []string
	// ImageIDs, unless nil, are the only ones that exist beside Images. They are
	// listed too.
	ImageIDs []string
	// KeyPairs, unless nil, are the only names that a server can use beside those
	// that have been imported. They are not listed.
	KeyPairs []string
}

// A MachineSize describes a machine type. A size that is zero follows from the name,
// as on STACKIT: c2i.4 has 4 vCPUs, and its family 2 GiB for each.
type MachineSize struct {
	// Name is required.
	Name        string
	Description string
	VCPUs       int
	RAMMiB      int
	DiskGB      int
	// ExtraSpecs are reported as they are.
	ExtraSpecs map[string]string
}

// A CatalogueImage describes an image.
type CatalogueImage struct {
	// ID and Name are required.
	ID     string
	Name   string
	Labels map[string]string
	// Architecture is "x86", the default, or "arm64".
	Architecture string
	// MinDiskGB and MinRAMMiB are reported, and not enforced.
	MinDiskGB int
	MinRAMMiB int
	// Private makes it the project's own, with the scope "local" in place of "public".
	Private bool
}

// Assumptions are points on which the real cloud may differ from the fake's
// default. Code for production should pass its tests with each on and off.
type Assumptions struct {
	// RefuseAttachedNICDelete makes deleting an attached NIC fail with 409. By
	// default the delete succeeds and the server loses the NIC.
	RefuseAttachedNICDelete bool
	// ApplyGroupsToGivenNICs adds a new server's security groups to the existing
	// NICs named in its create request. By default they are added only to a NIC
	// that the cloud creates for the server.
	ApplyGroupsToGivenNICs bool
	// DuplicateGroupConflicts makes adding a security group to a server that
	// already has it fail with 409 instead of 400.
	DuplicateGroupConflicts bool
	// DuplicateGroupStopsAttach makes adding a security group to a server stop at
	// the first NIC that has it. By default the call fails too, but every NIC gets it.
	DuplicateGroupStopsAttach bool
	// RefuseWritesWhilePending makes a write to a PENDING load balancer fail with
	// 409.
	RefuseWritesWhilePending bool
	// UnknownTargetsInactive puts a load balancer in ERROR while a target's
	// address belongs to no server. By default only a target whose server is
	// not ACTIVE does that.
	UnknownTargetsInactive bool
	// HealthCheckCutsOffUDP puts a load balancer in ERROR while a pool that serves only
	// UDP has a health check. A check uses TCP, so that pool's targets count as not active.
	HealthCheckCutsOffUDP bool
	// QuotaStatus, if set, is the HTTP status of every IaaS quota error. By default
	// it is 429 for creating a NIC or public IP, and 413 for creating a volume,
	// snapshot or backup. Otherwise it is 403, also for any quota that a server's
	// create exceeds.
	QuotaStatus int
	// RequireBootVolumeSize makes a server's create fail with 400 if its boot volume
	// is to be made from an image and has no size. By default the volume gets 20 GB.
	RequireBootVolumeSize bool
	// RequireBootVolumeSource makes a server's create fail with 400 if it has a
	// bootVolume without a source. By default the volume is made from imageId.
	RequireBootVolumeSource bool
	// RefuseEphemeralAddressUpdate makes the update of a whole load balancer fail
	// with 400 if it keeps an ephemeral address. Writes to one pool still work.
	RefuseEphemeralAddressUpdate bool
	// PoolWriteKeepsVersion leaves a load balancer's version as it is when one pool
	// is written. An update of the whole balancer that was read before that write
	// is then accepted, and undoes it. By default that update fails with 409.
	PoolWriteKeepsVersion bool
	// LateEphemeralAddress makes a new load balancer READY before it reports its
	// ephemeral address. That follows after a further fifth of LoadBalancerTime.
	LateEphemeralAddress bool
	// AcceptNICOfBootingServer accepts a server's create with a NIC that another
	// server was given and has not set up yet. The later server ends in ERROR, unless
	// the NIC is free by the time it needs it. By default its create fails with 409.
	AcceptNICOfBootingServer bool
	// LimitUserData makes a server's create fail with 400 if its user data is longer
	// than 65,535 bytes in base64.
	LimitUserData bool
	// LabelServersWithProject gives each new server the label stackit_project_id.
	LabelServersWithProject bool
	// KeepBootVolumes leaves a deleted server's boot volume AVAILABLE, in spite of
	// deleteOnTermination.
	KeepBootVolumes bool
	// ReserveVolumes makes a volume RESERVED, without a server ID, for the first half
	// of an attach and while its server is DEALLOCATED. By default it is ATTACHING and
	// ATTACHED at those times.
	ReserveVolumes bool
	// BlockedVolumeDeleteIsInvalid makes deleting a volume that is attached, is busy
	// or has snapshots fail with 400 instead of 409.
	BlockedVolumeDeleteIsInvalid bool
	// LateNetworkUpdates makes a network UPDATING for NetworkTime after an update, with
	// its old values. By default an update is carried out at once.
	LateNetworkUpdates bool
	// ReorderNameservers makes the API report a network's nameservers in reverse order.
	ReorderNameservers bool
	// RevokedKeyIsBadRequest makes the token endpoint refuse a key with the error
	// "Bad Request" and a message, instead of "invalid_grant".
	RevokedKeyIsBadRequest bool
}

// Quota names a resource limit of a project.
type Quota string

// The quotas. A server uses the vCPUs and RAM of its [MachineSize].
const (
	QuotaVCPUs              = Quota(sim.QuotaVCPU)
	QuotaRAMMiB             = Quota(sim.QuotaRAM)
	QuotaNetworks           = Quota(sim.QuotaNetworks)
	QuotaNICs               = Quota(sim.QuotaNICs)
	QuotaVolumes            = Quota(sim.QuotaVolumes)
	QuotaVolumeGB           = Quota(sim.QuotaGigabytes)
	QuotaPublicIPs          = Quota(sim.QuotaPublicIPs)
	QuotaSecurityGroups     = Quota(sim.QuotaGroups)
	QuotaSecurityGroupRules = Quota(sim.QuotaRules)
	QuotaLoadBalancers      = Quota(sim.QuotaBalancers)
)

// Realistic returns options under which operations take about as long as they
// are reported to take on STACKIT: for example, a boot takes 75 to 145 s. It
// sets none of the lags, for which there are no reports. Use it in virtual
// time.
func Realistic() Options {
	return Options{
		BootTime:               75 * time.Second,
		BootSpread:             70 * time.Second,
		DeleteTime:             16 * time.Second,
		NetworkTime:            5 * time.Second,
		VolumeTime:             5 * time.Second,
		LoadBalancerTime:       150 * time.Second,
		LoadBalancerUpdateTime: 15 * time.Second,
		LoadBalancerDeleteTime: 45 * time.Second,
		Latency:                50 * time.Millisecond,
	}
}
