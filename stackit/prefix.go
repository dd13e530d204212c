package stackit

import (
	"net/netip"
	"slices"
	"strings"
)

// ParsePrefixes reads addresses and CIDRs as the API writes them, and as a
// providerSpec does. An address is the prefix that holds only it. The result is
// masked, sorted and without repeats; [ErrInvalid] names each bad entry.
//
// The result is nil only for nil. An empty list gives an empty one, which as
// [LoadBalancerSpec.SourceRanges] clears a balancer's ranges where nil keeps them.
func ParsePrefixes(texts []string) ([]netip.Prefix, error) {
	var input check
	for i, text := range texts {
		if prefix, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
			input.prefix(item("entry", i), prefix)
		} else if !parsePrefix(text).IsValid() {
			input.add(item("entry", i), "%s is neither an address nor a CIDR", quote(text))
		}
	}
	if err := input.err(); err != nil {
		return nil, newError("ParsePrefixes", "", err)
	}
	if texts != nil && len(texts) == 0 {
		return []netip.Prefix{}, nil
	}
	return parsePrefixes(texts), nil
}

// parsePrefix reads a CIDR, or an address as the prefix that holds only it. The
// result is masked, and invalid if the text is neither.
func parsePrefix(text string) netip.Prefix {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "/") {
		prefix, _ := netip.ParsePrefix(text)
		return prefix.Masked()
	}
	addr := parseAddr(text)
	return netip.PrefixFrom(addr, addr.BitLen())
}

// parseAddr returns the zero Addr for what it cannot read.
func parseAddr(text string) netip.Addr {
	addr, _ := netip.ParseAddr(strings.TrimSpace(text))
	return addr.Unmap()
}

// parsePrefixes returns the readable ones as a set.
func parsePrefixes(texts []string) []netip.Prefix {
	if len(texts) == 0 {
		return nil
	}
	prefixes := make([]netip.Prefix, 0, len(texts))
	for _, text := range texts {
		if prefix := parsePrefix(text); prefix.IsValid() {
			prefixes = append(prefixes, prefix)
		}
	}
	return sortPrefixes(prefixes)
}

// sortPrefixes sorts in place and drops repeats, so that sets compare as slices.
func sortPrefixes(prefixes []netip.Prefix) []netip.Prefix {
	slices.SortFunc(prefixes, netip.Prefix.Compare)
	return slices.Compact(prefixes)
}

// samePrefixes reports whether texts spell exactly the set want.
func samePrefixes(texts []string, want []netip.Prefix) bool {
	unreadable := slices.ContainsFunc(texts, func(text string) bool { return !parsePrefix(text).IsValid() })
	return !unreadable && slices.Equal(parsePrefixes(texts), want)
}

// formatPrefixes never returns nil, since an empty list clears a field.
func formatPrefixes(prefixes []netip.Prefix) []string {
	texts := make([]string, len(prefixes))
	for i, prefix := range prefixes {
		texts[i] = prefix.String()
	}
	return texts
}

// missing returns the members of want that have lacks.
func missing[T comparable](have, want []T) (absent []T) {
	for _, w := range want {
		if !slices.Contains(have, w) {
			absent = append(absent, w)
		}
	}
	return absent
}
