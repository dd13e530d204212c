// Package profile is the part of a conformance report that describes the backend.
// Package conformance writes it and package fake reads it, and neither could
// import these names from the other without exporting them.
package profile

// Version is the format of the reports that are written. Version 1 has no version
// field, timings or readings.
const Version = 2

// A Timing is the key of a measured duration. It is the name of a field of
// fake.Options, with a lower-case first letter.
type Timing string

// The timings that a run measures.
const (
	BootTime               Timing = "bootTime"
	BootSpread             Timing = "bootSpread"
	DeleteTime             Timing = "deleteTime"
	NetworkTime            Timing = "networkTime"
	VolumeTime             Timing = "volumeTime"
	LoadBalancerTime       Timing = "loadBalancerTime"
	LoadBalancerUpdateTime Timing = "loadBalancerUpdateTime"
	LoadBalancerDeleteTime Timing = "loadBalancerDeleteTime"
	Latency                Timing = "latency"
	ListLag                Timing = "listLag"
	ReadLag                Timing = "readLag"
	ReleaseLag             Timing = "releaseLag"
	DeletedLag             Timing = "deletedLag"
)
