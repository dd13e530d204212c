// Package batch lets concurrent callers share one piece of work.
package batch

import (
	"context"
	"errors"
	"sync"
	"time"
)

// A Group merges calls with the same key into rounds. A round accepts calls until
// it starts and none after, so a call is answered only by work that began after it
// was made. A Group runs no goroutine while it has no callers.
type Group[K comparable, Q, A any] struct {
	work Work[K, Q, A]

	mu   sync.Mutex
	open map[K]*round[Q, A]
}

// Work runs a round, and must reply to each of its calls. Its context carries the
// values of the first call and the latest of the calls' deadlines, and is cancelled
// once no caller is waiting.
type Work[K comparable, Q, A any] func(ctx context.Context, key K, calls []*Call[Q, A])

// NewGroup returns a Group whose rounds run work.
func NewGroup[K comparable, Q, A any](work Work[K, Q, A]) *Group[K, Q, A] {
	return &Group[K, Q, A]{work: work, open: map[K]*round[Q, A]{}}
}

// A Call is one caller's part in a round.
type Call[Q, A any] struct {
	// Ctx is the caller's own context. Once it is done, the caller has left.
	Ctx      context.Context
	Question Q

	once   sync.Once
	done   chan struct{}
	answer A
	err    error
}

// Reply answers the call at once. Only the first reply counts.
func (c *Call[Q, A]) Reply(answer A, err error) {
	c.once.Do(func() {
		c.answer = answer
		c.err = err
		close(c.done)
	})
}

// Fail replies to every call with err.
func Fail[Q, A any](calls []*Call[Q, A], err error) {
	var none A
	for _, call := range calls {
		call.Reply(none, err)
	}
}

// Contexts returns the context of each call.
func Contexts[Q, A any](calls []*Call[Q, A]) []context.Context {
	contexts := make([]context.Context, len(calls))
	for i, call := range calls {
		contexts[i] = call.Ctx
	}
	return contexts
}

// Present returns the calls whose callers have not left.
func Present[Q, A any](calls []*Call[Q, A]) []*Call[Q, A] {
	present := make([]*Call[Q, A], 0, len(calls))
	for _, call := range calls {
		if call.Ctx.Err() == nil {
			present = append(present, call)
		}
	}
	return present
}

// An Admit blocks until a round may start. Meanwhile the round gathers calls. The round calls release when
// it ends.
type Admit func(ctx context.Context) (release func(), err error)

type round[Q, A any] struct {
	calls   []*Call[Q, A]
	waiting int
	cancel  context.CancelCauseFunc
}

// Do joins the open round for key, or opens one that starts once admit returns. It returns the caller's
// answer. If ctx ends first, only this caller leaves. If the work panics, so does each caller that it has
// not answered.
func (g *Group[K, Q, A]) Do(ctx context.Context, key K, question Q, admit Admit) (A, error) {
	var none A
	if err := ctx.Err(); err != nil {
		return none, err
	}
	call := &Call[Q, A]{Ctx: ctx, Question: question, done: make(chan struct{})}
	r := g.join(key, call, admit)
	defer g.leave(ctx, key, r)
	select {
	case <-call.done:
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if Repanic(call.err) == nil {
		return call.answer, nil
	}
	// The round may have failed on this caller's deadline a moment before ctx reports it. Wait for ctx, so
	// that the caller gets its own context's error.
	deadline, ok := ctx.Deadline()
	if ok && time.Until(deadline) <= 0 {
		<-ctx.Done()
	}
	if ctx.Err() != nil && !errors.Is(call.err, ctx.Err()) {
		return none, ctx.Err()
	}
	return call.answer, call.err
}

func (g *Group[K, Q, A]) join(key K, call *Call[Q, A], admit Admit) *round[Q, A] {
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.open[key]
	if r == nil {
		ctx, cancel := context.WithCancelCause(context.WithoutCancel(call.Ctx))
		r = &round[Q, A]{cancel: cancel}
		g.open[key] = r
		go g.run(ctx, key, r, admit)
	}
	r.calls = append(r.calls, call)
	r.waiting++
	return r
}

func (g *Group[K, Q, A]) leave(ctx context.Context, key K, r *round[Q, A]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	r.waiting--
	if r.waiting == 0 {
		g.closeLocked(key, r)
		r.cancel(ctx.Err())
	}
}

func (g *Group[K, Q, A]) closeLocked(key K, r *round[Q, A]) {
	if g.open[key] == r {
		delete(g.open, key)
	}
}

func (g *Group[K, Q, A]) run(ctx context.Context, key K, r *round[Q, A], admit Admit) {
	release, err := admit(ctx)
	g.mu.Lock()
	g.closeLocked(key, r)
	g.mu.Unlock()
	if err != nil {
		Fail(r.calls, err)
		return
	}
	defer release()

	calls := Present(r.calls)
	if len(calls) == 0 {
		return
	}
	deadline, ok := latestDeadline(calls)
	if ok {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	Catch(func() { g.work(ctx, key, calls) }, func(panicked error) {
		if panicked != nil {
			Fail(r.calls, panicked) // The work may have changed its own slice.
		}
	})
}

func latestDeadline[Q, A any](calls []*Call[Q, A]) (latest time.Time, ok bool) {
	for _, call := range calls {
		deadline, ok := call.Ctx.Deadline()
		if !ok {
			return time.Time{}, false
		}
		if deadline.After(latest) {
			latest = deadline
		}
	}
	return latest, true
}
