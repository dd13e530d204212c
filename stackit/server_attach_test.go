package stackit_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestAttachingAGroupTellsThe404sApart(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID
		server := w.ensure(w.spec("a"), stackit.Created).ID
		assert.ErrorIs(t, errOf(w.client.AttachSecurityGroup(w.ctx, server, group)), stackit.ErrNotReady)
		time.Sleep(time.Minute)
		assert.ErrorIs(t, errOf(w.client.AttachSecurityGroup(w.ctx, absentID, group)), stackit.ErrServerNotFound)
		assert.ErrorIs(t, errOf(w.client.AttachSecurityGroup(w.ctx, server, absentID)), stackit.ErrSecurityGroupNotFound)

		w.Inject(fake.Fault{WritesOnly: true, Count: 1, Effect: fake.APIError(404, "x could not be found as device id on any ports")})
		err := errOf(w.client.AttachSecurityGroup(w.ctx, server, group))
		assert.ErrorIs(t, err, stackit.ErrNotReady)
		assert.NotErrorIs(t, err, stackit.ErrNotFound)
	})
}

func TestAGroupThatAnotherAttachedFirstIsNoError(t *testing.T) {
	for _, conflicts := range []bool{false, true} {
		simulate(t, fake.Options{Assume: fake.Assumptions{DuplicateGroupConflicts: conflicts}}, func(t *testing.T, w *world) {
			group, server := w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID, w.SeedServer(w.spec("a")).ID
			var remove func()
			remove = w.BeforeCall(func(call fake.Call) {
				if call.Write {
					remove()
					changes(t, stackit.Updated)(w.Client().AttachSecurityGroup(w.ctx, server, group))
				}
			})
			changes(t, stackit.Unchanged)(w.client.AttachSecurityGroup(w.ctx, server, group))
		})
	}
}

func TestAPublicIPIsNeverTakenFromAnotherServer(t *testing.T) {
	simulate(t, fake.Options{Latency: time.Second}, func(t *testing.T, w *world) {
		ip := w.SeedPublicIP(stackit.PublicIPSpec{}).ID
		servers := []*stackit.Server{w.SeedServer(w.spec("a")), w.SeedServer(w.spec("b"))}
		concurrently(2, func(i int) {
			if _, err := w.client.AttachPublicIP(w.ctx, servers[i].ID, ip); err != nil {
				assert.ErrorIs(t, err, stackit.ErrInUse)
				changes(t, stackit.Unchanged)(w.client.DetachPublicIP(w.ctx, servers[i].ID, ip))
			}
		})
		assert.ErrorIs(t, w.client.DeletePublicIP(w.ctx, ip), stackit.ErrInUse)
		assert.Len(t, w.Writes(), 1)
	})
}

func TestAnAttachReportsNoAbsenceOfWhatReadsBack(t *testing.T) {
	attaches := map[string]func(w *world, server string) error{
		"volume": func(w *world, server string) error {
			return errOf(w.client.AttachVolume(w.ctx, server, w.volume("v", nil)))
		},
		"NIC": func(w *world, server string) error {
			return errOf(w.client.AttachNIC(w.ctx, server, w.nic("n", nil)))
		},
		"public IP": func(w *world, server string) error {
			return errOf(w.client.AttachPublicIP(w.ctx, server, w.SeedPublicIP(stackit.PublicIPSpec{}).ID))
		},
		"group": func(w *world, server string) error {
			return errOf(w.client.AttachSecurityGroup(w.ctx, server, w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID))
		},
	}
	for _, message := range []string{"", "resource not found: server"} {
		simulateEach(t, fake.Options{}, attaches, func(t *testing.T, w *world, attach func(*world, string) error) {
			server := w.SeedServer(w.spec("a")).ID
			lift := w.Inject(fake.Fault{WritesOnly: true, Effect: fake.APIError(404, message)})
			err := attach(w, server)
			assert.ErrorIs(t, err, stackit.ErrNotReady)
			assert.NotErrorIs(t, err, stackit.ErrNotFound)

			lift()
			w.Inject(fake.Fault{WritesOnly: true, Count: 1, Effect: fake.APIError(404, message)})
			assert.NoError(t, attach(w, server))
		})
	}
}

func TestAnAttachByNICDoesNotUndoADetach(t *testing.T) {
	simulate(t, fake.Options{Assume: fake.Assumptions{DuplicateGroupStopsAttach: true}}, func(t *testing.T, w *world) {
		leaving := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "leaving"}).ID
		coming := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "coming"}).ID
		first := w.SeedNIC(stackit.NICSpec{NetworkID: w.network, SecurityGroupIDs: []string{leaving, coming}})
		second := w.SeedNIC(stackit.NICSpec{NetworkID: w.network, SecurityGroupIDs: []string{leaving}})
		server := w.SeedServer(stackit.ServerSpec{NICIDs: []string{first.ID, second.ID}}).ID
		w.Inject(fake.Fault{Op: fake.OpUpdateNic, Effect: fake.Delay(2 * time.Second)})
		go func() { assert.NoError(t, errOf(w.client.AttachSecurityGroup(w.ctx, server, coming))) }()
		time.Sleep(time.Second)
		assert.NoError(t, errOf(w.client.DetachSecurityGroup(w.ctx, server, leaving)))
		time.Sleep(time.Minute)
		for _, nic := range w.NICs() {
			assert.Equal(t, []string{coming}, nic.SecurityGroupIDs)
		}
	})
}
