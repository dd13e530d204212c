package fake

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/speed"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
)

// The default project.
const (
	defaultProjectID = "00000000-0000-4000-8000-000000000001"
	defaultRegion    = "eu01"
)

// Values that are valid in a server's spec unless a [Catalogue] leaves them out.
// The Seed methods use them as defaults.
const (
	// ImageID is the ID of an image to boot from.
	ImageID = sim.DefaultImageID
	// MachineType is a machine type with two vCPUs.
	MachineType = "c2i.2"
)

// Cloud is a fake STACKIT, made by [New]. It is safe for concurrent use.
//
// It routes requests by path and ignores the host, so it serves the IaaS API,
// the load balancer API and the token endpoint (/token) under any host: as the
// transport of an [http.Client], or as the handler of a server.
type Cloud struct {
	// Project is the default project, in eu01. Its methods seed, inspect and
	// make clients for that project alone.
	*Project

	sim   *sim.Cloud
	speed speed.Factor
	// key returns the service account key that every Config shares. It is nil
	// unless authentication is required. Generating a key is slow, so that is done
	// on first use.
	key func() []byte
}

// New returns a cloud with one empty project. It panics if opts are invalid.
func New(opts Options) *Cloud {
	panicOnError("New", opts.check())
	modelOptions, err := opts.inRealTime().forModel()
	panicOnError("New", err)
	panicOnError("New", modelOptions.Catalogue.Check())
	c := &Cloud{sim: sim.New(modelOptions), speed: speed.Factor(opts.Speed)}
	c.Project = c.AddProject(defaultProjectID, defaultRegion)
	if opts.RequireAuth {
		c.key = sync.OnceValue(c.IssueKey)
	}
	return c
}

// AddProject enables a project in a region and returns it. If the project is
// already enabled in that region, it returns the existing project with its
// resources. Requests for a project and region that were never added are
// rejected. It panics unless id is a lower-case UUID and region is lower-case
// letters and digits, such as eu01.
func (c *Cloud) AddProject(id, region string) *Project {
	p, err := c.sim.AddProject(id, region)
	panicOnError("AddProject", err)
	return &Project{cloud: c, sim: p}
}

// RoundTrip implements [http.RoundTripper] without touching the network. If the
// request's context is done before the response is ready, it returns the
// context's error; the request may still have taken effect.
func (c *Cloud) RoundTrip(req *http.Request) (*http.Response, error) { return c.sim.RoundTrip(req) }

// ServeHTTP implements [http.Handler]. To break a connection that it cannot
// hijack, it panics with [http.ErrAbortHandler].
func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) { c.sim.ServeHTTP(w, req) }

// Advance moves the cloud's clock forward by d without sleeping: boots and
// deletions progress, lags elapse, and reported creation times move back by d.
// Token expiry, latency and injected delays follow [time.Now] and are not
// affected. It panics if d is negative.
func (c *Cloud) Advance(d time.Duration) {
	if d < 0 {
		panicOnError("Advance", fmt.Errorf("duration %v is negative", d))
	}
	c.sim.Advance(c.speed.Real(d))
	c.sim.Age(d - c.speed.Real(d)) // Ages are in real time at any speed.
}

// SetZoneCapacity changes an entry of [Options.ZoneCapacity] for servers
// created from now on. A negative count removes the limit.
func (c *Cloud) SetZoneCapacity(zone string, servers int) { c.sim.SetCapacity(zone, "", servers) }

// SetMachineTypeCapacity changes an entry of [Options.MachineTypeCapacity] for servers
// created from now on. A negative count removes the limit.
func (c *Cloud) SetMachineTypeCapacity(zone, machineType string, servers int) {
	c.sim.SetCapacity(zone, machineType, servers)
}

// Dump describes every resource of every project for a human reader, including
// those that the cloud created for its own use. The text contains no user data
// or credentials. Its format may change.
func (c *Cloud) Dump() string { return c.sim.Dump() }

// Reset deletes all resources, faults and recorded calls, and restores the
// quotas, capacities and catalogue set in [Options]. It keeps projects, keys, tokens,
// hooks and [Cloud.AllowOnly] restrictions.
func (c *Cloud) Reset() { c.sim.Reset() }

// panicOnError panics if err is not nil. It is for mistakes in a test's set-up.
func panicOnError(function string, err error) {
	if err != nil {
		panic(fmt.Errorf("fake: %s: %w", function, err))
	}
}
