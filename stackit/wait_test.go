package stackit_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var booting = fake.Options{BootTime: 110 * time.Second, DeleteTime: 16 * time.Second, Latency: 50 * time.Millisecond}

func TestWaitsRideOutTransientFaults(t *testing.T) {
	simulateEach(t, booting, map[string]fake.Effect{
		"403 page": fake.GatewayHTML(403), "404 page": fake.GatewayText(404), "429": fake.RateLimit(0), "reset": fake.ConnReset(),
	}, func(t *testing.T, w *world, effect fake.Effect) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		time.AfterFunc(5*time.Minute, w.Inject(fake.Fault{Effect: effect}))
		require.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id)))

		w.Inject(fake.Fault{Effect: effect})
		var err error
		assert.Equal(t, 50*time.Minute, elapsed(func() { err = w.client.WaitServerDeleted(w.ctx, id) }))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
}

func TestAWaitForgivesOnlyANewServerItsAbsence(t *testing.T) {
	simulate(t, fake.Options{ReadLag: 12 * time.Second}, func(t *testing.T, w *world) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		require.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id)))

		var err error
		assert.Zero(t, elapsed(func() { err = errOf(w.client.WaitServerActive(w.ctx, absentID)) }))
		assert.ErrorIs(t, err, stackit.ErrServerNotFound)

		id = w.ensure(w.spec("b"), stackit.Created).ID
		require.NoError(t, w.Remove(id))
		assert.ErrorIs(t, errOf(w.client.WaitServerActive(w.ctx, id)), stackit.ErrServerNotFound)
	})
}

func TestADeletedStatusIsAbsence(t *testing.T) {
	simulate(t, fake.Options{DeletedLag: time.Hour}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.client.DeleteServer(w.ctx, id))
		assert.Zero(t, elapsed(func() { require.NoError(t, w.client.WaitServerDeleted(w.ctx, id)) }))
		assert.ErrorIs(t, errOf(w.client.GetServer(w.ctx, id)), stackit.ErrServerNotFound)
		w.ensure(w.spec("a"), stackit.Created)
	})
}

// fleet creates n servers at once, and calls then with each.
func (w *world) fleet(n int, then func(i int, id string)) {
	concurrently(n, func(i int) {
		server, _, err := w.client.EnsureServer(w.ctx, w.spec(fmt.Sprint("m", i)))
		if assert.NoError(w.t, err) {
			then(i, server.ID)
		}
	})
}

func TestManyWaitersShareANarrowListWithoutDetails(t *testing.T) {
	simulate(t, booting, func(t *testing.T, w *world) {
		w.fleet(40, func(_ int, id string) {
			server, err := w.client.WaitServerActive(w.ctx, id)
			if assert.NoError(t, err) && assert.Len(t, server.NICs, 1) {
				assert.Equal(t, id, server.NICs[0].ServerID)
			}
		})
		for _, call := range w.Calls(fake.OpListServers) {
			if call.Time.Sub(w.Calls()[0].Time) > time.Second {
				assert.True(t, strings.HasSuffix(call.Path, "?label_selector=cluster%3Da"), call.Path)
			}
		}
		assert.Len(t, w.Calls(fake.OpListProjectNICs, fake.OpListServerNICs), 40)
	})
}

func TestAbsenceFromAListEndsNoWait(t *testing.T) {
	opts := booting
	opts.ListLag = time.Hour
	simulate(t, opts, func(t *testing.T, w *world) {
		w.reconfigure(func(c *stackit.Config) { c.WaitTimeout = 3 * time.Minute })
		w.fleet(10, func(_ int, id string) {
			assert.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id)))
			assert.ErrorIs(t, w.client.WaitServerDeleted(w.ctx, id), context.DeadlineExceeded)
		})
	})
}

func TestAListThatFailsBrieflyDoesNotFanOut(t *testing.T) {
	simulate(t, booting, func(t *testing.T, w *world) {
		time.AfterFunc(10*time.Second, func() {
			w.ClearCalls()
			time.AfterFunc(15*time.Second, w.Inject(fake.Fault{Op: fake.OpListServers, Effect: fake.APIError(500, "")}))
		})
		w.fleet(40, func(_ int, id string) { assert.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id))) })
		assert.Empty(t, w.Calls(fake.OpGetServer))
	})
}

func TestWaitsOutlastABrokenListAtABoundedPace(t *testing.T) {
	simulateEach(t, booting, map[string]fake.Fault{
		"servers, 500":     {Op: fake.OpListServers, Effect: fake.APIError(500, "")},
		"servers, 400":     {Op: fake.OpListServers, Effect: fake.APIError(400, "")},
		"servers, silence": {Op: fake.OpListServers, Effect: fake.Delay(time.Hour)},
	}, func(t *testing.T, w *world, fault fake.Fault) {
		time.AfterFunc(time.Second, func() {
			w.ClearCalls()
			w.Inject(fault)
		})
		took := elapsed(func() {
			w.fleet(100, func(_ int, id string) {
				if server, err := w.client.WaitServerActive(w.ctx, id); assert.NoError(t, err) {
					assert.Len(t, server.NICs, 1)
				}
			})
		})
		assert.Less(t, took, 6*time.Minute)
		assert.Less(t, float64(len(w.Calls(fake.OpGetServer))), 2*took.Seconds()+20)
		assert.Less(t, len(w.Calls(fault.Op)), 50)
	})
}

func TestWaitersLeaveAloneAndGetTheirOwnCopy(t *testing.T) {
	simulate(t, booting, func(t *testing.T, w *world) {
		id := w.ensure(w.spec("a"), stackit.Created).ID
		concurrently(20, func(i int) {
			ctx, cancel := context.WithCancel(w.ctx)
			defer cancel()
			if i%2 == 0 {
				time.AfterFunc(time.Duration(i+1)*time.Second, cancel)
				assert.ErrorIs(t, errOf(w.client.WaitServerActive(ctx, id)), context.Canceled)
			} else if server, err := w.client.WaitServerActive(ctx, id); assert.NoError(t, err) {
				assert.Equal(t, "a", server.Labels["cluster"])
				server.Labels["cluster"] = "changed"
			}
		})
		assert.Less(t, len(w.Calls(fake.OpGetServer)), 35, "one read a round")

		w.ClearCalls()
		time.Sleep(time.Minute)
		assert.Empty(t, w.Calls(), "an idle client is silent")
	})
}

func TestMergedLookUpsAnswerEachCallerInFull(t *testing.T) {
	simulate(t, fake.Options{Latency: time.Second}, func(t *testing.T, w *world) {
		for i := range 20 {
			w.SeedServer(w.spec(fmt.Sprint("m", i)))
		}
		concurrently(40, func(i int) {
			time.Sleep(time.Duration(i) * time.Millisecond)
			name := fmt.Sprint("m", i)
			server, err := w.client.FindServer(w.ctx, identity(name))
			if i >= 20 {
				assert.ErrorIs(t, err, stackit.ErrServerNotFound)
			} else if assert.NoError(t, err) {
				assert.Equal(t, name, server.Name)
				assert.Len(t, server.NICs, 1)
			}
		})
		assert.Len(t, w.Calls(), 20+1, "one list answers all who find nothing")
	})
}

func TestALookUpIsNotAnsweredByAnEarlierList(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.Inject(fake.Fault{Op: fake.OpListServers, AfterCommit: true, Effect: fake.Delay(10 * time.Second)})
		concurrently(60, func(i int) {
			time.Sleep(time.Duration(i) * time.Second / 2)
			name := fmt.Sprint("m", i)
			w.SeedServer(w.spec(name))
			assert.NoError(t, errOf(w.client.FindServer(w.ctx, identity(name))))
		})
	})
}

func TestAWaitThatRunsOutNamesTheLastStatus(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusInactive, ""))
		err := errOf(w.client.WaitServerActive(w.ctx, id))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorContains(t, err, "INACTIVE")
	})
}
