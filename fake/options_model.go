package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// check returns an error that names every invalid field.
func (o Options) check() error {
	var errs []error
	for field, value := range reflect.ValueOf(o).Fields() {
		switch {
		case value.CanInt() && value.Int() < 0:
			errs = append(errs, fmt.Errorf("field %s is negative", field.Name))
		case value.CanFloat() && !isRate(value.Float()):
			errs = append(errs, fmt.Errorf("field %s is negative or not a finite number", field.Name))
		}
	}
	s := o.Assume.QuotaStatus
	if s != 0 && (s < 400 || s > 599) {
		errs = append(errs, fmt.Errorf("field Assume.QuotaStatus is %d, not an error status", s))
	}
	for _, q := range slices.Sorted(maps.Keys(o.Quotas)) {
		errs = append(errs, sim.Quota(q).Check())
	}
	return errors.Join(errs...)
}

func isRate(f float64) bool { return f >= 0 && !math.IsInf(f, 0) }

// durations yields each duration of the options, by the name of its field.
func (o *Options) durations() iter.Seq2[string, *time.Duration] {
	return func(yield func(string, *time.Duration) bool) {
		for field, value := range reflect.ValueOf(o).Elem().Fields() {
			d, ok := reflect.TypeAssert[*time.Duration](value.Addr())
			if ok && !yield(field.Name, d) {
				return
			}
		}
	}
}

// inRealTime returns the options with Speed applied.
func (o Options) inRealTime() Options {
	f := speed.Factor(o.Speed)
	for _, d := range o.durations() {
		if d != &o.TokenLifetime {
			*d = f.Real(*d)
		}
	}
	o.RequestsPerSecond = f.Rate(o.RequestsPerSecond)
	return o
}

// forModel returns a deep copy of the options in the model's types, which are generated from these.
func (o Options) forModel() (model sim.Options, _ error) {
	data, err := json.Marshal(o)
	if err != nil {
		return model, err
	}
	err = json.Unmarshal(data, &model)
	return model, err
}
