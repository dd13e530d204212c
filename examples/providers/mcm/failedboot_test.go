package mcm_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// attempt is one pass of MCM's creation flow over a machine without an ID.
func (f *fixture) attempt() error {
	_, err := f.status(machine(""))
	f.requireCode(codes.NotFound, err)
	_, err = f.create(machine(""))
	return err
}

func TestAFullZoneIsCheapAndTheMachineComesUpOnceThereIsRoom(t *testing.T) {
	for _, boot := range []time.Duration{75 * time.Second, 145 * time.Second} {
		opts := fake.Realistic()
		opts.BootTime = boot
		opts.BootSpread = 0
		runWith(t, opts, func(f *fixture) {
			f.cloud.AllowOnly(providerRole...)
			f.cloud.SetZoneCapacity("eu01-1", 0)
			f.driver.FailedBootPause = time.Duration(machineutils.LongRetry)
			timeout := time.Now().Add(20 * time.Minute)
			f.requireCode(codes.ResourceExhausted, f.attempt())

			// However often MCM calls.
			f.cloud.ClearCalls()
			for ; time.Now().Before(timeout); time.Sleep(5 * time.Second) {
				f.requireCode(codes.ResourceExhausted, f.attempt())
				assert.Empty(f, f.cloud.Servers())
			}
			f.Logf("a boot of %v: %d requests after the first ResourceExhausted", boot, len(f.cloud.Calls()))
			assert.LessOrEqual(f, len(f.cloud.Calls()), 60)
			assert.Len(f, f.cloud.Calls(fake.OpCreateServer), 1)

			f.cloud.SetZoneCapacity("eu01-1", 1)
			time.Sleep(f.driver.FailedBootPause)
			require.NoError(f, f.attempt())
			assert.Len(f, f.cloud.Servers(), 1)
		})
	}
}

func TestAnEditedClassIsTriedWithoutAPause(t *testing.T) {
	run(t, func(f *fixture) {
		f.driver.FailedBootPause = time.Hour
		f.cloud.SetZoneCapacity("eu01-1", 0)
		f.requireCode(codes.ResourceExhausted, f.attempt())
		f.setSpec(object{"availabilityZone": "eu01-2"})
		f.class.Generation++
		assert.NoError(f, f.attempt())
	})
}

func TestAFailedServerStaysIfRemovingItCouldCostSomething(t *testing.T) {
	existing := func(f *fixture, deleteWithServer bool) object {
		source := object{"type": "volume", "id": f.cloud.SeedVolume(stackit.VolumeSpec{Zone: "eu01-1"}).ID}
		return object{"bootVolume": object{"source": source, "deleteOnTermination": deleteWithServer}}
	}
	for name, tt := range map[string]struct {
		arrange          func(*fixture)
		servers, volumes int
	}{
		"a new volume goes with it": {func(f *fixture) { f.setSpec(object{"bootVolume": object{"size": 50}}) }, 0, 0},

		"it would take the class's volume along": {func(f *fixture) { f.setSpec(existing(f, true)) }, 1, 1},
		"an earlier class may have said so":      {func(f *fixture) { f.setSpec(existing(f, false)) }, 1, 1},
		"it is old": {func(f *fixture) {
			f.setSpec(object{"bootVolume": object{"size": 50}})
			f.startBootFrom(stackit.BootVolume{SizeGB: 50})
			time.Sleep(2 * time.Hour)
		}, 1, 1},
		"each attempt would leave a volume": {func(f *fixture) {
			f.setSpec(object{"bootVolume": object{"size": 50, "deleteOnTermination": false}})
		}, 1, 1},
		"it has run before": {func(f *fixture) {
			f.setSpec(object{"bootVolume": object{"size": 50}})
			server := f.seedFrom("worker-1", stackit.BootVolume{SizeGB: 50})
			require.NoError(f, f.cloud.SetServerStatus(server.ID, stackit.ServerStatusError, "No valid host was found"))
		}, 1, 1},
		"its deletion is refused": {func(f *fixture) {
			f.cloud.Inject(fake.Fault{Op: fake.OpDeleteServer, Effect: fake.APIError(http.StatusBadRequest, "locked")})
		}, 1, 0},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				f.cloud.SetZoneCapacity("eu01-1", 0)
				tt.arrange(f)
				for range 2 {
					f.requireCode(codes.ResourceExhausted, f.attempt())
					assert.Len(f, f.cloud.Servers(), tt.servers)
					assert.Len(f, f.cloud.Volumes(), tt.volumes)
				}
				f.cloud.ClearFaults()
				require.NoError(f, f.delete(machine("")))
				assert.Empty(f, f.cloud.Servers())
			})
		})
	}
}

func TestAFailedServerWithAStoredIDIsLeftToMCM(t *testing.T) {
	run(t, func(f *fixture) {
		f.cloud.SetZoneCapacity("eu01-1", 0)
		m := machine(f.providerID(f.startBoot()))
		_, err := f.create(m)
		f.requireCode(codes.ResourceExhausted, err)
		_, err = f.status(m)
		assert.NoError(f, err, "any other code would keep MCM from deleting the machine")
	})
}

// startBoot makes a server for "worker-1", as an attempt that was interrupted.
func (f *fixture) startBoot() *stackit.Server { return f.startBootFrom(ephemeralDisk) }

func (f *fixture) startBootFrom(disk stackit.BootVolume) *stackit.Server {
	server, _, err := f.cloud.Client().EnsureServer(f.Context(), stackit.ServerSpec{
		Name: "worker-1", Identity: stackit.Labels{machineLabel: "worker-1"}, Zone: "eu01-1",
		MachineType: fake.MachineType, ImageID: fake.ImageID, BootVolume: disk, NetworkID: f.networkID,
	})
	require.NoError(f, err)
	return server
}

func TestAServerThatTookTheFailedOnesPlaceIsNotRemoved(t *testing.T) {
	run(t, func(f *fixture) {
		failed := f.startBoot()
		require.NoError(f, f.cloud.SetServerStatus(failed.ID, stackit.ServerStatusError, "disk on fire"))
		// The look-ups are those of the create, and of the removal.
		lookUps := 0
		f.cloud.BeforeCall(func(call fake.Call) {
			if call.Op != fake.OpListServers {
				return
			}
			lookUps++
			if lookUps == 2 {
				assert.NoError(f, f.cloud.Remove(failed.ID))
				f.startBoot()
			}
		})
		_, err := f.create(machine(""))
		f.requireCode(codes.Internal, err)
		assert.Empty(f, f.cloud.Calls(fake.OpDeleteServer))
		require.Len(f, f.cloud.Servers(), 1)
		assert.NotEqual(f, failed.ID, f.cloud.Servers()[0].ID)
	})
}

func TestAStuckBootIsHandedBackWithinTenMinutesAndThenAdopted(t *testing.T) {
	opts := fake.Realistic()
	opts.BootTime = 25 * time.Minute
	runWith(t, opts, func(f *fixture) {
		f.driver.FailedBootPause = time.Hour
		for range 2 {
			began := time.Now()
			f.requireCode(codes.DeadlineExceeded, f.attempt())
			assert.Equal(f, 10*time.Minute, time.Since(began))
		}

		require.NoError(f, f.attempt())
		assert.Len(f, f.cloud.Calls(fake.OpCreateServer), 1)
		assert.Empty(f, f.cloud.Calls(fake.OpDeleteServer))
		assert.Contains(f, f.cloud.NICs()[0].AllowedAddresses, podRange)
	})
}

func TestRemovingAFailedServerDoesNotHoldTheMachineLongerEither(t *testing.T) {
	opts := fake.Realistic()
	opts.DeleteTime = time.Hour
	runWith(t, opts, func(f *fixture) {
		f.cloud.SetZoneCapacity("eu01-1", 0)
		began := time.Now()
		f.requireCode(codes.ResourceExhausted, f.attempt())
		assert.LessOrEqual(f, time.Since(began), 10*time.Minute)
	})
}

func TestABootThatFailedWithRoomToSpareIsPausedForThreeMinutes(t *testing.T) {
	run(t, func(f *fixture) {
		f.driver.FailedBootPause = 30 * time.Minute
		require.NoError(f, f.cloud.SetServerStatus(f.startBoot().ID, stackit.ServerStatusError, "disk on fire"))
		f.requireCode(codes.Internal, f.attempt())

		// MCM calls early whenever it reconciles the class.
		f.cloud.ClearCalls()
		time.Sleep(3*time.Minute - time.Second)
		f.requireCode(codes.Internal, f.attempt())
		assert.Empty(f, f.cloud.Calls())

		time.Sleep(time.Second)
		assert.NoError(f, f.attempt())
	})
}

func TestABootThatFailedOnAQuotaGetsTheLongPause(t *testing.T) {
	run(t, func(f *fixture) {
		f.driver.FailedBootPause = 30 * time.Minute
		require.NoError(f, f.cloud.SetServerStatus(f.startBoot().ID, stackit.ServerStatusError, "VolumeLimitExceeded"))
		f.requireCode(codes.ResourceExhausted, f.attempt())

		time.Sleep(30*time.Minute - time.Second)
		f.requireCode(codes.ResourceExhausted, f.attempt())

		time.Sleep(time.Second)
		assert.NoError(f, f.attempt())
	})
}

func TestAServerErrorThatMentionsAQuotaGetsNoLongPause(t *testing.T) {
	for _, op := range []fake.Op{fake.OpCreateServer, fake.OpListServers} {
		run(t, func(f *fixture) {
			f.cloud.Inject(fake.Fault{Op: op, Effect: fake.APIError(500, "Quota exceeded for cores")})
			_, err := f.create(machine(""))
			f.requireCode(codes.Unavailable, err)
		})
	}
}
