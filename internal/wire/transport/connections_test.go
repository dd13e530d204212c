package transport

import (
	"net/http"
	"sync"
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
	for _, protocol := range []string{"HTTP/2.0", "HTTP/1.1"} {
		t.Run(protocol, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				network := newNetwork(t)
				network.serveHTTP(protocol, func(w http.ResponseWriter, r *http.Request) {
					assert.Equal(t, protocol, r.Proto)
					time.Sleep(time.Second)
					w.WriteHeader(http.StatusNoContent)
				})
				p := network.pipeline()
				// With HTTP/1.1, this fills the pool with connections.
				var wg sync.WaitGroup
				for range 20 {
					wg.Go(func() { assert.NoError(t, p.Do(t.Context(), probe)) })
				}
				wg.Wait()

				network.silence()
				start := time.Now()
				for p.Do(t.Context(), probe) != nil {
					require.Less(t, time.Since(start), 90*time.Second)
				}
				assert.Less(t, time.Since(start), 90*time.Second)
			})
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
