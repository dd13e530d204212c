package mcm_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestCreateGivesTheCodeThatMCMActsOn(t *testing.T) {
	fault := func(op fake.Op, effect fake.Effect) func(*fixture) {
		return func(f *fixture) { f.cloud.Inject(fake.Fault{Op: op, Effect: effect}) }
	}
	refusal := func(message string) func(*fixture) {
		return fault(fake.OpCreateServer, fake.APIError(http.StatusBadRequest, message))
	}
	spec := func(fields object) func(*fixture) { return func(f *fixture) { f.setSpec(fields) } }
	whileBooting := func(act func(f *fixture, id string) error) func(*fixture) {
		return func(f *fixture) {
			time.AfterFunc(time.Minute, func() { assert.NoError(f, act(f, f.cloud.Servers()[0].ID)) })
		}
	}
	tests := map[string]struct {
		arrange func(*fixture)
		code    codes.Code
		text    string
	}{
		"no capacity": {func(f *fixture) { f.cloud.SetZoneCapacity("eu01-1", 0) }, codes.ResourceExhausted, "No valid host"},
		"no quota":    {func(f *fixture) { f.cloud.SetQuota(fake.QuotaVCPUs, 0) }, codes.ResourceExhausted, "quota"},
		"mismatch": {func(f *fixture) {
			f.seed("worker-1")
			f.setSpec(object{"machineType": "c2i.8"})
		}, codes.AlreadyExists, "c2i.8"},

		"active without a NIC": {func(f *fixture) { require.NoError(f, f.cloud.Remove(f.seed("worker-1").NICs[0].ID)) }, codes.Unavailable, "NIC"},

		"another provider":   {func(f *fixture) { f.class.Provider = "aws" }, codes.InvalidArgument, `"aws"`},
		"no providerSpec":    {func(f *fixture) { f.class.ProviderSpec.Raw = nil }, codes.InvalidArgument, "providerSpec"},
		"no project":         {func(f *fixture) { delete(f.secret.Data, "project-id") }, codes.InvalidArgument, "project-id"},
		"wrong type":         {spec(object{"volumes": 3}), codes.InvalidArgument, "volumes"},
		"bad image":          {spec(object{"imageId": "ubuntu"}), codes.InvalidArgument, "ubuntu"},
		"bad address":        {spec(object{"allowedAddresses": []string{"10.0.0.0/33"}}), codes.InvalidArgument, "10.0.0.0/33"},
		"bad source":         {spec(object{"bootVolume": object{"source": object{"type": "tape"}}}), codes.InvalidArgument, "tape"},
		"absent network":     {spec(object{"networking": object{"networkId": absentID}}), codes.InvalidArgument, "network"},
		"region not enabled": {spec(object{"region": "eu02"}), codes.FailedPrecondition, "project"},

		"forbidden":       {func(f *fixture) { f.cloud.AllowOnly(fake.OpListServers) }, codes.PermissionDenied, "403"},
		"gateway's 404":   {fault(fake.OpListServers, fake.GatewayHTML(http.StatusNotFound)), codes.Unavailable, "404"},
		"rate limit":      {fault(fake.OpCreateServer, fake.RateLimit(0)), codes.Unavailable, "429"},
		"unknown outcome": {fault(fake.OpCreateServer, fake.ConnReset()), codes.Unavailable, "unknown"},

		"endless boot": {whileBooting(func(f *fixture, id string) error {
			return f.cloud.SetServerStatus(id, stackit.ServerStatusCreating, "")
		}), codes.DeadlineExceeded, "deadline"},
		"failed boot": {whileBooting(func(f *fixture, id string) error {
			return f.cloud.SetServerStatus(id, stackit.ServerStatusError, "disk on fire")
		}), codes.Internal, "disk on fire"},
		"deleted during the boot": {whileBooting(func(f *fixture, id string) error {
			return f.cloud.Remove(id)
		}), codes.Unavailable, "not found"},

		"opening bracket":  {refusal("expected [ here"), codes.InvalidArgument, "expected ( here"},
		"inverse brackets": {refusal("a] and [b"), codes.InvalidArgument, "a) and (b"},
	}
	for name, tt := range tests {
		t.Run(name, func(t *testing.T) {
			run(t, func(f *fixture) {
				tt.arrange(f)
				_, err := f.create(machine(""))
				f.requireCode(tt.code, err)
				assert.ErrorContains(f, err, tt.text)
				assert.NotContains(f, err.Error(), string(f.secret.Data["userData"]))
			})
		})
	}
}

func TestNewDuplicatesAreReportedWithTheirIDsAndRetriedSoon(t *testing.T) {
	run(t, func(f *fixture) {
		a := f.seed("worker-1")
		b := f.seed("worker-1")
		_, err := f.create(machine(""))
		f.requireCode(codes.Unavailable, err)
		assert.ErrorContains(f, err, a.ID)
		assert.ErrorContains(f, err, b.ID)
		assert.Empty(f, f.cloud.Writes())
	})
}

func TestAFailingCloudIsNeverTakenForAnEmptyOne(t *testing.T) {
	run(t, func(f *fixture) {
		m := machine(f.providerID(f.seed("worker-1")))
		f.cloud.Inject(fake.Fault{Effect: fake.GatewayHTML(http.StatusNotFound)})
		_, err := f.status(m)
		f.requireCode(codes.Unavailable, err)
		_, err = f.list()
		f.requireCode(codes.Unavailable, err)
		f.requireCode(codes.Unavailable, f.delete(m))
	})
}
