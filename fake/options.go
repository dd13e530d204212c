package fake

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/sim"
)

// Options configure a [Cloud]. In the zero value everything is instant, nothing
// is limited, and no authentication is needed.
type Options struct {
	// Seed decides IDs, boot times and which requests a [Fault] with a
	// Probability hits. The same seed and order of requests give the same run.
	Seed uint64

	// BootTime is how long a server is CREATING. It has no NIC or address for
	// the first four fifths of its boot.
	BootTime time.Duration
	// BootSpread is the most that is added at random to each server's boot.
	BootSpread time.Duration
	// DeleteTime is how long a server is DELETING.
	DeleteTime time.Duration
	// NetworkTime is how long a network takes to be created, and to be deleted.
	NetworkTime time.Duration
	// VolumeTime is how long a volume takes to be created, and to be deleted.
	VolumeTime time.Duration
	// LoadBalancerTime is how long a new load balancer is PENDING.
	LoadBalancerTime time.Duration
	// LoadBalancerUpdateTime is how long it is PENDING after a later write.
	LoadBalancerUpdateTime time.Duration
	// LoadBalancerDeleteTime is how long it is TERMINATING.
	LoadBalancerDeleteTime time.Duration
	// Latency is how long every request takes. The cloud acts halfway through.
	Latency time.Duration

	// ListLag is how long IaaS lists miss a resource after its create request.
	ListLag time.Duration
	// ReadLag is how long a read of a new server by its ID answers 404.
	ReadLag time.Duration
	// ReleaseLag is how long NICs and volumes stay bound to a server that is
	// gone. Those that die with the server last as long.
	ReleaseLag time.Duration
	// DeletedLag is how long a server or volume that is gone is still
	// reported, with the status DELETED.
	DeletedLag time.Duration

	// RequireAuth makes the APIs answer 401 to a request without a good token.
	// [Project.Config] then carries a service account key.
	RequireAuth bool
	// TokenLifetime is how long an access token is good. The default is an hour.
	TokenLifetime time.Duration

	// Catalogue limits the images, machine types and key pairs that exist.
	Catalogue Catalogue
	// Quotas are each project's limits. What has no entry is unlimited.
	Quotas map[Quota]int
	// ZoneCapacity is how many servers fit into a zone, such as "eu01-1", over
	// all projects. One more is accepted, and ends its boot in ERROR. A zone
	// without an entry is unlimited.
	ZoneCapacity map[string]int
	// PageSize, if set, is the most load balancers on one page of their list.
	PageSize int
	// LoadBalancerServiceOnDemand makes a project without a load balancer answer
	// 403 "Service not enabled" to every load balancer request but a create, as
	// a new project on STACKIT does. The service is on while there is a balancer.
	LoadBalancerServiceOnDemand bool

	// Assume selects other readings of behaviour for which evidence is lacking.
	Assume Assumptions
}

// Catalogue lists what servers can be made from. A nil list accepts any
// well-formed value; an empty one accepts none.
type Catalogue struct {
	ImageIDs     []string
	MachineTypes []string
	KeyPairs     []string
}

// Assumptions are points on which the real cloud may differ from the fake's
// default. Code for production should pass its tests with each on and off.
type Assumptions struct {
	// RefuseAttachedNICDelete answers 409 to deleting an attached NIC. By
	// default the delete succeeds and cuts the server off.
	RefuseAttachedNICDelete bool
	// ApplyGroupsToGivenNICs adds a new server's security groups to the NICs
	// that it was given. By default they reach only a NIC made for the server.
	ApplyGroupsToGivenNICs bool
	// DuplicateGroupConflicts answers 409, not 400, to adding a security group
	// to a server that has it.
	DuplicateGroupConflicts bool
	// RefuseWritesWhilePending answers 409 to a write to a PENDING load balancer.
	RefuseWritesWhilePending bool
	// UnknownTargetsInactive puts a load balancer in ERROR while a target's
	// address belongs to no server. By default only a target whose server is
	// not ACTIVE does that.
	UnknownTargetsInactive bool
	// QuotaStatus, if set, is the HTTP status of every IaaS quota error. By
	// default it is 429 for NICs and public IPs, 413 for volumes, and else 403.
	QuotaStatus int
}

// Quota is something of which a project can have only so much.
type Quota string

// The quotas. A machine type has as many vCPUs as the number after its dot, 4
// for c2i.4, and 4096 MiB for each.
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

// Realistic returns options under which things take about as long as they are
// reported to take on STACKIT: a boot, for one, 75 to 145 s. It sets none of
// the lags, for which there are no reports. Use it in virtual time.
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

// check names every field that makes no sense.
func (o Options) check() error {
	var errs []error
	durations := map[string]time.Duration{
		"BootTime": o.BootTime, "BootSpread": o.BootSpread, "DeleteTime": o.DeleteTime,
		"NetworkTime": o.NetworkTime, "VolumeTime": o.VolumeTime, "LoadBalancerTime": o.LoadBalancerTime,
		"LoadBalancerUpdateTime": o.LoadBalancerUpdateTime, "LoadBalancerDeleteTime": o.LoadBalancerDeleteTime,
		"Latency": o.Latency, "ListLag": o.ListLag, "ReadLag": o.ReadLag, "ReleaseLag": o.ReleaseLag,
		"DeletedLag": o.DeletedLag, "TokenLifetime": o.TokenLifetime,
	}
	for _, name := range slices.Sorted(maps.Keys(durations)) {
		if durations[name] < 0 {
			errs = append(errs, fmt.Errorf("field %s is negative", name))
		}
	}
	if o.PageSize < 0 {
		errs = append(errs, errors.New("field PageSize is negative"))
	}
	if s := o.Assume.QuotaStatus; s != 0 && (s < 400 || s > 599) {
		errs = append(errs, fmt.Errorf("field Assume.QuotaStatus is %d, not an error status", s))
	}
	for _, q := range slices.Sorted(maps.Keys(o.Quotas)) {
		errs = append(errs, sim.Quota(q).Check())
	}
	return errors.Join(errs...)
}

// config shares no memory with o.
func (o Options) config() sim.Config {
	quotas := make(map[sim.Quota]int, len(o.Quotas))
	for q, limit := range o.Quotas {
		quotas[sim.Quota(q)] = limit
	}
	return sim.Config{
		Seed: o.Seed, BootTime: o.BootTime, BootSpread: o.BootSpread, DeleteTime: o.DeleteTime,
		NetworkTime: o.NetworkTime, VolumeTime: o.VolumeTime, BalancerTime: o.LoadBalancerTime,
		BalancerUpdateTime: o.LoadBalancerUpdateTime, BalancerDeleteTime: o.LoadBalancerDeleteTime,
		Latency: o.Latency, ListLag: o.ListLag, ReadLag: o.ReadLag, ReleaseLag: o.ReleaseLag, DeletedLag: o.DeletedLag,
		RequireAuth: o.RequireAuth, TokenLifetime: o.TokenLifetime,

		Images:       slices.Clone(o.Catalogue.ImageIDs),
		MachineTypes: slices.Clone(o.Catalogue.MachineTypes),
		KeyPairs:     slices.Clone(o.Catalogue.KeyPairs),
		Quotas:       quotas, ZoneCapacity: maps.Clone(o.ZoneCapacity), PageSize: o.PageSize,
		BalancerServiceOnDemand: o.LoadBalancerServiceOnDemand,

		RefuseAttachedNICDelete:  o.Assume.RefuseAttachedNICDelete,
		ApplyGroupsToGivenNICs:   o.Assume.ApplyGroupsToGivenNICs,
		DuplicateGroupConflicts:  o.Assume.DuplicateGroupConflicts,
		RefuseWritesWhilePending: o.Assume.RefuseWritesWhilePending,
		UnknownTargetsInactive:   o.Assume.UnknownTargetsInactive,
		QuotaStatus:              o.Assume.QuotaStatus,
	}
}
