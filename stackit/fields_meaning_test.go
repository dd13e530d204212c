package stackit_test

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func (w *world) restart() {
	w.reconfigure(func(*stackit.Config) {})
	w.ClearCalls()
}

func TestAMismatchIsData(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		seeded := w.SeedServer(w.spec("a"))
		spec := w.spec("a")
		spec.MachineType = "g1.1"
		spec.KeyPairName = "new"
		spec.Labels = newLabel
		spec.Metadata = map[string]any{"token": "secret"}

		server, _, err := w.client.EnsureServer(w.ctx, spec)
		assert.Equal(t, seeded, server)
		machineType := stackit.Difference{Field: "MachineType", Have: fake.MachineType, Want: "g1.1"}
		keyPair := stackit.Difference{Field: "KeyPairName", Want: "new"}
		failure, _ := errors.AsType[*stackit.Error](err)
		assert.Equal(t, []stackit.Difference{machineType, keyPair}, failure.Differences())
		assert.ErrorContains(t, err, "KeyPairName is not set, not new")

		differences, err := w.client.DiffServer(w.ctx, spec)
		require.NoError(t, err)
		assert.Equal(t, []stackit.Difference{
			{Field: "Labels", Want: "new=label"}, machineType, keyPair,
			{Field: "Metadata", Have: "other values of token", Want: "the spec's"},
		}, differences)
		assert.Empty(t, w.Writes())
		assert.ErrorIs(t, errOf(w.client.DiffServer(w.ctx, w.spec("b"))), stackit.ErrServerNotFound)
	})
}

func TestAListThatSaysLessIsNoMismatch(t *testing.T) {
	simulate(t, fake.Options{}, func(_ *testing.T, w *world) {
		spec := w.spec("a")
		spec.KeyPairName = w.SeedKeyPair(stackit.KeyPairSpec{Name: "key", PublicKey: publicKey}).Name
		w.SeedServer(spec)
		w.rewriteReplies(func(req *http.Request, body string) string {
			if strings.HasSuffix(req.URL.Path, "/servers") {
				return strings.ReplaceAll(body, `"keypairName"`, `"hidden"`)
			}
			return body
		})
		w.ensure(spec, stackit.Unchanged)
	})
}

func TestWhatABootingServerHidesIsComparedOnceItIsActive(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		w.ensure(spec, stackit.Created)
		spec.ServiceAccountMails = []string{"sa@example.invalid"}
		w.ensure(spec, stackit.Unchanged)
		assert.ErrorIs(t, errOf(w.client.ProvisionServer(w.ctx, spec)), stackit.ErrSpecMismatch)
	})
}

func TestABootVolumeIsReadOnce(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.BootVolume = stackit.BootVolume{SizeGB: 30, PerformanceClass: "storage_premium_perf2"}
		server := w.ensure(spec, stackit.Created)
		w.ensure(spec, stackit.Unchanged)
		assert.Empty(t, w.Calls(fake.OpGetVolume), "the client knows what it has made")

		w.restart()
		w.ensure(spec, stackit.Unchanged)
		w.ensure(spec, stackit.Unchanged)
		otherImage := spec
		otherImage.ImageID = absentID
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, otherImage)), stackit.ErrSpecMismatch)
		assert.Len(t, w.Calls(fake.OpGetVolume), 1)

		changes(t, stackit.Updated)(w.Client().GrowVolume(w.ctx, server.BootVolumeID, 40))
		spec.BootVolume.SizeGB = 40
		w.ensure(spec, stackit.Unchanged)
	})
}

func TestDiffServerSeesThatSomebodyHasGrownTheBootVolume(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.BootVolume.SizeGB = 30
		server := w.ensure(spec, stackit.Created)
		changes(t, stackit.Updated)(w.Client().GrowVolume(w.ctx, server.BootVolumeID, 40))
		assert.Equal(t, []stackit.Difference{{Field: "BootVolume.SizeGB", Have: "40", Want: "30"}}, found(w.client.DiffServer(w.ctx, spec)))
	})
}

func TestARememberedSizeProvesOnlyThatAVolumeIsNoSmaller(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.AllowOnly(mcmRole...)
		spec := w.spec("a")
		spec.BootVolume.SizeGB = 30
		w.ensure(spec, stackit.Created)
		spec.BootVolume.SizeGB = 40
		w.ensure(spec, stackit.Unchanged)
		spec.BootVolume.SizeGB = 20
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrSpecMismatch)
	})
}

func TestAGivenBootVolumeIsComparedBeforeAndAfterTheCreate(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]func(*stackit.BootVolume){
		"SizeGB":           func(b *stackit.BootVolume) { b.SizeGB = 50 },
		"PerformanceClass": func(b *stackit.BootVolume) { b.PerformanceClass = "storage_premium_perf6" },
	}, func(t *testing.T, w *world, edit func(*stackit.BootVolume)) {
		volume := w.SeedVolume(stackit.VolumeSpec{ImageID: fake.ImageID})
		spec := w.spec("a")
		spec.ImageID = ""
		spec.BootVolume = stackit.BootVolume{VolumeID: volume.ID, SizeGB: volume.SizeGB, PerformanceClass: volume.PerformanceClass}
		edited := spec
		edit(&edited.BootVolume)
		err := errOf(w.client.EnsureServer(w.ctx, edited))
		assert.ErrorIs(t, err, stackit.ErrInvalid)
		assert.ErrorContains(t, err, "BootVolume.")
		assert.NotErrorIs(t, err, stackit.ErrSpecMismatch, "that comes with a server")
		assert.Empty(t, w.Writes())

		w.ensure(spec, stackit.Created)
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, edited)), stackit.ErrSpecMismatch)
		w.ClearCalls()
		w.ensure(spec, stackit.Unchanged)
		assert.Len(t, w.Calls(), 1)
	})
}

func TestWhatTheRoleMayNotReadIsAskedForInOneCallOnly(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.group()
		specs := []stackit.ServerSpec{w.spec("a"), w.spec("b")}
		for i := range specs {
			specs[i].SecurityGroups = []string{"added"}
			w.provision(specs[i], stackit.Created)
		}
		w.restart()
		allowAll := w.AllowOnly(mcmRole...)
		for range 3 {
			w.provision(specs[0], stackit.Unchanged)
			w.provision(specs[1], stackit.Unchanged)
		}
		assert.Len(t, w.Calls(fake.OpGetVolume, fake.OpListSecurityGroups), 2*4, "each refusal is confirmed")
		assert.Empty(t, w.Writes())

		allowAll()
		time.Sleep(time.Hour)
		specs[0].ImageID = absentID
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, specs[0])), stackit.ErrSpecMismatch, "the role has grown")
	})
}

func TestAGroupIsAddedByNameUnderEitherProvidersRole(t *testing.T) {
	reads := []fake.Op{fake.OpListServers, fake.OpListServerNICs, fake.OpListSecurityGroups}
	simulateEach(t, fake.Options{}, map[string]fake.Op{
		"update a NIC": fake.OpUpdateNic, "attach a group": fake.OpAddSecurityGroupToServer,
	}, func(t *testing.T, w *world, write fake.Op) {
		spec := w.spec("a")
		theirs := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "theirs"}).ID
		spec.SecurityGroups = []string{theirs}
		w.SeedServer(spec)
		added := w.group()
		spec.SecurityGroups = []string{"added"}

		allowAll := w.AllowOnly(reads...)
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrForbidden)
		allowAll()
		w.AllowOnly(append(reads, write)...)
		w.ensure(spec, stackit.Updated)
		assert.ElementsMatch(t, []string{theirs, added}, w.NICs()[0].SecurityGroupIDs)

		w.ClearCalls()
		w.ensure(spec, stackit.Unchanged)
		assert.Len(t, w.Calls(), 1)
		spec.SecurityGroups = []string{"misspelt"}
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrMissingReference)
	})
}

func TestAGroupGoesOnlyOnTheNICsThatTheSpecNames(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		server := w.SeedServer(spec)
		other := w.SeedNIC(stackit.NICSpec{NetworkID: w.SeedNetwork(stackit.NetworkSpec{}).ID})
		changes(t, stackit.Updated)(w.client.AttachNIC(w.ctx, server.ID, other.ID))
		spec.SecurityGroups = []string{w.group()}
		w.AllowOnly(fake.OpListServers, fake.OpListServerNICs, fake.OpAddSecurityGroupToServer)
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrForbidden)
		assert.Empty(t, w.Calls(fake.OpAddSecurityGroupToServer))
	})
}

func TestAResourceWithoutTheIdentityIsNotRenamed(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.ID = w.SeedServer(stackit.ServerSpec{Name: "theirs", NetworkID: w.network}).ID
		assert.Equal(t, "theirs", w.ensure(spec, stackit.Unchanged).Name)
	})
}

func TestAResourceWithoutTheIdentityKeepsItsOwnersValues(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		network := stackit.NetworkSpec{Name: "theirs", PrefixLength: 24, Nameservers: []netip.Addr{nameserver}}
		network.ID = w.SeedNetwork(network).ID
		network.Identity = identity("ours")
		changes(t, stackit.Unchanged)(changeOf(w.client.EnsureNetwork(w.ctx, network)))
		network.Nameservers = []netip.Addr{nameserver.Next()}
		assert.ErrorIs(t, errOf(w.client.EnsureNetwork(w.ctx, network)), stackit.ErrSpecMismatch)

		group := stackit.SecurityGroupSpec{ID: w.group(), Name: "a", Identity: identity("ours"), Description: "ours"}
		assert.ErrorIs(t, errOf(w.client.EnsureSecurityGroup(w.ctx, group)), stackit.ErrSpecMismatch)
		assert.Empty(t, w.Writes())
	})
}

func TestMetadataMayComeBackAsText(t *testing.T) {
	simulate(t, fake.Options{}, func(_ *testing.T, w *world) {
		spec := w.spec("a")
		spec.Metadata = map[string]any{"n": "1", "on": "true", "theirs": "x"}
		w.SeedServer(spec)
		spec.Metadata = map[string]any{"n": 1, "on": true, "absent": nil}
		w.ensure(spec, stackit.Unchanged)
	})
}

func TestValidateAgreesWithTheSpecification(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.Metadata = map[string]any{"a b-c_d:e.f": 1}
		assert.NoError(t, spec.Validate())
		spec.Metadata = map[string]any{"example.com/key": 1}
		assert.ErrorContains(t, spec.Validate(), "Metadata key")

		assert.NoError(t, errOf(w.client.EnsureLoadBalancerCredential(w.ctx, credentialSpec(strings.Repeat("a", 253)))))
		assert.ErrorIs(t, credentialSpec(strings.Repeat("a", 254)).Validate(), stackit.ErrInvalid)
	})
}

func TestNameserversHaveNoOrder(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.NetworkSpec{Name: "a", Identity: identity("a"), PrefixLength: 24, Nameservers: []netip.Addr{nameserver, nameserver.Next()}}
		network := w.SeedNetwork(spec)
		spec.Nameservers = []netip.Addr{nameserver.Next(), nameserver}
		changes(t, stackit.Unchanged)(changeOf(w.client.EnsureNetwork(w.ctx, spec)))
		changes(t, stackit.Unchanged)(w.client.SetNameservers(w.ctx, network.ID, spec.Nameservers))
	})
}

func TestANetworkThatIsBeingUpdatedIsNotBelieved(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := stackit.NetworkSpec{Name: "a", Identity: identity("a")}
		id := w.SeedNetwork(spec).ID
		w.rewriteReplies(func(_ *http.Request, body string) string { return strings.ReplaceAll(body, `"CREATED"`, `"UPDATING"`) })
		assert.ErrorIs(t, errOf(w.client.EnsureNetwork(w.ctx, spec)), stackit.ErrNotReady)
		assert.ErrorIs(t, errOf(w.client.SetNameservers(w.ctx, id, nil)), stackit.ErrNotReady)
		assert.ErrorIs(t, errOf(w.client.UpdateLabels(w.ctx, stackit.KindNetwork, id, stackit.LabelEdit{Remove: []string{"x"}})), stackit.ErrNotReady)
	})
}

func TestTheLabelsOfAServerThatIsBeingUpdatedAreNotBelieved(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.SetServerStatus(id, "UPDATING", ""))
		assert.ErrorIs(t, errOf(w.client.UpdateLabels(w.ctx, stackit.KindServer, id, stackit.LabelEdit{Remove: []string{"x"}})), stackit.ErrNotReady)
	})
}

func TestACredentialIsUpdatedByItsID(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := credentialSpec("twin")
		other := w.SeedLoadBalancerCredential(spec)
		spec.ID = w.SeedLoadBalancerCredential(spec).ID
		spec.Username = "new"
		changes(t, stackit.Updated)(changeOf(w.client.UpdateLoadBalancerCredential(w.ctx, spec)))
		assert.ElementsMatch(t, []*stackit.LoadBalancerCredential{other, {ID: spec.ID, Name: "twin", Username: "new"}}, w.LoadBalancerCredentials())

		spec.ID = "credentials-gone"
		assert.ErrorIs(t, errOf(w.client.EnsureLoadBalancerCredential(w.ctx, spec)), stackit.ErrLoadBalancerCredentialNotFound)
	})
}

func TestQuotasNeedNoPermissionForBalancers(t *testing.T) {
	simulate(t, fake.Options{Quotas: map[fake.Quota]int{fake.QuotaVCPUs: 8}}, func(t *testing.T, w *world) {
		w.AllowOnly(fake.OpListQuotas)
		quotas, err := w.client.GetQuotas(w.ctx)
		require.NoError(t, err)
		assert.Equal(t, 8, quotas.VCPUs.Limit)
		assert.Zero(t, quotas.LoadBalancers)
	})
}

func TestEveryServerHasItsPublicIP(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		id := made(w.client.ProvisionServer(w.ctx, spec)).ID
		ip := w.SeedPublicIP(stackit.PublicIPSpec{})
		changes(t, stackit.Updated)(w.Client().AttachPublicIP(w.ctx, id, ip.ID))
		for call, server := range map[string]*stackit.Server{
			"GetServer":        found(w.client.GetServer(w.ctx, id)),
			"FindServer":       found(w.client.FindServer(w.ctx, spec.Identity)),
			"ListServers":      found(w.client.ListServers(w.ctx, stackit.ServerFilter{All: true}))[0],
			"WaitServerActive": found(w.client.WaitServerActive(w.ctx, id)),
			"EnsureServer":     made(w.client.EnsureServer(w.ctx, spec)),
			"ProvisionServer":  made(w.client.ProvisionServer(w.ctx, spec)),
		} {
			assert.Equal(t, ip.IP, server.NICs[0].PublicIP, call)
		}

		onItsNIC := w.spec("b")
		onItsNIC.NetworkID = ""
		onItsNIC.NICIDs = []string{w.nic("", nil)}
		ip = w.SeedPublicIP(stackit.PublicIPSpec{})
		w.raw(http.MethodPatch, "/public-ips/"+ip.ID, map[string]any{"networkInterface": onItsNIC.NICIDs[0]})
		assert.Equal(t, ip.IP, made(w.client.ProvisionServer(w.ctx, onItsNIC)).NICs[0].PublicIP)
	})
}

func TestEveryNICHasItsPublicIP(t *testing.T) {
	nicCalls := []fake.Op{fake.OpListNics, fake.OpGetProjectNIC, fake.OpListServerNICs, fake.OpUpdateNic}
	simulateEach(t, fake.Options{ListLag: time.Minute}, map[string][]fake.Op{
		"from the public IPs": {fake.OpListPublicIPs, fake.OpGetPublicIP},
		"from the servers":    {fake.OpGetServer, fake.OpListServers},
	}, func(t *testing.T, w *world, reads []fake.Op) {
		spec := stackit.NICSpec{Identity: identity("a"), NetworkID: w.network}
		id := w.SeedNIC(spec).ID
		server := w.SeedServer(stackit.ServerSpec{NICIDs: []string{id}})
		w.SeedServer(w.spec("other"))
		ip := made(w.client.EnsurePublicIP(w.ctx, stackit.PublicIPSpec{Identity: identity("a")}))
		changes(t, stackit.Updated)(w.client.AttachPublicIP(w.ctx, server.ID, ip.ID))
		w.AllowOnly(slices.Concat(nicCalls, reads)...)

		inNetwork := found(w.client.ListNICs(w.ctx, stackit.NICFilter{NetworkID: w.network}))
		for call, nic := range map[string]*stackit.NIC{
			"the fake":               w.NICs()[0],
			"GetNIC":                 found(w.client.GetNIC(w.ctx, id)),
			"ListNICs of a server":   found(w.client.ListNICs(w.ctx, stackit.NICFilter{ServerID: server.ID}))[0],
			"ListNICs of a network":  inNetwork[slices.IndexFunc(inNetwork, func(n *stackit.NIC) bool { return n.ID == id })],
			"EnsureNIC":              made(w.client.EnsureNIC(w.ctx, spec)),
			"EnsureAllowedAddresses": made(w.client.EnsureAllowedAddresses(w.ctx, id, pods)),
			"SetAllowedAddresses":    made(w.client.SetAllowedAddresses(w.ctx, id, pods)),
		} {
			assert.Equal(t, ip.IP, nic.PublicIP, call)
		}

		w.ClearCalls()
		found(w.client.ListNICs(w.ctx, stackit.NICFilter{ServerID: server.ID, OmitPublicIPs: true}))
		assert.Len(t, w.Calls(), 1)
	})
}

func TestAWaitSeesAPublicIPThatWasAttachedBeforeItBegan(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		time.Sleep(55 * time.Second)
		ip := w.SeedPublicIP(stackit.PublicIPSpec{})
		changes(t, stackit.Updated)(w.Client().AttachPublicIP(w.ctx, id, ip.ID))
		require.False(t, w.Servers()[0].Ready())
		assert.Equal(t, ip.IP, found(w.client.WaitServerActive(w.ctx, id)).NICs[0].PublicIP)
	})
}

func TestAnEditOfAGroupThatIsNotListedYetIsWrittenOnce(t *testing.T) {
	simulate(t, fake.Options{ListLag: time.Minute}, func(t *testing.T, w *world) {
		spec := stackit.SecurityGroupSpec{Name: "a", Identity: identity("a"), Description: "first"}
		changes(t, stackit.Created)(changeOf(w.client.EnsureSecurityGroup(w.ctx, spec)))
		changes(t, stackit.Unchanged)(changeOf(w.client.EnsureSecurityGroup(w.ctx, spec)))
		spec.Name = "b"
		spec.Description = "second"
		changes(t, stackit.Updated)(changeOf(w.client.EnsureSecurityGroup(w.ctx, spec)))
		changes(t, stackit.Unchanged)(changeOf(w.client.EnsureSecurityGroup(w.ctx, spec)))
	})
}

func TestAServerThatIsFoundAfterALostCreateIsComparedOnceItIsActive(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		spec.KeyPairName = "new"
		w.intercept(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodPost {
				made(w.Client().EnsureServer(w.ctx, w.spec("a")))
				return reply(http.StatusGatewayTimeout, ""), nil
			}
			return w.RoundTrip(req)
		})
		assert.ErrorIs(t, errOf(w.client.ProvisionServer(w.ctx, spec)), stackit.ErrSpecMismatch)
	})
}

func TestAGroupsOldNameIsNotBelievedForLong(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]bool{"by this client": true, "by another": false}, func(_ *testing.T, w *world, isOwn bool) {
		group := stackit.SecurityGroupSpec{Name: "web", Identity: identity("old")}
		w.SeedSecurityGroup(group)
		spec := w.spec("a")
		spec.SecurityGroups = []string{"web"}
		w.SeedServer(spec)
		w.ensure(spec, stackit.Unchanged)

		group.Name = "retired"
		if isOwn {
			made(w.client.EnsureSecurityGroup(w.ctx, group))
		} else {
			made(w.Client().EnsureSecurityGroup(w.ctx, group))
			time.Sleep(11 * time.Minute)
		}
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "web"})
		w.ensure(spec, stackit.Updated)
	})
}

func TestAServerThatHasRunIsComparedInAnyStatus(t *testing.T) {
	type result struct {
		status stackit.ServerStatus
		want   error
	}
	simulateEach(t, fake.Options{}, map[string]result{
		"failed":   {stackit.ServerStatusError, stackit.ErrSpecMismatch},
		"resizing": {"RESIZING", stackit.ErrNotReady},
	}, func(t *testing.T, w *world, c result) {
		spec := w.spec("a")
		require.NoError(t, w.SetServerStatus(w.SeedServer(spec).ID, c.status, ""))
		spec.SecurityGroups = []string{w.group()}
		w.ensure(spec, stackit.Updated)
		spec.KeyPairName = "new"
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), c.want)
	})
}

func TestARefusalThatEndsHidesNoDriftForLong(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("a")
		w.SeedServer(spec)
		spec.BootVolume.SizeGB = 50
		w.Inject(fake.Fault{Op: fake.OpGetVolume, Count: 4, Effect: fake.APIError(403, "")})
		w.ensure(spec, stackit.Unchanged)
		time.Sleep(time.Minute)
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, spec)), stackit.ErrSpecMismatch)
	})
}

func TestAVolumeThatIsGrowingIsNoMismatch(t *testing.T) {
	simulate(t, fake.Options{VolumeTime: 10 * time.Second}, func(t *testing.T, w *world) {
		spec := stackit.VolumeSpec{Identity: identity("a"), Zone: "eu01-1", SizeGB: 1}
		changes(t, stackit.Updated)(w.client.GrowVolume(w.ctx, w.SeedVolume(spec).ID, 5))
		spec.SizeGB = 5
		assert.ErrorIs(t, errOf(w.client.EnsureVolume(w.ctx, spec)), stackit.ErrNotReady)

		server := w.spec("a")
		server.BootVolume.SizeGB = 20
		id := made(w.client.ProvisionServer(w.ctx, server)).BootVolumeID
		changes(t, stackit.Updated)(w.client.GrowVolume(w.ctx, id, 30))
		server.BootVolume.SizeGB = 30
		w.ensure(server, stackit.Unchanged)
		time.Sleep(time.Minute)
		server.BootVolume.SizeGB = 20
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, server)), stackit.ErrSpecMismatch)
	})
}

func TestAProvisionResumesWhileTheNICIsNotFilledIn(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute, UnfilledNICs: true}, func(_ *testing.T, w *world) {
		spec := w.podSpec("a")
		w.ensure(spec, stackit.Created)
		time.Sleep(40 * time.Second)
		w.restart()
		w.provision(spec, stackit.Updated)
	})
}

func TestDiffServerTrustsNoRememberedGroupName(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		group := w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})
		spec := w.spec("a")
		spec.SecurityGroups = []string{"nodes"}
		w.provision(spec, stackit.Created)
		w.ensure(spec, stackit.Unchanged)
		w.raw(http.MethodPatch, "/security-groups/"+group.ID, map[string]string{"name": "old-nodes"})
		w.SeedSecurityGroup(stackit.SecurityGroupSpec{Name: "nodes"})

		differences := found(w.client.DiffServer(w.ctx, spec))
		require.Len(t, differences, 1)
		assert.Equal(t, "SecurityGroups", differences[0].Field)
	})
}
