package transport

import (
	"net/http"
	"sync"
	"time"
)

// A connection can stay open and swallow everything, as when a NAT gateway forgets it.
const (
	// An HTTP/2 connection that has received nothing for pingTimeout gets a ping, and is closed
	// if the answer takes as long again.
	pingTimeout = 15 * time.Second
	// idleTimeout does the same job for HTTP/1.1, which has no ping. Each idle connection that
	// has gone silent costs one request its whole timeout.
	idleTimeout = 30 * time.Second
)

// streamBufferBytes is how much of a reply HTTP/2 buffers while the reply waits for memory. The
// default is 4 MiB.
const streamBufferBytes = 1 << 20

// Default returns the connection pool of all clients that are given no transport.
var Default = sync.OnceValue(func() http.RoundTripper { return newPool(http.DefaultTransport) })

// newPool returns a copy of base that notices silent connections. A base that the program has
// replaced with a type of its own is returned as it is: it may be a mock or an egress policy.
func newPool(base http.RoundTripper) http.RoundTripper {
	standard, ok := base.(*http.Transport)
	if !ok {
		return base
	}
	pool := standard.Clone()
	// With net/http's two for each host, most concurrent requests would have to connect again.
	pool.MaxIdleConnsPerHost = pool.MaxIdleConns
	pool.IdleConnTimeout = idleTimeout
	if pool.HTTP2 == nil {
		pool.HTTP2 = &http.HTTP2Config{}
	}
	pool.HTTP2.SendPingTimeout = pingTimeout
	pool.HTTP2.PingTimeout = pingTimeout
	pool.HTTP2.MaxReceiveBufferPerStream = streamBufferBytes
	return pool
}
