package capi

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// GroupVersion is the API of the CRDs in crds/. The group is not a real
// provider's, so that installing them cannot replace its CRDs.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.machinery.example", Version: "v1alpha1"}

// The kinds in GroupVersion.
const (
	ClusterKind = "StackitCluster"
	MachineKind = "StackitMachine"
)

// AddToScheme registers the kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &StackitCluster{}, &StackitClusterList{}, &StackitMachine{}, &StackitMachineList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}

// A StackitCluster is a Cluster's API server load balancer, in an existing network.
type StackitCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   ClusterSpec `json:"spec"`
	Status Status      `json:"status,omitzero"`
}

// A ClusterSpec says where a cluster lives.
type ClusterSpec struct {
	// CredentialsSecretName names a Secret in the same namespace, with the keys
	// "project-id" and "serviceaccount.json".
	CredentialsSecretName string `json:"credentialsSecretName"`
	Region                string `json:"region"`
	NetworkID             string `json:"networkID"`
	// ControlPlaneEndpoint is set by the reconciler. From then on no balancer is
	// created, since a new one would have another address.
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
}

// A StackitMachine is a Machine's server.
type StackitMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec   MachineSpec   `json:"spec"`
	Status MachineStatus `json:"status,omitzero"`
}

// A MachineSpec describes a server.
type MachineSpec struct {
	MachineType string `json:"machineType"`
	ImageID     string `json:"imageID"`
	// AvailabilityZone applies if the Machine has no failure domain. The default is
	// the first of the cluster's.
	AvailabilityZone string `json:"availabilityZone,omitempty"`
	// RootVolumeGB is the size of the boot volume. Without it the server boots from
	// an ephemeral disk, where only small images fit.
	RootVolumeGB int `json:"rootVolumeGB,omitempty"`
	// ProviderID is set by the reconciler once the server is ready. From then on no server is created.
	ProviderID string `json:"providerID,omitempty"`
}

// A Status is what Cluster API reads from either kind.
type Status struct {
	Initialization Initialization     `json:"initialization,omitzero"`
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
	// FailureDomains are the region's zones, without its metro zone. Only a
	// StackitCluster has them.
	FailureDomains []clusterv1.FailureDomain `json:"failureDomains,omitempty"`
}

// Initialization tells Cluster API that it can go on.
type Initialization struct {
	// Provisioned never returns to false.
	Provisioned bool `json:"provisioned,omitempty"`
}

// A MachineStatus is a Status with the server's addresses.
type MachineStatus struct {
	Status    `json:",inline"`
	Addresses []clusterv1.MachineAddress `json:"addresses,omitempty"`
}

// A StackitClusterList is a list of StackitClusters.
type StackitClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []StackitCluster `json:"items"`
}

// A StackitMachineList is a list of StackitMachines.
type StackitMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []StackitMachine `json:"items"`
}
