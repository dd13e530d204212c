package mcm_test

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// assertSent creates a machine and checks fields of the request, since the API
// never reports most of them back. A nil field must be absent.
func (f *fixture) assertSent(spec, want object) {
	f.Helper()
	f.setSpec(spec)
	_, err := f.create(machine(""))
	require.NoError(f, err)

	var sent map[string]json.RawMessage
	bodies := f.cloud.Bodies(fake.OpCreateServer)
	require.NotEmpty(f, bodies)
	require.NoError(f, json.Unmarshal(bodies[len(bodies)-1], &sent))
	for field, value := range want {
		if value == nil {
			assert.NotContains(f, sent, field)
			continue
		}
		text, err := json.Marshal(value)
		require.NoError(f, err)
		assert.JSONEq(f, string(text), string(sent[field]), field)
	}
}

func TestFieldsThatTheAPISharesArePassedOn(t *testing.T) {
	run(t, func(f *fixture) {
		fields := object{
			"machineType": "c2i.4", "imageId": absentID, "availabilityZone": "eu01-2", "keypairName": "ops",
			"networking":          object{"networkId": f.networkID},
			"securityGroups":      []string{f.cloud.SeedSecurityGroup(stackit.SecurityGroupSpec{}).ID},
			"volumes":             []string{f.cloud.SeedVolume(stackit.VolumeSpec{Zone: "eu01-2"}).ID},
			"affinityGroup":       absentID,
			"serviceAccountMails": []string{"nodes@example.com"},
			"agent":               object{"provisioned": false},
			"metadata":            object{"rack": 7, "team": "a"},
		}
		f.assertSent(fields, fields)
	})
}

func TestSuppliedNICsGetTheAllowedAddresses(t *testing.T) {
	run(t, func(f *fixture) {
		networking := object{"nicIds": []string{f.cloud.SeedNIC(stackit.NICSpec{NetworkID: f.networkID}).ID}}
		f.assertSent(object{"networking": networking, "allowedAddresses": []string{"10.9.0.5", "100.64.0.0/16"}}, object{"networking": networking})
		assert.ElementsMatch(f, []netip.Prefix{netip.MustParsePrefix("10.9.0.5/32"), podRange}, f.cloud.NICs()[0].AllowedAddresses)
	})
}

func TestAClassCannotOverrideTheDriversLabels(t *testing.T) {
	run(t, func(f *fixture) {
		f.assertSent(
			object{"labels": object{"team": "a", machineLabel: "other", classLabel: "others"}},
			object{"name": "worker-1", "labels": object{"team": "a", machineLabel: "worker-1", classLabel: "workers"}},
		)
	})
}

func TestTheSpecsUserDataWinsOverTheSecrets(t *testing.T) {
	run(t, func(f *fixture) { f.assertSent(nil, object{"userData": []byte("from the Secret")}) })
	run(t, func(f *fixture) {
		f.assertSent(object{"userData": "from the spec"}, object{"userData": []byte("from the spec")})
	})
}

func TestEachFormOfBootDiskFitsTheProvidersRole(t *testing.T) {
	source := object{"type": "image", "id": absentID}
	full := object{"size": 50, "performanceClass": "storage_premium_perf2", "deleteOnTermination": false, "source": source}
	for name, tt := range map[string]struct{ class, sent object }{
		"imageId alone": {nil, object{"imageId": fake.ImageID, "bootVolume": nil}},
		"a source":      {object{"bootVolume": full}, object{"imageId": nil, "bootVolume": full}},
		"a source without a size": {
			object{"imageId": nil, "bootVolume": object{"size": nil, "performanceClass": nil, "source": source}},
			object{"imageId": nil, "bootVolume": object{"size": 20, "deleteOnTermination": true, "source": source}},
		},
		"a size without a source": {
			object{"imageId": absentID, "bootVolume": object{"size": 50}},
			object{"imageId": nil, "bootVolume": object{"size": 50, "deleteOnTermination": true, "source": source}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				f.cloud.AllowOnly(providerRole...)
				f.assertSent(tt.class, tt.sent)
				assert.NoError(f, f.delete(machine("")))
			})
		})
	}
}

func TestAnExistingBootVolumeIsDeletedWithItsServerByDefault(t *testing.T) {
	run(t, func(f *fixture) {
		source := object{"type": "volume", "id": f.cloud.SeedVolume(stackit.VolumeSpec{Zone: "eu01-1", ImageID: fake.ImageID}).ID}
		f.assertSent(
			object{"bootVolume": object{"source": source}},
			object{"bootVolume": object{"source": source, "deleteOnTermination": true}, "imageId": nil},
		)
	})
}
