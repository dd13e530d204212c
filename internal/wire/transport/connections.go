package transport

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

// A connection can stay open and swallow everything, as when a NAT gateway forgets it.
const (
	// An HTTP/2 connection of the default pool that has received nothing for pingTimeout gets a ping, and
	// is closed if the answer takes as long again. That is sooner than [Pipeline.watch] can act, needs no
	// request to fail, and does not depend on the request's timeout.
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

// newPool returns a copy of base with the settings above. A base that the program has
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

// watch gets rid of silent connections in any transport that ends in net/http. The caller sends the
// request that it returns, and calls broke if that exchange does not complete.
//
// A silent connection looks like a slow request, and may carry creates, or the requests of other code.
// So it is not closed. The next request to that host is marked as the connection's last, and net/http
// then lets those under way finish, and connects again for the rest.
func (p *Pipeline) watch(req *http.Request) (_ *http.Request, broke func()) {
	var used atomic.Pointer[net.Conn]
	trace := &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		used.Store(&got.Conn)
		// net/http takes another connection by itself, but only for a request without a body.
		if got.IdleTime >= idleTimeout && req.ContentLength == 0 && !isHTTP2(got.Conn) {
			_ = got.Conn.Close()
		}
	}}
	watched := req.WithContext(httptrace.WithClientTrace(req.Context(), trace))
	watched.Close = p.gate.suspectHosts.Remove(req.URL.Host)
	return watched, func() {
		p.gate.suspectHosts.Add(req.URL.Host, struct{}{})
		conn := used.Load()
		if conn != nil && isHTTP2(*conn) {
			go closeIfStuck(*conn, p.options.RequestTimeout)
		}
	}
}

func isHTTP2(conn net.Conn) bool {
	secure, ok := conn.(*tls.Conn)
	return ok && secure.ConnectionState().NegotiatedProtocol == "h2"
}

// closeIfStuck is for a connection whose send buffer is full, so that it cannot take a last request.
// An empty write sends nothing, and waits only for the write before it.
func closeIfStuck(conn net.Conn, timeout time.Duration) {
	timer := time.AfterFunc(timeout, func() { _ = conn.Close() })
	defer timer.Stop()
	_, _ = conn.Write(nil)
}
