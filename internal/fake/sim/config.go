package sim

import "time"

// Config sets a cloud's behaviour. Package fake documents each field.
type Config struct {
	Seed uint64

	BootTime, BootSpread, DeleteTime time.Duration
	NoCapacityTime                   time.Duration
	NetworkTime, VolumeTime          time.Duration
	BalancerTime                     time.Duration
	BalancerUpdateTime               time.Duration
	BalancerDeleteTime               time.Duration
	Latency                          time.Duration

	ListLag, ReadLag, ReleaseLag, DeletedLag time.Duration

	UnfilledNICs bool

	RequestsPerSecond float64
	RequestBurst      int

	RequireAuth   bool
	TokenLifetime time.Duration

	// A nil catalogue accepts every well-formed value.
	Images, MachineTypes, KeyPairs []string

	Quotas       map[Quota]int
	ZoneCapacity map[string]int
	PageSize     int

	BalancerServiceOnDemand bool

	RefuseAttachedNICDelete      bool
	ApplyGroupsToGivenNICs       bool
	DuplicateGroupConflicts      bool
	DuplicateGroupStopsAttach    bool
	RefuseWritesWhilePending     bool
	UnknownTargetsInactive       bool
	QuotaStatus                  int
	RequireBootVolumeSize        bool
	RequireBootVolumeSource      bool
	RefuseEphemeralAddressUpdate bool
	PoolWriteKeepsVersion        bool
}
