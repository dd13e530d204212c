package main

import (
	"errors"
	"maps"
	"slices"
	"strconv"

	"github.com/google/uuid"

	"github.com/stackit-machinery/machinery/fake"
)

const configVersion = 1

// config is the file named by -config. [keyOf] gives each field's key.
type config struct {
	Version int
	Profile profile
	Seed    uint64
	Speed   *float64

	Timings             timings
	Assumptions         fake.Assumptions
	Catalogue           fake.Catalogue
	Quotas              quotas
	ZoneCapacity        map[string]int
	MachineTypeCapacity map[string]map[string]int

	UnfilledNICs                bool
	RequestsPerSecond           float64
	RequestBurst                int
	PageSize                    int
	LoadBalancerServiceOnDemand bool

	Projects []projectConfig
}

// loadConfig reads a file, and finds all mistakes except those that only seeding shows.
// An empty name stands for a file that sets nothing.
func loadConfig(name string) (config, *source, error) {
	if name == "" {
		return config{}, &source{}, nil
	}
	src, err := readSource(name)
	if err != nil {
		return config{}, nil, err
	}
	// The version comes first, because another version's keys would be reported as unknown.
	if err := checkVersion(src); err != nil {
		return config{}, nil, err
	}
	var cfg config
	if err := src.decode(&cfg); err != nil {
		return config{}, nil, err
	}
	return cfg, src, cfg.check(src)
}

func checkVersion(src *source) error {
	members, err := src.members()
	if err != nil {
		return err
	}
	raw, ok := members["version"]
	if !ok {
		return src.errorf("version", `missing; add "version": %d`, configVersion)
	}
	// Decoding reports a version that is not a number.
	version, parseErr := strconv.Atoi(string(raw))
	if parseErr == nil && version != configVersion {
		return src.errorf("version", "this program reads version %d, not version %d", configVersion, version)
	}
	return nil
}

func (c config) check(src *source) error {
	if c.Speed != nil && *c.Speed == 0 {
		return src.errorf("speed", "want %s", wantSpeed)
	}
	status := c.Assumptions.QuotaStatus
	if status != 0 && (status < 400 || status > 599) {
		return src.errorf("assumptions.quotaStatus", "want a status from 400 to 599")
	}
	for i, id := range c.Catalogue.ImageIDs {
		if !isUUID(id) {
			return src.errorf(place("catalogue.imageIDs").index(i), "want %s", wantUUID)
		}
	}
	return nil
}

// checkZones refuses a capacity that would limit nothing, because no project has its zone.
func (c config) checkZones(src *source, regions []string) error {
	var zones []string
	for _, region := range regions {
		zones = append(zones, region+"-1", region+"-2", region+"-3", region+"-m")
	}
	for _, zone := range slices.Sorted(maps.Keys(c.ZoneCapacity)) {
		if !slices.Contains(zones, zone) {
			return src.errorf(place("zoneCapacity").key(zone), "no project has this zone; want one such as %s", zones[0])
		}
	}
	return nil
}

// quotas are limits by the names that the API gives them.
type quotas map[fake.Quota]int

func (quotas) keys() []string {
	return mapSlice([]fake.Quota{
		fake.QuotaVCPUs, fake.QuotaRAMMiB, fake.QuotaNetworks, fake.QuotaNICs, fake.QuotaVolumes, fake.QuotaVolumeGB,
		fake.QuotaPublicIPs, fake.QuotaSecurityGroups, fake.QuotaSecurityGroupRules, fake.QuotaLoadBalancers,
		"snapshots", "backups", "backupGigabytes", "credentials",
	}, func(q fake.Quota) string { return string(q) })
}

const wantUUID = "a lower-case UUID"

// A resourceID is a UUID in the only form that the API accepts.
type resourceID string

func (id *resourceID) UnmarshalText(text []byte) error {
	if !isUUID(string(text)) {
		return errors.New("want " + wantUUID)
	}
	*id = resourceID(text)
	return nil
}

func isUUID(text string) bool {
	id, err := uuid.Parse(text)
	return err == nil && id.String() == text
}
