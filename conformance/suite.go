package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/stackit-machinery/machinery/stackit"
)

const (
	// cleanUpTime is kept free before a deadline. Deleting a balancer, then
	// servers, then a network takes about 90 s at the speeds on record.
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
	// client makes every change, so that the clean-up can use its record of pending
	// creates.
	client *stackit.Client
	// freshClient has created nothing, like a controller after a restart.
	freshClient *stackit.Client
	routes      *routeRecorder
	budget      budget
	fixtures    fixtures
	timings     timings
	// confirmed has as its keys the sentinels that [scope.fails] has seen an error
	// match.
	confirmed sync.Map
}

// execute runs the cases concurrently and cleans up. A zero deadline means no
// deadline.
func execute(ctx context.Context, backend Backend, cases []testCase, deadline time.Time, w io.Writer) (out runResult) {
	start := time.Now()
	defer func() { out.Seconds = time.Since(start).Seconds() }()
	cleanUpCtx := context.WithoutCancel(ctx)
	if !deadline.IsZero() {
		var stopCases, stopCleanUp context.CancelFunc
		ctx, stopCases = context.WithDeadlineCause(ctx, deadline.Add(-cleanUpTime), errOutOfTime)
		defer stopCases()
		cleanUpCtx, stopCleanUp = context.WithDeadline(cleanUpCtx, deadline.Add(-reportTime))
		defer stopCleanUp()
	}
	s, err := newSuite(ctx, backend, w)
	if err != nil {
		return runResult{err: fmt.Errorf("the run did not start: %w", err)}
	}
	s.announce(len(cases))

	out = runResult{Run: s.id, Cases: make([]result, len(cases))}
	var wg sync.WaitGroup
	for i, c := range cases {
		wg.Go(func() { out.Cases[i] = s.runCase(i, c) })
	}
	wg.Wait()
	s.fixtures.building.Wait()
	out.Timings = s.timings.summary()
	for sentinel := range s.confirmed.Range {
		out.confirmed = append(out.confirmed, sentinel.(error))
	}
	if ctx.Err() != nil {
		out.err = fmt.Errorf("the run was stopped: %w", context.Cause(ctx))
		s.log.Print(out.err)
	}

	s.log.Print("cleaning up")
	err = sweepRun(cleanUpCtx, s.client, s.id, s.pollInterval())
	s.log.Print(out.summary())
	if err != nil {
		out.err = errors.Join(out.err, err)
		s.log.Print(err)
	} else {
		s.log.Printf("nothing of run %s is left, after %v", s.id, time.Since(start).Round(time.Second))
	}
	return out
}

func newSuite(ctx context.Context, backend Backend, w io.Writer) (_ *suite, err error) {
	if err := backend.check(); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if backend.Config.Transport == nil {
		backend.Config.Transport = http.DefaultTransport
	}
	backend.Config.Observer = countingWrites(backend.Config.Observer)
	s := &suite{
		Backend: backend, id: strings.ToLower(rand.Text()[:runIDLength]), log: log.New(w, "", 0),
		ctx: ctx, routes: &routeRecorder{next: backend.Config.Transport}, budget: newBudget(),
	}
	if s.freshClient, err = stackit.New(backend.Config); err != nil {
		return nil, err
	}
	backend.Config.Transport = s.routes
	if s.client, err = stackit.New(backend.Config); err != nil {
		return nil, err
	}
	return s, s.preflight()
}

// preflight checks the settings, so that a wrong one causes one clear error
// instead of one for each case. Its GetQuotas call also lets the routeRecorder
// record the route.
func (s *suite) preflight() error {
	if _, err := s.client.GetQuotas(s.ctx); err != nil {
		return err
	}
	zones, err := s.client.ListZones(s.ctx)
	if err == nil && !slices.ContainsFunc(zones, func(z stackit.Zone) bool { return z.Name == s.Zone }) {
		return fmt.Errorf("region %s has no zone %q", s.client.Region(), s.Zone)
	}
	return err
}

func (s *suite) announce(cases int) {
	s.log.Printf("run %s: %d cases in project %s, region %s", s.id, cases, s.client.ProjectID(), s.client.Region())
	s.log.Printf("it creates up to %d servers (%s, %d GB each) and %d load balancers at a time, "+
		"and networks, NICs, volumes, security groups and public IPs",
		maxServers, s.MachineType, bootGB, maxBalancers)
	s.log.Printf("all are labelled %s=%s; should the run be killed, delete them with: %s", runLabel, s.id, sweepCommand(s.id))
}

func (s *suite) runCase(index int, c testCase) result {
	start := time.Now()
	t := s.newScope(fmt.Sprint(index))
	t.runRecovering(c.run)
	t.close()
	r := resultOf(c, t)
	s.log.Printf("%-8s %s (%v)", r.Verdict, c.name, time.Since(start).Round(time.Second))
	return r
}

func (s *suite) pollInterval() time.Duration {
	if s.Config.PollInterval > 0 {
		return s.Config.PollInterval
	}
	return 2 * time.Second
}
