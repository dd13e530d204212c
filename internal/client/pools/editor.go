// Package pools edits the target pools of load balancers. It works on addresses, and
// knows nothing of servers.
//
// The API replaces a pool whole, and without a version. So an [Editor] merges
// concurrent edits of a pool into one read-modify-write under the balancer's lock,
// keeps whatever the edits do not name, and reads back to notice another writer. A
// versioned Editor writes the whole balancer instead, which the API refuses if that has
// changed since it was read.
package pools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/wire/kind"
	"github.com/stackit-machinery/machinery/internal/wire/nlb"
	"github.com/stackit-machinery/machinery/internal/wire/sentinel"
	"github.com/stackit-machinery/machinery/internal/wire/transport"
)

// A Ref names a pool.
type Ref struct {
	// LoadBalancer is the balancer's name.
	LoadBalancer string
	// Pool is the pool's name.
	Pool string
}

// API is the part of [nlb.Client] that an Editor uses.
type API interface {
	Get(ctx context.Context, name string) (*nlb.Balancer, error)
	ReplacePool(ctx context.Context, try *transport.Try, balancer string, pool nlb.Pool) error
	Replace(ctx context.Context, try *transport.Try, edited *nlb.Balancer) (*nlb.Balancer, error)
	Retry(ctx context.Context, f func(*transport.Try) error) error
}

// A Locker has the lock that every write to a balancer takes, under the balancer's name.
type Locker interface {
	Lock(ctx context.Context, name string) (locked context.Context, unlock func(), err error)
}

// An Editor edits the pools of one project. It is safe for concurrent use.
type Editor struct {
	api    API
	locks  Locker
	rounds *batch.Group[Ref, Edit, Result]
}

type call = batch.Call[Edit, Result]

// NewEditor returns an Editor, which is a versioned one if lost is not nil.
func NewEditor(api API, locks Locker, lost LostWrites) *Editor {
	return &Editor{api: api, locks: locks, rounds: batch.NewGroup(writer{api, lost}.run)}
}

// gatherTime is how long a round waits for more edits. Each write makes the balancer PENDING again, so
// saving a write is worth a short wait.
const gatherTime = 5 * time.Millisecond

// Edit applies an edit to a pool, together with those of concurrent callers.
func (e *Editor) Edit(ctx context.Context, ref Ref, edit Edit) (Result, error) {
	for {
		result, err := e.joinRound(ctx, ref, edit)
		slow, ok := errors.AsType[*slowConfirmError](err)
		if !ok {
			return result, err
		}
		edit, err = slow.repeatWithoutLock(ctx, edit)
		if err != nil {
			return Result{}, err
		}
	}
}

func (e *Editor) joinRound(ctx context.Context, ref Ref, edit Edit) (Result, error) {
	edit.queuedAt = time.Now()
	return e.rounds.Do(ctx, ref, edit, func(ctx context.Context) (func(), error) {
		if err := batch.Sleep(ctx, gatherTime); err != nil {
			return nil, err
		}
		_, unlock, err := e.locks.Lock(ctx, ref.LoadBalancer)
		return unlock, err
	})
}

// Get returns a pool as the API has it.
func (e *Editor) Get(ctx context.Context, ref Ref) (nlb.Pool, error) {
	pool, _, err := read(ctx, e.api, ref)
	return pool, err
}

func read(ctx context.Context, api API, ref Ref) (nlb.Pool, *nlb.Balancer, error) {
	balancer, err := api.Get(ctx, ref.LoadBalancer)
	if err != nil {
		return nlb.Pool{}, nil, err
	}
	i := slices.IndexFunc(balancer.TargetPools, func(p nlb.Pool) bool { return p.GetName() == ref.Pool })
	if i < 0 {
		return nlb.Pool{}, nil, kind.TargetPool.NotFound
	}
	return balancer.TargetPools[i], balancer, nil
}

// A writer runs rounds of edits.
type writer struct {
	api API
	// lost is nil unless writes are versioned.
	lost LostWrites
}

// maxSplits lets a round isolate a bad edit or two among hundreds, without a request
// for each caller if the API refuses them all.
const maxSplits = 16

func (w writer) run(ctx context.Context, ref Ref, calls []*call) {
	// The calls are in the order of their arrival, so the last has waited least for the lock.
	waited := time.Since(calls[len(calls)-1].Question.queuedAt)
	w.write(ctx, ref, calls, waited, new(maxSplits))
}

func (w writer) write(ctx context.Context, ref Ref, calls []*call, waited time.Duration, splitsLeft *int) {
	r := round{writer: w, ref: ref, calls: calls, outcomes: map[*call]outcome{}}
	shared := transport.OnBehalfOf(ctx, batch.Contexts(calls))
	shared = transport.WithTimeSpent(shared, waited)
	err := w.api.Retry(shared, func(try *transport.Try) error { return r.attempt(shared, try) })
	if sentinel.IsAny(err, sentinel.ErrInvalid, sentinel.ErrQuotaExceeded) && len(calls) > 1 && *splitsLeft > 0 {
		// The API has refused one caller's edit, or the edits together. Split the round, so that the valid edits
		// still succeed.
		*splitsLeft--
		w.write(ctx, ref, calls[:len(calls)/2], waited, splitsLeft)
		w.write(ctx, ref, calls[len(calls)/2:], waited, splitsLeft)
		return
	}
	for _, c := range calls {
		o, planned := r.outcomes[c]
		if planned && (err == nil || o.needsNoWrite) {
			c.Reply(o.Result, o.err)
		} else {
			c.Reply(Result{}, cmp.Or(err, c.Ctx.Err()))
		}
	}
}
