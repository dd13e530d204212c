package stackit_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var clusterA = stackit.Labels{"cluster": "a"}

// A watchLog holds what a watch has yielded, one line for each event.
type watchLog struct {
	mu    sync.Mutex
	lines []string
}

// watch runs a watch until the test ends. Its loop takes the given time for each event.
func (w *world) watch(spec stackit.WatchSpec, pause time.Duration) *watchLog {
	log := &watchLog{}
	go func() {
		for event, err := range w.client.WatchServers(w.ctx, spec) {
			line := "error"
			if err == nil {
				line = fmt.Sprint(event.Server.Name, " ", event.Server.Status)
				clear(event.Server.Labels) // It is the receiver's.
			}
			if event.Deleted {
				line += " deleted"
			}
			log.mu.Lock()
			log.lines = append(log.lines, line)
			log.mu.Unlock()
			select {
			case <-time.After(pause):
			case <-w.ctx.Done():
			}
		}
	}()
	return log
}

// after returns the lines that are added by the end of d.
func (l *watchLog) after(d time.Duration) (lines []string) {
	time.Sleep(d)
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	lines, l.lines = l.lines, nil
	return lines
}

func (w *world) seedFleet(n int) (servers []*stackit.Server) {
	for i := range n {
		servers = append(servers, w.SeedServer(w.spec(fmt.Sprint("m", i))))
	}
	return servers
}

func TestAWatchFollowsAServersLife(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute, DeleteTime: 30 * time.Second}, func(t *testing.T, w *world) {
		old := w.SeedServer(w.spec("old"))
		w.SeedServer(stackit.ServerSpec{Name: "stranger", NetworkID: w.network})
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		assert.Equal(t, []string{"old ACTIVE"}, log.after(0))
		assert.Empty(t, log.after(time.Minute-time.Second))
		assert.Len(t, w.Calls(), 3, "an idle watch lists every 20 s")

		server := w.ensure(w.spec("new"), stackit.Created)
		assert.Equal(t, []string{"new CREATING"}, log.after(time.Minute-time.Second))
		assert.Equal(t, []string{"new ACTIVE"}, log.after(11*time.Second))

		require.NoError(t, w.SetServerStatus(old.ID, stackit.ServerStatusError, "the host has failed"))
		assert.Equal(t, []string{"old ERROR"}, log.after(20*time.Second))
		w.raw(http.MethodPatch, "/servers/"+old.ID, map[string]any{"labels": map[string]string{"team": "b"}})
		assert.Equal(t, []string{"old ERROR"}, log.after(20*time.Second))

		w.ClearCalls()
		require.NoError(t, w.client.DeleteServer(w.ctx, server.ID))
		assert.Equal(t, []string{"new DELETING", "new DELETING deleted"}, log.after(5*time.Minute))
		assert.Len(t, w.Calls(fake.OpGetServer), 1)
		assert.False(t, slices.ContainsFunc(w.Calls(), func(c fake.Call) bool { return strings.Contains(c.Path, "details") }))
	})
}

func TestAWatchListsMoreOftenForAFleetThanForALoneServer(t *testing.T) {
	simulate(t, fake.Options{BootTime: 5 * time.Minute}, func(t *testing.T, w *world) {
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		listsAMinute := func(after time.Duration) int {
			log.after(after)
			w.ClearCalls()
			log.after(time.Minute)
			return len(w.Calls())
		}
		w.ensure(w.spec("first"), stackit.Created)
		assert.Equal(t, 6, listsAMinute(2*time.Minute))
		w.ensure(w.spec("second"), stackit.Created)
		assert.Equal(t, 12, listsAMinute(time.Minute))
		assert.Equal(t, 12, listsAMinute(time.Minute), "the fleet's last server is seen as soon as the others")
		assert.Equal(t, 3, listsAMinute(2*time.Minute))
	})
}

func TestAWatchKeepsItsInterval(t *testing.T) {
	simulateEach(t, fake.Options{BootTime: time.Hour}, map[string]time.Duration{"short": time.Second, "the poll's": 5 * time.Second, "long": time.Minute},
		func(t *testing.T, w *world, interval time.Duration) {
			w.ensure(w.spec("a"), stackit.Created)
			w.ClearCalls()
			w.watch(stackit.WatchSpec{Labels: clusterA, Interval: interval}, 0).after(10 * interval)
			assert.Len(t, w.Calls(), 11)
		})
}

func TestAWatchReportsAServerThatLosesItsLabelOnce(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		server := w.SeedServer(w.spec("a"))
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(0)
		w.raw(http.MethodPatch, "/servers/"+server.ID, map[string]any{"labels": map[string]string{"cluster": "b"}})
		assert.Equal(t, []string{"a ACTIVE"}, log.after(time.Minute))
		require.NoError(t, w.Remove(server.ID))
		assert.Empty(t, log.after(time.Minute))
		assert.Len(t, w.Calls(fake.OpGetServer), 1)
	})
}

func TestAWatchTakesNoOutageForADeletion(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]fake.Effect{
		"gateway":   fake.GatewayHTML(http.StatusServiceUnavailable),
		"project":   fake.APIError(http.StatusNotFound, "resource not found: project"),
		"404 page":  fake.GatewayHTML(http.StatusNotFound),
		"forbidden": fake.APIError(http.StatusForbidden, "no"),
	}, func(t *testing.T, w *world, effect fake.Effect) {
		servers := w.seedFleet(2)
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(0)
		mend := w.Inject(fake.Fault{Effect: effect})
		require.NoError(t, w.Remove(servers[1].ID))
		assert.Equal(t, []string{"error"}, slices.Compact(log.after(10*time.Minute)))
		mend()
		assert.Equal(t, []string{"m1 ACTIVE deleted"}, slices.DeleteFunc(log.after(time.Minute), func(line string) bool { return line == "error" }))
	})
}

// staleLists makes lists of servers return *body unless that is empty. It returns the last true one.
func (w *world) staleLists(body *string, mu *sync.Mutex) (last *string) {
	last = new(string)
	w.rewriteReplies(func(req *http.Request, reply string) string {
		mu.Lock()
		defer mu.Unlock()
		if req.Method != http.MethodGet || !strings.HasSuffix(req.URL.Path, "/servers") {
			return reply
		} else if *last = reply; *body != "" {
			return *body
		}
		return reply
	})
	return last
}

func TestAWatchTakesNoLaggingListForADeletion(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		var mu sync.Mutex
		var stale string
		set := func(body *string) {
			mu.Lock()
			defer mu.Unlock()
			stale = *body
		}
		servers, last := w.seedFleet(100), w.staleLists(&stale, &mu)
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		assert.Len(t, log.after(0), 100)
		full := *last

		set(new(`{"items": []}`))
		assert.Empty(t, log.after(time.Minute))
		assert.Len(t, w.Calls(fake.OpGetServer), 30, "it reads ten in each interval")
		require.NoError(t, w.Remove(servers[0].ID))
		assert.Equal(t, []string{"m0 ACTIVE deleted"}, log.after(4*time.Minute), "and comes to each in turn")
		set(&full)
		assert.Empty(t, log.after(time.Minute), "an old list does not bring a server back")
	})
}

func TestAWatchForgivesAReadThatDeniesANewServer(t *testing.T) {
	simulate(t, fake.Options{BootTime: time.Minute, ReadLag: 12 * time.Second}, func(t *testing.T, w *world) {
		_, _, err := w.Client().EnsureServer(w.ctx, w.spec("a"))
		require.NoError(t, err)
		var mu sync.Mutex
		var stale string
		w.staleLists(&stale, &mu)
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		assert.Equal(t, []string{"a CREATING"}, log.after(0))
		mu.Lock()
		stale = `{"items": []}`
		mu.Unlock()
		assert.Equal(t, []string{"a ACTIVE"}, log.after(2*time.Minute))
	})
}

func TestAWatchConfirmsManyDeletionsInOneInterval(t *testing.T) {
	simulate(t, fake.Options{Latency: 50 * time.Millisecond}, func(t *testing.T, w *world) {
		servers := w.seedFleet(200)
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(time.Second)
		for _, server := range servers {
			require.NoError(t, w.Remove(server.ID))
		}
		assert.Len(t, log.after(25*time.Second), 200)
		assert.Len(t, w.Calls(fake.OpGetServer), 200)
	})
}

func TestASlowConsumerGetsTheLatestState(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		servers := w.seedFleet(4)
		slices.SortFunc(servers, func(a, b *stackit.Server) int { return strings.Compare(a.ID, b.ID) })
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, time.Minute)
		assert.Equal(t, []string{servers[0].Name + " ACTIVE"}, log.after(0))
		for _, status := range []stackit.ServerStatus{stackit.ServerStatusInactive, stackit.ServerStatusActive, stackit.ServerStatusError} {
			require.NoError(t, w.SetServerStatus(servers[0].ID, status, ""))
			require.NoError(t, w.SetServerStatus(servers[1].ID, status, ""))
			time.Sleep(15 * time.Second)
		}
		require.NoError(t, w.Remove(servers[2].ID))
		assert.Len(t, w.Calls(), 1, "nothing runs while the loop's body does")
		assert.Equal(t, []string{servers[1].Name + " ERROR", servers[3].Name + " ACTIVE", servers[0].Name + " ERROR"}, log.after(time.Hour))
	})
}

func TestWaitsAndWatchesShareOneList(t *testing.T) {
	simulate(t, fake.Options{BootTime: 100 * time.Second}, func(t *testing.T, w *world) {
		var ids []string
		for i := range 5 {
			ids = append(ids, w.ensure(w.spec(fmt.Sprint("m", i)), stackit.Created).ID)
		}
		all := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		one := w.watch(stackit.WatchSpec{Labels: stackit.Labels{"cluster": "a", "kubernetes.io/machine": "m1"}}, 0)
		time.Sleep(time.Second)
		w.ClearCalls()
		concurrently(len(ids), func(i int) {
			time.Sleep(time.Duration(i) * time.Millisecond)
			assert.NoError(t, errOf(w.client.WaitServerActive(w.ctx, ids[i])))
		})
		assert.Len(t, w.Calls(fake.OpListServers), 20+5, "and the first poll of each wait")
		assert.Empty(t, w.Calls(fake.OpGetServer))
		assert.Len(t, all.after(0), 10)
		assert.Equal(t, []string{"m1 CREATING", "m1 ACTIVE"}, one.after(5*time.Second))
	})
}

func TestAWatchEndsWithItsContextOrItsLoop(t *testing.T) {
	simulate(t, fake.Options{}, func(t *testing.T, w *world) {
		w.seedFleet(3)
		ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
		defer cancel()
		watch, events := w.client.WatchServers(ctx, stackit.WatchSpec{Labels: clusterA}), 0
		for _, err := range watch {
			assert.NoError(t, err)
			break
		}
		for _, err := range watch {
			assert.NoError(t, err)
			events++
		}
		assert.Equal(t, 3, events, "each loop is a watch of its own")
	})
}

func TestAWatchOfABadSpecYieldsOneErrorAndEnds(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]stackit.WatchSpec{"Labels": {}, "Interval": {Labels: clusterA, Interval: -1}},
		func(t *testing.T, w *world, spec stackit.WatchSpec) {
			var errs []error
			for _, err := range w.client.WatchServers(w.ctx, spec) {
				errs = append(errs, err)
			}
			require.Len(t, errs, 1)
			assert.ErrorIs(t, errs[0], stackit.ErrInvalid)
			assert.ErrorContains(t, errs[0], t.Name()[strings.Index(t.Name(), "/")+1:])
			assert.Empty(t, w.Calls())
		})
}

func TestOneFailingReadNeitherStarvesAWatchNorPassesForADeletion(t *testing.T) {
	simulateEach(t, fake.Options{BootTime: time.Hour}, map[string]fake.Effect{"503": fake.GatewayHTML(http.StatusServiceUnavailable), "hangs": fake.Delay(time.Hour)}, func(t *testing.T, w *world, effect fake.Effect) {
		servers := w.seedFleet(51)
		w.ensure(w.spec("booting"), stackit.Created)
		log := w.watch(stackit.WatchSpec{Labels: clusterA}, 0)
		log.after(0)
		w.Inject(fake.Fault{Op: fake.OpGetServer, Resource: servers[0].ID, Effect: effect})
		require.NoError(t, w.Remove(servers[0].ID))
		for _, s := range servers[1:] {
			require.NoError(t, w.SetServerStatus(s.ID, stackit.ServerStatusError, "host"))
		}
		got := slices.DeleteFunc(log.after(30*time.Second), func(l string) bool { return l == "error" })
		assert.Len(t, got, 50)
		assert.NotContains(t, got, "m0 ACTIVE deleted")
	})
}

func TestTheListOfAWatchDoesNotHoldUpALoneWait(t *testing.T) {
	for name, effect := range map[string]fake.Effect{"slow": fake.Delay(25 * time.Second), "503": fake.GatewayHTML(http.StatusServiceUnavailable)} {
		for _, watched := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/watched=", watched), func(t *testing.T) {
				simulate(t, fake.Options{BootTime: 12 * time.Second}, func(t *testing.T, w *world) {
					id := w.ensure(w.spec("a"), stackit.Created).ID
					if watched {
						w.watch(stackit.WatchSpec{Labels: clusterA}, 0).after(0)
					}
					w.Inject(fake.Fault{Op: fake.OpListServers, Effect: effect})
					took := elapsed(func() { assert.NoError(t, errOf(w.client.WaitServerActive(w.ctx, id))) })
					assert.LessOrEqual(t, took-12*time.Second, 6*time.Second)
				})
			})
		}
	}
}

func TestAWaitWithAShortDeadlineDoesNotWaitToShare(t *testing.T) {
	for _, others := range []string{"none", "waits", "watches"} {
		t.Run(others, func(t *testing.T) {
			simulate(t, fake.Options{BootTime: time.Hour}, func(t *testing.T, w *world) {
				active := w.SeedServer(w.spec("active"))
				for i := range 5 {
					switch others {
					case "waits":
						id := w.ensure(w.spec(fmt.Sprint("m", i)), stackit.Created).ID
						go func() { _, _ = w.client.WaitServerActive(w.ctx, id) }()
					case "watches":
						w.watch(stackit.WatchSpec{Labels: stackit.Labels{"cluster": fmt.Sprint("c", i)}}, 0)
					}
				}
				time.Sleep(15*time.Second + 500*time.Millisecond)
				ctx, cancel := context.WithTimeout(w.ctx, 4*time.Second)
				defer cancel()
				assert.NoError(t, errOf(w.client.WaitServerActive(ctx, active.ID)))
			})
		})
	}
}

func TestAWatchReportsANewPowerStatusOrMessage(t *testing.T) {
	simulateEach(t, fake.Options{}, map[string]func(w *world, id string) error{
		"power":   func(w *world, id string) error { return w.SetServerPowerStatus(id, "CRASHED") },
		"message": func(w *world, id string) error { return w.SetServerStatus(id, stackit.ServerStatusError, "second") },
	}, func(t *testing.T, w *world, change func(*world, string) error) {
		id := w.SeedServer(w.spec("a")).ID
		require.NoError(t, w.SetServerStatus(id, stackit.ServerStatusError, "first"))
		time.AfterFunc(time.Second, func() { assert.NoError(t, change(w, id)) })
		assert.Equal(t, []string{"a ERROR", "a ERROR"}, w.watch(stackit.WatchSpec{Labels: clusterA}, 0).after(time.Minute))
	})
}
