package transport

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// A network connects net/http's client to a TLS server for example.com. It is in memory, so that
// it runs in virtual time. It is the server's net.Listener.
type network struct {
	t           *testing.T
	certificate tls.Certificate
	incoming    chan net.Conn
	closed      chan struct{}
	closeOnce   sync.Once
	// dropNext closes the next connection before its handshake.
	dropNext atomic.Bool
	// silences counts the calls of silence. A connection is silent once it has changed.
	silences atomic.Int64
}

func newNetwork(t *testing.T) *network {
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	template := &x509.Certificate{DNSNames: []string{"example.com"}, NotAfter: time.Now().Add(24 * time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)

	n := &network{
		t:           t,
		certificate: tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private, Leaf: leaf},
		incoming:    make(chan net.Conn),
		closed:      make(chan struct{}),
	}
	t.Cleanup(func() { _ = n.Close() })
	return n
}

func (n *network) Accept() (net.Conn, error) {
	select {
	case conn := <-n.incoming:
		return conn, nil
	case <-n.closed:
		return nil, net.ErrClosed
	}
}

func (n *network) Close() error {
	n.closeOnce.Do(func() { close(n.closed) })
	return nil
}

func (n *network) Addr() net.Addr { return &net.TCPAddr{} }

// silence makes the present connections swallow all that is sent on them.
func (n *network) silence() { n.silences.Add(1) }

// pipeline returns one with the default pool and timeouts.
func (n *network) pipeline() *Pipeline { return n.pipelineVia(newPool) }

// pipelineVia returns one whose transport is made from a copy of net/http's default.
func (n *network) pipelineVia(transportOf func(base http.RoundTripper) http.RoundTripper) *Pipeline {
	roots := x509.NewCertPool()
	roots.AddCert(n.certificate.Leaf)
	base := http.DefaultTransport.(*http.Transport).Clone()
	base.DialContext = n.dial
	base.TLSClientConfig = &tls.Config{RootCAs: roots}
	// A large pool that keeps its idle connections is the worst case.
	base.MaxIdleConnsPerHost = 100
	base.IdleConnTimeout = 0
	p, _ := scripted(nil, func(o *Options) { o.Transport = transportOf(base) })
	return p
}

// wrapped hides a transport as a tracing library does.
func wrapped(base http.RoundTripper) http.RoundTripper {
	return &script{answer: func(_ int64, req *http.Request) (*http.Response, error) {
		return base.RoundTrip(req.Clone(req.Context()))
	}}
}

func (n *network) dial(context.Context, string, string) (net.Conn, error) {
	client, nearClient := net.Pipe()
	if n.dropNext.Swap(false) {
		return client, nearClient.Close()
	}
	server, nearServer := net.Pipe()
	n.relay(nearClient, nearServer)
	n.relay(nearServer, nearClient)
	n.incoming <- server
	return client, nil
}

// relay copies through a buffer, as a socket does: both ends of a connection may write at once.
func (n *network) relay(from, to net.Conn) {
	silences := n.silences.Load()
	packets := make(chan []byte, 1000)
	n.t.Cleanup(func() { _ = from.Close() })
	go func() {
		defer close(packets)
		for {
			packet := make([]byte, 4096)
			size, err := from.Read(packet)
			if err != nil {
				return
			}
			if n.silences.Load() == silences {
				packets <- packet[:size]
			}
		}
	}()
	go func() {
		for packet := range packets {
			_, _ = to.Write(packet)
		}
		_ = to.Close()
	}()
}

func (n *network) listenTLS(protocol string) net.Listener {
	return tls.NewListener(n, &tls.Config{Certificates: []tls.Certificate{n.certificate}, NextProtos: []string{protocol}})
}

// serveHTTP starts net/http's server, for "HTTP/2.0" or "HTTP/1.1".
func (n *network) serveHTTP(protocol string, handler http.HandlerFunc) {
	listener := n.listenTLS(map[string]string{"HTTP/2.0": "h2", "HTTP/1.1": "http/1.1"}[protocol])
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	n.t.Cleanup(func() { _ = server.Close() })
}

// serveFrames starts an HTTP/2 server that answers each whole request with one frame, which
// net/http's would not send. It counts the requests, from 1.
func (n *network) serveFrames(answer func(request int64, stream uint32) frame) *atomic.Int64 {
	requests := new(atomic.Int64)
	listener := n.listenTLS("h2")
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go exchangeFrames(conn, func(stream uint32) frame { return answer(requests.Add(1), stream) })
		}
	}()
	return requests
}

func exchangeFrames(conn net.Conn, answer func(stream uint32) frame) {
	const prefaceSize = 24
	_, _ = io.CopyN(io.Discard, conn, prefaceSize)
	frame{kind: settingsFrame}.writeTo(conn)
	for {
		received, err := readFrame(conn)
		if err != nil {
			return
		}
		switch {
		case received.kind == settingsFrame && received.flags == 0:
			frame{kind: settingsFrame, flags: ackFlag}.writeTo(conn)
		case (received.kind == dataFrame || received.kind == headersFrame) && received.flags&endStreamFlag != 0:
			reply := answer(received.stream)
			reply.writeTo(conn)
			if reply.thenClose {
				_ = conn.Close()
			}
		}
	}
}

// These are from RFC 9113.
const (
	dataFrame     = 0
	headersFrame  = 1
	resetFrame    = 3
	settingsFrame = 4
	goAwayFrame   = 7

	ackFlag        = 1
	endStreamFlag  = 1
	endHeadersFlag = 4

	noError       = 0
	protocolError = 1
	internalError = 2
	refusedStream = 7
)

type frame struct {
	kind, flags byte
	stream      uint32
	payload     []byte
	// thenClose makes the server close the connection after the frame.
	thenClose bool
}

func noContent(stream uint32) frame {
	const status204 = 0x89 // in HPACK's static table
	return frame{kind: headersFrame, flags: endStreamFlag | endHeadersFlag, stream: stream, payload: []byte{status204}}
}

func resetStream(stream, code uint32) frame {
	return frame{kind: resetFrame, stream: stream, payload: binary.BigEndian.AppendUint32(nil, code)}
}

func goAway(lastProcessed uint32) frame { return goAwayWith(lastProcessed, noError, "") }

func goAwayWith(lastProcessed, code uint32, debugText string) frame {
	payload := binary.BigEndian.AppendUint32(nil, lastProcessed)
	payload = binary.BigEndian.AppendUint32(payload, code)
	return frame{kind: goAwayFrame, payload: append(payload, debugText...)}
}

func (f frame) writeTo(w io.Writer) {
	header := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(f.payload)), f.kind, f.flags}, f.stream)
	_, _ = w.Write(append(header, f.payload...))
}

// readFrame leaves out the payload.
func readFrame(r io.Reader) (frame, error) {
	var header [9]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	size := binary.BigEndian.Uint32(header[:4]) >> 8
	_, err := io.CopyN(io.Discard, r, int64(size))
	return frame{kind: header[3], flags: header[4], stream: binary.BigEndian.Uint32(header[5:])}, err
}
