package bench

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const (
	machineLabel = "kubernetes.io/machine"
	classLabel   = "kubernetes.io/machineclass"
	podRange     = "100.64.0.0/16"
)

var userData = bytes.Repeat([]byte("x"), 20_000)

// A load is a fleet, and how a controller comes to it.
type load struct {
	machines, workers int
	// others is the number of unrelated servers in the project.
	others int
	// spread is the time over which the machines arrive.
	spread time.Duration
}

// A cost is what some work took.
type cost struct {
	// requests and kb are for each machine.
	requests, kb float64
	// userDataReads counts the reads that asked for user data and got a server.
	userDataReads int
	// refused is how many of the requests got a 429.
	refused float64
}

// A world is a realistic cloud with a meter.
type world struct {
	*testing.T
	load
	cloud *fake.Cloud
	// home is the cloud's first project.
	home project

	mu    sync.Mutex
	total cost
}

// A project is where one cluster's machines go.
type project struct {
	*fake.Project
	networkID string
}

func withNetwork(p *fake.Project) project {
	return project{p, p.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.0.0.0/15")}).ID}
}

// addProjects returns n new projects, which share the world's source address.
func (w *world) addProjects(n int) []project {
	projects := make([]project, n)
	for i := range projects {
		projects[i] = withNetwork(w.cloud.AddProject(fmt.Sprintf("00000000-0000-4000-9000-%012d", i), "eu01"))
	}
	return projects
}

func newWorld(t *testing.T, l load, opts fake.Options) *world {
	w := &world{T: t, load: l, cloud: fake.New(opts)}
	w.home = withNetwork(w.cloud.Project)
	elsewhere := w.cloud.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.8.0.0/15")}).ID
	for i := range l.others {
		other := fmt.Sprint("other-", i)
		w.cloud.SeedServer(stackit.ServerSpec{Name: other, NetworkID: elsewhere, Labels: stackit.Labels{machineLabel: other, classLabel: "others"}})
	}
	w.cloud.AfterCall(func(call fake.Call) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.total.requests++
		if call.Status == http.StatusTooManyRequests {
			w.total.refused++
		}
		w.total.kb += float64(call.ResponseBytes) / 1000
		if strings.Contains(call.Path, "details=true") && call.ResponseBytes > len(userData) {
			w.total.userDataReads++
		}
	})
	return w
}

// measure returns the cost of work.
func (w *world) measure(work func()) cost {
	take := func() cost {
		w.mu.Lock()
		defer w.mu.Unlock()
		c := w.total
		w.total = cost{}
		return c
	}
	take()
	work()
	c := take()
	c.requests /= float64(w.machines)
	c.refused /= float64(w.machines)
	c.kb /= float64(w.machines)
	return c
}

// arrive calls f for each machine at its time of arrival, each in its own goroutine.
func (w *world) arrive(f func(i int)) {
	random := rand.New(rand.NewPCG(1, 2))
	var wg sync.WaitGroup
	for i := range w.machines {
		// No two start in the same instant, as they would not in life.
		delay := time.Duration(random.Int64N(int64(w.spread + 100*time.Millisecond)))
		wg.Go(func() {
			time.Sleep(delay)
			f(i)
		})
	}
	wg.Wait()
}

// work runs step for each machine on the load's workers, and again after the pause that it
// returns, until that is zero.
func (w *world) work(step func(i int) (again time.Duration)) {
	workers := make(chan struct{}, w.workers)
	w.arrive(func(i int) {
		for pause := time.Nanosecond; pause > 0; <-workers {
			time.Sleep(pause)
			workers <- struct{}{}
			pause = step(i)
		}
	})
}

func name(i int) string { return fmt.Sprint("worker-", i) }
