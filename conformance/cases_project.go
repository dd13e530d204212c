package conformance

import (
	"errors"
	"slices"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func projectCases() []testCase {
	return []testCase{
		{name: "project/zones", run: projectZones},
		{name: "project/quotas_count_what_exists", run: projectQuotas},
		{name: "project/wrong_one_is_not_absence", run: wrongProject},
		{name: "project/read_only_client_writes_nothing", run: readOnlyClient},
	}
}

func projectZones(t *scope) {
	zones := must(t.client.ListZones(t.ctx))
	assert.True(t, slices.IsSortedFunc(zones, func(a, b stackit.Zone) int { return strings.Compare(a.Name, b.Name) }))
	for _, zone := range zones {
		assert.Equal(t, zone.Name == t.client.Region()+"-m", zone.Metro, "whether %s is a metro zone", zone.Name)
	}
}

// otherZone returns a zone that is not the run's.
func (t *scope) otherZone() string {
	zones := must(t.client.ListZones(t.ctx))
	i := slices.IndexFunc(zones, func(z stackit.Zone) bool { return z.Name != t.Zone })
	require.GreaterOrEqual(t, i, 0, "the region has only %v", zones)
	return zones[i].Name
}

func projectQuotas(t *scope) {
	t.sharedServer()
	t.readyBalancer()
	q := must(t.client.GetQuotas(t.ctx))
	for name, quota := range map[string]stackit.Quota{
		"VCPUs": q.VCPUs, "RAMMiB": q.RAMMiB, "Volumes": q.Volumes, "VolumeGB": q.VolumeGB,
		"Networks": q.Networks, "NICs": q.NICs, "LoadBalancers": q.LoadBalancers,
	} {
		assert.Positive(t, quota.Used, name)
		assert.NotZero(t, quota.Limit, name)
	}
}

// wrongProject sends only reads, to a project that does not exist.
func wrongProject(t *scope) {
	config := t.Config
	config.ProjectID = unusedID()
	client := must(stackit.New(config))
	assert.Equal(t, config.ProjectID, client.ProjectID())
	for _, err := range []error{
		errOf(client.GetServer(t.ctx, unusedID())),
		errOf(client.ListServers(t.ctx, stackit.ServerFilter{All: true})),
		errOf(client.GetLoadBalancer(t.ctx, t.named("absent"))),
	} {
		// A credential has no rights there, and the cloud may say that first.
		if errors.Is(err, stackit.ErrForbidden) {
			t.fails(err, stackit.ErrForbidden)
		} else {
			t.fails(err, stackit.ErrProjectUnavailable)
		}
	}
}

func readOnlyClient(t *scope) {
	config := t.Config
	config.ReadOnly = true
	client := must(stackit.New(config))
	spec := stackit.SecurityGroupSpec{Name: t.named("read-only"), Identity: t.labels()}
	_, _, err := client.EnsureSecurityGroup(t.ctx, spec)
	t.fails(err, stackit.ErrReadOnly)
	assert.Empty(t, must(client.ListSecurityGroups(t.ctx, stackit.Filter{Labels: t.labels()})))
}
