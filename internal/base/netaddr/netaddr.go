// Package netaddr converts between the API's spelling of addresses and prefixes
// and package netip's types.
package netaddr

import (
	"net/netip"
	"slices"
	"strings"
)

// ParseAddr returns the zero Addr for text that is not an address.
func ParseAddr(text string) netip.Addr {
	addr, _ := netip.ParseAddr(strings.TrimSpace(text))
	return addr.Unmap()
}

// ParsePrefix parses a CIDR, or an address as the prefix that holds only it. The
// result is masked, and is invalid if the text is neither.
func ParsePrefix(text string) netip.Prefix {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "/") {
		prefix, _ := netip.ParsePrefix(text)
		return prefix.Masked()
	}
	addr := ParseAddr(text)
	return netip.PrefixFrom(addr, addr.BitLen())
}

// ParseSet returns the valid prefixes among texts as a [Set], or nil for no texts.
func ParseSet(texts []string) []netip.Prefix {
	if len(texts) == 0 {
		return nil
	}
	prefixes := make([]netip.Prefix, 0, len(texts))
	for _, text := range texts {
		prefix := ParsePrefix(text)
		if prefix.IsValid() {
			prefixes = append(prefixes, prefix)
		}
	}
	return Set(prefixes)
}

// Set sorts prefixes in place and drops repeats, so that sets compare as slices.
func Set(prefixes []netip.Prefix) []netip.Prefix {
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	return slices.Compact(prefixes)
}

// IsSet reports whether texts are all valid, and are exactly the [Set] want.
func IsSet(texts []string, want []netip.Prefix) bool {
	invalid := slices.ContainsFunc(texts, func(text string) bool { return !ParsePrefix(text).IsValid() })
	return !invalid && slices.Equal(ParseSet(texts), want)
}

// Format returns the prefixes as text. The result is never nil, because an empty
// list clears a field where an absent one keeps it.
func Format(prefixes []netip.Prefix) []string {
	texts := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		texts[i] = prefix.String()
	}
	return texts
}

// Last returns the highest address of a prefix.
func Last(prefix netip.Prefix) netip.Addr {
	bytes := prefix.Addr().AsSlice()
	for bit := prefix.Bits(); bit < len(bytes)*8; bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	last, _ := netip.AddrFromSlice(bytes)
	return last
}
