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
	// Connect returns the backend. It is required. Run calls it once, inside the
	// synctest bubble if VirtualTime is set.
	Connect func() Backend
	// VirtualTime runs the cases in a testing/synctest bubble, where waiting takes
	// no real time. The backend must then run in this process, and be created by
	// Connect.
	VirtualTime bool
	// Log receives the progress of the run: what it will create, the result of each
	// case, a table of the probes, and any resources left over. The default is the
	// test's output under -v, and no output otherwise.
	Log io.Writer
	// Report, if set, receives the outcome as one JSON object, even if the run fails.
	Report io.Writer
}

// A Backend is a project to run in. It may hold other resources, which a run
// reads in lists and never changes.
type Backend struct {
	// Config configures the run's clients. The probes use its Transport too.
	// ReadOnly must not be set.
	Config stackit.Config
	// ImageID is the image that servers boot from. It is required, and must fit
	// on a volume of 32 GB.
	ImageID string
	// MachineType is the machine type of the servers. It is required.
	MachineType string
	// Zone is the availability zone of the servers and volumes. It is required.
	Zone string
	// Cloud, if set, is the fake that Config connects to. The cases that need
	// injected faults, quotas or a full zone then run in projects that they add to
	// it. If it is nil, those cases are skipped.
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
	// The probes bypass the client, so they would create what the clean-up could not delete.
	if b.Config.ReadOnly {
		return errors.New("the suite writes, but Config.ReadOnly (STACKIT_READ_ONLY) is set; unset it, or use -real -read-only to only read the project")
	}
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
