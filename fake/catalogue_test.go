package fake_test

import (
	"context"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// provision creates a server, and returns the error of its create or its boot.
func provision(t *testing.T, cloud *fake.Cloud, name string, edit func(*stackit.ServerSpec)) error {
	spec := serverSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
	spec.Identity = stackit.Labels{"machine": name}
	edit(&spec)
	_, _, err := cloud.Client().ProvisionServer(t.Context(), spec)
	return err
}

func ofType(machineType string) func(*stackit.ServerSpec) {
	return func(spec *stackit.ServerSpec) { spec.MachineType = machineType }
}

func fromImage(id string) func(*stackit.ServerSpec) {
	return func(spec *stackit.ServerSpec) { spec.ImageID = id }
}

func TestTheDefaultCatalogueIsListedAndLimitsNothing(t *testing.T) {
	cloud := fake.New(fake.Options{})
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/machine-types", ""), `{"name":"n1.14d.g1","vcpus":14,"ram":57344,"disk":1}`)
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/machine-types/c2i.2", ""), `"vcpus":2,"ram":4096`)
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/images?all=true", ""), fake.ImageID)
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/images", ""), fake.ImageID, "public images are listed by default")
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/images/"+otherID, ""), "not found")

	assert.NoError(t, provision(t, cloud, "a", ofType("x9.3")))
	assert.NoError(t, provision(t, cloud, "b", fromImage(otherID)))
}

func TestACatalogueReplacesTheDefaultOne(t *testing.T) {
	cloud := fake.New(fake.Options{Catalogue: fake.Catalogue{
		MachineSizes: []fake.MachineSize{{Name: "big", VCPUs: 64}},
		MachineTypes: []string{"c2i.4"},
		Images:       []fake.CatalogueImage{{ID: otherID, Name: "own", Labels: map[string]string{"os": "flatcar"}, Private: true}},
	}})
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/machine-types", ""),
		`[{"name":"big","vcpus":64,"ram":262144,"disk":1},{"name":"c2i.4","vcpus":4,"ram":8192,"disk":1}]`)
	assert.Equal(t, 1, strings.Count(raw(t, cloud, http.MethodGet, "/images?all=true", ""), `"id"`))
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/images?label_selector=os=flatcar", ""), `"name":"own"`)
	assert.NotContains(t, raw(t, cloud, http.MethodGet, "/images?label_selector=os=other", ""), `"name":"own"`)
	assert.Contains(t, raw(t, cloud, http.MethodGet, "/images/"+otherID, ""), `"owner":"`+cloud.Config().ProjectID)
	assert.Contains(t, cloud.Dump(), "machine type big vcpus=64")

	assert.NoError(t, provision(t, cloud, "a", ofType("big")), "no list of IDs limits the images")
	assert.ErrorIs(t, provision(t, cloud, "b", ofType(fake.MachineType)), stackit.ErrInvalid)
}

func TestARemovedEntryCannotBeUsedUntilAReset(t *testing.T) {
	for id, want := range map[string]error{fake.ImageID: stackit.ErrMissingReference, fake.MachineType: stackit.ErrInvalid} {
		cloud := fake.New(fake.Options{})
		unchanged := func(*stackit.ServerSpec) {}
		require.NoError(t, cloud.Remove(id))
		assert.ErrorIs(t, provision(t, cloud, "a", unchanged), want)
		cloud.Reset()
		assert.NoError(t, provision(t, cloud, "a", unchanged))
	}
}

func TestABadCatalogueIsRefusedWithItsPlace(t *testing.T) {
	for want, catalogue := range map[string]fake.Catalogue{
		"MachineSizes[1]: a.1 is listed twice":                 {MachineSizes: []fake.MachineSize{{Name: "a.1"}, {Name: "a.1"}}},
		"MachineSizes[0]: a size is negative":                  {MachineSizes: []fake.MachineSize{{Name: "a.1", VCPUs: -1}}},
		"Images[0]: its ID is not a lower-case UUID":           {Images: []fake.CatalogueImage{{Name: "a"}}},
		"Images[0]: its architecture is neither x86 nor arm64": {Images: []fake.CatalogueImage{{ID: otherID, Name: "a", Architecture: "amd64"}}},
	} {
		assert.PanicsWithError(t, "fake: New: field Catalogue."+want, func() { fake.New(fake.Options{Catalogue: catalogue}) })
	}
}

func TestQuotasUseATypesRealSize(t *testing.T) {
	for machineType, size := range map[string]map[fake.Quota]int{
		"n1.14d.g1": {fake.QuotaVCPUs: 14, fake.QuotaRAMMiB: 56 << 10},
		"c2i.16":    {fake.QuotaVCPUs: 16, fake.QuotaRAMMiB: 32 << 10},
		"own":       {fake.QuotaVCPUs: 3, fake.QuotaRAMMiB: 1000},
	} {
		for quota, needed := range size {
			cloud := fake.New(fake.Options{Catalogue: fake.Catalogue{MachineSizes: []fake.MachineSize{{Name: "own", VCPUs: 3, RAMMiB: 1000}}}})
			cloud.SetQuota(quota, needed-1)
			assert.ErrorIs(t, provision(t, cloud, "a", ofType(machineType)), stackit.ErrQuotaExceeded, "%s of %s", quota, machineType)
			cloud.SetQuota(quota, needed)
			assert.NoError(t, provision(t, cloud, "a", ofType(machineType)), "%s of %s", quota, machineType)
		}
	}
}

func TestAMachineTypeCanBeFullInOneZone(t *testing.T) {
	cloud := fake.New(fake.Options{MachineTypeCapacity: map[string]map[string]int{"eu01-1": {"c2i.2": 1}}})
	at := func(zone, machineType string) func(*stackit.ServerSpec) {
		return func(spec *stackit.ServerSpec) {
			spec.Zone = zone
			spec.MachineType = machineType
		}
	}
	require.NoError(t, provision(t, cloud, "first", at("eu01-1", "c2i.2")))
	assert.ErrorIs(t, provision(t, cloud, "second", at("eu01-1", "c2i.2")), stackit.ErrNoCapacity)
	assert.NoError(t, provision(t, cloud, "other-zone", at("eu01-2", "c2i.2")))
	assert.NoError(t, provision(t, cloud, "other-type", at("eu01-1", "c2i.4")))

	resize := func(i int, machineType string) string {
		return raw(t, cloud, http.MethodPost, "/servers/"+cloud.Servers()[i].ID+"/resize", `{"machineType":"`+machineType+`"}`)
	}
	assert.Contains(t, resize(3, "c2i.2"), "No valid host")
	resize(0, "c2i.8")
	assert.NoError(t, provision(t, cloud, "after-a-resize", at("eu01-1", "c2i.2")))

	cloud.SetMachineTypeCapacity("eu01-1", "c2i.2", -1)
	assert.NoError(t, provision(t, cloud, "without-a-limit", at("eu01-1", "c2i.2")))
}

func TestTheProjectsDetailsAreServed(t *testing.T) {
	cloud := fake.New(fake.Options{})
	for id, want := range map[string]int{cloud.Config().ProjectID: http.StatusOK, otherID: http.StatusNotFound, "x": http.StatusBadRequest} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, cloud.Config().Endpoints.IaaS+"/v2/projects/"+id, nil)
		require.NoError(t, err)
		resp, err := cloud.RoundTrip(req)
		require.NoError(t, err)
		require.NoError(t, resp.Body.Close())
		assert.Equal(t, want, resp.StatusCode, id)
	}
}

func TestASeededServerLooksLikeACreatedOne(t *testing.T) {
	for name, edit := range map[string]func(*fake.Cloud, *stackit.ServerSpec){
		"a new volume":      func(*fake.Cloud, *stackit.ServerSpec) {},
		"an ephemeral disk": func(_ *fake.Cloud, s *stackit.ServerSpec) { s.BootVolume.Ephemeral = true },
		"a given volume": func(cloud *fake.Cloud, s *stackit.ServerSpec) {
			s.ImageID = ""
			s.BootVolume.VolumeID = cloud.SeedVolume(stackit.VolumeSpec{ImageID: fake.ImageID}).ID
		},
		"every setting": func(cloud *fake.Cloud, s *stackit.ServerSpec) {
			s.BootVolume = stackit.BootVolume{SizeGB: 30, PerformanceClass: "storage_premium_perf4", DeleteWithServer: new(false)}
			s.Zone = "eu01-2"
			s.SecurityGroups = []string{cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID}
			s.AllowedAddresses = []netip.Prefix{netip.MustParsePrefix("100.64.0.0/16")}
			s.UserData = []byte("data")
			s.Metadata = map[string]any{"a": "b"}
			s.KeyPairName = "key"
			s.ProvisionAgent = new(true)
		},
	} {
		t.Run(name, func(t *testing.T) {
			type view struct {
				server  *stackit.Server
				volumes []*stackit.Volume
				nics    []*stackit.NIC
				spec    stackit.ServerSpec
			}
			viewAfter := func(add func(*fake.Cloud, stackit.ServerSpec)) (v view) {
				synctest.Test(t, func(*testing.T) {
					cloud := fake.New(fake.Options{})
					spec := serverSpec(cloud.SeedNetwork(stackit.NetworkSpec{}).ID)
					edit(cloud, &spec)
					add(cloud, spec)
					v = view{server: cloud.Servers()[0], volumes: cloud.Volumes(), nics: cloud.NICs()}
					v.spec, _ = cloud.ServerSpec(v.server.ID)
				})
				return v
			}
			seeded := viewAfter(func(cloud *fake.Cloud, spec stackit.ServerSpec) { cloud.SeedServer(spec) })
			created := viewAfter(func(cloud *fake.Cloud, spec stackit.ServerSpec) {
				_, _, err := cloud.Client().ProvisionServer(context.Background(), spec)
				assert.NoError(t, err)
			})
			assert.Equal(t, created, seeded)
		})
	}
}
