package sim

import (
	"net/netip"
	"slices"
)

// addrPool allocates the addresses of a prefix, lowest free one first, so a
// released address is soon reused.
type addrPool struct {
	prefix netip.Prefix
	taken  map[netip.Addr]bool
	// next is the lowest address that take has not yet considered.
	next netip.Addr
	// returned holds, in order, the addresses below next that were released.
	returned []netip.Addr
}

func newAddrPool(prefix netip.Prefix) *addrPool {
	return &addrPool{prefix: prefix, taken: map[netip.Addr]bool{}, next: prefix.Addr().Next()}
}

// usable reports whether a is in the prefix and is neither its first address
// nor the IPv4 broadcast address.
func (p *addrPool) usable(a netip.Addr) bool {
	return p.prefix.Contains(a) && a != p.prefix.Addr() && (a.Is6() || p.prefix.Contains(a.Next()))
}

// claim marks a as taken. It returns false if a was taken already.
func (p *addrPool) claim(a netip.Addr) bool {
	if p.taken[a] {
		return false
	}
	p.taken[a] = true
	return true
}

func (p *addrPool) take() (netip.Addr, bool) {
	for len(p.returned) > 0 {
		a := p.returned[0]
		p.returned = p.returned[1:]
		if p.claim(a) {
			return a, true
		}
	}
	for p.usable(p.next) {
		a := p.next
		p.next = a.Next()
		if p.claim(a) {
			return a, true
		}
	}
	return netip.Addr{}, false
}

// takeLast allocates from the top of the prefix, which leaves the results of take unchanged.
func (p *addrPool) takeLast() (netip.Addr, bool) {
	for a := lastAddr(p.prefix).Prev(); p.usable(a); a = a.Prev() {
		if p.claim(a) {
			return a, true
		}
	}
	return netip.Addr{}, false
}

func (p *addrPool) release(a netip.Addr) {
	if !p.taken[a] {
		return
	}
	delete(p.taken, a)
	i, found := slices.BinarySearchFunc(p.returned, a, netip.Addr.Compare)
	if !found && a.Less(p.next) {
		p.returned = slices.Insert(p.returned, i, a)
	}
}
