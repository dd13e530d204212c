package transport

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"sync/atomic"
)

var errStreamEnded = errors.New("the server ended the request without a reply")

// isRepeatable reports whether HTTP promises that a second such request changes nothing more.
func isRepeatable(method string) bool { return method != http.MethodPost && method != http.MethodPatch }

// withoutResend returns the context for one exchange, which must be followed by a call of stop.
//
// After some HTTP/2 resets, net/http sends any request that has no body again, though the server may
// have carried it out. For an action such as a reboot, the context ends before net/http can do so.
func withoutResend(ctx context.Context, req Request) (_ context.Context, stop func()) {
	if isRepeatable(req.Method) || len(req.Body) > 0 {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	var usesHTTP2, wasSent atomic.Bool
	trace := &httptrace.ClientTrace{
		GotConn: func(got httptrace.GotConnInfo) {
			if wasSent.Load() {
				cancel(errStreamEnded)
			}
			usesHTTP2.Store(isHTTP2(got.Conn))
		},
		// Over HTTP/1.1, net/http repeats such a request only if none of it has left its buffer.
		WroteHeaders: func() { wasSent.Store(usesHTTP2.Load()) },
	}
	return httptrace.WithClientTrace(ctx, trace), func() { cancel(nil) }
}
