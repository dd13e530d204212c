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

// An mcmFleet calls the reference driver as MCM does.
type mcmFleet struct {
	*world
	driver   *mcm.Driver
	class    *v1alpha1.MachineClass
	secret   *corev1.Secret
	machines []v1alpha1.Machine
	// readyAt is when each create returned, by provider ID.
	readyAt map[string]time.Time
}

func newMCMFleet(w *world) *mcmFleet {
	config := w.cloud.Config()
	f := &mcmFleet{
		world: w, driver: mcm.NewDriver(&stackit.ClientCache{Base: config}), readyAt: map[string]time.Time{},
		class: &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Provider: "stackit", ProviderSpec: runtime.RawExtension{
			Raw: fmt.Appendf(nil, `{"region": "eu01", "availabilityZone": "eu01-1", "machineType": %q, "imageId": %q,
				"networking": {"networkId": %q}, "allowedAddresses": [%q]}`, fake.MachineType, fake.ImageID, w.networkID, podRange),
		}},
		secret: &corev1.Secret{Data: map[string][]byte{
			"project-id": []byte(config.ProjectID), "serviceaccount.json": config.ServiceAccountKey, "userData": userData,
		}},
	}
	for i := range w.machines {
		f.machines = append(f.machines, v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name(i)}})
	}
	return f
}

func (f *mcmFleet) create(i int) time.Duration {
	m := &f.machines[i]
	_, err := f.driver.GetMachineStatus(f.Context(), &driver.GetMachineStatusRequest{Machine: m, MachineClass: f.class, Secret: f.secret})
	assert.ErrorContains(f, err, "NotFound")
	created, err := f.driver.CreateMachine(f.Context(), &driver.CreateMachineRequest{Machine: m, MachineClass: f.class, Secret: f.secret})
	if assert.NoError(f, err) && assert.NotEmpty(f, created.Addresses) {
		m.Spec.ProviderID = created.ProviderID
		f.mu.Lock()
		defer f.mu.Unlock()
		f.readyAt[created.ProviderID] = time.Now()
	}
	return 0
}

func (f *mcmFleet) delete(i int) time.Duration {
	_, err := f.driver.DeleteMachine(f.Context(), &driver.DeleteMachineRequest{Machine: &f.machines[i], MachineClass: f.class, Secret: f.secret})
	assert.NoError(f, err)
	return 0
}

// A life is the cost of a fleet's creation and deletion.
type life struct {
	create, delete cost
	// slowest is the longest time from a server's launch until its machine was ready.
	slowest time.Duration
}

// longAfter is long enough for a client to forget what it has created.
const longAfter = 2 * time.Hour

// slowest returns the longest time from a server's launch to its time in readyAt.
func (w *world) slowest(readyAt func(*stackit.Server) (time.Time, bool)) (longest time.Duration) {
	for _, server := range w.cloud.Servers() {
		if at, ok := readyAt(server); ok {
			longest = max(longest, at.Sub(server.LaunchedAt))
		}
	}
	return longest
}

func runMCM(t *testing.T, l load, role ...fake.Op) (result life) {
	synctest.Test(t, func(t *testing.T) {
		f := newMCMFleet(newWorld(t, l, fake.Realistic()))
		if len(role) > 0 {
			f.cloud.AllowOnly(role...)
		}
		result.create = f.measure(func() { f.work(f.create) })
		result.slowest = f.slowest(func(s *stackit.Server) (time.Time, bool) {
			at, ok := f.readyAt[stackit.GardenerProviderID(f.cloud.Config().ProjectID, s.ID)]
			return at, ok
		})
		assert.Len(t, f.cloud.Servers(), l.machines+l.others)
		time.Sleep(longAfter)
		result.delete = f.measure(func() { f.work(f.delete) })
		assert.Len(t, f.cloud.Servers(), l.others)
	})
	return result
}

// runModel runs one of the model's ways to create, and one to delete.
func runModel(t *testing.T, l load, create, remove func(model, int) time.Duration) (result life) {
	synctest.Test(t, func(t *testing.T) {
		m := model{newWorld(t, l, fake.Realistic()), make([]string, l.machines)}
		result.create = m.measure(func() { m.work(func(i int) time.Duration { return create(m, i) }) })
		result.delete = m.measure(func() { m.work(func(i int) time.Duration { return remove(m, i) }) })
	})
	return result
}

// runMigrated deletes machines that were made through OpenStack, with the driver or the model.
func runMigrated(t *testing.T, l load, byModel bool) (result cost) {
	synctest.Test(t, func(t *testing.T) {
		f := newMCMFleet(newWorld(t, l, fake.Realistic()))
		m, volumes := model{f.world, make([]string, l.machines)}, len(f.cloud.Volumes())
		for i := range f.machines {
			m.ids[i] = f.cloud.SeedServer(stackit.ServerSpec{
				Name: name(i), UserData: userData,
				NICIDs:     []string{f.cloud.SeedNIC(stackit.NICSpec{Name: name(i), NetworkID: f.networkID}).ID},
				BootVolume: stackit.BootVolume{VolumeID: f.cloud.SeedVolume(stackit.VolumeSpec{Name: name(i), ImageID: fake.ImageID}).ID},
			}).ID
			f.machines[i].Spec.ProviderID = "openstack:///" + m.ids[i]
			f.machines[i].Annotations = map[string]string{"stackit.cloud/migrated-machine": "true"}
		}
		step := f.delete
		if byModel {
			step = m.mcmDeleteMigrated
		}
		result = f.measure(func() { f.work(step) })
		time.Sleep(time.Minute)
		assert.Len(t, f.cloud.Servers(), l.others)
		assert.Len(t, f.cloud.Volumes(), volumes)
	})
	return result
}
