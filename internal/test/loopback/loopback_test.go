package loopback

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOnlyLoopbackIsAllowed(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:80": true, "[::1]:80": true, "localhost:80": true,
		"api.invalid:443": false, "localhost.invalid:80": false, "192.0.2.1:80": false, ":80": false, "": false,
	} {
		assert.Equal(t, want, isLoopback(address), address)
	}
}

func TestTheDefaultTransportIsGuarded(t *testing.T) {
	guarded := http.DefaultTransport.(*http.Transport)
	// Without the guard, no such network could be dialled either.
	assert.Panics(t, func() { _, _ = guarded.DialContext(t.Context(), "none", "api.invalid:443") })
	assert.Nil(t, guarded.Proxy)

	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	conn, err := guarded.DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	assert.NoError(t, conn.Close())
}

func TestOnlyARunOutsideLoopbackLiftsTheGuard(t *testing.T) {
	guarded := http.DefaultTransport
	t.Cleanup(func() { http.DefaultTransport = guarded })
	LiftFor("http://127.0.0.1:8080")
	assert.Same(t, guarded, http.DefaultTransport)
	LiftFor("")
	assert.Same(t, original, http.DefaultTransport)
}
