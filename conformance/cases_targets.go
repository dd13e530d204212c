package conformance

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

func targetCases() []testCase {
	return []testCase{
		{name: "targets/set", run: targetsSet},
		{name: "targets/add_and_remove", run: targetsAddRemove},
		{name: "targets/concurrent_adds_lose_nothing", run: targetsConcurrent},
		{name: "targets/pool_is_never_emptied", run: targetsNeverEmpty},
		{name: "targets/audit", run: targetsAudit},
		{name: "targets/absent", run: targetsAbsent},
	}
}

// targetsAt returns a target for each address, ordered by name as the addresses are.
func targetsAt(addrs ...netip.Addr) (targets []stackit.Target) {
	for i, addr := range addrs {
		targets = append(targets, stackit.Target{Name: fmt.Sprint("target-", i), IP: addr})
	}
	return targets
}

func (t *scope) freeTargets(n int) []stackit.Target {
	return targetsAt(t.freeAddresses(t.sharedNetwork(), n)...)
}

func (t *scope) setTargets(pool stackit.PoolRef, port uint16, targets ...stackit.Target) mutation {
	return func() (stackit.Change, error) {
		return t.client.SetTargets(t.ctx, pool, stackit.TargetSet{Port: port, Targets: targets})
	}
}

// hasTargets returns a condition that is true when the pool has exactly these
// targets, which must be sorted by name.
func (t *scope) hasTargets(pool stackit.PoolRef, targets ...stackit.Target) func() bool {
	return func() bool { return slices.Equal(targets, must(t.client.GetTargets(t.ctx, pool)).Targets) }
}

// resetPool sets a pool's targets, whatever the last case left in it.
func (t *scope) resetPool(pool stackit.PoolRef, targets ...stackit.Target) {
	t.retry(func() error { return errOf(t.setTargets(pool, poolPort, targets...)()) })
	t.eventually("the pool is filled", t.hasTargets(pool, targets...))
}

func targetsSet(t *scope) {
	b := t.sharedBalancer()
	// An earlier case may have changed the health check that the balancer was created with.
	healthCheck := t.poolOf(t.readBalancer(b.Name), poolName).HealthCheck
	free := t.freeTargets(3)
	t.resetPool(b.pool, free[0])

	dotted := stackit.Target{Name: "a.machine.example", IP: free[2].IP}
	stored := stackit.Target{Name: stackit.TargetName(dotted.Name), IP: dotted.IP}
	t.converges(stackit.Updated, t.setTargets(b.pool, 0, free[1], free[2], dotted), t.hasTargets(b.pool, stored, free[1]))
	t.unchanged(t.setTargets(b.pool, poolPort, dotted, free[1]))
	t.converges(stackit.Updated, t.setTargets(b.pool, 8443, dotted, free[1]), func() bool {
		return must(t.client.GetTargets(t.ctx, b.pool)).Port == 8443
	})
	assert.Equal(t, healthCheck, t.poolOf(t.readBalancer(b.Name), poolName).HealthCheck)
}

func targetsAddRemove(t *scope) {
	pool := t.sharedBalancer().pool
	free := t.freeTargets(3)
	t.resetPool(pool, free[0])
	t.converges(stackit.Updated, func() (stackit.Change, error) {
		return t.client.AddTargets(t.ctx, pool, free[1:])
	}, t.hasTargets(pool, free...))
	t.converges(stackit.Updated, func() (stackit.Change, error) {
		return t.client.RemoveTargets(t.ctx, pool, []netip.Addr{free[1].IP})
	}, t.hasTargets(pool, free[0], free[2]))
}

func targetsConcurrent(t *scope) {
	pool := t.sharedBalancer().pool
	free := t.freeTargets(7)
	t.resetPool(pool, free[0])
	pending := free[1:]
	t.retry(func() error {
		errs := make([]error, len(pending))
		var wg sync.WaitGroup
		for i := range pending {
			wg.Go(func() { errs[i] = errOf(t.client.AddTargets(t.ctx, pool, pending[i:i+1])) })
		}
		wg.Wait()
		// Retry only the adds that failed. Repeating the others would hide a lost
		// update.
		var refused []stackit.Target
		for i, err := range errs {
			if err != nil {
				refused = append(refused, pending[i])
			}
		}
		pending = refused
		return errors.Join(errs...)
	})
	assert.Equal(t, free, must(t.client.GetTargets(t.ctx, pool)).Targets)
}

func targetsNeverEmpty(t *scope) {
	pool := t.sharedBalancer().pool
	free := t.freeTargets(2)
	t.resetPool(pool, free...)
	t.writesNothing(func() {
		t.fails(errOf(t.setTargets(pool, 0)()), stackit.ErrEmptyTargetSet, stackit.ErrInvalid)
		t.fails(errOf(t.client.RemoveTargets(t.ctx, pool, []netip.Addr{free[0].IP, free[1].IP})), stackit.ErrEmptyTargetSet)
	})
	assert.Equal(t, free, must(t.client.GetTargets(t.ctx, pool)).Targets)
}

func targetsAudit(t *scope) {
	t.readyBalancer() // Wait for it first, so as not to hold the shared server meanwhile.
	server := t.sharedServer()
	pool := t.sharedBalancer().pool
	require.NotEmpty(t, server.NICs)
	targets := targetsAt(server.NICs[0].IPv4, t.freeTargets(1)[0].IP)
	t.resetPool(pool, targets...)
	t.writesNothing(func() {
		assert.Equal(t, targets[1:], must(t.client.AuditTargets(t.ctx, pool, server.spec.Identity)))
	})
}

func targetsAbsent(t *scope) {
	one := t.freeTargets(1)
	for pool, sentinel := range map[stackit.PoolRef]error{
		{LoadBalancer: t.named("absent"), Pool: poolName}:      stackit.ErrLoadBalancerNotFound,
		{LoadBalancer: t.readyBalancer().Name, Pool: "absent"}: stackit.ErrTargetPoolNotFound,
	} {
		t.writesNothing(func() {
			t.fails(errOf(t.client.GetTargets(t.ctx, pool)), sentinel)
			t.fails(errOf(t.setTargets(pool, 0, one...)()), sentinel)
			t.fails(errOf(t.client.AddTargets(t.ctx, pool, one)), sentinel)
			t.fails(errOf(t.client.RemoveTargets(t.ctx, pool, []netip.Addr{one[0].IP})), sentinel)
			t.fails(errOf(t.client.AuditTargets(t.ctx, pool, stackit.Labels{runLabel: t.id})), sentinel)
		})
	}
}
