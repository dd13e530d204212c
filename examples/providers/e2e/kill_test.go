package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// The lists' lag and a boot last until a scenario advances the cloud. So what is to happen within
// the lag does, however long a process takes to start.
const (
	longLag  = time.Hour
	longBoot = 2 * time.Hour
)

func newLaggingCloud() *fake.Cloud {
	return fake.New(fake.Options{RequireAuth: true, ListLag: longLag, BootTime: longBoot, DeleteTime: time.Second})
}

// A deployment is either provider, run as processes of the operating system.
type deployment struct {
	*world
	start func() (kill func())
	// add creates a Machine.
	add func(name string) client.Object
	// awaitServerID waits for a Machine to hold the ID of an active server, and returns that.
	awaitServerID func(client.Object) string
}

func deployMCM(t *testing.T) deployment {
	w := mcmWorldOn(t, newLaggingCloud())
	w.cloud.AllowOnly(mcmRole...)
	return deployment{
		world: w.world,
		start: func() func() {
			return w.start("--stackit-poll-interval=500ms", "--machine-safety-orphan-vms-period=15m").kill
		},
		add: func(name string) client.Object {
			m := w.machine(name)
			w.create(m)
			return m
		},
		awaitServerID: func(obj client.Object) string {
			m := obj.(*v1alpha1.Machine)
			w.awaitRunning(m)
			id, err := stackit.ParseProviderID(m.Spec.ProviderID)
			require.NoError(t, err)
			return id.ServerID()
		},
	}
}

func deployCAPI(t *testing.T) deployment {
	w := capiWorldOn(t, newLaggingCloud())
	gateway := newGateway(t, w.cloud)
	w.run(w.addCoreControllers)
	self, err := os.Executable()
	require.NoError(t, err)
	machines := map[client.Object]capiMachine{}
	return deployment{
		world: w.world,
		start: func() func() {
			cmd := exec.CommandContext(t.Context(), self)
			cmd.Env = slices.Concat(gateway.env, []string{workDirEnv + "=" + os.Getenv(workDirEnv), providerNamespaceEnv + "=" + w.namespace})
			_, kill := w.spawn(cmd)
			return kill
		},
		add: func(name string) client.Object {
			m := w.addWorker(name)
			machines[m.Machine] = m
			return m.Machine
		},
		awaitServerID: func(obj client.Object) string { return w.awaitServer(machines[obj]).ID },
	}
}

// providerNamespaceEnv makes this binary the Cluster API provider of a namespace.
const providerNamespaceEnv = "MACHINERY_E2E_PROVIDER_NAMESPACE"

func runCAPIProvider() error {
	cloud, err := stackit.ConfigFromEnv()
	if err != nil {
		return err
	}
	kube, scheme, err := connect()
	if err != nil {
		return err
	}
	mgr, err := newManager(kube, scheme, os.Getenv(providerNamespaceEnv), os.Stderr)
	if err != nil {
		return err
	}
	if err := capi.Setup(mgr, providerOptions(cloud, 15*time.Second)); err != nil {
		return err
	}
	return mgr.Start(context.Background())
}

func forBothProviders(t *testing.T, scenario func(deployment)) {
	t.Parallel()
	t.Run("MCM", func(t *testing.T) { scenario(deployMCM(t)) })
	t.Run("CAPI", func(t *testing.T) { scenario(deployCAPI(t)) })
}

func (d deployment) addMachines(n int) (machines []client.Object) {
	for i := range n {
		machines = append(machines, d.add(fmt.Sprint("worker-", i)))
	}
	return machines
}

func (d deployment) awaitServers(n int) {
	d.Helper()
	d.await(fmt.Sprint(n, " servers"), func(c *assert.CollectT) { assert.Len(c, d.cloud.Servers(), n) })
}

// assertOneServerEachAndThenNone ends the lag and the boots, and later deletes the machines.
func (d deployment) assertOneServerEachAndThenNone(machines []client.Object) {
	d.Helper()
	d.cloud.Advance(longLag)
	d.awaitServers(len(machines))
	d.cloud.Advance(longBoot)
	var stored, existing []string
	for _, m := range machines {
		stored = append(stored, d.awaitServerID(m))
	}
	for _, server := range d.cloud.Servers() {
		existing = append(existing, server.ID)
	}
	assert.ElementsMatch(d, stored, existing)

	remove(d.world, machines...)
	d.assertNoServerIsLeft()
}

func TestTwoReplicasOverlap(t *testing.T) {
	forBothProviders(t, func(d deployment) {
		machines := d.addMachines(3)
		d.start()
		d.awaitServers(3)
		d.cloud.Advance(time.Minute) // Ages have whole seconds.
		d.start()
		d.awaitServers(6)
		d.assertOneServerEachAndThenNone(machines)
	})
}

func TestKilledTwiceWithinTheLag(t *testing.T) {
	forBothProviders(t, func(d deployment) {
		machines := d.addMachines(3)
		for _, servers := range []int{3, 6} {
			kill := d.start()
			d.awaitServers(servers)
			kill()
			d.cloud.Advance(time.Minute)
		}
		// The third process withdraws its own servers, and removes those of the second.
		d.start()
		d.awaitServers(9)
		d.assertOneServerEachAndThenNone(machines)
	})
}

func TestKilledAfterACreateAndDeletedWithinTheLag(t *testing.T) {
	forBothProviders(t, func(d deployment) {
		d.cloud.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.Delay(time.Hour)})
		m := d.add("worker")
		kill := d.start()
		d.awaitServers(1)
		kill()

		require.NoError(d, d.kube.Delete(d.Context(), m))
		// The lag ends ten seconds from now, whether or not the next process has looked by then.
		lag := time.AfterFunc(10*time.Second, func() { d.cloud.Advance(longLag) })
		defer lag.Stop()
		d.start()
		d.awaitGone(m)
		d.assertNoServerIsLeft()
	})
}
