package proof

import (
	"math"
	"math/rand/v2"
	"reflect"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/fake"
)

// The limits that keep the cloud within what can be promised. A create that
// appears later than CreateMemory (2 min) may be repeated, so maxListLag and
// maxLate add up to less. A 404 for a new server is doubted for three poll
// intervals (15 s), so maxReadLag is less.
const (
	maxListLag = time.Minute
	maxLate    = 20 * time.Second
	maxReadLag = 8 * time.Second
)

// dice are the random choices of one goroutine.
type dice struct{ *rand.Rand }

func (d dice) split() dice                            { return dice{rand.New(rand.NewPCG(d.Uint64(), 0))} }
func (d dice) oneIn(n int) bool                       { return d.IntN(n) == 0 }
func (d dice) upTo(limit time.Duration) time.Duration { return time.Duration(d.Int64N(int64(limit))) }

// zeroOrUpTo returns zero half of the time.
func (d dice) zeroOrUpTo(limit time.Duration) time.Duration { return pick(d, 0, d.upTo(limit)) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func randomOptions(d dice, seed uint64) fake.Options {
	// These switches have dice of their own, so that adding one leaves the rest of a seed's run as it is.
	more := dice{rand.New(rand.NewPCG(seed, math.MaxUint64))}
	return fake.Options{
		Seed: seed, BootTime: pick(d, 0, d.upTo(20*time.Second), d.upTo(time.Minute)), BootSpread: d.zeroOrUpTo(10 * time.Second),
		DeleteTime: d.zeroOrUpTo(16 * time.Second), NetworkTime: d.zeroOrUpTo(5 * time.Second), VolumeTime: d.zeroOrUpTo(5 * time.Second),
		LoadBalancerTime: d.zeroOrUpTo(time.Minute), LoadBalancerDeleteTime: d.zeroOrUpTo(20 * time.Second),
		Latency: d.zeroOrUpTo(time.Second), ListLag: pick(d, 0, d.upTo(10*time.Second), d.upTo(maxListLag)), ReadLag: d.zeroOrUpTo(maxReadLag),
		ReleaseLag: d.zeroOrUpTo(20 * time.Second), DeletedLag: d.zeroOrUpTo(time.Minute),
		UnfilledNICs: d.oneIn(2), ZoneCapacity: map[string]int{fullZone: 0},
		Assume: fake.Assumptions{
			RefuseAttachedNICDelete: d.oneIn(4), ApplyGroupsToGivenNICs: d.oneIn(2), DuplicateGroupConflicts: d.oneIn(2),
			PoolWriteKeepsVersion: seed%2 == 1,
			LateEphemeralAddress:  more.oneIn(2), AcceptNICOfBootingServer: more.oneIn(2), LimitUserData: more.oneIn(2),
			LabelServersWithProject: more.oneIn(2), ReserveVolumes: more.oneIn(2), BlockedVolumeDeleteIsInvalid: more.oneIn(2),
			LateNetworkUpdates: more.oneIn(2), ReorderNameservers: more.oneIn(2), RevokedKeyIsBadRequest: more.oneIn(2),
			KeepBootVolumes: more.oneIn(4),
		},
	}
}

func (w *world) inject(f fake.Fault) (remove func()) {
	w.note("inject %+v", f)
	return w.cloud.Inject(f)
}

func (w *world) injectRandomFaults() {
	// Refused three times, a teardown takes it for the role, and may leave a failed server's target.
	denyNICReads := sync.OnceFunc(w.denyNICReads)
	for range w.dice.IntN(5) {
		pick(w.dice, w.breakRequests, w.breakRequests, w.slowReplies, w.spoilDeletes, w.landLate, w.misshapeLists, denyNICReads)()
	}
}

// breakRequests fails some requests of any kind, before or after the cloud acts.
func (w *world) breakRequests() {
	d := w.dice
	fault := fake.Fault{Probability: 0.01 + d.Float64()/12, WritesOnly: d.oneIn(2), AfterCommit: d.oneIn(2)}
	if fault.WritesOnly {
		fault.Probability *= 3
	}
	delay := fake.Delay(d.upTo(time.Minute))
	rateLimit := fake.RateLimit(d.zeroOrUpTo(10 * time.Second))
	effects := []fake.Effect{
		fake.ConnReset(), fake.CutOff(), fake.APIError(500, ""), fake.GatewayText(503), fake.GatewayHTML(403),
		fake.GatewayHTML(404), fake.GatewayHTML(200), delay,
	}
	// A refusal is believed. If the cloud acted all the same, only a list that does
	// not lag can correct that.
	if !fault.AfterCommit || w.opts.ListLag == 0 {
		effects = append(effects, rateLimit, fake.APIError(403, ""), fake.APIError(409, ""))
	}
	fault.Effect = pick(d, effects...)
	w.maySpoilReads = w.maySpoilReads || !fault.WritesOnly
	w.mayBeSlow = w.mayBeSlow || reflect.DeepEqual(fault.Effect, delay) || reflect.DeepEqual(fault.Effect, rateLimit)
	w.mayConflict = w.mayConflict || reflect.DeepEqual(fault.Effect, fake.APIError(409, ""))
	w.mayForbid = w.mayForbid || reflect.DeepEqual(fault.Effect, fake.APIError(403, ""))
	w.inject(fault)
}

// slowReplies makes answers stale by the time they arrive.
func (w *world) slowReplies() {
	w.mayBeSlow = true
	d := w.dice
	op := pick(d, "", fake.OpCreateServer, fake.OpListServers, fake.OpGetServer, fake.OpGetLoadBalancer, fake.OpListNics, fake.OpGetProjectNIC)
	w.inject(fake.Fault{Op: op, Probability: 0.3, AfterCommit: true, Effect: fake.Delay(d.upTo(20 * time.Second))})
}

// spoilDeletes makes the first few deletes come to nothing.
func (w *world) spoilDeletes() {
	fault := pick(w.dice,
		fake.Fault{Effect: fake.IgnoreDelete()},
		fake.Fault{Effect: fake.FailDelete("")},
		fake.Fault{Op: fake.OpDeleteServer, Effect: fake.APIError(404, "")},
	)
	fault.Count, fault.Probability = 1+w.dice.IntN(4), pick(w.dice, 0.5, 1)
	w.mayFailDeletes = w.mayFailDeletes || reflect.DeepEqual(fault.Effect, fake.FailDelete(""))
	w.inject(fault)
}

// landLate delays creates and the deletes of servers beyond their replies. Other
// late writes are left out, because no client can defend against them: a pool
// has no version, a name can pass to another load balancer, and a NIC, volume or
// public IP may be attached by the time that its delete lands.
func (w *world) landLate() {
	w.mayBeSlow = true
	ops := []fake.Op{
		fake.OpCreateNic, fake.OpCreateVolume, fake.OpCreateNetwork, fake.OpCreateSecurityGroup,
		fake.OpCreatePublicIP, fake.OpCreateLoadBalancer, fake.OpCreateServer, fake.OpDeleteServer,
	}
	for _, op := range ops {
		w.inject(fake.Fault{Op: op, Count: 1, Probability: 0.5, Effect: fake.LandLate(w.dice.upTo(maxLate))})
	}
}

// misshapeLists answers some lists with 200 and JSON that is no list.
func (w *world) misshapeLists() {
	w.maySpoilReads = true
	for _, op := range []fake.Op{fake.OpListServers, fake.OpListNics, fake.OpListVolumes, fake.OpListLoadBalancers} {
		w.inject(fake.Fault{Op: op, Count: 1, Probability: 0.3, Effect: fake.APIError(200, "")})
	}
}

// denyNICReads refuses a few reads of NICs. A refusal does not show that a server has none.
func (w *world) denyNICReads() {
	for _, op := range []fake.Op{fake.OpListServerNICs, fake.OpListProjectNICs, fake.OpGetProjectNIC} {
		w.inject(fake.Fault{Op: op, Count: 2, Probability: 0.5, Effect: fake.APIError(403, "")})
	}
}
