package mcm_test

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestCreateReturnsACompleteServerAndARepeatWritesNothing(t *testing.T) {
	run(t, func(f *fixture) {
		first, err := f.create(machine(""))
		require.NoError(f, err)
		require.Len(f, f.cloud.Servers(), 1)
		server := f.cloud.Servers()[0]
		assert.Equal(f, stackit.ServerStatusActive, server.Status)
		assert.Equal(f, []netip.Prefix{podRange}, server.NICs[0].AllowedAddresses)
		assert.Equal(f, &driver.CreateMachineResponse{
			ProviderID: f.providerID(server), NodeName: "worker-1",
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: server.NICs[0].IPv4.String()}},
		}, first)

		f.cloud.ClearCalls()
		f.secret.Data["userData"] = []byte("with another bootstrap token")
		second, err := f.create(machine(""))
		require.NoError(f, err)
		assert.Equal(f, first, second)
		assert.Empty(f, f.cloud.Writes())
	})
}

func TestAnInterruptedCreateIsNotFoundUntilCreateCompletesIt(t *testing.T) {
	run(t, func(f *fixture) {
		m := machine("")
		lift := f.cloud.Inject(fake.Fault{Op: fake.OpUpdateNic, Effect: fake.APIError(http.StatusForbidden, "")})
		_, err := f.create(m)
		f.requireCode(codes.PermissionDenied, err)
		lift()

		f.cloud.ClearCalls()
		_, err = f.status(m)
		f.requireCode(codes.NotFound, err)
		_, err = f.initialize(m)
		f.requireCode(codes.Unimplemented, err)
		assert.Empty(f, f.cloud.Calls())

		// The role cannot label the server, which must not keep the machine from coming up.
		f.cloud.AllowOnly(providerRole...)
		f.setSpec(object{"labels": object{"added": "since"}})
		created, err := f.create(m)
		require.NoError(f, err)
		assert.Equal(f, []netip.Prefix{podRange}, f.cloud.NICs()[0].AllowedAddresses)
		assert.Len(f, f.cloud.Servers(), 1)
		_, err = f.status(machine(created.ProviderID))
		assert.NoError(f, err)
	})
}

func TestBothAddressesOfADualStackServerAreReported(t *testing.T) {
	run(t, func(f *fixture) {
		network := f.cloud.SeedDualStackNetwork(stackit.NetworkSpec{}, netip.Prefix{})
		f.setSpec(object{"networking": object{"networkId": network.ID}})
		created, err := f.create(machine(""))
		require.NoError(f, err)
		nic := f.cloud.NICs()[0]
		require.True(f, nic.IPv6.Is6())
		assert.Equal(f, []corev1.NodeAddress{
			{Type: corev1.NodeInternalIP, Address: nic.IPv4.String()}, {Type: corev1.NodeInternalIP, Address: nic.IPv6.String()},
		}, created.Addresses)
	})
}

func TestAnAbsentServerIsNotFoundAndIsNotMade(t *testing.T) {
	for name, id := range map[string]string{"by name": "", "by ID": "stackit://" + absentID} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				_, err := f.status(machine(id))
				f.requireCode(codes.NotFound, err)
				assert.NoError(f, f.delete(machine(id)))
				assert.Empty(f, f.cloud.Writes())
			})
		})
	}
}

func TestAServerThatIsGoingIsNotAdopted(t *testing.T) {
	run(t, func(f *fixture) {
		require.NoError(f, f.cloud.Client().DeleteServer(f.Context(), f.seed("worker-1").ID))
		_, err := f.status(machine(""))
		f.requireCode(codes.NotFound, err)
		_, err = f.create(machine(""))
		f.requireCode(codes.Unavailable, err)
	})
}

func TestAStoredIDKeepsItsSpelling(t *testing.T) {
	for _, prefix := range []string{"stackit://", "openstack:///", "openstack://RegionOne/"} {
		t.Run(prefix, func(t *testing.T) {
			run(t, func(f *fixture) {
				m := machine(prefix + strings.ToUpper(f.seed("worker-1").ID))
				got, err := f.status(m)
				require.NoError(f, err)
				assert.Equal(f, m.Spec.ProviderID, got.ProviderID)

				require.NoError(f, f.delete(m))
				assert.Empty(f, f.cloud.Servers())
			})
		})
	}
}

func TestDeleteActsInTheProjectThatTheIDNames(t *testing.T) {
	run(t, func(f *fixture) {
		const otherID = "11111111-1111-4111-8111-111111111111"
		other := f.cloud.AddProject(otherID, "eu01")
		server := other.SeedServer(stackit.ServerSpec{NetworkID: other.SeedNetwork(stackit.NetworkSpec{}).ID})
		f.seed("worker-1")

		require.NoError(f, f.delete(machine("stackit://"+otherID+"/"+server.ID)))
		assert.Empty(f, other.Servers())
		assert.Len(f, f.cloud.Servers(), 1)
	})
}

func TestDeleteTakesTheIDOverTheName(t *testing.T) {
	run(t, func(f *fixture) {
		live := f.seed("worker-1")
		orphan := f.seed("worker-1")
		for range 2 {
			require.NoError(f, f.delete(machine(f.providerID(orphan))))
			assert.Equal(f, []*stackit.Server{live}, f.cloud.Servers())
		}
		f.requireCode(codes.InvalidArgument, f.delete(machine("aws:///eu-west-1/i-0123")))
		assert.Equal(f, []*stackit.Server{live}, f.cloud.Servers())
	})
}

func TestAMachineWhoseClassIsInvalidCanBeDeleted(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed("worker-1")
		f.setSpec(object{"allowedAddresses": []string{"nonsense"}, "networking": object{"networkId": "nonsense"}})
		f.class.Provider = ""
		listed, err := f.list()
		require.NoError(f, err)
		assert.Len(f, listed.MachineList, 1)
		require.NoError(f, f.delete(machine("")))
		assert.Empty(f, f.cloud.Servers())

		migrated := machine(f.providerID(f.cloud.SeedMigratedMachine("worker-1", f.networkID).Server))
		migrated.Annotations = map[string]string{"stackit.cloud/migrated-machine": "True"}
		_, err = f.status(migrated)
		require.NoError(f, err)
		require.NoError(f, f.delete(migrated))
		assert.Empty(f, f.cloud.Servers())
		assert.Empty(f, f.cloud.Volumes())
	})
}

func TestAMachineWhoseNameNoServerCanHaveCanBeDeleted(t *testing.T) {
	run(t, func(f *fixture) {
		m := machine("")
		m.Name = strings.Repeat("x", 64)
		_, err := f.create(m)
		f.requireCode(codes.InvalidArgument, err)
		_, err = f.status(m)
		f.requireCode(codes.NotFound, err)
		assert.NoError(f, f.delete(m))

		m.Spec.ProviderID = f.providerID(f.seed("worker-1"))
		assert.NoError(f, f.delete(m))
		assert.Empty(f, f.cloud.Servers())
	})
}

func TestAStackitIDInAnotherFormDeletesByLabelToo(t *testing.T) {
	for _, id := range []string{"stackit://", "stackit:/x", "stackit://a/b/c", "stackit://" + absentID} {
		run(t, func(f *fixture) {
			f.seed("worker-1")
			f.seed("worker-1")
			neighbour := f.seed("worker-2")
			require.NoError(f, f.delete(machine(id)), id)
			assert.Equal(f, []*stackit.Server{neighbour}, f.cloud.Servers(), id)
		})
	}
}

func TestAClassWhoseNameNoLabelCanHoldIsEmpty(t *testing.T) {
	run(t, func(f *fixture) {
		f.seed("worker-1")
		f.class.Name = strings.Repeat("x", 64)
		got, err := f.list()
		require.NoError(f, err)
		assert.Empty(f, got.MachineList)
	})
}

func TestAClassLeftFromOpenStackIsEmpty(t *testing.T) {
	for _, provider := range []string{"OpenStack", ""} {
		run(t, func(f *fixture) {
			f.class.Provider = provider
			f.class.ProviderSpec.Raw = []byte(`{"kind": "MachineProviderConfig", "spec": {"region": "RegionOne"}}`)
			f.secret.Data = map[string][]byte{"authURL": []byte("https://keystone.example")}

			listed, err := f.list()

			require.NoError(f, err, provider)
			assert.Empty(f, listed.MachineList)
			assert.Empty(f, f.cloud.Calls())
		})
	}
}

func TestABrokenClassOfThisDriverIsNotTakenForAnEmptyOne(t *testing.T) {
	run(t, func(f *fixture) {
		f.setSpec(object{"region": ""})
		_, err := f.list()
		f.requireCode(codes.InvalidArgument, err)

		f.setSpec(nil)
		f.class.Provider = ""
		delete(f.secret.Data, "project-id")
		_, err = f.list()
		f.requireCode(codes.InvalidArgument, err)
	})
}

func TestListReturnsOnlyTheClass(t *testing.T) {
	run(t, func(f *fixture) {
		seed := func(name string, labels stackit.Labels) string {
			return f.providerID(f.cloud.SeedServer(stackit.ServerSpec{Name: name, Labels: labels, NetworkID: f.networkID}))
		}
		want := map[string]string{
			seed("renamed", stackit.Labels{classLabel: "workers", machineLabel: "worker-1"}): "worker-1",
			seed("worker-2", stackit.Labels{classLabel: "workers"}):                          "worker-2",
		}
		seed("worker-3", stackit.Labels{classLabel: "others", machineLabel: "worker-3"})
		f.cloud.SeedMigratedMachine("worker-4", f.networkID)

		got, err := f.list()
		require.NoError(f, err)
		assert.Equal(f, want, got.MachineList)
	})
}

func TestAMigratedMachineIsOnlyEverDeleted(t *testing.T) {
	for name, stored := range map[string]bool{"with an ID": true, "without an ID": false} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				old := f.cloud.SeedMigratedMachine("worker-1", f.networkID)
				neighbour := f.cloud.SeedMigratedMachine("worker-10", f.networkID)
				m := machine("")
				found := codes.NotFound
				m.Annotations = map[string]string{"stackit.cloud/migrated-machine": "true"}
				if stored {
					m.Spec.ProviderID = "openstack:///" + old.Server.ID
					found = codes.OK
				}

				_, err := f.create(m)
				f.requireCode(codes.AlreadyExists, err)
				_, err = f.status(m)
				f.requireCode(found, err)
				assert.Empty(f, f.cloud.Writes())

				require.NoError(f, f.delete(m))
				assert.Equal(f, []*stackit.Server{neighbour.Server}, f.cloud.Servers())
				assert.Equal(f, []*stackit.NIC{neighbour.NIC}, f.cloud.NICs())
				assert.Equal(f, []*stackit.Volume{neighbour.Volume}, f.cloud.Volumes())
			})
		})
	}
}

func TestANameDeletesNothingUnlessTheMachineIsMigrated(t *testing.T) {
	run(t, func(f *fixture) {
		f.cloud.SeedMigratedMachine("worker-1", f.networkID)
		require.NoError(f, f.delete(machine("")))
		assert.Empty(f, f.cloud.Writes())
	})
}

func TestARotatedKeyIsPickedUp(t *testing.T) {
	runWith(t, fake.Options{RequireAuth: true}, func(f *fixture) {
		_, err := f.create(machine(""))
		require.NoError(f, err)
		_, err = f.list()
		require.NoError(f, err)
		assert.Len(f, f.cloud.Calls(fake.OpCreateToken), 1, "calls with one key share a token")

		require.NoError(f, f.cloud.RevokeKey(f.secret.Data["serviceaccount.json"]))
		_, err = f.list()
		f.requireCode(codes.Unauthenticated, err)

		f.secret.Data["serviceaccount.json"] = f.cloud.IssueKey()
		got, err := f.list()
		require.NoError(f, err)
		assert.Len(f, got.MachineList, 1)
	})
}

func TestGetVolumeIDsKnowsBothCSIDrivers(t *testing.T) {
	csi := func(name, handle string) *corev1.PersistentVolumeSpec {
		return &corev1.PersistentVolumeSpec{PersistentVolumeSource: corev1.PersistentVolumeSource{
			CSI: &corev1.CSIPersistentVolumeSource{Driver: name, VolumeHandle: handle},
		}}
	}
	run(t, func(f *fixture) {
		got, err := f.driver.GetVolumeIDs(f.Context(), &driver.GetVolumeIDsRequest{PVSpecs: []*corev1.PersistentVolumeSpec{
			csi("block-storage.csi.stackit.cloud", "a"), csi("nfs.csi.k8s.io", "b"), {}, nil, csi("cinder.csi.openstack.org", "c"),
		}})
		require.NoError(f, err)
		assert.Equal(f, []string{"a", "c"}, got.VolumeIDs)
	})
}
