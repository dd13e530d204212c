package e2e

import (
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// canUseTLS is whether a subprocess can be made to trust a certificate. On macOS, Go ignores SSL_CERT_FILE.
const canUseTLS = runtime.GOOS != "darwin"

// A gateway serves a cloud on loopback as STACKIT does, over TLS and HTTP/2.
type gateway struct {
	// env leads a controller to the gateway, and keeps it from every other host.
	env []string
	*listener
}

func newGateway(t *testing.T, cloud http.Handler) gateway {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if canUseTLS {
			assert.Equal(t, "HTTP/2.0", req.Proto, req.URL)
			assert.NotNil(t, req.TLS, req.URL)
		}
		cloud.ServeHTTP(w, req)
	}))
	g := gateway{listener: &listener{Listener: server.Listener}}
	server.Listener = g.listener
	if canUseTLS {
		server.EnableHTTP2 = true
		server.StartTLS()
		g.env = append(g.env, "SSL_CERT_FILE="+writeCertificate(t, server))
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)

	trap := newTrap(t)
	g.env = append(g.env,
		"STACKIT_IAAS_ENDPOINT="+server.URL, "STACKIT_LOADBALANCER_ENDPOINT="+server.URL, "STACKIT_TOKEN_BASEURL="+server.URL+"/token",
		"HTTP_PROXY="+trap, "HTTPS_PROXY="+trap)
	return g
}

func writeCertificate(t *testing.T, server *httptest.Server) (path string) {
	path = filepath.Join(t.TempDir(), "gateway.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	require.NoError(t, os.WriteFile(path, certificate, 0o600))
	return path
}

// newTrap starts a proxy that passes nothing on and fails the test. Go uses a proxy for every
// host but loopback.
func newTrap(t *testing.T) (url string) {
	trap := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		t.Errorf("the controller has tried to reach %s, which is not on loopback", req.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(trap.Close)
	return trap.URL
}

// A listener keeps the connections that it has accepted.
type listener struct {
	net.Listener

	mu          sync.Mutex
	connections []*connection
}

func (l *listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &connection{Conn: accepted}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.connections = append(l.connections, c)
	return c, nil
}

// silence makes the open connections swallow everything, and returns them. Later ones work.
func (l *listener) silence() (silenced []*connection) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.connections {
		if !c.hasEnded.Load() {
			c.isSilent.Store(true)
			silenced = append(silenced, c)
		}
	}
	return silenced
}

// A connection can go silent beneath TLS, as when a NAT gateway forgets it: it stays open,
// and nothing arrives at either end, not even a ping.
type connection struct {
	net.Conn
	isSilent, hasEnded atomic.Bool
	// These count the bytes that were swallowed.
	lostFromClient, lostFromServer atomic.Int64
}

func (c *connection) Read(p []byte) (int, error) {
	for {
		n, err := c.Conn.Read(p)
		if err != nil {
			c.hasEnded.Store(true)
		}
		if err != nil || !c.isSilent.Load() {
			return n, err
		}
		c.lostFromClient.Add(int64(n))
	}
}

func (c *connection) Write(p []byte) (int, error) {
	if c.isSilent.Load() {
		c.lostFromServer.Add(int64(len(p)))
		return len(p), nil
	}
	return c.Conn.Write(p)
}
