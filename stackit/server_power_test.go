package stackit_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var slowPower = fake.Options{BootTime: time.Minute, DeleteTime: 20 * time.Second}

// power calls StartServer or StopServer, which must have the given change.
func (w *world) power(method func(context.Context, string) (stackit.Change, error), id string, want stackit.Change) {
	w.t.Helper()
	change, err := method(w.ctx, id)
	require.NoError(w.t, err)
	require.Equal(w.t, want, change)
}

func TestStartAndStopInEveryStatus(t *testing.T) {
	type result struct {
		writes int
		err    error
	}
	var (
		sent     = result{writes: 1}
		needless = result{}
		notReady = result{err: stackit.ErrNotReady}
		failed   = result{err: stackit.ErrServerFailed}
		refused  = result{writes: 1, err: stackit.ErrConflict}
	)
	for state, want := range map[string]struct{ start, stop result }{
		"ACTIVE":         {needless, sent},
		"ACTIVE STOPPED": {refused, sent},
		"ACTIVE CRASHED": {failed, sent},
		"CREATING":       {needless, notReady},
		"STARTING":       {needless, notReady},
		"REBOOTING":      {needless, notReady},
		"MIGRATING":      {needless, notReady},
		"STOPPING":       {notReady, needless},
		"DEALLOCATING":   {notReady, needless},
		"INACTIVE":       {sent, needless},
		"DEALLOCATED":    {sent, needless},
		"PAUSED":         {refused, refused},
		"RESIZING":       {notReady, notReady},
		"HIBERNATING":    {notReady, notReady},
		"DELETING":       {notReady, notReady},
		"ERROR":          {failed, failed},
	} {
		for method, want := range map[string]result{"StartServer": want.start, "StopServer": want.stop} {
			t.Run(method+" "+state, func(t *testing.T) {
				simulate(t, slowPower, func(t *testing.T, w *world) {
					id := w.SeedServer(w.spec("a")).ID
					status, power, hasPower := strings.Cut(state, " ")
					require.NoError(t, w.SetServerStatus(id, stackit.ServerStatus(status), ""))
					if hasPower {
						require.NoError(t, w.SetServerPowerStatus(id, power))
					}
					assert.ErrorIs(t, invoke(w.ctx, w.client, method, []any{id}), want.err)
					assert.Len(t, w.Calls(fake.OpStartServer, fake.OpStopServer), want.writes)
				})
			})
		}
	}
}

func TestAStopAndAStartCanBeWaitedFor(t *testing.T) {
	simulate(t, slowPower, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.SetServerPowerStatus(id, "CRASHED"))
		w.Inject(fake.Fault{Op: fake.OpStopServer, Effect: fake.Delay(time.Second)})
		go func() { assert.NoError(t, errOf(w.client.StopServer(w.ctx, id))) }()
		require.NoError(t, w.client.WaitServerStopped(w.ctx, id), "a crash does not end this wait")
		assert.Equal(t, stackit.ServerStatusInactive, w.Servers()[0].Status)

		assert.Zero(t, elapsed(func() { w.power(w.client.StartServer, id, stackit.Updated) }))
		w.power(w.client.StartServer, id, stackit.Unchanged)
		require.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id)))

		require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusError, ""))
		assert.ErrorIs(t, w.client.WaitServerStopped(w.ctx, id), stackit.ErrServerFailed)
		assert.ErrorIs(t, w.client.WaitServerStopped(w.ctx, absentID), stackit.ErrServerNotFound)
	})
}

func TestAStopWhoseReplyIsLostIsSentOnce(t *testing.T) {
	simulate(t, slowPower, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		w.Inject(fake.Fault{Op: fake.OpStopServer, Count: 1, AfterCommit: true, Effect: fake.ConnReset()})
		w.power(w.client.StopServer, id, stackit.Updated)
		assert.Len(t, w.Calls(fake.OpStopServer), 1)
		require.NoError(t, w.client.WaitServerStopped(w.ctx, id))
		w.power(w.client.StartServer, id, stackit.Updated)
	})
}

func TestAStopSucceedsIfAnotherProcessWasFirst(t *testing.T) {
	simulate(t, slowPower, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		w.Inject(fake.Fault{Op: fake.OpStopServer, Count: 1, Effect: fake.Delay(2 * time.Second)})
		time.AfterFunc(time.Second, func() { assert.NoError(t, errOf(w.Client().StopServer(w.ctx, id))) })
		w.power(w.client.StopServer, id, stackit.Unchanged)
		assert.Len(t, w.Calls(fake.OpStopServer), 2)
	})
}

func TestA404ForAStopIsNotBelievedWhileTheServerCanBeRead(t *testing.T) {
	simulate(t, slowPower, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		time.Sleep(time.Hour)
		w.Inject(fake.Fault{Op: fake.OpStopServer, Effect: fake.APIError(http.StatusNotFound, "")})
		err := errOf(w.client.StopServer(w.ctx, id))
		assert.ErrorIs(t, err, stackit.ErrNotReady)
		assert.NotErrorIs(t, err, stackit.ErrNotFound)
	})
}

func TestAStartIsNotReadyWhileReadsHideAStop(t *testing.T) {
	simulate(t, slowPower, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		w.rewriteReplies(func(_ *http.Request, body string) string { return strings.ReplaceAll(body, "STOPPING", "ACTIVE") })
		w.power(w.client.StopServer, id, stackit.Updated)
		assert.ErrorIs(t, errOf(w.client.StartServer(w.ctx, id)), stackit.ErrNotReady)
	})
}

func TestAStartOutlastsAStopThatLandsLate(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		w.Inject(fake.Fault{Op: fake.OpStopServer, Count: 1, Effect: fake.LandLate(time.Minute)})
		w.power(w.client.StopServer, id, stackit.Updated)
		for errOf(w.client.StartServer(w.ctx, id)) != nil {
			time.Sleep(10 * time.Second)
		}
		time.Sleep(time.Hour)
		assert.True(t, w.Servers()[0].Ready())
	})
}

func TestAStopWakesTheWatches(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(time.Second)
		w.power(w.client.StopServer, id, stackit.Updated)
		assert.Equal(t, []string{"a INACTIVE"}, log.after(11*time.Second))
	})
}
