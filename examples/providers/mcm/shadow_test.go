package mcm_test

import (
	"context"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
)

// A oneMachine is a namespace with the fixture's class and Secret, and one Machine.
type oneMachine struct {
	f       *fixture
	machine *v1alpha1.Machine
}

func (k oneMachine) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	*obj.(*corev1.Secret) = *k.f.secret
	return nil
}

func (k oneMachine) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	switch list := list.(type) {
	case *v1alpha1.MachineClassList:
		list.Items = []v1alpha1.MachineClass{*k.f.class}
	case *v1alpha1.MachineList:
		list.Items = []v1alpha1.Machine{*k.machine}
	}
	return nil
}

func TestShadowReportsWhatWouldHappenToAMachine(t *testing.T) {
	const orphan = "^MachineClass workers: MCM would delete .* as an orphan"
	withoutID := func(phase v1alpha1.MachinePhase, preservedFor time.Duration) func(*fixture, *v1alpha1.Machine) {
		return func(_ *fixture, m *v1alpha1.Machine) {
			m.Spec.ProviderID = ""
			m.Status.CurrentStatus.Phase = phase
			if preservedFor != 0 {
				m.Status.CurrentStatus.PreserveExpiryTime = &metav1.Time{Time: time.Now().Add(preservedFor)}
			}
		}
	}
	for name, c := range map[string]struct {
		// change is made to a Running machine whose server is complete.
		change func(*fixture, *v1alpha1.Machine)
		want   string
	}{
		"running":             {func(*fixture, *v1alpha1.Machine) {}, ""},
		"new":                 {withoutID("", 0), ""},
		"in a crash loop":     {withoutID(v1alpha1.MachineCrashLoopBackOff, 0), ""},
		"failed":              {withoutID(v1alpha1.MachineFailed, 0), orphan},
		"preserved":           {withoutID(v1alpha1.MachineFailed, time.Hour), ""},
		"no longer preserved": {withoutID(v1alpha1.MachineFailed, -time.Hour), orphan},
		"without its class": {func(_ *fixture, m *v1alpha1.Machine) { m.Spec.Class.Name = "gone" },
			`^Machine worker-1: its MachineClass "gone" does not exist`},
		"of another provider": {func(f *fixture, _ *v1alpha1.Machine) { f.class.Provider = "OpenStack" },
			`^Machine worker-1: if created again: .*provider "OpenStack"`},
		"with a new label": {func(f *fixture, _ *v1alpha1.Machine) { f.setSpec(object{"labels": object{"team": "b"}}) },
			"^Machine worker-1: if created again: .*it would send UpdateServer"},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				f.class.SecretRef = &corev1.SecretReference{Name: "secret"}
				m := machine(f.providerID(f.seed("worker-1")))
				m.Spec.Class.Name = f.class.Name
				m.Status.CurrentStatus.Phase = v1alpha1.MachineRunning
				c.change(f, m)
				_, err := mcm.Shadow(f.Context(), oneMachine{f, m}, "namespace", f.cloud.Config())
				if c.want == "" {
					assert.NoError(f, err)
				} else if assert.Error(f, err) {
					assert.Regexp(f, c.want, err.Error())
				}
				assert.Empty(f, f.cloud.Writes())
			})
		})
	}
}
