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
	// failures are set if there is no value, unless the run was stopped.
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
			own.runToEnd(func(own *scope) { b.value = build(own) })
			b.failures = own.failures
		})
	}
	f.mu.Unlock()

	<-b.done
	if len(b.failures) > 0 {
		t.fatalf("the fixture %q failed: %s", name, strings.Join(b.failures, "\n"))
	}
	if t.ctx.Err() != nil {
		t.FailNow() // The build may have been cut short.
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
	return sharedFixture(t, "network", func(t *scope) *stackit.Network {
		spec := networks.spec(t, t.fields("shared"))
		return networks.await(t, ensureEssential(t, stackit.KindNetwork, t.client.EnsureNetwork, spec))
	})
}

// A machine is an active server with the spec that made it.
type machine struct {
	*stackit.Server
	spec stackit.ServerSpec
}

// createSharedServer returns the shared server as its create did.
func (t *scope) createSharedServer() machine {
	return sharedFixture(t, "server", func(t *scope) machine {
		spec := t.serverSpec("shared")
		spec.UserData = []byte(userData)
		spec.ConfigDrive = true
		spec.Metadata = map[string]any{"purpose": "conformance"}
		spec.ProvisionAgent = new(false)
		return machine{ensureEssential(t, stackit.KindServer, t.client.EnsureServer, spec), spec}
	})
}

// sharedServer gives the case exclusive use of an active server, whose one NIC
// is in the shared network. The case must leave nothing of its own attached to
// it.
func (t *scope) sharedServer() machine {
	created := t.createSharedServer()
	m := sharedFixture(t, "active-server", func(t *scope) machine {
		server, err := t.client.WaitServerActive(t.ctx, created.ID)
		t.stopIfRefused(stackit.KindServer, err)
		return machine{must(server, err), created.spec}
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

// createSharedBalancer returns the spec of the shared balancer, once its create
// has been accepted.
func (t *scope) createSharedBalancer() stackit.LoadBalancerSpec {
	return sharedFixture(t, "balancer", func(t *scope) stackit.LoadBalancerSpec {
		listBeforeFirstBalancer(t)
		spec := t.balancerSpec("shared", t.sharedNetwork().ID)
		ensureEssential(t, stackit.KindLoadBalancer, t.client.EnsureLoadBalancer, spec)
		return spec
	})
}

// readyBalancer returns the shared balancer, in the shared network, for reading
// what does not change.
func (t *scope) readyBalancer() balancer {
	spec := t.createSharedBalancer()
	return sharedFixture(t, "ready-balancer", func(t *scope) balancer {
		return balancer{
			LoadBalancer: must(t.client.WaitLoadBalancerReady(t.ctx, spec.Name)),
			spec:         spec,
			pool:         stackit.PoolRef{LoadBalancer: spec.Name, Pool: poolName},
		}
	})
}

// sharedBalancer returns the shared balancer, and gives the case exclusive use
// of it.
func (t *scope) sharedBalancer() balancer {
	b := t.readyBalancer()
	t.acquire(t.budget.sharedBalancer, 1)
	return b
}
