package kubefault_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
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

var key = client.ObjectKey{Namespace: "default", Name: "p"}

// explore runs a step on a Kubernetes that has a Pod, a Secret and a ReplicationController of one
// name. It returns the names of the runs.
func explore(t *testing.T, step func(context.Context, client.Client) error) (runs []string) {
	scheme := runtime.NewScheme()
	assert.NoError(t, corev1.AddToScheme(scheme))
	faketest.Explore(t, faketest.Scenario[client.WithWatch]{
		Skip: []string{"overlap", "crash", "lost"},
		Seed: func(t *testing.T, _ *fake.Cloud) client.WithWatch {
			_, run, isSubtest := strings.Cut(t.Name(), "/")
			if isSubtest {
				runs = append(runs, run)
			}
			meta := metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}
			none := func(client.Object) []string { return nil }
			tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
			return kubefake.NewClientBuilder().WithScheme(scheme).WithObjectTracker(tracker).
				WithObjects(&corev1.Pod{ObjectMeta: meta}, &corev1.Secret{ObjectMeta: meta}, &corev1.ReplicationController{ObjectMeta: meta}).
				WithIndex(&corev1.Pod{}, "a", none).WithIndex(&corev1.Pod{}, "b", none).Build()
		},
		Start: func(start context.Context, _ stackit.Config, kube client.WithWatch) (faketest.Step, error) {
			wrapped := kubefault.Wrap(start, kube)
			return func(ctx context.Context) (bool, error) { return true, step(ctx, wrapped) }, nil
		},
	})
	return runs
}

func TestAStaleReadAnswersTheSameQuestion(t *testing.T) {
	runs := explore(t, func(ctx context.Context, kube client.Client) error {
		var untyped unstructured.Unstructured
		untyped.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
		return errors.Join(
			kube.Get(ctx, key, &corev1.Pod{}),
			kube.Get(ctx, key, &untyped),
			kube.Get(ctx, key, &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}}),
			kube.Get(ctx, key, &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}}),
			kube.List(ctx, &corev1.PodList{}, client.Limit(1)),
			kube.List(ctx, &corev1.PodList{}, client.Limit(1), client.Continue("next")),
		)
	})
	assert.Equal(t, []string{
		"GetPod.default.p-1_error", "GetPod.default.p~2-1_error",
		"GetPartialObjectMetadata.default.p-1_error", "GetPartialObjectMetadata.default.p~2-1_error",
		"GetPodList-1_error", "GetPodList~2-1_error",
	}, runs)
}

func TestAListByFieldsHasOneName(t *testing.T) {
	runs := explore(t, func(ctx context.Context, kube client.Client) error {
		a := fields.OneTermEqualSelector("a", "1")
		b := fields.OneTermEqualSelector("b", "2")
		// MatchingFields gives either order, by chance.
		return errors.Join(
			kube.List(ctx, &corev1.PodList{}, client.MatchingFieldsSelector{Selector: fields.AndSelectors(a, b)}),
			kube.List(ctx, &corev1.PodList{}, client.MatchingFieldsSelector{Selector: fields.AndSelectors(b, a)}),
		)
	})
	assert.Equal(t, []string{"GetPodList...a=1,b=2-1_error", "GetPodList...a=1,b=2-2_error"}, runs)
}

func TestAReadOfASubresourceIsAPoint(t *testing.T) {
	runs := explore(t, func(ctx context.Context, kube client.Client) error {
		controller := &corev1.ReplicationController{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		return kube.SubResource("scale").Get(ctx, controller, &autoscalingv1.Scale{})
	})
	assert.Equal(t, []string{"GetReplicationController.default.p.scale-1_error"}, runs)
}

func TestAWriteThatFailsLeavesItsObjectAlone(t *testing.T) {
	runs := explore(t, func(ctx context.Context, kube client.Client) error {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, GenerateName: "p-"}}
		sent := pod.DeepCopy()
		err := kube.Create(ctx, pod)
		if err != nil {
			assert.Equal(t, sent, pod, "no reply has told its name or version")
		} else {
			assert.NotEmpty(t, pod.Name)
		}
		return err
	})
	assert.Contains(t, runs, "CreatePod-1_error_after")
}
