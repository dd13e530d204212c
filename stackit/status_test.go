package stackit_test

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAServersStatusAndPowerStatusCountTogether(t *testing.T) {
	for _, c := range []struct {
		status  stackit.ServerStatus
		power   string
		isReady bool
		wantErr error
	}{
		{"ACTIVE", "RUNNING", true, nil},
		{"ACTIVE", "", true, nil},
		{"ACTIVE", "STOPPED", false, nil},
		{"ACTIVE", "NEW", false, nil},
		{"ACTIVE", "CRASHED", false, stackit.ErrServerFailed},
		{"ACTIVE", "ERROR", false, stackit.ErrServerFailed},
		{"MIGRATING", "RUNNING", true, nil},
		{"MIGRATING", "STOPPED", false, nil},
		{"MIGRATING", "ERROR", false, nil},
		{"SNAPSHOTTING", "RUNNING", true, nil},
		{"CREATING", "ERROR", false, nil},
		{"RESCUE", "RUNNING", false, nil},
		{"ERROR", "RUNNING", false, stackit.ErrServerFailed},
		{"NEW", "RUNNING", false, nil},
	} {
		server := &stackit.Server{Status: c.status, PowerStatus: c.power}
		assert.Equal(t, c.isReady, server.Ready(), "%s %s", c.status, c.power)
		assert.ErrorIs(t, server.Err(), c.wantErr, "%s %s", c.status, c.power)
	}
}

func TestACrashedServerIsNotProvisioned(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("m"))
		require.NoError(t, w.SetServerPowerStatus(server.ID, "CRASHED"))

		_, _, err := w.client.ProvisionServer(w.ctx, w.spec("m"))
		assert.ErrorIs(t, err, stackit.ErrServerFailed)
		assert.ErrorContains(t, err, "its power status is CRASHED")
		assert.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, server.ID)), stackit.ErrServerFailed)

		require.NoError(t, w.SetServerStatus(server.ID, stackit.ServerStatusActive, ""))
		w.provision(w.spec("m"), stackit.Unchanged)
		assert.Error(t, w.SetServerPowerStatus(absentID, "CRASHED"))
	})
}

func TestAMigratingServerIsProvisionedAtOnce(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		require.NoError(t, w.SetServerStatus(w.SeedServer(w.spec("m")).ID, "MIGRATING", ""))
		assert.Zero(t, elapsed(func() { assert.NoError(t, errOf(w.client.ProvisionServer(w.ctx, w.spec("m")))) }))
	})
}

func TestProvisioningAStoppedServerEndsSoon(t *testing.T) {
	statuses := map[string]stackit.ServerStatus{"off": "INACTIVE", "deallocated": "DEALLOCATED", "paused": "PAUSED", "rescue": "RESCUE"}
	simulateEach(t, fake.Options{}, statuses, func(t *testing.T, w *world, status stackit.ServerStatus) {
		require.NoError(t, w.SetServerStatus(w.SeedServer(w.spec("m")).ID, status, ""))
		var err error
		took := elapsed(func() { _, _, err = w.client.ProvisionServer(w.ctx, w.spec("m")) })
		assert.ErrorIs(t, err, stackit.ErrNotReady)
		assert.ErrorContains(t, err, "stopped, with the status "+string(status))
		assert.Less(t, took, 30*time.Second)
	})
}

func TestAServerThatIsStartedMeanwhileIsAwaited(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("m")).ID
		stopFor := func(d time.Duration) {
			require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusInactive, ""))
			time.AfterFunc(d, func() { assert.NoError(t, w.SetServerStatus(id, stackit.ServerStatusActive, "")) })
		}
		stopFor(8 * time.Second)
		assert.NoError(t, errOf(w.client.ProvisionServer(w.ctx, w.spec("m"))))
		stopFor(10 * time.Minute)
		assert.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id)))
	})
}

func TestAVolumeThatNamesNoServerIsNotThereforeFree(t *testing.T) {
	statuses := map[string]string{"reserved": "RESERVED", "attaching": "ATTACHING", "attached": "ATTACHED", "busy": "BACKING-UP", "unknown": "NEW"}
	simulateEach(t, fake.Options{}, statuses, func(t *testing.T, w *world, status string) {
		server := w.SeedServer(w.spec("m"))
		volume := w.SeedVolume(stackit.VolumeSpec{Name: "old", Identity: stackit.Labels{"disk": "v"}})
		require.NoError(t, w.SetVolumeStatus(volume.ID, status))

		assert.ErrorIs(t, w.client.DeleteVolume(w.ctx, volume.ID), stackit.ErrInUse)
		assert.ErrorIs(t, errOf(w.client.Sweep(w.ctx, stackit.SweepSpec{Labels: stackit.Labels{"disk": "v"}})), stackit.ErrInUse)
		assert.ErrorIs(t, w.client.TeardownServer(w.ctx, stackit.Teardown{Name: "old", Identity: identity("old"), Migrated: true}), stackit.ErrInUse)
		assert.ErrorIs(t, errOf(w.client.AttachVolume(w.ctx, server.ID, volume.ID)), stackit.ErrNotReady)
		assert.ErrorIs(t, errOf(w.client.DetachVolume(w.ctx, server.ID, volume.ID)), stackit.ErrNotReady)
		assert.NoError(t, errOf(w.client.DetachVolume(w.ctx, absentID, volume.ID)))
		assert.Empty(t, w.Writes())
	})
}

func TestAFailedVolumeIsDeleted(t *testing.T) {
	statuses := map[string]string{"plain": "ERROR", "deleting": "ERROR_DELETING", "unknown": "ERROR_NEW"}
	simulateEach(t, fake.Options{}, statuses, func(t *testing.T, w *world, status string) {
		volume := w.SeedVolume(stackit.VolumeSpec{})
		require.NoError(t, w.SetVolumeStatus(volume.ID, status))
		require.NoError(t, w.client.DeleteVolume(w.ctx, volume.ID))
		assert.Empty(t, w.Volumes())
	})
}

func TestAVolumeIsDetachedFromADeallocatedServer(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("m"))
		volume := w.SeedVolume(stackit.VolumeSpec{})
		require.NoError(t, errOf(w.client.AttachVolume(w.ctx, server.ID, volume.ID)))
		require.NoError(t, w.SetServerStatus(server.ID, "DEALLOCATED", ""))
		w.rewriteReplies(func(_ *http.Request, body string) string {
			return strings.NewReplacer(`"ATTACHED"`, `"RESERVED"`, `"serverId"`, `"hidden"`).Replace(body)
		})

		change, err := w.client.DetachVolume(w.ctx, server.ID, volume.ID)
		require.NoError(t, err)
		assert.Equal(t, stackit.Updated, change)
		volume, err = w.client.GetVolume(w.ctx, volume.ID)
		require.NoError(t, err)
		assert.Equal(t, "AVAILABLE", volume.Status)
	})
}

func TestABalancersProblemsCountInEveryStatus(t *testing.T) {
	for _, c := range []struct {
		status  string
		problem string
		isReady bool
		wantErr error
	}{
		{"PENDING", "TYPE_TARGET_NOT_ACTIVE", false, nil},
		{"PENDING", "TYPE_FIP_NOT_CONFIGURED", false, stackit.ErrFailed},
		{"PENDING", "", false, stackit.ErrFailed},
		{"PENDING", "TYPE_IP_EXHAUSTED", false, stackit.ErrNoCapacity},
		{"ERROR", "TYPE_QUOTA_SECGROUP_EXCEEDED", false, stackit.ErrQuotaExceeded},
		{"ERROR", "TYPE_TARGET_NOT_ACTIVE", true, nil},
		{"READY", "TYPE_TARGET_NOT_ACTIVE", true, nil},
		{"READY", "TYPE_FIP_NOT_FOUND", false, stackit.ErrFailed},
		{"TERMINATING", "TYPE_FIP_NOT_FOUND", false, nil},
		{"", "TYPE_TARGET_NOT_ACTIVE", false, nil},
	} {
		lb := &stackit.LoadBalancer{Status: c.status, Private: true, Problems: []stackit.LoadBalancerProblem{{Type: c.problem}}}
		assert.Equal(t, c.isReady, lb.Ready(), "%s %s", c.status, c.problem)
		assert.ErrorIs(t, lb.Err(), c.wantErr, "%s %s", c.status, c.problem)
	}
}

func TestAPublicBalancerNeedsItsAddressToBeReady(t *testing.T) {
	lb := &stackit.LoadBalancer{Status: "READY"}
	assert.False(t, lb.Ready())
	assert.NoError(t, lb.Err())
	lb.ExternalIP = netip.MustParseAddr("192.0.2.1")
	assert.True(t, lb.Ready())
}

func TestAPendingBalancersProblemEndsTheWait(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		lb := w.SeedLoadBalancer(w.balancerSpec(target("a", 1)))
		problem := stackit.LoadBalancerProblem{Type: "TYPE_FIP_NOT_CONFIGURED", Description: "no such address"}
		require.NoError(t, w.SetLoadBalancerStatus(lb.Name, "PENDING", problem))
		var err error
		assert.Zero(t, elapsed(func() { _, err = w.client.WaitLoadBalancerReady(w.ctx, lb.Name) }))
		assert.ErrorIs(t, err, stackit.ErrFailed)
		assert.ErrorContains(t, err, "no such address")
	})
}

func TestAFullNetworkIsNoCapacity(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.network = w.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.9.0.0/29")}).ID
		var err error
		for i := 0; i < 8 && err == nil; i++ {
			_, _, err = w.client.ProvisionServer(w.ctx, w.spec(fmt.Sprint("m", i)))
		}
		assert.ErrorIs(t, err, stackit.ErrNoCapacity)

		_, _, err = w.client.EnsureNIC(w.ctx, stackit.NICSpec{NetworkID: w.network, Identity: identity("n")})
		assert.ErrorIs(t, err, stackit.ErrNoCapacity)
		assert.False(t, stackit.IsRetryable(err))
	})
}

// seedServerWithGroupOnOneNIC returns the server, the group, and the NIC that lacks it.
func (w *world) seedServerWithGroupOnOneNIC() (_ *stackit.Server, group string, without *stackit.NIC) {
	group = w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "ssh"}).ID
	with := w.SeedNIC(stackit.NICSpec{NetworkID: w.network, SecurityGroupIDs: []string{group}})
	without = w.SeedNIC(stackit.NICSpec{NetworkID: w.network})
	return w.SeedServer(stackit.ServerSpec{NICIDs: []string{with.ID, without.ID}}), group, without
}

func TestARefusedAttachThatReachesTheOtherNICsIsAnUpdate(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server, group, _ := w.seedServerWithGroupOnOneNIC()
		changes(t, stackit.Updated)(w.client.AttachSecurityGroup(w.ctx, server.ID, group))
		require.Len(t, w.Writes(), 1)
		assert.Equal(t, http.StatusBadRequest, w.Writes()[0].Status)
		assert.Equal(t, []string{group}, w.NICs()[1].SecurityGroupIDs)
	})
}

func TestAGroupThatOneNICHasReachesTheOthers(t *testing.T) {
	for _, conflicts := range []bool{false, true} {
		assume := fake.Assumptions{DuplicateGroupStopsAttach: true, DuplicateGroupConflicts: conflicts}
		simulate(t, fake.Options{Assume: assume}, func(t *testing.T, w *world) {
			server, group, without := w.seedServerWithGroupOnOneNIC()

			lift := w.AllowOnly(fake.OpListServerNICs, fake.OpAddSecurityGroupToServer)
			_, err := w.client.AttachSecurityGroup(w.ctx, server.ID, group)
			assert.ErrorIs(t, err, stackit.ErrForbidden)
			assert.ErrorContains(t, err, "only an update of NIC "+without.ID)
			lift()

			change, err := w.client.AttachSecurityGroup(w.ctx, server.ID, group)
			require.NoError(t, err)
			assert.Equal(t, stackit.Updated, change)
			nic, err := w.client.GetNIC(w.ctx, without.ID)
			require.NoError(t, err)
			assert.ElementsMatch(t, append(without.SecurityGroupIDs, group), nic.SecurityGroupIDs)
		})
	}
}

func TestACreateThatGetsA499IsNotSentAgain(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, AfterCommit: true, Effect: fake.APIError(499, "context canceled")})
		for range 2 {
			_, _, err := w.client.EnsureServer(w.ctx, w.spec("m"))
			assert.True(t, err == nil || stackit.IsRetryable(err), err)
		}
		assert.Len(t, w.Calls(fake.OpCreateServer), 1)
	})
}
