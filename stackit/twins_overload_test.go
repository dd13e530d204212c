package stackit_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/time/rate"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

func TestTwinsHealWhileOthersUseUpTheLimit(t *testing.T) {
	for _, refusedShare := range []float64{0.3, 0.5} {
		for seed := range 20 {
			t.Run(fmt.Sprint(refusedShare, "/", seed), func(t *testing.T) {
				simulate(t, withListLag(seed, 5*time.Second), func(t *testing.T, w *world) {
					w.othersUseTheLimit(refusedShare)
					ids := w.provisionInProcesses(2+seed%2, rand.New(rand.NewPCG(uint64(seed), 0)))
					require.Len(t, w.serverIDs(), 1)
					assert.Equal(t, w.serverIDs(), slices.Compact(ids))
				})
			})
		}
	}
}

// provisionInProcesses has n processes provision one server within 5 s, and returns the ID that each has got.
func (w *world) provisionInProcesses(n int, random *rand.Rand) []string {
	starts := make([]time.Duration, n)
	for i := range starts {
		starts[i] = time.Duration(random.Int64N(int64(5 * time.Second)))
	}
	ids := make([]string, n)
	concurrently(n, func(i int) {
		time.Sleep(starts[i])
		client := w.process()
		assert.NoError(w.t, untilDone(func() error {
			server, _, err := client.ProvisionServer(w.ctx, w.spec("m"))
			if err == nil {
				ids[i] = server.ID
			}
			if errors.Is(err, stackit.ErrAmbiguous) {
				return stackit.ErrNotReady // A slow maker may outlast the time in which that is retryable.
			}
			return err
		}))
	})
	return ids
}

// disturbances keep every process from the API until they are lifted.
var disturbances = map[string]fake.Effect{
	"an overload":   fake.RateLimit(0),
	"a Retry-After": fake.RateLimit(5 * time.Minute),
	"an outage":     fake.GatewayText(http.StatusServiceUnavailable),
}

func TestAMakerWithdrawsItsTwinAfterALongDisturbance(t *testing.T) {
	simulateEach(t, withListLag(1, 5*time.Second), disturbances, func(t *testing.T, w *world, effect fake.Effect) {
		orphan, _ := w.makeTwins(w.spec("m"))
		time.AfterFunc(15*time.Minute, w.Inject(fake.Fault{Effect: effect}))
		w.ensureUntilDone(w.spec("m"))
		assert.Equal(t, []string{orphan.ID}, w.serverIDs())
	})
}

func TestARaceStaysRetryableThroughADisturbance(t *testing.T) {
	simulateEach(t, withListLag(1, 5*time.Second), disturbances, func(t *testing.T, w *world, effect fake.Effect) {
		w.makeTwins(w.spec("m"))
		w.client = w.process()
		time.AfterFunc(4*time.Minute, w.Inject(fake.Fault{Effect: effect}))
		var err error
		for !errors.Is(err, stackit.ErrAmbiguous) {
			time.Sleep(5 * time.Second)
			_, _, err = w.client.EnsureServer(w.ctx, w.spec("m"))
		}
		assert.True(t, stackit.IsRetryable(err), "the makers have had no time to act")

		time.Sleep(7 * time.Minute)
		_, _, err = w.client.EnsureServer(w.ctx, w.spec("m"))
		require.ErrorIs(t, err, stackit.ErrAmbiguous)
		assert.False(t, stackit.IsRetryable(err), "now they have")
	})
}

// makeTwinVolumes has another process and then the world's client create one, and waits until lists show both.
func (w *world) makeTwinVolumes() (spec stackit.VolumeSpec, older, own *stackit.Volume) {
	spec = stackit.VolumeSpec{Identity: identity("v"), Zone: "eu01-1", SizeGB: 10}
	older, _, err := w.process().EnsureVolume(w.ctx, spec)
	require.NoError(w.t, err)
	time.Sleep(2 * time.Second)
	own, _, err = w.client.EnsureVolume(w.ctx, spec)
	require.NoError(w.t, err)
	time.Sleep(30 * time.Second)
	return spec, older, own
}

func TestAWithdrawalStartsOverIfAWaitOutdatesItsFirstRead(t *testing.T) {
	simulateEach(t, withListLag(1, 5*time.Second), map[string]fake.Fault{
		"a long pause":  {Count: 3, Effect: fake.RateLimit(0)},
		"a Retry-After": {Count: 1, Effect: fake.RateLimit(30 * time.Second)},
	}, func(t *testing.T, w *world, refusal fake.Fault) {
		spec, older, own := w.makeTwinVolumes()
		// The withdrawal reads its own volume, and then the twin, which is refused.
		refusal.Op = fake.OpGetVolume
		refusal.Resource = older.ID
		var once sync.Once
		w.AfterCall(func(call fake.Call) {
			if call.Op == fake.OpGetVolume && call.Resource == own.ID {
				once.Do(func() { w.Inject(refusal) })
			}
		})
		require.NoError(t, untilDone(func() error { return errOf(w.client.EnsureVolume(w.ctx, spec)) }))

		deletedAt := w.Calls(fake.OpDeleteVolume)[0].Time
		wasFresh := func(read fake.Call) bool {
			return read.Resource == own.ID && read.Time.Before(deletedAt) && deletedAt.Sub(read.Time) < 5*time.Second
		}
		assert.True(t, slices.ContainsFunc(w.Calls(fake.OpGetVolume), wasFresh), "another process could have attached it since")
	})
}

func TestAnEnsureReturnsIfItsWithdrawalKeepsStartingOver(t *testing.T) {
	simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
		// The API lets a volume be read every 10 s. That is no gateway's limit, so the client does not pause.
		limit := rate.NewLimiter(rate.Every(10*time.Second), 1)
		w.intercept(func(req *http.Request) (*http.Response, error) {
			isRead := req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/volumes/")
			if !isRead || limit.Allow() {
				return w.RoundTrip(req)
			}
			refusal := reply(http.StatusTooManyRequests, `{"code": 429, "msg": "too many requests"}`)
			refusal.Header.Set("Retry-After", "10")
			return refusal, nil
		})
		spec, _, _ := w.makeTwinVolumes()
		ctx, cancel := context.WithTimeout(w.ctx, 10*time.Minute)
		defer cancel()
		var err error
		took := elapsed(func() { err = errOf(w.client.EnsureVolume(ctx, spec)) })
		assert.True(t, stackit.IsRetryable(err), err)
		assert.Less(t, took, 2*time.Minute, "RetryTimeout, and the reads around it")
		assert.Empty(t, w.Calls(fake.OpDeleteVolume))
	})
}

func TestTwinsOfDeadMakersAreReportedUnderARateLimit(t *testing.T) {
	for refusedShare, limit := range map[float64]time.Duration{0.02: 3 * time.Minute, 0.5: 20 * time.Minute} {
		simulate(t, withListLag(1, 5*time.Second), func(t *testing.T, w *world) {
			w.makeTwins(w.spec("m"))
			time.Sleep(10 * time.Second)
			w.client = w.process()
			w.Inject(fake.Fault{Count: 1, Effect: fake.RateLimit(0)})
			w.othersUseTheLimit(refusedShare)
			var err error
			took := elapsed(func() { err = untilDone(func() error { return errOf(w.client.EnsureServer(w.ctx, w.spec("m"))) }) })
			assert.ErrorIs(t, err, stackit.ErrAmbiguous)
			assert.Less(t, took, limit, "%v refused", refusedShare)
		})
	}
}

func (w *world) ensureUntilDone(spec stackit.ServerSpec) {
	for {
		_, _, err := w.client.EnsureServer(w.ctx, spec)
		if !stackit.IsRetryable(err) {
			require.NoError(w.t, err)
			return
		}
		time.Sleep(5 * time.Second)
	}
}
