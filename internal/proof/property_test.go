package proof

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"go.uber.org/goleak"

	"github.com/stackit-machinery/machinery/fake"
	"github.com/stackit-machinery/machinery/stackit"
)

var seeds = flag.Uint64("seeds", 300, "the number of seeds for the property test")

// A seed fixes the cloud, the faults and each caller's script, but not the order
// in which goroutines run. Repeat one with -run 'RandomFaults/seed=N$' -count 100.
func TestConcurrentOperationsUnderRandomFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
				newTrial(t, seed).run(seed)
				synctest.Wait()
			})
		})
	}
}

// A trial is a cloud, a client, and a model of what the callers have been promised.
type trial struct {
	t       *testing.T
	cloud   *fake.Cloud
	client  *stackit.Client
	network string
	// untouchable holds the IDs of the bystanders.
	untouchable []string

	mu sync.Mutex
	// serving holds the address of each machine that was added to the pool and
	// whose teardown has not begun.
	serving map[string]netip.Addr
}

func upTo(r *rand.Rand, d time.Duration) time.Duration { return time.Duration(r.Int64N(int64(d))) }

func newTrial(t *testing.T, seed uint64) *trial {
	r := rand.New(rand.NewPCG(seed, 0))
	sometimes := func(d time.Duration) time.Duration { return time.Duration(r.IntN(2)) * upTo(r, d) }
	opts := fake.Options{
		Seed: seed, BootTime: sometimes(20 * time.Second), BootSpread: sometimes(10 * time.Second),
		DeleteTime: sometimes(16 * time.Second), Latency: sometimes(time.Second), ListLag: sometimes(90 * time.Second),
		ReleaseLag: sometimes(20 * time.Second), DeletedLag: sometimes(time.Minute), VolumeTime: sometimes(5 * time.Second),
		Assume: fake.Assumptions{RefuseAttachedNICDelete: r.IntN(2) == 0},
	}
	cloud := fake.New(opts)
	tr := &trial{t: t, cloud: cloud, client: cloud.Client(), serving: map[string]netip.Addr{}}
	tr.network = cloud.SeedNetwork(stackit.NetworkSpec{Prefix: netip.MustParsePrefix("10.0.0.0/24")}).ID

	neighbour := cloud.SeedMigratedMachine("m0-neighbour", tr.network)
	spare := cloud.SeedNIC(stackit.NICSpec{Name: "m1", NetworkID: tr.network})
	tr.untouchable = []string{neighbour.Server.ID, neighbour.NIC.ID, neighbour.Volume.ID, spare.ID}
	cloud.SeedLoadBalancer(balancerSpec(tr.network, stackit.Target{Name: "neighbour", IP: neighbour.NIC.IPv4}))
	if r.IntN(2) == 0 {
		tr.serving["neighbour"] = neighbour.NIC.IPv4
	}
	cloud.AfterCall(tr.checkCall)

	effects := []fake.Effect{
		fake.ConnReset(), fake.CutOff(), fake.APIError(500, ""), fake.GatewayText(503), fake.GatewayHTML(403),
		fake.GatewayHTML(404), fake.GatewayHTML(200), fake.Delay(upTo(r, time.Minute) + 1),
	}
	refusals := []fake.Effect{fake.RateLimit(sometimes(10 * time.Second)), fake.APIError(403, ""), fake.APIError(409, "")}
	for range 1 + r.IntN(4) {
		fault := fake.Fault{Probability: 0.01 + r.Float64()/12, WritesOnly: r.IntN(3) == 0, AfterCommit: r.IntN(2) == 0}
		choices := effects
		// The client recovers from a refusal of a committed write only if lists do not
		// lag.
		if !fault.AfterCommit || opts.ListLag == 0 {
			choices = slices.Concat(effects, refusals)
		}
		if fault.Effect = choices[r.IntN(len(choices))]; fault.WritesOnly {
			fault.Probability *= 3
		}
		cloud.Inject(fault)
	}
	return tr
}

// checkCall checks the invariants after each write that the cloud accepts.
func (tr *trial) checkCall(call fake.Call) {
	if !call.Committed {
		return
	}
	assert.NotContains(tr.t, tr.untouchable, call.Resource, "%s touched a bystander", call)
	names := map[string]bool{}
	for _, server := range tr.cloud.Servers() {
		assert.False(tr.t, names[server.Name], "%s made a second server %s", call, server.Name)
		names[server.Name] = true
	}
	tr.mu.Lock()
	defer tr.mu.Unlock()
	targets := tr.cloud.LoadBalancers()[0].Pools[0].Targets
	assert.NotEmpty(tr.t, targets, "%s emptied the pool", call)
	for name, addr := range tr.serving {
		assert.True(tr.t, slices.ContainsFunc(targets, func(t stackit.Target) bool { return t.IP == addr }), "%s lost the target of %s", call, name)
	}
}

func (tr *trial) run(seed uint64) {
	r := rand.New(rand.NewPCG(seed, 1))
	if _, stays := tr.serving["neighbour"]; !stays {
		// Without the neighbour, a teardown may find that its server is the pool's last
		// target.
		tr.up(r, "first", false)
		tr.retry(r, func(ctx context.Context) error {
			_, err := tr.client.RemoveTargets(ctx, pool, []netip.Addr{tr.cloud.NICs()[0].IPv4})
			return err
		})
	}
	var wg sync.WaitGroup
	for i := range 1 + r.IntN(8) {
		r := rand.New(rand.NewPCG(seed, uint64(2+i)))
		wg.Go(func() { tr.createAndDelete(r, fmt.Sprint("m", i)) })
	}
	tr.down(r, "first")
	wg.Wait()

	// Wait for the cloud to remove the NICs and volumes that are deleted with their
	// server.
	time.Sleep(time.Minute)
	var left []string
	for _, server := range tr.cloud.Servers() {
		left = append(left, server.ID)
	}
	for _, nic := range tr.cloud.NICs() {
		left = append(left, nic.ID)
	}
	for _, volume := range tr.cloud.Volumes() {
		left = append(left, volume.ID)
	}
	assert.ElementsMatch(tr.t, tr.untouchable, left, "only the bystanders remain:\n%s", tr.cloud.Dump())
	if _, stays := tr.serving["neighbour"]; stays {
		assert.Len(tr.t, tr.cloud.LoadBalancers()[0].Pools[0].Targets, 1, "a target is left")
	}
}

// createAndDelete creates and deletes one machine, once or twice.
func (tr *trial) createAndDelete(r *rand.Rand, name string) {
	for range 1 + r.IntN(2) {
		time.Sleep(upTo(r, 3*time.Second))
		if ownNIC := r.IntN(2) == 0; r.IntN(4) > 0 {
			tr.up(r, name, ownNIC)
		} else {
			// The machine is deleted while it is half made, so any outcome will do.
			ctx, cancel := context.WithTimeout(tr.t.Context(), upTo(r, 5*time.Second))
			_, _ = bringUp(ctx, tr.client, name, tr.network, ownNIC)
			cancel()
		}
		time.Sleep(upTo(r, 10*time.Second))
		tr.down(r, name)
	}
}

// up has up to three callers make the same machine at once.
func (tr *trial) up(r *rand.Rand, name string, ownNIC bool) {
	var wg sync.WaitGroup
	for range 1 + r.IntN(3) {
		r := rand.New(rand.NewPCG(r.Uint64(), 0))
		wg.Go(func() {
			tr.retry(r, func(ctx context.Context) error {
				server, err := bringUp(ctx, tr.client, name, tr.network, ownNIC)
				if err == nil {
					tr.mu.Lock()
					defer tr.mu.Unlock()
					tr.serving[name] = server.NICs[0].IPv4
				}
				return err
			})
		})
	}
	wg.Wait()
}

func (tr *trial) down(r *rand.Rand, name string) {
	tr.mu.Lock()
	delete(tr.serving, name)
	tr.mu.Unlock()
	t, blocking := teardown(name, tr.network), r.IntN(2) == 0
	tr.retry(r, func(ctx context.Context) error {
		if blocking {
			return tr.client.TeardownServer(ctx, t)
		}
		progress, err := tr.client.AdvanceServerTeardown(ctx, t)
		if err == nil && !progress.Done {
			return stackit.ErrNotReady
		}
		return err
	})
	for _, server := range tr.cloud.Servers() {
		assert.NotEqual(tr.t, name, server.Name, "the teardown left the server")
	}
	for _, nic := range tr.cloud.NICs() {
		assert.NotEqual(tr.t, name, nic.Labels["example.com/name"], "the teardown left a NIC")
	}
}

// retry repeats a call as a controller would, sometimes with a timeout that is
// too short.
func (tr *trial) retry(r *rand.Rand, call func(context.Context) error) {
	var err error
	for range 500 {
		timeout := time.Hour
		if r.IntN(4) == 0 {
			timeout = upTo(r, 5*time.Second)
		}
		ctx, cancel := context.WithTimeout(tr.t.Context(), timeout)
		err = call(ctx)
		cancel()
		if err == nil {
			return
		}
		assert.NotErrorIs(tr.t, err, stackit.ErrNotFound, "nothing is deleted behind a caller's back")
		time.Sleep(upTo(r, 20*time.Second))
	}
	assert.NoError(tr.t, err, "no convergence")
}
