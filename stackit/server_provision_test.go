package stackit_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// mcmRole is all that STACKIT's MCM provider calls.
var mcmRole = []fake.Op{
	fake.OpCreateServer, fake.OpGetServer, fake.OpListServers, fake.OpDeleteServer, fake.OpListServerNICs, fake.OpUpdateNic,
}

func (w *world) podSpec(name string) stackit.ServerSpec {
	spec := w.spec(name)
	spec.AllowedAddresses = prefixes("100.64.0.0/10")
	return spec
}

func (w *world) provision(spec stackit.ServerSpec, want stackit.Change) *stackit.Server {
	w.t.Helper()
	server, change, err := w.client.ProvisionServer(w.ctx, spec)
	require.NoError(w.t, err)
	assert.Equal(w.t, want, change)
	assert.True(w.t, server.Satisfies(spec))
	return server
}

func TestEachBootDiskIsSentInAFormThatRealClientsSend(t *testing.T) {
	type form struct {
		boot    stackit.BootVolume
		sent    string
		volumes int
	}
	source := `"source":{"type":"image","id":"` + fake.ImageID + `"}`
	simulateEach(t, fake.Options{}, map[string]form{
		"zero":      {stackit.BootVolume{}, `"bootVolume":{"deleteOnTermination":true,"size":20,` + source + `}`, 1},
		"a class":   {stackit.BootVolume{PerformanceClass: "c"}, `"bootVolume":{"deleteOnTermination":true,"size":20,"performanceClass":"c",` + source + `}`, 1},
		"ephemeral": {stackit.BootVolume{Ephemeral: true}, `"imageId":"` + fake.ImageID + `"`, 0},
	}, func(t *testing.T, w *world, c form) {
		body, spec := w.recordBodies(), w.spec("a")
		spec.BootVolume, spec.VolumeIDs = c.boot, []string{w.SeedVolume(stackit.VolumeSpec{}).ID}
		server := w.ensure(spec, stackit.Created)
		assert.Contains(t, *body, c.sent)
		assert.Len(t, regexp.MustCompile(`"imageId"|"bootVolume"`).FindAllString(*body, -1), 1)
		assert.Len(t, w.Volumes(), 1+c.volumes)
		assert.Equal(t, c.boot.Ephemeral, server.BootVolumeID == "")

		spec.ImageID = absentID
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrSpecMismatch)

		require.NoError(t, w.client.TeardownServer(w.ctx, stackit.Teardown{ServerID: server.ID}))
		assert.Len(t, w.Volumes(), 1, "the data volume stays")
	})
}

func TestProvisionFitsTheMCMRoleAndARepeatIsOneRead(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		w.AllowOnly(mcmRole...)
		spec := w.podSpec("a")
		assert.False(t, w.provision(spec, stackit.Created).LaunchedAt.IsZero())
		assert.True(t, w.Servers()[0].Satisfies(spec))
		for _, call := range w.Calls() {
			assert.NotEqual(t, http.StatusForbidden, call.Status, call)
		}
		w.ClearCalls()
		w.provision(spec, stackit.Unchanged)
		assert.Len(t, w.Calls(), 1)

		w.ensure(w.podSpec("interrupted"), stackit.Created)
		w.provision(w.podSpec("interrupted"), stackit.Updated)
		concurrently(20, func(i int) { assert.NoError(t, errOf(w.client.ProvisionServer(w.ctx, w.podSpec(fmt.Sprint("m", i))))) })
	})
}

func TestASecondEnsureFitsARoleWithEitherWayToReadANIC(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]fake.Op{"by server": fake.OpListServerNICs, "by ID": fake.OpGetProjectNIC},
		func(t *testing.T, w *world, read fake.Op) {
			w.SeedServer(w.spec("a"))
			w.AllowOnly(fake.OpListServers, fake.OpUpdateNic, read)
			w.ensure(w.podSpec("a"), stackit.Updated)
			assert.True(t, w.Servers()[0].Satisfies(w.podSpec("a")))
		})
}

func TestSuppliedNICsGetTheirGroupsUnderTheMCMRole(t *testing.T) {
	simulate(t, fake.Realistic(), func(t *testing.T, w *world) {
		group, spec := w.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID, w.podSpec("a")
		spec.NetworkID, spec.NICIDs, spec.SecurityGroups = "", []string{w.nic("", nil)}, []string{group, strings.ToUpper(group)}
		w.AllowOnly(mcmRole...)
		body := w.recordBodies()
		w.ensure(spec, stackit.Created)
		assert.Contains(t, *body, `"securityGroups":["`+group+`"]`)
		w.provision(spec, stackit.Updated)
		assert.Equal(t, []string{group}, w.NICs()[0].SecurityGroupIDs)
		assert.Len(t, w.Calls(fake.OpUpdateNic), 1)
	})
}

func TestProvisionNeverSucceedsWithAnIncompleteServer(t *testing.T) {
	type trouble struct {
		arrange func(*world)
		want    error
	}
	simulateEach(t, fake.Realistic(), map[string]trouble{
		"no NIC": {func(w *world) { require.NoError(w.t, w.Remove(w.SeedServer(w.spec("a")).NICs[0].ID)) }, stackit.ErrNotReady},
		"a NIC without an address": {func(w *world) {
			w.rewriteReplies(func(_ *http.Request, body string) string { return strings.ReplaceAll(body, `"ipv4"`, `"pending"`) })
		}, stackit.ErrNotReady},
		"booting in another network": {func(w *world) {
			spec := w.spec("a")
			spec.NetworkID = w.SeedNetwork(stackit.NetworkSpec{}).ID
			w.ensure(spec, stackit.Created)
		}, stackit.ErrSpecMismatch},
		"a full zone": {func(w *world) { w.SetZoneCapacity("eu01-m", 0) }, stackit.ErrNoCapacity},
		"failed earlier": {func(w *world) {
			require.NoError(w.t, w.SetServerStatus(w.SeedServer(w.spec("a")).ID, stackit.ServerStatusError, ""))
		}, stackit.ErrServerFailed},
		"deleted while it boots": {func(w *world) {
			time.AfterFunc(time.Minute, func() { assert.NoError(w.t, w.Remove(w.Servers()[0].ID)) })
		}, stackit.ErrServerNotFound},
		"no permission for the NIC": {func(w *world) {
			w.Inject(fake.Fault{Op: fake.OpUpdateNic, Effect: fake.APIError(403, "")})
		}, stackit.ErrForbidden},
	}, func(t *testing.T, w *world, c trouble) {
		c.arrange(w)
		server, change, err := w.client.ProvisionServer(w.ctx, w.podSpec("a"))
		assert.ErrorIs(t, err, c.want)
		assert.Equal(t, errors.Is(err, stackit.ErrSpecMismatch), server != nil, "only a mismatch comes with the server")
		assert.Equal(t, stackit.Unchanged, change)
		assert.Empty(t, w.Calls(fake.OpDeleteServer))
		assert.LessOrEqual(t, len(w.Calls(fake.OpCreateServer)), 1)
	})
}

func TestNICInPicksByNetwork(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		dual := w.SeedDualStackNetwork(stackit.NetworkSpec{}, netip.MustParsePrefix("2001:db8::/64"))
		nics := []*stackit.NIC{w.SeedNIC(stackit.NICSpec{NetworkID: w.network}), w.SeedNIC(stackit.NICSpec{NetworkID: dual.ID})}
		server, err := w.client.GetServer(w.ctx, w.SeedServer(stackit.ServerSpec{NICIDs: []string{nics[0].ID, nics[1].ID}}).ID)
		require.NoError(t, err)
		for _, want := range nics {
			got, ok := server.NICIn(strings.ToUpper(want.NetworkID))
			assert.True(t, ok)
			assert.Equal(t, want.ID, got.ID)
			assert.True(t, got.IPv4.IsValid())
			assert.Equal(t, want.NetworkID == dual.ID, dual.Prefixes[1].Contains(got.IPv6))
		}
		server.NICs = append(server.NICs, stackit.NIC{ID: "not filled in", NetworkID: absentID})
		_, ok := server.NICIn(absentID)
		assert.False(t, ok)
	})
}

func TestGroupsOfSuppliedNICsAreNeverDroppedInSilence(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		group, spec := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"}).ID, w.spec("a")
		spec.NetworkID, spec.NICIDs, spec.SecurityGroups = "", []string{w.nic("", nil)}, []string{"nodes"}
		lift := w.Inject(fake.Fault{Op: fake.OpUpdateNic, Effect: fake.APIError(403, "")})
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrForbidden)
		assert.Empty(t, w.Servers())
		lift()

		w.AllowOnly(append(mcmRole, fake.OpListSecurityGroups)...)
		w.provision(spec, stackit.Created)
		assert.Equal(t, []string{group}, w.NICs()[0].SecurityGroupIDs)
	})
}

func TestAServerMustHaveTheSuppliedNICs(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		a, b, spec := w.nic("", nil), w.nic("", nil), w.spec("a")
		spec.NetworkID, spec.NICIDs = "", []string{a}
		w.provision(spec, stackit.Created)
		spec.NICIDs = []string{a, b}
		assert.ErrorIs(t, errOf(w.client.ProvisionServer(w.ctx, spec)), stackit.ErrSpecMismatch)
		spec.NICIDs = []string{b}
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrSpecMismatch)
	})
}

func TestUserDataStaysOutOfErrorsThatTheCloudPutItIn(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.UserData = []byte("bootstrap-token: abcdef.0123456789abcdef")
		id := w.SeedServer(spec).ID
		require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusError, "No valid host for "+string(spec.UserData)))
		err := errOf(w.client.ProvisionServer(w.ctx, spec))
		assert.ErrorIs(t, err, stackit.ErrNoCapacity)
		assert.NotContains(t, err.Error(), "abcdef.0123")

		w.rewriteReplies(func(_ *http.Request, body string) string { return "[" + body + "]" })
		assert.NotContains(t, errOf(w.client.GetServer(w.ctx, id)).Error(), base64.StdEncoding.EncodeToString(spec.UserData))
	})
}

func TestAServerWithAnotherNICInPlaceOfOneIsAMismatch(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		n1, n2, n3 := w.nic("", nil), w.nic("", nil), w.nic("", nil)
		spec := w.spec("a")
		spec.NetworkID, spec.NICIDs = "", []string{n1, n2}
		w.ensure(spec, stackit.Created)
		spec.NICIDs = []string{n1, n3}
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrSpecMismatch)
		assert.ErrorIs(t, errOf(w.client.ProvisionServer(w.ctx, spec)), stackit.ErrSpecMismatch)
	})
}
