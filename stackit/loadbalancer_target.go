package stackit

import (
	"net/netip"

	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/client/pools"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// A PoolRef names a target pool of a load balancer.
type PoolRef struct {
	// LoadBalancer is the balancer's name.
	LoadBalancer string
	// Pool is the pool's name.
	Pool string
}

func (p PoolRef) describe() string {
	return "pool " + check.QuoteIfNeeded(p.LoadBalancer+"/"+p.Pool)
}

func (p PoolRef) check(in *check.Input, field string) {
	in.Name(field+".LoadBalancer", p.LoadBalancer, balancerName)
	in.Name(field+".Pool", p.Pool, balancerName)
}

// A Target is an address that a pool sends traffic to. Of two targets with one IP, the
// first by name is kept, and never the placeholder.
type Target struct {
	// Name may be any text, such as a machine's name. It is stored as [TargetName] returns it.
	Name string
	// IP is the address of a server in the balancer's network.
	IP netip.Addr
}

// A TargetSet is the targets of a pool, and the port that they serve.
type TargetSet struct {
	// Port may be zero in [Client.SetTargets], to keep the pool's port.
	Port uint16
	// Targets may be in any order.
	Targets []Target
}

// TargetName returns the name that a target is stored under. A name that the API accepts
// is kept. Any other has its invalid characters turned into hyphens, is cut to 55, loses
// its outer hyphens, and gains a hyphen and 7 hex digits of its SHA-256, so that different
// names stay different.
func TargetName(name string) string { return pools.TargetName(name) }

// maxTargets is the most that the API is known to accept. Its specification says 250, so
// the API may refuse fewer.
const maxTargets = 1000

// checkTargets returns a caller's targets as a pool stores them.
func checkTargets(in *check.Input, field string, targets []Target) []pools.Target {
	checked := make([]pools.Target, len(targets))
	for i, t := range targets {
		checked[i] = pools.Target{Name: t.Name, IP: in.Addr(check.Item(field, i)+".IP", t.IP)}
	}
	checked = pools.Normalize(checked)
	if len(checked) > maxTargets {
		in.Fail(field, "a pool can have at most %d", maxTargets)
	}
	return checked
}

func publicTargets(stored []pools.Target) []Target {
	targets := make([]Target, len(stored))
	for i, t := range stored {
		targets[i] = Target(t)
	}
	return targets
}

func newTargets(read []nlb.Target) []Target { return publicTargets(pools.ReadTargets(read)) }
