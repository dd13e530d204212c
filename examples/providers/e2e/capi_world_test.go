package e2e

import (
	"context"
	"io"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	corecluster "sigs.k8s.io/cluster-api/core/reconcilers/cluster"
	coremachine "sigs.k8s.io/cluster-api/core/reconcilers/machine"
	"sigs.k8s.io/cluster-api/util/conditions"
	"sigs.k8s.io/cluster-api/util/index"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// leastPrivilege is all that the Cluster API provider's role allows.
var leastPrivilege = []fake.Op{
	fake.OpCreateNetwork, fake.OpGetNetwork, fake.OpDeleteNetwork,
	fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs,
	fake.OpAddSecurityGroupToServer, fake.OpRemoveSecurityGroupFromServer, fake.OpAddPublicIpToServer, fake.OpRemovePublicIpFromServer,
	fake.OpCreatePublicIP, fake.OpGetPublicIP, fake.OpListPublicIPs, fake.OpDeletePublicIP,
	fake.OpCreateSecurityGroup, fake.OpListSecurityGroups, fake.OpDeleteSecurityGroup,
	fake.OpCreateSecurityGroupRule, fake.OpListSecurityGroupRules, fake.OpDeleteSecurityGroupRule,
	fake.OpCreateLoadBalancer, fake.OpGetLoadBalancer, fake.OpListLoadBalancers, fake.OpDeleteLoadBalancer, fake.OpUpdateTargetPool,
	// This one belongs to no project, and so to no role.
	fake.OpListAvailabilityZones,
}

// infraName is the name of the StackitCluster, as a ClusterClass would choose it.
const infraName = "prod-x7k2p"

// A capiWorld has a Cluster named "prod", and a cloud that enforces the role.
type capiWorld struct {
	*world
	cluster *clusterv1.Cluster
	infra   *capi.StackitCluster
}

func newCAPIWorld(t *testing.T) capiWorld { return capiWorldOn(t, newCloud(time.Second)) }

func capiWorldOn(t *testing.T, cloud *fake.Cloud) capiWorld {
	t.Parallel()
	cloud.AllowOnly(leastPrivilege...)
	cloud.AfterCall(func(call fake.Call) {
		// A placeholder asks for the NICs, and a boot volume is compared and checked, if the role allows that.
		isTried := slices.Contains([]fake.Op{fake.OpCreateToken, fake.OpListNics, fake.OpGetVolume}, call.Op)
		assert.True(t, isTried || slices.Contains(leastPrivilege, call.Op), "outside the role: %v", call)
	})
	return withCluster(newWorld(t, cloud))
}

func withCluster(w *world) capiWorld {
	infra := &capi.StackitCluster{
		ObjectMeta: w.meta(infraName),
		Spec:       capi.ClusterSpec{CredentialsSecretName: credentialsSecret, Region: "eu01", NetworkID: w.networkID},
	}
	cluster := &clusterv1.Cluster{ObjectMeta: w.meta("prod"), Spec: clusterv1.ClusterSpec{InfrastructureRef: infraRef(capi.ClusterKind, infraName)}}
	w.create(infra)
	w.create(cluster)
	w.create(&corev1.Secret{ObjectMeta: w.meta("bootstrap"), StringData: map[string]string{"value": userData}})
	return capiWorld{w, cluster, infra}
}

func infraRef(kind, name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: capi.GroupVersion.Group, Kind: kind, Name: name}
}

// start runs the provider beside Cluster API's own controllers.
func (w capiWorld) start() (stop func()) {
	return w.run(func(mgr ctrl.Manager) {
		w.addCoreControllers(mgr)
		// This cloud's lists do not lag.
		require.NoError(w, capi.Setup(mgr, providerOptions(w.cloud.Config(), time.Second)))
	})
}

func providerOptions(config stackit.Config, createLag time.Duration) capi.Options {
	config.RetryTimeout = 2 * time.Second
	config.PollInterval = 250 * time.Millisecond
	return capi.Options{Clients: &stackit.ClientCache{Base: config}, PollInterval: 500 * time.Millisecond, CreateLag: createLag}
}

func newManager(kube *rest.Config, scheme *runtime.Scheme, namespace string, log io.Writer) (ctrl.Manager, error) {
	return ctrl.NewManager(kube, ctrl.Options{
		Scheme:     scheme,
		Logger:     logr.FromSlogHandler(slog.NewTextHandler(log, nil)),
		Cache:      cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}},
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
}

// addCoreControllers adds Cluster API's own Cluster and Machine controllers.
// The Cluster has no certificates, so they never dial its endpoint.
func (w capiWorld) addCoreControllers(mgr ctrl.Manager) {
	ctx := w.Context()
	kube, reader, defaults := mgr.GetClient(), mgr.GetAPIReader(), crcontroller.Options{}
	require.NoError(w, index.AddDefaultIndexes(ctx, mgr))
	workloads, err := clustercache.SetupWithManager(ctx, mgr,
		clustercache.Options{SecretClient: kube, Client: clustercache.ClientOptions{UserAgent: "e2e"}}, defaults)
	require.NoError(w, err)
	clusters := &corecluster.Reconciler{Client: kube, APIReader: reader, ClusterCache: workloads, RemoteConnectionGracePeriod: time.Hour}
	require.NoError(w, clusters.SetupWithManager(ctx, mgr, defaults))
	machines := &coremachine.Reconciler{Client: kube, APIReader: reader, ClusterCache: workloads, RemoteConditionsGracePeriod: time.Hour}
	require.NoError(w, machines.SetupWithManager(ctx, mgr, defaults))
}

// run runs a manager in this process, with the controllers that setup adds.
func (w capiWorld) run(setup func(ctrl.Manager)) (stop func()) {
	mgr, err := newManager(w.config, w.kube.Scheme(), w.namespace, w.newLog())
	require.NoError(w, err)
	setup(mgr)

	ctx, cancel := context.WithCancel(w.Context())
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		assert.NoError(w, <-stopped)
	})
	w.Cleanup(stop)
	return stop
}

// A capiMachine is a Machine and its infrastructure.
type capiMachine struct {
	*clusterv1.Machine
	infra *capi.StackitMachine
}

func (w capiWorld) addWorker(name string) capiMachine {
	return w.addMachine(name, map[string]string{clusterv1.ClusterNameLabel: "prod"})
}

func (w capiWorld) addControlPlane(name string) capiMachine {
	return w.addMachine(name, map[string]string{clusterv1.ClusterNameLabel: "prod", clusterv1.MachineControlPlaneLabel: ""})
}

// addMachine creates a Machine in eu01-1, and its StackitMachine under another name.
func (w capiWorld) addMachine(name string, labels map[string]string, edits ...func(capiMachine)) capiMachine {
	m := capiMachine{
		&clusterv1.Machine{ObjectMeta: w.meta(name), Spec: clusterv1.MachineSpec{
			ClusterName: "prod", FailureDomain: "eu01-1", InfrastructureRef: infraRef(capi.MachineKind, "infra-"+name),
			Bootstrap: clusterv1.Bootstrap{DataSecretName: new("bootstrap")},
		}},
		&capi.StackitMachine{ObjectMeta: w.meta("infra-" + name), Spec: capi.MachineSpec{MachineType: fake.MachineType, ImageID: fake.ImageID, RootVolumeGB: 50}},
	}
	m.Labels = labels
	for _, edit := range edits {
		edit(m)
	}
	w.create(m.infra)
	w.create(m.Machine)
	return m
}

// awaitServer waits for a Machine to have the ID and the address of its server.
func (w capiWorld) awaitServer(m capiMachine) (server *stackit.Server) {
	w.Helper()
	w.await(m.Name+" to be provisioned", func(c *assert.CollectT) {
		require.NoError(c, w.refresh(m.Machine))
		servers := w.cloud.Servers()
		i := slices.IndexFunc(servers, func(s *stackit.Server) bool { return s.Ready() && "stackit://"+s.ID == m.Spec.ProviderID })
		require.NotEqual(c, -1, i, "%+v", m.Status.Conditions)
		server = servers[i]
		assert.Equal(c, internalAddress(server), m.Status.Addresses)
	})
	return server
}

func (w capiWorld) awaitIP(m capiMachine) netip.Addr {
	w.Helper()
	return w.awaitServer(m).NICs[0].IPv4
}

func internalAddress(server *stackit.Server) clusterv1.MachineAddresses {
	return clusterv1.MachineAddresses{{Type: clusterv1.MachineInternalIP, Address: server.NICs[0].IPv4.String()}}
}

type conditioned interface {
	client.Object
	conditions.Getter
}

// awaitReason waits for a condition to have a reason, and returns its message.
func (w capiWorld) awaitReason(obj conditioned, condition, reason string) string {
	w.Helper()
	w.await(condition+" of "+obj.GetName(), func(c *assert.CollectT) {
		require.NoError(c, w.refresh(obj))
		assert.Equal(c, reason, conditions.GetReason(obj, condition), conditions.GetMessage(obj, condition))
	})
	return conditions.GetMessage(obj, condition)
}

// awaitPool waits for the pool to have exactly these targets, and for the
// reconciler to have seen the balancer settle.
func (w capiWorld) awaitPool(want ...stackit.Target) {
	w.Helper()
	w.await("the pool", func(c *assert.CollectT) {
		balancers := w.cloud.LoadBalancers()
		require.Len(c, balancers, 1)
		assert.ElementsMatch(c, want, balancers[0].Pools[0].Targets)
		assert.True(c, balancers[0].Ready())
	})
	w.awaitReason(w.infra, capi.LoadBalancerReadyCondition, "Ready")
}

// poke makes the provider reconcile obj, as a resync would.
func (w capiWorld) poke(obj client.Object) {
	w.Helper()
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	obj.SetAnnotations(map[string]string{"poked-at-version": obj.GetResourceVersion()})
	require.NoError(w, w.kube.Patch(w.Context(), obj, before))
}
