package kubefault_test

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kubefake "sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/stackit-machinery/machinery/examples/providers/kubefault"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// A world is Kubernetes, and what the controller has seen of it in one run.
type world struct {
	kube client.WithWatch
	run  string
	seen []string
}

func TestEachCallIsAPoint(t *testing.T) {
	scheme := runtime.NewScheme()
	assert.NoError(t, corev1.AddToScheme(scheme))
	key := client.ObjectKey{Namespace: "default", Name: "p"}
	seen := map[string]string{}
	faketest.Explore(t, faketest.Scenario[*world]{
		Skip: []string{"overlap"},
		Seed: func(t *testing.T, _ *fake.Cloud) *world {
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
			pod.Status.Phase = corev1.PodPending
			tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
			_, run, _ := strings.Cut(t.Name(), "/")
			return &world{kube: kubefake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).WithObjects(pod).Build(), run: run}
		},
		Start: func(start context.Context, _ stackit.Config, w *world) (faketest.Step, error) {
			kube := kubefault.Wrap(start, w.kube)
			w.seen = append(w.seen, "start")
			return func(context.Context) (bool, error) {
				ctx := context.Background()
				var pod corev1.Pod
				if err := kube.Get(ctx, key, &pod); err != nil {
					w.seen = append(w.seen, "error")
					return false, err
				}
				w.seen = append(w.seen, string(pod.Status.Phase))
				if pod.Status.Phase == corev1.PodRunning {
					return true, kube.List(ctx, &corev1.PodList{}, client.InNamespace(key.Namespace))
				}
				pod.Status.Phase = corev1.PodRunning
				return false, kube.Status().Update(ctx, &pod)
			}, nil
		},
		Check: func(_ *fake.Cloud, w *world) error {
			seen[w.run] = strings.Join(w.seen, " ")
			return nil
		},
	})
	assert.Equal(t, map[string]string{
		"":                               "start Pending Running",
		"GetPod.default.p-1_error":       "start error Pending Running",
		"UpdatePod.status-1_error":       "start Pending Pending Running",
		"UpdatePod.status-1_error_after": "start Pending Running",
		"UpdatePod.status-1_lost":        "start Pending Pending Running",
		"UpdatePod.status-1_crash":       "start Pending start Pending Running",
		"UpdatePod.status-1_crash_after": "start Pending start Running",
		"GetPod.default.p-2_error":       "start Pending error Running",
		"GetPod.default.p-2_stale":       "start Pending Pending Running",
		"GetPodList.default-1_error":     "start Pending Running Running",
	}, seen)
}
