package capi

import (
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// NewClusterReconciler returns the reconciler of StackitClusters.
func NewClusterReconciler(kube client.Client, uncached client.Reader, opts Options) (reconcile.Reconciler, error) {
	p, err := newProvider(kube, uncached, opts)
	return clusterReconciler{p}, err
}
