// Package demo is the code shared by the example programs: it picks the cloud,
// counts writes, and makes sure that a run leaves nothing behind.
package demo

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Cloud is where an example runs, and what it makes servers from.
type Cloud struct {
	Config                     stackit.Config
	ImageID, MachineType, Zone string
}

// A Demo is one run of an example.
type Demo struct {
	Cloud
	Client *stackit.Client
	// Name is unique to the run, and Labels go on all that it creates.
	Name   string
	Labels stackit.Labels

	out    io.Writer
	writes atomic.Int64
}

// Main runs an example on the fake, or with -real on the environment's project.
func Main(example func(context.Context, *Demo) error) {
	onReal := flag.Bool("real", false, "use the project in the environment, which costs money; needs "+strings.Join(serverVariables, ", "))
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// After the first signal starts the clean-up, a second one ends the program.
	context.AfterFunc(ctx, stop)

	newProject := fake.Options{BootTime: 400 * time.Millisecond, DeleteTime: 100 * time.Millisecond, LoadBalancerServiceOnDemand: true}
	cloud := OnFake(fake.New(newProject))
	var err error
	cloud.Config.PollInterval = 50 * time.Millisecond
	if *onReal {
		cloud, err = fromEnvironment()
	}
	if err == nil {
		err = Run(ctx, cloud, os.Stdout, example)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

// OnFake returns the Cloud for a fake.
func OnFake(cloud *fake.Cloud) Cloud {
	return Cloud{Config: cloud.Config(), ImageID: fake.ImageID, MachineType: fake.MachineType, Zone: "eu01-1"}
}

var serverVariables = []string{"STACKIT_IMAGE_ID", "STACKIT_MACHINE_TYPE", "STACKIT_ZONE"}

func fromEnvironment() (Cloud, error) {
	config, err := stackit.ConfigFromEnv()
	config.DefaultCredentials = true
	var values, unset []string
	for _, name := range append([]string{"STACKIT_PROJECT_ID", "STACKIT_REGION"}, serverVariables...) {
		value := strings.TrimSpace(os.Getenv(name))
		values = append(values, value)
		if value == "" {
			unset = append(unset, name)
		}
	}
	if len(unset) > 0 {
		err = errors.Join(err, fmt.Errorf("-real needs %s", strings.Join(unset, ", ")))
	}
	return Cloud{Config: config, ImageID: values[2], MachineType: values[3], Zone: values[4]}, err
}

// Run runs an example, and sweeps up after it if it fails or ctx ends.
func Run(ctx context.Context, cloud Cloud, out io.Writer, example func(context.Context, *Demo) error) (err error) {
	d := &Demo{Cloud: cloud, Name: "demo-" + strings.ToLower(rand.Text()[:8]), out: out}
	d.Labels = stackit.Labels{"machinery.example/run": d.Name}
	cloud.Config.Observer.AttemptEnd = func(_ context.Context, a stackit.Attempt) {
		if a.Method != http.MethodGet && a.Service != "token" {
			d.writes.Add(1)
		}
	}
	d.Client, err = stackit.New(cloud.Config)
	if err != nil {
		return err
	}
	d.Printf("Everything gets the label machinery.example/run=%s.", d.Name)
	err = example(ctx, d)
	if err == nil {
		err = d.showNothingIsLeft(ctx)
	}
	if err != nil {
		d.Printf("\nCleaning up after: %v", err)
		return errors.Join(err, d.cleanUp(context.WithoutCancel(ctx)))
	}
	return nil
}

// cleanUp sweeps the run's resources. It retries, because the resource of an
// interrupted create may appear only later.
func (d *Demo) cleanUp(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Minute)
	defer cancel()
	for {
		_, err := d.Client.Sweep(ctx, stackit.SweepSpec{Labels: d.Labels})
		if err == nil {
			return d.showNothingIsLeft(ctx)
		}
		if !stackit.IsRetryable(err) || ctx.Err() != nil {
			return fmt.Errorf("resources of run %s may be left: %w", d.Name, err)
		}
		time.Sleep(5 * time.Second)
	}
}

func (d *Demo) showNothingIsLeft(ctx context.Context) error {
	plan, err := d.Client.PlanSweep(ctx, stackit.SweepSpec{Labels: d.Labels})
	if err != nil {
		return err
	}
	if len(plan.Delete)+len(plan.Spare) > 0 {
		return fmt.Errorf("resources are left:\n%s", plan)
	}
	d.Printf("\nNothing is left.")
	return nil
}

// Printf prints a line of progress.
func (d *Demo) Printf(format string, args ...any) { fmt.Fprintf(d.out, format+"\n", args...) }

// Report prints what a call did to a resource.
func (d *Demo) Report(change stackit.Change, format string, args ...any) {
	d.Printf("  %-9s  %s", change, fmt.Sprintf(format, args...))
}

// A Step is one stage of an example.
type Step struct {
	Title string
	Run   func(context.Context) error
}

// Steps runs the steps until one fails, and prints how many writes each made.
func (d *Demo) Steps(ctx context.Context, steps ...Step) error {
	for _, step := range steps {
		d.Printf("\n%s", step.Title)
		d.writes.Store(0)
		if err := step.Run(ctx); err != nil {
			return err
		}
		d.Printf("  writes: %d", d.writes.Load())
	}
	return nil
}

// Identity returns the labels that identify one resource of the run.
func (d *Demo) Identity(name string) stackit.Labels {
	identity := maps.Clone(d.Labels)
	identity["machinery.example/name"] = name
	return identity
}
