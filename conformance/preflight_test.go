package conformance

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
)

func refuse(op fake.Op, message string) fake.Fault {
	return fake.Fault{Op: op, Effect: fake.APIError(http.StatusForbidden, message)}
}

func TestPreflightStopsWithOneMessage(t *testing.T) {
	quota := func(q fake.Quota, limit int) func(*Backend, *fake.Cloud) {
		return func(_ *Backend, c *fake.Cloud) { c.SetQuota(q, limit) }
	}
	refusing := func(op fake.Op, message string) func(*Backend, *fake.Cloud) {
		return func(_ *Backend, c *fake.Cloud) { c.Inject(refuse(op, message)) }
	}
	for name, tt := range map[string]struct {
		spoil func(*Backend, *fake.Cloud)
		want  string
		// creates is how many creates may be sent.
		creates int
	}{
		"zone and quotas together": {func(b *Backend, c *fake.Cloud) {
			b.Zone = "eu01-9"
			c.SetQuota(fake.QuotaNetworks, 3)
			c.SetQuota(fake.QuotaLoadBalancers, 2)
		}, `(?s)-zone to one of eu01-1.*networks: the run needs 8, and 2 of 3 are free.*load balancers: the run needs 2, and 1 of 2`, 0},
		"vCPUs for any type":  {quota(fake.QuotaVCPUs, 2), `vCPUs.*needs 10, and 0 of 2`, 0},
		"vCPUs for this type": {quota(fake.QuotaVCPUs, 18), `vCPUs, with 2 for each.*needs 16`, 2},
		"RAM":                 {quota(fake.QuotaRAMMiB, 25000), `RAM, with 4096 for each`, 2},
		"image":               {func(b *Backend, _ *fake.Cloud) { b.ImageID = unusedID() }, `set -image .* 32 GB\n`, 2},
		"machine type":        {func(b *Backend, _ *fake.Cloud) { b.MachineType = "x9.2" }, `set -machine-type \(now x9.2\)`, 2},
		"role":                {refusing(fake.OpCreateNetwork, "no"), `a role that may create and delete networks`, 1},
		"balancer service":    {refusing(fake.OpCreateLoadBalancer, "Service not enabled"), `(?s)enable the load balancer service.*Service not enabled`, 3},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				opts := fake.Realistic()
				opts.Catalogue = fake.Catalogue{ImageIDs: []string{fake.ImageID}, MachineTypes: []string{fake.MachineType}}
				backend, cloud := asReal(opts)
				tt.spoil(&backend, cloud)
				before := cloud.Dump()
				var log strings.Builder
				out := execute(t.Context(), backend, allCases(), time.Time{}, &log)

				require.Error(t, out.err)
				assert.Regexp(t, tt.want, out.err.Error())
				assert.Equal(t, len(allCases()), out.count(notRun))
				assert.LessOrEqual(t, strings.Count(log.String(), "\n"), 6, &log)
				assert.Equal(t, tt.creates, countCreates(cloud.Writes()))
				assert.Equal(t, before, cloud.Dump())
			})
		})
	}
}

func countCreates(calls []fake.Call) (n int) {
	for _, call := range calls {
		if call.Method == http.MethodPost {
			n++
		}
	}
	return n
}

func TestSetupFaultFoundLaterStopsTheRunToo(t *testing.T) {
	for want, tt := range map[string]struct {
		opts     fake.Options
		selected string
	}{
		"set -image":              {fake.Options{Catalogue: fake.Catalogue{ImageIDs: []string{}}}, "server/life"},
		"set -machine-type":       {fake.Options{Catalogue: fake.Catalogue{MachineTypes: []string{}}}, "probe/servers/default_zone"},
		"choose another -zone":    {fake.Options{ZoneCapacity: map[string]int{"eu01-1": 0}}, "server/is_as_specified"},
		"maximum number of load":  {fake.Options{Quotas: map[fake.Quota]int{fake.QuotaLoadBalancers: 0}}, "probe/balancers/65_labels"},
		"quota of the project is": {fake.Options{Quotas: map[fake.Quota]int{fake.QuotaVolumes: 0}}, "volume/life"},
	} {
		synctest.Test(t, func(t *testing.T) {
			backend, cloud := asReal(tt.opts)
			before := cloud.Dump()
			out := execute(t.Context(), backend, named(t, tt.selected), time.Time{}, io.Discard)
			assert.ErrorContains(t, out.err, want)
			assert.Equal(t, notRun, out.Cases[0].Verdict, want)
			assert.Equal(t, before, cloud.Dump())
		})
	}
}

func TestNewProjectWithJustEnoughQuotaPasses(t *testing.T) {
	opts := fake.Realistic()
	opts.LoadBalancerServiceOnDemand = true
	opts.Quotas = map[fake.Quota]int{
		fake.QuotaVCPUs: 16, fake.QuotaRAMMiB: 65536, fake.QuotaNetworks: 8, fake.QuotaNICs: 16, fake.QuotaPublicIPs: 8,
		fake.QuotaVolumes: 20, fake.QuotaVolumeGB: 320, fake.QuotaSecurityGroups: 18, fake.QuotaSecurityGroupRules: 50,
		fake.QuotaLoadBalancers: 2,
	}
	synctest.Test(t, func(t *testing.T) {
		backend := Fake(opts).Connect()
		backend.Cloud = nil
		out := execute(t.Context(), backend, allCases(), time.Time{}, io.Discard)
		require.NoError(t, out.err)
		assert.Zero(t, out.count(failed)+out.count(notRun), out.summary())
	})
}
