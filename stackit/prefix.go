package stackit

import (
	"net/netip"
	"strings"

	"github.com/stackit-machinery/machinery/internal/base/netaddr"
	"github.com/stackit-machinery/machinery/internal/client/check"
)

// ParsePrefixes parses addresses and CIDRs as the API writes them, and as a
// providerSpec does. An address is the prefix that holds only it. The result is
// masked, sorted and without repeats; [ErrInvalid] names each bad entry.
//
// The result is nil only for nil. An empty list returns an empty one, which as
// [LoadBalancerSpec.SourceRanges] clears a balancer's ranges where nil keeps them.
func ParsePrefixes(texts []string) ([]netip.Prefix, error) {
	var in check.Input
	for i, text := range texts {
		prefix, err := netip.ParsePrefix(strings.TrimSpace(text))
		if err == nil {
			in.Prefix(check.Item("entry", i), prefix)
		} else if !netaddr.ParsePrefix(text).IsValid() {
			in.Fail(check.Item("entry", i), "%s is neither an address nor a CIDR", check.Quote(text))
		}
	}
	if err := in.Err(); err != nil {
		return nil, newError("ParsePrefixes", "", err)
	}
	if texts != nil && len(texts) == 0 {
		return []netip.Prefix{}, nil
	}
	return netaddr.ParseSet(texts), nil
}
