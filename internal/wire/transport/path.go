package transport

import (
	"net/url"
	"strings"
)

// hasStrayPath reports whether a server or a gateway could take a segment below the API's root for
// a step up, or for more or fewer segments than one. A caller's IDs are checked earlier, but those
// in replies go into paths too, and escaping leaves "" and ".." as they are.
func hasStrayPath(rawURL string) bool {
	_, path, found := strings.Cut(rawURL, "/v2/")
	if !found {
		return false
	}
	path, _, _ = strings.Cut(path, "?")
	for escaped := range strings.SplitSeq(path, "/") {
		segment, err := url.PathUnescape(escaped)
		if err != nil || segment == "" || segment == "." || segment == ".." || strings.ContainsAny(segment, `/\;`) {
			return true
		}
	}
	return false
}
