package conformance

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/test/loopback"
	"github.com/stackit-machinery/machinery/stackit"
)

// realFlags are the flags of a run on the project in the environment.
type realFlags struct {
	real, readOnly           bool
	image, machineType, zone string
	report, sweep            string
}

var (
	flags realFlags
	// realBackend is set, with -real, before any test runs.
	realBackend Backend
	realTestRan bool
)

func TestMain(m *testing.M) {
	flag.BoolVar(&flags.real, "real", false, "run on the project in the environment, which costs money")
	flag.BoolVar(&flags.readOnly, "read-only", false, "with -real: only read the project, which is safe and costs nothing")
	flag.StringVar(&flags.image, "image", "", "with -real: the servers' image `ID` (default $STACKIT_IMAGE_ID)")
	flag.StringVar(&flags.machineType, "machine-type", "", "with -real: the servers' `type` (default $STACKIT_MACHINE_TYPE)")
	flag.StringVar(&flags.zone, "zone", "", "with -real: the availability `zone` (default $STACKIT_ZONE)")
	flag.StringVar(&flags.report, "report", "", "with -real: write the outcome as JSON to this `file`")
	flag.StringVar(&flags.sweep, "sweep", "", "with -real: only delete what the `run` with this ID left, or what \"all\" runs left")
	flag.Parse()

	if err := prepareRealRun(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	code := m.Run()
	if flags.real && !realTestRan {
		fmt.Fprintln(os.Stderr, "-real was given, but -run or -skip left out TestReal")
		code = 2
	}
	os.Exit(code)
}

func prepareRealRun() (err error) {
	if !flags.real {
		if flags != (realFlags{}) {
			return errors.New("-read-only, -image, -machine-type, -zone, -report and -sweep need -real")
		}
		return nil
	}
	loopback.LiftFor(os.Getenv("STACKIT_IAAS_ENDPOINT"))
	if realBackend, err = flags.backend(); err != nil {
		return err
	}
	// The time limit is for the real run, not for the tests on the fake.
	if run := flag.Lookup("test.run").Value; run.String() == "" {
		return run.Set("^TestReal$")
	}
	return nil
}

var runID = regexp.MustCompile(fmt.Sprintf(`^([a-z2-7]{%d}|%s)$`, runIDLength, everyRun))

// backend reads the settings, and reports all that are missing or wrong at once.
func (f realFlags) backend() (Backend, error) {
	var problems []string
	setting := func(flagValue, variable, flagName string) string {
		value := strings.TrimSpace(cmp.Or(flagValue, os.Getenv(variable)))
		if value == "" {
			problems = append(problems, variable+" is not set"+flagName)
		}
		return value
	}
	setting("", "STACKIT_PROJECT_ID", "")
	setting("", "STACKIT_REGION", "")
	config, err := stackit.ConfigFromEnv()
	config.DefaultCredentials = true
	if err != nil {
		problems = append(problems, err.Error())
	}
	// With a project and a region that are sure to pass, only the credentials can fail.
	if _, err := stackit.New(stackit.Config{ProjectID: unusedID(), Region: "eu01", DefaultCredentials: true, NoAuth: config.NoAuth}); err != nil {
		problems = append(problems, "there are no credentials, such as a key at STACKIT_SERVICE_ACCOUNT_KEY_PATH: "+err.Error())
	}

	b := Backend{Config: config}
	switch {
	case f.readOnly && f.sweep != "":
		problems = append(problems, "-sweep deletes, and so excludes -read-only")
	case f.readOnly:
	case f.sweep == "":
		b.ImageID = setting(f.image, "STACKIT_IMAGE_ID", ", nor -image")
		b.MachineType = setting(f.machineType, "STACKIT_MACHINE_TYPE", ", nor -machine-type")
		b.Zone = setting(f.zone, "STACKIT_ZONE", ", nor -zone")
	case !runID.MatchString(f.sweep):
		problems = append(problems, fmt.Sprintf("-sweep takes the ID that a run printed at its start, or %q", everyRun))
	}
	if len(problems) > 0 {
		return Backend{}, errors.New("cannot run with -real:\n  " + strings.Join(problems, "\n  "))
	}
	return b, nil
}

func TestReal(t *testing.T) {
	if !flags.real {
		t.Skip("it needs -real, and a project in the environment")
	}
	realTestRan = true
	log := liveOutput(t)
	if flags.readOnly {
		surveyReal(t, realBackend.Config, flags.report, log)
		return
	}
	if flags.sweep != "" {
		_, release := surviveLostTerminal()
		defer release()
		require.NoError(t, sweepKilledRun(t.Context(), realBackend.Config, flags.sweep, log))
		return
	}
	h := Harness{Connect: func() Backend { return realBackend }, Log: log}
	if flags.report != "" {
		report, err := os.Create(flags.report)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, report.Close()) })
		h.Report = report
	}
	Run(t, h)
}

// liveOutput is seen while the run goes on. Without -v, go test holds back a
// package's output and drops it on success, so the terminal is written directly.
func liveOutput(t *testing.T) io.Writer {
	if testing.Verbose() {
		return os.Stdout
	}
	terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0)
	if err != nil {
		return os.Stdout
	}
	t.Cleanup(func() { require.NoError(t, terminal.Close()) })
	return terminal
}

func sweepKilledRun(ctx context.Context, config stackit.Config, runID string, log io.Writer) error {
	bootVolumes := recordBootVolumes(&config, runID)
	client, err := stackit.New(config)
	if err != nil {
		return err
	}
	plan, err := client.PlanSweep(ctx, runSelection(runID))
	if err != nil {
		return err
	}
	fmt.Fprint(log, plan)
	err = sweepRun(ctx, client, runID, time.Second)
	err = errors.Join(err, bootVolumes.removeLeft(ctx, client, time.Second))
	if err != nil {
		return err
	}
	fmt.Fprintln(log, "nothing is left")
	return nil
}
