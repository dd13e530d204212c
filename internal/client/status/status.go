// Package status says what each status of the APIs means to the client. "make spec" fails if
// the OpenAPI files have one that these tables lack. The tables must not be changed at run time.
package status

import "strings"

// A Meaning is what the client concludes from a status.
type Meaning int

const (
	// Unknown is the meaning of a status that is in no table. It is never ready, free or gone.
	Unknown Meaning = iota
	// Creating is on its way to being ready for the first time.
	Creating
	// Ready can be used.
	Ready
	// Maintained is a server that the cloud works on without stopping it. It is ready if it runs.
	Maintained
	// Changing will reach another status by itself. Until then its fields may be out of date.
	Changing
	// Stopped stays as it is until somebody acts.
	Stopped
	// Failed is what the cloud has given up on.
	Failed
	// Deleting is on its way to being gone.
	Deleting
	// Gone does not exist. Package iaas turns it into "not found", so no caller sees it.
	Gone
)

// Servers holds the statuses of a server.
var Servers = map[string]Meaning{
	"CREATING":     Creating,
	"ACTIVE":       Ready,
	"BACKING-UP":   Maintained,
	"MIGRATING":    Maintained,
	"SNAPSHOTTING": Maintained,
	"DEALLOCATING": Changing,
	"REBOOT":       Changing,
	"REBOOTING":    Changing,
	"REBUILD":      Changing,
	"REBUILDING":   Changing,
	"RESCUING":     Changing,
	"RESIZING":     Changing,
	"RESTORING":    Changing,
	"STARTING":     Changing,
	"STOPPING":     Changing,
	"UNRESCUING":   Changing,
	"UPDATING":     Changing,
	"DEALLOCATED":  Stopped,
	"INACTIVE":     Stopped,
	"PAUSED":       Stopped,
	"RESCUE":       Stopped,
	"ERROR":        Failed,
	"DELETING":     Deleting,
	"DELETED":      Gone,
}

// These are the statuses of a server in which a start, or a stop, has nothing left to do.
var (
	// SwitchingOn end with the server running.
	SwitchingOn = []string{"CREATING", "STARTING", "REBOOT", "REBOOTING"}
	// SwitchingOff end in one of SwitchedOff.
	SwitchingOff = []string{"STOPPING", "DEALLOCATING"}
	// SwitchedOff are those of a server that has been shut down.
	SwitchedOff = []string{"INACTIVE", "DEALLOCATED"}
)

// Power holds the power statuses of a server.
var Power = map[string]Meaning{
	"RUNNING": Ready,
	"STOPPED": Stopped,
	"CRASHED": Failed,
	"ERROR":   Failed,
}

// OfServer returns what a status and a power status mean together. It never returns Maintained.
// The power status is empty if the API does not report it.
func OfServer(status, power string) Meaning {
	meaning := Servers[status]
	switch {
	case meaning == Ready && power != "":
		return Power[power]
	case meaning == Maintained && Power[power] == Ready:
		return Ready
	case meaning == Maintained:
		// A server is not given up for what it reports half-way between two hosts.
		return Changing
	}
	return meaning
}

// A Volume is what a volume's status means.
type Volume struct {
	Meaning Meaning
	// IsFree is whether the status shows that no server has the volume. That a volume names
	// no server does not show it.
	IsFree bool
	// IsReserved is whether a server has a claim on the volume, and does not use it now.
	IsReserved bool
}

// Volumes holds the statuses of a volume.
var Volumes = map[string]Volume{
	"CREATING":                    {Meaning: Creating},
	"DOWNLOADING":                 {Meaning: Creating},
	"AVAILABLE":                   {Meaning: Ready, IsFree: true},
	"ATTACHED":                    {Meaning: Ready},
	"RESERVED":                    {Meaning: Changing, IsReserved: true},
	"ATTACHING":                   {Meaning: Changing},
	"AWAITING-TRANSFER":           {Meaning: Changing},
	"BACKING-UP":                  {Meaning: Changing},
	"DETACHING":                   {Meaning: Changing},
	"MAINTENANCE":                 {Meaning: Changing},
	"RESIZING":                    {Meaning: Changing},
	"RESTORING-BACKUP":            {Meaning: Changing},
	"RETYPING":                    {Meaning: Changing},
	"UPLOADING":                   {Meaning: Changing},
	"ERROR":                       {Meaning: Failed},
	"ERROR_BACKING-UP":            {Meaning: Failed},
	"ERROR_DELETING":              {Meaning: Failed},
	"ERROR_KMS-ENCRYPTION-PARAMS": {Meaning: Failed},
	"ERROR_RESIZING":              {Meaning: Failed},
	"ERROR_RESTORING-BACKUP":      {Meaning: Failed},
	"DELETING":                    {Meaning: Deleting},
	"DELETED":                     {Meaning: Gone},
}

// OfVolume returns what a volume's status means. Each operation on volumes has an error status
// of its own, so a new one is taken for a failure too.
func OfVolume(status string) Volume {
	meaning, isKnown := Volumes[status]
	if !isKnown && strings.HasPrefix(status, "ERROR_") {
		return Volume{Meaning: Failed}
	}
	return meaning
}

// Networks holds the statuses of a network.
var Networks = map[string]Meaning{
	"CREATING": Creating,
	"CREATED":  Ready,
	"UPDATED":  Ready,
	"UPDATING": Changing,
	"FAILED":   Failed,
	"DELETING": Deleting,
	"DELETED":  Gone,
}

// Balancers holds the statuses of a load balancer, without the API's prefix "STATUS_".
var Balancers = map[string]Meaning{
	"UNSPECIFIED": Unknown,
	"PENDING":     Creating, // Also after an update, which the API does not tell from a create.
	"READY":       Ready,
	"ERROR":       Failed,
	"TERMINATING": Deleting,
}

// A Problem is what an entry in a load balancer's list of errors means.
type Problem int

const (
	// Fault fails the balancer. A type that is in no table is one.
	Fault Problem = iota
	// OverQuota is a fault for lack of quota.
	OverQuota
	// NoCapacity is a fault for lack of addresses.
	NoCapacity
	// Harmless leaves the balancer serving.
	Harmless
)

// Problems holds the types of a load balancer's errors.
var Problems = map[string]Problem{
	"TYPE_TARGET_NOT_ACTIVE":           Harmless, // It is normal while targets boot.
	"TYPE_QUOTA_SECGROUP_EXCEEDED":     OverQuota,
	"TYPE_QUOTA_SECGROUPRULE_EXCEEDED": OverQuota,
	"TYPE_IP_EXHAUSTED":                NoCapacity,
	"TYPE_DNS_NOT_CONFIGURED":          Fault,
	"TYPE_FIP_NOT_CONFIGURED":          Fault,
	"TYPE_FIP_NOT_FOUND":               Fault,
	"TYPE_INTERNAL":                    Fault,
	"TYPE_LOGS_MISCONFIGURED":          Fault,
	"TYPE_METRICS_MISCONFIGURED":       Fault,
	"TYPE_PORT_NOT_CONFIGURED":         Fault,
	"TYPE_UNSPECIFIED":                 Fault,
	"TYPE_VM_PORT_NOT_CONFIGURED":      Fault,
}
