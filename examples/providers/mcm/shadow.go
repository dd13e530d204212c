package mcm

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/stackit"
)

// shadowTimeout ends the wait for a server that is booting or stopped.
const shadowTimeout = 30 * time.Second

// Shadow tries the driver on every Machine of a namespace, and writes neither to the cloud nor to
// Kubernetes. So it can run beside the real controller, which a second MCM cannot.
//
// It returns the number of Machines, and an error for each thing that the driver would change or
// fail on, or that MCM would collect as an orphan.
func Shadow(ctx context.Context, kube client.Reader, namespace string, config stackit.Config) (checked int, _ error) {
	config.ReadOnly = true
	d := NewDriver(&stackit.ClientCache{Base: config})
	var classes v1alpha1.MachineClassList
	var machines v1alpha1.MachineList
	if err := errors.Join(kube.List(ctx, &classes, client.InNamespace(namespace)), kube.List(ctx, &machines, client.InNamespace(namespace))); err != nil {
		return 0, err
	}
	if len(classes.Items) == 0 {
		return 0, fmt.Errorf("the namespace %q has no MachineClass", namespace)
	}
	var findings []error
	note := func(kind, name string, err error) {
		if err != nil {
			findings = append(findings, fmt.Errorf("%s %s: %w", kind, name, err))
		}
	}
	for _, class := range classes.Items {
		secret, err := secretOf(ctx, kube, &class)
		if err != nil {
			note("MachineClass", class.Name, err)
			continue
		}
		note("MachineClass", class.Name, d.findOrphans(ctx, &class, secret, machines.Items))
		for _, m := range machines.Items {
			if m.Spec.Class.Name == class.Name {
				checked++
				note("Machine", m.Name, d.try(ctx, &m, &class, secret))
			}
		}
	}
	for _, m := range machines.Items {
		if !slices.ContainsFunc(classes.Items, func(class v1alpha1.MachineClass) bool { return class.Name == m.Spec.Class.Name }) {
			checked++
			note("Machine", m.Name, fmt.Errorf("its MachineClass %q does not exist", m.Spec.Class.Name))
		}
	}
	return checked, errors.Join(findings...)
}

// secretOf merges the class's two Secrets, as MCM does.
func secretOf(ctx context.Context, kube client.Reader, class *v1alpha1.MachineClass) (*corev1.Secret, error) {
	merged := &corev1.Secret{Data: map[string][]byte{}}
	for _, ref := range []*corev1.SecretReference{class.SecretRef, class.CredentialsSecretRef} {
		if ref == nil {
			continue
		}
		var secret corev1.Secret
		if err := kube.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, &secret); err != nil {
			return nil, err
		}
		maps.Copy(merged.Data, secret.Data)
	}
	return merged, nil
}

// try makes the call that could change the most for a Machine in its present state.
func (d *Driver) try(ctx context.Context, obj *v1alpha1.Machine, class *v1alpha1.MachineClass, secret *corev1.Secret) error {
	ctx, cancel := context.WithTimeout(ctx, shadowTimeout)
	defer cancel()
	m, err := d.machine(obj, class, secret)
	switch {
	case err != nil:
	case !obj.DeletionTimestamp.IsZero():
		err = m.teardown(ctx)
	case !m.migrated:
		err = checkProvider(class)
		if err == nil {
			_, err = m.provision(ctx)
		}
		// MCM does not call CreateMachine for a machine that is past its creation.
		if err != nil && obj.Spec.ProviderID != "" && !isBeingCreated(obj) && !errors.Is(err, stackit.ErrServerNotFound) {
			err = fmt.Errorf("if created again: %w", err)
		}
	case m.id.ServerID() != "":
		_, err = m.server(ctx)
	}
	return err
}

func isBeingCreated(m *v1alpha1.Machine) bool {
	phase := m.Status.CurrentStatus.Phase
	return phase == "" || phase == v1alpha1.MachineCrashLoopBackOff
}

// findOrphans returns an error for each listed server that no Machine claims.
func (d *Driver) findOrphans(ctx context.Context, class *v1alpha1.MachineClass, secret *corev1.Secret, machines []v1alpha1.Machine) error {
	listed, err := d.ListMachines(ctx, &driver.ListMachinesRequest{MachineClass: class, Secret: secret})
	if err != nil {
		return err
	}
	var orphans []error
	for _, id := range slices.Sorted(maps.Keys(listed.MachineList)) {
		// MCM spares the server of a Machine that is being created or is preserved, whatever its ID.
		if !slices.ContainsFunc(machines, func(m v1alpha1.Machine) bool {
			return m.Name == listed.MachineList[id] && (m.Spec.ProviderID == id || isBeingCreated(&m) || machineutils.IsPreserved(&m))
		}) {
			orphans = append(orphans, fmt.Errorf("MCM would delete %s (%s) as an orphan", id, listed.MachineList[id]))
		}
	}
	return errors.Join(orphans...)
}
