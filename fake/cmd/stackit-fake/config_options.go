package main

import (
	"cmp"
	"errors"
	"reflect"
	"time"

	"github.com/stackit-machinery/machinery/fake"
)

const (
	wantProfile = "instant or realistic"
	wantSpeed   = "a number above zero"
)

// A profile names a set of timings.
type profile string

const (
	instant   profile = "instant"
	realistic profile = "realistic"
)

func (p *profile) UnmarshalText(text []byte) error {
	*p = profile(text)
	if *p != instant && *p != realistic {
		return errors.New("want " + wantProfile)
	}
	return nil
}

// timings has a key for each duration in [fake.Options].
type timings map[string]time.Duration

func (timings) keys() []string { return mapSlice(timingFields(), keyOf) }

func timingFields() (fields []reflect.StructField) {
	for field := range reflect.TypeFor[fake.Options]().Fields() {
		if field.Type == reflect.TypeFor[time.Duration]() {
			fields = append(fields, field)
		}
	}
	return fields
}

// overrides are the flags that win over the file. Each is zero unless it was given.
type overrides struct {
	profile profile
	// report is set in place of profile if -profile named a file.
	report *fake.Options
	seed   *uint64
	speed  *float64
	noAuth bool
}

// options combines the file with the flags.
func (c config) options(flags overrides) fake.Options {
	var opts fake.Options
	if cmp.Or(flags.profile, c.Profile) == realistic {
		opts = fake.Realistic()
	}
	for _, field := range timingFields() {
		// No profile has an opinion on lags or token lifetime, so -profile leaves them to the file.
		overridden := flags.profile != "" && !reflect.ValueOf(fake.Realistic()).FieldByIndex(field.Index).IsZero()
		d, ok := c.Timings[keyOf(field)]
		if ok && !overridden {
			reflect.ValueOf(&opts).Elem().FieldByIndex(field.Index).SetInt(int64(d))
		}
	}
	opts.Seed = *cmp.Or(flags.seed, &c.Seed)
	opts.Speed = *cmp.Or(flags.speed, c.Speed, new(0.0))
	opts.RequireAuth = !flags.noAuth
	opts.Assume = c.Assumptions
	opts.Catalogue = c.Catalogue
	opts.Quotas = c.Quotas
	opts.ZoneCapacity = c.ZoneCapacity
	opts.MachineTypeCapacity = c.MachineTypeCapacity
	opts.RequestsPerSecond = c.RequestsPerSecond
	opts.RequestBurst = c.RequestBurst
	opts.UnfilledNICs = c.UnfilledNICs
	opts.PageSize = c.PageSize
	opts.LoadBalancerServiceOnDemand = c.LoadBalancerServiceOnDemand
	if flags.report != nil {
		return withReport(opts, *flags.report)
	}
	return opts
}
