package transport

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
)

var errStrayPath = errors.New("an earlier reply gave an ID that cannot be a part of a URL")

// refuseStrayPaths keeps a request at the resource that it is meant for. A caller's IDs are checked
// earlier, but those in replies go into paths too, and escaping leaves "" and ".." as they are.
func refuseStrayPaths(next handler) handler {
	return func(ctx context.Context, state *retryState, req Request) (reply, error) {
		if hasStrayPath(req.URL) {
			return reply{}, &Error{Kinds: []error{sentinel.ErrUnavailable}, Cause: errStrayPath}
		}
		return next(ctx, state, req)
	}
}

// hasStrayPath reports whether a server or a gateway could take a segment below the API's root for
// a step up, or for more or fewer segments than one.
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
