package fake

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/internal/sim"
)

// The default project.
const (
	defaultProjectID = "00000000-0000-4000-8000-000000000001"
	defaultRegion    = "eu01"
)

// Values that are good for a server's spec unless a [Catalogue] says otherwise.
// Seeding uses them where a spec names none.
const (
	ImageID     = "00000000-0000-4000-8000-000000000002"
	MachineType = "c2i.2"
)

// Cloud is a fake STACKIT, made by [New]. It is safe for concurrent use.
//
// It tells requests apart by path alone, so it serves the IaaS API, the load
// balancer API and the token endpoint (/token) under any host: as the transport
// of an [http.Client], or as the handler of a server.
type Cloud struct {
	// Project is the default project, in eu01. Its methods seed, inspect and
	// make clients for that project alone.
	*Project

	sim *sim.Cloud
	// key is the key in every Config. It is nil unless authentication is
	// required, and costly, so it is made when first needed.
	key func() []byte
}

// New returns a cloud with one empty project. It panics if opts are invalid.
func New(opts Options) *Cloud {
	check("New", opts.check())
	c := &Cloud{sim: sim.New(opts.config())}
	c.Project = c.AddProject(defaultProjectID, defaultRegion)
	if opts.RequireAuth {
		c.key = sync.OnceValue(c.IssueKey)
	}
	return c
}

// AddProject enables a project in a region and returns it. For a pair that is
// enabled already it returns that project, resources and all. Requests for any
// other pair are refused. It panics unless id is a lower-case UUID and region
// is lower-case letters and digits, such as eu01.
func (c *Cloud) AddProject(id, region string) *Project {
	p, err := c.sim.AddProject(id, region)
	check("AddProject", err)
	return &Project{cloud: c, sim: p}
}

// RoundTrip implements [http.RoundTripper] without touching the network. It
// returns the context's error if that ends first; the cloud may have acted by
// then.
func (c *Cloud) RoundTrip(req *http.Request) (*http.Response, error) { return c.sim.RoundTrip(req) }

// ServeHTTP implements [http.Handler]. To break a connection that it cannot
// hijack, it panics with [http.ErrAbortHandler].
func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) { c.sim.ServeHTTP(w, req) }

// Advance makes every resource d older at once: boots and deletions progress,
// lags pass, and creation times move back by d. Tokens, latency and delays keep
// to the caller's clock. It panics if d is negative.
func (c *Cloud) Advance(d time.Duration) {
	if d < 0 {
		check("Advance", fmt.Errorf("duration %v is negative", d))
	}
	c.sim.Advance(d)
}

// SetZoneCapacity changes an entry of [Options.ZoneCapacity] for servers made
// from now on. A negative count lifts the limit.
func (c *Cloud) SetZoneCapacity(zone string, servers int) { c.sim.SetZoneCapacity(zone, servers) }

// Dump describes every resource of every project for a human reader, including
// those that the cloud made for itself. It holds no user data or credentials.
// Its format may change.
func (c *Cloud) Dump() string { return c.sim.Dump() }

// Reset empties every project, removes all faults, forgets the calls, and
// restores the quotas and capacities of the options. Projects, keys, tokens,
// hooks and restrictions stay.
func (c *Cloud) Reset() { c.sim.Reset() }

// check panics on a mistake in a test's set-up.
func check(function string, err error) {
	if err != nil {
		panic(fmt.Errorf("fake: %s: %w", function, err))
	}
}
