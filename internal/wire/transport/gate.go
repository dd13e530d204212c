package transport

import (
	"crypto/sha256"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/stackit-machinery/machinery/internal/base/trim"
	"github.com/stackit-machinery/machinery/internal/wire/breaker"
	"github.com/stackit-machinery/machinery/internal/wire/pacer"
)

// A Gate decides when requests start, for all the Pipelines that share it. The zero Gate is ready,
// and takes its limits from the Options of its first Pipeline.
//
// It also keeps the state of each key and tenant, so that a Pipeline which replaces another goes on
// from where that one stopped.
type Gate struct {
	initOnce sync.Once

	panel *breaker.Panel
	pacer *pacer.Pacer
	slots *slotPool
	// reading and decoding bound the memory for replies: see memory.go.
	reading  *semaphore.Weighted
	decoding *semaphore.Weighted

	// yields are apart, so that the 429s of one API do not stop the other.
	yields map[Service]*pacer.Yield
	// served counts the requests that the APIs have served.
	served atomic.Int64
	// outages has a breaker for each lane, and tokenOutages for each token endpoint.
	outages      map[lane]*breaker.Breaker
	tokenOutages *lru.Cache[string, *breaker.Breaker]

	// suspectHosts are those whose connection is to be replaced: see [Pipeline.watch].
	suspectHosts *lru.Cache[string, struct{}]

	credentials *lru.Cache[keyDigest, *credential]
	tenants     *lru.Cache[string, *tenant]
}

// A lane is the reads or the writes of one API. They are apart because when only writes fail, the
// read that comes before each must not pass for a recovery.
type lane struct {
	service Service
	isWrite bool
}

func laneOf(req Request) lane {
	return lane{service: req.Service, isWrite: req.Method != http.MethodGet}
}

type keyDigest [sha256.Size]byte

// A credential is the state of one service account key, in all of its projects.
type credential struct {
	tokens *tokenSource
	// rejections has a breaker for the 401s of each API. The other API may still accept the token.
	rejections map[Service]*breaker.Breaker
}

// A tenant is one key in one project. Whoever holds a key can name any project, so the project
// alone would let one key disturb another.
type tenant struct {
	name       string
	credential *credential
	// failures has a breaker for each lane, whose subjects are routes.
	failures  map[lane]*breaker.Breaker
	refusals  map[Service]*refusalRun
	downtimes map[Service]*downtime

	operations      *lru.Cache[string, *operation]
	forbiddenTrials *breaker.TrialBudget

	// largeReply is taken before [Gate.reading]. So a tenant has only one reply in that
	// queue, and tenants are served in turn.
	largeReply *semaphore.Weighted

	// isOwedSlot is set when the tenant has queued only for a token. Its next request does not queue
	// again, behind the fetches of all other keys.
	isOwedSlot atomic.Bool
}

// An operation has the breakers for one API call of one tenant.
type operation struct {
	// forbidden trips on 403s. A role may lack a single permission, so no other call is affected.
	forbidden *breaker.Breaker
	// rateLimited trips on the API's own 429s.
	rateLimited *breaker.Breaker
	retryAfters retryAfterHistory
}

var (
	// outagePolicy is for the breakers that tenants share. No single tenant can trip them.
	outagePolicy  = breaker.Policy{TripAfter: 5, FirstDelay: 1500 * time.Millisecond, NeedsTwoSubjects: true, HasPrivateCauses: true}
	failurePolicy = breaker.Policy{TripAfter: 5, FirstDelay: 400 * time.Millisecond}
	// The tenants of one key share its breakers for 401s.
	rejectionPolicy = breaker.Policy{TripAfter: 5, FirstDelay: 400 * time.Millisecond, HasPrivateCauses: true}
	// Under a rate limit one success is no recovery, and must not release every caller.
	rateLimitPolicy = breaker.Policy{TripAfter: 5, FirstDelay: 400 * time.Millisecond, ExtraProbes: 10}
	// A role is seldom mended within seconds.
	forbiddenPolicy = breaker.Policy{TripAfter: 2, MinRequests: 11, FirstDelay: breaker.LongestDelay}
)

// These are the budgets of trials: for tenants during an outage, for one tenant's routes while its
// requests fail, and for its routes while they are forbidden.
const (
	outageTrials    = 5
	failureTrials   = 25
	forbiddenTrials = 5
)

// maxRemembered bounds each of the Gate's tables.
const maxRemembered = 10_000

func (g *Gate) init(o Options) {
	g.panel = breaker.NewPanel(o.Speed)
	g.panel.Jitter = o.Jitter
	g.pacer = pacer.New(o.RequestsPerSecond, o.Speed)
	g.yields = map[Service]*pacer.Yield{IaaS: pacer.NewYield(o.Speed), LoadBalancer: pacer.NewYield(o.Speed)}
	for _, yield := range g.yields {
		yield.Jitter = o.Jitter
	}
	g.slots = newSlotPool(o.MaxInFlight)
	g.reading = semaphore.NewWeighted(1)
	g.decoding = semaphore.NewWeighted(1)
	g.outages = newLaneBreakers(outagePolicy, outageTrials)
	g.tokenOutages = newTable[string, *breaker.Breaker]()
	g.suspectHosts = newTable[string, struct{}]()
	g.credentials = newTable[keyDigest, *credential]()
	g.tenants = newTable[string, *tenant]()
}

// join returns the tenant of a new Pipeline.
func (g *Gate) join(o Options) *tenant {
	g.initOnce.Do(func() { g.init(o) })
	digest := keyDigest(sha256.Sum256([]byte(trim.Text(string(o.Key)))))
	name := string(digest[:]) + o.Project
	return getOrAdd(g.tenants, name, func() *tenant {
		return &tenant{
			name:            name,
			credential:      getOrAdd(g.credentials, digest, func() *credential { return g.newCredential(digest, o) }),
			failures:        newLaneBreakers(failurePolicy, failureTrials),
			refusals:        map[Service]*refusalRun{IaaS: {}, LoadBalancer: {}},
			downtimes:       map[Service]*downtime{IaaS: {}, LoadBalancer: {}},
			operations:      newTable[string, *operation](),
			forbiddenTrials: &breaker.TrialBudget{Size: forbiddenTrials, RegainEvery: 90 * time.Second},
			largeReply:      semaphore.NewWeighted(1),
		}
	})
}

func (g *Gate) newCredential(digest keyDigest, o Options) *credential {
	c := &credential{rejections: map[Service]*breaker.Breaker{
		IaaS:         breaker.New(rejectionPolicy, nil),
		LoadBalancer: breaker.New(rejectionPolicy, nil),
	}}
	if o.Flow == nil {
		return c
	}
	// A key chooses its token endpoint, so it shares a breaker only with the keys that choose the same.
	outage := getOrAdd(g.tokenOutages, o.Flow.Endpoint(), func() *breaker.Breaker {
		return breaker.New(outagePolicy, &breaker.TrialBudget{Size: outageTrials})
	})
	c.tokens = &tokenSource{
		name:     string(digest[:]),
		panel:    g.panel,
		outage:   outage,
		failures: breaker.New(failurePolicy, nil),
	}
	return c
}

func (t *tenant) operation(name string) *operation {
	return getOrAdd(t.operations, name, func() *operation {
		return &operation{
			forbidden:   breaker.New(forbiddenPolicy, t.forbiddenTrials),
			rateLimited: breaker.New(rateLimitPolicy, nil),
		}
	})
}

func newLaneBreakers(policy breaker.Policy, trials int) map[lane]*breaker.Breaker {
	budget := &breaker.TrialBudget{Size: trials}
	breakers := map[lane]*breaker.Breaker{}
	for _, service := range []Service{IaaS, LoadBalancer} {
		breakers[lane{service: service}] = breaker.New(policy, budget)
		breakers[lane{service: service, isWrite: true}] = breaker.New(policy, budget)
	}
	breaker.Link(slices.Collect(maps.Values(breakers))...)
	return breakers
}

func newTable[K comparable, V any]() *lru.Cache[K, V] {
	table, _ := lru.New[K, V](maxRemembered) // The size is positive.
	return table
}

func getOrAdd[K comparable, V any](table *lru.Cache[K, V], key K, create func() V) V {
	value, ok := table.Get(key)
	if ok {
		return value
	}
	value = create()
	first, ok, _ := table.PeekOrAdd(key, value)
	if ok {
		return first
	}
	return value
}

// Tenant returns a text that is the same for the Pipelines of one key in one project.
func (p *Pipeline) Tenant() string { return p.tenant.name }
