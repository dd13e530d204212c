package mcm_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/examples/providers/mcm"
	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// migratedRole is all that deleting a migrated machine needs.
var migratedRole = append([]fake.Op{
	fake.OpListNics, fake.OpGetProjectNIC, fake.OpDeleteNic, fake.OpListVolumes, fake.OpGetVolume, fake.OpDeleteVolume,
}, providerRole...)

// migratedMachine returns the Machine "worker-1", made through OpenStack and without an ID.
func migratedMachine() *v1alpha1.Machine {
	m := machine("")
	m.Annotations = map[string]string{"stackit.cloud/migrated-machine": "true"}
	return m
}

// seedUnbound adds a migrated machine whose NIC was never bound to its server.
func (f *fixture) seedUnbound(name string, status stackit.ServerStatus) fake.MigratedMachine {
	old := f.cloud.SeedMigratedMachine(name, f.networkID)
	_, err := f.cloud.Client().DetachNIC(f.Context(), old.Server.ID, old.NIC.ID)
	require.NoError(f, err)
	require.NoError(f, f.cloud.SetServerStatus(old.Server.ID, status, ""))
	return old
}

func (f *fixture) serverIDs() (ids []string) {
	for _, server := range f.cloud.Servers() {
		ids = append(ids, server.ID)
	}
	return ids
}

func TestAMigratedMachineWhoseNICWasNeverBoundCanBeDeleted(t *testing.T) {
	for name, statuses := range map[string][]stackit.ServerStatus{
		"failed":            {stackit.ServerStatusError},
		"stuck in its boot": {stackit.ServerStatusCreating},
		"failed twice":      {stackit.ServerStatusError, stackit.ServerStatusError},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				for _, status := range statuses {
					f.seedUnbound("worker-1", status)
				}
				neighbour := f.seedUnbound("worker-10", stackit.ServerStatusError)
				f.cloud.AllowOnly(migratedRole...)

				require.NoError(f, f.delete(migratedMachine()))

				assert.Equal(f, []string{neighbour.Server.ID}, f.serverIDs())
				assert.Len(f, f.cloud.NICs(), 1)
				assert.Equal(f, []*stackit.Volume{neighbour.Volume}, f.cloud.Volumes())
			})
		})
	}
}

// namesakes seed a server named "worker-1" that provably is not the migrated machine's.
var namesakes = map[string]func(*fixture) *stackit.Server{
	"another machine's, without a NIC": func(f *fixture) *stackit.Server {
		server := f.cloud.SeedServer(stackit.ServerSpec{Name: "worker-1", Labels: stackit.Labels{machineLabel: "other"}, NetworkID: f.networkID})
		require.NoError(f, f.cloud.Remove(server.NICs[0].ID))
		return server
	},
	"in another network": func(f *fixture) *stackit.Server {
		return f.cloud.SeedMigratedMachine("worker-1", f.cloud.SeedNetwork(stackit.NetworkSpec{}).ID).Server
	},
	"failed, with a NIC in another network that it does not show": func(f *fixture) *stackit.Server {
		nic := f.cloud.SeedNIC(stackit.NICSpec{NetworkID: f.cloud.SeedNetwork(stackit.NetworkSpec{}).ID})
		f.cloud.SetZoneCapacity("eu01-2", 0)
		server, _, err := f.cloud.Client().EnsureServer(f.Context(), stackit.ServerSpec{
			Name: "worker-1", Identity: stackit.Labels{"another": "cluster"}, Zone: "eu01-2",
			MachineType: fake.MachineType, ImageID: fake.ImageID, NICIDs: []string{nic.ID},
		})
		require.NoError(f, err)
		_, err = f.cloud.Client().WaitServerActive(f.Context(), server.ID)
		require.ErrorIs(f, err, stackit.ErrServerFailed)
		return server
	},
}

func TestAMigratedMachinesNamesakeIsSpared(t *testing.T) {
	for name, seed := range namesakes {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				namesake := seed(f)
				f.seedUnbound("worker-1", stackit.ServerStatusError)

				require.NoError(f, f.delete(migratedMachine()))

				assert.Equal(f, []string{namesake.ID}, f.serverIDs())
			})
		})
	}
}

func TestANamesakeIsSparedUnderARoleThatCannotListTheProjectsNICs(t *testing.T) {
	run(t, func(f *fixture) {
		namesake := namesakes["in another network"](f)
		f.seedUnbound("worker-1", stackit.ServerStatusError)
		f.cloud.AllowOnly(migratedRole...)

		require.NoError(f, f.delete(migratedMachine()))

		assert.Equal(f, []string{namesake.ID}, f.serverIDs())
	})
}

func TestAFailedNamesakeWhoseNICTheRoleCannotSeeIsSpared(t *testing.T) {
	for name, seedOwn := range map[string]func(*fixture){
		"the machine has no server": func(*fixture) {},
		"its server is bound":       func(f *fixture) { f.cloud.SeedMigratedMachine("worker-1", f.networkID) },
		"its server has failed too": func(f *fixture) { f.seedUnbound("worker-1", stackit.ServerStatusError) },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				namesake := namesakes["failed, with a NIC in another network that it does not show"](f)
				_, err := f.cloud.Client().UpdateLabels(f.Context(), stackit.KindServer, namesake.ID, stackit.LabelEdit{Remove: []string{"another"}})
				require.NoError(f, err)
				seedOwn(f)
				f.cloud.AllowOnly(migratedRole...)

				assert.ErrorContains(f, f.delete(migratedMachine()), namesake.ID)

				assert.Contains(f, f.serverIDs(), namesake.ID)
			})
		})
	}
}

func TestAnUnboundServerStaysWhileItsNICsCannotBeRead(t *testing.T) {
	for _, op := range []fake.Op{fake.OpListProjectNICs, fake.OpListServerNICs} {
		run(t, func(f *fixture) {
			f.seedUnbound("worker-1", stackit.ServerStatusError)
			// The library lists volumes once it has spared the server, so only the driver's reads fail.
			f.cloud.AfterCall(func(call fake.Call) {
				if call.Op == fake.OpListVolumes {
					f.cloud.Inject(fake.Fault{Op: op, Effect: fake.GatewayHTML(http.StatusBadGateway)})
				}
			})

			f.requireCode(codes.Unavailable, f.delete(migratedMachine()))

			assert.Empty(f, f.cloud.Calls(fake.OpDeleteServer), op)
		})
	}
}

func TestAListThatTheClientHoldsBackIsNotTakenForTheRole(t *testing.T) {
	run(t, func(f *fixture) {
		config := f.cloud.Config()
		cache := &stackit.ClientCache{Base: config}
		f.driver = mcm.NewDriver(cache)
		client, err := cache.Get(config.ProjectID, config.Region, config.ServiceAccountKey)
		require.NoError(f, err)
		f.seedUnbound("worker-1", stackit.ServerStatusError)
		f.seedUnbound("worker-1", stackit.ServerStatusError)
		f.cloud.AllowOnly(migratedRole...)
		// Another caller meets the 403s, and so takes every request that the client lets through.
		ctx, stop := context.WithCancel(f.Context())
		go func() {
			for ctx.Err() == nil {
				_, _ = client.ListNICs(ctx, stackit.NICFilter{All: true})
				time.Sleep(100 * time.Millisecond)
			}
		}()
		time.Sleep(time.Minute)

		assert.ErrorContains(f, f.delete(migratedMachine()), "nothing was sent")
		assert.Empty(f, f.cloud.Calls(fake.OpDeleteServer))

		stop()
		time.Sleep(time.Minute)
		require.NoError(f, f.delete(migratedMachine()))
		assert.Empty(f, f.serverIDs())
	})
}

func TestALabelledNamesakeWithoutANICIsNeverTheMigratedMachines(t *testing.T) {
	run(t, func(f *fixture) {
		other := f.cloud.SeedServer(stackit.ServerSpec{Name: "worker-1", Labels: stackit.Labels{"owner": "other"}, NetworkID: f.networkID})
		require.NoError(f, f.cloud.Remove(other.NICs[0].ID))
		f.cloud.SeedMigratedMachine("worker-1", f.networkID)

		err := f.delete(migratedMachine())

		assert.ErrorContains(f, err, other.ID)
		assert.Equal(f, []string{other.ID}, f.serverIDs())
	})
}
