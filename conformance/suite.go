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
	// reportTime is the end of that, kept for saying what is left.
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
	// client makes every change, so that its memory of creates serves the clean-up.
	client *stackit.Client
	// stranger has created nothing, like a controller after a restart.
	stranger *stackit.Client
	wire     *wire
	budget   budget
	fixtures fixtures
}

// execute runs the cases side by side and cleans up. A zero deadline is none.
func execute(ctx context.Context, backend Backend, cases []testCase, deadline time.Time, w io.Writer) (out outcome) {
	start := time.Now()
	defer func() { out.Seconds = time.Since(start).Seconds() }()
	afterwards := context.WithoutCancel(ctx)
	if !deadline.IsZero() {
		var stopCases, stopCleanUp context.CancelFunc
		ctx, stopCases = context.WithDeadlineCause(ctx, deadline.Add(-cleanUpTime), errOutOfTime)
		defer stopCases()
		afterwards, stopCleanUp = context.WithDeadline(afterwards, deadline.Add(-reportTime))
		defer stopCleanUp()
	}
	s, err := newSuite(ctx, backend, w)
	if err != nil {
		return outcome{err: fmt.Errorf("the run did not start: %w", err)}
	}
	s.announce(len(cases))

	out = outcome{Run: s.id, Cases: make([]result, len(cases))}
	var wg sync.WaitGroup
	for i, c := range cases {
		wg.Go(func() { out.Cases[i] = s.runCase(i, c) })
	}
	wg.Wait()
	s.fixtures.building.Wait()
	if ctx.Err() != nil {
		out.err = fmt.Errorf("the run was stopped: %w", context.Cause(ctx))
		s.log.Print(out.err)
	}

	s.log.Print("cleaning up")
	err = sweepRun(afterwards, s.client, s.id, s.pollInterval())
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
		ctx: ctx, wire: &wire{next: backend.Config.Transport}, budget: newBudget(),
	}
	if s.stranger, err = stackit.New(backend.Config); err != nil {
		return nil, err
	}
	backend.Config.Transport = s.wire
	if s.client, err = stackit.New(backend.Config); err != nil {
		return nil, err
	}
	return s, s.preflight()
}

// preflight gives one clear error for a wrong setting, instead of one for each
// case. It also shows the wire its route.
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
	t.do(c.run)
	t.close()
	r := judge(c, t)
	s.log.Printf("%-8s %s (%v)", r.Verdict, c.name, time.Since(start).Round(time.Second))
	return r
}

func (s *suite) pollInterval() time.Duration {
	if s.Config.PollInterval > 0 {
		return s.Config.PollInterval
	}
	return 2 * time.Second
}
