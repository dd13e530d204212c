package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
)

// LoadProfile returns the options under which the fake behaves like the backend
// of a conformance run. report is the JSON that the run wrote, in UTF-8, or in
// UTF-16 with a byte order mark.
//
// The result is [Realistic], changed by each timing, lag and reading that the
// report shows. A report never sets quotas, capacity, the catalogue, the rate
// limit or authentication.
//
// Reports of earlier releases load too. It returns an error for a format that is
// newer than this release, and for a report that shows nothing.
func LoadProfile(report []byte) (Options, error) {
	opts := Realistic()
	p, err := profile.Parse(report)
	if err == nil {
		err = errors.Join(opts.setTimings(p.Timings), opts.setReadings(p.Readings))
	}
	if err == nil {
		err = opts.check()
	}
	if err != nil {
		return Options{}, fmt.Errorf("loading a profile: %w", err)
	}
	return opts, nil
}

func (o *Options) setTimings(timings map[string]string) error {
	fields := map[string]*time.Duration{}
	for name, d := range o.durations() {
		fields[keyOf(name)] = d
	}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(timings)) {
		field := fields[key]
		d, err := time.ParseDuration(timings[key])
		switch {
		case field == nil:
			errs = append(errs, fmt.Errorf("timings: unknown key %q; want one of %v", key, slices.Sorted(maps.Keys(fields))))
		case err != nil || d < 0:
			errs = append(errs, fmt.Errorf(`timings.%s: want a duration such as "90s", not %q`, key, timings[key]))
		default:
			*field = d
		}
	}
	return errors.Join(errs...)
}

func (o *Options) setReadings(readings map[string]any) error {
	fields := map[string]any{
		"unfilledNICs": &o.UnfilledNICs, "loadBalancerServiceOnDemand": &o.LoadBalancerServiceOnDemand, "pageSize": &o.PageSize,
	}
	for field, value := range reflect.ValueOf(&o.Assume).Elem().Fields() {
		fields[keyOf(field.Name)] = value.Addr().Interface()
	}
	var errs []error
	for _, key := range slices.Sorted(maps.Keys(readings)) {
		raw, err := json.Marshal(readings[key])
		switch {
		case fields[key] == nil:
			errs = append(errs, fmt.Errorf("readings: unknown key %q; want one of %v", key, slices.Sorted(maps.Keys(fields))))
		case err != nil || readings[key] == nil || json.Unmarshal(raw, fields[key]) != nil:
			want := "a whole number"
			if _, isBool := fields[key].(*bool); isBool {
				want = "true or false"
			}
			errs = append(errs, fmt.Errorf("readings.%s: want %s, not %s", key, want, raw))
		}
	}
	return errors.Join(errs...)
}

// keyOf returns what a report calls a field.
func keyOf(field string) string { return strings.ToLower(field[:1]) + field[1:] }
