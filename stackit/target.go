package stackit

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/netip"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/nlb"
)

// A PoolRef names a target pool of a load balancer.
type PoolRef struct{ LoadBalancer, Pool string }

func (p PoolRef) resource() string { return ResourceKind("pool").named(p.LoadBalancer + "/" + p.Pool) }

func (k *check) poolRef(field string, p PoolRef) {
	k.name(field+".LoadBalancer", p.LoadBalancer, balancerName)
	k.name(field+".Pool", p.Pool, balancerName)
}

// A Target is an address that a pool sends traffic to. Its Name may be any text,
// such as a machine's name: it is written as [TargetName] spells it. Of two
// targets with one IP, the first by that name stays, and never the placeholder.
type Target struct {
	Name string
	IP   netip.Addr
}

// A TargetSet is the targets of a pool, and the port that they serve.
type TargetSet struct {
	// Port may be zero in a change, to keep the pool's port.
	Port    uint16
	Targets []Target
}

// TargetName returns the name that a target is stored under. A name that the API
// accepts is kept. Any other has its invalid characters turned into hyphens, is
// cut to 55, loses its outer hyphens, and gains a hyphen and 7 hex digits of its
// SHA-256, so that different names stay different.
func TargetName(name string) string {
	if targetNameRule.accepts(name) {
		return name
	}
	stem := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '-'
	}, name)
	stem = strings.Trim(stem[:min(len(stem), 55)], "-")
	digest := sha256.Sum256([]byte(name))
	return strings.TrimPrefix(stem+"-"+hex.EncodeToString(digest[:])[:7], "-")
}

// maxTargets is the most that the API is known to take. Its specification says
// 250, and it has the last word.
const maxTargets = 1000

// targets returns a caller's targets as they are stored: named validly, sorted,
// and one for each address.
func (k *check) targets(field string, targets []Target) []Target {
	checked := make([]Target, len(targets))
	for i, t := range targets {
		checked[i] = Target{TargetName(t.Name), k.addr(item(field, i)+".IP", t.IP)}
	}
	slices.SortFunc(checked, func(a, b Target) int { return compareClaims(a.Name, b.Name) })
	seen := make(map[netip.Addr]bool, len(checked))
	checked = slices.DeleteFunc(checked, func(t Target) bool {
		repeated := seen[t.IP]
		seen[t.IP] = true
		return repeated
	})
	slices.SortFunc(checked, compareTargets)
	if len(checked) > maxTargets {
		k.add(field, "a pool can have at most %d", maxTargets)
	}
	return checked
}

// compareClaims orders the names of two targets with one address: the first stays.
// The placeholder comes last, or whoever removes it would remove a real server.
func compareClaims(a, b string) int {
	switch {
	case a == b:
		return 0
	case a == PlaceholderTarget:
		return 1
	case b == PlaceholderTarget:
		return -1
	}
	return cmp.Compare(a, b)
}

func compareTargets(a, b Target) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.IP.Compare(b.IP)) }

func newTarget(w nlb.Target) Target { return Target{w.GetDisplayName(), parseAddr(w.GetIp())} }

func newTargets(read []nlb.Target) []Target {
	targets := make([]Target, len(read))
	for i, w := range read {
		targets[i] = newTarget(w)
	}
	slices.SortFunc(targets, compareTargets)
	return targets
}

// onto returns base with the target's name and address.
func (t Target) onto(base nlb.Target) nlb.Target {
	base.SetDisplayName(t.Name)
	base.SetIp(t.IP.String())
	return base
}
