package main

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/stackit-machinery/machinery/fake"
)

// setProfile takes the value of -profile: a profile's name, or else the path of a
// conformance report.
func (o *overrides) setProfile(value string) error {
	o.profile = ""
	o.report = nil // The last -profile wins.
	name := profile(value)
	if name == instant || name == realistic {
		o.profile = name
		return nil
	}
	src, err := readSource(value)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("want %s, or the path of a conformance report: %w", wantProfile, err)
	}
	if err != nil {
		return err
	}
	report, err := fake.LoadProfile(src.text)
	if err != nil {
		return err
	}
	o.report = &report
	return nil
}
