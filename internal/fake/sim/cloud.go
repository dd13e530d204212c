package sim

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"slices"
	"sync"
	"time"
)

// publicRange is reserved for benchmarking, so no real host has these addresses.
var publicRange = netip.MustParsePrefix("198.18.0.0/15")

var regionPattern = regexp.MustCompile(`^[a-z0-9]+$`)

// Cloud is one simulated STACKIT. It is safe for concurrent use.
type Cloud struct {
	opts Options

	mu sync.Mutex
	clock
	// direct is set while a test acts through [Project.Direct].
	direct bool
	// tracking is the write that the cloud is acting for, or nil.
	tracking *trackedRequest

	// Each use has its own random number generator, so that an extra read or fault
	// does not change the IDs or boot times that a seed produces.
	idRand, bootRand, nicOrderRand, faultRand *rand.Rand

	projects  []*Project
	publicIPs *addrPool
	// capacity holds how many servers fit, and placed how many there are.
	capacity, placed map[hostPool]int

	// All projects share these.
	keyPairs     table[*keyPair]
	machineTypes table[*machineType]
	images       table[*image]
	// withdrawn holds the machine types and images that have been removed.
	withdrawn     map[string]bool
	lastSharedSeq uint64

	bucket        tokenBucket
	auth          authority
	restrictions  registry[[]string]
	faults        registry[activeFault]
	before, after registry[func(Call)]
	calls         []Call
	bodies        bodyLog
	requests      uint64
}

// New returns a cloud without projects. It retains opts's maps and slices.
func New(opts Options) *Cloud {
	c := &Cloud{opts: opts}
	c.reset()
	return c
}

// Reset drops all resources, faults and recorded calls, and restores the
// configured limits. Projects, keys, tokens, hooks and restrictions stay.
func (c *Cloud) Reset() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.reset()
}

func (c *Cloud) reset() {
	stream := func(n uint64) *rand.Rand { return rand.New(rand.NewPCG(c.opts.Seed, n)) }
	c.idRand = stream(1)
	c.bootRand = stream(2)
	c.nicOrderRand = stream(3)
	c.faultRand = stream(4)
	c.clock = clock{}
	c.bucket = tokenBucket{rate: c.opts.RequestsPerSecond, size: float64(max(1, c.opts.RequestBurst))}
	c.publicIPs = newAddrPool(publicRange)
	for _, k := range kinds {
		if k.scope != InProject {
			k.clear(&Project{cloud: c})
		}
	}
	c.now = time.Now()
	c.fillCatalogue()
	c.resetCapacity()
	c.faults = nil
	c.calls = nil
	c.bodies = bodyLog{}
	for _, p := range c.projects {
		p.reset()
	}
}

// lock takes the mutex and runs the events that are due.
func (c *Cloud) lock() {
	c.mu.Lock()
	c.runDueEvents()
}

// AddProject enables a project in a region, or returns it if it already is.
func (c *Cloud) AddProject(id, region string) (*Project, error) {
	if !isUUID(id) {
		return nil, fmt.Errorf("project ID %q is not a lower-case UUID", id)
	}
	if !regionPattern.MatchString(region) {
		return nil, fmt.Errorf("region %q is not of the form eu01", region)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.project(id, region)
	if p == nil {
		p = &Project{ID: id, Region: region, cloud: c}
		p.reset()
		c.projects = append(c.projects, p)
	}
	return p, nil
}

func (c *Cloud) project(id, region string) *Project {
	i := slices.IndexFunc(c.projects, func(p *Project) bool { return p.ID == id && p.Region == region })
	if i < 0 {
		return nil
	}
	return c.projects[i]
}
