package proof

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

// retryLimit is the virtual time within which a caller that keeps trying must succeed.
const retryLimit = 2 * time.Hour

// An actor is one goroutine of a story. Once the seed has failed, its methods end
// that goroutine, so a story can be written as if each step succeeds.
type actor struct {
	*world
	dice
	// name and cluster are the story's own. No other story uses them.
	name    string
	cluster stackit.Labels
	// on is where its calls are made.
	on *host
	// isOver ends the story's actors as a failure does.
	isOver *atomic.Bool
	// mayHaveLeftTarget is set once it has begun a teardown that could not see a forgotten server's NIC.
	mayHaveLeftTarget bool
}

func (a *actor) stopIfFailed() {
	if a.failed() || a.isOver.Load() {
		runtime.Goexit()
	}
}

func (a *actor) pause(limit time.Duration) { time.Sleep(a.upTo(limit)) }

// together runs each script as an actor of its own, and waits for them all.
func (a *actor) together(scripts ...func(*actor)) {
	var wg sync.WaitGroup
	for _, script := range scripts {
		other := *a
		other.dice = a.split()
		wg.Go(func() { script(&other) })
	}
	wg.Wait()
	a.stopIfFailed()
}

// once makes one attempt. Now and then its time-out is too short.
func (a *actor) once(f flow) error {
	if a.oneIn(8) {
		return a.within(a.upTo(5*time.Second), f)
	}
	// The flow may make a few calls. The process's observer reports one that hangs.
	return a.within(2*callLimit, f)
}

func (a *actor) within(timeout time.Duration, f flow) error {
	a.stopIfFailed()
	p := a.on.running()
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	return f(ctx, p.client)
}

// retry repeats a flow as a controller would, until it succeeds.
func (a *actor) retry(f flow) { a.retryUntil(nil, retryLimit, f) }

// retryUntil repeats a flow until its result is want. If that is an error, success
// is a problem. No result counts while the process may miss what its predecessor has created.
func (a *actor) retryUntil(want error, limit time.Duration, f flow) {
	for start, tries := time.Now(), 1; ; tries++ {
		began := time.Now()
		err := a.once(f)
		blindUntil := a.blindUntil()
		switch {
		case began.Before(blindUntil):
			a.count(blindCall)
		case !blindUntil.IsZero() && isFinalAmbiguity(err):
			// The referee has judged how the twins came about, and raceStory judges whether they may stay.
			a.count(twinsAfterRestart)
			a.isOver.Store(true)
		case errors.Is(err, want):
			return
		case err == nil:
			a.problem("false success: %s wants %q", a.name, want)
		case time.Since(start) > limit:
			a.problem("no convergence: %s wants %v, and has after %s: %v", a.name, want, limit, err)
		}
		a.pause(time.Duration(min(tries, 6)) * 5 * time.Second)
	}
}

func isFinalAmbiguity(err error) bool {
	return errors.Is(err, stackit.ErrAmbiguous) && !stackit.IsRetryable(err) && !errors.Is(err, context.Canceled)
}

// checkPresence reports a "not found" for what exists, from a call that began at the given time.
func (a *actor) checkPresence(began time.Time, err error) {
	if errors.Is(err, stackit.ErrNotFound) && !began.Before(a.blindUntil()) {
		a.problem("false absence: %v", err)
	}
}

// allowing returns a flow for which one error is as good as success.
func allowing(allowed error, f flow) flow {
	return func(ctx context.Context, c *stackit.Client) error {
		if err := f(ctx, c); !errors.Is(err, allowed) {
			return err
		}
		return nil
	}
}

// await waits until a condition on the true state holds.
func (a *actor) await(holds func() bool) {
	for !holds() {
		a.stopIfFailed()
		time.Sleep(time.Second)
	}
}

var errNotDone = errors.New("the teardown is not done")

func finished(progress stackit.TeardownProgress, err error) error {
	if err == nil && !progress.Done {
		return errNotDone
	}
	return err
}

// serverTeardown returns one of the two forms of a server's teardown.
func (a *actor) serverTeardown(t stackit.Teardown) flow {
	a.note("%s: teardown %+v", a.name, t)
	return pick[flow](a.dice,
		func(ctx context.Context, c *stackit.Client) error { return c.TeardownServer(ctx, t) },
		func(ctx context.Context, c *stackit.Client) error { return finished(c.AdvanceServerTeardown(ctx, t)) },
	)
}

// balancerTeardown returns one of the two forms of a load balancer's teardown.
func (a *actor) balancerTeardown(name string, identity stackit.Labels) flow {
	return pick[flow](a.dice,
		func(ctx context.Context, c *stackit.Client) error { return c.TeardownLoadBalancer(ctx, name, identity) },
		func(ctx context.Context, c *stackit.Client) error {
			return finished(c.AdvanceLoadBalancerTeardown(ctx, name, identity))
		},
	)
}

// serve adds a target to the pools. It must stay until release is called.
func (a *actor) serve(target stackit.Target, pools ...stackit.PoolRef) (release func()) {
	var releases []func()
	for _, pool := range pools {
		a.retry(addTarget(pool, target))
		releases = append(releases, a.referee.Serving(pool, target.IP))
	}
	return all(releases...)
}

func addTarget(pool stackit.PoolRef, target stackit.Target) flow {
	return func(ctx context.Context, c *stackit.Client) error {
		return errOf(c.AddTargets(ctx, pool, []stackit.Target{target}))
	}
}

// ensured has one or two callers ensure a resource at once, and returns it.
func ensured[S, R any](a *actor, ensure func(*stackit.Client, context.Context, S) (R, stackit.Change, error), spec S) R {
	var results [2]R
	var callers []func(*actor)
	for i := range pick(a.dice, 1, 1, 2) {
		callers = append(callers, func(a *actor) {
			a.retry(func(ctx context.Context, c *stackit.Client) (err error) {
				results[i], _, err = ensure(c, ctx, spec)
				return err
			})
		})
	}
	a.together(callers...)
	return results[0]
}

// all returns a function that calls each of fs.
func all(fs ...func()) func() {
	return func() {
		for _, f := range fs {
			f()
		}
	}
}
