// Package loopback keeps the project's tests off the network. Importing it makes net/http's default
// transport, and so the client's, refuse every address but loopback. A test that forgets to set an
// endpoint then fails at once, and not at STACKIT.
package loopback

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// original is net/http's default transport as it was before this package changed it.
var original = http.DefaultTransport

func init() {
	guarded := original.(*http.Transport).Clone()
	// A proxy on loopback would pass requests on.
	guarded.Proxy = nil
	guarded.DialContext = dial
	http.DefaultTransport = guarded
}

// LiftFor removes the guard for a run on a real project, unless the endpoint, which may be empty,
// is a URL on loopback. Call it before the first client is made.
func LiftFor(endpoint string) {
	u, err := url.Parse(endpoint)
	if err != nil || !isLoopback(u.Host) {
		http.DefaultTransport = original
	}
}

// dial panics, because the client would retry an error, and a test might expect one.
func dial(ctx context.Context, network, address string) (net.Conn, error) {
	if !isLoopback(address) {
		panic(fmt.Sprintf("a test has tried to connect to %s, which is not on loopback", address))
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// isLoopback looks up no name, since that would be a request too.
func isLoopback(address string) bool {
	host, _, _ := net.SplitHostPort(address)
	addr, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && addr.IsLoopback()
}
