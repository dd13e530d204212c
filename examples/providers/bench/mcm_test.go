package bench

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A machine is what a controller stores of one.
type machine struct {
	name, serverID string
	// isMigrated is whether it was made through OpenStack.
	isMigrated bool
	// readyAt is when the reference driver's create returned.
	readyAt time.Time
}

func newMachines(n int) []*machine {
	machines := make([]*machine, n)
	for i := range machines {
		machines[i] = &machine{name: name(i)}
	}
	return machines
}

func (m *machine) labels() stackit.Labels {
	return stackit.Labels{machineLabel: m.name, classLabel: "workers"}
}

// A provider is one process that MCM calls.
type provider interface {
	create(*machine) error
	delete(*machine) error
}

type newProvider func(*world, project) provider

// A referenceDriver calls the reference driver as MCM does.
type referenceDriver struct {
	*world
	projectID string
	driver    *mcm.Driver
	class     *v1alpha1.MachineClass
	secret    *corev1.Secret
}

func reference(w *world, p project) provider {
	config := p.Config()
	return &referenceDriver{
		world: w, projectID: config.ProjectID, driver: mcm.NewDriver(&stackit.ClientCache{Base: config}),
		class: &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Provider: "stackit", ProviderSpec: runtime.RawExtension{
			Raw: fmt.Appendf(nil, `{"region": "eu01", "availabilityZone": "eu01-1", "machineType": %q, "imageId": %q,
				"networking": {"networkId": %q}, "allowedAddresses": [%q]}`, fake.MachineType, fake.ImageID, p.networkID, podRange),
		}},
		secret: &corev1.Secret{Data: map[string][]byte{
			"project-id": []byte(config.ProjectID), "serviceaccount.json": config.ServiceAccountKey, "userData": userData,
		}},
	}
}

func (d *referenceDriver) create(m *machine) error {
	obj := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: m.name}}
	_, err := d.driver.GetMachineStatus(d.Context(), &driver.GetMachineStatusRequest{Machine: obj, MachineClass: d.class, Secret: d.secret})
	assert.ErrorContains(d, err, "NotFound")
	created, err := d.driver.CreateMachine(d.Context(), &driver.CreateMachineRequest{Machine: obj, MachineClass: d.class, Secret: d.secret})
	if err != nil {
		return err
	}
	assert.NotEmpty(d, created.Addresses)
	id, err := stackit.ParseProviderID(created.ProviderID)
	m.serverID = id.ServerID()
	m.readyAt = time.Now()
	return err
}

func (d *referenceDriver) delete(m *machine) error {
	obj := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: m.name}}
	obj.Spec.ProviderID = stackit.GardenerProviderID(d.projectID, m.serverID)
	if m.isMigrated {
		obj.Spec.ProviderID = "openstack:///" + m.serverID
		obj.Annotations = map[string]string{"stackit.cloud/migrated-machine": "true"}
	}
	_, err := d.driver.DeleteMachine(d.Context(), &driver.DeleteMachineRequest{Machine: obj, MachineClass: d.class, Secret: d.secret})
	return err
}

// A life is the cost of a fleet's creation and deletion.
type life struct {
	create, delete cost
	// slowest is the longest time from a server's launch until its machine was ready.
	slowest time.Duration
}

// longAfter is long enough for a client to forget what it has created.
const longAfter = 2 * time.Hour

// slowest returns the longest time from a server's launch until its machine was ready.
func (p project) slowest(machines []*machine) (longest time.Duration) {
	launchedAt := map[string]time.Time{}
	for _, server := range p.Servers() {
		launchedAt[server.Name] = server.LaunchedAt
	}
	for _, m := range machines {
		longest = max(longest, m.readyAt.Sub(launchedAt[m.name]))
	}
	return longest
}

// measureEach returns the cost of one call for each machine, on the load's workers.
func (w *world) measureEach(machines []*machine, call func(*machine) error) cost {
	return w.measure(func() {
		w.work(func(i int) time.Duration {
			assert.NoError(w, call(machines[i]))
			return 0
		})
	})
}

func runMCM(t *testing.T, l load, start newProvider, role ...fake.Op) (result life) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, l, fake.Realistic())
		if len(role) > 0 {
			w.cloud.AllowOnly(role...)
		}
		p := start(w, w.home)
		machines := newMachines(l.machines)
		result.create = w.measureEach(machines, p.create)
		result.slowest = w.home.slowest(machines)
		assert.Len(t, w.cloud.Servers(), l.machines+l.others)
		time.Sleep(longAfter)
		result.delete = w.measureEach(machines, p.delete)
		assert.Len(t, w.cloud.Servers(), l.others)
	})
	return result
}

// runMigrated deletes machines that were made through OpenStack.
func runMigrated(t *testing.T, l load, start newProvider) (result cost) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, l, fake.Realistic())
		volumes := len(w.cloud.Volumes())
		machines := newMachines(l.machines)
		for _, m := range machines {
			m.isMigrated = true
			m.serverID = w.cloud.SeedServer(stackit.ServerSpec{
				Name: m.name, UserData: userData,
				NICIDs:     []string{w.cloud.SeedNIC(stackit.NICSpec{Name: m.name, NetworkID: w.home.networkID}).ID},
				BootVolume: stackit.BootVolume{VolumeID: w.cloud.SeedVolume(stackit.VolumeSpec{Name: m.name, ImageID: fake.ImageID}).ID},
			}).ID
		}
		result = w.measureEach(machines, start(w, w.home).delete)
		time.Sleep(time.Minute)
		assert.Len(t, w.cloud.Servers(), l.others)
		assert.Len(t, w.cloud.Volumes(), volumes)
	})
	return result
}
