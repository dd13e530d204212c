package stackit_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestConcurrentRequestsReuseTheirConnections(t *testing.T) {
	const callers, waves = 16, 10
	cloud := fake.New(fake.Options{})
	// Each wave is held until all its requests have arrived, so it needs a connection for each.
	var wave atomic.Pointer[sync.WaitGroup]
	var connections atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		assert.Regexp(t, `^provider/1\.2 stackit-machinery/`, req.UserAgent())
		arrivals := wave.Load()
		arrivals.Done()
		arrivals.Wait()
		cloud.ServeHTTP(w, req)
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()

	config := cloud.Config()
	config.Transport, config.Endpoints.IaaS, config.UserAgent = nil, server.URL, "provider/1.2"
	client, err := stackit.New(config)
	require.NoError(t, err)
	for range waves {
		wave.Store(new(sync.WaitGroup))
		wave.Load().Add(callers)
		concurrently(callers, func(int) { assert.NoError(t, errOf(client.ListZones(t.Context()))) })
	}
	assert.LessOrEqual(t, connections.Load(), int64(2*callers))
}

func TestTheRequestLimitAndTheMemoryAreConfigurable(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) { c.RequestTimeout, c.CreateMemory = 2*time.Second, 10*time.Second })
		w.Inject(fake.Fault{Op: fake.OpCreateServer, Count: 1, Effect: fake.Delay(time.Hour)})
		var err error
		assert.Equal(t, 2*time.Second, elapsed(func() { err = errOf(w.client.EnsureServer(w.ctx, w.spec("a"))) }))
		assert.ErrorIs(t, err, stackit.ErrOutcomeUnknown)
		time.Sleep(9 * time.Second)
		assert.ErrorIs(t, errOf(w.client.EnsureServer(w.ctx, w.spec("a"))), stackit.ErrOutcomeUnknown)
		time.Sleep(time.Second)
		w.ensure(w.spec("a"), stackit.Created)
	})
}
