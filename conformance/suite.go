package conformance

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

const (
	// cleanUpTime is kept free before a deadline. Deleting balancers and servers, and then
	// a network, takes about a minute at the speeds on record.
	cleanUpTime = 2 * time.Minute
	// reportTime is the last part of cleanUpTime, reserved for reporting what is
	// left.
	reportTime = 5 * time.Second
)

var errOutOfTime = errors.New("the time left before the test's deadline is needed to clean up; raise -timeout")

// A suite is one run, with what its cases share.
type suite struct {
	Backend
	id  string
	log *log.Logger
	// ctx ends when the cases must stop.
	ctx context.Context
	// stop ends ctx. The first cause is the one that the run reports.
	stop context.CancelCauseFunc
	// full is whether every case was selected.
	full bool
	// client makes every change, so that the clean-up can use its record of pending
	// creates.
	client *stackit.Client
	// freshClient has created nothing, like a controller after a restart.
	freshClient *stackit.Client
	routes      *routeRecorder
	bootVolumes *bootVolumeRecorder
	budget      budget
	fixtures    fixtures
	timings     timings
	// confirmed has as its keys the sentinels that [scope.fails] has seen an error
	// match.
	confirmed sync.Map
	// keyPairNames has as its keys the names of the run's key pairs that may exist.
	keyPairNames sync.Map
}

// execute runs the cases concurrently and cleans up. A zero deadline means no
// deadline.
func execute(ctx context.Context, backend Backend, cases []testCase, deadline time.Time, w io.Writer) (out runResult) {
	start := time.Now()
	defer func() { out.Seconds = time.Since(start).Seconds() }()
	cleanUpCtx := context.WithoutCancel(ctx)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if !deadline.IsZero() {
		// The cases get no deadline, because a call may give up shortly before one,
		// and that would count as its case's failure.
		left := time.Until(deadline) - cleanUpTime
		if left <= 0 {
			stop(errOutOfTime)
		}
		defer time.AfterFunc(left, func() { stop(errOutOfTime) }).Stop()
		var stopCleanUp context.CancelFunc
		cleanUpCtx, stopCleanUp = context.WithDeadline(cleanUpCtx, deadline.Add(-reportTime))
		defer stopCleanUp()
	}
	for _, c := range cases {
		out.Cases = append(out.Cases, result{Name: c.name, Verdict: notRun, Grade: c.grade, Fake: c.fake})
	}
	s, err := newSuite(ctx, stop, backend, w)
	if err == nil {
		s.full = len(cases) == len(allCases())
		err = s.checkSettings()
	}
	if err != nil {
		out.err = fmt.Errorf("the run did not start: %w", cmp.Or(context.Cause(ctx), err))
		return out
	}
	out.Run = s.id
	s.announce(len(cases))
	if s.full {
		s.tryCreates()
	}

	var wg sync.WaitGroup
	for i, c := range cases {
		wg.Go(func() {
			if r, ran := s.runCase(i, c); ran {
				out.Cases[i] = r
			}
		})
	}
	wg.Wait()
	s.fixtures.building.Wait()
	out.Timings = s.timings.summary()
	for sentinel := range s.confirmed.Range {
		out.confirmed = append(out.confirmed, sentinel.(error))
	}
	if ctx.Err() != nil {
		out.err = fmt.Errorf("the run was stopped: %w", context.Cause(ctx))
		// Run reports the error. Only an interruption is also told at once, since go
		// test may be gone by then.
		if !errors.As(out.err, new(setupError)) {
			s.log.Print(out.err)
		}
	}

	s.log.Print("cleaning up")
	err = s.cleanUp(cleanUpCtx, ctx.Err() != nil || out.count(failed) > 0)
	if out.count(notRun) < len(cases) {
		s.log.Print(out.summary())
	}
	n := out.count(notRun)
	if n > 0 {
		s.log.Printf("%d of %d cases were not run", n, len(cases))
	}
	if err != nil {
		out.err = errors.Join(out.err, err)
		s.log.Print(err)
	} else {
		s.log.Printf("nothing of run %s is left, after %v", s.id, time.Since(start).Round(time.Second))
	}
	return out
}

func newSuite(ctx context.Context, stop context.CancelCauseFunc, backend Backend, w io.Writer) (_ *suite, err error) {
	if err := backend.check(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	id := strings.ToLower(rand.Text()[:runIDLength])
	bootVolumes := recordBootVolumes(&backend.Config, id)
	backend.Config.Observer = countingWrites(backend.Config.Observer)
	s := &suite{
		Backend: backend, id: id, log: log.New(w, "", 0), bootVolumes: bootVolumes,
		ctx: ctx, stop: stop, routes: &routeRecorder{next: backend.Config.Transport}, budget: newBudget(),
	}
	s.freshClient, err = stackit.New(backend.Config)
	if err != nil {
		return nil, err
	}
	backend.Config.Transport = s.routes
	backend.Config.Observer = stoppingOnQuota(backend.Config.Observer, stop)
	s.client, err = stackit.New(backend.Config)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *suite) announce(cases int) {
	s.log.Printf("run %s: %d cases in project %s, region %s", s.id, cases, s.client.ProjectID(), s.client.Region())
	s.log.Printf("it creates up to %d servers (%s, %d GB each) and %d load balancers at a time, "+
		"and networks, NICs, volumes, security groups, public IPs, key pairs and load balancer credentials",
		maxServers, s.MachineType, bootGB, maxBalancers)
	s.log.Printf("all are labelled %s=%s, or have that ID in their name; should the run be killed, delete them with: %s",
		runLabel, s.id, sweepCommand(s.id))
}

// runCase returns false if the run was stopped before the case ended or failed.
func (s *suite) runCase(index int, c testCase) (_ result, ran bool) {
	start := time.Now()
	t := s.newScope(fmt.Sprint(index))
	t.runToEnd(c.run)
	if t.interrupted {
		return result{}, false
	}
	r := resultOf(c, t)
	s.log.Printf("%-8s %s (%v)", r.Verdict, c.name, time.Since(start).Round(time.Second))
	return r, true
}

func (s *suite) pollInterval() time.Duration {
	if s.Config.PollInterval > 0 {
		return s.Config.PollInterval
	}
	return 2 * time.Second
}
