package mcm_test

import (
	"context"
	"path"
	"sync"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackit-machinery/machinery/examples/providers/internal/killtest"
	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A controller does for one Machine what MCM does. It is harsher in that it deletes without
// MCM's earlier steps, and collects orphans only once in a period.
type controller struct {
	*fixture

	mu      sync.Mutex
	machine *v1alpha1.Machine // nil once it is gone
}

func (c *controller) get() *v1alpha1.Machine {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.DeepCopy()
}

func (c *controller) ServerID() string {
	m := c.get()
	if m == nil || m.Spec.ProviderID == "" {
		return ""
	}
	return path.Base(m.Spec.ProviderID)
}

func (c *controller) Delete() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.machine.DeletionTimestamp = new(metav1.Now())
}

func (c *controller) IsGone() bool { return c.get() == nil }

func (c *controller) Run(ctx context.Context, config stackit.Config) {
	d := mcm.NewDriver(&stackit.ClientCache{Base: config})
	collectedAt := time.Now()
	for ctx.Err() == nil {
		if c.IsGone() && time.Since(collectedAt) >= collectionPeriod {
			c.collectOrphans(ctx, d)
			collectedAt = time.Now()
		}
		pause := 5 * time.Second
		failure, _ := status.FromError(c.reconcile(ctx, d))
		if failure.Code() != codes.OK && failure.Code() != codes.Unavailable {
			pause = 3 * time.Minute
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

const collectionPeriod = 15 * time.Minute

// collectOrphans leaves what fails to the next period.
func (c *controller) collectOrphans(ctx context.Context, d *mcm.Driver) {
	listed, err := d.ListMachines(ctx, &driver.ListMachinesRequest{MachineClass: c.class, Secret: c.secret})
	if err != nil {
		return
	}
	for id := range listed.MachineList {
		_, _ = d.DeleteMachine(ctx, &driver.DeleteMachineRequest{Machine: machine(id), MachineClass: c.class, Secret: c.secret})
	}
}

func (c *controller) reconcile(ctx context.Context, d *mcm.Driver) error {
	m := c.get()
	switch {
	case m == nil:
		return nil
	case m.DeletionTimestamp != nil:
		_, err := d.DeleteMachine(ctx, &driver.DeleteMachineRequest{Machine: m, MachineClass: c.class, Secret: c.secret})
		c.mu.Lock()
		defer c.mu.Unlock()
		if err == nil {
			c.machine = nil
		}
		return err
	case m.Spec.ProviderID == "":
		created, err := d.CreateMachine(ctx, &driver.CreateMachineRequest{Machine: m, MachineClass: c.class, Secret: c.secret})
		c.mu.Lock()
		defer c.mu.Unlock()
		// MCM's update fails if the Machine has changed.
		if err == nil && assert.ObjectsAreEqual(m, c.machine) {
			c.machine.Spec.ProviderID = created.ProviderID
		}
		return err
	}
	return nil
}

func TestKillsAndReplicasLeaveOneServerAndThenNone(t *testing.T) {
	t.Parallel()
	killtest.Explore(t, killtest.Provider{
		Seed: func(t *testing.T, cloud *fake.Cloud) killtest.Machine {
			cloud.AllowOnly(providerRole...)
			return &controller{fixture: newFixture(t, cloud), machine: machine("")}
		},
	})
}

func TestOfAbandonedTwinsTheOldestStays(t *testing.T) {
	run(t, func(f *fixture) {
		oldest := f.seed("worker-1")
		time.Sleep(time.Second)
		f.seed("worker-1")
		f.seed("worker-1")
		time.Sleep(time.Hour)

		created, err := f.create(machine(""))

		require.NoError(f, err)
		assert.Equal(f, f.providerID(oldest), created.ProviderID)
		assert.Equal(f, []string{oldest.ID}, f.serverIDs())
	})
}

func TestTwinsStayIfRemovingOneCouldDoHarm(t *testing.T) {
	for name, arrange := range map[string]func(f *fixture, younger *stackit.Server) *v1alpha1.Machine{
		"the ID of one is stored": func(f *fixture, younger *stackit.Server) *v1alpha1.Machine { return machine(f.providerID(younger)) },
		"the class boots from an existing volume": func(f *fixture, _ *stackit.Server) *v1alpha1.Machine {
			f.setSpec(object{"bootVolume": object{"source": object{"type": "volume", "id": absentID}}})
			return machine("")
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				older := f.seed("worker-1")
				time.Sleep(time.Second)
				younger := f.seed("worker-1")
				time.Sleep(time.Hour)

				_, err := f.create(arrange(f, younger))

				f.requireCode(codes.AlreadyExists, err)
				assert.ErrorContains(f, err, older.ID)
				assert.ErrorContains(f, err, younger.ID)
				assert.Empty(f, f.cloud.Writes())
			})
		})
	}
}
