package conformance

import (
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/stackit"
)

func sweepCases() []testCase {
	return []testCase{
		{name: "sweep/deletes_in_dependency_order", run: sweepInOrder},
		{name: "sweep/spares_and_refuses", run: sweepSpares},
		{name: "sweep/plans_for_a_balancer", run: sweepPlansBalancer},
	}
}

func idsOf(items []stackit.SweepItem) (ids []string) {
	for _, item := range items {
		ids = append(ids, item.ID)
	}
	return ids
}

func sweepInOrder(t *scope) {
	t.reserveServers(1)
	network := networks.ready(t, "network")
	group := groups.ready(t, "group")
	volume := volumes.ready(t, "volume")
	ip := publicIPs.ready(t, "ip")
	nicSpec := t.nicSpecIn(network, "nic")
	nicSpec.SecurityGroupIDs = []string{group.ID}
	nic := nics.create(t, nicSpec)
	serverSpec := t.serverSpec("server")
	serverSpec.NetworkID = ""
	serverSpec.NICIDs = []string{nic.ID}
	serverSpec.VolumeIDs = []string{volume.ID}
	server := servers.create(t, serverSpec)

	spec := stackit.SweepSpec{Labels: t.labels()}
	want := []string{server.ID, nic.ID, ip.ID, volume.ID, group.ID, network.ID}
	t.writesNothing(func() { assert.Equal(t, want, idsOf(must(t.client.PlanSweep(t.ctx, spec)).Delete)) })
	assert.Equal(t, want, idsOf(must(t.client.Sweep(t.ctx, spec)).Delete))
	assert.NotContains(t, []bool{
		servers.exists(t, server.ID), nics.exists(t, nic.ID), publicIPs.exists(t, ip.ID),
		volumes.exists(t, volume.ID), groups.exists(t, group.ID), networks.exists(t, network.ID),
	}, true, "whether each still exists, in the order of the plan")
	t.writesNothing(func() { assert.Empty(t, must(t.client.Sweep(t.ctx, spec)).Delete) })
	t.writesNothing(func() { assert.True(t, must(t.client.AdvanceSweep(t.ctx, spec)).Done) })
}

func sweepSpares(t *scope) {
	used := groups.ready(t, "used")
	first := groups.ready(t, "first")
	second := groups.ready(t, "second")
	nicSpec := nics.spec(t, t.fields("kept"))
	nicSpec.SecurityGroupIDs = []string{used.ID}
	kept := nics.create(t, nicSpec)
	keep := []string{kept.Name}

	t.writesNothing(func() {
		t.fails(errOf(t.client.PlanSweep(t.ctx, stackit.SweepSpec{})), stackit.ErrInvalid)
		t.fails(errOf(t.client.Sweep(t.ctx, stackit.SweepSpec{Labels: t.labels(), Keep: keep, MaxDeletes: 1})), stackit.ErrInvalid)
		assert.Len(t, must(t.client.Sweep(t.ctx, stackit.SweepSpec{Labels: t.labels(), MinAge: 24 * time.Hour})).Spare, 4)
	})
	plan := must(t.client.Sweep(t.ctx, stackit.SweepSpec{Labels: t.labels(), Keep: keep}))
	assert.ElementsMatch(t, []string{first.ID, second.ID}, idsOf(plan.Delete))
	assert.Equal(t, []string{kept.ID, used.ID}, idsOf(plan.Spare))
	groups.awaitListed(t, stackit.Filter{Labels: t.labels()}, used.ID)
	assert.True(t, nics.exists(t, kept.ID))
}

func sweepPlansBalancer(t *scope) {
	b := t.readyBalancer()
	plan := must(t.freshClient.PlanSweep(t.ctx, stackit.SweepSpec{Labels: b.spec.Identity}))
	assert.Equal(t, []stackit.SweepItem{{Kind: stackit.KindLoadBalancer, ID: b.Name, Name: b.Name}}, plan.Delete)
}
