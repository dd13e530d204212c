package e2e

import (
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestMCMReplacesMigratedMachinesWhileAConnectionGoesSilent(t *testing.T) {
	if !canUseTLS {
		t.Skip("the controller cannot be made to trust the fake's certificate")
	}
	w := newMCMWorld(t, 5*time.Second)
	w.addOpenStackClass()
	withID := w.createMigratedWithEveryFormOfID()
	withoutID := w.createMigratedWithoutID()
	controller := w.start()

	t.Log("the migrated machines are left as they are")
	for _, m := range withID {
		stored := m.Spec.ProviderID
		w.addNode(m.Name)
		w.awaitPhase(m, v1alpha1.MachineRunning)
		assert.Equal(t, stored, m.Spec.ProviderID)
	}
	for _, m := range withoutID {
		w.awaitCode(m, "AlreadyExists")
	}
	assert.Empty(t, w.cloud.Writes())

	t.Log("they are deleted")
	migrated := slices.Concat(withID, withoutID)
	remove(w.world, migrated...)
	w.assertNoServerIsLeft()
	log, err := os.ReadFile(controller.log.Name())
	require.NoError(t, err)
	assert.NotContains(t, string(log), "Failed to LIST VMs")

	t.Log("the connection goes silent while their successors are created")
	awaitSilence := w.silenceAtCreate(len(migrated) - 1)
	successors := w.createMachines(len(migrated) - 1)
	silence := awaitSilence()
	late := w.machine("late")
	w.create(late)
	successors = append(successors, late)

	w.awaitRunning(successors...)
	w.assertCompleteServers(len(successors))
	w.assertRecoveredFrom(silence)

	remove(w.world, successors...)
	w.assertNoServerIsLeft()
}

// addOpenStackClass adds a class that no Machine uses any more.
func (w mcmWorld) addOpenStackClass() {
	w.create(&v1alpha1.MachineClass{
		ObjectMeta: w.meta("openstack"), Provider: "OpenStack",
		SecretRef:    &corev1.SecretReference{Namespace: w.namespace, Name: credentialsSecret},
		ProviderSpec: runtime.RawExtension{Raw: []byte(`{"spec": {"region": "RegionOne"}}`)},
	})
}

// seedMigrated returns a migrated Machine that is not yet created, and what the cloud holds of it.
func (w mcmWorld) seedMigrated(name string) (*v1alpha1.Machine, fake.MigratedMachine) {
	m := w.machine(name)
	m.Annotations = map[string]string{"stackit.cloud/migrated-machine": "true"}
	return m, w.cloud.SeedMigratedMachine(m.Name, w.networkID)
}

func (w mcmWorld) createMigratedWithEveryFormOfID() (machines []*v1alpha1.Machine) {
	for name, prefix := range map[string]string{
		"gardener":           "stackit://" + w.cloud.Config().ProjectID + "/",
		"cluster-api":        "stackit://",
		"early-ccm":          "stackit:///",
		"gardener-openstack": "openstack:///RegionOne/",
		"gardener-eu01":      "openstack:///eu01/",
		"openstack":          "openstack:///",
		"openstack-regional": "openstack://RegionOne/",
		"bare":               "",
	} {
		m, old := w.seedMigrated(name)
		m.Spec.ProviderID = prefix + old.Server.ID
		w.create(m)
		machines = append(machines, m)
	}
	return machines
}

// createMigratedWithoutID returns a Machine whose server runs, and one whose server failed before
// its NIC was bound.
func (w mcmWorld) createMigratedWithoutID() []*v1alpha1.Machine {
	running, _ := w.seedMigrated("no-id")
	w.create(running)

	failed, old := w.seedMigrated("unbound")
	_, err := w.cloud.Client().DetachNIC(w.Context(), old.Server.ID, old.NIC.ID)
	require.NoError(w, err)
	require.NoError(w, w.cloud.SetServerStatus(old.Server.ID, stackit.ServerStatusError, "No valid host was found"))
	w.cloud.ClearCalls()
	w.create(failed)
	return []*v1alpha1.Machine{running, failed}
}

// A silence is the moment at which the controller's connections went silent.
type silence struct {
	began       time.Time
	connections []*connection
}

// silenceAtCreate silences the gateway when it has carried out the nth create, so that the
// reply is lost.
func (w mcmWorld) silenceAtCreate(n int) (await func() silence) {
	silenced := make(chan silence, 1)
	begin := sync.OnceFunc(func() {
		connections := w.gateway.silence()
		silenced <- silence{time.Now(), connections}
	})
	w.cloud.AfterCall(func(fake.Call) {
		if len(w.committed(fake.OpCreateServer)) >= n {
			begin()
		}
	})
	return func() silence {
		w.await("the connection to go silent", func(c *assert.CollectT) { assert.NotEmpty(c, silenced) })
		return <-silenced
	}
}

// assertRecoveredFrom checks that the silence has stopped all requests, and for how long.
func (w mcmWorld) assertRecoveredFrom(s silence) {
	var lostFromClient, lostFromServer int64
	for _, c := range s.connections {
		lostFromClient += c.lostFromClient.Load()
		lostFromServer += c.lostFromServer.Load()
		assert.True(w, c.hasEnded.Load(), "the controller has kept a silent connection")
	}
	assert.Positive(w, lostFromClient)
	assert.Positive(w, lostFromServer)

	// The orphan collector lists every two seconds, so nothing else makes a long gap.
	var outage time.Duration
	previous := s.began
	for _, call := range w.cloud.Calls() {
		if call.Time.After(previous) {
			outage = max(outage, call.Time.Sub(previous))
			previous = call.Time
		}
	}
	w.Logf("no request arrived for %v; %d connections swallowed %d bytes from the controller and %d from the cloud",
		outage.Round(time.Second), len(s.connections), lostFromClient, lostFromServer)
	assert.Greater(w, outage, 10*time.Second)
	assert.Less(w, outage, 90*time.Second)
}
