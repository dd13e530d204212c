package proof

import (
	"flag"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackit-machinery/machinery/stackit"
)

var (
	seedRange = flag.String("seeds", "0-999", "the simulation's seeds: one number, or from-to with both ends included")
	keepGoing = flag.Bool("keep-going", false, "go on after a seed has failed")
	trace     = flag.Bool("trace-calls", false, "show the calls and requests of a seed that fails")
)

// A story seeds the cloud, and returns what its callers then do. The stories of
// one seed share the client, the network and a load balancer, and play at once.
type story struct {
	name    string
	prepare func(*actor) (play func())
	// weight is how often it is picked, relative to the others.
	weight int
}

var stories = []story{
	{"machine", machineStory, 6},
	{"migrated", migratedStory, 3},
	{"replacement", replacementStory, 2},
	{"recreate", recreateStory, 1},
	{"successor", successorStory, 2},
	{"overlap", overlapStory, 1},
	{"snatch", snatchStory, 1},
	{"twins", twinsStory, 1},
	{"race", raceStory, 5},
	{"writers", writersStory, 1},
	{"stuck", stuckStory, 1},
	{"sweep", sweepStory, 4},
	{"attachments", attachmentsStory, 2},
	{"parts", partsStory, 1},
	{"balancer", balancerStory, 2},
	{"named", namedStory, 1},
	{"data", dataVolumeStory, 1},
	{"refused", refusedStory, 1},
	{"owner", poolOwnerStory, 1},
	{"edited", editedServerStory, 1},
	{"narrowed", editedBalancerStory, 1},
	{"power", powerStory, 1},
}

// TestSimulation plays random stories under random faults, before the referee.
// A seed fixes the cloud, the faults and each caller's script, but not the order
// in which goroutines run. So repeat a failure:
//
//	go test ./internal/test/proof -run TestSimulation -seeds 42 -count 100 -failfast -trace-calls
func TestSimulation(t *testing.T) {
	from, to, err := parseRange(*seedRange)
	require.NoError(t, err, "-seeds")
	// The heap is so small that by default much of the time goes to collecting it.
	percent := debug.SetGCPercent(1000)
	t.Cleanup(func() { debug.SetGCPercent(percent) })
	var taken atomic.Uint64
	var failed atomic.Bool
	var mu sync.Mutex
	events := map[event]int{}
	t.Cleanup(func() {
		if !t.Failed() {
			checkEvents(t, events, int(to-from+1))
		}
	})
	for worker := range runtime.GOMAXPROCS(0) {
		t.Run(fmt.Sprint("worker", worker), func(t *testing.T) {
			t.Parallel()
			for *keepGoing || !failed.Load() {
				seed := from + taken.Add(1) - 1
				if seed > to {
					return
				}
				o := simulate(t, seed)
				if o.report != "" {
					failed.Store(true)
					t.Errorf("seed %d: %s", seed, o.report)
				}
				mu.Lock()
				for e, n := range o.events {
					events[e] += n
				}
				mu.Unlock()
			}
		})
	}
}

// An event is something that must happen often, or the checks that wait for it prove nothing.
type event string

const (
	raceWithoutTwins  event = "races without twins"
	raceHealed        event = "races whose twins were withdrawn"
	raceReported      event = "races whose twins stayed, and were reported"
	blindCall         event = "calls inside the lag of a killed process's create"
	twinsAfterRestart event = "other stories that ended with twins after a restart"
)

// leastEvents is about half of what 1,000 seeds give.
var leastEvents = map[event]int{raceWithoutTwins: 35, raceHealed: 40, raceReported: 50, blindCall: 150, twinsAfterRestart: 3}

func checkEvents(t *testing.T, events map[event]int, seeds int) {
	for _, e := range slices.Sorted(maps.Keys(leastEvents)) {
		t.Logf("%s: %d", e, events[e])
		assert.GreaterOrEqual(t, events[e], leastEvents[e]*(seeds/1000), e)
	}
}

func parseRange(text string) (from, to uint64, err error) {
	first, last, isRange := strings.Cut(text, "-")
	if !isRange {
		last = first
	}
	if from, err = strconv.ParseUint(first, 10, 63); err != nil {
		return 0, 0, err
	}
	if to, err = strconv.ParseUint(last, 10, 63); err == nil && to < from {
		err = fmt.Errorf("the range %s is empty", text)
	}
	return from, to, err
}

// An outcome is the result of one seed.
type outcome struct {
	// report is empty unless something went wrong.
	report string
	// succeeded holds the Client's methods that returned nil at least once.
	succeeded map[string]bool
	events    map[event]int
}

// simulate plays one seed. If a goroutine outlives it, synctest panics.
func simulate(t *testing.T, seed uint64) (o outcome) {
	defer func() {
		if o.succeeded == nil {
			t.Logf("seed %d did not finish", seed)
		}
	}()
	var w *world
	var report string
	synctest.Test(t, func(t *testing.T) {
		w = newWorld(t.Context(), seed)
		w.play()
		report = w.report()
	})
	return outcome{report, w.succeeded, w.events}
}

func TestEveryMutatingMethodIsSimulated(t *testing.T) {
	readOnly := regexp.MustCompile(`^(Diff|Get|List|Find|Wait|Watch|ProjectID$|Region$)`)
	missing := map[string]bool{}
	for method := range reflect.TypeFor[*stackit.Client]().Methods() {
		if !readOnly.MatchString(method.Name) {
			missing[method.Name] = true
		}
	}
	require.NotEmpty(t, missing)
	for seed := uint64(0); seed < 500 && len(missing) > 0; seed++ {
		for name := range simulate(t, seed).succeeded {
			delete(missing, name)
		}
	}
	assert.Empty(t, missing, "no story calls these with success")
}
