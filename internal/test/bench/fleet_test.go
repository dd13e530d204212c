package bench

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const (
	machineLabel = "kubernetes.io/machine"
	latency      = 50 * time.Millisecond
)

var (
	evenBoots = fake.Options{BootTime: 110 * time.Second, DeleteTime: 16 * time.Second, Latency: latency}
	userData  = bytes.Repeat([]byte("x"), 20_000)
)

func machine(name, networkID string) stackit.ServerSpec {
	return stackit.ServerSpec{
		Name: name, Identity: stackit.Labels{machineLabel: name}, Labels: stackit.Labels{"kubernetes.io/machineclass": "workers"},
		MachineType: fake.MachineType, ImageID: fake.ImageID, NetworkID: networkID, UserData: userData,
	}
}

// A cost is the calls that some work made.
type cost []fake.Call

func (c cost) writes() int {
	return len(slices.DeleteFunc(slices.Clone(c), func(call fake.Call) bool { return !call.Write }))
}

// projectLists counts the lists that no selector narrowed.
func (c cost) projectLists() (n int) {
	for _, call := range c {
		if (call.Op == fake.OpListServers || call.Op == fake.OpListProjectNICs) && !strings.Contains(call.Path, "label_selector") {
			n++
		}
	}
	return n
}

// measure runs work in n goroutines at once, and returns the calls that they
// made.
func measure(cloud *fake.Cloud, n int, work func(i int)) cost {
	cloud.ClearCalls()
	var wg sync.WaitGroup
	for i := range n {
		wg.Go(func() { work(i) })
	}
	wg.Wait()
	return cloud.Calls()
}

// A fleet is a number of machines to create and then delete, all at once.
type fleet struct {
	opts             fake.Options
	machines, others int
	baseline         bool
}

type fleetCost struct {
	create, delete cost
}

func (f fleet) run(t *testing.T) (c fleetCost) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(f.opts)
		network := cloud.SeedNetwork(stackit.NetworkSpec{}).ID
		for i := range f.others {
			cloud.SeedServer(machine(fmt.Sprint("other-", i), network))
		}
		var d driver = library{cloud.Client()}
		if f.baseline {
			d = baseline{cloud.Config()}
		}
		ids := make([]string, f.machines)
		c.create = measure(cloud, f.machines, func(i int) {
			var err error
			ids[i], err = d.create(t.Context(), machine(fmt.Sprint("machine-", i), network))
			assert.NoError(t, err)
		})
		c.delete = measure(cloud, f.machines, func(i int) { assert.NoError(t, d.delete(t.Context(), ids[i])) })
		assert.Len(t, cloud.Servers(), f.others)
	})
	return c
}
