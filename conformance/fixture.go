package conformance

import (
	"strings"
	"sync"

	"github.com/stackit-machinery/machinery/stackit"
)

// fixtures are built once, for the first case that asks.
type fixtures struct {
	mu       sync.Mutex
	byName   map[string]*fixtureResult
	building sync.WaitGroup
}

type fixtureResult struct {
	done  chan struct{}
	value any
	// failures are set if there is no value.
	failures []string
}

// fixture returns what build returns, and calls it once in a run. The name must
// be a valid label value.
func fixture[V any](t *scope, name string, build func(*scope) V) V {
	f := &t.fixtures
	f.mu.Lock()
	b := f.byName[name]
	if b == nil {
		b = &fixtureResult{done: make(chan struct{})}
		if f.byName == nil {
			f.byName = map[string]*fixtureResult{}
		}
		f.byName[name] = b
		f.building.Go(func() {
			defer close(b.done)
			own := t.newScope(name)
			own.runRecovering(func(own *scope) { b.value = build(own) })
			own.close()
			b.failures = own.failures
		})
	}
	f.mu.Unlock()

	<-b.done
	if len(b.failures) > 0 {
		t.fatalf("the fixture %q failed: %s", name, strings.Join(b.failures, "\n"))
	}
	return b.value.(V)
}

// sharedFixture is like fixture, for resources that stay until the run's final
// sweep. The budget has room set aside for them.
func sharedFixture[V any](t *scope, name string, build func(*scope) V) V {
	return fixture(t, name, func(t *scope) V {
		t.hasBudget = true
		defer func() { t.needsCleanup = false }()
		return build(t)
	})
}

// sharedNetwork returns a network with a route out, which cases use
// concurrently.
func (t *scope) sharedNetwork() *stackit.Network {
	return sharedFixture(t, "network", func(t *scope) *stackit.Network { return networks.ready(t, "shared") })
}

// A machine is an active server with the spec that made it.
type machine struct {
	*stackit.Server
	spec stackit.ServerSpec
}

// sharedServer gives the case exclusive use of an active server, whose one NIC
// is in the shared network. The case must leave nothing of its own attached to
// it.
func (t *scope) sharedServer() machine {
	m := sharedFixture(t, "server", func(t *scope) machine {
		spec := t.serverSpec("shared")
		spec.UserData, spec.ConfigDrive = []byte(userData), true
		spec.Metadata, spec.ProvisionAgent = map[string]any{"purpose": "conformance"}, new(false)
		created := ensure(t, t.client.EnsureServer, spec, stackit.Created)
		return machine{must(t.client.WaitServerActive(t.ctx, created.ID)), spec}
	})
	t.acquire(t.budget.sharedServer, 1)
	return m
}

// A balancer is a load balancer as it first became ready, with the spec that made it.
type balancer struct {
	*stackit.LoadBalancer
	spec stackit.LoadBalancerSpec
	// pool is for cases to write to. Its targets are whatever the last case left.
	pool stackit.PoolRef
}

// readyBalancer returns the shared balancer, in the shared network, for reading
// what does not change.
func (t *scope) readyBalancer() balancer {
	return sharedFixture(t, "balancer", func(t *scope) balancer {
		listBeforeFirstBalancer(t)
		spec := t.balancerSpec("shared", t.sharedNetwork().ID)
		ensure(t, t.client.EnsureLoadBalancer, spec, stackit.Created)
		return balancer{must(t.client.WaitLoadBalancerReady(t.ctx, spec.Name)), spec, stackit.PoolRef{LoadBalancer: spec.Name, Pool: poolName}}
	})
}

// sharedBalancer returns the shared balancer, and gives the case exclusive use
// of it.
func (t *scope) sharedBalancer() balancer {
	b := t.readyBalancer()
	t.acquire(t.budget.sharedBalancer, 1)
	return b
}
