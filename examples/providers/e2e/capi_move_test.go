package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/stackit"
)

// move does to the objects what clusterctl move does, within one API server: each
// goes without its finalizers running, and comes back with a new UID and no status.
// Owners must come before what they own.
func (w capiWorld) move(objects ...client.Object) {
	for _, obj := range objects {
		require.NoError(w, w.refresh(obj))
		source := obj.DeepCopyObject().(client.Object)
		require.NoError(w, w.kube.Patch(w.Context(), source, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))))
		remove(w.world, source)
	}
	uids := map[types.UID]types.UID{}
	for _, obj := range objects {
		old, owners := obj.GetUID(), obj.GetOwnerReferences()
		for i := range owners {
			owners[i].UID = uids[owners[i].UID]
		}
		obj.SetUID("")
		obj.SetResourceVersion("")
		w.create(obj)
		uids[old] = obj.GetUID()
	}
}

func TestCAPISurvivesAMoveWithNoWriteAndNoLeak(t *testing.T) {
	w := newCAPIWorld(t)
	stop := w.start()
	a, b, worker := w.addControlPlane("prod-cp-a"), w.addControlPlane(dottedName), w.addWorker("prod-worker")
	targets := []stackit.Target{{Name: "prod-cp-a", IP: w.awaitIP(a)}, {Name: dottedTarget, IP: w.awaitIP(b)}}
	w.awaitServer(worker)
	w.awaitPool(targets...)
	stop()

	// The worker was moved before its provider ID was stored.
	for _, obj := range []client.Object{worker.Machine, worker.infra} {
		require.NoError(t, w.kube.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"providerID":null}}`))))
	}
	// One control-plane Machine gets its address back long after the other.
	require.NoError(t, w.refresh(b.infra))
	metav1.SetMetaDataAnnotation(&b.infra.ObjectMeta, clusterv1.PausedAnnotation, "")
	require.NoError(t, w.kube.Update(t.Context(), b.infra))

	w.move(w.cluster, w.infra, a.Machine, a.infra, b.Machine, b.infra, worker.Machine, worker.infra)
	var moved clusterv1.Machine
	require.NoError(t, w.kube.Get(t.Context(), client.ObjectKeyFromObject(a), &moved))
	require.Empty(t, moved.Status.Addresses)
	w.cloud.ClearCalls()
	w.start()
	w.awaitServer(a)
	w.awaitServer(worker)
	w.poke(w.infra)
	w.awaitPool(targets...)

	w.poke(b.infra) // This also ends its pause.
	w.awaitServer(b)
	w.awaitPool(targets...)
	assert.Empty(t, w.cloud.Writes())

	remove(w.world, w.cluster)
	assert.Empty(t, w.cloud.LoadBalancers())
	w.assertNoServerIsLeft()
}
