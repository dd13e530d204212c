package proof

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/stackit-machinery/machinery/internal/fake/referee"
	"github.com/stackit-machinery/machinery/internal/fake/sim"
	"github.com/stackit-machinery/machinery/stackit"
)

// raceStory has two to four processes ensure one identity. Some are killed meanwhile, and may be
// restarted at once. In the end all must have the one resource, or all be told of twins that none can withdraw.
func raceStory(a *actor) func() {
	kind := pick(a.dice,
		stackit.KindServer, stackit.KindServer, stackit.KindServer, stackit.KindServer, stackit.KindVolume,
		stackit.KindNetwork, stackit.KindNIC, stackit.KindPublicIP, stackit.KindSecurityGroup,
	)
	r := a.newRace(kind, identity(a.name))
	// In the shared network a server could get the address of another story's placeholder target.
	network := a.seedNetwork("10.11.0.0/24", nil)
	r.isSwept = a.oneIn(8)
	// Later than this, a process would find what the first has made.
	window := a.opts.ListLag + a.opts.Latency + time.Millisecond
	var scripts []func(*actor)
	for i := range 2 + a.IntN(3) {
		rival := r.join(a, a.methodFor(kind, network))
		rival.storesID = a.oneIn(3)
		scripts = append(scripts, func(*actor) {
			time.Sleep(rival.zeroOrUpTo(window))
			_, _ = rival.converge() // Its last call is judged later.
		})
		if a.oneIn(4) {
			scripts = append(scripts, func(a *actor) {
				a.pause(window + 5*time.Second)
				rival.kill(i == 0 || a.oneIn(2))
			})
		}
	}
	if r.isSwept {
		scripts = append(scripts, func(a *actor) {
			a.pause(window + 30*time.Second)
			// It takes what it sees. The rivals may go on creating, so it must not wait until they stop.
			_ = a.within(5*time.Minute, a.removal(kind))
		})
	}
	return func() {
		a.together(scripts...)
		r.finish(a)
	}
}

// removal returns a flow that removes the story's resources of a kind.
func (a *actor) removal(kind stackit.ResourceKind) flow {
	if kind == stackit.KindServer && a.oneIn(2) {
		return a.serverTeardown(stackit.Teardown{Identity: identity(a.name)})
	}
	spec := stackit.SweepSpec{Labels: a.cluster}
	if a.mayForbid {
		// A sweep that is refused the read of a boot volume does not wait for that to go.
		return func(ctx context.Context, c *stackit.Client) error { return errOf(c.Sweep(ctx, spec)) }
	}
	return a.sweep(spec)
}

// A race is the processes that ensure one identity.
type race struct {
	*referee.Race
	kind     stackit.ResourceKind
	identity stackit.Labels
	rivals   []*rival
	// isSwept is whether another process deletes what they make, ready or not.
	isSwept bool
}

func (a *actor) newRace(kind stackit.ResourceKind, identity stackit.Labels) *race {
	return &race{Race: a.referee.Race(kind, identity), kind: kind, identity: identity}
}

// A rival is an actor on a host of its own.
type rival struct {
	*actor
	method
	race *race
	// storedID outlives a restart. It stays empty unless storesID is set.
	storedID string
	storesID bool
	// hasLeft is set when it is killed for good.
	hasLeft atomic.Bool
	// current is the process of its latest call.
	current *process
	// readyID is what was last returned to it as ready.
	readyID string
}

func (r *race) join(a *actor, m method) *rival {
	own := *a
	own.dice = a.split()
	own.on = &host{process: a.newProcess()}
	joined := &rival{actor: &own, method: m, race: r, current: own.on.process}
	r.rivals = append(r.rivals, joined)
	return joined
}

func (r *rival) kill(isRestarted bool) {
	r.note("%s: a rival is killed; restarted: %t", r.name, isRestarted)
	r.hasLeft.Store(!isRestarted)
	r.on.stop()
	r.on.start(r.newProcess())
}

// converge calls until the resource is ready, or an error says that it will not be.
func (r *rival) converge() (id string, err error) {
	for start := time.Now(); !r.hasLeft.Load(); r.pause(5 * time.Second) {
		r.current = r.on.running()
		err = r.once(func(ctx context.Context, c *stackit.Client) (err error) {
			if c != r.current.client {
				return context.Canceled
			}
			id, err = r.reconcile(ctx, c)
			return err
		})
		notOwn := r.current.deletedFromOthers()
		switch {
		case len(notOwn) > 0:
			r.problem("wrongful withdrawal: a rival of %s has not made %v", r.name, notOwn)
		case err == nil || isFinalAmbiguity(err) || errors.Is(err, stackit.ErrFailed) && r.mayFailDeletes:
			return id, err
		case time.Since(start) > retryLimit:
			r.problem("no convergence: a rival of %s has after %s: %v", r.name, retryLimit, err)
		}
	}
	return "", context.Canceled
}

// reconcile ensures the resource, and waits for it if that is the rival's method.
func (r *rival) reconcile(ctx context.Context, c *stackit.Client) (id string, err error) {
	began := time.Now()
	got, err := r.ensure(ctx, c, r.storedID)
	if errors.Is(err, stackit.ErrNotFound) {
		r.checkAbsence(began, err)
		r.storedID = ""
	}
	if isFinalAmbiguity(err) {
		r.checkRaceIsOld(err)
	}
	if err != nil {
		return "", err
	}
	if r.storesID {
		r.storedID = got.id
	}
	if got.hasFailed {
		return "", stackit.ErrFailed
	}
	hasWaited := r.alwaysWaits
	if !got.isReady && r.wait != nil {
		hasWaited = true
		err = r.wait(ctx, c, got.id)
		got.isReady = err == nil
	}
	if !got.isReady {
		return "", errors.Join(err, errNotSettled)
	}
	r.checkAlone(began, got.id, hasWaited && got.id != r.readyID)
	r.declare(got)
	return got.id, nil
}

// checkAbsence judges a "not found". Only a stored ID can be missing, and only a process that has
// not made a resource can be deceived by the lag of its reads.
func (r *rival) checkAbsence(began time.Time, err error) {
	isStaleID := r.storedID != "" && !r.exists(r.storedID)
	mayBeDeceived := slices.ContainsFunc(r.race.Staying(), func(f sim.Fact) bool {
		return !r.current.hasMade(f.ID) && began.Before(f.CreatedAt.Add(r.opts.ReadLag))
	})
	if !isStaleID && !mayBeDeceived && !r.race.isSwept {
		r.problem("false absence: %v", err)
	}
}

// checkRaceIsOld judges an error that is not to be retried: the makers of new twins may still withdraw them.
func (r *rival) checkRaceIsOld(err error) {
	failure, _ := errors.AsType[*stackit.Error](err)
	for _, f := range r.race.Staying() {
		if slices.Contains(failure.AmbiguousIDs(), f.ID) && time.Since(f.CreatedAt) < time.Minute {
			r.problem("given up too soon: %v", err)
		}
	}
}

// isUndisturbed reports whether every list is answered, and every request is quick. Otherwise a wait
// may end with a read by ID, and a withdrawal may land long after the read that justified it.
func (w *world) isUndisturbed() bool { return !w.maySpoilReads && !w.mayBeSlow && !w.mayForbid }

// declare tells the referee what has been returned.
func (r *rival) declare(got result) {
	if !got.isReady {
		return
	}
	r.readyID = got.id
	isMaker := r.current.hasMade(got.id)
	if !r.race.isSwept && (isMaker || r.isUndisturbed()) {
		r.race.Ready(got.id, isMaker)
	}
}

// checkAlone holds a call to a list that is no older than the call, nor than its resource. A maker
// that waits for the first time must have a list that shows its resource, unless lists lag for very long.
func (r *rival) checkAlone(began time.Time, id string, hasWaited bool) {
	const awaitedLag = 25 * time.Second
	for _, f := range r.race.Staying() {
		if f.ID != id || !r.isUndisturbed() {
			continue
		}
		times := []time.Time{began, f.CreatedAt}
		if hasWaited && r.current.hasMade(id) && r.opts.ListLag < awaitedLag {
			times = append(times, f.ListedAt)
		}
		r.race.Alone(id, slices.MaxFunc(times, time.Time.Compare))
	}
}

// finish lets the living rivals call until the race is over, judges it, and removes what is left.
func (r *race) finish(a *actor) {
	living := slices.DeleteFunc(slices.Clone(r.rivals), func(rival *rival) bool { return rival.hasLeft.Load() })
	ids := make([]string, len(living))
	errs := make([]error, len(living))
	var scripts []func(*actor)
	for i, rival := range living {
		scripts = append(scripts, func(*actor) { ids[i], errs[i] = rival.converge() })
	}
	// A round counts if the cloud showed all resources before it, and nothing has changed by its end.
	var staying []string
	for isSettled := false; !isSettled; {
		time.Sleep(a.createLag())
		before := r.stayingIDs()
		withdrawals := r.Withdrawals()
		a.together(scripts...)
		time.Sleep(maxLate + a.opts.DeleteTime)
		staying = r.stayingIDs()
		isSettled = len(staying) > 0 && slices.Equal(before, staying) && withdrawals == r.Withdrawals()
	}
	for i := range living {
		r.checkResult(a, staying, ids[i], errs[i])
	}

	outcome := r.End(func(twin sim.Fact, all []sim.Fact) bool {
		isLivingMaker := func(rival *rival) bool { return rival.on.running().hasMade(twin.ID) }
		return slices.ContainsFunc(living, isLivingMaker) && r.canBeWithdrawn(a.world, twin, all)
	})
	a.count(map[referee.Outcome]event{referee.NoTwins: raceWithoutTwins, referee.Healed: raceHealed, referee.TwinsLeft: raceReported}[outcome])
	a.retry(a.removal(r.kind))
	a.referee.AllGone(r.kind, r.identity)
}

func (r *race) stayingIDs() (ids []string) {
	for _, f := range r.Staying() {
		ids = append(ids, f.ID)
	}
	return ids
}

// checkResult judges a rival's last call.
func (r *race) checkResult(a *actor, staying []string, id string, err error) {
	var reported []string
	failure, isOurs := errors.AsType[*stackit.Error](err)
	if isOurs {
		reported = slices.Sorted(slices.Values(failure.AmbiguousIDs()))
	}
	switch {
	case errors.Is(err, stackit.ErrFailed) && a.mayFailDeletes:
	case len(staying) == 1 && id == staying[0]:
	case len(staying) > 1 && slices.Equal(reported, slices.Sorted(slices.Values(staying))):
	case len(staying) > 1 && a.mayForbid && slices.Contains(staying, id):
		// A stored ID is read without a list once the role seems to forbid that.
	default:
		a.problem("no agreement: %s has %v, and a rival got %q: %v", a.name, staying, id, err)
	}
}

// canBeWithdrawn reports whether the maker of a twin has no reason to leave it.
func (r *race) canBeWithdrawn(w *world, twin sim.Fact, all []sim.Fact) bool {
	if w.mayForbid || w.mayConflict || w.mayFailDeletes {
		return false // A refusal is believed.
	}
	isPlainlyOlder := func(other sim.Fact) bool {
		return other.CreatedAt.Before(twin.CreatedAt) && !referee.IsTie(other, twin)
	}
	if slices.ContainsFunc(all, isPlainlyOlder) && !r.isSwept {
		return true
	}
	// The oldest stays if another process may have found it ready, and alone.
	const noticeTime = 20 * time.Second
	noticedAt := all[len(all)-1].ListedAt.Add(noticeTime)
	wasStillBooting := r.kind == stackit.KindServer && noticedAt.Before(twin.CreatedAt.Add(w.opts.BootTime))
	isTied := func(other sim.Fact) bool { return other.ID != twin.ID && referee.IsTie(other, twin) }
	wasQuickTie := slices.ContainsFunc(all, isTied) && noticedAt.Before(twin.CreatedAt.Add(30*time.Second))
	return w.isUndisturbed() && !r.isSwept && (wasStillBooting || wasQuickTie)
}
