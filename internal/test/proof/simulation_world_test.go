package proof

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/internal/fake/referee"
	"github.com/stackit-machinery/machinery/stackit"
)

// callLimit is the virtual time within which every call must return, apart from its pauses after a 429.
const callLimit = 15 * time.Minute

// The zones. A boot in fullZone fails.
const (
	zone     = "eu01-1"
	fullZone = "eu01-3"
)

// A world is the cloud, the referee and the processes of one seed.
type world struct {
	ctx     context.Context
	dice    dice
	opts    fake.Options
	cloud   *fake.Cloud
	referee *referee.Referee

	// network and pools are shared by the stories. Each pool has a stranger's
	// target at anchor, so that no story's target is the last.
	network string
	pools   []stackit.PoolRef
	anchor  netip.Addr

	// mayForbid is whether any request may get a 403, and mayConflict a 409. They are set before the stories are played.
	mayForbid, mayConflict bool
	// These too are set by the faults: whether a read may fail, a request take long, or a delete end in ERROR.
	maySpoilReads, mayBeSlow, mayFailDeletes bool

	// main runs the process that the stories share.
	main *host
	// restartsAtOnce is whether that is restarted inside the lag.
	restartsAtOnce bool

	// played names the stories, and log holds the trace.
	played, log []string
	start       time.Time

	mu sync.Mutex
	// forgotten holds the creates that were recent when main was restarted at once.
	forgotten []post
	// events counts what the checks need if they are not to be vacuous.
	events    map[event]int
	problems  []string
	succeeded map[string]bool
}

func newWorld(ctx context.Context, seed uint64) *world {
	w := &world{ctx: ctx, dice: dice{rand.New(rand.NewPCG(seed, 0))}, start: time.Now(), succeeded: map[string]bool{}}
	w.opts = randomOptions(w.dice, seed)
	w.cloud = fake.New(w.opts)
	w.referee = referee.Watch(w.cloud.Project)
	w.main = &host{process: w.newProcess()}
	w.events = map[event]int{}
	if *trace {
		w.cloud.AfterCall(func(call fake.Call) {
			w.note("    %s (sent at %s)", call, call.Time.Sub(w.start).Round(time.Millisecond))
		})
	}

	w.network = w.seedNetwork("10.0.0.0/24", nil)
	stranger := w.cloud.SeedMigratedMachine("stranger", w.network)
	w.referee.Foreign(stranger.Server.ID, stranger.NIC.ID, stranger.Volume.ID, w.network)
	w.anchor = stranger.NIC.IPv4
	w.pools = poolsOf(w.cloud.SeedLoadBalancer(twoPools("shared", w.network, stackit.Target{Name: "stranger", IP: w.anchor})).Name)
	for _, pool := range w.pools {
		w.referee.Serving(pool, w.anchor)
	}
	return w
}

// play picks the stories and plays them to their end.
func (w *world) play() {
	var deck []story
	for _, s := range stories {
		for range s.weight {
			deck = append(deck, s)
		}
	}
	var plays []func()
	for i := range pick(w.dice, 1, 1, 2, 2, 3) {
		s := pick(w.dice, deck...)
		name := fmt.Sprint(s.name, i)
		a := &actor{world: w, on: w.main, isOver: new(atomic.Bool), dice: w.dice.split(), name: name, cluster: stackit.Labels{"example.com/cluster": name}}
		w.played, plays = append(w.played, name), append(plays, s.prepare(a))
	}
	w.injectRandomFaults()
	w.restartsAtOnce = w.dice.oneIn(2)

	var wg sync.WaitGroup
	for _, play := range plays {
		wg.Go(play)
	}
	if w.dice.oneIn(3) {
		after := w.dice.upTo(pick(w.dice, 10*time.Second, 2*time.Minute))
		wg.Go(func() { time.Sleep(after); w.restart() })
	}
	wg.Wait()
	// Lets the late requests land, and the client's goroutines end.
	time.Sleep(callLimit)
}

// problem records a broken promise that the referee cannot see.
func (w *world) problem(format string, args ...any) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.problems = append(w.problems, fmt.Sprintf(format, args...))
}

func (w *world) count(e event) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.events[e]++
}

func (w *world) failed() bool {
	violations := w.referee.Violations()
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(violations)+len(w.problems) > 0
}

// note adds a line to the trace.
func (w *world) note(format string, args ...any) {
	if *trace {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.log = append(w.log, fmt.Sprintf("%10s ", time.Since(w.start).Round(time.Millisecond))+fmt.Sprintf(format, args...))
	}
}

// report describes what went wrong, or is empty.
func (w *world) report() string {
	if !w.failed() {
		return ""
	}
	lines := []string{"stories " + strings.Join(w.played, ", ")}
	for _, v := range w.referee.Violations() {
		lines = append(lines, v.String())
	}
	lines = append(lines, w.problems...)
	if *trace {
		lines = append(append(lines, fmt.Sprintf("%+v", w.opts)), w.log...)
	}
	return strings.Join(lines, "\n")
}
