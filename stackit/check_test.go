package stackit_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestBadInputNamesEveryFieldAndSendsNothing(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		c, ctx := w.client, w.ctx
		badPool := stackit.PoolRef{LoadBalancer: "../x", Pool: "a?b"}
		collapsing := w.balancerSpec()
		collapsing.Labels = stackit.Labels{"x.io.cluster": "a"}
		for fields, err := range map[string]error{
			"Name Identity MachineType ImageID NetworkID": errOf(c.EnsureServer(ctx, stackit.ServerSpec{})),
			"ID Name Labels Zone NICIDs[0] VolumeIDs[0] SecurityGroups[0] AllowedAddresses[0] KeyPairName " +
				"ServiceAccountMails Metadata BootVolume.SizeGB AffinityGroupID": errOf(c.EnsureServer(ctx, stackit.ServerSpec{
				ID: "x", Name: "a_b", Identity: identity("a"), Labels: stackit.Labels{"stackit-x": "y"}, Zone: "eu01",
				NICIDs: []string{"x"}, VolumeIDs: []string{""}, SecurityGroups: []string{"?"}, KeyPairName: "a b",
				AllowedAddresses: []netip.Prefix{{}}, ServiceAccountMails: []string{"a@b", "c@d"}, AffinityGroupID: "x",
				Metadata: map[string]any{"f": func() {}}, BootVolume: stackit.BootVolume{SizeGB: -1},
			})),
			"Labels":                    errOf(c.EnsurePublicIP(ctx, stackit.PublicIPSpec{Identity: identity("a"), Labels: identity("b")})),
			"id":                        c.DeleteServer(ctx, absentID+"/../"+absentID),
			"name":                      c.DeleteLoadBalancer(ctx, ".."),
			"filter":                    errOf(c.ListServers(ctx, stackit.ServerFilter{Labels: stackit.Labels{}})),
			"identity":                  errOf(c.FindServer(ctx, nil)),
			"serverID nicID":            errOf(c.AttachNIC(ctx, "", "x")),
			"NetworkID Identity IP":     errOf(c.EnsureNIC(ctx, stackit.NICSpec{IP: netip.IPv4Unspecified()})),
			"Name PrefixLength":         errOf(c.EnsureNetwork(ctx, stackit.NetworkSpec{PrefixLength: 30})),
			"Zone SizeGB":               errOf(c.EnsureVolume(ctx, stackit.VolumeSpec{})),
			"NetworkID Pools Listeners": errOf(c.EnsureLoadBalancer(ctx, stackit.LoadBalancerSpec{})),

			"pool.LoadBalancer pool.Pool targets[0].IP": errOf(c.AddTargets(ctx, badPool, []stackit.Target{{Name: "a"}})),
			"Identity":                            c.TeardownServer(ctx, stackit.Teardown{Name: "a", NetworkID: w.network}),
			"Identity Name Pools[0].LoadBalancer": c.TeardownServer(ctx, stackit.Teardown{ServerID: absentID, Migrated: true, Pools: []stackit.PoolRef{badPool}}),
			"Labels MinAge":                       errOf(c.Sweep(ctx, stackit.SweepSpec{MinAge: -1})),
			"Rules[0].Direction Rules[0].Remote Rules[1].Remote Rules[1].Protocol Rules[2].Ports Rules[2].ICMP": errOf(
				c.SetSecurityGroupRules(ctx, absentID, stackit.RuleSet{Rules: []stackit.Rule{
					{},
					{Direction: stackit.Ingress, Protocol: "http", Remote: netip.MustParsePrefix("10.0.0.1/0")},
					{Direction: stackit.Ingress, RemoteGroupID: absentID, Ports: stackit.PortRange{Min: 22}, ICMP: &stackit.ICMPMessage{}},
				}})),
		} {
			require.ErrorIs(t, err, stackit.ErrInvalid, fields)
			for field := range strings.FieldsSeq(fields) {
				assert.ErrorContains(t, err, " "+field+": ")
			}
		}
		for _, labels := range []stackit.Labels{{"a": "b,c=d"}, {"a!": "b"}, {"a": "b&details=true"}, {"": "b"}, {"a": "b\n"}} {
			assert.ErrorIs(t, errOf(c.FindServer(ctx, labels)), stackit.ErrInvalid, labels)
		}
		assert.ErrorContains(t, errOf(c.EnsureLoadBalancer(ctx, collapsing)), "would be one key")
		assert.Empty(t, w.Calls())
	})
}

func TestTheCheckAcceptsWhatTheAPIDoes(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		spec := w.spec("Shoot--a.b-" + strings.Repeat("x", 52))
		spec.Identity = stackit.Labels{"cluster.x-k8s.io/machine-name": strings.Repeat("y", 63), "empty": ""}
		spec.Labels = spec.Identity
		spec.NetworkID = strings.ToUpper(w.network) + "\n"
		created := w.ensure(spec, stackit.Created)
		w.client = w.Client()
		assert.Equal(t, created.ID, w.ensure(spec, stackit.Unchanged).ID)
		assert.NoError(t, errOf(w.client.GetServer(w.ctx, strings.ToUpper(created.ID))))
	})
}

func TestParsePrefixesTakesAddressesToo(t *testing.T) {
	got, err := stackit.ParsePrefixes([]string{"2001:db8::1", " 10.0.0.5\n", "10.1.2.3/16", "10.1.0.0/16"})
	require.NoError(t, err)
	assert.ElementsMatch(t, prefixes("10.0.0.5/32", "10.1.0.0/16", "2001:db8::1/128"), got)

	_, err = stackit.ParsePrefixes([]string{"", "10.0.0.0/8", "10.0.0.1/0", "10.0.0.0/33"})
	require.ErrorIs(t, err, stackit.ErrInvalid)
	assert.Regexp(t, `entry\[0\].*entry\[2\].*entry\[3\]`, err.Error())
}

func TestAnyPlausibleRegionIsAccepted(t *testing.T) {
	cloud := fake.New(fake.Options{})
	project := cloud.AddProject(absentID, "qa1")
	assert.NoError(t, errOf(project.Client().ListServers(t.Context(), stackit.ServerFilter{All: true})))

	config := cloud.Config()
	for _, config.Region = range []string{"qa", "eu001", "eu-central-1"} {
		assert.NoError(t, errOf(stackit.New(config)), config.Region)
		id, err := stackit.ParseProviderID(stackit.OpenStackProviderID(config.Region, absentID))
		require.NoError(t, err)
		assert.Equal(t, config.Region, id.Region())
	}
	config.Region = "qa1-2"
	assert.ErrorContains(t, errOf(stackit.New(config)), `its region is "qa1"`)
}

func TestATeardownByIDOrNameIsNotRefusedForItsLabels(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		name := strings.Repeat("x", 64)
		bystander := w.SeedServer(w.spec("bystander"))
		spare := w.SeedNIC(stackit.NICSpec{NetworkID: w.network, Identity: identity("other")})
		teardown := stackit.Teardown{ServerID: w.SeedServer(w.spec("a")).ID, Name: name, Identity: identity(name), NetworkID: w.network}
		require.NoError(t, w.client.TeardownServer(w.ctx, teardown))

		w.SeedNIC(stackit.NICSpec{NetworkID: w.network, Name: name})
		teardown.ServerID, teardown.Migrated = "", true
		require.NoError(t, w.client.TeardownServer(w.ctx, teardown))
		assert.Equal(t, []*stackit.Server{bystander}, w.Servers())
		require.Len(t, w.NICs(), 2)
		assert.Equal(t, spare, w.NICs()[1])

		teardown.Identity = stackit.Labels{"kubernetes.io/machine ": "a"}
		assert.ErrorIs(t, w.client.TeardownServer(w.ctx, teardown), stackit.ErrInvalid, "such a key would spare no namesake")
		teardown.Identity, teardown.Migrated = identity(name), false
		assert.ErrorIs(t, w.client.TeardownServer(w.ctx, teardown), stackit.ErrInvalid)
	})
}

func TestValidateIsTheInputCheckAlone(t *testing.T) {
	w, id := &world{network: absentID}, identity("a")
	ephemeralWithSize := w.spec("a")
	ephemeralWithSize.BootVolume = stackit.BootVolume{Ephemeral: true, SizeGB: 50}
	for field, specs := range map[string][2]interface{ Validate() error }{
		"BootVolume.Ephemeral": {w.spec("a"), ephemeralWithSize},
		"NetworkID":            {stackit.NICSpec{Identity: id, NetworkID: absentID}, stackit.NICSpec{Identity: id}},
		"Name":                 {stackit.NetworkSpec{Identity: id, Name: "a"}, stackit.NetworkSpec{Identity: id}},
		"SizeGB":               {stackit.VolumeSpec{Identity: id, Zone: "az1", SizeGB: 1}, stackit.VolumeSpec{Identity: id, Zone: "az1"}},
		"Identity":             {stackit.SecurityGroupSpec{Identity: id, Name: "a"}, stackit.SecurityGroupSpec{Name: "a"}},
		"ID":                   {stackit.PublicIPSpec{Identity: id}, stackit.PublicIPSpec{Identity: id, ID: "x"}},
		"Listeners":            {w.balancerSpec(), stackit.LoadBalancerSpec{Name: "a", Identity: id}},
		"Labels":               {stackit.SweepSpec{Labels: id}, stackit.SweepSpec{}},
	} {
		assert.NoError(t, specs[0].Validate())
		err := specs[1].Validate()
		assert.ErrorIs(t, err, stackit.ErrInvalid)
		assert.ErrorAs(t, err, new(*stackit.Error))
		assert.ErrorContains(t, err, " "+field+": ")
	}
}
