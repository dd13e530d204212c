package sim

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"
)

// RoundTrip implements [http.RoundTripper].
func (c *Cloud) RoundTrip(req *http.Request) (*http.Response, error) {
	var body []byte
	if req.Body != nil {
		var err error
		body, err = io.ReadAll(req.Body)
		if err := errors.Join(err, req.Body.Close()); err != nil {
			return nil, fmt.Errorf("read request body: %w", err)
		}
	}
	rep, err := c.exchange(req, body)
	if err != nil {
		return nil, err
	}
	if rep.reset {
		return nil, &net.OpError{Op: "read", Net: "tcp", Err: syscall.ECONNRESET}
	}
	var content io.Reader = bytes.NewReader(rep.body)
	if rep.missing > 0 {
		content = io.MultiReader(content, brokenReader{})
	}
	return &http.Response{
		Status: strconv.Itoa(rep.status) + " " + http.StatusText(rep.status), StatusCode: rep.status,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: rep.header(), Body: io.NopCloser(content), ContentLength: int64(len(rep.body) + rep.missing),
		Request: req,
	}, nil
}

// brokenReader fails as net/http does when a body ends early.
type brokenReader struct{}

func (brokenReader) Read([]byte) (int, error) { return 0, io.ErrUnexpectedEOF }

// ServeHTTP implements [http.Handler].
func (c *Cloud) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		status := http.StatusBadRequest
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			status = http.StatusRequestEntityTooLarge
		}
		http.Error(w, "read request body: "+err.Error(), status)
		return
	}
	rep, err := c.exchange(req, body)
	if err != nil || rep.reset {
		// Returning without a reply would send an empty 200.
		breakConnection(w)
		return
	}
	maps.Copy(w.Header(), rep.header())
	w.WriteHeader(rep.status)
	// The server closes the connection after a body that is shorter than its
	// Content-Length. A failed write means that the client has gone.
	_, _ = w.Write(rep.body)
}

func breakConnection(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler) // resets an HTTP/2 stream
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // if this fails the client sees an EOF, which is also a broken connection
	}
	_ = conn.Close()
}

func (r reply) header() http.Header {
	h := http.Header{
		"X-Request-Id": {r.requestID},
		"X-Trace-Id":   {fmt.Sprintf("%032x", r.serial)},
	}
	if r.contentType != "" {
		h.Set("Content-Type", r.contentType)
		h.Set("Content-Length", strconv.Itoa(len(r.body)+r.missing))
	}
	if r.retryAfter > 0 {
		h.Set("Retry-After", strconv.FormatInt(int64((r.retryAfter+time.Second-1)/time.Second), 10))
	}
	return h
}
