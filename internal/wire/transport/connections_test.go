package transport

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests run net/http's real client on TLS: see network_test.go.

var (
	probe  = Request{Service: IaaS, Method: http.MethodGet, URL: "https://example.com/x"}
	create = Request{Service: IaaS, Method: http.MethodPost, URL: "https://example.com/x", Body: []byte(`{"name":"a"}`)}
)

// createOnce sends a create as Ensure does: again only if it cannot have been carried out.
func createOnce(t *testing.T, p *Pipeline) error {
	return p.Retry(t.Context(), func(try *Try) error {
		err := try.Send(t.Context(), create)
		if MayHaveApplied(err) {
			try.Stop()
		}
		return err
	})
}

func TestWorkResumesAfterConnectionsGoSilent(t *testing.T) {
	for name, c := range map[string]struct {
		transportOf func(http.RoundTripper) http.RoundTripper
		callers     int
		patience    time.Duration
		within      time.Duration
	}{
		"default":            {transportOf: newPool, callers: 1, patience: time.Hour, within: 35 * time.Second},
		"wrapped":            {transportOf: wrapped, callers: 1, patience: time.Hour, within: 65 * time.Second},
		"wrapped, busy":      {transportOf: wrapped, callers: 20, patience: time.Hour, within: 65 * time.Second},
		"wrapped, impatient": {transportOf: wrapped, callers: 1, patience: 5 * time.Second, within: 65 * time.Second},
	} {
		for _, protocol := range []string{"HTTP/2.0", "HTTP/1.1"} {
			t.Run(name+", "+protocol, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					network := newNetwork(t)
					network.serveHTTP(protocol, func(w http.ResponseWriter, r *http.Request) {
						assert.Equal(t, protocol, r.Proto)
						time.Sleep(time.Second)
						w.WriteHeader(http.StatusNoContent)
					})
					p := network.pipelineVia(c.transportOf)
					// With HTTP/1.1, this fills the pool with connections.
					var wg sync.WaitGroup
					for range 20 {
						wg.Go(func() { assert.NoError(t, p.Do(t.Context(), probe)) })
					}
					wg.Wait()

					network.silence()
					start := time.Now()
					for range c.callers {
						wg.Go(func() {
							for probeWithin(t, p, c.patience) != nil && time.Since(start) < c.within {
								time.Sleep(time.Second)
							}
						})
					}
					wg.Wait()
					assert.Less(t, time.Since(start), c.within)
				})
			})
		}
	}
}

func probeWithin(t *testing.T, p *Pipeline, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	return p.Do(ctx, probe)
}

func TestWorkResumesAfterAConnectionGoesSilentWithinAReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := newNetwork(t)
		var first sync.Once
		network.serveHTTP("HTTP/2.0", func(w http.ResponseWriter, _ *http.Request) {
			first.Do(func() {
				assert.NoError(t, http.NewResponseController(w).Flush())
				time.Sleep(time.Second)
				network.silence()
			})
		})
		p := network.pipelineVia(wrapped)
		req := probe
		req.Decode = func([]byte) error { return nil }
		start := time.Now()
		require.Error(t, p.Do(t.Context(), req))
		require.NoError(t, p.Do(t.Context(), req))
		assert.Less(t, time.Since(start), 65*time.Second)
	})
}

func TestASlowRequestEndsNoOtherOnItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := newNetwork(t)
		var reads atomic.Int64
		network.serveHTTP("HTTP/2.0", func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.URL.Path == "/stranger":
				time.Sleep(2 * time.Minute)
			case r.Method == http.MethodPost:
				time.Sleep(25 * time.Second)
			case reads.Add(1) == 1:
				<-r.Context().Done()
			}
			w.WriteHeader(http.StatusNoContent)
		})
		p := network.pipelineVia(wrapped)
		var wg sync.WaitGroup
		defer wg.Wait()
		wg.Go(func() { assert.NoError(t, p.Do(t.Context(), probe)) })
		time.Sleep(20 * time.Second)
		wg.Go(func() { assert.NoError(t, createOnce(t, p)) })

		stranger := &http.Client{Transport: p.options.Transport}
		req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://example.com/stranger", http.NoBody)
		require.NoError(t, err)
		resp, err := stranger.Do(req)
		require.NoError(t, err)
		assert.NoError(t, resp.Body.Close())
	})
}

// A deafListener's first connection stops reading once isDeaf is set.
type deafListener struct {
	net.Listener
	accepted atomic.Int64
	isDeaf   atomic.Bool
	ended    <-chan struct{}
}

func (l *deafListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil || l.accepted.Add(1) > 1 {
		return conn, err
	}
	return deafConn{Conn: conn, listener: l}, nil
}

type deafConn struct {
	net.Conn
	listener *deafListener
}

func (c deafConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.listener.isDeaf.Load() {
		<-c.listener.ended
		return 0, net.ErrClosed
	}
	return n, err
}

// This one is on loopback and in real time, as only a socket's send buffer can fill up.
func TestWorkResumesAfterASocketGoesSilent(t *testing.T) {
	for name, bodyBytes := range map[string]int{"after a small write": 10, "with its send buffer full": 512 << 10} {
		t.Run(name, func(t *testing.T) {
			server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, 2, r.ProtoMajor)
				w.WriteHeader(http.StatusNoContent)
			}))
			listener := &deafListener{Listener: server.Listener, ended: t.Context().Done()}
			server.Listener = listener
			server.EnableHTTP2 = true
			server.StartTLS()
			t.Cleanup(server.Close)

			base := server.Client().Transport.(*http.Transport)
			base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, address)
				if err != nil {
					return nil, err
				}
				return conn, conn.(*net.TCPConn).SetWriteBuffer(4096)
			}
			p, _ := scripted(nil, func(o *Options) {
				o.Transport = wrapped(base)
				o.RequestTimeout = 500 * time.Millisecond
			})
			get := Request{Service: IaaS, Method: http.MethodGet, URL: server.URL}
			require.NoError(t, p.Do(t.Context(), get))

			listener.isDeaf.Store(true)
			post := Request{Service: IaaS, Method: http.MethodPost, URL: server.URL, Body: make([]byte, bodyBytes)}
			// The second waits behind the first one's write, and keeps all later ones from the connection.
			var wg sync.WaitGroup
			for range 2 {
				wg.Go(func() { assert.Error(t, sendOnce(t.Context(), p, post)) })
				time.Sleep(100 * time.Millisecond)
			}
			wg.Wait()
			assert.NoError(t, p.Do(t.Context(), get))
		})
	}
}

// goAwaySaying admits to the stream, and closes the connection. net/http's error then quotes the text.
func goAwaySaying(debugText string) func(stream uint32) frame {
	return func(stream uint32) frame {
		f := goAwayWith(stream, internalError, debugText)
		f.thenClose = true
		return f
	}
}

func TestOnlyACreateThatWasNotProcessedIsSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		firstAnswer  func(stream uint32) frame
		wasProcessed bool
	}{
		"protocol error":       {func(stream uint32) frame { return resetStream(stream, protocolError) }, true},
		"internal error":       {func(stream uint32) frame { return resetStream(stream, internalError) }, true},
		"GOAWAY after it":      {goAway, true},
		"refused stream":       {func(stream uint32) frame { return resetStream(stream, refusedStream) }, false},
		"GOAWAY that omits it": {func(stream uint32) frame { return goAway(stream - 2) }, false},

		"the peer's text names a refusal":  {goAwaySaying("stream error: stream ID 3; REFUSED_STREAM"), true},
		"the peer's text names a shutdown": {goAwaySaying("http2: Transport received Server's graceful shutdown GOAWAY"), true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := newNetwork(t)
				requests := network.serveFrames(func(request int64, stream uint32) frame {
					if request == 2 {
						return c.firstAnswer(stream)
					}
					return noContent(stream)
				})
				p := network.pipeline()
				require.NoError(t, p.Do(t.Context(), probe))

				start := time.Now()
				err := createOnce(t, p)
				if c.wasProcessed {
					assert.True(t, MayHaveApplied(err), "%v", err)
					assert.EqualValues(t, 2, requests.Load())
					return
				}
				assert.NoError(t, err)
				assert.EqualValues(t, 3, requests.Load())
				assert.Less(t, time.Since(start), time.Second)
			})
		})
	}
}

func TestACreateIsSentAgainAfterAGoAwayThatOmitsTheFirstStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := newNetwork(t)
		requests := network.serveFrames(func(request int64, stream uint32) frame {
			if request == 1 {
				return goAwayWith(0, internalError, "")
			}
			return noContent(stream)
		})
		require.NoError(t, createOnce(t, network.pipeline()))
		assert.EqualValues(t, 2, requests.Load())
	})
}

func TestACreateIsSentAgainAfterAFailedHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := newNetwork(t)
		requests := network.serveFrames(func(_ int64, stream uint32) frame { return noContent(stream) })
		network.dropNext.Store(true)
		require.NoError(t, createOnce(t, network.pipeline()))
		assert.False(t, network.dropNext.Load())
		assert.EqualValues(t, 1, requests.Load())
	})
}

// A program's wrapper may be a mock or an egress policy, which no request must get around.
func TestAWrappedDefaultTransportIsKept(t *testing.T) {
	wrapper := &script{}
	assert.Same(t, wrapper, newPool(wrapper))
}

func TestAPostWithoutABodyIsNotSentAgainAfterAReset(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := newNetwork(t)
		requests := network.serveFrames(func(request int64, stream uint32) frame {
			if request == 1 {
				return resetStream(stream, protocolError)
			}
			return noContent(stream)
		})
		action := create
		action.Body = nil
		err := sendOnce(t.Context(), network.pipeline(), action)
		assert.True(t, MayHaveApplied(err), "%v", err)
		assert.ErrorIs(t, err, errStreamEnded)
		synctest.Wait()
		assert.EqualValues(t, 1, requests.Load())
	})
}
