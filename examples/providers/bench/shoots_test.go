package bench

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/codes"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machinecodes/status"
	"github.com/gardener/machine-controller-manager/pkg/util/provider/machineutils"
	"github.com/stretchr/testify/assert"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

// A seed is many shoots behind one address. Each has its own project and its own MCM process.
type seed struct {
	shoots int
	// Each shoot has running machines at first. It adds some, atOnce at a time, and removes some.
	// If it does both, it removes one after each that it adds.
	running, added, removed, atOnce int
	// rate is the requests a second that the address is allowed, or zero. burst is the same by default.
	rate, burst int
	// boot and bootSpread replace the realistic ones, if they are set.
	boot, bootSpread time.Duration
}

// shootsBeginWithin is the time over which the shoots begin their work.
const shootsBeginWithin = 5 * time.Minute

// A seedCost is what all the shoots' work took.
type seedCost struct {
	cost
	took time.Duration
	// handedBack counts the creates that the reference driver ended after its ten minutes, and failedCalls all other errors.
	failedCalls, handedBack int
	// unfinished counts the machines that were given up.
	unfinished int
	// slowest is the longest time from a server's launch until its machine was ready.
	slowest time.Duration
}

func (s seed) options() fake.Options {
	opts := fake.Realistic()
	opts.RequestsPerSecond = float64(s.rate)
	opts.RequestBurst = cmp.Or(s.burst, s.rate)
	opts.BootTime = cmp.Or(s.boot, opts.BootTime)
	opts.BootSpread = cmp.Or(s.bootSpread, opts.BootSpread)
	return opts
}

func (s seed) run(t *testing.T, start newProvider) (result seedCost) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, load{machines: s.shoots * max(s.added, s.removed)}, s.options())
		// An overload makes millions of calls.
		w.cloud.AfterCall(func(fake.Call) { w.cloud.ClearCalls() })
		random := rand.New(rand.NewPCG(1, 2))
		var shoots []*shoot
		for _, p := range w.addProjects(s.shoots) {
			shoots = append(shoots, s.newShoot(w, p, start))
		}
		began := time.Now()
		result.cost = w.measure(func() {
			var wg sync.WaitGroup
			for _, sh := range shoots {
				delay := time.Duration(random.Int64N(int64(shootsBeginWithin)))
				wg.Go(func() {
					time.Sleep(delay)
					sh.work(s.atOnce)
				})
			}
			wg.Wait()
		})
		result.took = time.Since(began)
		for _, sh := range shoots {
			result.failedCalls += int(sh.failedCalls.Load())
			result.handedBack += int(sh.handedBack.Load())
			result.slowest = max(result.slowest, sh.project.slowest(sh.toAdd))
			result.unfinished += int(sh.unfinished.Load())
			if sh.unfinished.Load() == 0 {
				assert.Len(t, sh.project.Servers(), s.running+s.added-s.removed)
			}
		}
	})
	return result
}

// A shoot is one cluster, with the MCM that calls its provider.
type shoot struct {
	t               *testing.T
	project         project
	provider        provider
	toAdd, toRemove []*machine
	failedCalls     atomic.Int64
	handedBack      atomic.Int64
	unfinished      atomic.Int64
}

func (s seed) newShoot(w *world, p project, start newProvider) *shoot {
	machines := newMachines(s.running + s.added)
	for _, m := range machines[:s.running] {
		m.serverID = p.SeedServer(stackit.ServerSpec{
			Name: m.name, Labels: m.labels(), NetworkID: p.networkID, UserData: userData, BootVolume: stackit.BootVolume{Ephemeral: true},
		}).ID
	}
	return &shoot{t: w.T, project: p, provider: start(w, p), toAdd: machines[s.running:], toRemove: machines[:s.removed]}
}

func (s *shoot) work(atOnce int) {
	workers := make(chan struct{}, atOnce)
	var wg sync.WaitGroup
	for i := range max(len(s.toAdd), len(s.toRemove)) {
		workers <- struct{}{}
		wg.Go(func() {
			time.Sleep(rand.N(100 * time.Millisecond))
			s.replace(i)
			<-workers
		})
	}
	wg.Wait()
}

// replace adds the i-th machine and removes the i-th, as far as the shoot has those.
func (s *shoot) replace(i int) {
	if i < len(s.toAdd) {
		s.reconcile(s.provider.create, s.toAdd[i])
	}
	if i < len(s.toAdd) && i < len(s.toRemove) {
		// The new node joins, and the old one is drained.
		time.Sleep(30*time.Second + rand.N(time.Minute))
	}
	if i < len(s.toRemove) {
		s.reconcile(s.provider.delete, s.toRemove[i])
	}
}

// giveUpAfter ends an overload that never would by itself.
const giveUpAfter = 30 * time.Minute

// handBackAfter is when the reference driver ends a create.
const handBackAfter = 10 * time.Minute

// reconcile repeats a call after MCM's short pause.
func (s *shoot) reconcile(call func(*machine) error, m *machine) {
	began := time.Now()
	for time.Since(began) < giveUpAfter {
		calledAt := time.Now()
		err := call(m)
		// A call that runs out of time is Unavailable if a rate limit was the cause.
		isPassing := codeOf(err) == codes.Unavailable || codeOf(err) == codes.DeadlineExceeded
		switch {
		case err == nil:
			return
		case isPassing && time.Since(calledAt) >= handBackAfter:
			s.handedBack.Add(1)
		case isPassing, errors.Is(err, errRefused):
			s.failedCalls.Add(1)
		default:
			assert.NoError(s.t, err)
			return
		}
		time.Sleep(time.Duration(machineutils.ShortRetry) + rand.N(time.Second))
	}
	s.unfinished.Add(1)
}

func codeOf(err error) codes.Code {
	failure, _ := status.FromError(err)
	return failure.Code()
}
