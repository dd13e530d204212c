package capi

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// GetConditions implements Cluster API's conditions.Setter.
func (c *StackitCluster) GetConditions() []metav1.Condition { return c.Status.Conditions }

// SetConditions implements Cluster API's conditions.Setter.
func (c *StackitCluster) SetConditions(all []metav1.Condition) { c.Status.Conditions = all }

// GetConditions implements Cluster API's conditions.Setter.
func (m *StackitMachine) GetConditions() []metav1.Condition { return m.Status.Conditions }

// SetConditions implements Cluster API's conditions.Setter.
func (m *StackitMachine) SetConditions(all []metav1.Condition) { m.Status.Conditions = all }

// DeepCopyObject implements [runtime.Object].
func (c *StackitCluster) DeepCopyObject() runtime.Object {
	out := *c
	c.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(c.Status.Conditions)
	out.Status.FailureDomains = slices.Clone(c.Status.FailureDomains)
	for i := range c.Status.FailureDomains {
		c.Status.FailureDomains[i].DeepCopyInto(&out.Status.FailureDomains[i])
	}
	return &out
}

// DeepCopyObject implements [runtime.Object].
func (m *StackitMachine) DeepCopyObject() runtime.Object {
	out := *m
	m.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(m.Status.Conditions)
	out.Status.Addresses = slices.Clone(m.Status.Addresses)
	return &out
}

// DeepCopyObject implements [runtime.Object].
func (l *StackitClusterList) DeepCopyObject() runtime.Object {
	return &StackitClusterList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: deepCopies(l.Items)}
}

// DeepCopyObject implements [runtime.Object].
func (l *StackitMachineList) DeepCopyObject() runtime.Object {
	return &StackitMachineList{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy(), Items: deepCopies(l.Items)}
}

func deepCopies[T any, P interface {
	*T
	runtime.Object
}](items []T) []T {
	out := slices.Clone(items)
	for i := range items {
		out[i] = *P(&items[i]).DeepCopyObject().(P)
	}
	return out
}
