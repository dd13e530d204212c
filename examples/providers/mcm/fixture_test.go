package mcm_test

import (
	"encoding/json"
	"maps"
	"net/netip"
	"testing"
	"testing/synctest"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

const (
	machineLabel = "kubernetes.io/machine"
	classLabel   = "kubernetes.io/machineclass"
	absentID     = "99999999-9999-4999-8999-999999999999"
)

var podRange = netip.MustParsePrefix("100.64.0.0/16")

// ephemeralDisk is what a class without a bootVolume boots from.
var ephemeralDisk = stackit.BootVolume{Ephemeral: true}

// providerRole is all that STACKIT's provider calls.
var providerRole = []fake.Op{
	fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs, fake.OpUpdateNic,
}

// An object is free-form JSON.
type object = map[string]any

// A fixture is a driver, a class named "workers" and a cloud with one network.
type fixture struct {
	*testing.T
	cloud     *fake.Cloud
	driver    *mcm.Driver
	class     *v1alpha1.MachineClass
	secret    *corev1.Secret
	networkID string
}

// run calls test in virtual time, on a cloud that is as slow as the real one.
func run(t *testing.T, test func(*fixture)) { runWith(t, fake.Realistic(), test) }

func runWith(t *testing.T, opts fake.Options, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) { test(newFixture(t, fake.New(opts))) })
}

func newFixture(t *testing.T, cloud *fake.Cloud) *fixture {
	config := cloud.Config()
	f := &fixture{
		T: t, cloud: cloud, driver: mcm.NewDriver(&stackit.ClientCache{Base: config}),
		class: &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: "workers"}, Provider: "stackit"},
		secret: &corev1.Secret{Data: map[string][]byte{
			"project-id": []byte(config.ProjectID), "serviceaccount.json": config.ServiceAccountKey, "userData": []byte("from the Secret"),
		}},
		networkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
	}
	f.setSpec(nil)
	return f
}

// setSpec gives the class a valid providerSpec with some fields replaced.
func (f *fixture) setSpec(fields object) {
	spec := object{
		"region": "eu01", "machineType": fake.MachineType, "imageId": fake.ImageID, "availabilityZone": "eu01-1",
		"networking": object{"networkId": f.networkID}, "allowedAddresses": []netip.Prefix{podRange},
	}
	maps.Copy(spec, fields)
	var err error
	f.class.ProviderSpec.Raw, err = json.Marshal(spec)
	require.NoError(f, err)
}

// seed adds a complete server for the named machine.
func (f *fixture) seed(name string) *stackit.Server { return f.seedFrom(name, ephemeralDisk) }

func (f *fixture) seedFrom(name string, disk stackit.BootVolume) *stackit.Server {
	return f.cloud.SeedServer(stackit.ServerSpec{
		Name: name, Labels: stackit.Labels{machineLabel: name, classLabel: "workers"},
		Zone: "eu01-1", NetworkID: f.networkID, AllowedAddresses: []netip.Prefix{podRange},
		BootVolume: disk,
	})
}

func (f *fixture) providerID(server *stackit.Server) string {
	return "stackit://" + f.cloud.Config().ProjectID + "/" + server.ID
}

// machine returns the Machine "worker-1".
func machine(providerID string) *v1alpha1.Machine {
	return &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "worker-1"}, Spec: v1alpha1.MachineSpec{ProviderID: providerID}}
}

func (f *fixture) create(m *v1alpha1.Machine) (*driver.CreateMachineResponse, error) {
	return f.driver.CreateMachine(f.Context(), &driver.CreateMachineRequest{Machine: m, MachineClass: f.class, Secret: f.secret})
}

func (f *fixture) initialize(m *v1alpha1.Machine) (*driver.InitializeMachineResponse, error) {
	return f.driver.InitializeMachine(f.Context(), &driver.InitializeMachineRequest{Machine: m, MachineClass: f.class, Secret: f.secret})
}

func (f *fixture) status(m *v1alpha1.Machine) (*driver.GetMachineStatusResponse, error) {
	return f.driver.GetMachineStatus(f.Context(), &driver.GetMachineStatusRequest{Machine: m, MachineClass: f.class, Secret: f.secret})
}

func (f *fixture) delete(m *v1alpha1.Machine) error {
	_, err := f.driver.DeleteMachine(f.Context(), &driver.DeleteMachineRequest{Machine: m, MachineClass: f.class, Secret: f.secret})
	return err
}

func (f *fixture) list() (*driver.ListMachinesResponse, error) {
	return f.driver.ListMachines(f.Context(), &driver.ListMachinesRequest{MachineClass: f.class, Secret: f.secret})
}

// requireCode reads the code as MCM does, from the error's text.
func (f *fixture) requireCode(want codes.Code, err error) {
	f.Helper()
	got, ok := status.FromError(err)
	require.True(f, ok, "MCM cannot read a code from: %v", err)
	require.Equal(f, want.String(), got.Code().String(), "%v", err)
}
