package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// patience bounds each wait. Only a failing test, or a very busy machine, uses it up.
const patience = 150 * time.Second

const (
	credentialsSecret = "credentials"
	userData          = "#cloud-config"
)

// A world is one scenario's namespace, and the cloud that its Secret gives access to.
type world struct {
	*testing.T
	config    *rest.Config
	kube      client.Client
	namespace string
	cloud     *fake.Cloud
	networkID string
	// patience bounds each wait.
	patience time.Duration
}

// newCloud returns a cloud that checks keys, has never had a load balancer, and in
// which nothing is instant.
func newCloud(bootTime time.Duration) *fake.Cloud {
	return fake.New(fake.Options{
		RequireAuth: true, LoadBalancerServiceOnDemand: true, BootTime: bootTime, DeleteTime: time.Second,
		LoadBalancerTime: time.Second, LoadBalancerUpdateTime: time.Second, LoadBalancerDeleteTime: time.Second,
	})
}

// connect returns what a client of the API server needs.
func connect() (*rest.Config, *runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(corev1.AddToScheme, apiextensionsv1.AddToScheme, v1alpha1.AddToScheme, clusterv1.AddToScheme, capi.AddToScheme)
	config, err := clientcmd.BuildConfigFromFlags("", workFile("kubeconfig"))
	if err != nil {
		return nil, nil, err
	}
	config.QPS = -1
	return config, scheme, kinds.AddToScheme(scheme)
}

func newWorld(t *testing.T, cloud *fake.Cloud) *world {
	config, scheme, err := connect()
	require.NoError(t, err)
	kube, err := client.New(config, client.Options{Scheme: scheme})
	require.NoError(t, err)

	w := &world{T: t, config: config, kube: kube, cloud: cloud, networkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID, patience: patience}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "e2e-"}}
	w.create(namespace)
	w.namespace = namespace.Name
	w.create(&corev1.Secret{ObjectMeta: w.meta(credentialsSecret), Data: map[string][]byte{
		"project-id": []byte(cloud.Config().ProjectID), "serviceaccount.json": cloud.Config().ServiceAccountKey, "userData": []byte(userData),
	}})
	t.Cleanup(func() {
		if t.Failed() {
			t.Log("the cloud:\n" + cloud.Dump())
		}
	})
	return w
}

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name}
}

func (w *world) create(obj client.Object) {
	w.Helper()
	require.NoError(w, w.kube.Create(w.Context(), obj))
}

// refresh reads obj again. It returns an error, so that a poll can use it.
func (w *world) refresh(obj client.Object) error {
	return w.kube.Get(w.Context(), client.ObjectKeyFromObject(obj), obj)
}

// setStatus writes what change does to obj's status.
func (w *world) setStatus(obj client.Object, change func()) {
	w.Helper()
	before := client.MergeFrom(obj.DeepCopyObject().(client.Object))
	change()
	require.NoError(w, w.kube.Status().Patch(w.Context(), obj, before))
}

// await polls until check passes, and otherwise fails with its last complaints.
func (w *world) await(what string, check func(*assert.CollectT)) {
	w.Helper()
	require.EventuallyWithT(w, check, w.patience, 250*time.Millisecond, "waiting for %s", what)
}

// awaitCalls waits for n more requests for op. They show that a controller has
// run, where a scenario is to prove that it did nothing else.
func (w *world) awaitCalls(n int, op fake.Op) {
	w.Helper()
	want := len(w.cloud.Calls(op)) + n
	w.await(string(op), func(c *assert.CollectT) { assert.GreaterOrEqual(c, len(w.cloud.Calls(op)), want) })
}

// remove deletes objects and waits for their finalizers.
func remove[T client.Object](w *world, objects ...T) {
	w.Helper()
	for _, obj := range objects {
		require.NoError(w, w.kube.Delete(w.Context(), obj))
	}
	for _, obj := range objects {
		w.awaitGone(obj)
	}
}

func (w *world) awaitGone(obj client.Object) {
	w.Helper()
	w.await(obj.GetName()+" to go", func(c *assert.CollectT) { assert.True(c, apierrors.IsNotFound(w.refresh(obj)), "%+v", obj) })
}

// committed returns the resources on which the cloud carried out op.
func (w *world) committed(op fake.Op) (resources []string) {
	for _, call := range w.cloud.Calls(op) {
		if call.Committed {
			resources = append(resources, call.Resource)
		}
	}
	return resources
}

func (w *world) assertNoServerIsLeft() {
	w.Helper()
	assert.Empty(w, w.cloud.Servers())
	assert.Empty(w, w.cloud.NICs())
	assert.Empty(w, w.cloud.Volumes())
}

// spawn starts a process. kill sends it SIGKILL, which gives it no chance to finish anything.
func (w *world) spawn(cmd *exec.Cmd) (log *os.File, kill func()) {
	log = w.newLog()
	cmd.Stdout, cmd.Stderr = log, log
	require.NoError(w, cmd.Start())
	kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // Wait tells whether it was still running.
		assert.EqualError(w, cmd.Wait(), "signal: killed")
	})
	w.Cleanup(kill)
	return log, kill
}

// newLog returns a file for a controller's log, whose end is shown if the test fails.
func (w *world) newLog() *os.File {
	log, err := os.Create(filepath.Join(w.TempDir(), "log"))
	require.NoError(w, err)
	w.Cleanup(func() {
		assert.NoError(w, log.Close())
		text, err := os.ReadFile(log.Name())
		assert.NoError(w, err)
		for _, secret := range []string{userData, "PRIVATE KEY"} {
			assert.NotContains(w, string(text), secret)
		}
		if lines := slices.Collect(strings.Lines(string(text))); w.Failed() {
			w.Log("the end of the controller's log:\n" + strings.Join(lines[max(0, len(lines)-40):], ""))
		}
	})
	return log
}
