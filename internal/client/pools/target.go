package pools

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
)

// Placeholder names the target that fills a pool that would be empty.
const Placeholder = "capi-bootstrap-placeholder"

// A Target is an address that a pool sends traffic to.
type Target struct {
	// Name is as the API stores it: see [TargetName].
	Name string
	// IP is unique within a pool.
	IP netip.Addr
}

var targetNameRule = check.NewNameRule(`^[A-Za-z0-9]+(?:-+[A-Za-z0-9]+)*$`, 63, "letters and digits, joined by hyphens")

// TargetName returns a name that the API accepts. Existing clusters hold its results,
// so they must not change; stackit.TargetName states the rule.
func TargetName(name string) string {
	if targetNameRule.Accepts(name) {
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

// Normalize returns the targets as a pool stores them: with valid names, one for each
// address, and sorted.
func Normalize(targets []Target) []Target {
	byIP := make(map[netip.Addr]Target, len(targets))
	for _, t := range targets {
		t.Name = TargetName(t.Name)
		other, taken := byIP[t.IP]
		if !taken || winsAddress(t.Name, other.Name) {
			byIP[t.IP] = t
		}
	}
	return slices.SortedFunc(maps.Values(byIP), compareTargets)
}

// winsAddress reports whether a target replaces another that has the same address. The first by name wins.
// The placeholder never does, or removing the placeholder would take a real server out of the pool.
func winsAddress(name, other string) bool {
	return name != Placeholder && (name < other || other == Placeholder)
}

func compareTargets(a, b Target) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.IP.Compare(b.IP)) }

// ReadTargets converts a pool's targets, and sorts them by name.
func ReadTargets(read []nlb.Target) []Target {
	targets := make([]Target, len(read))
	for i, w := range read {
		targets[i] = Target{w.GetDisplayName(), netaddr.ParseAddr(w.GetIp())}
	}
	slices.SortFunc(targets, compareTargets)
	return targets
}

// ApplyTo returns base with the target's name and address.
func (t Target) ApplyTo(base nlb.Target) nlb.Target {
	base.SetDisplayName(t.Name)
	base.SetIp(t.IP.String())
	return base
}
