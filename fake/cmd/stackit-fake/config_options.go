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

func timingKeys() []string { return mapSlice(timingFields(), keyOf) }

// timingFields returns the durations of [fake.Options].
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
	opts := c.Options
	opts.Assume = c.Assumptions
	opts.Seed = *cmp.Or(flags.seed, &c.Seed)
	opts.Speed = *cmp.Or(flags.speed, &c.Speed)
	opts.RequireAuth = !flags.noAuth
	for _, field := range timingFields() {
		reflect.ValueOf(&opts).Elem().FieldByIndex(field.Index).SetInt(int64(c.timing(field, flags)))
	}
	if flags.report != nil {
		opts.Assume = flags.report.Assume
		opts.UnfilledNICs = flags.report.UnfilledNICs
		opts.PageSize = flags.report.PageSize
		opts.LoadBalancerServiceOnDemand = flags.report.LoadBalancerServiceOnDemand
	}
	return opts
}

// timing returns the value of one of the timingFields.
func (c config) timing(field reflect.StructField, flags overrides) time.Duration {
	valueIn := func(opts fake.Options) time.Duration {
		return time.Duration(reflect.ValueOf(opts).FieldByIndex(field.Index).Int())
	}
	isMeasured := field.Name != "TokenLifetime" && field.Name != "NoCapacityTime"
	if flags.report != nil && isMeasured {
		return valueIn(*flags.report)
	}
	// No profile has an opinion on lags or token lifetime, so -profile leaves them to the file.
	isOverridden := flags.profile != "" && valueIn(fake.Realistic()) != 0
	d, isInFile := c.Timings[keyOf(field)]
	switch {
	case isInFile && !isOverridden:
		return d
	case cmp.Or(flags.profile, c.Profile) == realistic:
		return valueIn(fake.Realistic())
	}
	return 0
}
