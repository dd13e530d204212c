package conformance

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/internal/fake/profile"
	"github.com/stackit-machinery/machinery/stackit"
)

func balancerCases() []testCase {
	return []testCase{
		{name: "balancer/life_with_a_static_address", run: balancerLife},
		{name: "balancer/private_and_torn_down", run: balancerPrivate},
		{name: "balancer/defaults", run: balancerDefaults},
		{name: "balancer/is_never_adopted_by_name_alone", run: balancerMismatch},
		{name: "balancer/update", run: balancerUpdate},
		{name: "balancer/ensure_applies_source_ranges", run: balancerConverges},
		{name: "balancer/labels_are_set_and_removed", run: balancerLabels},
		{name: "balancer/reports_its_target_group", run: balancerTargetGroup},
		{name: "balancer/health_check_is_set_later", run: balancerHealthCheck},
		{name: "balancer/observability", run: balancerObservability},
		{name: "balancer/absent", run: balancerAbsent},
		{name: "balancer/bad_input", run: balancerBadInput},
	}
}

func (t *scope) readBalancer(name string) *stackit.LoadBalancer {
	return must(t.client.GetLoadBalancer(t.ctx, name))
}

func (t *scope) poolOf(lb *stackit.LoadBalancer, name string) stackit.TargetPool {
	i := slices.IndexFunc(lb.Pools, func(p stackit.TargetPool) bool { return p.Name == name })
	require.GreaterOrEqual(t, i, 0, "the balancer has no pool %s", name)
	return lb.Pools[i]
}

func balancerLife(t *scope) {
	t.reserveBalancer()
	network := networks.ready(t, "network")
	ip := publicIPs.ready(t, "ip")
	spec := t.balancerSpec("static", network.ID)
	spec.StaticIP = ip.IP
	spec.Plan = "p10"
	spec.Pools[0].Targets = targetsAt(t.freeAddresses(network, 2)...)
	spec.Pools[0].HealthCheck = stackit.HealthCheck{Interval: 10 * time.Second, Timeout: 1500 * time.Millisecond, HealthyAfter: 3, UnhealthyAfter: 4}
	ensure(t, t.client.EnsureLoadBalancer, spec, stackit.Created)

	t.measure(profile.LoadBalancerTime, maxBoot, t.hasSettled(spec.Name))
	lb := must(t.client.WaitLoadBalancerReady(t.ctx, spec.Name))
	assert.Equal(t, ip.IP, lb.ExternalIP)
	assert.Equal(t, spec.Plan, lb.Plan)
	assert.Equal(t, spec.Pools, lb.Pools)

	// Not on the shared balancer, which a push that fails might put into ERROR.
	credentialID := t.newCredential()
	spec.Observability = pushingNowhere(credentialID)
	ensure(t, t.client.UpdateLoadBalancer, spec, stackit.Updated)
	assert.Equal(t, *spec.Observability, t.readBalancer(spec.Name).Observability)

	remove := func() { require.NoError(t, t.client.DeleteLoadBalancer(t.ctx, spec.Name)) }
	remove()
	t.writesNothing(func() {
		remove()
		require.NoError(t, t.client.WaitLoadBalancerDeleted(t.ctx, spec.Name))
		remove()
	})
	t.fails(errOf(t.client.GetLoadBalancer(t.ctx, spec.Name)), stackit.ErrLoadBalancerNotFound)
	t.eventually("its address is free again", func() bool { return publicIPs.read(t, ip.ID).NICID == "" })
	t.removeCredential(credentialID)
}

func balancerPrivate(t *scope) {
	t.reserveBalancer()
	spec := t.balancerSpec("private", networks.ready(t, "network").ID)
	spec.Private = true
	spec.Pools[0].HealthCheck.Disabled = true
	spec.NoTargetSecurityGroup = true
	spec.Pools[0].SessionPersistence = true
	spec.Listeners[0].IdleTimeout = time.Hour
	byName := spec
	byName.Identity = nil
	byName.IdentityByName = true
	byName.Labels = spec.Identity
	ensure(t, t.client.EnsureLoadBalancer, byName, stackit.Created)
	lb := t.readBalancer(spec.Name)
	assert.True(t, lb.NoTargetSecurityGroup)
	assert.True(t, t.poolOf(lb, poolName).SessionPersistence)
	assert.Equal(t, time.Hour, lb.Listeners[0].IdleTimeout)
	assert.True(t, lb.Private)
	assert.False(t, lb.ExternalIP.IsValid())
	assert.True(t, t.poolOf(lb, poolName).HealthCheck.Disabled)

	advance := func(identity stackit.Labels) bool {
		return must(t.client.AdvanceLoadBalancerTeardown(t.ctx, spec.Name, identity)).Done
	}
	t.writesNothing(func() { assert.True(t, advance(t.identity("other")), "a namesake is not that identity's to delete") })
	writes := t.writesOf(func() {
		advance(spec.Identity)
		require.NoError(t, t.client.TeardownLoadBalancer(t.ctx, spec.Name, spec.Identity))
	})
	assert.Equal(t, []string{"DeleteLoadBalancer"}, writes)
	t.fails(errOf(t.client.GetLoadBalancer(t.ctx, spec.Name)), stackit.ErrLoadBalancerNotFound)
	t.writesNothing(func() { assert.True(t, advance(spec.Identity)) })
}

func balancerDefaults(t *scope) {
	b := t.readyBalancer()
	assert.True(t, b.Ready())
	assert.NoError(t, b.Err())
	assert.True(t, b.ExternalIP.IsValid(), "it has an ephemeral address")
	assert.Equal(t, b.spec.NetworkID, b.NetworkID)
	assert.Equal(t, b.spec.SourceRanges, b.SourceRanges)
	require.Len(t, b.Listeners, 1)
	assert.Equal(t, stackit.ListenerTCP, b.Listeners[0].Protocol)
	pool := t.poolOf(b.LoadBalancer, poolName)
	assert.False(t, pool.HealthCheck.Disabled)
	require.Len(t, pool.Targets, 1)
	assert.Equal(t, stackit.PlaceholderTarget, pool.Targets[0].Name)

	listed := must(t.client.ListLoadBalancers(t.ctx, stackit.Filter{Labels: b.spec.Identity}))
	require.Len(t, listed, 1)
	assert.Equal(t, b.Name, listed[0].Name)

	changed := b.spec
	changed.SourceRanges = nil
	changed.MustExist = true
	assert.Equal(t, b.Name, ensureUnchanged(t, t.freshClient.EnsureLoadBalancer, changed).Name)
}

func balancerMismatch(t *scope) {
	b := t.readyBalancer()
	otherIdentity := b.spec
	otherNetwork := b.spec
	private := b.spec
	otherIdentity.Identity = with(b.spec.Identity, "cluster", "other")
	otherNetwork.NetworkID = unusedID()
	private.Private = true
	for field, spec := range map[string]stackit.LoadBalancerSpec{"Identity": otherIdentity, "NetworkID": otherNetwork, "Private": private} {
		assert.ErrorContains(t, ensureFails(t, t.client.EnsureLoadBalancer, spec, stackit.ErrSpecMismatch), field)
		assert.ErrorContains(t, ensureFails(t, t.client.UpdateLoadBalancer, spec, stackit.ErrSpecMismatch), field)
	}
}

func balancerUpdate(t *scope) {
	b := t.updatableBalancer()
	before := t.readBalancer(b.Name)
	update := stackit.LoadBalancerSpec{
		Name: b.Name, Identity: b.spec.Identity, Labels: stackit.Labels{"conformance.test/updated": "yes"},
		SourceRanges: prefixes("198.51.100.0/24", "203.0.113.0/24"),
		Listeners:    append([]stackit.Listener{{Port: 53, Protocol: stackit.ListenerUDP, Pool: "second", IdleTimeout: time.Minute}}, b.spec.Listeners...),
		Pools:        []stackit.TargetPool{{Name: "second", Port: 53, Targets: t.freeTargets(1)}},
	}
	ensure(t, t.client.UpdateLoadBalancer, update, stackit.Updated)

	after := t.readBalancer(b.Name)
	assert.Equal(t, with(before.Labels, "conformance.test.updated", "yes"), after.Labels)
	assert.Equal(t, update.SourceRanges, after.SourceRanges)
	require.Len(t, after.Listeners, 2)
	assert.Equal(t, stackit.ListenerUDP, after.Listeners[0].Protocol)
	assert.Equal(t, time.Minute, after.Listeners[0].IdleTimeout)
	assert.Equal(t, update.Pools[0].Targets, t.poolOf(after, "second").Targets)
	assert.Equal(t, t.poolOf(before, poolName), t.poolOf(after, poolName))
	assert.Equal(t, before.ExternalIP, after.ExternalIP)
	assert.Equal(t, before.Plan, after.Plan)
	ensureUnchanged(t, t.client.UpdateLoadBalancer, stackit.LoadBalancerSpec{Name: b.Name, Identity: b.spec.Identity, Plan: before.Plan})

	exact := stackit.LoadBalancerSpec{Name: b.Name, Identity: b.spec.Identity, ExactPools: true, Listeners: before.Listeners, Pools: before.Pools}
	ensure(t, t.client.UpdateLoadBalancer, exact, stackit.Updated)
	assert.Equal(t, before.Pools, t.readBalancer(b.Name).Pools)
}

func balancerConverges(t *scope) {
	b := t.updatableBalancer()
	targets := t.freeTargets(2)
	t.resetPool(b.pool, targets...)

	spec := b.spec
	spec.SourceRanges = prefixes("203.0.113.0/25")
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return changeOf(t.client.EnsureLoadBalancer(t.ctx, spec)) },
		func() bool { return slices.Equal(spec.SourceRanges, t.readBalancer(b.Name).SourceRanges) })
	lb := ensureUnchanged(t, t.freshClient.EnsureLoadBalancer, spec)
	assert.Equal(t, targets, t.poolOf(lb, poolName).Targets, "it keeps the targets that the spec does not name")
}

func balancerLabels(t *scope) {
	b := t.updatableBalancer()
	t.setsAndRemovesLabel(stackit.KindLoadBalancer, b.Name, func() stackit.Labels { return t.readBalancer(b.Name).Labels })
}

func balancerTargetGroup(t *scope) {
	b := t.readyBalancer()
	var id string
	t.eventually("it reports its target security group", func() bool {
		id = t.readBalancer(b.Name).TargetSecurityGroupID
		return id != ""
	})
	assert.Equal(t, id, groups.read(t, id).ID)
}

func balancerHealthCheck(t *scope) {
	b := t.sharedBalancer()
	want := t.poolOf(t.readBalancer(b.Name), poolName)
	want.HealthCheck = stackit.HealthCheck{Interval: 7 * time.Second, Timeout: 2 * time.Second, HealthyAfter: 1, UnhealthyAfter: 3}
	t.converges(stackit.Updated,
		func() (stackit.Change, error) { return t.client.SetHealthCheck(t.ctx, b.pool, want.HealthCheck) },
		func() bool { return assert.ObjectsAreEqual(want, t.poolOf(t.readBalancer(b.Name), poolName)) })
}

// pushingNowhere returns endpoints under .invalid, a domain that never resolves.
func pushingNowhere(credentialID string) *stackit.Observability {
	return &stackit.Observability{
		Metrics: stackit.PushEndpoint{URL: "https://metrics.conformance.invalid/push", CredentialID: credentialID},
		Logs:    stackit.PushEndpoint{URL: "https://logs.conformance.invalid/push", CredentialID: credentialID},
	}
}

// pushAnswers are about a balancer that is created with Observability.
type pushAnswers struct {
	sent, read stackit.Observability
	// clientDelete and rawDelete are the results of deleting the credential that it uses.
	clientDelete error
	rawDelete    reply
	// clientWrites are the writes that the client sent for its delete.
	clientWrites []string
}

// pushingBalancerAnswers lets a case and two probes share one balancer, which is
// deleted before it is ready.
func pushingBalancerAnswers(t *scope) pushAnswers {
	return fixture(t, "pushing", func(t *scope) (a pushAnswers) {
		t.reserveBalancer()
		spec := t.balancerSpec("lb", networks.ready(t, "network").ID)
		credentialID := t.newCredential()
		spec.Private = true
		spec.Observability = pushingNowhere(credentialID)
		ensure(t, t.client.EnsureLoadBalancer, spec, stackit.Created)
		a.sent = *spec.Observability
		a.read = t.readBalancer(spec.Name).Observability

		t.eventually("the balancer is listed", func() bool {
			return len(must(t.client.ListLoadBalancers(t.ctx, stackit.Filter{Name: spec.Name}))) == 1
		})
		a.clientWrites = t.writesOf(func() { a.clientDelete = t.client.DeleteLoadBalancerCredential(t.ctx, credentialID) })
		a.rawDelete = t.delete(credentialsPath + "/" + credentialID)

		require.NoError(t, t.client.TeardownLoadBalancer(t.ctx, spec.Name, spec.Identity))
		t.removeCredential(credentialID)
		return a
	})
}

func balancerObservability(t *scope) {
	a := pushingBalancerAnswers(t)
	assert.Equal(t, a.sent, a.read)
	t.fails(a.clientDelete, stackit.ErrInUse)
	assert.Empty(t, a.clientWrites, unwantedWrites)
}

func balancerAbsent(t *scope) {
	spec := t.balancerSpec("absent", unusedID())
	t.writesNothing(func() {
		t.fails(errOf(t.client.GetLoadBalancer(t.ctx, spec.Name)), stackit.ErrLoadBalancerNotFound, stackit.ErrNotFound)
		t.fails(errOf(t.client.WaitLoadBalancerReady(t.ctx, spec.Name)), stackit.ErrLoadBalancerNotFound)
		assert.NoError(t, t.client.DeleteLoadBalancer(t.ctx, spec.Name))
		assert.NoError(t, t.client.WaitLoadBalancerDeleted(t.ctx, spec.Name))
	})
	assert.Empty(t, must(t.client.ListLoadBalancers(t.ctx, stackit.Filter{Name: spec.Name})))
	_ = ensureFails(t, t.client.UpdateLoadBalancer, spec, stackit.ErrLoadBalancerNotFound)
	_ = ensureFails(t, t.client.EnsureLoadBalancer, spec, stackit.ErrMissingReference)
	spec.MustExist = true
	_ = ensureFails(t, t.client.EnsureLoadBalancer, spec, stackit.ErrLoadBalancerNotFound)
}

func balancerBadInput(t *scope) {
	spec := t.balancerSpec("Upper", unusedID())
	spec.Labels = stackit.Labels{"a/b": "1", "a.b": "2"}
	err := ensureFails(t, t.client.EnsureLoadBalancer, spec, stackit.ErrInvalid)
	assert.ErrorContains(t, err, "Name")
	assert.ErrorContains(t, err, "Labels")
}
