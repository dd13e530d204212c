// Package pools edits the target pools of load balancers. It works on addresses, and
// knows nothing of servers.
//
// The API replaces a pool whole. So an [Editor] merges concurrent edits of a pool into one
// read-modify-write under the balancer's lock, and keeps whatever the edits do not name. It sends
// that as an update of the whole balancer, which the API refuses if that has changed since it was
// read. Where it cannot, it writes the pool alone, and reads back to notice another writer.
package pools

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/internal/base/batch"
	"github.com/stackit-machinery/machinery/internal/client/engine"
	"github.com/stackit-machinery/machinery/internal/client/ledger"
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
}

// A Pipeline is the part of [transport.Pipeline] that an Editor uses.
type Pipeline interface {
	Retry(ctx context.Context, f func(*transport.Try) error) error
	AwaitOthers(ctx context.Context, wait func(context.Context) error) error
}

// A Locker has the lock that every write to a balancer takes, under the balancer's name.
type Locker interface {
	Lock(ctx context.Context, name string) (locked context.Context, unlock func(), err error)
}

// Options are what an Editor needs.
type Options struct {
	API      API
	Pipeline Pipeline
	Locks    Locker
	// Scope is that of the balancers.
	Scope ledger.Scope
	// Tenant names the key and the project, to which a refusal applies.
	Tenant string
	Memory *Memory
	// Timing's CreateMemory is how long a write that had no response may still land.
	Timing engine.Timing
	// AlwaysVersioned never uses a pool's own endpoint.
	AlwaysVersioned bool
	// OnFallback, if set, is told once that a balancer's pools are written without a version.
	OnFallback func(ctx context.Context, balancer, reason string)
}

// Memory is what must outlive a client. The zero value is ready.
type Memory struct {
	histories   ledger.Records[ledger.Ref, history]
	permissions ledger.Records[permissionKey, *permission]
	// poolWritesKeepVersion is set once a write of a pool alone has left its balancer's version as it was.
	poolWritesKeepVersion atomic.Bool
}

// An Editor edits the pools of one project. It is safe for concurrent use.
type Editor struct {
	Options
	rounds *batch.Group[Ref, Edit, Result]
}

type call = batch.Call[Edit, Result]

// NewEditor returns an Editor.
func NewEditor(options Options) *Editor {
	e := &Editor{Options: options}
	e.rounds = batch.NewGroup(e.run)
	return e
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

func (e *Editor) joinRound(ctx context.Context, ref Ref, edit Edit) (result Result, err error) {
	edit.queuedAt = time.Now()
	admit := func(ctx context.Context) (func(), error) {
		if err := batch.Sleep(ctx, gatherTime); err != nil {
			return nil, err
		}
		// The round waits for as long as any of its callers does, and not only its first.
		_, unlock, err := e.Locks.Lock(transport.WithBlockingCall(ctx), ref.LoadBalancer)
		return unlock, err
	}
	err = e.Pipeline.AwaitOthers(ctx, func(ctx context.Context) (err error) {
		result, err = e.rounds.Do(ctx, ref, edit, admit)
		return err
	})
	return result, err
}

// Get returns a pool as the API has it.
func (e *Editor) Get(ctx context.Context, ref Ref) (nlb.Pool, error) {
	pool, _, err := read(ctx, e.API, ref)
	return pool, err
}

func read(ctx context.Context, api API, ref Ref) (nlb.Pool, *nlb.Balancer, error) {
	balancer, err := api.Get(ctx, ref.LoadBalancer)
	if err != nil {
		return nlb.Pool{}, nil, err
	}
	pool, ok := poolNamed(balancer.TargetPools, ref.Pool)
	if !ok {
		return nlb.Pool{}, nil, kind.TargetPool.NotFound
	}
	return pool, balancer, nil
}

func poolNamed(pools []nlb.Pool, name string) (nlb.Pool, bool) {
	for _, pool := range pools {
		if pool.GetName() == name {
			return pool, true
		}
	}
	return nlb.Pool{}, false
}

// withPool returns a copy of a balancer in which pool replaces the one of its name.
func withPool(balancer *nlb.Balancer, pool nlb.Pool) *nlb.Balancer {
	edited := *balancer
	edited.TargetPools = slices.Clone(balancer.TargetPools)
	i := slices.IndexFunc(edited.TargetPools, func(p nlb.Pool) bool { return p.GetName() == pool.GetName() })
	edited.TargetPools[i] = pool
	return &edited
}

// maxSplits lets a round isolate a bad edit or two among hundreds, without a request
// for each caller if the API refuses them all.
const maxSplits = 16

func (e *Editor) run(ctx context.Context, ref Ref, calls []*call) {
	// The calls are in the order of their arrival, so the last has waited least for the lock.
	waited := time.Since(calls[len(calls)-1].Question.queuedAt)
	e.write(ctx, ref, calls, waited, new(maxSplits))
}

func (e *Editor) write(ctx context.Context, ref Ref, calls []*call, waited time.Duration, splitsLeft *int) {
	r := round{Editor: e, ref: ref, calls: calls, outcomes: map[*call]outcome{}}
	shared := transport.OnBehalfOf(ctx, batch.Contexts(calls))
	shared = transport.WithTimeSpent(shared, waited)
	err := e.Pipeline.Retry(shared, func(try *transport.Try) error { return r.attempt(shared, try) })
	if sentinel.IsAny(err, sentinel.ErrInvalid, sentinel.ErrQuotaExceeded) && len(calls) > 1 && *splitsLeft > 0 {
		// The API has refused one caller's edit, or the edits together. Split the round, so that the valid edits
		// still succeed.
		*splitsLeft--
		e.write(ctx, ref, calls[:len(calls)/2], waited, splitsLeft)
		e.write(ctx, ref, calls[len(calls)/2:], waited, splitsLeft)
		return
	}
	for _, c := range calls {
		o, planned := r.outcomes[c]
		if planned && (err == nil || o.needsNoWrite) {
			c.Reply(o.Result, cmp.Or(o.err, e.RequireLasting(ref, c.Question)))
		} else {
			c.Reply(Result{}, cmp.Or(err, c.Ctx.Err()))
		}
	}
}
