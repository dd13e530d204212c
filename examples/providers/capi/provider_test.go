package capi

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefake "sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestTheFinalizerEnclosesAllWorkOnTheCloud(t *testing.T) {
	scheme := runtime.NewScheme()
	require.NoError(t, AddToScheme(scheme))
	obj, cluster := &StackitMachine{ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "m"}}, &clusterv1.Cluster{}
	kube := kubefake.NewClientBuilder().WithScheme(scheme).WithObjects(obj).WithStatusSubresource(obj).Build()
	p, err := newProvider(kube, kube, Options{Clients: &stackit.ClientCache{}})
	require.NoError(t, err)

	// pass reconciles once with steps that give this outcome, and names the step that ran.
	pass := func(waitingFor string, failure error) (ran string) {
		named := func(name string) step {
			return func(context.Context) (string, error) { ran = name; return waitingFor, failure }
		}
		require.NoError(t, p.kube.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
		_, err := p.reconcile(t.Context(), cluster, obj, clusterv1.ReadyCondition, named("ensure"), named("teardown"))
		require.Equal(t, failure, err)
		return ran
	}
	assert.Empty(t, pass("", nil), "the finalizer is stored first")
	assert.Equal(t, "ensure", pass("", nil))

	require.NoError(t, p.kube.Delete(t.Context(), obj))
	cluster.Spec.Paused = new(true)
	assert.Empty(t, pass("", nil), "a paused cluster may be moving to another management cluster")
	cluster.Spec.Paused = nil

	assert.Equal(t, "teardown", pass("", stackit.ErrForbidden))
	assert.Equal(t, "teardown", pass("the server", nil))
	assert.Equal(t, "teardown", pass("", nil))
	assert.True(t, apierrors.IsNotFound(p.kube.Get(t.Context(), client.ObjectKeyFromObject(obj), obj)))
}

func TestOnlyAnImpossibleNameEndsATeardownEarly(t *testing.T) {
	tests := map[string]struct {
		cluster, project, endpoint string
		want                       error
	}{
		"impossible name":        {cluster: "prod.eu"},
		"but an endpoint is set": {cluster: "prod.eu", endpoint: "192.0.2.1", want: stackit.ErrInvalid},
		"the Secret is invalid":  {cluster: "prod", project: "nonsense", want: stackit.ErrInvalid},
		"the API refuses":        {cluster: "prod", want: stackit.ErrInvalid},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			cloud := fake.New(fake.Options{})
			cloud.Inject(fake.Fault{Effect: fake.APIError(http.StatusBadRequest, "")})
			meta := metav1.ObjectMeta{Namespace: "a", Name: tt.cluster}
			secret := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"project-id": []byte(cmp.Or(tt.project, cloud.Config().ProjectID))}}
			meta.DeletionTimestamp = new(metav1.Now())
			s := clusterScope{
				provider: provider{uncached: kubefake.NewClientBuilder().WithObjects(secret).Build(), clients: &stackit.ClientCache{Base: cloud.Config()}},
				cluster:  &clusterv1.Cluster{ObjectMeta: meta},
				infra: &StackitCluster{ObjectMeta: meta, Spec: ClusterSpec{
					CredentialsSecretName: secret.Name, Region: "eu01", ControlPlaneEndpoint: clusterv1.APIEndpoint{Host: tt.endpoint},
				}},
			}
			waitingFor, err := s.teardown(t.Context())
			assert.ErrorIs(t, err, tt.want)
			if tt.want == nil {
				assert.Empty(t, waitingFor)
			}
		})
	}
}

func TestATeardownWaitsForABalancerThatAnotherReplicaMayBeCreating(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cloud := fake.New(fake.Options{})
		meta := metav1.ObjectMeta{Namespace: "a", Name: "prod"}
		secret := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"project-id": []byte(cloud.Config().ProjectID)}}
		p, err := newProvider(nil, kubefake.NewClientBuilder().WithObjects(secret).Build(), Options{Clients: &stackit.ClientCache{Base: cloud.Config()}})
		require.NoError(t, err)
		meta.DeletionTimestamp = new(metav1.Now())
		spec := ClusterSpec{CredentialsSecretName: secret.Name, Region: "eu01", NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID}
		s := clusterScope{provider: p, infra: &StackitCluster{ObjectMeta: meta, Spec: spec}}
		teardown := func() (waitingFor string) {
			waitingFor, err := s.teardown(t.Context())
			require.NoError(t, err)
			return waitingFor
		}

		assert.Equal(t, lateCreates, teardown())
		cloud.SeedLoadBalancer(s.balancer())
		time.Sleep(2 * time.Minute)
		teardown()
		assert.Empty(t, teardown())
		assert.Empty(t, cloud.LoadBalancers())
	})
}

func TestRequeue(t *testing.T) {
	const poll = 10 * time.Second
	lasting := errors.New("lasting")
	tests := map[string]struct {
		waitingFor string
		failure    error
		after      time.Duration
		err        error
	}{
		"finished":        {},
		"waiting":         {waitingFor: "the server", after: poll},
		"passing failure": {failure: &stackit.Error{Err: stackit.ErrUnavailable}, after: poll},
		"asked to wait":   {failure: &stackit.Error{Err: stackit.ErrRateLimited, RetryAfter: time.Minute}, after: time.Minute},
		"lasting failure": {waitingFor: "the server", failure: lasting, err: lasting},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			result, err := provider{poll: poll}.requeue(tt.waitingFor, tt.failure)
			assert.Equal(t, ctrl.Result{RequeueAfter: tt.after}, result)
			assert.Equal(t, tt.err, err)
		})
	}
}

func TestAPIServersAreTheLiveControlPlaneMachinesWithAnAddress(t *testing.T) {
	controlPlane := map[string]string{clusterv1.MachineControlPlaneLabel: ""}
	addresses := clusterv1.MachineStatus{Addresses: clusterv1.MachineAddresses{
		{Type: clusterv1.MachineExternalIP, Address: "192.0.2.1"},
		{Type: clusterv1.MachineInternalIP, Address: "10.0.0.5"},
		{Type: clusterv1.MachineInternalIP, Address: "10.0.0.6"},
	}}
	targets := apiServers([]clusterv1.Machine{
		{ObjectMeta: metav1.ObjectMeta{Name: "worker"}, Status: addresses},
		{ObjectMeta: metav1.ObjectMeta{Name: "booting", Labels: controlPlane}},
		{ObjectMeta: metav1.ObjectMeta{Name: "going", Labels: controlPlane, DeletionTimestamp: new(metav1.Now())}, Status: addresses},
		{ObjectMeta: metav1.ObjectMeta{Name: "live", Labels: controlPlane}, Status: addresses},
	})
	require.Len(t, targets, 1)
	assert.Equal(t, "live", targets[0].Name)
	assert.Equal(t, "10.0.0.5", targets[0].IP.String())
}

func TestACopySharesNothingWithTheCachedObject(t *testing.T) {
	lists := func() (*StackitClusterList, *StackitMachineList) {
		meta := func() metav1.ObjectMeta { return metav1.ObjectMeta{Finalizers: []string{"a"}} }
		status := func() Status { return Status{Conditions: []metav1.Condition{{Type: "a"}}} }
		return &StackitClusterList{Items: []StackitCluster{{ObjectMeta: meta(), Status: status()}}},
			&StackitMachineList{Items: []StackitMachine{{
				ObjectMeta: meta(), Status: MachineStatus{Status: status(), Addresses: []clusterv1.MachineAddress{{Address: "a"}}},
			}}}
	}
	clusters, machines := lists()
	clustersCopy, machinesCopy := clusters.DeepCopyObject(), machines.DeepCopyObject()
	c, m := &clusters.Items[0], &machines.Items[0]
	c.Finalizers[0], c.Status.Conditions[0].Type = "b", "b"
	m.Finalizers[0], m.Status.Conditions[0].Type, m.Status.Addresses[0].Address = "b", "b", "b"

	wantClusters, wantMachines := lists()
	assert.Equal(t, wantClusters, clustersCopy)
	assert.Equal(t, wantMachines, machinesCopy)
}

func TestAMachineWithoutAStatusKeepsItsTarget(t *testing.T) {
	moved := stackit.Target{Name: stackit.TargetName("cp.moved"), IP: netip.MustParseAddr("10.0.0.5")}
	stale := stackit.Target{Name: "cp-gone", IP: netip.MustParseAddr("10.0.0.6")}
	meta := metav1.ObjectMeta{Name: "cp.moved", Labels: map[string]string{clusterv1.MachineControlPlaneLabel: ""}}
	assert.Equal(t, []stackit.Target{moved}, apiServers([]clusterv1.Machine{{ObjectMeta: meta}}, stale, moved))
}

func TestFailureDomainsLeaveOutTheMetroZoneUnderAnyRole(t *testing.T) {
	cloud := fake.New(fake.Options{})
	for range 2 {
		domains, err := failureDomains(t.Context(), cloud.Client())
		require.NoError(t, err)
		assert.Equal(t, []clusterv1.FailureDomain{
			{Name: "eu01-1", ControlPlane: new(true)}, {Name: "eu01-2", ControlPlane: new(true)}, {Name: "eu01-3", ControlPlane: new(true)},
		}, domains)
		cloud.AllowOnly()
	}
}

func TestAListenerThatSomeoneAddedIsKept(t *testing.T) {
	cloud := fake.New(fake.Options{})
	s := clusterScope{infra: &StackitCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "prod"},
		Spec:       ClusterSpec{NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID},
	}}
	spec := s.balancer()
	spec.Listeners = append(spec.Listeners, stackit.Listener{Port: 8132, Pool: "konnectivity"})
	spec.Pools = append(spec.Pools, stackit.TargetPool{Name: "konnectivity", Port: 8132})
	cloud.SeedLoadBalancer(spec)

	_, err := s.ensureBalancer(t.Context(), cloud.Client())
	require.NoError(t, err)
	assert.Empty(t, cloud.Writes())
}

func TestABalancerWhoseAddressWasMadeStaticIsStillKept(t *testing.T) {
	cloud := fake.New(fake.Options{})
	s := clusterScope{infra: &StackitCluster{
		ObjectMeta: metav1.ObjectMeta{Namespace: "a", Name: "prod"},
		Spec:       ClusterSpec{NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID},
	}}
	spec := s.balancer()
	spec.StaticIP = cloud.SeedPublicIP(stackit.PublicIPSpec{}).IP
	cloud.SeedLoadBalancer(spec)

	lb, err := s.ensureBalancer(t.Context(), cloud.Client())
	require.NoError(t, err)
	assert.Equal(t, spec.StaticIP, lb.ExternalIP)

	s.infra.Namespace = "another"
	_, err = s.ensureBalancer(t.Context(), cloud.Client())
	assert.ErrorIs(t, err, stackit.ErrSpecMismatch)
	assert.Empty(t, cloud.Writes())
}
