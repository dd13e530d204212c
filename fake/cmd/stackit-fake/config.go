package main

import (
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

const configVersion = 1

// config is the file named by -config.
type config struct {
	Version int
	Profile profile
	// Timings holds the durations of the options, and Assumptions their field Assume.
	Timings     map[string]time.Duration
	Assumptions fake.Assumptions
	fake.Options
	Projects []projectConfig

	RequireAuth, Assume noKey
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
	if err := src.index(); err != nil {
		return config{}, nil, err
	}
	// The version comes first, because another version's keys would be reported as unknown.
	if err := checkVersion(src); err != nil {
		return config{}, nil, err
	}
	var cfg config
	if err := src.decode(&cfg, json.RejectUnknownMembers(true)); err != nil {
		return config{}, nil, err
	}
	return cfg, src, cfg.check(src)
}

func checkVersion(src *source) error {
	var head struct{ Version *int }
	err := src.decode(&head)
	switch {
	case err != nil:
		return err
	case head.Version == nil:
		return src.errorf("/version", `missing; add "version": %d`, configVersion)
	case *head.Version != configVersion:
		return src.errorf("/version", "this program reads version %d, not version %d", configVersion, *head.Version)
	}
	return nil
}

func (c config) check(src *source) error {
	if src.has("/speed") && c.Speed == 0 {
		return src.errorf("/speed", "want %s", wantSpeed)
	}
	status := c.Assumptions.QuotaStatus
	if status != 0 && (status < 400 || status > 599) {
		return src.errorf("/assumptions/quotaStatus", "want a status from 400 to 599")
	}
	for i, id := range c.Catalogue.ImageIDs {
		if !isUUID(id) {
			return src.errorf(place("/catalogue/imageIDs").index(i), "want %s", wantUUID)
		}
	}
	for _, key := range timingKeys() {
		at := place("").key(key)
		if src.has(at) {
			return src.errorf(at, "belongs in timings")
		}
	}
	for i, project := range c.Projects {
		if err := checkKeys(src, place("/projects").index(i).key("quotas"), project.Quotas, sim.Quotas()); err != nil {
			return err
		}
	}
	return cmp.Or(checkKeys(src, "/timings", c.Timings, timingKeys()), checkKeys(src, "/quotas", c.Quotas, sim.Quotas()))
}

func checkKeys[K ~string, V any](src *source, at place, entries map[K]V, known []string) error {
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if !slices.Contains(known, string(key)) {
			return src.errorf(at.key(string(key)), "%s", unknownKey(known))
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
	check := func(at place, named iter.Seq[string]) error {
		for _, zone := range slices.Sorted(named) {
			if !slices.Contains(zones, zone) {
				return src.errorf(at.key(zone), "no project has this zone; want one such as %s", zones[0])
			}
		}
		return nil
	}
	return cmp.Or(check("/zoneCapacity", maps.Keys(c.ZoneCapacity)), check("/machineTypeCapacity", maps.Keys(c.MachineTypeCapacity)))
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
