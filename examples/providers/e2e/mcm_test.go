package e2e

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestMCMTwentyMachinesSurviveLostReplies(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	writes := []fake.Op{fake.OpCreateServer, fake.OpUpdateNic, fake.OpDeleteServer}
	for _, op := range writes {
		w.cloud.Inject(fake.Fault{Op: op, Count: 2, AfterCommit: true, Effect: fake.ConnReset()})
		w.cloud.Inject(fake.Fault{Op: op, Probability: 0.3, AfterCommit: true, Effect: fake.GatewayHTML(http.StatusBadGateway)})
	}
	w.cloud.Inject(fake.Fault{Probability: 0.1, AfterCommit: true, Effect: fake.CutOff()})
	machines := w.createMachines(20)
	w.start()

	w.awaitRunning(machines...)
	w.assertCompleteServers(20)

	remove(w.world, machines...)
	w.assertNoServerIsLeft()
	assert.Len(t, w.committed(fake.OpCreateServer), 20)
	for _, op := range writes {
		assert.True(t, slices.ContainsFunc(w.cloud.Calls(op), func(c fake.Call) bool { return c.Committed && c.Faulted }), "no reply to %s was lost", op)
	}
}

func TestMCMKilledInTheMiddleOfACreate(t *testing.T) {
	// The boot ends when the test says so, and the reply to the create never comes.
	w := newMCMWorld(t, time.Hour)
	w.cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.Delay(time.Hour)})
	m := w.createMachines(1)[0]
	first := w.start()
	w.await("the create to arrive", func(c *assert.CollectT) { assert.Len(c, w.cloud.Servers(), 1) })
	first.kill()
	require.NoError(t, w.refresh(m))
	require.Empty(t, m.Spec.ProviderID)

	// The server is active by the restart, and lacks only its allowed addresses.
	w.cloud.Advance(time.Hour)
	require.True(t, w.cloud.Servers()[0].Ready())
	require.Empty(t, w.cloud.NICs()[0].AllowedAddresses)
	w.start()
	w.awaitRunning(m)
	w.assertCompleteServers(1)
}

func TestMCMOrphanCollectorAfterARestart(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	machines := w.createMachines(3)
	first := w.start()
	w.awaitRunning(machines...)
	first.kill()

	w.seedServer("stranger", "another-class")
	survivors := w.cloud.Servers()
	orphan := w.seedServer(machines[0].Name, "workers")
	w.cloud.ClearCalls()

	// Only reads fail, so a delete would get through.
	for _, op := range []fake.Op{fake.OpListServers, fake.OpGetServer} {
		w.cloud.Inject(fake.Fault{Op: op, Effect: fake.GatewayHTML(http.StatusNotFound)})
	}
	second := w.start()
	w.await("a collection to fail", func(c *assert.CollectT) {
		log, err := os.ReadFile(second.log.Name())
		require.NoError(c, err)
		assert.Contains(c, string(log), "Failed to LIST VMs")
	})
	assert.Empty(t, w.cloud.Writes())

	w.cloud.ClearFaults()
	w.await("the orphan to go", func(c *assert.CollectT) { assert.Len(c, w.cloud.Servers(), len(survivors)) })
	w.awaitCalls(3, fake.OpListServers)
	assert.Equal(t, survivors, w.cloud.Servers())
	assert.Equal(t, []string{orphan.ID}, w.committed(fake.OpDeleteServer))
	w.awaitRunning(machines...)
}

func TestMCMMigratedMachinesGoWithTheirLeftovers(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	withID, withoutID := w.machine("old-1"), w.machine("old-2")
	withID.Spec.ProviderID = "openstack:///" + w.cloud.SeedMigratedMachine(withID.Name, w.networkID).Server.ID
	w.cloud.SeedMigratedMachine(withoutID.Name, w.networkID)
	neighbour := w.cloud.SeedMigratedMachine(withoutID.Name+"0", w.networkID)
	for _, m := range []*v1alpha1.Machine{withID, withoutID} {
		m.Annotations = map[string]string{"stackit.cloud/migrated-machine": "true"}
		w.create(m)
	}
	w.start()

	w.awaitCode(withoutID, "AlreadyExists")
	w.await("the machine with an ID to be found", func(c *assert.CollectT) {
		require.NoError(c, w.refresh(withID))
		assert.Equal(c, v1alpha1.MachinePending, withID.Status.CurrentStatus.Phase)
	})
	assert.Equal(t, "openstack:///"+w.cloud.Servers()[0].ID, withID.Spec.ProviderID)
	assert.Empty(t, w.cloud.Writes())

	remove(w.world, withID, withoutID)
	assert.Equal(t, []*stackit.Server{neighbour.Server}, w.cloud.Servers())
	assert.Equal(t, []*stackit.NIC{neighbour.NIC}, w.cloud.NICs())
	assert.Equal(t, []*stackit.Volume{neighbour.Volume}, w.cloud.Volumes())
}

func TestMCMEachFormOfClassComesAndGoesUnderTheProvidersRole(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	w.cloud.AllowOnly(mcmRole...)
	w.cloud.AfterCall(func(call fake.Call) {
		// A teardown asks for its boot volume, and does without.
		assert.Equal(t, call.Op == fake.OpGetVolume, call.Status == http.StatusForbidden, call)
	})
	image, source := `"imageId": "`+fake.ImageID+`"`, `"source": {"type": "image", "id": "`+fake.ImageID+`"}`
	var machines []*v1alpha1.Machine
	for name, boot := range map[string]string{
		"ephemeral": image,
		"usual":     `"bootVolume": {"size": 60, "performanceClass": "storage_premium_perf4", ` + source + `}`,
		"no-size":   `"bootVolume": {"size": null, "performanceClass": null, ` + source + `}`,
		"no-source": image + `, "bootVolume": {"size": 70}`,
	} {
		w.addClass(name, boot)
		m := w.machine(name)
		m.Spec.Class.Name = name
		w.create(m)
		machines = append(machines, m)
	}
	controller := w.start()

	w.awaitRunning(machines...)
	w.assertCompleteServers(4)
	var sizes []int
	for _, volume := range w.cloud.Volumes() {
		sizes = append(sizes, volume.SizeGB)
	}
	assert.ElementsMatch(t, []int{60, 20, 70}, sizes)

	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://127.0.0.1:"+controller.port+"/metrics", nil)
	require.NoError(t, err)
	resp, err := http.DefaultClient.Do(req)
	require.NoError(t, err)
	metrics, err := io.ReadAll(resp.Body)
	require.NoError(t, errors.Join(err, resp.Body.Close()))
	for _, series := range []string{
		`stackit_requests_total{call="CreateServer",code="201",service="iaas"} 4`, "mcm_machine_", "rest_client_requests_total", "workqueue_depth",
	} {
		assert.Contains(t, string(metrics), series)
	}

	remove(w.world, machines...)
	w.assertNoServerIsLeft()
}

// speed divides all times of the full zone's scenario. With 1 it takes half an hour.
var speed = flag.Int("speed", 30, "how many times faster than life the full zone's scenario runs")

func TestMCMAFullZoneIsCheapAndTheMachineComesUpOnceThereIsRoom(t *testing.T) {
	scaled := func(d time.Duration) time.Duration { return d / time.Duration(*speed) }
	creationTimeout := scaled(20 * time.Minute)
	w := mcmWorldOn(t, fake.New(fake.Options{RequireAuth: true, BootTime: scaled(145 * time.Second), DeleteTime: scaled(16 * time.Second)}))
	w.cloud.AllowOnly(mcmRole...)
	w.cloud.SetZoneCapacity("eu01-1", 0)
	m := w.createMachines(1)[0]
	// The timeout itself is left long, so that the machine is still there to come up.
	w.start("--machine-creation-timeout=1h", fmt.Sprint("--stackit-poll-interval=", scaled(5*time.Second)),
		fmt.Sprint("--resource-exhausted-retry=", scaled(10*time.Minute)), fmt.Sprint("--machine-safety-orphan-vms-period=", scaled(15*time.Minute)))
	w.await("the first create", func(c *assert.CollectT) { assert.NotEmpty(c, w.cloud.Servers()) })
	deadline := time.Now().Add(creationTimeout)
	w.patience += scaled(25 * time.Minute)
	assert.Contains(t, w.awaitCode(m, "ResourceExhausted"), "No valid host was found")

	w.cloud.ClearCalls()
	// The controller is another process, so this time cannot be virtual.
	<-time.After(time.Until(deadline))
	calls := slices.DeleteFunc(w.cloud.Calls(), func(c fake.Call) bool { return c.Time.After(deadline) })
	t.Logf("%d requests between the first ResourceExhausted and the timeout", len(calls))
	assert.LessOrEqual(t, len(calls), 60)

	w.cloud.SetZoneCapacity("eu01-1", 1)
	w.awaitRunning(m)
	assert.Len(t, w.cloud.Servers(), 1)
	assert.Len(t, w.cloud.Volumes(), 1)
}

var fleetSize = flag.Int("machines", 50, "how many machines the scenario that counts requests creates")

func TestMCMAFleetCostsFewRequests(t *testing.T) {
	scaled := func(d time.Duration) time.Duration { return d / time.Duration(*speed) }
	w := mcmWorldOn(t, fake.New(fake.Options{RequireAuth: true, BootTime: scaled(75 * time.Second), BootSpread: scaled(70 * time.Second)}))
	w.cloud.AllowOnly(mcmRole...)
	w.patience += time.Duration(*fleetSize) * scaled(5*time.Second)
	machines := w.createMachines(*fleetSize)
	w.start(fmt.Sprint("--stackit-poll-interval=", scaled(5*time.Second)), fmt.Sprint("--machine-safety-orphan-vms-period=", scaled(15*time.Minute)))
	for _, m := range machines {
		w.await(m.Name+" to be Pending", func(c *assert.CollectT) {
			require.NoError(c, w.refresh(m))
			assert.Equal(c, v1alpha1.MachinePending, m.Status.CurrentStatus.Phase)
		})
	}
	byOp, bytes, calls := map[fake.Op]int{}, 0, w.cloud.Calls()
	for _, call := range calls {
		byOp[call.Op]++
		bytes += call.ResponseBytes
	}
	each := float64(len(calls)) / float64(len(machines))
	t.Logf("%.2f requests and %d KB a machine: %v", each, bytes/1000/len(machines), byOp)
	// A plain loop makes 27. The limit is wide, since a busy test machine adds polls.
	assert.LessOrEqual(t, each, 10.0)
	w.assertCompleteServers(len(machines))
}

func TestMCMAMachineInAFullZoneCanBeDeleted(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	w.cloud.SetZoneCapacity("eu01-1", 0)
	m := w.createMachines(1)[0]
	w.start()
	w.awaitCode(m, "ResourceExhausted")
	remove(w.world, m)
	w.assertNoServerIsLeft()
}

func TestMCMReportsTwoServersForOneMachineAndThenKeepsTheOlder(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	m := w.createMachines(1)[0]
	older := w.seedServer(m.Name, "workers")
	w.cloud.Advance(time.Minute)
	younger := w.seedServer(m.Name, "workers")
	w.start()

	description := w.awaitCode(m, "Unavailable")
	assert.Contains(t, description, older.ID)
	assert.Contains(t, description, younger.ID)
	assert.Empty(t, w.cloud.Writes())

	w.cloud.Advance(time.Hour)
	w.awaitRunning(m)
	assert.Equal(t, w.providerID(older), m.Spec.ProviderID)
	assert.Equal(t, []string{younger.ID}, w.committed(fake.OpDeleteServer))
}

func TestMCMShowsTheIDsOfARefusalAndKeepsThemOnARetry(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	w.cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Effect: fake.APIError(http.StatusBadRequest, "no")})
	m := w.createMachines(1)[0]
	controller := w.start("--v=3")
	assert.Regexp(t, "request ID req-[0-9a-f]{32} and trace ID [0-9a-f]{32}", w.awaitCode(m, "InvalidArgument"))
	recorded := m.Status.LastOperation

	// MCM tries again whenever the class changes.
	class := &v1alpha1.MachineClass{ObjectMeta: w.meta("workers")}
	require.NoError(t, w.kube.Patch(t.Context(), class, client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"labels": {"a": "b"}}}`))))
	w.await("MCM to know the failure again", func(c *assert.CollectT) {
		log, err := os.ReadFile(controller.log.Name())
		require.NoError(c, err)
		assert.Contains(c, string(log), "as the content is similar")
	})
	require.NoError(t, w.refresh(m))
	assert.Equal(t, recorded, m.Status.LastOperation)
}

func TestMCMAdoptsTodaysMachinesWithoutAWrite(t *testing.T) {
	w := newMCMWorld(t, time.Second)
	// The old controller stopped at a different point for each.
	running, stored, unstored := w.machine("running"), w.machine("stored"), w.machine("unstored")
	running.Labels = map[string]string{v1alpha1.NodeLabelKey: running.Name}
	running.Spec.ProviderID = w.providerID(w.seedServer(running.Name, "workers"))
	stored.Spec.ProviderID = w.providerID(w.seedServer(stored.Name, "workers"))
	w.seedServer(unstored.Name, "workers")
	for _, m := range []*v1alpha1.Machine{running, stored, unstored} {
		w.create(m)
	}
	w.setStatus(running, func() {
		running.Status.CurrentStatus = v1alpha1.CurrentStatus{Phase: v1alpha1.MachineRunning, LastUpdateTime: metav1.Now()}
	})
	w.awaitRunning(running)

	w.start()
	w.awaitRunning(running, stored, unstored)
	w.awaitCalls(2, fake.OpListServers)
	assert.Empty(t, w.cloud.Writes())
}
