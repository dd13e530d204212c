package mcm_test

import (
	"context"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// objects are what MCM keeps in Kubernetes.
type objects struct {
	*fixture
	machine *v1alpha1.Machine
}

// reconcile does what MCM does: it creates until it has stored an ID, and then asks for the status.
// It replaces a machine whose server is gone.
func (o objects) reconcile(ctx context.Context, d *mcm.Driver) (done bool, _ error) {
	m, err := faketest.Read(ctx, "GetMachine", func() (*v1alpha1.Machine, error) { return o.machine.DeepCopy(), nil })
	if err != nil {
		return false, err
	}
	if m.DeletionTimestamp != nil {
		_, err := d.DeleteMachine(ctx, &driver.DeleteMachineRequest{Machine: m, MachineClass: o.class, Secret: o.secret})
		if err != nil {
			return false, err
		}
		return m.Annotations[replacedAnnotation] == "", o.remove(ctx)
	}
	if m.Spec.ProviderID == "" {
		created, err := d.CreateMachine(ctx, &driver.CreateMachineRequest{Machine: m, MachineClass: o.class, Secret: o.secret})
		if err != nil {
			return false, err
		}
		return false, o.storeID(ctx, created.ProviderID)
	}
	_, err = d.GetMachineStatus(ctx, &driver.GetMachineStatusRequest{Machine: m, MachineClass: o.class, Secret: o.secret})
	failure, _ := status.FromError(err)
	if err != nil && failure.Code() == codes.NotFound {
		return false, o.replace(ctx, m)
	}
	return true, err
}

// replacedAnnotation marks a Machine that is deleted to make way for another.
const replacedAnnotation = "test/replaced"

// replace deletes the Machine to make way for another, unless it has changed since it was read.
func (o objects) replace(ctx context.Context, read *v1alpha1.Machine) error {
	return faketest.Write(ctx, "UpdateMachine", func() error {
		if o.machine.Spec.ProviderID == read.Spec.ProviderID && o.machine.DeletionTimestamp == nil {
			o.markReplaced()
		}
		return nil
	})
}

func (o objects) markReplaced() {
	o.machine.Annotations = map[string]string{replacedAnnotation: "true"}
	o.machine.DeletionTimestamp = new(metav1.Now())
}

// remove ends a Machine's deletion, and adds its successor if it has one.
func (o objects) remove(ctx context.Context) error {
	return faketest.Write(ctx, "UpdateMachine", func() error {
		o.machine.Spec.ProviderID = ""
		if o.machine.Annotations[replacedAnnotation] != "" {
			*o.machine = *machine("")
		}
		return nil
	})
}

func (o objects) storeID(ctx context.Context, providerID string) error {
	return faketest.Write(ctx, "UpdateMachine", func() error {
		o.machine.Spec.ProviderID = providerID
		return nil
	})
}

var furtherFaults = map[string]fake.Effect{"late": fake.LandLate(5 * time.Second), "ignored": fake.IgnoreDelete()}

func TestCreateSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[objects]{
		Lag: time.Minute, Faults: furtherFaults, RandomRuns: 50,
		Seed: func(t *testing.T, cloud *fake.Cloud) objects {
			cloud.AllowOnly(providerRole...)
			return objects{newFixture(t, cloud), machine("")}
		},
		Start: func(_ context.Context, config stackit.Config, o objects) (faketest.Step, error) {
			d := mcm.NewDriver(&stackit.ClientCache{Base: config})
			return func(ctx context.Context) (bool, error) { return o.reconcile(ctx, d) }, nil
		},
		Describe: func(o objects) string { return o.machine.Spec.ProviderID },
		Events: map[string]faketest.Event[objects]{
			"vanishes":   faketest.ServerVanishes[objects]("worker-1"),
			"boot-fails": faketest.BootFails[objects]("worker-1"),
			"edited": func(_ *fake.Cloud, o objects) bool {
				o.setSpec(object{"machineType": "c2i.8"})
				o.markReplaced()
				return true
			},
			"deleted": func(_ *fake.Cloud, o objects) bool {
				o.machine.DeletionTimestamp = new(metav1.Now())
				return true
			},
		},
	})
}

func TestDeleteSurvivesEveryFault(t *testing.T) {
	for name, seed := range map[string]func(*fixture) *v1alpha1.Machine{
		"by ID":    func(f *fixture) *v1alpha1.Machine { return machine(f.providerID(f.seed("worker-1"))) },
		"by label": func(f *fixture) *v1alpha1.Machine { f.seed("worker-1"); return machine("") },
		"migrated": func(f *fixture) *v1alpha1.Machine {
			m := machine("openstack:///" + f.cloud.SeedMigratedMachine("worker-1", f.networkID).Server.ID)
			m.Annotations = map[string]string{"stackit.cloud/migrated-machine": "true"}
			return m
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faketest.Explore(t, faketest.Scenario[objects]{
				Lag: time.Minute, Faults: furtherFaults, RandomRuns: 50,
				Seed: func(t *testing.T, cloud *fake.Cloud) objects {
					f := newFixture(t, cloud)
					return objects{f, seed(f)}
				},
				Start: func(_ context.Context, config stackit.Config, o objects) (faketest.Step, error) {
					d := mcm.NewDriver(&stackit.ClientCache{Base: config})
					return func(ctx context.Context) (bool, error) {
						_, err := d.DeleteMachine(ctx, &driver.DeleteMachineRequest{Machine: o.machine, MachineClass: o.class, Secret: o.secret})
						return true, err
					}, nil
				},
				Check: func(cloud *fake.Cloud, o objects) error { return faketest.CheckNothingLeft(cloud.Project, o.networkID) },
			})
		})
	}
}
