package capi_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/conditions"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stackit-machinery/machinery/examples/providers/capi"
	"github.com/stackit-machinery/machinery/examples/providers/internal/capitest"
	"github.com/stackit-machinery/machinery/examples/providers/kubefault"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/fake/faketest"
	"github.com/stackit-machinery/machinery/stackit"
)

// In these tests a step is one reconcile, and each write to Kubernetes and each cached read can fail too.

// fewPolls keeps a run to a few reconciles.
var fewPolls = &fake.Options{
	BootTime: 12 * time.Second, DeleteTime: 8 * time.Second, Latency: 50 * time.Millisecond,
	LoadBalancerTime: 8 * time.Second, LoadBalancerDeleteTime: 8 * time.Second,
}

func optionsFor(config stackit.Config) capi.Options {
	return capi.Options{Clients: &stackit.ClientCache{Base: config}, PollInterval: 3 * time.Second, CreateLag: 20 * time.Second}
}

// A machineSet wants one machine or none, and replaces a broken one, as Cluster API does.
type machineSet struct {
	*capitest.Cluster
	isScaledDown bool
	// machineType is set once the template has been edited, and isOutdated until the machine is replaced.
	machineType string
	isOutdated  bool
}

// reconcile reports whether the set is as it should be.
func (s *machineSet) reconcile(ctx context.Context) (done bool, _ error) {
	m := s.Machine("m")
	if m == nil && s.isScaledDown {
		return true, nil
	}
	if m == nil {
		owner := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: capitest.Key("m").Namespace, Name: "m"}}
		err := s.Kube.Delete(ctx, owner)
		s.AddMachine("m")
		s.isOutdated = false
		return false, errors.Join(err, s.applyTemplate(ctx))
	}
	if !m.DeletionTimestamp.IsZero() {
		return false, nil
	}
	hasFailed := strings.Contains(conditions.GetMessage(m, clusterv1.ReadyCondition), stackit.ErrServerFailed.Error())
	if s.isOutdated || hasFailed || conditions.GetReason(m, clusterv1.ReadyCondition) == "Gone" {
		s.DeleteMachine("m")
		return false, nil
	}
	return conditions.IsTrue(m, clusterv1.ReadyCondition), nil
}

func (s *machineSet) applyTemplate(ctx context.Context) error {
	m := s.Machine("m")
	m.Spec.MachineType = cmp.Or(s.machineType, m.Spec.MachineType)
	return s.Kube.Update(ctx, m)
}

func startMachineSet(ctx context.Context, config stackit.Config, set *machineSet) (faketest.Step, error) {
	r, err := capi.NewMachineReconciler(kubefault.Wrap(ctx, set.Kube), set.Kube, optionsFor(config))
	return func(ctx context.Context) (bool, error) {
		_, failure := r.Reconcile(ctx, ctrl.Request{NamespacedName: capitest.Key("m")})
		done, err := set.reconcile(ctx)
		return done, errors.Join(failure, err)
	}, err
}

func TestAMachineSurvivesKubernetesAndEvents(t *testing.T) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[*machineSet]{
		Options: fewPolls, Lag: 15 * time.Second, Faults: furtherFaults, RandomRuns: 20,
		Seed:  func(t *testing.T, cloud *fake.Cloud) *machineSet { return &machineSet{Cluster: seedMachine(t, cloud)} },
		Start: startMachineSet,
		Describe: func(set *machineSet) string {
			m := set.Machine("m")
			if m == nil {
				return "no machine"
			}
			return fmt.Sprint(m.Spec.ProviderID, m.Finalizers, m.Status.Addresses, m.Status.Initialization)
		},
		Events: map[string]faketest.Event[*machineSet]{
			"vanishes":   faketest.ServerVanishes[*machineSet]("m"),
			"boot-fails": faketest.BootFails[*machineSet]("m"),
			"edited": func(_ *fake.Cloud, set *machineSet) bool {
				// The edit reaches the present machine too, whose server then no longer matches.
				set.machineType = "c2i.8"
				set.isOutdated = true
				return set.applyTemplate(context.Background()) == nil
			},
			"deleted": func(_ *fake.Cloud, set *machineSet) bool {
				set.isScaledDown = true
				set.DeleteMachine("m")
				return true
			},
		},
	})
}

// No fault but a crash meets an event, so each teardown has an exploration of its own.
func TestAMachineGoesWhateverKubernetesDoes(t *testing.T) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[*machineSet]{
		Options: fewPolls, Lag: 15 * time.Second, Faults: furtherFaults, RandomRuns: 20,
		Seed: func(t *testing.T, cloud *fake.Cloud) *machineSet {
			set := &machineSet{Cluster: seedMachine(t, cloud)}
			finish(t, cloud, startMachineSet, set)
			set.isScaledDown = true
			set.DeleteMachine("m")
			return set
		},
		Start: startMachineSet,
		Check: func(cloud *fake.Cloud, _ *machineSet) error {
			return faketest.CheckNothingLeft(cloud.Project, cloud.Networks()[0].ID)
		},
	})
}

// finish runs a controller, without faults, until it is done.
func finish[State any](t *testing.T, cloud *fake.Cloud, start func(context.Context, stackit.Config, State) (faketest.Step, error), state State) {
	step, err := start(t.Context(), cloud.Config(), state)
	require.NoError(t, err)
	for range 20 {
		done, err := step(t.Context())
		require.NoError(t, err)
		if done {
			return
		}
		time.Sleep(10 * time.Second)
	}
	t.Fatal("The controller is not done.")
}

// A controlPlane is a Cluster that needs its load balancer.
type controlPlane struct {
	*capitest.Cluster
	t *testing.T
}

func seedControlPlane(t *testing.T, cloud *fake.Cloud) controlPlane {
	c := controlPlane{capitest.NewCluster(t, cloud.Config(), cloud.SeedNetwork(stackit.NetworkSpec{}).ID, nil), t}
	infra := c.infra()
	infra.OwnerReferences = []metav1.OwnerReference{{APIVersion: clusterv1.GroupVersion.String(), Kind: "Cluster", Name: "prod"}}
	require.NoError(t, c.Kube.Update(t.Context(), infra))
	return c
}

// infra returns nil once the StackitCluster is gone.
func (c controlPlane) infra() *capi.StackitCluster {
	var infra capi.StackitCluster
	if err := c.Kube.Get(c.t.Context(), capitest.Key("prod"), &infra); err != nil {
		assert.NoError(c.t, client.IgnoreNotFound(err))
		return nil
	}
	return &infra
}

func addAPIServer(cloud *fake.Cloud, c controlPlane) bool {
	server := cloud.SeedServer(stackit.ServerSpec{Name: "api", NetworkID: c.infra().Spec.NetworkID})
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{
		Namespace: c.infra().Namespace, Name: "api",
		Labels: map[string]string{clusterv1.ClusterNameLabel: "prod", clusterv1.MachineControlPlaneLabel: ""},
	}}
	machine.Status.Addresses = clusterv1.MachineAddresses{{Type: clusterv1.MachineInternalIP, Address: server.NICs[0].IPv4.String()}}
	return assert.NoError(c.t, c.Kube.Create(c.t.Context(), machine))
}

func startCluster(ctx context.Context, config stackit.Config, c controlPlane) (faketest.Step, error) {
	r, err := capi.NewClusterReconciler(kubefault.Wrap(ctx, c.Kube), c.Kube, optionsFor(config))
	return func(ctx context.Context) (bool, error) {
		result, err := r.Reconcile(ctx, ctrl.Request{NamespacedName: capitest.Key("prod")})
		infra := c.infra()
		if infra == nil {
			return true, err
		}
		return result.IsZero() && infra.DeletionTimestamp.IsZero() && conditions.IsTrue(infra, capi.LoadBalancerReadyCondition), err
	}, err
}

// checkPool fails if the balancer does not lead to an API server that has joined.
func checkPool(cloud *fake.Cloud, _ controlPlane) error {
	for _, lb := range cloud.LoadBalancers() {
		for _, server := range cloud.Servers() {
			if !slices.ContainsFunc(lb.Pools[0].Targets, func(t stackit.Target) bool { return t.IP == server.NICs[0].IPv4 }) {
				return fmt.Errorf("the server %s is no target", server.Name)
			}
		}
	}
	return nil
}

func TestAClusterSurvivesKubernetesAndEvents(t *testing.T) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[controlPlane]{
		Options: fewPolls, Lag: 15 * time.Second, Faults: furtherFaults, RandomRuns: 20,
		Seed:  seedControlPlane,
		Start: startCluster,
		Check: checkPool,
		Describe: func(c controlPlane) string {
			infra := c.infra()
			if infra == nil {
				return "no cluster"
			}
			return fmt.Sprint(infra.Spec.ControlPlaneEndpoint, infra.Finalizers, infra.Status.Initialization, len(infra.Status.FailureDomains))
		},
		Events: map[string]faketest.Event[controlPlane]{
			"api-server-joins": addAPIServer,
			"deleted": func(_ *fake.Cloud, c controlPlane) bool {
				return assert.NoError(c.t, c.Kube.Delete(c.t.Context(), c.infra()))
			},
		},
	})
}

func TestAClusterGoesWhateverFails(t *testing.T) {
	t.Parallel()
	faketest.Explore(t, faketest.Scenario[controlPlane]{
		Options: fewPolls, Lag: 15 * time.Second, Faults: furtherFaults, RandomRuns: 20,
		Seed: func(t *testing.T, cloud *fake.Cloud) controlPlane {
			c := seedControlPlane(t, cloud)
			finish(t, cloud, startCluster, c)
			require.NoError(t, c.Kube.Delete(t.Context(), c.infra()))
			return c
		},
		Start: startCluster,
		Check: func(cloud *fake.Cloud, _ controlPlane) error {
			return faketest.CheckNothingLeft(cloud.Project, cloud.Networks()[0].ID)
		},
	})
}
