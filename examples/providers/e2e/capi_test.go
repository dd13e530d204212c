package e2e

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A Machine's name, and the name that today's provider gives its target.
const dottedName, dottedTarget = "prod-cp.eu01.b", "prod-cp-eu01-b-cee7c98"

func TestCAPIPoolFollowsTheControlPlane(t *testing.T) {
	w := newCAPIWorld(t)
	w.start()
	placeholder := w.cloud.Networks()[0].Prefixes[0].Addr().As4()
	placeholder[3] += 10
	w.awaitPool(stackit.Target{Name: "capi-bootstrap-placeholder", IP: netip.AddrFrom4(placeholder)})
	w.await("the Cluster to have the endpoint", func(c *assert.CollectT) {
		require.NoError(c, w.refresh(w.cluster))
		assert.Equal(c, clusterv1.APIEndpoint{Host: w.cloud.LoadBalancers()[0].ExternalIP.String(), Port: 6443}, w.cluster.Spec.ControlPlaneEndpoint)
	})

	t.Log("three control-plane Machines replace the placeholder; a worker is no target")
	a, b, c := w.addControlPlane("prod-cp-a"), w.addControlPlane(dottedName), w.addControlPlane("prod-cp-c")
	worker := w.awaitServer(w.addWorker(strings.Repeat("long.", 40) + "worker"))
	targetA := stackit.Target{Name: "prod-cp-a", IP: w.awaitIP(a)}
	targetB := stackit.Target{Name: dottedTarget, IP: w.awaitIP(b)}
	targetC := stackit.Target{Name: "prod-cp-c", IP: w.awaitIP(c)}
	w.awaitPool(targetA, targetB, targetC)
	assert.Equal(t, "eu01-1", worker.Zone)
	bootstrap, err := w.cloud.UserData(worker.ID)
	require.NoError(t, err)
	assert.Equal(t, userData, string(bootstrap))

	t.Log("one is rolled")
	d := w.addControlPlane("prod-cp-d")
	targetD := stackit.Target{Name: "prod-cp-d", IP: w.awaitIP(d)}
	w.awaitPool(targetA, targetB, targetC, targetD)
	remove(w.world, a.Machine)
	w.awaitPool(targetB, targetC, targetD)
	assert.Len(t, w.cloud.Servers(), 4)
	assert.Len(t, w.committed(fake.OpCreateServer), 5)

	t.Log("a status-only update is reconciled, and writes nothing")
	w.cloud.ClearCalls()
	w.setStatus(c.Machine, func() { c.Status.NodeInfo = &corev1.NodeSystemInfo{KubeletVersion: "v1.34.0"} })
	w.await("the cluster's reconciler to look", func(c *assert.CollectT) {
		assert.GreaterOrEqual(c, len(w.cloud.Calls(fake.OpGetLoadBalancer)), 2, "one read for the balancer, one for its pool")
	})
	assert.Empty(t, w.cloud.Writes())

	t.Log("the cluster is deleted")
	// A control plane's Machines go one by one, so the set shrinks before it is
	// empty. Cluster API leaves one alone that has a controller of its own.
	before := client.MergeFrom(d.DeepCopy())
	d.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "controlplane.example/v1", Kind: "ControlPlane", Name: "prod", UID: "control-plane", Controller: new(true),
	}}
	require.NoError(t, w.kube.Patch(t.Context(), d.Machine, before))
	require.NoError(t, w.kube.Delete(t.Context(), w.cluster))
	w.await("all servers but one to go", func(c *assert.CollectT) { assert.Len(c, w.cloud.Servers(), 1) })
	w.awaitPool(targetB, targetC, targetD)
	remove(w.world, d.Machine)
	w.awaitGone(w.cluster)
	assert.Empty(t, w.cloud.Calls(fake.OpUpdateTargetPool))
	writes := w.cloud.Writes()
	require.Len(t, writes, 5)
	assert.Equal(t, fake.OpDeleteLoadBalancer, writes[4].Op, "the balancer goes after the four servers")
	assert.Empty(t, w.cloud.LoadBalancers())
	w.assertNoServerIsLeft()
}

func TestCAPIPublishesZonesAndNeverDefaultsToTheMetroZone(t *testing.T) {
	w := newCAPIWorld(t)
	w.start()
	for want, zones := range map[string][2]string{"eu01-1": {"", ""}, "eu01-2": {"", "eu01-2"}, "eu01-3": {"eu01-3", "eu01-2"}} {
		m := w.addMachine("in-"+want, nil, func(m capiMachine) { m.Spec.FailureDomain, m.infra.Spec.AvailabilityZone = zones[0], zones[1] })
		server := w.awaitServer(m)
		assert.Equal(t, want, server.Zone)
		assert.Equal(t, m.infra.Name, server.Name)
		assert.Subset(t, server.Labels, todaysLabels(w.namespace, "prod"))
	}
	require.NoError(t, w.refresh(w.cluster))
	var names []string
	for _, domain := range w.cluster.Status.FailureDomains {
		names = append(names, domain.Name)
	}
	assert.Equal(t, []string{"eu01-1", "eu01-2", "eu01-3"}, names)
}

func TestCAPIPoolFailureDoesNotStopMachines(t *testing.T) {
	w := newCAPIWorld(t)
	mend := w.cloud.Inject(fake.Fault{Op: fake.OpUpdateTargetPool, Effect: fake.APIError(http.StatusConflict, "pool is locked")})
	w.cloud.Inject(fake.Fault{Op: fake.OpCreateServer, AfterCommit: true, Effect: fake.ConnReset()})
	w.start()
	targetA := stackit.Target{Name: "prod-cp-a", IP: w.awaitIP(w.addControlPlane("prod-cp-a"))}
	assert.Contains(t, w.awaitReason(w.infra, capi.LoadBalancerReadyCondition, "Retrying"), "pool is locked")
	assert.True(t, conditions.IsTrue(w.infra, clusterv1.ReadyCondition))

	targetB := stackit.Target{Name: "prod-cp-b", IP: w.awaitIP(w.addControlPlane("prod-cp-b"))}
	mend()
	w.awaitPool(targetA, targetB)
	assert.Len(t, w.committed(fake.OpCreateServer), 2)
}

func TestCAPIReportsWhatItCannotMend(t *testing.T) {
	w := newCAPIWorld(t)
	w.cloud.SetZoneCapacity("eu01-1", 1)
	w.start()
	first := w.addWorker("first")
	server := w.awaitServer(first)
	second := w.addWorker("second")
	assert.Contains(t, w.awaitReason(second.infra, clusterv1.ReadyCondition, "ResourceExhausted"), "No valid host was found")
	assert.False(t, second.infra.Status.Initialization.Provisioned)

	w.cloud.ClearCalls()
	require.NoError(t, w.cloud.Remove(server.ID))
	require.NoError(t, w.cloud.Remove(infraName+"-apiserver"))
	w.poke(w.infra)
	w.awaitReason(first.infra, clusterv1.ReadyCondition, "Gone") // Only the watch tells it.
	w.awaitReason(w.infra, capi.LoadBalancerReadyCondition, "Gone")
	assert.Empty(t, w.cloud.Writes())

	remove(w.world, w.cluster)
	w.assertNoServerIsLeft()
}

func TestCAPILeavesANamesakesBalancerAlone(t *testing.T) {
	w := newCAPIWorld(t)
	w.seedBalancer("another-namespace", stackit.Target{Name: "theirs", IP: netip.MustParseAddr("10.0.0.99")})
	w.start()
	assert.Contains(t, w.awaitReason(w.infra, capi.LoadBalancerReadyCondition, "SpecMismatch"), infraName+"-apiserver")

	remove(w.world, w.cluster)
	assert.Empty(t, w.cloud.Writes())
}

func TestCAPIAdoptsTodaysClusterWithoutAWrite(t *testing.T) {
	w := newCAPIWorld(t)
	a, b, worker := w.addControlPlane("prod-cp-a"), w.addControlPlane(dottedName), w.addWorker("prod-worker")
	w.seedServer(worker)
	unstored := w.addWorker("prod-unstored")
	w.seedUnstored(unstored)
	// The targets are not in the order in which the library would write them.
	targets := []stackit.Target{{Name: dottedTarget, IP: w.seedServer(b)}, {Name: "prod-cp-a", IP: w.seedServer(a)}}
	before := client.MergeFrom(w.infra.DeepCopyObject().(client.Object))
	w.infra.Spec.ControlPlaneEndpoint = clusterv1.APIEndpoint{Host: w.seedBalancer(w.namespace, targets...).ExternalIP.String(), Port: 6443}
	require.NoError(t, w.kube.Patch(t.Context(), w.infra, before))

	w.start()
	for _, m := range []capiMachine{a, b, worker, unstored} {
		w.awaitReason(m.infra, clusterv1.ReadyCondition, "Ready")
		w.awaitServer(m)
	}
	w.awaitPool(targets...)
	assert.Empty(t, w.cloud.Writes())
}

func todaysLabels(namespace, cluster string) stackit.Labels {
	return stackit.Labels{
		"cluster.x-k8s.io/cluster-name": cluster, "cluster.x-k8s.io/cluster-namespace": namespace,
		"cluster.x-k8s.io/managed-by": "cluster-api-provider-stackit",
	}
}

// seedBalancer adds a balancer as today's provider leaves it.
func (w capiWorld) seedBalancer(namespace string, targets ...stackit.Target) *stackit.LoadBalancer {
	return w.cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
		Name: infraName + "-apiserver", Labels: todaysLabels(namespace, infraName), NetworkID: w.networkID,
		Listeners: []stackit.Listener{{Name: "apiserver", Port: 6443, Protocol: stackit.ListenerTCP, Pool: "apiserver"}},
		Pools:     []stackit.TargetPool{{Name: "apiserver", Port: 6443, Targets: targets}},
	})
}

// seedUnstored gives m a server as today's provider makes it, and stores nothing.
func (w capiWorld) seedUnstored(m capiMachine) *stackit.Server {
	labels := todaysLabels(w.namespace, "prod")
	labels["cluster.x-k8s.io/machine-name"], labels["cluster.x-k8s.io/machine-uid"] = m.Name, string(m.UID)
	return w.cloud.SeedServer(stackit.ServerSpec{
		Name: m.infra.Name, Labels: labels, Zone: "eu01-1", NetworkID: w.networkID,
		BootVolume: stackit.BootVolume{SizeGB: 50}, UserData: []byte(userData), ConfigDrive: true,
	})
}

// seedServer gives m a server, an ID and an address as today's provider leaves them.
func (w capiWorld) seedServer(m capiMachine) netip.Addr {
	server := w.seedUnstored(m)
	m.infra.Spec.ProviderID, m.Spec.ProviderID = "stackit://"+server.ID, "stackit://"+server.ID
	require.NoError(w, w.kube.Update(w.Context(), m.infra))
	require.NoError(w, w.kube.Update(w.Context(), m.Machine))
	w.setStatus(m.infra, func() {
		m.infra.Status.Initialization.Provisioned, m.infra.Status.Addresses = true, internalAddress(server)
	})
	w.setStatus(m.Machine, func() { m.Status.Addresses = internalAddress(server) })
	return server.NICs[0].IPv4
}
