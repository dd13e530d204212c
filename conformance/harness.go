package conformance

import (
	"errors"
	"io"
	"strings"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Harness tells [Run] how to reach a backend, and where to report.
type Harness struct {
	// Connect is required. Run calls it once, in the bubble if there is one.
	Connect func() Backend
	// VirtualTime runs the cases in a testing/synctest bubble, where waiting
	// costs nothing. The backend must then be in process, and made by Connect.
	VirtualTime bool
	// Log receives what the run will create, each case as it ends, a table of the
	// probes, and what is left. The default is the test's output, under -v only.
	Log io.Writer
	// Report, if set, receives the outcome as one JSON object, even if the run fails.
	Report io.Writer
}

// A Backend is a project to run in. It may hold other resources, which a run
// reads in lists and never changes.
type Backend struct {
	// Config is for the run's clients. Its Transport also carries the probes.
	Config stackit.Config
	// ImageID, MachineType and Zone are required, and describe each server. The
	// image must fit a volume of 32 GB.
	ImageID, MachineType, Zone string
	// Cloud, if set, is the fake that Config leads to. The cases that need faults,
	// quotas or a full zone then run in projects that they add to it. Without it
	// they are skipped.
	Cloud *fake.Cloud
}

// Fake returns the harness for a new fake cloud, in virtual time. It can be used
// for any number of runs.
func Fake(opts fake.Options) Harness {
	return Harness{VirtualTime: true, Connect: func() Backend {
		cloud := fake.New(opts)
		config := cloud.Config()
		return Backend{Config: config, ImageID: fake.ImageID, MachineType: fake.MachineType, Zone: config.Region + "-1", Cloud: cloud}
	}}
}

func (b Backend) check() error {
	var missing []string
	for _, field := range [][2]string{{"ImageID", b.ImageID}, {"MachineType", b.MachineType}, {"Zone", b.Zone}} {
		if field[1] == "" {
			missing = append(missing, field[0])
		}
	}
	if len(missing) > 0 {
		return errors.New("the Backend lacks " + strings.Join(missing, ", "))
	}
	return nil
}
