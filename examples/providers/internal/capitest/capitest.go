// Package capitest runs the Cluster API provider's machine reconciler without an API server, so
// that tests can use virtual time.
package capitest

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefake "sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const namespace = "default"

// A Cluster is a provisioned Cluster in an in-memory Kubernetes.
type Cluster struct {
	// Kube holds the objects.
	Kube client.WithWatch
	t    testing.TB

	mu sync.Mutex
	// informers are called after each write to a StackitMachine.
	informers []func(client.Object)
}

// NewCluster returns a Cluster whose machines go into the given network of config's project.
func NewCluster(t testing.TB, config stackit.Config, networkID string, userData []byte) *Cluster {
	scheme := runtime.NewScheme()
	builder := runtime.NewSchemeBuilder(corev1.AddToScheme, clusterv1.AddToScheme, capi.AddToScheme)
	require.NoError(t, builder.AddToScheme(scheme))
	cluster := &clusterv1.Cluster{ObjectMeta: meta("prod")}
	cluster.Spec.InfrastructureRef.Name = "prod"
	cluster.Status.Initialization.InfrastructureProvisioned = new(true)
	c := &Cluster{t: t}
	notify := func(obj client.Object, err error) error {
		c.mu.Lock()
		informers := c.informers
		c.mu.Unlock()
		_, ok := obj.(*capi.StackitMachine)
		if ok || obj.GetObjectKind().GroupVersionKind().Kind == capi.MachineKind {
			for _, inform := range informers {
				inform(obj)
			}
		}
		return err
	}
	c.Kube = kubefake.NewClientBuilder().WithScheme(scheme).WithStatusSubresource(&capi.StackitMachine{}, &capi.StackitCluster{}).
		// The default tracker's managed fields would take most of a test's time.
		WithObjectTracker(clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())).
		WithObjects(cluster,
			&capi.StackitCluster{ObjectMeta: meta("prod"), Spec: capi.ClusterSpec{CredentialsSecretName: "cloud", Region: config.Region, NetworkID: networkID}},
			&corev1.Secret{ObjectMeta: meta("cloud"), Data: map[string][]byte{"project-id": []byte(config.ProjectID), "serviceaccount.json": config.ServiceAccountKey}},
			&corev1.Secret{ObjectMeta: meta("bootstrap"), Data: map[string][]byte{"value": userData}},
		).
		WithInterceptorFuncs(interceptor.Funcs{
			Create: func(ctx context.Context, kube client.WithWatch, obj client.Object, opts ...client.CreateOption) error {
				return notify(obj, kube.Create(ctx, obj, opts...))
			},
			Delete: func(ctx context.Context, kube client.WithWatch, obj client.Object, opts ...client.DeleteOption) error {
				return notify(obj, kube.Delete(ctx, obj, opts...))
			},
			Patch: func(ctx context.Context, kube client.WithWatch, obj client.Object, patch client.Patch, opts ...client.PatchOption) error {
				return notify(obj, kube.Patch(ctx, obj, patch, opts...))
			},
			SubResourcePatch: func(ctx context.Context, kube client.Client, name string, obj client.Object, patch client.Patch, opts ...client.SubResourcePatchOption) error {
				return notify(obj, kube.SubResource(name).Patch(ctx, obj, patch, opts...))
			},
		}).Build()
	return c
}

func meta(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: namespace, Name: name} }

// Key returns the key of the named object.
func Key(name string) client.ObjectKey { return client.ObjectKey{Namespace: namespace, Name: name} }

// AddMachine creates a Machine and its StackitMachine, both with the given name.
func (c *Cluster) AddMachine(name string) {
	machine := &clusterv1.Machine{ObjectMeta: meta(name), Spec: clusterv1.MachineSpec{
		ClusterName: "prod", FailureDomain: "eu01-1", Bootstrap: clusterv1.Bootstrap{DataSecretName: new("bootstrap")},
	}}
	machine.UID = types.UID("uid-of-" + name)
	infra := &capi.StackitMachine{ObjectMeta: meta(name), Spec: capi.MachineSpec{MachineType: fake.MachineType, ImageID: fake.ImageID, RootVolumeGB: 50}}
	infra.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Machine", Name: name, UID: machine.UID}}
	assert.NoError(c.t, c.Kube.Create(c.t.Context(), machine))
	assert.NoError(c.t, c.Kube.Create(c.t.Context(), infra))
}

// DeleteMachine asks for the named StackitMachine to be deleted.
func (c *Cluster) DeleteMachine(name string) {
	assert.NoError(c.t, client.IgnoreNotFound(c.Kube.Delete(c.t.Context(), &capi.StackitMachine{ObjectMeta: meta(name)})))
}

// Machine returns the named StackitMachine, or nil if it does not exist.
func (c *Cluster) Machine(name string) *capi.StackitMachine {
	var m capi.StackitMachine
	if err := c.Kube.Get(c.t.Context(), Key(name), &m); err != nil {
		assert.NoError(c.t, client.IgnoreNotFound(err))
		return nil
	}
	return &m
}

// Run starts a controller with a work queue, and calls reconciled, which may be nil, after each
// reconcile. The controller runs until stop is called. Several can run at once.
func (c *Cluster) Run(clients *stackit.ClientCache, workers int, reconciled func(name string)) (stop func()) {
	r, err := capi.NewMachineReconciler(c.Kube, c.Kube, capi.Options{Clients: clients})
	require.NoError(c.t, err)
	ctx, cancel := context.WithCancel(c.t.Context())
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())
	require.NoError(c.t, r.Servers().Start(ctx, queue))
	enqueue := func(obj client.Object) { queue.Add(ctrl.Request{NamespacedName: client.ObjectKeyFromObject(obj)}) }
	c.mu.Lock()
	c.informers = append(c.informers, enqueue)
	c.mu.Unlock()
	var existing capi.StackitMachineList
	require.NoError(c.t, c.Kube.List(ctx, &existing))
	for i := range existing.Items {
		enqueue(&existing.Items[i])
	}

	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for req, ended := queue.Get(); !ended && ctx.Err() == nil; req, ended = queue.Get() {
				result, err := r.Reconcile(ctx, req)
				if err != nil {
					queue.AddRateLimited(req)
				} else {
					queue.Forget(req)
					if result.RequeueAfter > 0 {
						queue.AddAfter(req, result.RequeueAfter)
					}
				}
				if reconciled != nil {
					reconciled(req.Name)
				}
				queue.Done(req)
			}
		})
	}
	return func() {
		cancel()
		queue.ShutDown()
		wg.Wait()
	}
}
