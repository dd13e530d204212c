package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var podRange = netip.MustParsePrefix("100.64.0.0/16")

// An mcmWorld has a MachineClass, and serves its cloud on loopback.
type mcmWorld struct {
	*world
	gateway gateway
}

// mcmRole is all that STACKIT's MCM provider calls for a machine that it made.
var mcmRole = []fake.Op{
	fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs, fake.OpUpdateNic,
}

func newMCMWorld(t *testing.T, bootTime time.Duration) mcmWorld {
	return mcmWorldOn(t, newCloud(bootTime))
}

func mcmWorldOn(t *testing.T, cloud *fake.Cloud) mcmWorld {
	t.Parallel()
	w := mcmWorld{world: newWorld(t, cloud), gateway: newGateway(t, cloud)}
	w.addClass("workers", fmt.Sprintf(`"imageId": %q, "bootVolume": {"size": 50}`, fake.ImageID))
	return w
}

// addClass adds a MachineClass. boot is the members of its providerSpec that say
// what a server boots from.
func (w mcmWorld) addClass(name, boot string) {
	w.create(&v1alpha1.MachineClass{
		ObjectMeta: w.meta(name), Provider: "stackit",
		SecretRef: &corev1.SecretReference{Namespace: w.namespace, Name: credentialsSecret},
		ProviderSpec: runtime.RawExtension{Raw: fmt.Appendf(nil, `{
			"region": "eu01", "availabilityZone": "eu01-1", "machineType": %q, "labels": {"team": "a"},
			"networking": {"networkId": %q}, "allowedAddresses": [%q], %s
		}`, fake.MachineType, w.networkID, podRange, boot)},
	})
}

// A controller is a running machine-controller.
type controller struct {
	log  *os.File
	port string
	// kill gives it no chance to finish anything.
	kill func()
}

// start runs the controller. Its flags win over the usual ones.
func (w mcmWorld) start(flags ...string) controller {
	port := w.freePort()
	log, kill := w.spawn(w.command(append([]string{"--port=" + port}, flags...)...))
	return controller{log, port, kill}
}

func (w mcmWorld) command(flags ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.Context(), workFile("machine-controller"),
		"--control-kubeconfig="+workFile("kubeconfig"), "--target-kubeconfig="+workFile("kubeconfig"),
		"--namespace="+w.namespace, "--leader-elect=false", "--address=127.0.0.1",
		"--kube-api-qps=200", "--kube-api-burst=200", "--machine-safety-orphan-vms-period=2s")
	cmd.Args = append(cmd.Args, flags...)
	// Nothing is inherited, so no endpoint or credential of the developer's applies.
	cmd.Env = w.gateway.env
	return cmd
}

var portsTried atomic.Int32

// freePort returns a port for MCM, which refuses port 0. It is below those that
// the system hands out, so no other socket is given it before MCM binds it.
func (w mcmWorld) freePort() string {
	const first, span, perRun = 20000, 10000, 100
	for range perRun {
		port := strconv.Itoa(first + (os.Getpid()*perRun+int(portsTried.Add(1)))%span)
		if listener, err := new(net.ListenConfig).Listen(w.Context(), "tcp", "127.0.0.1:"+port); err == nil {
			require.NoError(w, listener.Close())
			return port
		}
	}
	require.FailNow(w, "no free port on 127.0.0.1")
	return ""
}

// machine returns a Machine that is not yet created. Its name starts with the
// namespace, because all scenarios share the Nodes.
func (w mcmWorld) machine(name string) *v1alpha1.Machine {
	return &v1alpha1.Machine{
		ObjectMeta: w.meta(w.namespace + "-" + name),
		Spec:       v1alpha1.MachineSpec{Class: v1alpha1.ClassSpec{Kind: "MachineClass", Name: "workers"}},
	}
}

func (w mcmWorld) createMachines(n int) (machines []*v1alpha1.Machine) {
	for i := range n {
		machines = append(machines, w.machine(fmt.Sprint("worker-", i)))
		w.create(machines[i])
	}
	return machines
}

// seedServer adds a server as today's provider leaves it.
func (w mcmWorld) seedServer(name, class string) *stackit.Server {
	return w.cloud.SeedServer(stackit.ServerSpec{
		Name: name, Labels: stackit.Labels{"kubernetes.io/machine": name, "kubernetes.io/machineclass": class, "team": "a"},
		Zone: "eu01-1", NetworkID: w.networkID, AllowedAddresses: []netip.Prefix{podRange}, BootVolume: stackit.BootVolume{SizeGB: 50},
	})
}

func (w mcmWorld) providerID(server *stackit.Server) string {
	return "stackit://" + w.cloud.Config().ProjectID + "/" + server.ID
}

// awaitRunning plays the kubelet of each machine whose server is active, until MCM
// calls the machine Running.
func (w mcmWorld) awaitRunning(machines ...*v1alpha1.Machine) {
	w.Helper()
	for _, m := range machines {
		var server *stackit.Server
		w.await(m.Name+" to have an active server", func(c *assert.CollectT) {
			require.NoError(c, w.refresh(m))
			servers := w.cloud.Servers()
			i := slices.IndexFunc(servers, func(s *stackit.Server) bool { return s.Ready() && w.providerID(s) == m.Spec.ProviderID })
			require.NotEqual(c, -1, i, "%+v", m)
			server = servers[i]
		})
		w.addNode(server.Name)
	}
	for _, m := range machines {
		w.awaitPhase(m, v1alpha1.MachineRunning)
	}
}

// addNode registers a ready Node, as a kubelet would.
func (w mcmWorld) addNode(name string) {
	w.Helper()
	require.NoError(w, client.IgnoreAlreadyExists(w.kube.Create(w.Context(), &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	})))
}

func (w mcmWorld) awaitPhase(m *v1alpha1.Machine, phase v1alpha1.MachinePhase) {
	w.Helper()
	w.await(fmt.Sprint(m.Name, " to be ", phase), func(c *assert.CollectT) {
		require.NoError(c, w.refresh(m))
		assert.Equal(c, phase, m.Status.CurrentStatus.Phase, m.Status.LastOperation.Description)
	})
}

// awaitCode waits for MCM to record a failure, and returns its description.
func (w mcmWorld) awaitCode(m *v1alpha1.Machine, code string) string {
	w.Helper()
	w.await(m.Name+" to report "+code, func(c *assert.CollectT) {
		require.NoError(c, w.refresh(m))
		assert.Equal(c, code, m.Status.LastOperation.ErrorCode, m.Status.LastOperation.Description)
	})
	return m.Status.LastOperation.Description
}

func (w mcmWorld) assertCompleteServers(n int) {
	w.Helper()
	assert.Len(w, w.committed(fake.OpCreateServer), n)
	assert.Len(w, w.cloud.Servers(), n)
	for _, server := range w.cloud.Servers() {
		require.Len(w, server.NICs, 1)
		assert.Equal(w, []netip.Prefix{podRange}, server.NICs[0].AllowedAddresses, server.Name)
	}
}
