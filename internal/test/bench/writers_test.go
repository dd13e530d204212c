package bench

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/netip"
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

var (
	firstPool  = stackit.PoolRef{LoadBalancer: "lb", Pool: "first"}
	secondPool = stackit.PoolRef{LoadBalancer: "lb", Pool: "second"}
)

func numbered(n int) []stackit.Target {
	return []stackit.Target{{Name: fmt.Sprint("t", n), IP: netip.AddrFrom4([4]byte{10, 0, 9, byte(n)})}}
}

// A race is one seeded run of processes that write one balancer, with default settings.
type race struct {
	*fake.Cloud
	t      *testing.T
	random *rand.Rand
}

func (r race) upTo(limit time.Duration) time.Duration {
	return time.Duration(r.random.Int64N(int64(limit)))
}

// confirm repeats a call until it succeeds.
func (r race) confirm(call func() (stackit.Change, error)) {
	for {
		_, err := call()
		if !stackit.IsRetryable(err) {
			assert.NoError(r.t, err)
			return
		}
		time.Sleep(5 * time.Second)
	}
}

func (r race) add(client *stackit.Client, pool stackit.PoolRef, n int) {
	r.confirm(func() (stackit.Change, error) { return client.AddTargets(r.t.Context(), pool, numbered(n)) })
}

func (r race) set(client *stackit.Client, n int) {
	r.confirm(func() (stackit.Change, error) {
		return client.SetTargets(r.t.Context(), firstPool, stackit.TargetSet{Targets: numbered(n)})
	})
}

// lost waits for late writes, and counts the numbered targets that the first pool lacks.
func (r race) lost(numbers ...int) (count int) {
	time.Sleep(time.Minute)
	targets := r.LoadBalancers()[0].Pools[0].Targets
	for _, n := range numbers {
		if !slices.Contains(targets, numbered(n)[0]) {
			count++
		}
	}
	return count
}

// client returns that of a new process. A narrow role forbids updates of the whole balancer.
func (r race) client(isNarrow bool) *stackit.Client {
	config := r.Config()
	if isNarrow {
		config.Transport = narrowRole{r.Cloud}
	}
	client, err := stackit.New(config)
	require.NoError(r.t, err)
	return client
}

// twoAdd has two processes add 30 targets to one pool within 3 s. Some have a narrow role.
func (r race) twoAdd(narrow int) (lost, confirmed int) {
	clients := []*stackit.Client{r.client(narrow > 0), r.client(narrow > 1)}
	var numbers []int
	var wg sync.WaitGroup
	for n := 1; n <= 30; n++ {
		numbers = append(numbers, n)
		start := r.upTo(3 * time.Second)
		wg.Go(func() {
			time.Sleep(start)
			r.add(clients[n%2], firstPool, n)
		})
	}
	wg.Wait()
	return r.lost(numbers...), len(numbers)
}

// setBesideAdds has one process set a pool while another adds 15 targets to the second, within 3 s.
func (r race) setBesideAdds(isNarrow bool) (lost, confirmed int) {
	adder := r.client(false)
	var wg sync.WaitGroup
	for n := 1; n <= 15; n++ {
		start := r.upTo(3 * time.Second)
		wg.Go(func() {
			time.Sleep(start)
			r.add(adder, secondPool, n)
		})
	}
	time.Sleep(r.upTo(3 * time.Second))
	r.set(r.client(isNarrow), 1)
	wg.Wait()
	return r.lost(1), 1
}

// dieWhileWriting has a process die during a write that lands up to 20 s late, and waits up to 20 s.
func (r race) dieWhileWriting(write func(context.Context, *stackit.Client) (stackit.Change, error)) {
	ctx, kill := context.WithCancel(r.t.Context())
	defer kill()
	r.Inject(fake.Fault{WritesOnly: true, Count: 1, Effect: fake.LandLate(r.upTo(20 * time.Second))})
	r.AfterCall(func(call fake.Call) {
		if call.Write {
			kill()
		}
	})
	_, err := write(ctx, r.Client())
	require.Error(r.t, err)
	time.Sleep(r.upTo(20 * time.Second))
}

func (r race) setAfterLateSet() (lost, confirmed int) {
	r.dieWhileWriting(func(ctx context.Context, c *stackit.Client) (stackit.Change, error) {
		return c.SetTargets(ctx, firstPool, stackit.TargetSet{Targets: numbered(1)})
	})
	r.set(r.Client(), 2)
	return r.lost(2), 1
}

func (r race) addAfterLateRemoval() (lost, confirmed int) {
	r.add(r.Client(), firstPool, 1)
	r.dieWhileWriting(func(ctx context.Context, c *stackit.Client) (stackit.Change, error) {
		return c.RemoveTargets(ctx, firstPool, []netip.Addr{numbered(1)[0].IP})
	})
	r.add(r.Client(), firstPool, 1)
	return r.lost(1), 1
}

// A raceKind is a row of the report.
type raceKind struct {
	name         string
	keepsVersion bool
	// survives holds the delays under which nothing may be lost.
	survives []fake.Fault
	play     func(race) (lost, confirmed int)
}

var raceKinds = []raceKind{
	{
		name: "Two processes add to one pool", survives: []fake.Fault{briefDelays, longDelays},
		play: func(r race) (int, int) { return r.twoAdd(0) },
	},
	{name: "The same, and one lacks `UpdateLoadBalancer`", play: func(r race) (int, int) { return r.twoAdd(1) }},
	{
		name: "The same, and both lack it", survives: []fake.Fault{briefDelays},
		play: func(r race) (int, int) { return r.twoAdd(2) },
	},
	{
		name: "A set beside adds to another pool, if a pool's write keeps the version", keepsVersion: true, survives: []fake.Fault{briefDelays, longDelays},
		play: func(r race) (int, int) { return r.setBesideAdds(false) },
	},
	{
		name: "The same, and the setter lacks `UpdateLoadBalancer`", keepsVersion: true, survives: []fake.Fault{briefDelays},
		play: func(r race) (int, int) { return r.setBesideAdds(true) },
	},
	{name: "A set after a dead process's late set", play: race.setAfterLateSet},
	{name: "An add after a dead process's late removal of that target", play: race.addAfterLateRemoval},
}

var (
	briefDelays = fake.Fault{WritesOnly: true, Probability: 0.3, Effect: fake.Delay(300 * time.Millisecond)}
	longDelays  = fake.Fault{WritesOnly: true, Probability: 0.05, Effect: fake.Delay(5 * time.Second)}
)

func (k raceKind) run(t *testing.T, seeds uint64, delays fake.Fault) (lost, confirmed int) {
	for seed := range seeds {
		synctest.Test(t, func(t *testing.T) {
			cloud := fake.New(fake.Options{Seed: seed, Latency: 50 * time.Millisecond, Assume: fake.Assumptions{PoolWriteKeepsVersion: k.keepsVersion}})
			cloud.SeedLoadBalancer(stackit.LoadBalancerSpec{
				Name: "lb", NetworkID: cloud.SeedNetwork(stackit.NetworkSpec{}).ID,
				Listeners: []stackit.Listener{{Port: 443, Pool: firstPool.Pool}},
				Pools: []stackit.TargetPool{
					{Name: firstPool.Pool, Port: 443, Targets: numbered(0)},
					{Name: secondPool.Pool, Port: 80, Targets: numbered(0)},
				},
			})
			cloud.Inject(delays)
			runLost, runConfirmed := k.play(race{Cloud: cloud, t: t, random: rand.New(rand.NewPCG(seed, 0))})
			lost += runLost
			confirmed += runConfirmed
		})
	}
	return lost, confirmed
}

func TestWritersLoseOnlyWhatIsStated(t *testing.T) {
	for _, k := range raceKinds {
		for _, delays := range k.survives {
			lost, _ := k.run(t, 20, delays)
			assert.Zero(t, lost, k.name)
		}
	}
}

func TestWritersReport(t *testing.T) {
	if !*report {
		t.Skip("make bench runs this")
	}
	header("Confirmed targets that were lost", "30% of writes take 0.3 s more", "5% take 5 s more")
	for _, k := range raceKinds {
		cells := []string{k.name}
		for _, delays := range []fake.Fault{briefDelays, longDelays} {
			lost, confirmed := k.run(t, 300, delays)
			cells = append(cells, fmt.Sprint(lost, " of ", confirmed))
		}
		row(cells...)
	}
}

// A narrowRole is a transport that forbids one process the update of the whole balancer.
type narrowRole struct{ *fake.Cloud }

func (n narrowRole) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodPut || strings.Contains(req.URL.Path, "/target-pools/") {
		return n.Cloud.RoundTrip(req)
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	reply.WriteHeader(http.StatusForbidden)
	reply.Body.WriteString(`{"code":7,"message":"permission denied"}`)
	return reply.Result(), req.Body.Close()
}
